"""The trained model: plain numbers by comparison and level, with no values from the records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from metadata_assets.mastering.matching.levels import Comparison

_FORMAT = 1
_MOST_GROWTH = 2

Shares = dict[str, dict[str, float]]
"""Comparison name, then level label, to the share of pairs at that level."""


@dataclass(frozen=True)
class Model:
    kind: str
    rows: int
    """How many records it was trained on."""
    matches_per_record: float
    m: Shares
    u: Shares

    def match_rate(self, rows: int) -> float:
        """The chance that two of `rows` records match. A handful of rows is not evidence of duplicates."""
        return min(2 * self.matches_per_record / max(rows, 50), 0.5)

    def to_json(self) -> dict[str, Any]:
        return {"format": _FORMAT, **asdict(self)}


def reusable_model(
    stored: Mapping[str, Any], kind: str, comparisons: Sequence[Comparison], rows: int
) -> Model | None:
    """The stored model, if it has a weight for every level and the data has not outgrown it."""
    if stored.get("format") != _FORMAT or stored.get("kind") != kind or rows > _MOST_GROWTH * stored["rows"]:
        return None
    model = Model(kind, stored["rows"], stored["matches_per_record"], stored["m"], stored["u"])
    fits = all(set(model.m.get(each.name, ())) == set(each.labels) for each in comparisons)
    return model if fits else None
