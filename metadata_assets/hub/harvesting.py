"""Harvests a source into the catalog, and notes its drift in the same transaction."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from metadata_assets.catalog.declarations import declare
from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.moves import record_placements
from metadata_assets.catalog.witnesses import HARVEST_WITNESS, QUERIES_WITNESS, SETTINGS_WITNESS, SQL_WITNESS
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.findings import open_drift
from metadata_assets.drift.harvests import record_harvest
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt import DbtFacts
from metadata_assets.harvest.sources import about_source, source_type, table_reader
from metadata_assets.hub.dbt_sources import DbtSource
from metadata_assets.hub.tracing import declare_uses
from metadata_assets.quality.dbt_tests import record_dbt_tests
from metadata_assets.store.database import Store
from metadata_assets.store.findings import close_finding
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.schema import harvests


@dataclass(frozen=True)
class LastHarvest:
    at: datetime
    fingerprint: str


def last_harvest(store: Store, source: str) -> LastHarvest | None:
    with store.read() as connection:
        row = connection.execute(sa.select(harvests).filter_by(source=source)).first()
    return LastHarvest(row.harvested_at, row.fingerprint) if row else None


def schema_fingerprint(workspace: Workspace, store: Store, source: str) -> str:
    with about_source(workspace, source):
        if source_type(workspace, source) == "dbt":
            found = DbtSource(workspace, store, source).fingerprint()
        else:
            found = table_reader(workspace, source).schema_fingerprint()
    return hash_value([found, workspace.config.sources[source].model_dump()])


def harvest_source(workspace: Workspace, store: Store, source: str) -> dict[Node, Dataset]:
    """A source that cannot be read raises before anything is written, so it retracts nothing."""
    is_dbt = source_type(workspace, source) == "dbt"
    owner = workspace.config.sources[source].owner
    with store.source_lock(source), about_source(workspace, source):
        # Taken first: a change between the two then shows at the next poll, instead of being missed.
        fingerprint = schema_fingerprint(workspace, store, source)
        _require_database_for_patterns(workspace, source)
        if is_dbt:
            project = DbtSource(workspace, store, source)
            project.compile()
            found = (facts := project.facts()).datasets()
        else:
            found = (reader := table_reader(workspace, source)).harvest()
        found = {node: replace(dataset, owner=dataset.owner or owner) for node, dataset in found.items()}
        if not is_dbt:
            # A change is judged by today's assay.yaml, read against the tables as they were.
            with store.read() as connection:
                before = Graph(connection).harvested(source)
            known = reader.still_selected(before)
            reader.require_visible(known, found)
            if reader.selection.include and not found and not known:
                raise InputError(
                    '`include` and `exclude` leave no table. A whole schema is written as "sales.*".'
                )
            declare_uses(workspace, store, source, before)

        with store.write() as connection:
            now = datetime.now(UTC)
            last_at = connection.scalar(
                harvests.delete().filter_by(source=source).returning(harvests.c.harvested_at)
            )
            connection.execute(
                harvests.insert().values(source=source, harvested_at=now, fingerprint=fingerprint)
            )
            # dbt says what tables should be. Only the warehouse can say that one has changed.
            if last_at and not is_dbt:
                if found != before:
                    declare(connection, workspace)
                record_harvest(connection, source, known, found, now, last_at)
            else:
                if is_dbt:
                    record_placements(
                        connection, HARVEST_WITNESS.format(source=source), facts.namespace, found, now
                    )
                Witness(connection, HARVEST_WITNESS.format(source=source)).restate(Dataset, found, now)
            _forget_removed_sources(connection, workspace, now)
        if is_dbt and (path := workspace.config.sources[source].path):
            _record_tests(store, workspace.resolve(path), facts)
    return found


def _require_database_for_patterns(workspace: Workspace, source: str) -> None:
    settings = workspace.config.sources[source]
    if (settings.include or settings.exclude) and source_type(workspace, source) in ("dbt", "files"):
        raise InputError("`include` and `exclude` apply only to a database. Remove them.")


def _record_tests(store: Store, target: Path, facts: DbtFacts) -> None:
    """Results that cannot be read are no reason to lose the project's lineage."""
    try:
        record_dbt_tests(store, target, facts.node)
    except InputError as error:
        logging.getLogger(__name__).warning("Its test results are left out. %s", error)


def harvested_sources(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(harvests.c.source)))


def _forget_removed_sources(connection: sa.Connection, workspace: Workspace, now: datetime) -> None:
    """Taking a source out of assay.yaml closes its facts. Their history stays."""
    for source in harvested_sources(connection) - workspace.config.sources.keys():
        connection.execute(harvests.delete().filter_by(source=source))
        graph = Graph(connection)
        kept = {node.namespace for other in workspace.config.sources for node in graph.harvested(other)}
        for namespace in {node.namespace for node in graph.harvested(source)} - kept:
            Witness(connection, QUERIES_WITNESS.format(namespace=namespace)).retract_all(now)
        for witness in (HARVEST_WITNESS, SQL_WITNESS, SETTINGS_WITNESS):
            Witness(connection, witness.format(source=source)).retract_all(now)
        for drift in open_drift(connection):
            if drift.change.table.startswith(f"{source}."):
                close_finding(connection, drift.finding, "resolved", reason="Its source was removed.", at=now)
