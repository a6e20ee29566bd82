"""The outcome of matching, in record keys. Pairs, clusters and reviews are made to agree with each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from metadata_assets.mastering.matching.blocking import pairs_not_in
from metadata_assets.mastering.matching.clustering import PAIR, SEPARATED, Pair, pair_frame

_LOWEST_REPORTED_SCORE = 0.05


@dataclass(frozen=True)
class MatchResult:
    pairs: pl.DataFrame
    """`left_key, right_key, score, method, decision, reason`: one row a pair that was not hopeless."""
    clusters: pl.DataFrame
    """`record_key, cluster_key, confidence`: one row an input record. Confidence is its best link's score."""
    reviews: pl.DataFrame
    """`left_key, right_key, score, reason`: the best pair between two clusters that wait for a person."""
    model: dict[str, Any]
    warnings: list[str]
    state: dict[str, pl.DataFrame]
    """What a later run needs to redo only what changed. Empty for small inputs. It holds cleaned values."""


def worth_reporting(decided: pl.DataFrame, objections: pl.DataFrame) -> pl.DataFrame:
    """The pairs that are not hopeless, each with clustering's `objection` if it has one."""
    kept = decided.filter((pl.col("decision") != "reject") | (pl.col("score") >= _LOWEST_REPORTED_SCORE))
    return kept.select(*PAIR, "score", "method", "decision", "conflict").join(objections, on=PAIR, how="left")


def settle_pairs(
    reported: pl.DataFrame, labels: pl.Series, must_link: Sequence[Pair], cannot_link: Sequence[Pair]
) -> pl.DataFrame:
    """Decisions after clustering: a refused link waits for review, unless a steward has already said no."""
    decision = pl.col("decision")
    separated = _with_clusters(pair_frame(cannot_link), labels)["clusters"]
    automatic = _with_clusters(pairs_not_in(reported, pair_frame([*must_link, *cannot_link])), labels)
    is_separated = pl.col("clusters").is_in(separated.implode())
    is_refused = (decision == "merge") & ~pl.col("is_inside")
    automatic = automatic.with_columns(
        decision=pl.when(is_separated)
        .then(pl.lit("reject"))
        .when(is_refused)
        .then(pl.lit("review"))
        .otherwise(decision),
        reason=pl.when(is_separated)
        .then(pl.lit(SEPARATED))
        .when(is_refused)
        .then("objection")
        .when(decision == "review")
        .then(pl.col("conflict").fill_null("the score is below the merge threshold"))
        .otherwise("conflict"),
    )
    manual = [
        _with_clusters(pair_frame(pairs), labels).with_columns(
            score=pl.lit(score), method=pl.lit("manual"), decision=pl.lit(verdict), reason=pl.lit(reason)
        )
        for pairs, score, verdict, reason in (
            (must_link, 1.0, "merge", "linked by a steward"),
            (cannot_link, 0.0, "reject", "separated by a steward"),
        )
    ]
    return pl.concat([automatic.select(manual[0].columns), *manual]).sort(PAIR)


def build_result(
    keys: pl.Series,
    labels: pl.Series,
    settled: pl.DataFrame,
    model: dict[str, Any],
    warnings: list[str],
    state: dict[str, pl.DataFrame],
) -> MatchResult:
    pairs = settled.with_columns(
        left_key=keys.gather(settled["id_l"]), right_key=keys.gather(settled["id_r"])
    )
    reviews = (
        pairs.filter(pl.col("decision") == "review", ~pl.col("is_inside"))
        .sort("score", *PAIR, descending=[True, False, False])
        .unique("clusters", keep="first", maintain_order=True)
    )
    links = pairs.filter(pl.col("decision") == "merge")
    best = (
        pl.concat([links.select("score", id=side) for side in PAIR]).group_by("id").agg(pl.col("score").max())
    )
    confidence = pl.repeat(None, keys.len(), dtype=pl.Float64, eager=True).scatter(best["id"], best["score"])
    return MatchResult(
        pairs=pairs.select("left_key", "right_key", "score", "method", "decision", "reason"),
        clusters=pl.DataFrame(
            {"record_key": keys, "cluster_key": keys.gather(labels), "confidence": confidence}
        ),
        reviews=reviews.select("left_key", "right_key", "score", "reason"),
        model=model,
        warnings=warnings,
        state=state,
    )


def _with_clusters(pairs: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """Add `clusters`, one number for the two clusters in either order, and `is_inside`."""
    left, right = (pl.lit(labels.gather(pairs[side]).cast(pl.Int64)) for side in PAIR)
    return pairs.with_columns(
        clusters=pl.min_horizontal(left, right) * labels.len() + pl.max_horizontal(left, right),
        is_inside=left == right,
    )
