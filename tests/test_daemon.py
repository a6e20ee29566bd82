"""Sensors, backfills and the UI, under a real Dagster daemon."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from metadata_assets.catalog.facts import Column, Dataset, Node
from metadata_assets.catalog.history import Witness
from metadata_assets.keeping.locks import held_locks
from metadata_assets.mastering.publication import latest_publication
from tests.support.faults import kill
from tests.support.postgres import free_port
from tests.support.services import REPOSITORY, eventually, running
from tests.support.workspaces import ASSAY

pytestmark = pytest.mark.slow
REPOSITORY_ROOT = Path(__file__).parents[1]
PEOPLE = "1,Ada Quillfoot\n2,Bo Inkwick\n"


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [link.parent.name] if link.readlink().is_relative_to(folder) else []
    return found


@contextmanager
def matching(folder):
    """Yields the process of an `assay run` that has started, and its run's id."""
    earlier = set(held_locks(home := folder.path / ".assay"))
    command = [ASSAY, "run", "--select", "match/person"]
    with subprocess.Popen(command, cwd=folder.path, start_new_session=True) as process:
        try:
            (lock,) = eventually(lambda: [n for n in set(held_locks(home)) - earlier if n.startswith("run-")])
            yield process, lock.removeprefix("run-")
        finally:
            kill(process)


def status(dagster, run_id):
    query = "query($id: ID!) {runOrError(runId: $id) {... on Run {status}}}"
    return dagster.ask(query, id=run_id)["runOrError"]["status"]


def skip_reasons(dagster, sensor):
    query = """query($sensor: SensorSelector!) {sensorOrError(sensorSelector: $sensor) {
        ... on Sensor {sensorState {ticks {skipReason}}}}}"""
    found = dagster.ask(query, sensor=REPOSITORY | {"sensorName": sensor})
    return [tick["skipReason"] for tick in found["sensorOrError"]["sensorState"]["ticks"]]


def test_sensors_launch_only_what_changed_and_survive_a_restart(folder):
    folder.write("people.csv", f"id,name\n{PEOPLE}")
    folder.write("other.csv", "a\n1\n")
    folder.write(
        "assay.yaml",
        """
        sources: {crm: {path: people.csv}, other: {path: other.csv}}
        entities: {person: {tables: [{table: crm.people, id: id, fields: {name: name}}]}}
        automation: {schema_poll_seconds: 5, data_poll_seconds: 5, daily_hour_utc: NOT_NOW}
        """.replace("NOT_NOW", str((datetime.now(UTC).hour + 12) % 24)),
    )
    folder.assay("run")
    published = latest_publication(folder.store, "person")

    with ExitStack() as started:
        # Two runs wait for this lock, and one is killed there. Unless it is failed, the hub stays its own.
        waiting = started.enter_context(ExitStack())
        waiting.enter_context(folder.store.lock("entity-person"))
        with matching(folder) as (_, killed):
            process, living = started.enter_context(matching(folder))

        dagster = started.enter_context(running([ASSAY, "up"], folder.path))
        for sensor in ("schema_changes", "data_changes"):
            dagster.wait_for_ticks(sensor)
            assert dagster.runs(sensor) == []
        assert "already running" in folder.assay("up", "--port", str(free_port()), exits=2).stderr
        assert httpx.get(f"{dagster.api_url}/healthz", trust_env=False).json() == {"status": "ok"}

        eventually(lambda: "Runs found dead: 1." in skip_reasons(dagster, "dead_runs"))
        assert (status(dagster, killed), status(dagster, living)) == ("FAILURE", "STARTED")
        waiting.close()
        assert (process.wait(300), status(dagster, living)) == (0, "SUCCESS")

        folder.write("people.csv", f"id,full_name\n{PEOPLE}3,Cy Ottershaw\n")
        assert dagster.finished_run("schema_changes", 1) == {
            "status": "FAILURE",
            "assetSelection": [{"path": ["harvest", "crm"]}, {"path": ["lineage", "crm"]}],
            "assetCheckSelection": [{"assetKey": {"path": ["tables", "crm", "people"]}}],
        }
        assert folder.json("drift", "--no-harvest", exits=1)["changes"][0]["new_name"] == "full_name"
        dagster.wait_for_ticks("data_changes")
        eventually(lambda: all(run["status"] == "FAILURE" for run in dagster.runs("data_changes")))
        assert latest_publication(folder.store, "person") == published
    assert dagster.process.returncode == 0
    assert processes_in(folder.path) == []

    with running([ASSAY, "up"], folder.path, stop_with=signal.SIGTERM) as dagster:
        dagster.wait_for_ticks("schema_changes")
        assert len(dagster.runs("schema_changes")) == 1

        earlier = len(dagster.runs("data_changes"))
        folder.write("people.csv", f"id,name\n{PEOPLE}3,Cy Ottershaw\n")
        assert dagster.finished_run("schema_changes", 2)["status"] == "SUCCESS"
        assert dagster.finished_run("data_changes", earlier + 1)["status"] == "SUCCESS"
        assert latest_publication(folder.store, "person").read("golden").height == 3

        folder.assay("review", "link", "crm.people:1", "crm.people:3")
        assert dagster.finished_run("steward_decisions", 1)["status"] == "SUCCESS"
        assert latest_publication(folder.store, "person").read("golden").height == 2
    assert (dagster.process.returncode, processes_in(folder.path)) == (0, [])


def test_a_backfill_on_postgres_shows_each_day_as_it_was(folder, new_postgres, monkeypatch):
    monkeypatch.setenv("ASSAY_DATABASE_URL", new_postgres().url)
    folder.write("other.csv", "today\n1\n")
    folder.write("assay.yaml", "sources: {other: {path: other.csv}}")
    days = {name: datetime.now(UTC) - timedelta(ago) for name, ago in (("oldest", 4), ("older", 3))}
    with folder.store.write() as connection:
        for name, at in days.items():
            table = Dataset("other.other", "csv", (Column(name),))
            Witness(connection, "harvest:other").observe(
                Node("file", str(folder.path / "other.csv")), table, at
            )
    folder.harvest()

    with running([ASSAY, "up"], folder.path) as dagster:
        launched = dagster.ask(
            """mutation($days: [String!]) {launchPartitionBackfill(backfillParams: {partitionNames: $days,
                assetSelection: [{path: ["catalog", "snapshot"]}]}) {
                ... on LaunchBackfillSuccess {backfillId}}}""",
            days=[str(at.date()) for at in days.values()],
        )["launchPartitionBackfill"]
        query = """query($id: String!) {partitionBackfillOrError(backfillId: $id) {
            ... on PartitionBackfill {status}}}"""

        def outcome():
            status = dagster.ask(query, id=launched["backfillId"])["partitionBackfillOrError"]["status"]
            return status != "REQUESTED" and status

        assert eventually(outcome) == "COMPLETED_SUCCESS"
    for name, at in days.items():
        columns = pl.read_parquet(folder.path / f".assay/snapshots/day={at.date()}/columns.parquet")
        assert list(columns["column"]) == [name]


def test_dagster_dev_in_a_checkout_shows_the_demo_in_a_browser(folder):
    if not (browser_path := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium was not found on PATH.")
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(REPOSITORY_ROOT / name, folder.path)
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]

    with running(command, folder.path) as dagster, sync_playwright() as playwright:
        assert {"harvest/finance", "golden/vendor", "hub/watched_payments"} <= set(dagster.assets())
        page = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page()
        page.route(lambda url: not url.startswith(dagster.url), lambda route: route.abort())
        page.goto(f"{dagster.url}/assets/hub/watched_payments")
        expect(page.get_by_text("paid in a country on the watch list").first).to_be_visible(timeout=120_000)
