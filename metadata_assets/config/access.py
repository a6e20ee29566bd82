"""The `access` section of `assay.yaml`."""

from typing import Annotated, Literal

from pydantic import Field

from metadata_assets.config.section import Section, Text

Clearance = Literal["internal", "confidential", "restricted"]


class AccessSettings(Section):
    domains: dict[Text, tuple[Text, ...]] = {}
    clearances: dict[Text, Clearance] = {}
    bulk_approvals: Annotated[int, Field(ge=2)] = 20
    bulk_minutes: Annotated[int, Field(ge=1, le=1440)] = 5
    repeated_denials: Annotated[int, Field(ge=1)] = 10
