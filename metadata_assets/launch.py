"""Runs the asset graph through Dagster in this process, and reports how it went."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from metadata_assets.assets import jobs
from metadata_assets.assets.conventions import (
    BAD_INPUT,
    CATALOG_KEY,
    CONFIRM_SHRINK_TAG,
    RETRAIN_TAG,
)
from metadata_assets.assets.event_log import event_log_settings
from metadata_assets.assets.holds import HELD
from metadata_assets.assets.instance import prepare_instance
from metadata_assets.assets.progress import PROGRESS
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.workspace import Workspace
from metadata_assets.definitions import build_definitions
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.evidence.notary import try_to_sign
from metadata_assets.store.database import Store, database_url

# The default manager mirrors all output to the terminal, where it would bury the progress lines.
_NO_COMPUTE_LOGS = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


@dataclass
class RunReport:
    run_id: str = ""
    succeeded: bool = False
    built: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each asset's counts."""
    checks_passed: int = 0
    failed_checks: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    not_built: list[str] = field(default_factory=list)
    bad_input: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        if self.succeeded:
            return 0
        return 2 if self.bad_input and not self.failed_checks else 1


class _Listener(logging.Handler):
    def __init__(self, report: RunReport, on_built: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__()
        self._report, self._on_built = report, on_built

    def emit(self, record: logging.LogRecord) -> None:
        event: dg.DagsterEvent | None = getattr(record, "dagster_event", None)
        if event is None:
            if record.levelno == logging.WARNING:
                message = vars(record)["dagster_meta"]["orig_message"]
                # dagster-dbt says this of every test of a source, even one that passes.
                if not message.startswith("Logging an `AssetObservation`"):
                    self._report.warnings.append(message)
        elif event.is_step_materialization:
            built = event.materialization
            counts = {
                name.removeprefix("dagster/").replace("row_count", "rows"): value.value
                for name, value in built.metadata.items()
                if isinstance(value, dg.IntMetadataValue)
            }
            self._report.built[built.asset_key.to_user_string()] = counts
            self._on_built(built.asset_key.to_user_string(), counts)
        elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
            self._note_check(event)
        elif event.is_step_failure:
            self._note_failure(event)

    def _note_check(self, event: dg.DagsterEvent) -> None:
        result = event.asset_check_evaluation_data
        if result.passed:
            self._report.checks_passed += 1
            return
        rows = result.metadata.get("dagster_dbt/failed_row_count")
        detail = result.description or (
            f"{rows.value} rows fail." if rows and rows.value else "See dbt's message."
        )
        is_error = result.severity == dg.AssetCheckSeverity.ERROR
        lines = self._report.failed_checks if is_error else self._report.warnings
        # The catalog's drift check says again what a table's has said.
        if result.asset_key != CATALOG_KEY or not any(line.endswith(f": {detail}") for line in lines):
            lines.append(f"{result.check_name} on {result.asset_key.to_user_string()}: {detail}")

    def _note_failure(self, event: dg.DagsterEvent) -> None:
        failure = event.step_failure_data
        stated, error = failure.user_failure_data, failure.error
        if stated and HELD in stated.metadata:
            self._report.held += (stated.description or "").splitlines()
        elif stated and BAD_INPUT in stated.metadata:
            if stated.description not in self._report.bad_input:
                self._report.bad_input.append(stated.description or "")
        elif error and error.cls_name != "DagsterAssetCheckFailedError":
            self._report.errors.append(f"{event.step_key}: {(error.cause or error).message.strip()}")


@cache
def _definitions(config: str, home: str) -> dg.Definitions:
    return build_definitions(Workspace.load(Path(config), Path(home)))


def load_job(config: str, home: str) -> dg.JobDefinition:
    """Dagster rebuilds the job by calling this."""
    return _definitions(config, home).resolve_job_def(jobs.everything.name)


def run_assets(
    workspace: Workspace,
    selections: Sequence[str] = (),
    on_built: Callable[[str, dict[str, Any]], None] = lambda *_: None,
    *,
    retrain: bool = False,
    confirm_shrink: bool = False,
) -> RunReport:
    if not workspace.config.sources and _is_catalog_empty(workspace):
        raise InputError(
            f"{workspace.document.where('sources')}: there are no sources yet. Add one under `sources`, "
            "or bring in events with `assay ingest`."
        )
    os.environ.update(workspace.environment())
    place = {"config": str(workspace.document.path), "home": str(workspace.home)}
    _definitions.cache_clear()
    definitions = _definitions(*place.values())
    keys = _selected(definitions, selections)
    job = dg.build_reconstructable_job(__name__, load_job.__name__, reconstructable_kwargs=place)

    flags = {RETRAIN_TAG: retrain, CONFIRM_SHRINK_TAG: confirm_shrink}
    tags = {tag: "true" for tag, is_set in flags.items() if is_set}
    if any(definitions.resolve_asset_graph().get(key).is_partitioned for key in keys):
        tags["dagster/partition"] = datetime.now(UTC).date().isoformat()

    report = RunReport()
    listener = _Listener(report, on_built)
    dagster_home = prepare_instance(workspace)
    overrides = _NO_COMPUTE_LOGS | ({} if database_url() else event_log_settings(dagster_home))
    PROGRESS.addHandler(listener)
    try:
        with (
            dg.DagsterInstance.local_temp(str(dagster_home), overrides) as instance,
            (workspace.home / "last-run.log").open("w") as log,
            redirect_stdout(log),
            dg.execute_job(
                job,
                instance,
                run_config={"loggers": {"progress": {}}},
                tags=tags,
                asset_selection=keys,
            ) as result,
        ):
            report.run_id, report.succeeded = result.run_id, result.success
    finally:
        PROGRESS.removeHandler(listener)
    report.not_built = [name for key in keys if (name := key.to_user_string()) not in report.built]
    warning = try_to_sign(Store(workspace.home), datetime.now(UTC))
    if warning and warning not in report.warnings:
        report.warnings.append(warning)
    return report


def _is_catalog_empty(workspace: Workspace) -> bool:
    with Store(workspace.home).read() as connection:
        return Graph(connection).first_known_at() is None


def _selected(definitions: dg.Definitions, selections: Sequence[str]) -> list[dg.AssetKey]:
    graph = definitions.resolve_asset_graph()
    runnable = graph.materializable_asset_keys
    keys = set() if selections else set(runnable)
    for text in selections:
        try:
            with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
                found = dg.AssetSelection.from_string(_in_current_syntax(text)).resolve(graph) & runnable
        except Exception:  # Dagster's parser raises several kinds of error, some of them plain.
            found = set()
        if not found:
            choices = [key.to_user_string() for key in runnable] + [
                f"group:{g}" for g in graph.all_group_names
            ]
            raise InputError(f'--select "{text}" matches no asset. {did_you_mean(text.strip("+*"), choices)}')
        keys |= found
    return sorted(keys)


def _in_current_syntax(text: str) -> str:
    """Before a bare key Dagster reads `+` as one step upstream. Everywhere else, as in dbt, it means all."""
    return re.sub(r"^(\+?)(\w[\w/*]*/[\w*]+)(\+?)$", r'\1key:"\2"\3', text.strip())
