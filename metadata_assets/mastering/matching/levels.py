"""The shape of a comparison: ordered levels of agreement, each with what is believed before training."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Level:
    label: str
    sql: str
    """A condition over `<feature>_l` and `<feature>_r`. The first level that holds is the pair's."""
    m: float = 0.0
    """Prior share of matching pairs at this level."""
    u: float = 0.0
    """Prior share of all other pairs at this level."""
    frequency_of: str | None = None
    """A feature whose common values count for less than its rare ones."""
    echoes: str | None = None
    """The level this one would be, had another comparison not already said the same thing."""
    max_bits: float | None = None
    """The most this level may add to a pair's log2 odds. An echo adds exactly this."""


@dataclass(frozen=True)
class Comparison:
    name: str
    missing_sql: str
    levels: tuple[Level, ...]
    """The last level is ELSE."""

    @property
    def labels(self) -> list[str]:
        return [level.label for level in self.levels]


class PairLevels:
    """Conditions on scored pairs that are simply false where the data has no such comparison."""

    def __init__(self, scored: pl.DataFrame) -> None:
        self._labels = {
            name: set(dtype.categories) for name, dtype in scored.schema.items() if isinstance(dtype, pl.Enum)
        }

    def named(self, meaning: str) -> list[str]:
        return [name for name in self._labels if meaning in (name, name.rpartition("_")[0])]

    def at(self, meaning: str, *labels: str) -> pl.Expr:
        tests = (
            pl.col(name).eq_missing(label)
            for name in self.named(meaning)
            for label in labels
            if label in self._labels[name]
        )
        return pl.any_horizontal(pl.lit(False), *tests)

    def known(self, meaning: str) -> pl.Expr:
        return pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in self.named(meaning)))


def missing(feature: str) -> str:
    return f"{feature}_l IS NULL OR {feature}_r IS NULL"


def same(feature: str) -> str:
    return f"{feature}_l = {feature}_r"


def within_edits(feature: str, edits: int) -> str:
    # Plain Levenshtein is far cheaper, and rules out nearly every pair first.
    pair = f"{feature}_l, {feature}_r"
    is_possible = f"levenshtein({pair}) <= {2 * edits}"
    if edits == 1:
        # Cheaper still: one edit cannot change both ends, unless it swaps the only two letters.
        ends = f"ascii({feature}_l) = ascii({feature}_r) OR suffix({feature}_l, right({feature}_r, 1))"
        is_possible = only_if(f"{ends} OR strlen({feature}_l) <= 2", is_possible)
    return only_if(is_possible, f"damerau_levenshtein({pair}) <= {edits}")


def only_if(cheap: str, costly: str) -> str:
    """Both conditions. Unlike AND, this fixes the order in which they are tried."""
    return f"(CASE WHEN {cheap} THEN {costly} ELSE false END)"


def alike(feature: str, similarity: float) -> str:
    return f"jaro_winkler_similarity({feature}_l, {feature}_r) >= {similarity}"


def either_way(template: str) -> str:
    """A condition written with `{a}` and `{b}` for the two sides, true in either direction."""
    return f"(({template.format(a='l', b='r')}) OR ({template.format(a='r', b='l')}))"


def any_of(conditions: list[str]) -> str:
    return "(" + " OR ".join(f"({condition})" for condition in conditions) + ")"
