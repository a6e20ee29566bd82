"""When a table's data was refreshed, by all that Assay has observed.

A run is not a refresh: a harvest never counts, and neither does a job that left the rows as they were.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from sys import intern
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import Derivation, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.intervals import RETRACTED
from metadata_assets.catalog.witnesses import is_job
from metadata_assets.store.batches import Lookup, fixed
from metadata_assets.store.parts import in_parts
from metadata_assets.store.reliability_schema import looks, row_changes
from metadata_assets.store.schema import Instant, events, nodes, observations

COLUMN, FILE_TIME, CHANGED_ROWS, FIRST_LOOK = "column", "file time", "changed rows", "first look"
JOB, CHANGE_STREAM = "job", "change stream"
_BEGINNING = datetime.min.replace(year=2, tzinfo=UTC)
_END = datetime.max.replace(tzinfo=UTC)
_ALL = 2**31 - 1


class Refresh(NamedTuple):
    at: datetime
    basis: str

    @property
    def is_known(self) -> bool:
        """A first look tells only that the rows have not changed since. They may be far older."""
        return self.basis != FIRST_LOOK


class _Look(NamedTuple):
    seen_at: datetime
    refresh: Refresh


class _Span(NamedTuple):
    since: datetime
    until: datetime
    most: int


class Refreshes:
    """Reads for many tables at once. Of the looks before `since`, it needs only the last."""

    def __init__(self, graph: Graph, since: datetime = _BEGINNING) -> None:
        self._graph, self._since = graph, since
        self._looks: dict[Node, list[_Look]] = {}
        self._reported_ids: dict[Node, list[int]] = {}
        """Of the tables that a job writes or a stream reports."""
        self._reports: dict[_Span, dict[Node, list[Refresh]]] = defaultdict(dict)

    def expect(self, tables: Iterable[Node]) -> None:
        """These will be asked about."""
        graph = self._graph
        wanted = {
            node: graph.remembered("refreshed by", node, partial(_ids_and_jobs, graph, node))
            for node in tables
            if node not in self._looks
        }
        every_id = {node_id for ids, _ in wanted.values() for node_id in ids}
        seen = self._read_looks(every_id)
        streamed = {
            row.id for ids in in_parts(every_id) for row in graph.history.rows.run(_STREAMED, ids=ids)
        }
        for node, (ids, is_written) in wanted.items():
            self._looks[node] = sorted((look for one in ids for look in seen[one]), key=itemgetter(0))
            if is_written or not streamed.isdisjoint(ids):
                self._reported_ids[node] = ids

    def last(self, node: Node, until: datetime) -> Refresh | None:
        """`None` when nothing was observed."""
        return next(iter(self.of(node, until, limit=1)), None)

    def of(
        self, node: Node, until: datetime, *, since: datetime = _BEGINNING, limit: int = _ALL
    ) -> list[Refresh]:
        """Newest first. A first look is given only where nothing better is known."""
        seen = [look.refresh for look in self._looks_at(node) if look.refresh.at <= until]
        dated = [refresh for refresh in seen if refresh.basis == COLUMN]
        last = (dated or seen)[-1] if seen else None
        # An old export may have been put back, and then what earlier looks found no longer counts.
        found = {one for one in dated or seen if last and since <= one.at <= last.at and one.is_known}
        if node in self._reported_ids and not dated:
            found.update(self._reported(node, _Span(since, until, limit)))
        if not found:
            return [last] if last and not last.is_known else []
        return sorted(sorted(found), key=itemgetter(0), reverse=True)[:limit]

    def first_look(self, node: Node) -> tuple[datetime, Refresh] | None:
        """When Assay first read the table, and what it learned."""
        return next(iter(self._looks_at(node)), None)

    def _looks_at(self, node: Node) -> list[_Look]:
        """Oldest first."""
        if node not in self._looks:
            self.expect([node])
        return self._looks[node]

    def _read_looks(self, ids: Collection[int]) -> dict[int, list[_Look]]:
        """A server keeps them. Those that it read for an earlier `since` include all that is needed."""
        history, since = self._graph.history, self._since
        kept = {node_id: history.until_observed(node_id) for node_id in ids}
        for part in in_parts(node_id for node_id, held in kept.items() if held.get("since", _END) > since):
            found = defaultdict(list)
            for node_id, seen_at, refreshed_at, basis in history.rows.run(_LOOKS, ids=part, since=since):
                found[node_id].append(_Look(seen_at, Refresh(refreshed_at, intern(basis))))
            for node_id in part:
                kept[node_id].update({"since": since, "looks": found[node_id]})
        return {node_id: held["looks"] for node_id, held in kept.items()}

    def _reported(self, node: Node, span: _Span) -> list[Refresh]:
        """What is asked of one table will be asked of the others that are expected."""
        known, connection = self._reports[span], self._graph.history.connection
        if node not in known and len(ids := self._reported_ids[node]) > 1:
            rows = connection.execute(_REPORTS_OF_NAMESAKES, {"ids": ids, **span._asdict()})
            known[node] = list(map(Refresh._make, rows))
        elif node not in known:
            keys = {
                n: (*ids, *span) for n, ids in self._reported_ids.items() if len(ids) == 1 and n not in known
            }
            for table, found in zip(keys, _REPORTS_OF_EACH(connection, keys.values()), strict=True):
                known[table] = list(map(Refresh._make, found))
        return known[node]


def last_refresh(graph: Graph, node: Node, now: datetime) -> Refresh | None:
    return Refreshes(graph, now).last(node, now)


def _ids_and_jobs(graph: Graph, node: Node) -> tuple[list[int], bool]:
    said = (s for name in (node, *graph.former_nodes(node)) for s in graph.history.of(name, Derivation))
    return graph.ids(node), any(is_job(statement.witness) for statement in said)


_ids: sa.BindParameter[list[int]] = sa.bindparam("ids", expanding=True)
_id, _most = (sa.bindparam(name, type_=sa.Integer()) for name in ("node", "most"))
_since, _until = (sa.bindparam(name, type_=Instant()) for name in ("since", "until"))
_of_table = looks.c.node_id.in_(_ids)


def _outermost(end: Any, *conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    ends = sa.select(looks.c.node_id, end(looks.c.first_seen_at)).where(_of_table, *conditions)
    ends = ends.group_by(looks.c.node_id, looks.c.basis).correlate(None)
    return sa.tuple_(looks.c.node_id, looks.c.first_seen_at).in_(ends)


def _reports(is_of_table: Callable[[sa.Column[int]], sa.ColumnElement[bool]]) -> sa.Select[datetime, str]:
    """What jobs and streams have told, newest first."""

    def reported(at: sa.ColumnElement[datetime], basis: str) -> sa.Select[datetime, str]:
        left_unchanged = sa.exists().where(
            is_of_table(looks.c.node_id), looks.c.first_seen_at < at, at <= looks.c.last_seen_at
        )
        return sa.select(at.label("at"), fixed(basis).label("basis")).where(
            at.between(_since, _until), ~left_unchanged
        )

    seen = observations.c
    is_write = sa.and_(
        is_of_table(seen.node_id),
        seen.aspect == fixed(Derivation.aspect),
        sa.func.substr(seen.witness, fixed(1), fixed(len("job:"))) == fixed("job:"),
        seen.tentative_size.is_(None),
        seen.content_hash != fixed(RETRACTED),
    )
    found = sa.union_all(
        reported(seen.event_time, JOB).where(is_write),
        # A stream is observed once, and then reports each checkpoint.
        reported(events.c.event_time, JOB).where(
            is_write,
            events.c.run_id == sa.func.substr(seen.origin, fixed(len("run:") + 1)),
            events.c.state == fixed("RUNNING"),
            events.c.event_time > seen.event_time,
        ),
        reported(row_changes.c.changed_at, CHANGE_STREAM).where(is_of_table(row_changes.c.node_id)),
    ).subquery()
    return (
        sa.select(found).distinct().order_by(found.c.at.desc(), found.c.basis).limit(_most).offset(fixed(0))
    )


_is_earlier = looks.c.refreshed_at <= _since
_LOOKS = sa.select(*looks.c["node_id", "first_seen_at", "refreshed_at", "basis"]).where(
    _of_table, ~_is_earlier | _outermost(sa.func.max, _is_earlier) | _outermost(sa.func.min)
)
_STREAMED = sa.select(nodes.c.id).where(
    nodes.c.id.in_(_ids), sa.exists().where(row_changes.c.node_id == nodes.c.id)
)
_REPORTS_OF_EACH = Lookup(_reports(lambda column: column == _id), _id, _since, _until, _most)
_REPORTS_OF_NAMESAKES = _reports(lambda column: column.in_(_ids))
