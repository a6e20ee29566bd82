"""The trained model: plain numbers by comparison and level, with no values from the records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from metadata_assets.mastering.matching.levels import Comparison
from metadata_assets.mastering.matching.settings import MatchSettings, digest
from metadata_assets.mastering.matching.size import steady_rows

_FORMAT = 2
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
    habits: list[str] | None = None
    """How this data tends to be wrong. Kept for large inputs only; a small one is studied on every run."""
    blocking: list[str] | None = None
    """The names of the blocking keys. Kept for large inputs only."""
    splink: dict[str, Any] | None = None
    """The user's own Splink settings, trained."""
    splink_digest: str | None = None
    """Of those settings as the user wrote them."""

    def match_rate(self, rows: int) -> float:
        """The chance that two of `rows` records match. A handful of rows is not evidence of duplicates."""
        return min(2 * self.matches_per_record / max(steady_rows(rows), 50), 0.5)

    def to_json(self) -> dict[str, Any]:
        return {"format": _FORMAT, **asdict(self)}


def splink_digest(settings: MatchSettings) -> str | None:
    return None if settings.splink is None else digest(dict(settings.splink))


def reusable_model(
    stored: Mapping[str, Any] | None, settings: MatchSettings, comparisons: Sequence[Comparison], rows: int
) -> Model | None:
    """The stored model, if it has a weight for every level and the data has not outgrown it."""
    if not stored or stored.get("format") != _FORMAT:
        return None
    model = Model(**{name: value for name, value in stored.items() if name != "format"})
    fits = (
        model.kind == settings.kind
        and model.splink_digest == splink_digest(settings)
        and rows <= _MOST_GROWTH * model.rows
        and all(set(model.m.get(each.name, ())) == set(each.labels) for each in comparisons)
    )
    return model if fits else None
