"""All a user says about matching: the kind of thing, what each column means, and any overrides."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from metadata_assets.config.model import KINDS, MEANINGS
from metadata_assets.config.spark import OWN_SPLINK_ON_SPARK, SparkSettings
from metadata_assets.errors import InputError, did_you_mean


@dataclass(frozen=True)
class MatchSettings:
    kind: str
    fields: Mapping[str, str]
    """Column name to meaning. Several columns may share a meaning."""
    merge_threshold: float = 0.90
    review_threshold: float = 0.75
    exact_rules: Sequence[Sequence[str]] | None = None
    """Lists of columns that, all equal after cleaning, make an exact match. Replaces the built-in rules."""
    duplicate_free_sources: Sequence[str] = ()
    """A cluster takes at most one record from each of these, unless a steward links them."""
    splink: Mapping[str, Any] | None = None
    """Splink settings over the raw columns, in place of the derived comparisons and blocking."""
    spark: SparkSettings | None = None
    """Where pairs are formed and scored, if not in this process. It makes no difference to the result."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f'"{self.kind}" is not a kind of entity. {did_you_mean(self.kind, KINDS)}')
        for column, meaning in self.fields.items():
            if meaning not in MEANINGS:
                raise InputError(
                    f'Column "{column}": "{meaning}" is not a meaning. {did_you_mean(meaning, MEANINGS)}'
                )
        if not 0 < self.review_threshold <= self.merge_threshold <= 1:
            raise InputError(
                f"Thresholds must satisfy 0 < review ({self.review_threshold}) "
                f"<= merge ({self.merge_threshold}) <= 1."
            )
        if self.spark is not None and self.splink is not None:
            raise InputError(OWN_SPLINK_ON_SPARK)
        for rule in self.exact_rules or ():
            if isinstance(rule, str) or not rule:
                raise InputError("exact_rules: each rule is a list of one or more fields, such as [email].")
            for column in rule:
                if column not in self.fields:
                    raise InputError(
                        f'exact_rules: "{column}" is not a field. {did_you_mean(column, self.fields)}'
                    )

    @property
    def organisation_meanings(self) -> tuple[str, ...]:
        """A plain `name` is an organisation's, unless the records are people."""
        return ("org_name",) if self.kind == "person" else ("org_name", "name")

    def columns(self, *meanings: str) -> list[str]:
        return [column for column, meaning in self.fields.items() if meaning in meanings]


def digest(value: object) -> str:
    """A fingerprint of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()
