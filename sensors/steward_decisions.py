"""Certifies an entity again when stewards have decided something that its golden records do not show yet."""

from collections.abc import Sequence

import dagster as dg

from metadata_assets.assets.conventions import match_key
from metadata_assets.assets.jobs import refresh
from metadata_assets.config.workspace import Workspace
from metadata_assets.mastering.decisions import all_decisions, version_of
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.store.database import Store


def steward_decisions_sensor(
    workspace: Workspace, store: Store, assets: Sequence[dg.AssetsDefinition]
) -> dg.SensorDefinition:
    @dg.sensor(
        job=refresh,
        description=__doc__,
        minimum_interval_seconds=workspace.config.automation.data_poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def steward_decisions(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        behind = {}
        for entity in workspace.config.entities:
            with store.read() as connection:
                version = version_of(all_decisions(connection, entity))
            if (published := latest_publication(store, entity)) and published.decisions_version < version:
                behind[entity] = version
        run_key = " ".join(f"{entity}:{version}" for entity, version in behind.items())
        if not behind or run_key == context.cursor:
            return dg.SensorResult(skip_reason="No decision is waiting.")
        keys = dg.AssetSelection.assets(*map(match_key, behind)).downstream().resolve(assets)
        return dg.SensorResult([dg.RunRequest(run_key, asset_selection=sorted(keys))], cursor=run_key)

    return steward_decisions
