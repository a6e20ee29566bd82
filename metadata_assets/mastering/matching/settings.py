"""All a user says about matching: the kind of thing, and what each column means."""

from collections.abc import Mapping
from dataclasses import dataclass

from metadata_assets.errors import InputError, did_you_mean

KINDS = ("person", "org_unit", "location", "vendor")
MEANINGS = (
    "name",
    "given_name",
    "family_name",
    "birth_date",
    "email",
    "phone",
    "national_id",
    "org_name",
    "tax_id",
    "code",
    "address",
    "city",
    "region",
    "postcode",
    "country",
    "latitude",
    "longitude",
    "text",
)


@dataclass(frozen=True)
class MatchSettings:
    kind: str
    fields: Mapping[str, str]
    """Column name to meaning. Several columns may share a meaning."""
    merge_threshold: float = 0.90
    review_threshold: float = 0.75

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

    def columns(self, *meanings: str) -> list[str]:
        return [column for column, meaning in self.fields.items() if meaning in meanings]
