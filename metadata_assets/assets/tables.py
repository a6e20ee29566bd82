"""An asset and a blocking drift check for each source table that something here reads."""

from datetime import UTC, datetime

import dagster as dg

from metadata_assets.assets.conventions import (
    DRIFT_CHECK,
    column_schema,
    explained,
    harvest_key,
    lineage_key,
    listing,
    owners,
    table_key,
)
from metadata_assets.assets.holds import Holds
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.harvesting import harvest_source, last_harvest
from metadata_assets.hub.source_views import require_mapped_columns, where_named
from metadata_assets.hub.tables import SourceTable, land
from metadata_assets.store.database import Store


def table_assets(
    workspace: Workspace, store: Store, table: SourceTable, *, is_landed: bool, built_by: dg.AssetKey | None
) -> list[dg.AssetsDefinition]:
    def harvest_unless_fresh(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> None:
        """A run that leaves out the harvest must not pass on the strength of an old one."""
        run = context.instance.get_run_record_by_id(context.run.run_id)
        last = last_harvest(store, table.source)
        if not (run and last and last.at >= _started(run)):
            harvest_source(workspace, store, table.source)

    @dg.asset(
        key=table_key(table),
        deps=[lineage_key(table.source), *([built_by] if built_by else [])],
        description=f"The hub's copy of `{table}`."
        if is_landed
        else f"`{table}`, which a dbt project reads.",
        group_name="domain_tables",
        owners=owners(workspace.config.sources[table.source].owner),
        kinds={"parquet" if is_landed else "table"},
    )
    def source_table(
        context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]
    ) -> dg.MaterializeResult[None]:
        with explained():
            if built_by:  # dbt may have changed it since this run's harvest.
                holds.stop_if_held(context)
                harvest_source(workspace, store, table.source)
            harvest_unless_fresh(context)
            if table.breaking_drift(store):
                return dg.MaterializeResult(metadata={"status": "Drifted. Nothing was read."})
            try:
                with store.read() as connection:
                    _, dataset = table.find(connection)
            except InputError as error:
                raise InputError(f"{where_named(workspace, table)}: {error}") from None
            require_mapped_columns(workspace, table, dataset)
            rows = {"dagster/row_count": land(workspace, store, table, dataset)} if is_landed else {}
        return dg.MaterializeResult(
            metadata={
                "dagster/table_name": dataset.label,
                "dagster/column_schema": column_schema(dataset.columns),
                **rows,
                **({"comment": dataset.description} if dataset.description else {}),
            }
        )

    @dg.asset_check(
        asset=table_key(table),
        name=DRIFT_CHECK,
        additional_deps=[harvest_key(table.source)],
        description="Fails while a column that something uses is gone, renamed or narrowed.",
        blocking=True,
    )
    def drift_check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        with explained():
            harvest_unless_fresh(context)
        with store.read() as connection:
            drifts = table.drift(connection)
        breaking = [drift for drift in drifts if drift.is_breaking]
        impacted = [(i.table, i.kind, i.effect, i.owner or "") for drift in breaking for i in drift.impacted]
        return dg.AssetCheckResult(
            passed=not breaking,
            description=" ".join(drift.explain() for drift in breaking) or "No column in use has changed.",
            metadata={
                "breaking changes": len(breaking),
                "harmless changes": len(drifts) - len(breaking),
                **({"impacted": listing(("name", "kind", "effect", "owner"), impacted)} if impacted else {}),
            },
        )

    return [source_table, drift_check]


def _started(run: dg.RunRecord) -> datetime:
    return datetime.fromtimestamp(run.start_time, UTC) if run.start_time else run.create_timestamp
