"""The `publish` section of `assay.yaml`: named targets, each of one `type`."""

import re
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails

from metadata_assets.config.section import Section, Share, Text, Variable, mistake
from metadata_assets.errors import did_you_mean

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def _plain_url(text: str) -> str:
    """One spelling for one server, since a changed URL is a new target."""
    try:
        url = urlsplit(text)
        is_plain = url.scheme in _DEFAULT_PORTS and url.hostname and url.port != 0 and text.isprintable()
    except ValueError:
        is_plain = False
    if not is_plain or set(text) & set("@?# "):
        raise mistake("should look like https://host:port/path, with no password or query in it")
    return (
        f"{url.scheme}://{url.netloc.lower().removesuffix(_DEFAULT_PORTS[url.scheme])}{url.path.rstrip('/')}"
    )


Url = Annotated[str, AfterValidator(_plain_url)]


class TargetSettings(Section):
    """What every target has. A target's own settings stay flat: no sections within them."""

    type: str
    url: Url
    token_env: Variable | None = None
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    owner: Text | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    requests_per_second: Annotated[float, Field(ge=0.01, le=100_000)] | None = None
    max_removed_share: Share = 0.25

    @property
    def destination(self) -> tuple[str, ...]:
        """What has been sent is remembered under this, and not under the target's name."""
        return (self.type, self.url)


class OpenMetadataSettings(TargetSettings):
    type: Literal["openmetadata"]
    services: dict[Text, Text] = {}
    classification: Text = "Assay"
    glossary: Text = "Assay"
    owners: dict[Text, Text] = {}


class OpenLineageSettings(TargetSettings):
    type: Literal["openlineage"]
    endpoint: Annotated[str, Field(pattern=r"^[\w./~-]+$")] = "api/v1/lineage"
    job_namespace: Text = "assay-catalog"
    send_drops: bool = True

    @property
    def destination(self) -> tuple[str, ...]:
        return (self.type, f"{self.url}/{self.endpoint.strip('/')}", self.job_namespace)


def _one_way_in(settings: Section, *ways: tuple[str, ...], is_required: bool = True) -> None:
    """Each way to sign in is a group of settings that belong together."""
    chosen = [way for way in ways if any(getattr(settings, key) for key in way)]
    is_whole = all(getattr(settings, key) for way in chosen for key in way)
    if not is_whole or len(chosen) > 1 or (is_required and not chosen):
        listed = "; or ".join(" and ".join(f"`{key}`" for key in way) for way in ways)
        raise mistake(f"needs one way to sign in: {listed}")


class AtlasSettings(TargetSettings):
    type: Literal["atlas"]
    username: Text | None = None
    password_env: Variable | None = None
    glossary: Text = "Assay"

    @model_validator(mode="after")
    def _signs_in(self) -> Self:
        _one_way_in(self, ("username", "password_env"), ("token_env",), is_required=False)
        return self


class PurviewSettings(TargetSettings):
    type: Literal["purview"]
    tenant_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9.-]+$")] | None = None
    client_id: Text | None = None
    client_secret_env: Variable | None = None
    azure_login: bool = False
    collection: Text | None = None
    glossary: Text = "Assay"
    owners: dict[Text, UUID] = {}

    @model_validator(mode="after")
    def _signs_in(self) -> Self:
        _one_way_in(self, ("tenant_id", "client_id", "client_secret_env"), ("azure_login",), ("token_env",))
        return self


def _unity_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", text):
        raise mistake("should be one name, of letters, digits, `_` and `-`")
    return text


def _folder_url(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*://[^\s?#]+", text) or re.match(r"\w+://[^/]*:[^/]*@", text):
        raise mistake("should be a folder's URL, such as s3://bucket/golden, with no password or query in it")
    return text.rstrip("/")


def _cloud_url(text: str) -> str:
    if text.partition("://")[0] not in ("s3", "abfss", "gs", "r2"):
        raise mistake(
            "should start with s3://, abfss://, gs:// or r2://. Databricks cannot read this machine's disk, "
            "so name the place where ASSAY_HOME/published/golden is mounted or copied to"
        )
    return _folder_url(text)


_UnityName = Annotated[str, AfterValidator(_unity_name)]
_LowerUnityName = Annotated[_UnityName, AfterValidator(lambda name: name.lower())]


class UnitySettings(TargetSettings):
    type: Literal["unity"]
    catalog: _UnityName = "assay"
    golden_schema: _UnityName = "golden"
    location: Annotated[str, AfterValidator(_folder_url)] | None = None


class DatabricksSettings(TargetSettings):
    type: Literal["databricks"]
    client_id: Text | None = None
    client_secret_env: Variable | None = None
    catalog: _LowerUnityName = "assay"
    golden_schema: _LowerUnityName = "golden"
    location: Annotated[str, AfterValidator(_cloud_url), Field(validate_default=True)] = ""
    consumers: tuple[Text, ...] = ()
    share_sensitive: bool = False

    @model_validator(mode="after")
    def _signs_in(self) -> Self:
        _one_way_in(self, ("client_id", "client_secret_env"), ("token_env",))
        return self


AnyTarget = (
    OpenMetadataSettings
    | OpenLineageSettings
    | AtlasSettings
    | PurviewSettings
    | UnitySettings
    | DatabricksSettings
)
TYPES: dict[str, type[TargetSettings]] = {
    get_args(kind.model_fields["type"].annotation)[0]: kind for kind in get_args(AnyTarget)
}


def _of_its_type(data: object) -> object:
    """Left to itself, Pydantic would list the mistakes of every type that the target is not."""
    if isinstance(data, TargetSettings):
        return data
    if not isinstance(data, dict):
        raise mistake("should hold `key: value` lines, indented beneath it")
    if not (kind := TYPES.get(word := str(data.get("type") or ""))):
        said = f'"{word}" is not a type of target' if word else '"type" is missing'
        raise mistake(f"{said}. {did_you_mean(word, TYPES)}".removesuffix("."))
    if unknown := [key for key in data if key not in kind.model_fields]:
        advice = {key: did_you_mean(key, kind.model_fields).removesuffix(".") for key in unknown}
        errors = [
            InitErrorDetails(type=mistake(f"unknown setting. {advice[key]}"), loc=(key,), input=key)
            for key in unknown
        ]
        raise ValidationError.from_exception_data(kind.__name__, errors)
    return kind.model_validate(data)


def _apart(targets: dict[str, AnyTarget]) -> dict[str, AnyTarget]:
    first: dict[tuple[str, ...], str] = {}
    for name, target in targets.items():
        if first.setdefault(target.destination, name) != name:
            raise mistake(
                f"{first[target.destination]} and {name} publish to the same place, and each would remove "
                "the other's work. Keep one"
            )
    return targets


PublishSettings = Annotated[
    dict[str, Annotated[AnyTarget, BeforeValidator(_of_its_type)]], AfterValidator(_apart)
]
