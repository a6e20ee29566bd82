"""A newer export of a source must never quietly change what its ids mean."""

import pytest

from metadata_assets.errors import InputError

NAMES = ["Ada Quill", "Bo Ink", "Cy Otter", "Di Marble", "Ed Kettle", "Flo Wobble", "Gus Fable", "Hal Ember"]


def export(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows])


def test_a_repeated_row_or_a_row_number_does_not_change_the_id_column(hub):
    rows = [(f"E{number}", name) for number, name in enumerate(NAMES[:4])]
    hub.resolve(hr=export("Row ID,Employee No,name", [(n, *row) for n, row in enumerate(rows)]))
    first = hub.ids
    hub.resolve(
        hr=export("Row ID,Employee No,name", [(n, *row) for n, row in enumerate([*rows[::-1], rows[0]])])
    )
    assert hub.ids == first
    assert sorted(first) == ["hr:E0", "hr:E1", "hr:E2", "hr:E3"]

    with pytest.raises(InputError, match='no column "Employee No", which was the id'):
        hub.resolve(hr=export("Badge,name", rows))
    hub.resolve("hr.csv", mapping={"id": "Badge"})
    assert hub.ids == first


@pytest.mark.parametrize(
    ("rows", "objection"),
    [
        (list(enumerate(NAMES[::-1])), "Only 0 of the 8 ids"),
        ([(0, NAMES[0]), *(("", name) for name in NAMES[1:])], "1 records, down from 8"),
    ],
)
def test_ids_that_were_reshuffled_or_lost_stop_the_run(hub, rows, objection):
    hub.resolve(hr=export("id,name", enumerate(NAMES)))
    assert objection in hub.resolve(hr=export("id,name", rows), exits=1)["objections"]["no_source_shrank"][0]


def test_derived_ids_survive_an_added_column(hub):
    hub.resolve(hr=export("name,email", [(name, f"{name[:2]}@x.example") for name in NAMES[:2]]))
    first = hub.ids
    hub.resolve(
        hr=export("city,name,email", [("Tall Tale", name, f"{name[:2]}@x.example") for name in NAMES[:2]])
    )
    assert hub.ids == first


def test_a_file_of_another_kind_under_the_same_name_is_another_entity(hub):
    assert hub.resolve(export="id,first_name,surname\n1,Ada,Quill\n")["entity"] == "person"
    suppliers = "id,Supplier Name,Contact Mail,VAT\n1,Kettle Freight,ap@x.example,ZZ1\n"
    assert hub.resolve(export=suppliers)["entity"] == "vendor"


def test_a_column_called_source_is_the_source_only_when_ids_need_it(hub):
    hub.resolve(crm="id,name,Source\n1,Ada Quill,web\n2,Bo Ink,web\n")
    hub.resolve(stacked="id,name,Source\n1,Cy Otter,erp\n1,Di Marble,web\n")
    assert sorted(hub.ids) == ["crm:1", "crm:2", "erp:1", "web:1"]


def test_a_call_without_a_mapping_keeps_the_last_rules_and_meanings(hub):
    hub.folder.write("same.csv", "x,y\n1,7\n")
    listed = [{"table": "same.csv", "columns": {"x": "a", "y": "b"}}]
    mapping = {"entity": "org_unit", "fields": {"col3": "org_name"}, "mapping_tables": listed}
    hub.resolve(a="id,col3\n1,Payroll\n", b="id,col3\n7,Wages\n", mapping=mapping)
    hub.resolve(a="id,col3\n1,Payroll\n2,Toolroom\n")
    assert hub.clusters == ["a:1 b:7", "a:2"]


def test_decisions_whose_records_have_left_are_told(hub):
    hub.resolve(hr=export("id,name", enumerate(NAMES[:3])))
    hub.review("separate", "hr:1", "hr:2")
    assert hub.resolve(hr=export("id,name", enumerate(NAMES[:2])))["warnings"][-1].endswith(
        "their source: D1."
    )
