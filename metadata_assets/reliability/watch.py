"""Keeps findings and incidents in step with the clock and the store. It reads no source."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.freshness import Freshness
from metadata_assets.catalog.graph import Graph, take_turn
from metadata_assets.catalog.indexing import stamp
from metadata_assets.catalog.refreshes import COLUMN
from metadata_assets.config.workspace import Workspace
from metadata_assets.contracts.findings import BROKEN_SCHEMA, broken_schemas
from metadata_assets.contracts.state import all_inspections
from metadata_assets.reliability import commitments, freshness, models, retention
from metadata_assets.reliability.grouping import group_findings, ungrouped
from metadata_assets.store.database import Store
from metadata_assets.store.findings import Concern, Finding, Scope, is_reconciled, reconcile
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.reliability_schema import looks

KINDS = (freshness.KIND, retention.KIND, models.KIND, BROKEN_SCHEMA)
_LOOKS_PER_MAX_AGE, _SHORTEST_PAUSE = 20, timedelta(minutes=5)


class Review(NamedTuple):
    kind: str
    concerns: list[Concern]
    unmeasured: Collection[str]
    """The subjects of which nothing can be said now. A finding on one stays: not knowing is no repair."""
    is_withdrawn: Scope | None = None

    def covers(self, finding: Finding) -> bool:
        return finding.subject not in self.unmeasured


def catch_up(
    store: Store, workspace: Workspace | None, now: datetime, kinds: Collection[str] = KINDS
) -> None:
    """Waits for other writers only if there is something to write."""
    with store.read() as connection:
        take_turn(connection)
        if not _is_behind(connection, workspace, now, kinds):
            return
    with store.write() as connection:
        # Without settings, nothing says that an objective or a hold has been given up.
        if workspace:
            commitments.record(connection, workspace.config, now)
            unused = _no_longer_dated(connection, workspace, now)
            connection.execute(looks.delete().where(looks.c.node_id.in_(unused), looks.c.basis == COLUMN))
            stamp(connection, observed=unused)
            for review in reviews(Graph(connection), workspace, now, kinds):
                reconcile(
                    connection,
                    review.kind,
                    review.concerns,
                    at=now,
                    scope=review.covers,
                    is_withdrawn=review.is_withdrawn,
                )
        group_findings(connection, workspace, now)


def look_key(store: Store, workspace: Workspace, now: datetime) -> str | None:
    """Changes when the sources are due another look: now and then, and as soon as a limit is passed."""
    if not (max_age := freshness.shortest_max_age(workspace.config)):
        return None
    with store.read() as connection:
        entries = freshness.objectives(Graph(connection), workspace, now)
    turn = now.timestamp() // max(max_age / _LOOKS_PER_MAX_AGE, _SHORTEST_PAUSE).total_seconds()
    late = [(concern.key, concern.severity, concern.summary) for concern in freshness.late_data(entries)]
    return hash_value([turn, late])


def reviews(graph: Graph, workspace: Workspace, now: datetime, kinds: Collection[str]) -> Iterator[Review]:
    if freshness.KIND in kinds:
        entries = freshness.objectives(graph, workspace, now)
        unknown = {entry.name for entry in entries if not entry.verdict.refresh}
        late = list(freshness.late_data(entries))
        yield Review(freshness.KIND, late, unknown, partial(freshness.is_eased, entries))
        yield Review(freshness.BUDGET_KIND, list(freshness.spent_budgets(entries)), unknown)
    if retention.KIND in kinds:
        report = retention.retention_report(graph, workspace, now)
        unknown = {found.table.label for found in report if found.is_in_doubt}
        yield Review(retention.KIND, list(retention.overdue_data(report)), unknown)
    if models.KIND in kinds:
        found = models.models(graph, workspace, now)
        unknown = {model.name for model in found if model.is_in_doubt}
        yield Review(models.KIND, list(models.unreviewed_models(found)), unknown)
    if BROKEN_SCHEMA in kinds:
        yield Review(BROKEN_SCHEMA, list(broken_schemas(all_inspections(graph, workspace))), ())


def _no_longer_dated(connection: sa.Connection, workspace: Workspace, now: datetime) -> set[int]:
    """Tables whose `loaded_at_column` was taken out. Its last value would overrule all other evidence."""
    dated: set[int] = set(connection.scalars(sa.select(looks.c.node_id).filter_by(basis=COLUMN).distinct()))
    if not dated:
        return dated
    graph = Graph(connection)
    watched = Freshness(graph, workspace, now).watched_tables()
    return dated.difference(*(graph.ids(node) for node, column in watched.items() if column))


def _is_behind(
    connection: sa.Connection, workspace: Workspace | None, now: datetime, kinds: Collection[str]
) -> bool:
    if ungrouped(connection):
        return True
    return workspace is not None and (
        commitments.recorded(connection) != commitments.declared(workspace.config)
        or bool(_no_longer_dated(connection, workspace, now))
        or not all(
            is_reconciled(connection, review.kind, review.concerns, review.covers)
            for review in reviews(Graph(connection), workspace, now, kinds)
        )
    )
