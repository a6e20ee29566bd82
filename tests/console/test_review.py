import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from metadata_assets.access.guard import Guard
from metadata_assets.access.policy import Caller, Grant
from metadata_assets.access.records import SourceRecords
from metadata_assets.mastering import lookup, weights
from metadata_assets.mastering.clusters import matchable
from metadata_assets.mastering.differences import marked
from tests.support.hub import Hub
from tests.support.stewards import console_on


@pytest.fixture
def console(folder):
    with console_on(folder) as console:
        yield console


@pytest.mark.parametrize(
    ("left", "right", "shown"),
    [
        ("Jon Smith", "John Smith", ["Jon Smith", "Jo[h]n Smith"]),
        ("1980-03-24", "1980-03-25", ["1980-03-2[4]", "1980-03-2[5]"]),
        ("Ada", "Dorian", ["[Ada]", "[Dorian]"]),
        ("QUILL, ADA", "Ada Quill", ["QUILL, ADA", "Ada Quill"]),
        ("JON SMITH", "John Smith", ["JON SMITH", "Jo[h]n Smith"]),
        ("3 4 1980", "4 3 1980", ["3[ 4] 1980", "[4 ]3 1980"]),
        ("Ada", None, ["Ada", ""]),
        ("Ada", "Ada", ["Ada", "Ada"]),
    ],
)
def test_differences_are_marked(left, right, shown):
    sides = marked(left, right)
    assert ["".join(f"[{p['text']}]" if p["differs"] else p["text"] for p in side) for side in sides] == shown


def test_an_empty_store_says_what_fills_it(console):
    for page in ("/review", "/master"):
        assert "assay resolve" in console.get(page).text
    assert console.get("/master/person").status_code == 404


def test_pairs_weighed_together_weigh_as_each_does_alone_until_the_records_change(console, monkeypatch):
    pairs = [(item["left_key"], item["right_key"]) for item in console.load().values()]
    store, prepared = console.folder.store, []
    alone = [lookup.explain(store, *pair, "person")["pairs"][0] for pair in pairs]
    monkeypatch.setattr(weights, "matchable", lambda records: prepared.append(1) or matchable(records))
    together = [weights.weigh(store, "person", pair, pairs) for pair in pairs]
    assert len(pairs) > 1 == len(prepared)
    for one, other in zip(alone, together, strict=True):
        assert [
            {key: field[key] for key in ("field", "agreement", "bits")} for field in one["fields"]
        ] == other["fields"]
    os.utime(store.home / "records/person.parquet", ns=(1, 1))
    weights.weigh(store, "person", pairs[0])
    assert len(prepared) == 2


def test_a_pair_is_shown_as_text_and_masked_to_the_clearance(console):
    item = console.load()["hr"]
    seen = console.json(f"/review/{item['id']}")
    assert {row["field"]: row["state"] for row in seen["fields"]} == {
        "name": "differs",
        "birth_date": "differs",
        "email": "same",
        "postcode": "missing",
    }
    assert {each["field"] for each in seen["why"]["fields"]} >= {"birth_date", "email"}
    (explained,) = console.json("/api/v1/explain?record=hr:1&other=hr:2")["pairs"]
    assert [each["bits"] for each in seen["why"]["fields"]] == [each["bits"] for each in explained["fields"]]
    page = console.get(f"/review/{item['id']}").text
    assert "&lt;b&gt;" in page and "<b>Ink" not in page

    console.act_as("auditor")
    for address in ("/review", f"/review/{item['id']}", f"/review/{item['id']}?format=json"):
        page = console.get(address).text
        assert "hr:1" in page and not re.search("(?i)quillfoot|1980-03-24|home@|<mark>|Approve", page)


def test_a_whole_name_and_its_parts_share_a_line(console):
    Hub(console.folder).resolve(a="id,name\n1,Jon Quill\n", b="id,first,last\n1,John,Quill\n")
    guard = Guard(console.folder.store, None, Caller("ada", (Grant("admin", "restricted"),)))
    (row,) = SourceRecords(guard, "person").side_by_side("a:1", "b:1")["fields"]
    assert (row["field"], [piece["text"] for piece in row["right"]]) == ("name", ["Jo", "h", "n Quill"])


def test_of_two_stewards_one_decides_and_the_other_is_told_who(store, console):
    item = console.load()["hr"]
    stewards = {"approve": console.colleague("ann", "hr"), "reject": console.colleague("bob", "hr")}
    with ThreadPoolExecutor() as pool:
        replies = dict(
            zip(stewards, pool.map(lambda a: console.settle(item, a, stewards[a]), stewards), strict=True)
        )
    (made,) = console.json("/review/decisions")["decisions"]["rows"]
    won, lost = ("approve", "reject") if made["kind"] == "link" else ("reject", "approve")
    assert (replies[won].status_code, replies[lost].status_code) == (303, 409)
    assert f"by {made['actor']} at" in replies[lost].text

    assert console.post("/review/undo", decision=made["id"]).headers["location"] == f"/review/{item['id']}"
    assert "ada has undone it" in console.post("/review/undo", decision=made["id"]).text
    assert console.settle(item | {"left_key": "hr:3"}, "approve").status_code == 409


def test_a_steward_goes_round_the_items_of_their_domain(console):
    items = console.load()
    console.act_as("steward", domains=["hr"])
    assert console.settle(items["crm"], "approve").status_code == 403
    first, last = sorted((items["hr"], items["crm, hr"]), key=lambda item: item["id"])
    assert console.json("/review?mine=1")["queue"]["total"] == 2
    assert console.settle(last, "reject").headers["location"] == f"/review/{first['id']}"
    assert console.json(f"/review/{first['id']}")["last_decision"]["item"] == last["id"]
    assert console.settle(first, "reject").headers["location"] == "/review"


def test_a_placeholder_is_not_shown_as_a_difference(console):
    header = "id,name,dob,city\n"
    Hub(console.folder).resolve(
        a=f"{header}1,Jo Ink,1900-01-01,n/a\n", b=f"{header}1,Jo Ink,1980-03-24,Fable\n"
    )
    guard = Guard(console.folder.store, None, Caller("ada", (Grant("admin", "restricted"),)))
    rows = SourceRecords(guard, "person").side_by_side("a:1", "b:1")["fields"]
    assert [row["state"] for row in rows] == ["same", "placeholder", "placeholder"]
    assert not any(piece["differs"] for row in rows for piece in (*row["left"], *row["right"]))


def test_a_decision_whose_records_have_left_is_not_shown_in_force(console):
    hub = Hub(console.folder)
    hub.resolve(a="id,name\n1,Jo Ink\n2,Zoë Müller\n")
    hub.review("separate", "a:1", "a:2")
    assert "not in force" not in console.get("/review/decisions").text
    hub.resolve(a="id,name\n2,Zoë Müller\n")
    assert "not in force" in console.get("/review/decisions").text
