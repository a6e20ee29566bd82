"""What may be wrong with a table or column: it changed lately, its job or a check failed, or it is stale."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Derivation, Job, Node, Spot
from metadata_assets.catalog.freshness import Freshness, span
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.impact import feeds
from metadata_assets.catalog.journal import Entry, lineage_entries, schema_entries
from metadata_assets.catalog.runs import FAILED, Run, last_finished_runs
from metadata_assets.catalog.witnesses import (
    HARVEST_WITNESS,
    JOB_WITNESS,
    OWN_JOBS,
    SQL_WITNESS,
    is_harvest,
    source_of,
)
from metadata_assets.config.workspace import Workspace
from metadata_assets.store.parts import in_parts
from metadata_assets.store.schema import facts, harvests, measurements, nodes, runs

RECENT = timedelta(days=30)
# The daily refresh harvests every source, changed or not.
_STALE_HARVEST = timedelta(days=2)
_UNMEASURED = sa.select(nodes.c.id).where(
    nodes.c.id.in_(sa.bindparam("ids", expanding=True)),
    ~sa.exists().where(measurements.c.node_id == nodes.c.id),
)


class Sign(NamedTuple):
    kind: Literal["changed", "failed", "stale"]
    at: datetime
    summary: str


class Signs:
    def __init__(self, graph: Graph, now: datetime, workspace: Workspace | None) -> None:
        self._graph, self._now = graph, graph.as_of or now
        self._freshness = Freshness(graph, workspace, self._now)
        self._connection = graph.history.connection
        self._unmeasured: set[int] = set()
        self._last_runs: dict[str, Run | None] = {}
        self._of_table = cache(lambda node: list(self._table_signs(node)))

    def expect(self, tables: Iterable[Node]) -> None:
        """Reads at once what the signs of these will need."""
        tables = list(tables)
        self._read_last_runs(tables)
        self._freshness.expect(node for node in tables if node.is_dataset)
        ids = [node_id for node in tables for node_id in self._graph.history.ids(node)]
        for part in in_parts(ids):
            self._unmeasured.update(self._connection.scalars(_UNMEASURED, {"ids": part}))

    def of(self, spot: Spot) -> list[Sign]:
        names = self._graph.column_names(spot)
        found = [
            sign
            for column, sign in self._of_table(spot.node)
            if column is None or spot.column is None or column.casefold() in names
        ]
        return list(dict.fromkeys([*self._lost_inputs(spot), *found]))

    def failed_runs(self, node: Node) -> dict[str, Sign]:
        """By the witness of each job that writes the table and whose last run failed."""
        self._read_last_runs([node])
        found = {}
        for witness in self._jobs(node):
            if (run := self._last_runs.get(witness)) and run.state in FAILED:
                verb = "failed" if run.state == "FAIL" else "was aborted"
                found[witness] = Sign("failed", run.event_time, f"the last run of {run.job_name} {verb}")
        return found

    def _read_last_runs(self, tables: Iterable[Node]) -> None:
        jobs = {w: job for node in tables for w, job in self._jobs(node).items() if w not in self._last_runs}
        found = last_finished_runs(self._connection, list(jobs.values()), self._graph.as_of)
        self._last_runs.update(zip(jobs, found, strict=True))

    def _jobs(self, node: Node) -> dict[str, Job]:
        """By witness. A dbt model that Assay builds has its lineage from SQL, and a job named after it."""
        graph = self._graph
        witnesses = [said.witness for said in graph.derivations(node)]
        witnesses += [
            JOB_WITNESS.format(namespace=OWN_JOBS, name=said.fact.label)
            for said in graph.statements(node, Dataset)
            if is_harvest(said.witness) and SQL_WITNESS.format(source=source_of(said.witness)) in witnesses
        ]
        return {witness: job for witness in witnesses if (job := graph.job(witness))}

    def _lost_inputs(self, spot: Spot) -> Iterator[Sign]:
        """The walk does not follow a closed edge, and however old, it is the likeliest cause."""
        graph = self._graph
        claimed = graph.claimed_inputs(spot.node)
        for link in claimed if len(claimed) > len(graph.inputs(spot.node)) else ():
            if not graph.is_closed(link) or not feeds(link, spot):
                continue
            if graph.is_gone(link.source) and (ending := graph.ending(link.source)):
                successor = ending.fact.successor
                fate = f"renamed to {graph.label(successor)}" if successor else "removed"
                yield Sign("changed", ending.since, f"its input {graph.label(link.source)} was {fate}")
            else:
                at, _, change = graph.lost_columns(link.source)[str(link.source_column).casefold()]
                yield Sign("changed", at, f"its input {change.describe()}")

    def _table_signs(self, node: Node) -> Iterator[tuple[str | None, Sign]]:
        for entry in self._graph.remembered("changes of values", node, lambda: _changes(self._graph, node)):
            if entry.at >= self._recently:
                column = entry.change.new_name if entry.change and entry.change.new_name else entry.column
                yield column, Sign("changed", entry.at, entry.summary)
        yield from self._failed_assertions(node)
        yield from ((None, sign) for sign in (*self.failed_runs(node).values(), *self._staleness(node)))

    def _staleness(self, node: Node) -> Iterator[Sign]:
        verdict = self._freshness.of_table(node) if node.is_dataset else None
        if verdict and verdict.refresh and verdict.state == "breached":
            yield Sign("stale", verdict.refresh.at, verdict.reason)
        elif verdict and verdict.state == "not measured":
            yield from self._stale_harvests(node)

    def _failed_assertions(self, node: Node) -> Iterator[tuple[str | None, Sign]]:
        seen, ids = measurements.c, self._graph.history.ids(node)
        if self._unmeasured.issuperset(ids):
            return
        about = seen.node_id.in_(ids) & seen.passed.is_not(None)
        times = [
            sa.func.max(sa.case((seen.passed == outcome, seen.measured_at))) for outcome in (False, True)
        ]
        query = (
            sa.select(seen.column_name, seen.name, *times).where(about).group_by(seen.column_name, seen.name)
        )
        until = self._graph.as_of
        query = query.where(seen.measured_at <= until if until else sa.true()).order_by(seen.name)
        rows: Iterable[Any] = self._connection.execute(query)
        for column, name, failed_at, passed_at in rows:
            if failed_at and (passed_at is None or failed_at >= passed_at):
                yield column, Sign("failed", failed_at, f"the check {name} failed")

    def _stale_harvests(self, node: Node) -> Iterator[Sign]:
        for said in self._graph.statements(node, Dataset):
            at = self._harvests.get(said.witness)
            if at and self._now - at > _STALE_HARVEST:
                yield Sign("stale", at, f"its source has not been harvested for {span(self._now - at)}")

    @cached_property
    def _harvests(self) -> dict[str, datetime]:
        rows = self._connection.execute(sa.select(harvests))
        return {HARVEST_WITNESS.format(source=row.source): row.harvested_at for row in rows}

    @cached_property
    def _recently(self) -> datetime:
        """Counted from the last thing that happened, so that a replayed incident reads as it did then."""
        columns = (runs.c.event_time, harvests.c.harvested_at, facts.c.valid_from)
        times = [self._connection.scalar(sa.select(sa.func.max(column))) for column in columns]
        latest: datetime = max(filter(None, times), default=self._now)
        return min(latest, self._now) - RECENT


def _changes(graph: Graph, node: Node) -> list[Entry]:
    """Those that bear on values."""
    has_changed = any(said.until for said in graph.ever_said(node, Derivation))
    entries = (*schema_entries(graph, node), *(lineage_entries(graph, node) if has_changed else ()))
    return [entry for entry in entries if entry.kind not in ("column_added", "input_added", "key_changed")]
