"""Turns a new harvest into findings.

A table is compared with what its readers expect: the last harvest, with every open breaking change
undone. So a break stays open through any number of harvests, and closes when the column is back.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

import sqlalchemy as sa

from metadata_assets.catalog.changes import Change, compare, undo
from metadata_assets.catalog.facts import Column, Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.impact import Impacted, Spot, without
from metadata_assets.drift.findings import KIND, Drift, open_drift
from metadata_assets.store.findings import close_finding, raise_finding

_INVERSES = {
    "table_added": "table_removed",
    "table_removed": "table_added",
    "column_added": "column_removed",
    "column_removed": "column_added",
}


def detect_drift(connection: sa.Connection, source: str, found: Mapping[Node, Dataset], at: datetime) -> None:
    """Call this before `found` is recorded: a change breaks what used the column just before it."""
    graph = Graph(connection)
    # By label, so that a database which moved to another host or folder is still the same tables.
    previous = {dataset.label: (node, dataset) for node, dataset in graph.harvested(source).items()}
    current = {dataset.label: dataset for dataset in found.values()}
    open_by_table: dict[str, list[Drift]] = defaultdict(list)
    for drift in open_drift(connection):
        if drift.change.table.startswith(f"{source}."):
            open_by_table[drift.change.table].append(drift)

    for table in sorted(previous.keys() | current.keys() | open_by_table.keys()):
        node, was = previous.get(table, (None, None))
        now = current.get(table)
        if was and now and was.columns == now.columns:
            continue
        drifts = open_by_table[table]
        expected: Sequence[Column] | None = was.columns if was else None
        breaks = [drift for drift in drifts if drift.is_breaking]
        for drift in reversed(breaks):
            expected = undo(drift.change, expected, drift.original)
        changes = compare(table, expected, now.columns if now else None)

        for drift in breaks:
            if drift.change not in changes:
                replaced = any(_concerns(change, drift.change) and change.can_break for change in changes)
                reason = "A later change replaced it." if replaced else "The schema was restored."
                close_finding(connection, drift.finding, "resolved", reason=reason, at=at)
        for change in changes:
            if any(drift.change == change for drift in breaks):
                continue
            is_harmless = node is not None and _is_only_case(change, node, current)
            mended = _mended_views(change, previous, current)
            impacted = [] if is_harmless else _impacted(connection, source, node, change, breaks, mended)
            undone = next((d for d in drifts if not d.is_breaking and _reverses(change, d.change)), None)
            if undone:
                close_finding(connection, undone.finding, "resolved", reason="The change was undone.", at=at)
            if not undone or _is_breaking(impacted):
                owner = next((dataset.owner for dataset in (now, was) if dataset), None)
                used_at = min(
                    (drift.used_at for drift in breaks if _concerns(change, drift.change)),
                    default=at - timedelta(microseconds=1),
                )
                _raise(connection, change, impacted, expected, used_at, owner, at)


def _impacted(
    connection: sa.Connection,
    source: str,
    node: Node | None,
    change: Change,
    breaks: list[Drift],
    mended: set[Node],
) -> list[Impacted]:
    if not change.can_break:
        return []
    impacted = without(Graph(connection), Spot(node, change.column), mended) if node else []
    # Lineage traced since an earlier break no longer shows who used the column, so ask the graph before it.
    for drift in breaks:
        if _concerns(change, drift.change):
            graph = Graph(connection, as_of=drift.used_at)
            for earlier, dataset in graph.harvested(source).items():
                if dataset.label == change.table:
                    impacted += without(graph, Spot(earlier, change.column))
    return list({item.table: item for item in impacted}.values())


def _is_postgres(node: Node) -> bool:
    return node.namespace.startswith("postgres:")


def _is_only_case(change: Change, node: Node, current: Mapping[str, Dataset]) -> bool:
    """DuckDB and SQLite ignore letter case, and so does the hub when it reads files."""
    if not node.namespace.startswith(("duckdb:", "sqlite:", "file")):
        return False
    if change.kind == "table_removed":
        return change.table.casefold() in map(str.casefold, current)
    return (
        change.kind == "column_renamed" and str(change.column).casefold() == str(change.new_name).casefold()
    )


def _mended_views(
    change: Change, previous: Mapping[str, tuple[Node, Dataset]], current: Mapping[str, Dataset]
) -> set[Node]:
    """Views that went, or were rewritten, with the change. What they lost is a change of their own."""
    if not change.can_break:
        return set()
    name = re.compile(rf"\b{re.escape(change.column or change.table.rpartition('.')[2])}\b", re.IGNORECASE)
    return {
        node
        for label, (node, was) in previous.items()
        if was.sql
        and label != change.table
        # PostgreSQL allows no view that does not work.
        and (
            label not in current
            or (
                current[label].sql != was.sql
                and (_is_postgres(node) or not name.search(current[label].sql or ""))
            )
        )
    }


def _concerns(change: Change, other: Change) -> bool:
    return change.column == other.column or None in (change.column, other.column)


def _is_breaking(impacted: list[Impacted]) -> bool:
    return any(item.effect == "breaks" for item in impacted)


def _reverses(change: Change, earlier: Change) -> bool:
    if change.kind != _INVERSES.get(earlier.kind, earlier.kind):
        return False
    if change.kind == "column_renamed":
        return (change.column, change.new_name) == (earlier.new_name, earlier.column)
    return (change.column, change.after) == (earlier.column, earlier.before)


def _raise(
    connection: sa.Connection,
    change: Change,
    impacted: list[Impacted],
    original: Sequence[Column] | None,
    used_at: datetime,
    owner: str | None,
    at: datetime,
) -> None:
    is_breaking = _is_breaking(impacted)
    raise_finding(
        connection,
        kind=KIND,
        subject=change.table,
        severity="error" if is_breaking else "warning" if change.can_break else "info",
        owner=owner,
        summary=change.describe(),
        details={
            "change": asdict(change),
            "used_at": used_at.isoformat(),
            "impacted": [asdict(item) for item in impacted],
            "original": [asdict(column) for column in original]
            if is_breaking and original is not None
            else None,
        },
        at=at,
    )
