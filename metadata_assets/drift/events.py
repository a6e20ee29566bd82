"""Drift that OpenLineage events and Debezium messages show."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sa

from metadata_assets.catalog.changes import CERTAIN, Change, is_applied
from metadata_assets.catalog.facts import Dataset, Ending, Mention, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Recorder, Shift
from metadata_assets.catalog.redeclaring import Declaration, redeclare
from metadata_assets.catalog.spellings import folded_spelling, place_of
from metadata_assets.catalog.timeline import credibility, first_changes
from metadata_assets.catalog.witnesses import is_event, is_reader
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.detect import INSTANT, Sighting, judge, judge_again
from metadata_assets.drift.findings import KIND, Drift, as_drift
from metadata_assets.store.database import Store
from metadata_assets.store.findings import findings_where
from metadata_assets.store.schema import findings

_details, _is_open = findings.c.details, (findings.c.state == "open") & (findings.c.kind == KIND)
_IS_HARMLESS, _USED_AT = _is_open & (findings.c.severity == "warning"), _details["used_at"].as_string()
_HARMLESS_AT = sa.select(_USED_AT).where(_IS_HARMLESS)
_REMOVED = sa.select(_details["node"]).where(
    _is_open, _details["change"]["kind"].as_string().in_(("table_removed", "table_renamed"))
)


class DriftWatch:
    """Judges what a recorder has been told. Most events change nothing, and cost it no look at the graph."""

    def __init__(
        self, recorder: Recorder, workspace: Workspace | None, declared: Declaration | None = None
    ) -> None:
        self._recorder, self._workspace, self.declared = recorder, workspace, declared
        self._missing: set[object] | None = None
        self._last_harmless: str | None = None

    def judge(self, now: datetime) -> None:
        """Call this after each message, so that its change is judged by what was known until then."""
        connection, uses = self._recorder.connection, self._recorder.take_new_uses()
        shifts = [shift for shift in self._recorder.take_shifts() if self._may_be_drift(shift)]
        doubted = bool(uses) and self._has_harmless_since(min(use.at for use in uses))
        if not shifts and not doubted:
            return
        self._recorder.draft.write()
        if self._workspace:
            self.declared = redeclare(connection, self._workspace, self.declared)
        graph = Graph(connection)
        renamed_to = {shift.fact.successor for shift in shifts if isinstance(shift.fact, Ending)}
        for shift in shifts:
            # A consumer declared today did not begin to read today.
            before = graph.at(shift.at - INSTANT, as_declared_now=True)
            if sighting := _sighting(graph, before, shift, is_renamed=shift.node in renamed_to):
                judge(connection, before, sighting, now)
        read = {graph.identity.canonical(link.source) for use in uses for link in use.links}
        for drift in _harmless_since(connection, min(use.at for use in uses)) if doubted else ():
            if drift.node and graph.identity.canonical(drift.node) in read:
                judge_again(connection, graph, drift, now)
        self._missing = self._last_harmless = None

    def _may_be_drift(self, shift: Shift) -> bool:
        if shift.content.kind is Ending or shift.is_ddl:
            return True
        is_new_schema = shift.content.kind is Dataset and not shift.is_repeat
        if is_new_schema and (
            shift.since or (not is_reader(shift.witness) and self._recorder.has_other_schema(shift))
        ):
            return True
        missing = self._missing_tables()
        return bool(missing) and folded_spelling(shift.node) in missing

    def _has_harmless_since(self, moment: datetime) -> bool:
        if self._last_harmless is None:
            self._last_harmless = max(
                filter(None, self._recorder.connection.scalars(_HARMLESS_AT)), default=""
            )
        return self._last_harmless >= moment.isoformat()

    def _missing_tables(self) -> set[object]:
        """Those that an open finding says are gone, which any witness may bring back."""
        if self._missing is None:
            nodes: Iterable[list[str] | None] = self._recorder.connection.scalars(_REMOVED)
            self._missing = {folded_spelling(Node(*node)) for node in nodes if node}
        return self._missing


def judge_harmless_again(store: Store, now: datetime) -> None:
    """For when assay.yaml may have changed: a new alias or consumer can make an open change breaking."""
    with store.read() as connection:
        if not _harmless_since(connection, datetime.min.replace(tzinfo=UTC)):
            return
    with store.write() as connection:
        graph = Graph(connection)
        for drift in _harmless_since(connection, datetime.min.replace(tzinfo=UTC)):
            if is_event(drift.witness or ""):
                judge_again(connection, graph, drift, now)


def _harmless_since(connection: sa.Connection, moment: datetime) -> list[Drift]:
    """The open changes after that moment which would have broken a reader, had one been known."""
    return list(map(as_drift, findings_where(connection, _IS_HARMLESS, moment.isoformat() <= _USED_AT)))


def _sighting(graph: Graph, before: Graph, shift: Shift, *, is_renamed: bool) -> Sighting | None:
    witness, node, at, fact = shift.witness, shift.node, shift.at, shift.fact
    seen = partial(Sighting, witness, graph.identity.canonical(node), graph.label(node), at=at)
    if isinstance(fact, Ending):
        if not before.exists(node) or (graph.ending(node) is None or _is_back(graph, shift)):
            return None
        renamed_to = (graph.label(fact.successor), CERTAIN) if fact.successor else None
        is_undoing = fact.successor and before.renamed_to(fact.successor) == graph.identity.canonical(node)
        if is_undoing and not before.claimed_readers(node):
            return None
        return seen(before.dataset(node), None, since=at, renamed_to=renamed_to)
    if graph.is_gone(node):
        return None
    was_there = before.exists(node)
    if isinstance(fact, Mention):
        return None if was_there else seen(None, _last_known(graph, shift), is_news=lambda _: False)
    previous, since = shift.before, shift.since
    if not was_there:
        return seen(None, fact, is_news=lambda change: not (is_renamed and change.kind == "table_added"))
    if previous is None or fact.is_bare_ddl:
        others = before.statements(node, Dataset)
        previous, changes = first_changes(graph.label(node), witness, fact, others, is_ddl=shift.is_ddl)
        since = max((said.since for said in others), default=None)
        return seen(previous, fact, since=since, is_news=changes.__contains__) if changes else None
    if previous == fact:
        return None
    # Only PostgreSQL tells a column from its namesake in another case.
    ignores_case = place_of(node.namespace).scheme != "postgres"
    return seen(
        previous,
        fact,
        since=since,
        is_news=_credibility(graph, shift, fact),
        is_harmless=lambda change: change.is_only_case and ignores_case,
    )


def _is_back(graph: Graph, shift: Shift) -> bool:
    """A drop that arrives after the table was seen again is history."""
    said = (statement for kind in (Dataset, Mention) for statement in graph.statements(shift.node, kind))
    return any(graph.was_said_since(statement, shift.at) for statement in said)


def _last_known(graph: Graph, shift: Shift) -> Dataset:
    said = graph.ever_said(shift.node, Dataset)
    return said[-1].fact if said else graph.dataset(shift.node)


def _credibility(graph: Graph, shift: Shift, fact: Dataset) -> Callable[[Change], bool]:
    said = graph.statements(shift.node, Dataset)
    newer = [s.fact for s in said if s.since > shift.at and not s.fact.is_partial]

    def is_news(change: Change) -> bool:
        is_undone = change.can_break and bool(newer) and not is_applied(change, newer[-1].columns)
        return credibility(shift.witness, fact, said)(change) and not is_undone

    return is_news
