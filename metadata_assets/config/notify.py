"""The `notify` section of `assay.yaml`. An address may hold a secret, so no message here repeats one."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from metadata_assets.config.section import Section, Text, mistake
from metadata_assets.errors import did_you_mean

Threshold = Literal["error", "warning", "info", "never"]
TOLD_BY_DEFAULT: dict[str, Threshold] = {
    "drift": "warning",
    "golden_notice": "warning",
    "golden_change": "warning",
    "missed_target": "warning",
    "error_budget": "warning",
    "freshness": "error",
    "overdue_review": "never",  # The digest has these.
}
FINDING_KINDS = (
    *TOLD_BY_DEFAULT,
    *("quality", "retention", "model_review", "control", "unusual_activity", "publishing"),
    *("contract_broken", "contract_unbound", "contract_version"),
    *("one_writer", "grain_declared", "has_lineage"),
)


def _apprise_url(url: str) -> str:
    if not re.match(r"[A-Za-z][\w+]*://\S|\$\{\w+\}", url := url.strip()):
        raise mistake('is not an Apprise URL. Write one such as "mailtos://…", or "${NAME}" for a variable')
    if "${" in re.sub(r"\$\{\w+\}", "", url):
        raise mistake("has a variable that is not written as ${NAME}, in letters, digits and _")
    return url


class AddressSettings(Section):
    url: Annotated[str, AfterValidator(_apprise_url)]
    min_severity: Literal["error", "warning", "info"] = "info"


def _as_addresses(given: object) -> object:
    """One address needs no list, and one without options is just its URL."""
    listed = given if isinstance(given, list | tuple) else [given] if given else []
    return [{"url": item} if isinstance(item, str) else item for item in listed]


def _distinct_owners(routes: dict[str, "Route"]) -> dict[str, "Route"]:
    seen: dict[str, str] = {}
    for owner in routes:
        if (other := seen.setdefault(owner.casefold(), owner)) != owner:
            raise mistake(f'"{other}" and "{owner}" are one owner. Join their addresses in one list')
    return routes


def _known_kinds(kinds: dict[str, Threshold]) -> dict[str, Threshold]:
    for kind in kinds:
        if kind not in FINDING_KINDS:
            raise mistake(f'"{kind}" is no kind of finding. {did_you_mean(kind, FINDING_KINDS).rstrip(".")}')
    return kinds


Route = Annotated[tuple[AddressSettings, ...], Field(min_length=1), BeforeValidator(_as_addresses)]


class NotifySettings(Section):
    routes: Annotated[dict[Text, Route], AfterValidator(_distinct_owners)] = {}
    fallback: Route | None = None
    kinds: Annotated[dict[str, Threshold], AfterValidator(_known_kinds)] = {}
    other_kinds: Threshold = "never"
    digest: bool = True
    digest_hour_utc: Annotated[int, Field(ge=0, le=23)] = 7
    timeout_seconds: Annotated[float, Field(gt=0, le=300)] = 15

    @property
    def thresholds(self) -> dict[str, Threshold]:
        return TOLD_BY_DEFAULT | self.kinds
