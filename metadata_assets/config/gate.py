"""The `gate` section of `assay.yaml`."""

from typing import Annotated, Literal

from pydantic import Field

from metadata_assets.config.section import Hours, Section, Text

Pack = Literal["schema", "logic", "evidence", "privacy", "golden", "matching", "contracts"]


class GateSettings(Section):
    """What is left out keeps the default of the gate, which runs without loading this module."""

    packs: tuple[Pack, ...] | None = None
    warn_only: bool | None = None
    notice_days: Annotated[int, Field(ge=0, le=3650)] | None = None
    protected_kinds: tuple[Text, ...] | None = None
    protected_consumers: tuple[Text, ...] | None = None
    sensitive_tags: tuple[Text, ...] | None = None
    max_harvest_age_hours: Hours = 168
    announcement_days: Annotated[int, Field(ge=1, le=3650)] = 30
