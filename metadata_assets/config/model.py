"""What `assay.yaml` may say."""

from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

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
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]

HUB = "hub"
RESERVED_SOURCE_NAMES = (HUB, "golden", "crosswalk")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(Section):
    """A database, a file or folder, or a dbt project."""

    path: Text | None = None
    url: Text | None = None
    project_dir: Text | None = None
    type: Literal["duckdb", "sqlite", "database", "files", "dbt"] | None = None
    schemas: tuple[str, ...] = ()
    profiles_dir: Text | None = None
    target: Text | None = None
    warehouse: Text | None = None
    owner: str | None = None
    description: str | None = None


class EntityTable(Section):
    """One table's records, and what its columns mean."""

    table: Text
    id: Text
    source: Text | None = None
    fields: Annotated[dict[str, Meaning], Field(min_length=1)]

    @property
    def hub_names(self) -> dict[str, str]:
        """Each column's name in the hub: its meaning, numbered when columns share one."""
        names: dict[str, str] = {}
        seen: dict[str, int] = {}
        for column, meaning in self.fields.items():
            seen[meaning] = seen.get(meaning, 0) + 1
            names[column] = meaning if seen[meaning] == 1 else f"{meaning}_{seen[meaning]}"
        return names

    @property
    def columns_read(self) -> list[str]:
        return list(dict.fromkeys([self.id, *([self.source] if self.source else []), *self.fields]))


class Entity(Section):
    """Records to resolve into golden ones. Earlier tables win a tie between values."""

    kind: Kind
    tables: Annotated[tuple[EntityTable, ...], Field(min_length=1)]
    merge_threshold: Share = 0.90
    review_threshold: Share = 0.75
    max_nameless_share: Share = 0.5
    owner: str | None = None
    description: str | None = None

    @property
    def fields(self) -> dict[str, str]:
        """The meaning of each hub column, over all tables."""
        meanings = {
            name: table.fields[column] for table in self.tables for column, name in table.hub_names.items()
        }
        return dict(sorted(meanings.items(), key=lambda item: (MEANINGS.index(item[1]), item[0])))


class Consumer(Section):
    """Something outside the graph that reads tables or columns."""

    reads: Annotated[tuple[Text, ...], Field(min_length=1)]
    kind: Literal["dashboard", "report", "regulatory_report", "ml_model", "data_product", "application"] = (
        "report"
    )
    owner: str | None = None
    description: str | None = None


class Automation(Section):
    schema_poll_seconds: Annotated[int, Field(ge=1)] = 30
    data_poll_seconds: Annotated[int, Field(ge=1)] = 60
    daily_hour_utc: Annotated[int, Field(ge=0, le=23)] = 2
    snapshots_from: date | None = None


class Config(Section):
    sources: dict[str, Source] = {}
    entities: dict[str, Entity] = {}
    consumers: dict[str, Consumer] = {}
    automation: Automation = Automation()
