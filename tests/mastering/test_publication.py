import json
from dataclasses import replace

import polars as pl
import pytest
from deltalake import DeltaTable

from metadata_assets.config.model import Entity
from metadata_assets.errors import InputError
from metadata_assets.mastering import checks, delta
from metadata_assets.mastering.candidates import match_tables, propose
from metadata_assets.mastering.publication import latest_publication, publish, table_path
from metadata_assets.store import ledger

PERSON = Entity(
    kind="person", tables=[{"table": "s.t", "id": "id", "fields": {"n": "name", "e": "email", "c": "city"}}]
)
HR = [("1", "Ada Quillfoot", "ada@x.example", "n/a"), ("2", "Bo Inkwick", "bo@x.example", "Fablemouth")]
CRM = [("7", "Ada Quillfoot", "ADA@x.example", "Tall Tale"), ("8", "Cy Ottershaw", "not-an-address", None)]


def candidates(store, **tables):
    schema = dict.fromkeys(["source_id", "name", "email", "city"], pl.String)
    frames = {name: pl.DataFrame(rows, schema, orient="row") for name, rows in tables.items()}
    with store.read() as connection:
        return propose(connection, "person", PERSON, match_tables(PERSON, frames))


def certify(store, **tables):
    candidates(store, **tables).save(store, "person")
    return publish(store, "person", PERSON)


def ids(publication):
    return {f"{source}:{key}": mdm_id for source, key, mdm_id in publication.read("crosswalk").rows()}


def test_golden_records_take_the_best_value_and_say_whose_it_was(folder):
    golden = certify(folder.store, hr=HR, crm=CRM).read("golden").sort("display_name")
    assert golden.select("display_name", "email", "city", "record_count", "flags").rows() == [
        ("Ada Quillfoot", "ada@x.example", "Tall Tale", 2, None),
        ("Bo Inkwick", "bo@x.example", "Fablemouth", 1, "SINGLE_SOURCE"),
        ("Cy Ottershaw", "not-an-address", None, 1, "EMAIL_SUSPECT,SINGLE_SOURCE"),
    ]
    assert json.loads(golden["value_sources"][0]) == {"name": "hr:1", "email": "hr:1", "city": "crm:7"}


def test_an_unchanged_rerun_changes_nothing(store):
    first = certify(store, hr=HR, crm=CRM)
    assert certify(store, hr=HR[::-1], crm=CRM) == first
    with store.read() as connection:
        assert [entry["action"] for entry in ledger.entries(connection)] == [
            "ids.assigned",
            "entity.certified",
        ]


def test_ids_last_and_the_change_feed_holds_only_what_changed(store):
    first = certify(store, hr=HR, crm=CRM)
    moved = [HR[0], (*HR[1][:3], "Mirage Bay")]
    second = certify(store, hr=moved, crm=CRM[:1])
    assert ids(second).items() < ids(first).items()

    feed = DeltaTable(table_path(store.home, "golden", "person")).load_cdf(starting_version=1).read_all()
    assert sorted(pl.DataFrame(feed).select("_change_type", "display_name").rows()) == [
        ("delete", "Cy Ottershaw"),
        ("update_postimage", "Bo Inkwick"),
        ("update_preimage", "Bo Inkwick"),
    ]
    assert ids(certify(store, hr=HR, crm=CRM)) == ids(first)


def test_the_delta_log_holds_no_personal_value(folder):
    certify(folder.store, hr=[*HR, (None, "Ada Quillfoot", None, None)], crm=CRM)
    logs = [path.read_text() for path in folder.store.home.glob("published/*/person/_delta_log/*.json")]
    assert len(logs) == 5
    assert not any("Quillfoot" in log or "Ottershaw" in log for log in logs)


def test_a_run_killed_while_publishing_is_mended_by_the_next(folder, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(delta, "replace", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        certify(folder.store, hr=HR, crm=CRM)
    assert latest_publication(folder.store, "person") is None
    seen_by_a_reader = delta.read(table_path(folder.store.home, "golden", "person"))
    assert set(ids(certify(folder.store, hr=HR, crm=CRM)).values()) == set(seen_by_a_reader["mdm_id"])


def test_records_without_an_id_or_a_name_are_rejected_with_a_reason(folder):
    publication = certify(
        folder.store, hr=[*HR, (" ", "Di Marblepike", None, None), ("4", "n/a", None, "Old Hearsay")]
    )
    assert publication.read("crosswalk").height == 4
    assert publication.read("quarantine").select("source_id", "reason").rows() == [
        (None, "it has no id"),
        ("4", "no record of its cluster has a name"),
    ]


@pytest.mark.parametrize(
    ("tables", "check", "objection"),
    [
        (
            {"hr": [(key, None, *rest) for key, _, *rest in HR]},
            checks.name_present,
            "2 of 2 records have no name",
        ),
        (
            {"hr": [*HR, ("2", "Di Marblepike", None, None)]},
            checks.ids_unique,
            "2 records of hr repeat an id",
        ),
        ({"hr": HR, "crm": []}, checks.records_accounted_for, "crm has no rows"),
        (
            {"hr": [(None, *rest) for _, *rest in HR]},
            checks.records_accounted_for,
            "All 2 records were rejected",
        ),
    ],
)
def test_bad_input_fails_its_check_and_leaves_what_is_published(folder, tables, check, objection):
    before = certify(folder.store, hr=HR, crm=CRM)
    assert objection in check(candidates(folder.store, **tables), PERSON)[0]
    with pytest.raises(InputError, match=objection):
        certify(folder.store, **tables)
    assert latest_publication(folder.store, "person") == before


def test_each_check_catches_a_fault_in_the_steps_before_it(folder):
    good = candidates(folder.store, hr=HR, crm=CRM)
    faults = {
        checks.name_present: good.golden.with_columns(display_name=None),
        checks.ids_unique: pl.concat([good.golden, good.golden.head(1)]),
        checks.records_accounted_for: good.golden.head(1),
    }
    for check, golden in faults.items():
        assert check(good, PERSON) == []
        assert len(check(replace(good, golden=golden), PERSON)) == 1
