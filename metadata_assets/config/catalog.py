"""What `assay.yaml` may say about tables in the catalog, whoever reported them."""

from typing import Self

from pydantic import field_validator, model_validator

from metadata_assets.config.reliability import FreshnessTerms
from metadata_assets.config.section import Days, Section, Text, mistake


class Alias(Section):
    """Another name of a table. Without `name`, another name of a whole namespace."""

    namespace: Text
    name: Text | None = None
    same_as: Text


class DatasetSettings(FreshnessTerms):
    owner: Text | None = None
    description: Text | None = None
    grain: tuple[Text, ...] | Text = ()
    published: bool | None = None
    retention_days: Days | None = None
    retention_column: Text | None = None
    legal_hold: Text | None = None

    @field_validator("legal_hold", mode="before")
    @classmethod
    def _unless_denied(cls, given: object) -> object:
        """Any text is a reason, and `false` would otherwise place a hold."""
        return None if str(given).casefold() in ("false", "no") else given

    @model_validator(mode="after")
    def _has_a_period(self) -> Self:
        if self.retention_column and not self.retention_days:
            raise mistake("retention_column needs retention_days. Add it, as in `retention_days: 365`")
        return self
