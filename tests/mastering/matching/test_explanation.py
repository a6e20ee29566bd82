import polars as pl
import pytest

from metadata_assets.errors import InputError
from metadata_assets.mastering.matching import MatchSettings, explain_pair, match_records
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
    explained = explain_pair(RECORDS, SETTINGS, None, "b", "a")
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
    explained = explain_pair(RECORDS, SETTINGS, None, "a", "c")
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
    for left, right, score, method, *_ in kinds.iter_rows():
        explained = explain_pair(population.records, population.settings, result.model, left, right)
        assert (explained.score, explained.method) == (score, method)
        if method == "probabilistic" and not explained.conflicts:
            odds = 2 ** (explained.prior_bits + sum(each.bits for each in explained.fields))
            assert odds / (1 + odds) == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize(("keys", "message"), [("az", 'key "z"'), ("aa", "two different")])
def test_bad_keys(keys, message):
    with pytest.raises(InputError, match=message):
        explain_pair(RECORDS, SETTINGS, None, *keys)
