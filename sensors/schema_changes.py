"""Harvests a source and checks its drift when, and only when, its schema fingerprint changes."""

import json
from collections.abc import Collection

import dagster as dg

from metadata_assets.assets.conventions import drift_check_key, harvest_key, lineage_key
from metadata_assets.assets.jobs import refresh
from metadata_assets.config.workspace import Workspace
from metadata_assets.hub.polling import poll_schema
from metadata_assets.hub.tables import SourceTable
from metadata_assets.store.database import Store


def schema_changes_sensor(
    workspace: Workspace, store: Store, tables: Collection[SourceTable]
) -> dg.SensorDefinition:
    @dg.sensor(
        job=refresh,
        description=__doc__,
        minimum_interval_seconds=workspace.config.automation.schema_poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def schema_changes(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        memories = json.loads(context.cursor or "{}")
        polls = {
            source: poll_schema(workspace, store, source, memories.get(source, {}))
            for source in workspace.config.sources
        }
        requests = [
            dg.RunRequest(
                run_key=poll.run_key,
                asset_selection=[harvest_key(source), lineage_key(source)],
                asset_check_keys=[drift_check_key(table) for table in tables if table.source == source],
                tags={"assay/source": source},
            )
            for source, poll in polls.items()
            if poll.run_key
        ]
        problems = [poll.problem for poll in polls.values() if poll.problem]
        for problem in problems:
            context.log.warning(problem)
        return dg.SensorResult(
            requests,
            skip_reason=None if requests else " ".join(problems) or "No schema has changed.",
            cursor=json.dumps({source: poll.memory for source, poll in polls.items()}),
        )

    return schema_changes
