"""The daily run of the controls, and the daily metrics."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime

import dagster as dg

from metadata_assets.assets.catalog import days_of
from metadata_assets.assets.conventions import CATALOG_KEY, LAST, METRICS_GROUP, explained, listing
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.config.workspace import Workspace
from metadata_assets.evidence.controls.control import Status
from metadata_assets.evidence.controls.runs import run_controls
from metadata_assets.evidence.metrics import GROUPS, metrics_of, write_metrics
from metadata_assets.store.database import Store

CONTROLS_KEY = dg.AssetKey(["evidence", "controls"])
METRIC_KEYS = {group: dg.AssetKey(["metrics", group]) for group in GROUPS}
# After everything else, and whatever failed: a bad day is the one on which the controls matter.
_TAGS = STARTS_WITHOUT_ALL_INPUTS | LAST


def evidence_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    return [_controls_asset(workspace, store), _metrics_assets(workspace, store)]


def _controls_asset(workspace: Workspace, store: Store) -> dg.AssetsDefinition:
    # It has no partitions, so that no backfill can claim a run for a past day.
    @dg.asset(
        key=CONTROLS_KEY,
        deps=[CATALOG_KEY],
        description="Runs the controls over the last 30 days, records that, and signs the ledger.",
        group_name="evidence",
        op_tags=_TAGS,
    )
    def controls(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with explained():
            results, warning = run_controls(store, workspace, datetime.now(UTC))
        if warning:
            context.log.warning(warning)
        for result in (result for result in results if result.error):
            context.log.warning(f"The control {result.control.name} could not run. {result.error}")
        counts = Counter(result.status for result in results)
        rows = [(result.control.name, result.status.value, result.figure, result.owner) for result in results]
        table = listing(("control", "status", "met", "owner"), rows)
        return dg.MaterializeResult(metadata={s.value: counts[s] for s in Status} | {"controls": table})

    return controls


def _metrics_assets(workspace: Workspace, store: Store) -> dg.AssetsDefinition:
    days = days_of(workspace, store)
    specs = [
        dg.AssetSpec(
            key,
            deps=[CONTROLS_KEY if group == "controls" else CATALOG_KEY],
            description=f"For one day (UTC), from history: {', '.join(f.__name__ for f in GROUPS[group])}.",
            group_name=METRICS_GROUP,
            kinds={"parquet"},
            partitions_def=days,
        )
        for group, key in METRIC_KEYS.items()
    ]

    @dg.multi_asset(specs=specs, can_subset=True, op_tags=_TAGS)
    def metrics(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        day = date.fromisoformat(context.partition_key)
        groups = [group for group, key in METRIC_KEYS.items() if key in context.selected_asset_keys]
        with explained():
            found = metrics_of(store, workspace, day, datetime.now(UTC), groups)
        for group in groups:
            own = [metric for metric in found if metric.group == group]
            write_metrics(store, day, group, own)
            rows = [(metric.metric, metric.numerator, metric.denominator) for metric in own]
            # As numbers too, which Dagster plots from day to day.
            plotted = {metric.metric: metric.value for metric in own if metric.value is not None}
            table = listing(("metric", "numerator", "denominator"), rows)
            yield dg.MaterializeResult(
                asset_key=METRIC_KEYS[group], metadata={"measured": len(plotted), "figures": table, **plotted}
            )

    return metrics
