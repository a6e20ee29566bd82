from pathlib import Path

import polars as pl
import pytest
import yaml

from metadata_assets.mastering.matching import MatchSettings, match_records

CASES = yaml.load(Path(__file__).with_name("pair_cases.yaml").read_text(encoding="utf-8"), yaml.SafeLoader)


@pytest.mark.parametrize(
    ("kind", "case"),
    [pytest.param(kind, case, id=f"{kind}: {case['title']}") for kind in CASES for case in CASES[kind]],
)
def test_pair_gets_its_decision(kind, case):
    left, right = case["left"], case["left"] | case["right"]
    records = pl.DataFrame(
        {column: [value and str(value) for value in (left[column], right[column])] for column in left},
        schema=dict.fromkeys(left, pl.String),
    ).with_columns(record_key=pl.Series(["a", "b"]), source=pl.Series(["one", "two"]))

    result = match_records(records, MatchSettings(kind, {column: column.rstrip("12") for column in left}))

    pair = result.pairs.row(0, named=True) if result.pairs.height else {"decision": "reject"}
    assert pair["decision"] in (("review", "reject") if case["expect"] == "not merge" else (case["expect"],))
    assert result.clusters["cluster_key"].n_unique() == (1 if pair["decision"] == "merge" else 2)
    assert result.reviews.height == (pair["decision"] == "review")
    for detail in case.keys() & {"method", "reason"}:
        assert pair[detail] == case[detail]
    if case.get("method", "").startswith("exact"):
        assert pair["score"] == 1.0
