"""What `assay.yaml` may say."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from metadata_assets.config.access import AccessSettings
from metadata_assets.config.catalog import Alias, DatasetSettings
from metadata_assets.config.contracts import ContractsSettings
from metadata_assets.config.evidence import EvidenceSettings
from metadata_assets.config.gate import GateSettings
from metadata_assets.config.github import GitHubSettings
from metadata_assets.config.governance import GovernanceSettings
from metadata_assets.config.notify import NotifySettings
from metadata_assets.config.probes import ProbeSettings
from metadata_assets.config.publish import PublishSettings
from metadata_assets.config.quality import QualitySettings
from metadata_assets.config.reliability import FreshnessTerms, ReliabilitySettings, RiskTier
from metadata_assets.config.section import Section, Share, Text, mistake
from metadata_assets.config.server import ServerSettings
from metadata_assets.config.spark import SparkSettings
from metadata_assets.config.usage import UsageSettings

Kind = Literal["person", "org_unit", "location", "vendor"]
Meaning = Literal[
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
]
KINDS: tuple[str, ...] = get_args(Kind)
MEANINGS: tuple[str, ...] = get_args(Meaning)
Threshold = Annotated[float, Field(gt=0, le=1)]

REFERENCE_PREFIX, LINK_PREFIX = "reference_", "link_"
HUB = "hub"
PUBLISHED_SOURCES = ("golden", "crosswalk")
RESERVED_SOURCE_NAMES = (HUB, *PUBLISHED_SOURCES)


class Source(FreshnessTerms):
    """A database, a file or folder, or a dbt project."""

    path: Text | None = None
    url: Text | None = None
    project_dir: Text | None = None
    type: Literal["duckdb", "sqlite", "database", "files", "dbt"] | None = None
    schemas: tuple[str, ...] = ()
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    timeout_seconds: Annotated[int, Field(ge=1, le=86_400)] | None = None
    poll_seconds: Annotated[int, Field(ge=1)] | None = None
    profiles_dir: Text | None = None
    target: Text | None = None
    warehouse: Text | None = None
    usage: UsageSettings | None = None
    owner: str | None = None
    description: str | None = None


class EntityLink(Section):
    """A column that holds the id of another entity's record in one source."""

    column: Text
    entity: Text
    source: Text


class Columns(Section):
    """What the columns of a table or file are for."""

    id: Text | None = None
    source: Text | None = None
    updated_at: Text | None = None
    fields: dict[str, Meaning] = {}
    references: dict[str, Text] = {}
    links: dict[str, EntityLink] = {}
    date_order: Literal["day_first", "month_first"] | None = None

    @property
    def hub_names(self) -> dict[str, str]:
        """Each field's name in the hub: its meaning, numbered when columns share one."""
        names: dict[str, str] = {}
        seen: dict[str, int] = {}
        for column, meaning in self.fields.items():
            seen[meaning] = seen.get(meaning, 0) + 1
            names[column] = meaning if seen[meaning] == 1 else f"{meaning}_{seen[meaning]}"
        return names

    @property
    def renames(self) -> dict[str, str]:
        """The column behind each of the hub's names."""
        single = {"source": self.source, "source_id": self.id, "updated_at": self.updated_at}
        return {
            **{name: column for name, column in single.items() if column},
            **{name: column for column, name in self.hub_names.items()},
            **{f"{REFERENCE_PREFIX}{n}": column for n, column in enumerate(self.references, 1)},
            **{f"{LINK_PREFIX}{name}": link.column for name, link in self.links.items()},
        }

    @property
    def columns_read(self) -> list[str]:
        return list(dict.fromkeys(self.renames.values()))

    def setting_of(self, column: str) -> tuple[str, ...]:
        """Where the settings name this column."""
        places: dict[str | None, tuple[str, ...]] = {
            **{link.column: ("links", name) for name, link in self.links.items()},
            **{name: ("references", name) for name in self.references},
            **{getattr(self, key): (key,) for key in ("updated_at", "source", "id")},
        }
        return places.get(column, ("fields", column))


class EntityTable(Columns):
    table: Text
    fields: Annotated[dict[str, Meaning], Field(min_length=1)]


class MappingTable(Section):
    """A user's own list of records that are the same: the ids of one row, each in its source."""

    table: Text
    columns: Annotated[dict[str, Text], Field(min_length=2)]


class Rules(Section):
    """How an entity is matched and certified, wherever its records come from."""

    merge_threshold: Threshold = 0.90
    review_threshold: Threshold = 0.75
    exact_rules: tuple[Annotated[tuple[Text, ...], Field(min_length=1)], ...] | None = None
    mapping_tables: tuple[MappingTable, ...] = ()
    duplicate_free_sources: tuple[str, ...] = ()
    splink: Text | None = None
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: SparkSettings = SparkSettings()
    survivorship: dict[str, Literal["most_frequent", "most_recent", "source_priority"]] = {}
    source_priority: tuple[str, ...] = ()
    repeated_ids: Literal["stop", "keep_first", "keep_last", "reject"] = "stop"
    max_nameless_share: Share = 0.5
    max_shrink_share: Share = 0.5
    review_hours: Annotated[int, Field(ge=1, le=100_000)] = 48
    assignees: dict[str, Text] = {}
    owner: str | None = None
    description: str | None = None


class Entity(Rules):
    kind: Kind
    tables: Annotated[tuple[EntityTable, ...], Field(min_length=1)]

    @property
    def fields(self) -> dict[str, str]:
        return fields_among(name for table in self.tables for name in table.hub_names.values())


class FileMapping(Rules, Columns):
    """The mapping file of `assay resolve`."""

    entity: Kind | None = None
    infer: bool | None = None
    """Whether columns that `fields` leaves out are inferred. Unset: only in a file of which it names none."""
    ignore: tuple[Text, ...] = ()


def fields_among(columns: Iterable[str]) -> dict[str, str]:
    """Those of the hub's column names that are fields, in a fixed order, each with its meaning."""
    meanings = {column: re.sub(r"_\d+$", "", column) for column in columns}
    fields = [(column, meaning) for column, meaning in meanings.items() if meaning in MEANINGS]
    return dict(sorted(fields, key=lambda item: (MEANINGS.index(item[1]), item[0])))


class Consumer(Section):
    """Something outside the graph that reads tables or columns."""

    reads: Annotated[tuple[Text, ...], Field(min_length=1)]
    kind: Literal["dashboard", "report", "regulatory_report", "ml_model", "data_product", "application"] = (
        "report"
    )
    owner: str | None = None
    description: str | None = None
    contract: tuple[Text, ...] | Text = ()
    risk_tier: RiskTier | None = None
    reviewed_on: date | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kind in {
            "contract": "data_product",
            "risk_tier": "ml_model",
            "reviewed_on": "ml_model",
        }.items():
            if getattr(self, key) and self.kind != kind:
                raise mistake(f"{key} applies only to `kind: {kind}`. Add that, or remove it")
        return self


class Automation(Section):
    schema_poll_seconds: Annotated[int, Field(ge=1)] = 30
    data_poll_seconds: Annotated[int, Field(ge=1)] = 60
    daily_hour_utc: Annotated[int, Field(ge=0, le=23)] = 2
    snapshots_from: date | None = None


class Targets(Section):
    """What the scorecard holds each figure to."""

    min_cross_domain_coverage: Share = 0.25
    min_auto_approval_rate: Share = 0.9
    min_completeness: Share = 0.6
    max_duplicate_rate: Share = 0.01
    max_overdue_reviews: Annotated[int, Field(ge=0)] = 0
    min_lineage_coverage: Share = 0.95
    min_golden_query_share: Share = 0.25


class Config(Section):
    sources: dict[str, Source] = {}
    entities: dict[str, Entity] = {}
    consumers: dict[str, Consumer] = {}
    datasets: dict[str, DatasetSettings] = {}
    aliases: tuple[Alias, ...] = ()
    governance: GovernanceSettings = GovernanceSettings()
    probes: ProbeSettings = ProbeSettings()
    quality: QualitySettings = QualitySettings()
    contracts: ContractsSettings = ContractsSettings()
    reliability: ReliabilitySettings = ReliabilitySettings()
    access: AccessSettings = AccessSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    gate: GateSettings = GateSettings()
    github: GitHubSettings | None = None
    publish: PublishSettings = {}
    notify: NotifySettings | None = None
    server: ServerSettings = ServerSettings()
    automation: Automation = Automation()
    targets: Targets = Targets()
