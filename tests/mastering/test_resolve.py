import gzip
import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from metadata_assets.errors import InputError
from metadata_assets.mastering.entities import certified_entities
from metadata_assets.mastering.export import as_plain_text
from metadata_assets.mastering.inference import infer_fields, infer_kind

HEADER = ["id", "first_name", "surname", "dob", "zip", "email"]
PEOPLE = [
    ["001", "Zoë", "Quillfoot", "1980-03-24", "01234", "zoe@x.example"],
    ["002", "Zoe", "Quillfoot", "1980-03-24", "01234", "zoe@x.example"],
    ["003", "Bo", "Inkwick", "1975-11-02", "99501", "bo@x.example"],
]
MAPPING = {
    "entity": "person",
    "id": "id",
    "fields": {
        "first_name": "given_name",
        "surname": "family_name",
        "dob": "birth_date",
        "zip": "postcode",
        "email": "email",
    },
}


def text(rows=PEOPLE, header=HEADER, separator=","):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def dated(pattern):
    return [[*row[:3], date.fromisoformat(row[3]).strftime(pattern), *row[4:]] for row in PEOPLE]


def workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Read me").write_column(0, 0, ["About this export", "Made on Friday"])
        as_date = book.add_format({"num_format": "dd/mm/yyyy"})
        for name, rows in (("A to M", PEOPLE[2:]), ("N to Z", PEOPLE[:2])):
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, "Staff list")
            sheet.write_row(2, 0, HEADER)
            for number, row in enumerate(rows, 3):
                sheet.write_row(number, 0, row)
                sheet.write_datetime(number, 3, date.fromisoformat(row[3]), as_date)


def frame():
    return pl.DataFrame(PEOPLE, HEADER, orient="row").with_columns(pl.col("dob").str.to_date())


SAVED_AS = {
    "hr.csv": lambda path: path.write_text(text()),
    "hr.tsv": lambda path: path.write_bytes(text(dated("%d/%m/%Y"), separator="\t").encode("utf-16")),
    "hr.CSV": lambda path: path.write_bytes(
        (
            "Staff list\n\n"
            + text(dated("%m/%d/%y"), [f" {h.upper().replace('_', ' ')}" for h in HEADER], " ; ")
        ).encode("cp1252")
    ),
    "hr.csv.gz": lambda path: path.write_bytes(gzip.compress(text(dated("%d %B %Y")[::-1]).encode())),
    "hr.xlsx": workbook,
    "hr.parquet": lambda path: frame().write_parquet(path),
    "hr.jsonl": lambda path: frame().write_ndjson(path),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_however_saved_gives_the_same_golden_records(hub, name):
    SAVED_AS[name](hub.folder.path / name)
    hub.resolve(name, mapping=MAPPING)
    assert hub.clusters == ["hr:001 hr:002", "hr:003"]
    shown = ("display_name", "birth_date", "postcode")
    assert [[row[column] for column in shown] for row in hub.rows("golden")] == [
        ["Zoë Quillfoot", "1980-03-24", "01234"],
        ["Bo Inkwick", "1975-11-02", "99501"],
    ]


def test_three_different_exports_without_a_mapping(hub):
    outcome = hub.resolve(
        hr=text(),
        crm='Contact No,Full Name,E-Mail,Notes\nC1,"Inkwick, Bo",BO@x.example,vip\nC2,Cy Ottershaw,,\n',
        shop="Forename,Last Name,Birthday,Postal Code\nZoe,Quillfoot,24.03.1980,01234\n",
    )
    assert outcome["mappings"][1] == {
        "file": "crm.csv",
        "id": "Contact No",
        "fields": {"Full Name": "name", "E-Mail": "email"},
    }
    assert [len(cluster.split()) for cluster in hub.clusters] == [2, 1, 3]
    assert (outcome["records"], outcome["placed"], outcome["rejected"]) == (6, 6, 0)


@pytest.mark.parametrize(
    ("columns", "kind", "meanings"),
    [
        ({"customerName": "Ada", "company": "Acme", "tel": "1"}, "person", ["name", "phone"]),
        (
            {"name": "Acme Ltd", "Address Line 1": "x", "Address Line 2": "y"},
            "vendor",
            ["org_name", "address", "address"],
        ),
        (
            {"Supplier Name": "Acme", "VAT No": "1", "contact": "a@b.example"},
            "vendor",
            ["org_name", "tax_id", "email"],
        ),
        ({"name": "The Kettle", "street": "1 Ink Lane"}, "vendor", ["org_name", "address"]),
        ({"name": "Ada Quillfoot", "street": "1 Ink Lane"}, "person", ["name", "address"]),
        ({"Supplier Name": "Acme", "Contact First Name": "Ada"}, "vendor", ["org_name"]),
        (
            {"name.first": "A", "name.last": "Q", "Manager Email": "m@x.example"},
            "person",
            ["given_name", "family_name"],
        ),
        ({"name": "Mill", "lat": "1", "lng": "2"}, "location", ["name", "latitude", "longitude"]),
        ({"Department": "Payroll", "Cost Centre Code": "7"}, "org_unit", ["org_name", "code"]),
    ],
)
def test_kinds_and_meanings_are_inferred(columns, kind, meanings):
    rows = pl.DataFrame([columns])
    assert (infer_kind([rows]), sorted(infer_fields(rows, kind).values())) == (kind, sorted(meanings))


def test_derived_ids_survive_reordering_of_rows_and_columns(hub):
    rows = [row[1:] for row in [*PEOPLE, PEOPLE[2]]]
    hub.resolve(hr=text(rows, HEADER[1:]))
    first = hub.ids
    hub.resolve(hr=text([row[::-1] for row in rows[::-1]], HEADER[:0:-1]))
    assert hub.ids == first
    assert len(first) == 4


def test_an_unclear_date_order_is_told_with_its_setting(hub):
    people = "id,name,dob\n1,Ada Quillfoot,03/04/1980\n2,Bo Inkwick,05/06/1975\n"
    assert "date_order" in hub.resolve(hr=people)["warnings"][0]
    assert hub.golden("hr:1")["birth_date"] == "03/04/1980"
    assert hub.resolve(hr=people, mapping={"date_order": "month_first"})["warnings"] == []
    assert hub.golden("hr:1")["birth_date"] == "1980-03-04"


@pytest.mark.parametrize(
    ("setting", "names"),
    [("keep_first", ["Ada", "Bo"]), ("keep_last", ["Bo", "Cy"]), ("reject", ["Bo"])],
)
def test_a_repeated_id_stops_the_run_until_a_setting_says_what_to_do(hub, setting, names):
    people = "id,name\n1,Ada\n2,Bo\n2,Bo\n1,Cy\n"
    assert "repeated_ids" in hub.resolve(hr=people, exits=2)["objections"]["ids_unique"][0]
    outcome = hub.resolve(hr=people, mapping={"repeated_ids": setting})
    assert sorted(row["name"] for row in hub.rows("golden")) == names
    assert outcome["placed"] + outcome["rejected"] == len(hub.rows("crosswalk")) == 4
    assert len(hub.rows("rejected")) == outcome["rejected"]


def test_a_source_left_out_is_unchanged_and_a_record_that_left_can_return(hub):
    crm = "id,name,email,phone,country\nC1,Bo Inkwick,bo@x.example,+44 20 7946 0001,\n"
    hub.resolve(hr=text(), crm=crm)
    first, golden = hub.ids, hub.rows("golden")
    assert hub.resolve(hr=text())["sources_left_out"] == ["crm"]
    assert (hub.ids, hub.rows("golden")) == (first, golden)

    hub.resolve(hr=text(PEOPLE[2:]))
    assert set(hub.ids) == {"crm:C1", "hr:003"}
    assert hub.command("explain", first["hr:001"])["status"] == "ENDED"
    hub.resolve(hr=text())
    assert hub.ids == first


def test_an_empty_or_sharply_smaller_source_waits_for_confirmation(hub):
    rows = [[str(number), f"Firm {word}"] for number, word in enumerate("abcdefghijkl")]
    hub.resolve("--entity", "vendor", erp=text(rows, ["id", "name"]))
    for kept, words in ((rows[:2], "2 records, down from 12"), ([], "no records")):
        refusal = hub.resolve(erp=text(kept, ["id", "name"]), exits=1)
        assert words in refusal["objections"]["no_source_shrank"][0]
        assert len(hub.ids) == 12
    assert hub.resolve("--confirm-shrink", erp="id,name\n")["golden_records"] == 0


@pytest.mark.parametrize(
    ("rules", "city"),
    [
        ({}, "Fablemouth"),
        ({"survivorship": {"city": "most_recent"}}, "Mirage Bay"),
        ({"survivorship": {"default": "source_priority"}, "source_priority": ["web", "hr"]}, "Tall Tale"),
    ],
)
def test_survivorship_rules(hub, rules, city):
    rows = [
        ["hr", "1", "Fablemouth", "2024-05-01T23:00:00+05:00"],
        ["hr", "2", "FABLEMOUTH", "2024-05-01 9:00"],
        ["crm", "3", "Mirage Bay", "1 May 2024 7:30 PM"],
        ["web", "4", "Tall Tale", "1700000000"],
        ["web", "5", "n/a", "2030-01-01"],
    ]
    people = text(
        [[*row, "Ada Quillfoot", "ada@x.example"] for row in rows],
        ["from", "id", "city", "seen", "name", "email"],
    )
    hub.resolve(all=people, mapping={"source": "from", "updated_at": "seen", **rules})
    assert [row["city"] for row in hub.rows("golden")] == [city]


def test_stand_ins_and_malformed_addresses_lose_to_real_values(hub):
    hub.resolve(
        a="id,name,Address 2,Address 1,email,phone,dob\n"
        "1,Ada Quill,Flat 2,1 Ink Lane,ada.x.example,000-000-0000,0000-00-00\n",
        b="id,name,email,a_id\n1,Ada Quill,noemail@x.example,1\n2,Ada Quill,ada@x.example,1\n",
        mapping={"references": {"a_id": "a"}},
    )
    [golden] = hub.rows("golden")
    assert [golden[field] for field in ("email", "phone", "birth_date", "address")] == [
        "ada@x.example",
        "",
        "",
        "1 Ink Lane",
    ]


def test_references_and_mapping_tables_are_exact_rules(hub):
    hub.folder.write("charged_to.csv", "Dept,Centre\nD2,C2\n")
    mapping = {
        "entity": "org_unit",
        "fields": {"title": "org_name"},
        "references": {"dept": "hr"},
        "mapping_tables": [{"table": "charged_to.csv", "columns": {"dept": "hr", "centre": "erp"}}],
    }
    hub.resolve(
        hr="id,title\nD1,Toolroom\nD2,Payroll\n",
        erp="id,title,dept\nC1,Jigs,D1\nC2,Wages,\n",
        mapping=mapping,
    )
    assert hub.clusters == ["erp:C1 hr:D1", "erp:C2 hr:D2"]
    assert hub.command("explain", "hr:D2")["pairs"][0]["method"] == "exact:mapping_table"
    misspelt = hub.resolve("hr.csv", "erp.csv", mapping=mapping | {"references": {"dept": "hrr"}})
    assert 'unknown source "hrr". Did you mean "hr"?' in misspelt["warnings"][0]


def test_the_stored_model_is_reused_until_retraining(hub):
    def model_after(count, *options):
        rows = [
            [str(n), f"Ada{'bcdfghjklm'[n % 10]} Quill{'bcdfg'[n // 10]}", f"19{50 + n}-03-24"]
            for n in range(count)
        ]
        hub.resolve(*options, hr=text(rows, ["id", "name", "dob"]))
        with hub.folder.store.read() as connection:
            return certified_entities(connection)["person"].model

    assert model_after(30) == model_after(40) != model_after(40, "--retrain")


def test_rules_and_splink_settings_can_be_overridden(hub):
    people = "id,name,city\n1,Ada Quillfoot,Tall Tale\n2,Ada Quillfoot,Mirage Bay\n3,A Quillfoot,Tall Tale\n"
    hub.resolve(hr=people, mapping={"exact_rules": [["city"]], "merge_threshold": 1})
    assert hub.clusters == ["hr:1 hr:3", "hr:2"]

    levels = [("name_l = name_r", 0.999, 0.001), ("ELSE", 0.001, 0.999)]
    by_name = [
        dict(zip(("sql_condition", "m_probability", "u_probability"), level, strict=True)) for level in levels
    ]
    settings = {
        "link_type": "dedupe_only",
        "probability_two_random_records_match": 0.1,
        "comparisons": [{"output_column_name": "name", "comparison_levels": by_name}],
    }
    hub.folder.write("splink.json", json.dumps(settings))
    hub.resolve(hr=people, mapping={"splink": "splink.json"})
    assert hub.clusters == ["hr:1 hr:2", "hr:3"]


def test_a_link_holds_the_golden_id_of_another_entity(hub):
    hub.resolve(hr=text())
    zoe = hub.ids["hr:002"]
    links = {"head": {"column": "boss", "entity": "person", "source": "hr"}}
    hub.resolve(
        units="id,name,boss\n1,Payroll,002\n2,Toolroom,999\n", mapping={"entity": "org_unit", "links": links}
    )
    assert [row["head_mdm_id"] for row in hub.rows("golden")] == [zoe, ""]


def test_formulas_are_disarmed_but_not_numbers_phones_or_keys(hub):
    safe = ["-12.5", "+44 (0)20 7946-0001", "+1 555 0100 x12", "-1e-3", "+44 20 7946 0958 (mobile)", "a=b"]
    risky = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", "+A1", "-1+1"]
    assert list(as_plain_text(pl.DataFrame({"c": safe + risky}))["c"]) == safe + [
        f"'{cell}" for cell in risky
    ]

    outcome = hub.resolve(hr="id,name\n-a  1,=HYPERLINK(Ada)\n")
    assert hub.golden("hr:-a  1")["display_name"] == "'=HYPERLINK(Ada)"
    assert "Import that file as text" in outcome["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "mapping", "expected"),
    [
        (["hr.cvs"], None, r'hr.cvs is not a file. Did you mean "hr.csv"'),
        (
            ["hr.csv"],
            {"fields": {"surnme": "family_name"}},
            'mapping.json:1: no file has a column "surnme". Did you mean "surname"',
        ),
        (["hr.csv"], {"fields": {"surname": "last_name"}}, '"last_name" is not known'),
        (["hr.csv"], {"exact_rules": [["phone"]]}, 'no column means "phone"'),
        (["hr.csv", "--entity", "people"], None, "is not a kind"),
        (["odd.csv"], None, "odd.csv: none of its columns has a known meaning: a, b"),
        (["odd.jsonl"], None, "odd.jsonl:2: not JSON"),
        (["odd.xlsx"], None, "odd.xlsx is not a workbook"),
        (["odd.parquet"], None, "odd.parquet is not a Parquet file"),
    ],
)
def test_bad_input_names_the_place_and_the_cure(hub, arguments, mapping, expected):
    hub.folder.write("hr.csv", text())
    for name in ("odd.csv", "odd.xlsx", "odd.parquet"):
        hub.folder.write(name, "a,b\n1,2\n")
    hub.folder.write("odd.jsonl", json.dumps({"name": "Ada"}) + "\n{name}")
    with pytest.raises(InputError, match=expected):
        hub.resolve(*arguments, mapping=mapping)


def test_labels_as_clusters_or_as_pairs(hub):
    hub.resolve(hr=text())
    hub.folder.write("clusters.csv", "id,entity\n001,a\n002,a\n003,a\n004,b\n")
    assert hub.command("evaluate", "clusters.csv") == {
        "precision": 1.0,
        "recall": pytest.approx(1 / 3),
        "f1": 0.5,
        "labels_used": 3,
        "labels_unknown": 1,
    }
    hub.folder.write("swapped.csv", "cluster,id\na,001\na,002\nb,003\n")
    assert hub.command("evaluate", "swapped.csv")["f1"] == 1
    for labels, expected in (
        ("left,right\n001,002\n", "which match"),
        ("id,c\n001,a\n001,b\n", "two clusters"),
    ):
        with pytest.raises(InputError, match=expected):
            hub.command("evaluate", hub.folder.write("unclear.csv", labels))
    hub.folder.write("pairs.csv", "left,right,is_match\nhr:001,hr:002,no\n001,003,no\n")
    assert hub.command("evaluate", "pairs.csv", "--crosswalk", "out/crosswalk.csv")["precision"] == 0


def test_the_command_as_a_user_sees_it(folder):
    folder.write("hr.csv", text())
    result = folder.assay("resolve", "hr.csv", "--out", "out")
    assert "first_name as given_name" in result.stderr
    assert result.stdout.startswith("3 records: 3 placed in 2 golden records, 0 rejected.")
    assert "zoe@x.example" in folder.assay("explain", "hr:001").stdout
    assert "completeness" in folder.assay("scorecard").stdout
