"""The `server` section of `assay.yaml`. The client's secret is in an environment variable."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from metadata_assets.config.access import Clearance
from metadata_assets.config.section import Days, Section, Text, mistake


def _safe_address(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (parts.scheme == "https" and parts.hostname)):
        raise mistake("must start with https://, or with http:// for 127.0.0.1 or localhost")
    if set(url) & set("@?# ") or not url.isprintable() or parts.port == 0:
        raise mistake("must be a plain address, without a password, spaces or a query")
    return url


def _origin(url: str) -> str:
    if urlsplit(_safe_address(url)).path.strip("/"):
        raise mistake("must have no path, as the console cannot be served under one")
    return url.rstrip("/")


class GroupSettings(Section):
    role: Literal["admin", "engineer", "steward", "analyst", "auditor"]
    clearance: Clearance | None = None
    domains: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _only_stewards_have_domains(self) -> Self:
        if self.role == "steward" and not self.domains:
            raise mistake('needs `domains`, where its stewards decide. Write ["*"] for all')
        if self.role != "steward" and self.domains:
            raise mistake(f"has `domains`, which limit a steward and would not limit the role {self.role}")
        return self


class OidcSettings(Section):
    issuer: Annotated[str, AfterValidator(_safe_address)]
    client_id: Text
    groups: Annotated[dict[Text, GroupSettings], Field(min_length=1)]
    scopes: tuple[Text, ...] = ("email", "profile")
    name_claim: Text = "email"
    groups_claim: Text = "groups"


class ServerSettings(Section):
    max_body_mb: Annotated[float, Field(gt=0, le=1000)] = 10
    keep_event_days: Days | None = 90
    url: Annotated[str, AfterValidator(_origin)] | None = None
    session_hours: Annotated[float, Field(gt=0, le=720)] = 12
    oidc: OidcSettings | None = None
