"""Expectation maximisation without labels, pulled towards the priors in `comparisons`.

Splink's own training has no priors, and collapses on small inputs or few fields. Here Splink computes the
agreement patterns, and one pass estimates everything: candidate pairs count once each, and a random sample
stands for all the pairs that blocking left out. Pairs in plain conflict count as non-matches; otherwise the
model would learn to find households rather than people.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from metadata_assets.mastering.matching.levels import Comparison
from metadata_assets.mastering.matching.model import Model, Shares

_ROUNDS = 12
_PRIOR_MATCHES_PER_RECORD = 0.5
_PRIOR_RECORDS = 30
# The prior on m is worth this many matching pairs, plus a share of those found, so it never fades entirely.
_PRIOR_MATCHES = 30
_LASTING_PRIOR_SHARE = 0.05
# The prior on u is worth this many sightings of each level.
_PRIOR_SIGHTINGS = 2


def prior_model(kind: str, rows: int, comparisons: Sequence[Comparison]) -> Model:
    m: Shares = {}
    u: Shares = {}
    for comparison in comparisons:
        m[comparison.name], u[comparison.name] = _estimate(comparison, {}, {})
    return Model(kind, rows, _PRIOR_MATCHES_PER_RECORD, m, u)


def train(prior: Model, comparisons: Sequence[Comparison], compared: pl.DataFrame) -> Model:
    """`compared` has a level for each comparison, `pairs` (how many a row stands for) and `may_match`."""
    names = [comparison.name for comparison in comparisons]
    patterns = compared.group_by(*names, "may_match").agg(pl.col("pairs").sum()).sort(*names, "may_match")
    model = prior
    for _ in range(_ROUNDS):
        chance = _match_probability(model, comparisons) * pl.col("may_match")
        expected = patterns.with_columns(
            matches=chance * pl.col("pairs"), others=(1 - chance) * pl.col("pairs")
        )
        m: Shares = {}
        u: Shares = {}
        for comparison in comparisons:
            matches, others = (
                _totals(expected, comparison, "matches"),
                _totals(expected, comparison, "others"),
            )
            m[comparison.name], u[comparison.name] = _estimate(comparison, matches, others)
        found = float(expected["matches"].sum()) + _PRIOR_MATCHES_PER_RECORD * _PRIOR_RECORDS
        model = replace(prior, matches_per_record=_rounded(found / (prior.rows + _PRIOR_RECORDS)), m=m, u=u)
    return model


def _match_probability(model: Model, comparisons: Sequence[Comparison]) -> pl.Expr:
    rate = model.match_rate(model.rows)
    odds = pl.lit(rate / (1 - rate))
    for comparison in comparisons:
        m, u = model.m[comparison.name], model.u[comparison.name]
        factors = pl.Series([m[label] / u[label] for label in comparison.labels])
        odds = odds * pl.lit(factors).gather(pl.col(comparison.name).to_physical()).fill_null(1.0)
    return odds / (1 + odds)


def _totals(expected: pl.DataFrame, comparison: Comparison, column: str) -> dict[str, float]:
    sums = dict(expected.group_by(comparison.name).agg(pl.col(column).sum()).iter_rows())
    totals: dict[str, float] = {}
    for level in comparison.levels:
        label = level.echoes or level.label
        totals[label] = totals.get(label, 0.0) + sums.get(level.label, 0.0)
    return totals


def _estimate(
    comparison: Comparison, matches: dict[str, float], others: dict[str, float]
) -> tuple[dict[str, float], dict[str, float]]:
    all_matches, all_others = sum(matches.values()), sum(others.values())
    strength = _PRIOR_MATCHES + _LASTING_PRIOR_SHARE * all_matches
    m, u = {}, {}
    factor_of_same = math.inf
    for level in comparison.levels:
        if level.echoes:
            # Only the ratio matters, and both must be probabilities.
            factor = 2 ** (level.max_bits or 0)
            m[level.label], u[level.label] = _rounded(factor / (1 + factor)), _rounded(1 / (1 + factor))
            continue
        seen_share = matches.get(level.label, 0) / (all_matches + strength)
        share = seen_share + strength * level.m / (all_matches + strength)
        chance = (others.get(level.label, 0) + _PRIOR_SIGHTINGS) / (all_others + _PRIOR_SIGHTINGS / level.u)
        # A level that hardly any pair reaches looks like proof of a match. It may outweigh its prior only as
        # far as matches were seen there, never outweighs equality, and stays against a match if it began so.
        factor = min(share / chance, max(level.m / level.u, seen_share / chance), factor_of_same)
        if level.m < level.u:
            factor = min(factor, 1)
        if level.max_bits is not None:
            factor = min(factor, 2**level.max_bits)
        if level.label == "same":
            factor_of_same = factor
        m[level.label], u[level.label] = _rounded(share), _rounded(min(share / factor, 1))
    return m, u


def _rounded(value: float) -> float:
    """Parallel sums differ in their last bits from run to run; the model must not."""
    return float(f"{value:.5g}")
