"""The assets that fill the catalog: a harvest and a lineage for each source, and the daily snapshot."""

from datetime import UTC, date, datetime, timedelta

import dagster as dg

from metadata_assets.assets.conventions import (
    LATE,
    SNAPSHOT_KEY,
    explained,
    harvest_key,
    lineage_key,
    listing,
    listing_if_any,
    owners,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.snapshot import write_snapshot
from metadata_assets.config.workspace import Workspace
from metadata_assets.harvest.sources import source_type
from metadata_assets.hub.harvesting import harvest_source
from metadata_assets.hub.tracing import trace_source
from metadata_assets.store.database import Store

_ICONS = {"files": "file", "database": "sql"}
_DAYS_BEFORE_FIRST_HARVEST = 30


def harvest_asset(workspace: Workspace, store: Store, source: str) -> dg.AssetsDefinition:
    settings, kind = workspace.config.sources[source], source_type(workspace, source)
    # A dbt project's tables are looked up in the harvests of the databases that hold them.
    others = [name for name in workspace.config.sources if source_type(workspace, name) != "dbt"]

    @dg.asset(
        key=harvest_key(source),
        deps=[harvest_key(other) for other in others if kind == "dbt"],
        description=settings.description or f"The tables, columns, keys and comments of {source}.",
        group_name="harvest",
        owners=owners(settings.owner),
        kinds={"postgres" if (settings.url or "").startswith("postgres") else _ICONS.get(kind, kind)},
        op_tags=STARTS_WITHOUT_ALL_INPUTS,
    )
    def harvest() -> dg.MaterializeResult[None]:
        with explained():
            datasets = sorted(harvest_source(workspace, store, source).values(), key=lambda d: d.label)
        rows = [(d.label, d.kind, len(d.columns), d.description or "") for d in datasets]
        return dg.MaterializeResult(
            metadata={
                "tables": len(datasets),
                "columns": sum(len(dataset.columns) for dataset in datasets),
                "found": listing(("table", "kind", "columns", "description"), rows),
            }
        )

    return harvest


def lineage_asset(workspace: Workspace, store: Store, source: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=lineage_key(source),
        deps=[harvest_key(source)],
        description=f"Column edges from the SQL of {source}, and what assay.yaml says reads it.",
        group_name="lineage",
        owners=owners(workspace.config.sources[source].owner),
        kinds={"sql"},
    )
    def lineage(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with explained():
            traced = trace_source(workspace, store, source)
        for warning in traced.warnings:
            context.log.warning(warning)
        links = [link for derivation in traced.derivations.values() for link in derivation.links]
        gaps = [(table, gap) for table, derivation in traced.derivations.items() for gap in derivation.gaps]
        return dg.MaterializeResult(
            metadata={
                "traced": len(traced.derivations),
                "edges": sum(link.is_edge for link in links),
                "consumers": traced.consumers,
                "gaps": len(gaps),
                **listing_if_any("not understood", ("table", "reason"), gaps),
            }
        )

    return lineage


def days_of(workspace: Workspace, store: Store) -> dg.DailyPartitionsDefinition:
    """The partitions of every daily asset, today included."""
    with store.read() as connection:
        first_known = Graph(connection).first_known_at() or datetime.now(UTC)
    start = workspace.config.automation.snapshots_from or first_known.date() - timedelta(
        _DAYS_BEFORE_FIRST_HARVEST
    )
    return dg.DailyPartitionsDefinition(start_date=start.isoformat(), end_offset=1)


def snapshot_asset(workspace: Workspace, store: Store) -> dg.AssetsDefinition:
    @dg.asset(
        key=SNAPSHOT_KEY,
        deps=[lineage_key(source) for source in workspace.config.sources],
        description="The catalog's columns and edges as they stood at the end of a day (UTC).",
        group_name="lineage",
        kinds={"parquet"},
        partitions_def=days_of(workspace, store),
        # So that today's snapshot includes what the hub has just reported.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATE,
    )
    def snapshot(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        written = write_snapshot(store, date.fromisoformat(context.partition_key))
        counts = {"tables": written.datasets, "columns": written.columns, "edges": written.edges}
        return dg.MaterializeResult(metadata={**counts, "path": dg.MetadataValue.path(written.folder)})

    return snapshot
