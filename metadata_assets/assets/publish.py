"""One asset for each target under `publish`. Nothing depends on them, and a target's trouble fails no run."""

from collections.abc import Iterator

import dagster as dg

from metadata_assets.assets.conventions import CATALOG_KEY, LATER, listing_if_any, owners
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.config.workspace import Workspace
from metadata_assets.publish.running import publish, trouble
from metadata_assets.store.database import Store

_CHECK = "is_up_to_date"


def publish_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    return [_publish_asset(workspace, store, name) for name in workspace.config.publish]


def _publish_asset(workspace: Workspace, store: Store, name: str) -> dg.AssetsDefinition:
    settings, key = workspace.config.publish[name], dg.AssetKey(["publish", name])

    @dg.asset(
        key=key,
        deps=[CATALOG_KEY],
        description=f"The catalog as {name} ({settings.type}) has been told it. Only changes are sent.",
        group_name="publish",
        owners=owners(settings.owner),
        check_specs=[
            dg.AssetCheckSpec(_CHECK, asset=key, description="Warns while changes have not arrived.")
        ],
        # After the hub's own work, which so never waits for a slow target.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATER,
    )
    def published(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        outcome = publish(store, workspace, name)
        for warning in outcome.warnings:
            context.log.warning(f"{name}: {warning}")
        rows = [
            (step.status, step.change.action, step.change.item.ref.kind, step.change.label, step.reason or "")
            for step in sorted(outcome.steps, key=lambda step: step.status != "failed")
        ]
        check = dg.AssetCheckResult(
            check_name=_CHECK,
            passed=outcome.is_complete,
            severity=dg.AssetCheckSeverity.WARN,
            description=trouble(name, outcome),
        )
        changes = listing_if_any("changes", ("status", "action", "kind", "name", "reason"), rows)
        yield dg.MaterializeResult(metadata={**outcome.counts, **changes}, check_results=[check])

    return published
