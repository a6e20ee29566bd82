"""The plain facts that every harvester produces."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

CONSUMER_NAMESPACE = "assay://consumers"

# Beside OpenLineage's DIRECT and INDIRECT, two kinds of link say what is read without saying where it goes.
TABLE = "TABLE"
REFERENCE = "REFERENCE"
# A reference is NAMED when the reader breaks without the column, and STAR when `*` merely passes it on.
NAMED = "NAMED"
STAR = "STAR"
# A table is read with its columns TRACED by other links, or OPAQUE: any column may be in use.
TRACED = "TRACED"
OPAQUE = "OPAQUE"


class Node(NamedTuple):
    """A dataset by its OpenLineage name, or a consumer."""

    namespace: str
    name: str


@dataclass(frozen=True)
class Column:
    name: str
    type: str | None = None
    nullable: bool | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        return cls(**body | {"tags": tuple(body["tags"])})


@dataclass(frozen=True)
class Key:
    """A primary, unique or foreign key."""

    kind: str
    columns: tuple[str, ...]
    references: str | None = None


@dataclass(frozen=True)
class Dataset:
    """What a table is. Users know it by its `label`, `source.table`; its source finds it by `location`."""

    aspect: ClassVar[str] = "dataset"

    label: str
    kind: str
    columns: tuple[Column, ...]
    keys: tuple[Key, ...] = ()
    sql: str | None = None
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    location: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        columns = tuple(map(Column.from_json, body["columns"]))
        keys = tuple(Key(key["kind"], tuple(key["columns"]), key["references"]) for key in body["keys"])
        lists = {"tags": tuple(body["tags"]), "location": tuple(body["location"])}
        return cls(**body | lists | {"columns": columns, "keys": keys})


class Link(NamedTuple):
    """One input of a node. Without a target column it bears on the whole node."""

    source: Node
    source_column: str | None
    target_column: str | None
    type: str
    subtype: str


@dataclass(frozen=True)
class Derivation:
    """What a dataset is made from, and why that may not be the whole story."""

    aspect: ClassVar[str] = "derivation"

    links: frozenset[Link]
    gaps: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"links": sorted(self.links, key=repr), "gaps": sorted(self.gaps)}

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        return cls(_links(body), tuple(body["gaps"]))


@dataclass(frozen=True)
class Consumer:
    """A report, dashboard or model at the end of the graph."""

    aspect: ClassVar[str] = "consumer"

    kind: str
    owner: str | None
    description: str | None
    links: frozenset[Link]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"links": sorted(self.links, key=repr)}

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        return cls(**body | {"links": _links(body)})


Fact = Dataset | Derivation | Consumer


def _links(body: dict[str, Any]) -> frozenset[Link]:
    return frozenset(Link(Node(*source), *rest) for source, *rest in body["links"])
