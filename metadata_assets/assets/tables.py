"""An asset and a blocking drift check for each source table that something here reads."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from metadata_assets.assets.conventions import (
    DRIFT_CHECK,
    EARLY,
    column_schema,
    explained,
    harvest_key,
    lineage_key,
    owners,
    table_key,
)
from metadata_assets.assets.health import drift_result
from metadata_assets.assets.holds import Holds
from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.harvesting import harvest_source, last_harvest
from metadata_assets.hub.quality import check_tables, out_of_step_since, source_table
from metadata_assets.hub.source_views import require_mapped_columns, where_named
from metadata_assets.hub.tables import SourceTable, data_fingerprint, land
from metadata_assets.hub.warehouse import freeze_views
from metadata_assets.quality.history import latest_scans
from metadata_assets.store import ledger
from metadata_assets.store.database import Store


def table_assets(
    workspace: Workspace,
    store: Store,
    table: SourceTable,
    *,
    is_landed: bool,
    is_ruled: bool,
    built_by: dg.AssetKey | None,
) -> list[dg.AssetsDefinition]:
    """A table with rules goes before its neighbours, among which may be a view of it."""
    rules = workspace.config.quality.rules.values()
    others = [rule.other_table for rule in rules if not rule.table or SourceTable.parse(rule.table) == table]
    other_sources = {other.source for name in others if (other := source_table(workspace, name))}

    def harvest_unless_fresh(
        context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, source: str = table.source
    ) -> None:
        """A run that leaves out the harvest must not pass on the strength of an old one."""
        run = context.instance.get_run_record_by_id(context.run.run_id)
        last = last_harvest(store, source)
        if not (run and last and last.at >= _started(run)):
            harvest_source(workspace, store, source)

    @dg.asset(
        key=table_key(table),
        deps=[lineage_key(table.source), *([built_by] if built_by else [])],
        description=f"The hub's copy of `{table}`."
        if is_landed
        else f"`{table}`, which a dbt project or a quality rule reads.",
        group_name="domain_tables",
        owners=owners(workspace.config.sources[table.source].owner),
        kinds={"parquet" if is_landed else "table"},
        op_tags=EARLY if is_ruled else None,
    )
    def table_asset(
        context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]
    ) -> dg.MaterializeResult[None]:
        with explained():
            if built_by:  # dbt may have changed it since this run's harvest.
                holds.stop_if_held(context)
                harvest_source(workspace, store, table.source)
            harvest_unless_fresh(context)
            is_drifted = bool(table.breaking_drift(store))
            held = holds.by_drift() if is_drifted else {}
            if is_drifted and not (is_landed and holds.has_free_reader(table, held)):
                return dg.MaterializeResult(metadata={"status": "Drifted. Nothing was read."})
            _, dataset = _found(workspace, store, table)
            if not is_drifted:
                require_mapped_columns(workspace, table, dataset)
            for source in sorted(other_sources):
                with suppress(InputError):  # The rule that needs it will say so.
                    harvest_unless_fresh(context, source)
            rows = _take_in(workspace, store, holds, table, context.run.run_id, is_landed=is_landed)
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
        description="Fails while a column in use is gone, renamed or narrowed, here or upstream.",
        blocking=True,
    )
    def drift_check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        with explained():
            harvest_unless_fresh(context)
        with store.read() as connection:
            return drift_result(table.drift(connection), ledger.length(connection))

    return [table_asset, drift_check]


def renew_copies(
    workspace: Workspace, store: Store, holds: Holds, readers: Iterable[dg.AssetKey], run_id: str
) -> bool:
    """When a hold lifts or a row leaves quarantine, nothing may be built from the copy made meanwhile.

    Returns whether any was renewed. Its rules have then run again, and may hold something.
    """
    tables = holds.tables_above(readers)
    outdated = [t for t in tables if t.has_outdated_copy(store) or out_of_step_since(store, t)]
    for table in outdated:
        _take_in(workspace, store, holds, table, run_id, is_landed=True)
    return bool(outdated)


def _take_in(
    workspace: Workspace, store: Store, holds: Holds, table: SourceTable, run_id: str, *, is_landed: bool
) -> dict[str, int]:
    """Runs the table's rules and then copies it. Returns its counts."""
    node, dataset = _found(workspace, store, table)
    fingerprint = data_fingerprint(workspace, store, table, dataset) if is_landed else None
    counts = {}
    if check_tables(workspace, store, [node], run_id):
        with store.read() as connection:
            for scan in latest_scans(connection):
                if (scan.run_id, scan.table) == (run_id, dataset.label):
                    counts = {"read": scan.rows_read, "passed": scan.rows_passed}
                    counts["quarantined"] = scan.rows_quarantined
    if not fingerprint:
        return counts
    is_drifted = table.breaking_drift(store) or table.has_outdated_copy(store)
    _keep_last_rows(store, holds, holds.by_rules() | (holds.by_drift() if is_drifted else {}))
    rows = land(workspace, store, table, dataset, fingerprint)
    return {"dagster/row_count": rows, **counts}


def _keep_last_rows(store: Store, holds: Holds, held: Collection[dg.AssetKey]) -> None:
    """A held view would break, or show the faulty rows, once the copy beneath it is replaced."""
    if held:
        freeze_views(store, {node for key, node in holds.nodes().items() if key in held})


def _found(workspace: Workspace, store: Store, table: SourceTable) -> tuple[Node, Dataset]:
    try:
        with store.read() as connection:
            return table.find(connection)
    except InputError as error:
        raise InputError(f"{where_named(workspace, table)}: {error}") from None


def _started(run: dg.RunRecord) -> datetime:
    return datetime.fromtimestamp(run.start_time, UTC) if run.start_time else run.create_timestamp
