"""Reports the models that dbt could not build, so that `trace` and the controls know of them."""

from pathlib import Path

from metadata_assets.catalog.facts import Job
from metadata_assets.catalog.runs import FAILED, last_finished_runs
from metadata_assets.catalog.witnesses import OWN_JOBS
from metadata_assets.harvest.dbt import model_label
from metadata_assets.harvest.dbt_artifacts import read_artifact
from metadata_assets.harvest.emitter import Emitter
from metadata_assets.store.database import Store

_BUILT = ("model.", "seed.", "snapshot.")


def report_failures(store: Store, source: str, target: Path) -> None:
    """A success is reported only where it ends a failure: a project may build thousands of models an hour."""
    run = read_artifact(target, "run_results.json") or {}
    # If dbt stopped early, the file is still that of the harvest's `dbt compile`.
    results = run["results"] if run.get("args", {}).get("which") == "build" else ()
    states = {
        model_label(source, result["unique_id"]): result["status"]
        for result in results
        if result["unique_id"].startswith(_BUILT)
    }
    with store.read() as connection:
        before = last_finished_runs(connection, [Job(OWN_JOBS, label) for label in states], None)
    emitter = Emitter(store)
    for (label, status), last in zip(states.items(), before, strict=True):
        if status in ("error", "partial success"):
            emitter.report_end(label, has_failed=True)
        elif status == "success" and last and last.state in FAILED:
            emitter.report_end(label, has_failed=False)
