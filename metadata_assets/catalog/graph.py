"""Reads the graph as it stands, or as it stood at a moment."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from metadata_assets.catalog.facts import Consumer, Dataset, Derivation, Link, Node
from metadata_assets.store.schema import contents, facts, links, nodes

FactT = TypeVar("FactT", Dataset, Derivation, Consumer)

HARVEST_WITNESS = "harvest:{source}"
SQL_WITNESS = "sql:{source}"
SETTINGS_WITNESS = "assay.yaml:{source}"
_sources = nodes.alias("sources")


class Edge(NamedTuple):
    link: Link
    target: Node


class Graph:
    def __init__(self, connection: sa.Connection, as_of: datetime | None = None) -> None:
        self._connection = connection
        self._holds: sa.ColumnElement[bool] = facts.c.valid_to.is_(None)
        if as_of:
            self._holds = (facts.c.valid_from <= as_of) & (self._holds | (facts.c.valid_to > as_of))
        self._readers: dict[Node, list[Edge]] = {}
        self._inputs: dict[Node, list[Edge]] = {}

    def statements(
        self, kind: type[FactT], *conditions: sa.ColumnElement[bool]
    ) -> Iterator[tuple[str, Node, FactT]]:
        """Each witness's fact about each node. A harvest comes last, being nearest to the data."""
        query = (
            sa.select(facts.c.witness, nodes.c.namespace, nodes.c.name, contents.c.body)
            .select_from(facts.join(nodes).join(contents))
            .where(self._holds, facts.c.aspect == kind.aspect, *conditions)
        )
        rows = sorted(self._connection.execute(query), key=lambda row: (_is_harvest(row.witness), *row[:3]))
        for row in rows:
            yield row.witness, Node(row.namespace, row.name), kind.from_json(json.loads(row.body))

    def all(self, kind: type[FactT]) -> dict[Node, FactT]:
        return {node: fact for _, node, fact in self.statements(kind)}

    def about(self, node: Node, kind: type[FactT]) -> list[FactT]:
        return [fact for _, _, fact in self.statements(kind, *_is(nodes, node))]

    def said_by(self, witness: str, kind: type[FactT]) -> dict[Node, FactT]:
        return {node: fact for _, node, fact in self.statements(kind, facts.c.witness == witness)}

    def harvested(self, source: str) -> dict[Node, Dataset]:
        return self.said_by(HARVEST_WITNESS.format(source=source), Dataset)

    def edges(self, *conditions: sa.ColumnElement[bool]) -> list[Edge]:
        query = (
            sa.select(_sources.c.namespace, _sources.c.name, nodes.c.namespace, nodes.c.name)
            .add_columns(links.c.source_column, links.c.target_column, links.c.type, links.c.subtype)
            .select_from(links.join(_sources, _sources.c.id == links.c.source_id))
            .join(facts, facts.c.content_hash == links.c.content_hash)
            .join(nodes, nodes.c.id == facts.c.node_id)
            .where(self._holds, *conditions)
            .distinct()
        )
        rows = self._connection.execute(query)
        return sorted((Edge(Link(Node(*row[:2]), *row[4:]), Node(*row[2:4])) for row in rows), key=repr)

    def readers(self, node: Node) -> list[Edge]:
        if node not in self._readers:
            self._readers[node] = self.edges(*_is(_sources, node))
        return self._readers[node]

    def inputs(self, node: Node) -> list[Edge]:
        if node not in self._inputs:
            self._inputs[node] = self.edges(*_is(nodes, node))
        return self._inputs[node]

    def witnesses(self) -> set[str]:
        return set(self._connection.scalars(sa.select(facts.c.witness).where(self._holds).distinct()))

    def first_known_at(self) -> datetime | None:
        first: datetime | None = self._connection.scalar(sa.select(sa.func.min(facts.c.valid_from)))
        return first


def _is(table: Any, node: Node) -> list[sa.ColumnElement[bool]]:
    return [table.c.namespace == node.namespace, table.c.name == node.name]


def _is_harvest(witness: str) -> bool:
    return witness.startswith(HARVEST_WITNESS.format(source=""))
