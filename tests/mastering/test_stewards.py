from datetime import UTC, datetime, timedelta

import pytest

from metadata_assets.config.model import Targets
from metadata_assets.errors import InputError
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.mastering.scorecard import note_overdue_reviews, scorecard
from metadata_assets.store.findings import open_findings

# One address under two names: an exact rule in conflict, which waits for a person.
ADA = ["1,Ada Quillfoot,1980-03-24,home@x.example", "2,Ada Quillfoot,1980-03-24,home@x.example"]
OTHERS = ["3,Bo Inkwick,1975-11-02,home@x.example", "4,Cy Ottershaw,1990-07-19,cy@x.example"]


def load(hub, rows=(*ADA, *OTHERS)):
    return hub.resolve(hr="\n".join(["id,name,dob,email", *rows]), mapping={"assignees": {"hr": "grace"}})


@pytest.fixture
def hub(hub):
    load(hub)
    return hub


def test_one_item_for_a_pair_of_clusters_which_keeps_its_deadline(hub):
    [item] = hub.review("list")["items"]
    assert (item["left_name"], item["right_name"], item["domain"], item["assignee"]) == (
        "Ada Quillfoot",
        "Bo Inkwick",
        "hr",
        "grace",
    )
    assert datetime.fromisoformat(item["due_at"]) - datetime.fromisoformat(item["opened_at"]) == timedelta(
        hours=48
    )
    assert "DUPLICATE_SUSPECT" in hub.golden("hr:3")["flags"]

    hub.review("assign", item["id"], "alan")
    load(hub, [ADA[1], *OTHERS])
    [later] = hub.review("list", "--assignee", "alan")["items"]
    assert (later["id"], later["due_at"], later["left_key"]) == (item["id"], item["due_at"], "hr:2")
    assert [row["id"] for row in hub.rows("review")] == [str(item["id"])]


def test_approving_merges_and_undoing_restores_the_ids(store, hub):
    load(hub)
    before = hub.ids
    decision = hub.review("approve", hub.review("list")["items"][0]["id"], "--reason", "Changed her name")
    assert load(hub)["to_review"] == 0
    assert hub.clusters == ["hr:1 hr:2 hr:3", "hr:4"]
    assert hub.rows("retired") == [
        {"mdm_id": before["hr:3"], "status": "RETIRED", "merged_into": before["hr:1"]}
    ]
    assert hub.command("explain", before["hr:3"])["mdm_id"] == before["hr:1"]

    hub.review("undo", decision["id"])
    assert load(hub)["to_review"] == 1
    assert (hub.ids, hub.rows("retired")) == (before, [])
    manual = latest_publication(store, "person").read("match_log").filter(method="manual").sort("decided_at")
    assert manual.select("decision", "score", "decided_by").rows() == [
        ("merge", 1.0, decision["actor"]),
        ("undo", None, decision["actor"]),
    ]


@pytest.mark.parametrize(
    ("verdict", "clusters"), [("reject", ["hr:2", "hr:3", "hr:4"]), ("approve", ["hr:2 hr:3", "hr:4"])]
)
def test_a_decided_pair_never_returns_even_when_its_record_leaves(hub, verdict, clusters):
    [item] = hub.review("list")["items"]
    hub.review(verdict, item["id"])
    assert hub.review("list")["items"] == []
    with pytest.raises(InputError, match="already"):
        hub.review("approve", item["id"])
    assert load(hub)["to_review"] == 0
    assert load(hub, [ADA[1], *OTHERS])["to_review"] == 0
    assert hub.clusters == clusters


def test_a_separated_pair_is_not_rejoined_through_a_third_record_or_an_exact_rule(hub):
    hub.review("separate", "hr:1", "hr:2")
    load(hub, [*ADA, ADA[0].replace("1,", "5,", 1), OTHERS[1]])
    assert hub.ids["hr:1"] != hub.ids["hr:2"]
    assert hub.review("list")["items"] == []
    [pair] = hub.command("explain", "hr:2", "hr:1")["pairs"]
    assert (pair["is_merged"], pair["score"], len(pair["stewards"])) == (False, 1.0, 1)


def test_contradictions_are_refused_with_the_conflict_named(hub):
    hub.review("link", "hr:1", "hr:4")
    hub.review("link", "hr:4", "hr:3")
    with pytest.raises(
        InputError, match=r"contradicts D1: \w+ linked hr:1 and hr:4; D2: \w+ linked hr:4 and hr:3"
    ):
        hub.review("separate", "hr:1", "hr:3")
    hub.review("separate", "hr:2", "hr:3")
    with pytest.raises(InputError, match=r"contradicts D3: \w+ separated hr:2 and hr:3"):
        hub.review("link", "hr:2", "hr:1")
    assert len(hub.review("decisions")["decisions"]) == 3

    load(hub, [*ADA, OTHERS[0]])
    assert hub.clusters == ["hr:1 hr:3", "hr:2"]


def test_an_override_wins_follows_a_merge_and_can_be_undone(hub):
    hub.review("override", "hr:4", "email", "cyrus@x.example")
    hub.review("link", "hr:1", "hr:4")
    load(hub)
    assert hub.golden("hr:1")["email"] == "cyrus@x.example"
    assert '"email":"override:D1"' in hub.golden("hr:1")["value_sources"]
    hub.review("undo", "D1")
    load(hub)
    assert hub.golden("hr:1")["email"] == "home@x.example"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["approve", "99"], "no review item"),
        (["link", "hr:1", "hr:99"], 'no record "hr:99"'),
        (["link", "hrr:1", "hr:2"], 'Did you mean "hr"'),
        (["separate", "hr:1", "hr:1"], "given twice"),
        (["override", "hr:1", "emial", "x"], 'Did you mean "email"'),
        (["override", "hr:1", "name", ""], "needs its name"),
        (["undo", "D9"], "No standing decision"),
    ],
)
def test_bad_decisions_are_explained(hub, arguments, expected):
    with pytest.raises(InputError, match=expected):
        hub.review(*arguments)


def test_the_scorecard_and_findings_follow_overdue_reviews(hub):
    store, later = hub.folder.store, datetime.now(UTC) + timedelta(hours=49)
    figures = {
        f.name: (f.value, f.is_met) for f in scorecard(store, Targets(min_auto_approval_rate=0.5), later)
    }
    assert figures == {
        "cross_domain_coverage": (None, None),
        "auto_approval_rate": (0.5, True),
        "completeness": (1.0, True),
        "duplicate_rate": (0.6667, False),
        "overdue_reviews": (1, False),
        "lineage_coverage": (None, None),
    }

    def overdue():
        with store.write() as connection:
            note_overdue_reviews(connection, later)
            return [finding.owner for finding in open_findings(connection)]

    assert overdue() == overdue() == ["grace"]
    hub.review("reject", hub.review("list")["items"][0]["id"])
    assert overdue() == []


@pytest.fixture
def two_generations(hub):
    people = "id,name,email,dob\n1,Di Marble,di@x.example,1980-01-20\n2,Di Marble,di@x.example,1955-07-30\n"
    hub.resolve("--name", "family", a=people, b=people)
    assert hub.clusters == ["a:1 b:1", "a:2 b:2"]
    return hub.review("list", "--entity", "family")["items"][0]["id"]


@pytest.mark.parametrize("way", ["approve", "link"])
def test_a_match_merges_the_whole_clusters_until_a_record_is_separated(hub, two_generations, way):
    hub.review(*(["approve", two_generations] if way == "approve" else ["link", "a:1", "a:2"]))
    assert hub.resolve("a.csv")["to_review"] == 0
    assert hub.clusters == ["a:1 a:2 b:1 b:2"]
    hub.review("separate", "a:1", "b:2")
    hub.resolve("a.csv")
    assert hub.clusters == ["a:1 a:2 b:1", "b:2"]


def test_a_rejection_covers_the_whole_clusters_and_undoing_it_reopens_the_item(hub, two_generations):
    hub.review("reject", two_generations)
    with pytest.raises(InputError, match="contradicts D1"):
        hub.review("link", "b:1", "b:2")
    hub.review("undo", two_generations)
    hub.resolve("a.csv")
    assert [row["id"] for row in hub.rows("review")] == [str(two_generations)]


def test_an_overridden_name_is_the_one_shown(hub):
    hub.resolve(crm="id,first_name,surname,email\n1,Cy,Ottershaw,cy@x.example\n")
    hub.review("override", "crm:1", "name", "Cyrus Ottershaw")
    hub.resolve("crm.csv")
    assert hub.golden("crm:1")["display_name"] == "Cyrus Ottershaw"
