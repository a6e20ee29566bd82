"""Finds a dbt project's tables in the catalog, and the catalog's own picture of that project."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from metadata_assets.catalog.facts import Consumer, Dataset, Derivation, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.spellings import place_of, spelling
from metadata_assets.catalog.witnesses import SQL_WITNESS, is_harvest, source_of
from metadata_assets.gate.outside import Relation

_DIALECTS = {
    **{name: name for name in ("postgres", "redshift", "mysql", "snowflake", "duckdb", "sqlite", "oracle")},
    **{name: name for name in ("bigquery", "clickhouse", "teradata")},
    "sqlserver": "tsql",
}
_NOT_MODELS = ("source", "ephemeral", "seed")


def dialect_of(scheme: str | None) -> str | None:
    """Of an OpenLineage scheme or a dbt adapter. None where several engines may read the same tables."""
    return _DIALECTS.get(scheme or "")


def name_parts(node: Node) -> list[str]:
    return spelling(place_of(node.namespace), node.name)[1].split(".")


def is_placeholder(node: Node) -> bool:
    """A harvested dbt project's name for a table whose warehouse it was not told."""
    return place_of(node.namespace).scheme == "dbt"


class Location(NamedTuple):
    nodes: Sequence[Node]
    is_ambiguous: bool


class Locator:
    def __init__(self, graph: Graph, relations: Sequence[Relation], adapter: str | None = None) -> None:
        self._graph, self._dialect = graph, dialect_of(adapter)
        self._built = [r for r in relations if not r.unique_id.startswith(("source.", "seed."))]
        self._by_identifier: dict[str, list[tuple[list[str], Node]]] = defaultdict(list)
        for node in graph.tables():
            for name in graph.identity.members(node):
                place = place_of(name.namespace)
                if not place.is_path and place.scheme != "kafka":
                    parts = [part.casefold() for part in name_parts(name)]
                    self._by_identifier[parts[-1]].append((parts, node))

    def locate(self, relation: Relation) -> Location:
        """By its name, and by what this project is known to build: the base may be compiled for CI too."""
        named, claimed = self._named(relation), self._claims.get(relation.unique_id, set())
        placeholders = set(filter(is_placeholder, named | claimed))
        named, claimed = named - placeholders, claimed - placeholders
        options = [named & claimed] if named & claimed else [named, claimed]
        return Location(sorted(placeholders.union(*options)), any(len(nodes) > 1 for nodes in options))

    def namesakes(self, relation: Relation) -> list[Node]:
        """Where the project's tables seem to be, if the catalog has none of them under the base's names."""
        return sorted(self._alike(relation)) if self._is_elsewhere else []

    @cached_property
    def own_tables(self) -> set[Node]:
        """The catalog's picture of the project, in any schema, and as old as its last harvest or run."""
        located = {node for relation in self._built for node in self.locate(relation).nodes}
        traced = (node for witness in self._own_sql for node in self._graph.said_by(witness, Derivation))
        models = map(self._graph.identity.canonical, traced)
        return located.union(models, *self._claims.values())

    @cached_property
    def own_exposures(self) -> set[tuple[Node, Node]]:
        """Each with a table that it reads."""
        return {
            (node, self._graph.identity.canonical(link.source))
            for witness in self._own_sql
            for node, exposure in self._graph.said_by(witness, Consumer).items()
            for link in exposure.links
        }

    @property
    def own_sources(self) -> set[str]:
        """The sources of assay.yaml that are this project."""
        return set(self._own_harvests)

    @cached_property
    def _own_sql(self) -> set[str]:
        return {SQL_WITNESS.format(source=source) for source in self._own_harvests}

    def _alike(self, relation: Relation) -> set[Node]:
        return {node for _, node in self._candidates(relation)}

    def _candidates(self, relation: Relation) -> Iterator[tuple[list[str], Node]]:
        for parts, node in self._by_identifier.get(relation.identifier.casefold(), ()):
            dialects = {dialect_of(place_of(n.namespace).scheme) for n in self._graph.identity.members(node)}
            if self._dialect is None or dialects & {None, self._dialect}:
                yield parts, node

    def _named(self, relation: Relation) -> set[Node]:
        """MySQL and Hive have no third part, and a JDBC source may leave the database out."""
        wanted = relation.name.casefold().split(".")
        found = list(self._candidates(relation))
        exact = {node for parts, node in found if parts == wanted}
        return exact or {
            node for parts, node in found if 1 < len(parts) != len(wanted) and parts[-2:] == wanted[-2:]
        }

    @cached_property
    def _is_elsewhere(self) -> bool:
        alike = [relation for relation in self._built if self._alike(relation)]
        return not self.own_tables and len(alike) * 2 > len(self._built)

    @cached_property
    def _own_harvests(self) -> dict[str, dict[Node, Dataset]]:
        """A harvest does not name its project, so it is known by building most of the same models."""
        graph, found = self._graph, {}
        for source in (source_of(witness) for witness in graph.witnesses() if is_harvest(witness)):
            tables = {graph.identity.canonical(n): table for n, table in graph.harvested(source).items()}
            models = {t.label for t in tables.values() if not t.location and t.kind not in _NOT_MODELS}
            shared = models & {_label(source, relation) for relation in self._built}
            if len(shared) * 2 > max(len(models), len(self._built)):
                found[source] = tables
        return found

    @cached_property
    def _claims(self) -> dict[str, set[Node]]:
        """By unique id, the tables that a harvest or dbt-ol says the node builds."""
        graph, claims = self._graph, defaultdict(set)
        labelled = {t.label: n for tables in self._own_harvests.values() for n, t in tables.items()}
        written: dict[str, set[Node]] = defaultdict(set)
        for job in graph.jobs().values():
            # dbt-ol names a job `database.schema.project.model`, perhaps with a step, or by the unique id.
            name = job.name.removesuffix(".run").removesuffix(".snapshot").removesuffix(".build")
            for ending in (name.split(".", 1)[-1], name.split(".", 2)[-1]):
                written[ending].update(map(graph.identity.canonical, job.outputs))
        for relation in self._built:
            key = relation.unique_id
            claims[key] = written[key.partition(".")[2]] & self._alike(relation)
            labels = (_label(source, relation) for source in self._own_harvests)
            claims[key].update(labelled[label] for label in labels if label in labelled)
        return claims


def _label(source: str, relation: Relation) -> str:
    return f"{source}.{relation.unique_id.split('.', 2)[-1]}"
