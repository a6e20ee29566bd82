"""How much a table or column is queried, as far as query logs tell."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import NAMED, OPAQUE, STAR, Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.spellings import Place, place_of
from metadata_assets.store.usage_schema import counts, logs, reads


@dataclass(frozen=True)
class Reading:
    spot: Spot
    label: str
    queries: int
    by_star: int
    """Those of `queries` that reach the column only through `*`."""
    uncertain: int
    """Further queries of its table, whose columns are not all known."""
    last_at: datetime | None
    users: tuple[tuple[str, int], ...]
    """Each with their queries, the busiest first. Some logs name no users."""

    def to_json(self, *, with_users: bool) -> dict[str, Any]:
        (namespace, table), column = self.spot
        return {
            "namespace": namespace,
            "table": table,
            "column": column,
            "label": self.label,
            "queries": self.queries,
            "by_star": self.by_star,
            "uncertain": self.uncertain,
            "last_at": self.last_at and self.last_at.isoformat(),
            "user_count": len(self.users),
            "users": [{"name": name, "queries": n} for name, n in self.users] if with_users else None,
        }

    @property
    def title(self) -> str:
        return ".".join(filter(None, (self.label, self.spot.column)))


class _Run(NamedTuple):
    user: str
    queries: int
    last_at: datetime


class _Table(NamedTuple):
    readers: dict[tuple[str, str], set[str]]
    """Patterns, by folded column and how it is read. The table itself has an empty name."""
    spellings: dict[str, str]
    runs: dict[str, list[_Run]]


class Usage:
    """Reads each table's figures once. With the graph's `as_of`, later days are left out."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._connection = graph, graph.history.connection
        self._tables: dict[Node, _Table] = {}

    @cached_property
    def _places(self) -> set[Place]:
        return set(map(place_of, self._connection.scalars(sa.select(logs.c.namespace))))

    def covers(self, node: Node) -> bool:
        """Whether a log of its warehouse has been read. If not, no query is no news."""
        names = self._graph.identity.members(node) if self._places else ()
        return any(place_of(name.namespace) in self._places for name in names) or bool(self._table(node).runs)

    def of(self, spot: Spot) -> Reading:
        table = self._table(spot.node)

        def reading(how: str, names: list[str]) -> set[str]:
            return {pattern for name in names for pattern in table.readers.get((name, how), ())}

        def total(found: set[str]) -> int:
            return sum(run.queries for pattern in found for run in table.runs[pattern])

        certain, starred, opaque = set(table.runs), set[str](), set[str]()
        if spot.column and table.runs:
            names = self._graph.column_names(spot)
            starred = reading(STAR, names) - reading(NAMED, names)
            certain = starred | reading(NAMED, names)
            opaque = reading(OPAQUE, [""]) - certain
        runs = [run for pattern in certain for run in table.runs[pattern]]
        users = Counter[str]()
        for run in runs:
            users[run.user] += run.queries
        return Reading(
            spot,
            self._graph.label(spot.node),
            total(certain),
            total(starred),
            total(opaque),
            max((run.last_at for run in runs), default=None),
            tuple(sorted((pair for pair in users.items() if pair[0]), key=lambda pair: (-pair[1], pair[0]))),
        )

    def columns(self, node: Node) -> list[str]:
        """Those that a query has read."""
        return sorted(filter(None, self._table(node).spellings.values()))

    def _table(self, node: Node) -> _Table:
        if node not in self._tables:
            self._tables[node] = table = _Table(defaultdict(set), {}, defaultdict(list))
            if self._places:
                self._fill(table, node)
        return self._tables[node]

    def _fill(self, table: _Table, node: Node) -> None:
        graph = self._graph
        of_table = reads.c.node_id.in_(graph.ids(node))
        runs = (
            sa.select(counts.c.pattern, counts.c.user_name, sa.func.sum(counts.c.queries))
            .add_columns(sa.func.max(counts.c.last_at))
            .where(counts.c.pattern.in_(sa.select(reads.c.pattern).where(of_table)))
            .where(counts.c.day <= graph.as_of.date() if graph.as_of else sa.true())
            .group_by(counts.c.pattern, counts.c.user_name)
        )
        rows: list[Any] = list(self._connection.execute(runs))
        for pattern, user, queries, last_at in rows:
            table.runs[pattern].append(_Run(user, int(queries), last_at))
        for row in self._connection.execute(sa.select(reads).where(of_table)):
            if row.pattern in table.runs:
                table.readers[row.column_name.casefold(), row.how].add(row.pattern)
                table.spellings.setdefault(row.column_name.casefold(), row.column_name)
