"""When `id` names another column and the rows are the same, ids and decisions stay."""

from datetime import UTC, datetime

import pytest

from metadata_assets.evidence.controls.measures import reviews_on_time
from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.period import Period
from metadata_assets.mastering import publication
from metadata_assets.mastering.decisions import all_decisions, version_of
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.store.schema import reviews

NAMES = ["Ada Quill", "Bo Ink", "Cy Otter", "Di Marble", "Ed Kettle", "Flo Wobble", "Gus Fable", "Hal Ember"]
BY_BADGE = {"id": "Marke"}


def export(names=NAMES):
    return "id,Marke,name\n" + "".join(f"{n},B{n},{name}\n" for n, name in enumerate(names))


def by_badge(ids):
    return {key.replace(":", ":B"): mdm_id for key, mdm_id in ids.items()}


def in_force(hub):
    made = hub.review("decisions")["decisions"]
    return [each["id"] for each in made if not each["undone_by"] and not each["is_idle"]]


def test_a_rejected_pair_stays_rejected_when_the_real_id_is_named(hub):
    rows = "Marke,name,email\nB1,Ada Quill,home@x.example\nB2,Zed Quill,home@x.example\n"
    rows += "B3,Bo Ink,\nB4,Cy Otter,\n"
    assert hub.resolve(hr=rows)["to_review"] == 1
    hub.review("reject", "1", "--reason", "siblings")
    before = {row["name"]: row["mdm_id"] for row in hub.rows("golden")}
    with hub.folder.store.write() as connection:
        connection.execute(reviews.update().values(due_at=datetime.now(UTC)))
    outcome = hub.resolve("hr.csv", mapping=BY_BADGE)
    assert "4 of its 4 records were recognised" in outcome["warnings"][-1]
    assert {row["name"]: row["mdm_id"] for row in hub.rows("golden")} == before
    assert (outcome["to_review"], in_force(hub)) == (0, ["D2"])
    assert hub.review("decisions")["decisions"][1]["note"].endswith(": siblings")
    with hub.folder.store.read() as connection:
        version = version_of(all_decisions(connection))
    assert latest_publication(hub.folder.store, "person").decisions_version == version
    hub.command("audit", "verify")
    with observing(hub.folder.store, None, Period.recent(datetime.now(UTC))) as observed:
        assert reviews_on_time(observed)[:2] == (1, 1)

    hub.review("undo", "1")
    (item,) = hub.review("list")["items"]
    assert (item["id"], {item["left_key"], item["right_key"]}) == (1, {"hr:B1", "hr:B2"})


def test_links_overrides_and_the_ids_before_a_merge_are_carried_there_and_back(hub):
    hub.resolve(hr=export())
    apart = hub.ids
    hub.review("link", "hr:0", "hr:1")
    hub.review("override", "hr:2", "name", "Cyril Otter")
    hub.resolve("hr.csv")
    merged = hub.ids
    for mapping, expected in ((BY_BADGE, by_badge(merged)), ({"id": "id"}, merged)) * 2:
        hub.resolve("hr.csv", mapping=mapping)
        assert hub.ids == expected
    hub.resolve("hr.csv", mapping=BY_BADGE)
    assert hub.golden("hr:B2")["name"] == "Cyril Otter"
    hub.review("undo", in_force(hub)[-1])
    hub.resolve("hr.csv")
    assert hub.ids == by_badge(apart)


def test_a_run_that_is_killed_after_the_store_is_mended_by_the_next(hub, monkeypatch):
    hub.resolve(hr=export())
    hub.review("link", "hr:0", "hr:1")
    hub.resolve("hr.csv")
    before = hub.ids
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publication, "save_records", lambda *_: 1 / 0)
        hub.resolve("hr.csv", mapping=BY_BADGE)
    hub.resolve("hr.csv", mapping=BY_BADGE)
    assert (hub.ids, in_force(hub)) == (by_badge(before), ["D2"])


def test_under_the_same_id_column_new_keys_are_new_records(hub):
    hub.resolve(hr=export())
    before = set(hub.ids.values())
    others = "id,Marke,name\n" + "".join(f"9{n},B{n},{name}\n" for n, name in enumerate(NAMES))
    assert "Only 0 of the 8" in str(hub.resolve(hr=others, exits=1))
    hub.resolve("hr.csv", "--confirm-shrink")
    assert before.isdisjoint(hub.ids.values())


def test_a_file_under_another_name_has_the_same_id_column(hub):
    def month(heading, first):
        return f"{heading},system,name\n" + "".join(
            f"{first + n},hr,{name}\n" for n, name in enumerate(NAMES)
        )

    mapping = {"id": "id", "source": "system"}
    hub.resolve(jan=month("id", 0), mapping=mapping)
    assert "Only 0 of the 8" in str(hub.resolve(feb=month("ID", 100), mapping=mapping, exits=1))


@pytest.mark.parametrize("comes_at_once", [True, False])
def test_a_stranger_with_an_old_key_gets_nothing_of_its_former_holder(store, hub, comes_at_once):
    hub.resolve(hr=export([*NAMES, "Ivy Left"]))
    hub.review("override", "hr:2", "name", "Cyril Otter")
    ever = set(hub.ids.values())
    hub.resolve(hr=export())
    before = by_badge(hub.ids)
    with_stranger = export() + "20,8,Yul Newt\n"
    hub.resolve(hr=with_stranger if comes_at_once else export(), mapping=BY_BADGE)
    hub.resolve(hr=with_stranger + "21,2,Zoe Fresh\n")
    assert hub.ids.items() >= before.items() and ever.isdisjoint([hub.ids["hr:2"], hub.ids["hr:8"]])
    assert [hub.golden(key)["name"] for key in ("hr:B2", "hr:2")] == ["Cyril Otter", "Zoe Fresh"]


def test_namesakes_that_were_apart_are_not_guessed_at(hub):
    hub.resolve(hr=export([*NAMES, NAMES[0]]))
    hub.review("separate", "hr:0", "hr:8")
    hub.resolve("hr.csv")
    before = hub.ids
    warnings = hub.resolve("hr.csv", mapping=BY_BADGE)["warnings"]
    assert "7 of its 9" in warnings[-2] and warnings[-1].endswith("D1.")
    assert {hub.ids["hr:B0"], hub.ids["hr:B8"]}.isdisjoint(before.values())


def test_nothing_is_carried_if_a_key_has_passed_to_another_row(hub):
    hub.resolve(hr=export())
    assert "Only 0 of the 8" in str(hub.resolve(hr=export().replace("B7", "0"), mapping=BY_BADGE, exits=1))


def test_a_refusal_says_what_would_be_lost_and_the_decisions_then_show_it(hub):
    hub.resolve(hr=export())
    hub.review("separate", "hr:0", "hr:1")
    hub.review("override", "hr:2", "name", "Cyril Otter")
    assert in_force(hub) == ["D1", "D2"]
    changed = export([*(f"{name}son" for name in NAMES[:7]), NAMES[7]])
    (objection,) = hub.resolve(hr=changed, mapping=BY_BADGE, exits=1)["objections"]["no_source_shrank"]
    assert "8 mdm_ids would end with no redirect, and these decisions would not be in force: D1." in objection
    hub.resolve("hr.csv", "--confirm-shrink", mapping=BY_BADGE)
    assert in_force(hub) == []
