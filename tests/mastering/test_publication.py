import json
import uuid
from dataclasses import replace

import polars as pl
import pytest
from deltalake import DeltaTable

from metadata_assets.config.model import Columns, Rules
from metadata_assets.errors import InputError
from metadata_assets.mastering import checks, delta
from metadata_assets.mastering.candidates import propose
from metadata_assets.mastering.clusters import match_entity
from metadata_assets.mastering.entities import Plan
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.publication import NotCertifiedError, latest_publication, publish
from metadata_assets.store import ledger
from metadata_assets.store.delta_paths import table_path

PLAN = Plan("person", "person", Rules())
HR = [("1", "Ada Quillfoot", "ada@x.example", "n/a"), ("2", "Bo Inkwick", "bo@x.example", "Fablemouth")]
CRM = [("7", "Ada Quillfoot", "ADA@x.example", "Tall Tale"), ("8", "Cy Ottershaw", "not-an-address", None)]


def candidates(store, **tables):
    schema = dict.fromkeys(["source_id", "name", "email", "city"], pl.String)
    inputs = [
        InputTable(name, pl.DataFrame(rows, schema, orient="row"), Columns()) for name, rows in tables.items()
    ]
    return propose(store, PLAN, match_entity(store, PLAN, inputs))


def certify(store, **tables):
    return publish(store, PLAN, candidates(store, **tables))[0]


def ids(publication):
    return {f"{source}:{key}": mdm_id for source, key, mdm_id in publication.read("crosswalk").rows()}


def test_golden_records_take_the_best_value_and_say_whose_it_was(folder):
    golden = certify(folder.store, hr=HR, crm=CRM).read("golden").sort("display_name")
    assert golden.select("display_name", "email", "city", "source_keys", "flags").rows() == [
        ("Ada Quillfoot", "ada@x.example", "Tall Tale", "hr:1; crm:7", None),
        ("Bo Inkwick", "bo@x.example", "Fablemouth", "hr:2", "SINGLE_SOURCE"),
        ("Cy Ottershaw", "not-an-address", None, "crm:8", "EMAIL_SUSPECT,SINGLE_SOURCE"),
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
    second = certify(store, hr=[HR[0], (*HR[1][:3], "Mirage Bay")], crm=CRM[:1])
    assert ids(second).items() < ids(first).items()

    feed = DeltaTable(table_path(store.home, "golden", "person")).load_cdf(starting_version=1).read_all()
    assert sorted(pl.DataFrame(feed).select("_change_type", "display_name").rows()) == [
        ("delete", "Cy Ottershaw"),
        ("update_postimage", "Bo Inkwick"),
        ("update_preimage", "Bo Inkwick"),
    ]
    assert ids(certify(store, hr=HR, crm=CRM)) == ids(first)


def test_the_delta_log_and_the_store_hold_no_personal_value(folder):
    certify(folder.store, hr=[*HR, (None, "Ada Quillfoot", None, None)], crm=CRM)
    home = folder.store.home
    files = [*home.glob("published/*/person/_delta_log/*.json"), home / "store.sqlite"]
    assert len(files) == 7
    assert [path for path in files if b"uillfoot" in path.read_bytes()] == []


def test_new_ids_are_uuids(folder):
    for mdm_id in ids(certify(folder.store, hr=HR, crm=CRM)).values():
        assert (str(uuid.UUID(mdm_id)), uuid.UUID(mdm_id).version) == (mdm_id, 4)


def test_a_run_killed_after_its_ids_were_stored_keeps_them(folder, monkeypatch):
    certify(folder.store, hr=HR)
    monkeypatch.setattr("metadata_assets.mastering.publication.save_records", lambda *_: None)
    assert ids(certify(folder.store, hr=HR, crm=CRM)) == ids(certify(folder.store, hr=HR, crm=CRM))


def test_a_run_killed_while_publishing_is_mended_by_the_next(folder, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(delta, "append", killed)
        certify(folder.store, hr=HR, crm=CRM)
    assert latest_publication(folder.store, "person") is None
    seen_by_a_reader = delta.read(table_path(folder.store.home, "golden", "person"))
    assert set(ids(certify(folder.store, hr=HR, crm=CRM)).values()) == set(seen_by_a_reader["mdm_id"])


def test_candidates_are_published_once_and_never_over_newer_ones(folder):
    stale, fresh = (candidates(folder.store, hr=HR) for _ in range(2))
    assert publish(folder.store, PLAN, fresh)[0] == publish(folder.store, PLAN, fresh)[0]
    with pytest.raises(InputError, match="certified again since"):
        publish(folder.store, PLAN, stale)


def test_records_without_an_id_or_a_name_are_rejected_with_a_reason(folder):
    odd = [(" ", "Di Marblepike", None, None), ("4", "n/a", None, "Old Hearsay")]
    publication = certify(folder.store, hr=[*HR, *odd])
    assert publication.read("crosswalk").height == 4
    assert set(publication.read("quarantine").select("source_id", "reason").rows()) == {
        (None, "it has no id"),
        ("4", "no record of its cluster has a name"),
    }


@pytest.mark.parametrize(
    ("tables", "check", "objection"),
    [
        ({"hr": [(key, None, *rest) for key, _, *rest in HR]}, "name_present", "2 of 2 records have no name"),
        ({"hr": [*HR, ("2", "Di Marblepike", None, None)]}, "ids_unique", "2 different records of hr repeat"),
        ({"hr": HR, "crm": []}, "no_source_shrank", "crm has no records"),
        ({"hr": [(None, *rest) for _, *rest in HR]}, "records_accounted_for", "All 2 records were rejected"),
    ],
)
def test_bad_input_fails_its_check_and_leaves_what_is_published(folder, tables, check, objection):
    before = certify(folder.store, hr=HR, crm=CRM)
    with pytest.raises(NotCertifiedError) as refusal:
        certify(folder.store, **tables)
    assert objection in refusal.value.objections[check][0]
    assert latest_publication(folder.store, "person") == before


def test_each_check_catches_a_fault_in_the_steps_before_it(folder):
    good = candidates(folder.store, hr=HR, crm=CRM)
    faults = {
        checks.name_present: good.golden.with_columns(display_name=None),
        checks.ids_unique: pl.concat([good.golden, good.golden.head(1)]),
        checks.records_accounted_for: good.golden.head(1),
    }
    for check, golden in faults.items():
        assert check(good, PLAN.rules) == []
        assert len(check(replace(good, golden=golden), PLAN.rules)) == 1
