"""Columns that assay.yaml takes out of a golden table, as a finding from before that is published.

The gate gives notice of a change that is proposed to it. This is for the edit that never went through it.
"""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.impact import without
from metadata_assets.config.model import fields_among
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.announcements import noticed_changes, standing_notices
from metadata_assets.harvest.own_tables import published_node
from metadata_assets.mastering.entities import Plan, certified_entities, saved_records
from metadata_assets.store.database import Store
from metadata_assets.store.findings import Concern, is_reconciled, reconcile, standing_findings

KIND = "golden_change"


def note_golden_changes(store: Store, workspace: Workspace, now: datetime) -> bool:
    """Returns whether any stands."""
    with store.read() as connection:
        concerns = list(_planned(connection, store, workspace))
        if is_reconciled(connection, KIND, concerns):
            return bool(concerns)
    with store.write() as connection:
        return bool(reconcile(connection, KIND, _planned(connection, store, workspace), at=now))


def _planned(connection: sa.Connection, store: Store, workspace: Workspace) -> Iterator[Concern]:
    for name, certified in certified_entities(connection).items():
        if certified.plan.is_from_files:
            continue
        label, node = f"golden.{name}", published_node(store.home, "golden", name)
        noticed = {
            change.column
            for notice in standing_notices(connection)
            if notice.subject == label
            for change in noticed_changes(notice)
        }
        if entity := workspace.config.entities.get(name):
            wanted = {*entity.fields, *(f"{link}_mdm_id" for table in entity.tables for link in table.links)}
            published = _published(store, certified.plan)
            yield from _still_read(connection, node, label, wanted | published, entity.owner)
            if lost := sorted(published - wanted - noticed):
                summary = f"The next run removes {', '.join(lost)} from {label}, as assay.yaml now says"
                yield _concern(Graph(connection), node, label, lost, entity.owner, summary)
        elif None not in noticed:
            summary = f"{label} will no longer be kept up to date, since its entity has left assay.yaml"
            concern = _concern(Graph(connection), node, label, [], certified.plan.rules.owner, summary)
            # The table stays, so nothing but its readers' leaving would ever end this.
            if any(reader["owner"] or reader["is_consumer"] for reader in concern.details["impacted"]):
                yield concern


def _still_read(
    connection: sa.Connection, node: Node, label: str, present: set[str], owner: str | None
) -> Iterator[Concern]:
    """Publishing does not end the finding, or an owner whose address was down just then would never hear."""
    for finding in standing_findings(connection, KIND, lambda finding: finding.subject == label):
        if (columns := finding.details["columns"]) and present.isdisjoint(columns):
            summary = f"{label} has lost {', '.join(columns)}, which its readers still use"
            concern = _concern(Graph(connection), node, label, columns, owner, summary)
            if any(reader["effect"] == "breaks" for reader in concern.details["impacted"]):
                yield concern


def _published(store: Store, plan: Plan) -> set[str]:
    """The columns that the settings decide."""
    records = saved_records(store, plan.name)
    fields = fields_among(records.collect_schema()) if records is not None else {}
    return {*fields, *(f"{link}_mdm_id" for link in plan.links)}


def _concern(
    graph: Graph, node: Node, label: str, columns: list[str], owner: str | None, summary: str
) -> Concern:
    spots = [Spot(node, column) for column in columns] or [Spot(node, None)]
    reached = sorted((reader for spot in spots for reader in without(graph, spot)), key=lambda r: r.effect)
    # Reversed, so that a reader which one column breaks is not listed as merely changed by another.
    impacted = {reader.table: reader.to_json() for reader in reversed(reached)}
    details = {"node": node, "columns": columns, "impacted": [impacted[name] for name in sorted(impacted)]}
    return Concern(" ".join([label, *columns]), label, "warning", owner, summary, details)
