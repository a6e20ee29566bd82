"""Pairwise accuracy of a clustering, from group sizes, so one huge cluster costs no more than a small one."""

from dataclasses import dataclass
from typing import Self

import polars as pl


@dataclass(frozen=True)
class PairwiseScores:
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, correct: int, claimed: int, actual: int) -> Self:
        """From counts of pairs. With no pairs to get wrong, a score is 1."""
        precision = correct / claimed if claimed else 1.0
        recall = correct / actual if actual else 1.0
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return cls(precision, recall, f1)


def pairwise_scores(predicted: pl.DataFrame, truth: pl.DataFrame) -> PairwiseScores:
    """Compare two frames of `record_key, cluster` over the records that have a true cluster.

    A record with no predicted cluster stands alone.
    """
    labelled = (
        truth.select("record_key", actual="cluster")
        .drop_nulls()
        .join(predicted.select("record_key", predicted="cluster"), on="record_key", how="left")
    )
    correct = _pairs_within(labelled, "predicted", "actual")
    claimed = _pairs_within(labelled, "predicted")
    actual = _pairs_within(labelled, "actual")
    return PairwiseScores.of(correct, claimed, actual)


def _pairs_within(labelled: pl.DataFrame, *columns: str) -> int:
    sizes = labelled.drop_nulls(columns).group_by(columns).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())
