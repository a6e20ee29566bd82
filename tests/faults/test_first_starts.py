"""Whichever commands are first to start in a workspace, one at a time makes Dagster's tables."""

import os
import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa

from metadata_assets import services
from metadata_assets.keeping.locks import held_locks

pytestmark = pytest.mark.slow
MEETING = """
from metadata_assets import launch, services
from metadata_assets.config.workspace import Workspace
workspace, prepare = Workspace.load(), launch.prepare_instance
launch.prepare_instance = services.prepare_instance = lambda found: (input("ready\\n"), prepare(found))[1]
"""
RUN = MEETING + "raise SystemExit(launch.run_assets(workspace, ['harvest/hr']).exit_code)"
DAGSTER = MEETING + "services.become_dagster(workspace, ['run', 'list'])"


def test_first_starts_at_the_same_instant_all_succeed(company):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", script], cwd=company.folder.path, **pipes)
        for script in (RUN, RUN, DAGSTER)
    ]
    for process in processes:
        assert "ready\n" in process.stdout
    for process in processes:
        print(file=process.stdin, flush=True)
    said = [process.communicate(timeout=600)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], said


class HandedOverError(Exception):
    """Where another program would have started."""


def up(workspace):
    anywhere = services.Address("127.0.0.1", 0)
    services.run_services(workspace, anywhere, anywhere, None, print)


def dagster(workspace):
    services.become_dagster(workspace, ["webserver"])


@pytest.mark.parametrize("start", [up, dagster])
def test_the_tables_are_made_under_the_lock_before_dagster_starts(start, store, company, monkeypatch):
    workspace, is_locked = company.folder.workspace, {}

    def note(table, *_, **__):
        is_locked[table.name] = "dagster-tables" in held_locks(workspace.home)

    def hand_over(*_):
        raise HandedOverError

    monkeypatch.chdir(company.folder.path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "execve", hand_over)
    monkeypatch.setattr(services, "_process", hand_over)
    monkeypatch.setattr(services, "hub_project", lambda *_: None)  # dbt takes seconds to parse it.
    sa.event.listen(sa.Table, "after_create", note)
    try:
        with pytest.raises(HandedOverError):
            start(workspace)
    finally:
        sa.event.remove(sa.Table, "after_create", note)
    assert is_locked.keys() >= {"runs", "event_logs", "job_ticks"} and all(is_locked.values())
    assert held_locks(workspace.home) == []
