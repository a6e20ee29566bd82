"""The shape of a comparison: ordered levels of agreement, each with what is believed before training."""

from dataclasses import dataclass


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


def missing(feature: str) -> str:
    return f"{feature}_l IS NULL OR {feature}_r IS NULL"


def same(feature: str) -> str:
    return f"{feature}_l = {feature}_r"


def within_edits(feature: str, edits: int) -> str:
    # Plain Levenshtein is far cheaper, and rules out nearly every pair first.
    pair = f"{feature}_l, {feature}_r"
    return f"(CASE WHEN levenshtein({pair}) <= {2 * edits} THEN damerau_levenshtein({pair}) <= {edits} ELSE false END)"


def alike(feature: str, similarity: float) -> str:
    return f"jaro_winkler_similarity({feature}_l, {feature}_r) >= {similarity}"


def either_way(template: str) -> str:
    """A condition written with `{a}` and `{b}` for the two sides, true in either direction."""
    return f"(({template.format(a='l', b='r')}) OR ({template.format(a='r', b='l')}))"


def any_of(conditions: list[str]) -> str:
    return "(" + " OR ".join(f"({condition})" for condition in conditions) + ")"
