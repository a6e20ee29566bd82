import polars as pl
import pytest

from metadata_assets.errors import InputError
from metadata_assets.mastering.matching import MatchSettings, explain_pairs, match_records
from tests.mastering.matching.populations import companies, households

RECORDS = pl.DataFrame(
    {
        "record_key": ["a", "b", "c"],
        "source": "s",
        "who": ["Bob Tanaka", "Tanaka, Robert", "Emi Tanaka"],
        "born": ["24/10/1956", "1956-10-24", "1988-02-03"],
        "town": ["New York", "n/a", "New York"],
        "badge": ["0071", "71", "95"],
    }
)
SETTINGS = MatchSettings("person", {"who": "name", "born": "birth_date", "town": "city", "badge": "code"})


def test_fields_are_shown_cleaned_and_in_the_order_asked():
    [explained] = explain_pairs(RECORDS, SETTINGS, None, [("b", "a")])
    assert (explained.score, explained.decision, explained.method) == (1.0, "merge", "exact:code")
    assert [(each.field, each.left, each.right, each.agreement[:12]) for each in explained.fields] == [
        ("given_name", "robert", "bob", "a nickname o"),
        ("family_name", "tanaka", "tanaka", "same"),
        ("birth_date", "1956-10-24", "1956-10-24", "same"),
        ("city", None, "new york", "not compared"),
        ("badge", "71", "71", "same"),
    ]
    assert explained.fields[3].bits == 0


def test_a_pair_that_was_never_reported_names_all_its_conflicts():
    [explained] = explain_pairs(RECORDS, SETTINGS, None, [("a", "c")])
    assert (explained.decision, explained.conflicts) == (
        "reject",
        ["given names differ", "birth dates differ"],
    )


@pytest.mark.parametrize(
    "population",
    [households(25).only("given_name", "family_name", "address"), companies(25)],
    ids=["persons", "vendors"],
)
def test_explanations_agree_with_the_run(population):
    result = match_records(population.records, population.settings)
    kinds = result.pairs.unique("decision", keep="first", maintain_order=True)
    assert kinds.height > 1
    keys = kinds.select("left_key", "right_key").rows()
    explanations = explain_pairs(population.records, population.settings, result.model, keys)
    for explained, score, method in zip(explanations, kinds["score"], kinds["method"], strict=True):
        assert (explained.score, explained.method) == (score, method)
        if method == "probabilistic" and not explained.conflicts:
            odds = 2 ** (explained.prior_bits + sum(each.bits for each in explained.fields))
            assert odds / (1 + odds) == pytest.approx(score, abs=1e-6)


def test_a_mapped_pair_of_places():
    places = pl.DataFrame(
        {
            "record_key": ["a", "b"],
            "source": "s",
            "name": ["Elm Works", "Plant 7"],
            "address": ["4 Elm St", None],
            "latitude": ["51,5", "51.5"],
            "longitude": ["0.25", "0.25"],
            "phone": ["020 7946 0321", None],
        }
    )
    settings = MatchSettings("location", {column: column for column in places.columns[2:]})
    mapped = pl.DataFrame({"left_key": ["b"], "right_key": ["a"], "rule": ["sites"]})
    [explained] = explain_pairs(places, settings, None, [("a", "b")], exact_pairs=mapped)
    assert (explained.score, explained.method, explained.conflicts) == (1.0, "exact:sites", [])
    assert [(each.field, each.left, each.right) for each in explained.fields] == [
        ("org_name", "elm works", "plant 7"),
        ("distance", "51.50000, 0.25000", "51.50000, 0.25000"),
    ]


@pytest.mark.parametrize(("keys", "message"), [("az", 'key "z"'), ("aa", "two different")])
def test_bad_keys(keys, message):
    with pytest.raises(InputError, match=message):
        explain_pairs(RECORDS, SETTINGS, None, [keys])
