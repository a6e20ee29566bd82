"""Builds the Dagster definitions from assay.yaml."""

import logging
import os
from pathlib import Path

import dagster as dg

from metadata_assets.assets import jobs
from metadata_assets.assets.catalog import harvest_asset, lineage_asset, snapshot_asset
from metadata_assets.assets.contracts import contracts_assets
from metadata_assets.assets.conventions import golden_key, match_key
from metadata_assets.assets.dbt import UNIQUE_ID, hub_assets, project_assets
from metadata_assets.assets.erasure import after_erasures
from metadata_assets.assets.evidence import evidence_assets
from metadata_assets.assets.executor import exact_executor
from metadata_assets.assets.health import catalog_assets
from metadata_assets.assets.holds import Holds, Locator
from metadata_assets.assets.mastering import entity_assets
from metadata_assets.assets.progress import progress_logger
from metadata_assets.assets.publish import publish_assets
from metadata_assets.assets.quality import quality_assets
from metadata_assets.assets.reliability import reliability_assets
from metadata_assets.assets.scorecard import scorecard_asset
from metadata_assets.assets.tables import table_assets
from metadata_assets.assets.usage import usage_assets
from metadata_assets.config.model import PUBLISHED_SOURCES
from metadata_assets.config.workspace import Workspace, config_path
from metadata_assets.errors import InputError
from metadata_assets.harvest.own_tables import published_node
from metadata_assets.hub.dbt_sources import DbtSource, with_models_as_tables
from metadata_assets.hub.project import hub_project
from metadata_assets.hub.quality import ruled_tables
from metadata_assets.hub.tables import SourceTable
from metadata_assets.sensors.catalog_changes import catalog_changes_sensor
from metadata_assets.sensors.data_changes import data_changes_sensor
from metadata_assets.sensors.dead_runs import dead_runs_sensor
from metadata_assets.sensors.ledger_checkpoints import ledger_checkpoints_sensor
from metadata_assets.sensors.notifications import notifications_sensor
from metadata_assets.sensors.passing_time import passing_time_sensor
from metadata_assets.sensors.schema_changes import schema_changes_sensor
from metadata_assets.sensors.steward_decisions import steward_decisions_sensor
from metadata_assets.store.database import Store

_log = logging.getLogger(__name__)


def build_definitions(workspace: Workspace) -> dg.Definitions:
    store = Store(workspace.home)
    workspace, models = with_models_as_tables(workspace, store)
    config = workspace.config
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = [snapshot_asset(workspace, store)]
    assets += catalog_assets(workspace, store)
    assets += evidence_assets(workspace, store)
    assets += reliability_assets(workspace, store)
    assets += contracts_assets(workspace, store)
    assets += publish_assets(workspace, store)
    for name in config.sources:
        assets += [harvest_asset(workspace, store, name), lineage_asset(workspace, store, name)]
    assets += usage_assets(workspace, store)
    for name in config.entities:
        assets += entity_assets(workspace, store, name)
    if config.entities:
        assets.append(scorecard_asset(workspace, store))

    # What matching reads outright, an entity's mapping tables, is recorded as an input of its crosswalk.
    crosswalks = {match_key(name): published_node(store.home, "crosswalk", name) for name in config.entities}
    locators: list[Locator] = [lambda: crosswalks]
    landed: set[SourceTable] = set()
    built: set[dg.AssetKey] = set()
    if hub := hub_project(workspace, store):
        steps, locate = hub_assets(workspace, store, hub)
        assets += steps
        locators.append(locate)
        landed = set(hub.tables.values())
        built = {key for step in steps if isinstance(step, dg.AssetsDefinition) for key in step.keys}
    ruled = ruled_tables(workspace, store)
    checked = landed | ruled
    model_keys: dict[tuple[str, str], dg.AssetKey] = {}
    for source in (DbtSource(workspace, store, name) for name, s in config.sources.items() if s.project_dir):
        try:
            manifest = source.manifest()
        except InputError as error:
            # Its harvest fails with the same message. The other sources should still run.
            _log.warning("The models of %s are left out of the graph. %s", source.name, error)
            continue
        (build, *exposures), locate = project_assets(workspace, store, source, manifest)
        locators.append(locate)
        assets += [build, *exposures]
        specs = build.specs if isinstance(build, dg.AssetsDefinition) else ()
        model_keys |= {(source.name, spec.metadata[UNIQUE_ID]): spec.key for spec in specs}
        checked |= source.tables_read(manifest)
    for table in sorted(checked):
        built_by = model_keys.get(models[table]) if table in models else None
        assets += table_assets(
            workspace, store, table, is_landed=table in landed, is_ruled=table in ruled, built_by=built_by
        )
    publishers = {
        published_node(store.home, table, name): golden_key(name)
        for name in config.entities
        for table in PUBLISHED_SOURCES
    }
    assets += quality_assets(workspace, store, checked, {*built, *publishers.values(), *model_keys.values()})

    runnable = [asset for asset in assets if isinstance(asset, dg.AssetsDefinition)]
    holds = Holds(store, runnable, checked, locators, publishers)
    return dg.Definitions(
        assets=assets,
        jobs=[jobs.everything, jobs.refresh, jobs.snapshot],
        schedules=[jobs.daily_refresh(config.automation), jobs.daily_snapshot],
        sensors=[
            schema_changes_sensor(workspace, store, sorted(checked)),
            catalog_changes_sensor(workspace, store, sorted(checked)),
            data_changes_sensor(workspace, store, sorted(landed), runnable, holds),
            steward_decisions_sensor(workspace, store, runnable),
            passing_time_sensor(workspace, store),
            ledger_checkpoints_sensor(store),
            dead_runs_sensor(store),
            *([notifications_sensor(workspace, store)] if config.notify else []),
        ],
        resources={"holds": after_erasures(workspace, store, holds)},
        loggers={"console": dg.colored_console_logger, "progress": progress_logger},
        executor=exact_executor(store),
    )


@dg.definitions
def defs() -> dg.Definitions:
    """What `dagster dev` loads: the workspace, or the demo where there is no assay.yaml."""
    if os.environ.get("ASSAY_CONFIG") or config_path().exists():
        return build_definitions(Workspace.load())

    from metadata_assets.demo.company import DEFAULT_FOLDER, demo_workspace

    return build_definitions(demo_workspace(Path(DEFAULT_FOLDER)))
