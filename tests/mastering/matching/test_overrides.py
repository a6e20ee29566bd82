import json

import polars as pl
import pytest

from metadata_assets.errors import InputError
from metadata_assets.mastering.matching import MatchSettings, explain_pairs, match_records
from metadata_assets.mastering.matching.scoring import pairwise_scores
from tests.mastering.matching.populations import households


def table(columns, rows):
    """Each row starts with its key, whose first letter is its source."""
    records = pl.DataFrame(rows, dict.fromkeys(["record_key", *columns], pl.String), orient="row")
    return records.with_columns(source=pl.col("record_key").str.head(1))


def run(columns, rows, *, kind="person", settings=None, **options):
    meanings = {column: column for column in columns}
    return match_records(table(columns, rows), MatchSettings(kind, meanings, **settings or {}), **options)


def groups(result):
    return sorted(map(" ".join, result.clusters.group_by("cluster_key").agg("record_key")["record_key"]))


def mapping(*pairs):
    return pl.DataFrame([(*pair, "table") for pair in pairs], ["left_key", "right_key", "rule"], orient="row")


SAME_EMAIL = (["name", "email"], [("a1", "Ann Lee", "ann@x.example"), ("b1", "Ann Lee", "ANN@x.example")])


@pytest.mark.parametrize(
    ("rules", "method"),
    [(None, "exact:email"), ([], "probabilistic"), ([["name", "email"]], "exact:name+email")],
)
def test_own_exact_rules_replace_the_built_in_ones(rules, method):
    assert run(*SAME_EMAIL, settings={"exact_rules": rules}).pairs["method"].to_list() == [method]


def test_an_exact_rule_needs_every_column_and_compares_cleaned_values():
    rows = [
        ("a1", "+44 20 7946 0321", "24/10/1956"),
        ("b1", "020 7946 0321", "1956-10-24"),
        ("c1", "020 7946 0999", "n/a"),
        ("d1", "020 7946 0999", "n/a"),
    ]
    pairs = run(["phone", "birth_date"], rows, settings={"exact_rules": [["phone", "birth_date"]]}).pairs
    exact = pairs.filter(pl.col("method") != "probabilistic")
    assert exact.select("left_key", "right_key", "score").rows() == [("a1", "b1", 1.0)]


@pytest.mark.parametrize(
    ("rules", "message"), [([["emial"]], 'mean "email"'), (["email"], "a list"), ([[]], "a list")]
)
def test_bad_exact_rules(rules, message):
    with pytest.raises(InputError, match=message):
        MatchSettings("person", {"email": "email"}, exact_rules=rules)


def test_a_mapping_joins_units_that_are_named_differently():
    rows = [(key, "Human Resources", "D10") for key in ("a1", "b1", "c1")]
    rows += [(key, "People Costs", "4400") for key in ("x1", "y1", "z1")]
    pairs = mapping(("x1", "a1"), ("a1", "x1"), ("a1", "gone"), ("a1", "a1"))
    result = run(["name", "code"], rows, kind="org_unit", exact_pairs=pairs)
    assert groups(result) == ["a1 b1 c1 x1 y1 z1"]
    assert result.pairs.filter(method="exact:table").rows() == [
        ("a1", "x1", 1.0, "exact:table", "merge", None)
    ]


@pytest.mark.parametrize(
    ("other", "decision"),
    [
        (("Ann Smith", None, "777123"), "merge"),
        (("Robert Lee", "1980-02-03", None), "review"),
        (("Ann Lee", "1951-11-25", None), "review"),
    ],
)
def test_a_mapping_of_persons_yields_only_to_names_and_birth_dates(other, decision):
    rows = [("a1", "Ann Lee", "1980-02-03", "555901"), ("b1", *other)]
    result = run(["name", "birth_date", "national_id"], rows, exact_pairs=mapping(("a1", "b1")))
    assert result.pairs.select("method", "decision").rows() == [("exact:table", decision)]


def test_a_mapping_needs_no_fields_and_yields_to_a_steward():
    rows = [(key, None) for key in ("a1", "b1", "c1")]
    pairs = mapping(("a1", "b1"), ("b1", "c1"))
    assert groups(run(["name"], rows, exact_pairs=pairs)) == ["a1 b1 c1"]
    assert groups(run(["name"], rows, exact_pairs=pairs, cannot_link=[("a1", "c1")])) == ["a1 b1", "c1"]


def test_a_duplicate_free_source_gives_a_cluster_one_record():
    rows = [
        ("a1", "Ann Lee", "4 Elm St", "ann@x.example"),
        ("a2", "Ann Lee", "4 Elm St", None),
        ("b1", "Ann Lee", "4 Elm St", "ann@x.example"),
    ]
    columns, settings = ["name", "address", "email"], {"duplicate_free_sources": ["a"]}
    assert groups(run(columns, rows)) == ["a1 a2 b1"]
    assert groups(run(columns, rows, settings=settings)) == ["a1 b1", "a2"]
    assert groups(run(columns, rows, settings=settings, must_link=[("a1", "a2")])) == ["a1 a2 b1"]


def comparison(column, **weights):
    return {
        "output_column_name": column,
        "comparison_levels": [
            {"sql_condition": f"{column}_l IS NULL OR {column}_r IS NULL", "is_null_level": True},
            {"sql_condition": f"{column}_l = {column}_r", "label_for_charts": "equal", **weights},
            {"sql_condition": "ELSE", **{name: 1 - weight for name, weight in weights.items()}},
        ],
    }


def test_own_splink_weights_are_used_as_given():
    splink = {
        "probability_two_random_records_match": 0.5,
        "comparisons": [comparison("city", m_probability=0.95, u_probability=0.05)],
    }
    rows = [("a1", "Ann Lee", "Leeds", None), ("b1", "Bob Ray", "Leeds", None)]
    rows += [("c1", "Wei Zhang", "York", "w@x.example"), ("d1", "Wei Zhang", "Hull", "w@x.example")]
    pairs = run(["name", "city", "email"], rows, settings={"splink": splink}).pairs.filter(decision="merge")
    assert pairs.select("left_key", "right_key", "score", "method").rows() == [
        ("a1", "b1", 0.95, "probabilistic"),
        ("c1", "d1", 1.0, "exact:email"),
    ]


def test_own_splink_settings_are_trained_stored_and_explained():
    people = households(120, relatives=())
    columns = ["given_name", "family_name", "birth_date", "address"]
    splink = {
        "comparisons": [comparison(column) for column in columns],
        "blocking_rules_to_generate_predictions": [f"l.{c} = r.{c}" for c in ("birth_date", "address")],
    }
    settings = MatchSettings("person", {column: column for column in columns}, splink=splink)
    result = match_records(people.records, settings)
    assert pairwise_scores(result.clusters.rename({"cluster_key": "cluster"}), people.truth).f1 > 0.9
    model = json.loads(json.dumps(result.model))
    assert match_records(people.records.reverse(), settings).model == model
    assert match_records(people.records, settings, model=model).pairs.equals(result.pairs)

    left, right, score, *_ = result.pairs.sort("score").row(0)
    [explained] = explain_pairs(people.records, settings, model, [(left, right)])
    assert [each.field for each in explained.fields] == columns
    odds = 2 ** (explained.prior_bits + sum(each.bits for each in explained.fields))
    assert explained.score == score == pytest.approx(odds / (1 + odds), abs=1e-6)


@pytest.mark.parametrize("rows", [0, 1])
def test_own_splink_settings_with_no_pairs(rows):
    result = run(
        SAME_EMAIL[0], SAME_EMAIL[1][:rows], settings={"splink": {"comparisons": [comparison("name")]}}
    )
    assert result.clusters.height == rows


def test_own_splink_settings_may_link_sources_only():
    splink = {
        "link_type": "link_only",
        "probability_two_random_records_match": 0.5,
        "comparisons": [comparison("name", m_probability=0.95, u_probability=0.05)],
    }
    assert groups(
        run(["name"], [("a1", "Ann"), ("a2", "Ann"), ("a3", "Bo"), ("b1", "Bo")], settings={"splink": splink})
    ) == ["a1", "a2", "a3 b1"]


@pytest.mark.parametrize(
    ("splink", "detail"),
    [
        ({}, "comparisons"),
        ({"comparisons": ["name"]}, "comparison 1"),
        ({"comparisons": [comparison("nmae")]}, "nmae"),
        ({"comparisons": [comparison("name")], "blocking": []}, "blocking"),
        (
            {"comparisons": [comparison("name")], "blocking_rules_to_generate_predictions": ["l.name = = ("]},
            "",
        ),
        ({"comparisons": [comparison("name")], "blocking_rules_to_generate_predictions": [3]}, ""),
        ({"comparisons": [comparison("name", m_probability=7)]}, "m_probability"),
        ({"comparisons": [{"comparison_levels": []}]}, ""),
    ],
)
def test_mistakes_in_splink_settings_are_input_errors(splink, detail):
    with pytest.raises(InputError, match=f"^splink: .*{detail}"):
        run(*SAME_EMAIL, settings={"splink": splink})
