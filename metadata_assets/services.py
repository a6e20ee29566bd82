"""Keeps Dagster's UI and daemon running, and stops them cleanly."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import yaml
from filelock import Timeout

from metadata_assets.assets.instance import prepare_instance
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.dbt_sources import with_models_as_tables
from metadata_assets.hub.project import hub_project
from metadata_assets.store.database import Store

_GRACE_SECONDS = 30
_LOCATION = {"module_name": "metadata_assets.definitions", "attribute": "defs", "location_name": "assay"}


def run_services(workspace: Workspace, host: str, port: int, tell: Callable[[str], None]) -> int:
    """Returns the exit code: 0 when asked to stop, 1 when Dagster stopped by itself."""
    _require_free(host, port)
    store = Store(workspace.home)
    try:
        with store.lock("services").acquire(timeout=0):
            return _supervise(workspace, store, host, port, tell)
    except Timeout:
        raise InputError(
            f"`assay up` is already running for {workspace.home}. Stop that one first."
        ) from None


def _supervise(workspace: Workspace, store: Store, host: str, port: int, tell: Callable[[str], None]) -> int:
    tell("Loading the asset graph")
    # So that a mistake in a dbt model is told here, and not deep in Dagster's log.
    hub_project(with_models_as_tables(workspace, store)[0], store)
    folder = prepare_instance(workspace.home)
    locations = folder / "workspace.yaml"
    locations.write_text(yaml.safe_dump({"load_from": [{"python_module": _LOCATION}]}))

    stop_requests: list[int] = []
    # A handler also undoes the ignored SIGINT that a script's `&` hands down, which Dagster would copy.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: stop_requests.append(received))
    log_path = workspace.home / "dagster.log"
    with log_path.open("w") as log:
        dagster = subprocess.Popen(
            [sys.executable, "-m", "dagster", "dev", "-w", str(locations), "-h", host, "-p", str(port)],
            cwd=folder,
            env=os.environ | workspace.environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        is_ready = False
        while not stop_requests and dagster.poll() is None:
            if not is_ready and (is_ready := _is_listening(host, port)):
                tell(f"Dagster is at http://{host}:{port} and logs to {log_path}. Ctrl-C stops it.")
            time.sleep(0.2)
    finally:
        tell("Stopping" if stop_requests else f"Dagster stopped. See {log_path}.")
        _stop(dagster)
    return 0 if stop_requests else 1


def _stop(dagster: subprocess.Popen[bytes]) -> None:
    """Asks first. Whatever is left of its process group then goes too."""
    dagster.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        dagster.wait(_GRACE_SECONDS)
    with suppress(ProcessLookupError):
        for number, seconds in ((signal.SIGTERM, 10), (signal.SIGKILL, 1)):
            os.killpg(dagster.pid, number)
            for _ in range(seconds * 10):
                time.sleep(0.1)
                dagster.poll()
                os.killpg(dagster.pid, 0)


def _is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from None
