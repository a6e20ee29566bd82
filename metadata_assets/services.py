"""Starts Dagster's UI and daemon and Assay's API: all together, or one of Dagster's programs alone."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

from filelock import Timeout

from metadata_assets.access.sessions import Identity
from metadata_assets.assets.instance import prepare_instance
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.dbt_sources import with_models_as_tables
from metadata_assets.hub.project import hub_project
from metadata_assets.store.database import Store
from metadata_assets.web.invitation import browsable_url, invitation
from metadata_assets.web.listening import listen, url_of

_GRACE_SECONDS = 30
_LOCK = "services"
_PROGRAMS = {"daemon": "dagster._daemon", "webserver": "dagster_webserver"}


class Address(NamedTuple):
    host: str
    port: int


def run_services(
    workspace: Workspace, ui: Address, api: Address, link_for: Identity | None, tell: Callable[[str], None]
) -> int:
    """Returns the exit code: 0 when asked to stop, 1 when Dagster or the API stopped by itself."""
    store = Store(workspace.home)
    try:
        with store.lock(_LOCK).acquire(timeout=0):
            with listen(*ui, "--port"), listen(*api, "--api-port"):
                pass
            return _supervise(workspace, store, ui, api, link_for, tell)
    except Timeout:
        raise _already_running(workspace) from None


def become_dagster(workspace: Workspace, arguments: Sequence[str]) -> NoReturn:
    """Gives this process over to Dagster, so that a container's signals and exit code are Dagster's own."""
    store = Store(workspace.home)  # Refuses a home that is not the store's, before anything is written there.
    if list(arguments[:2]) == ["daemon", "run"]:
        descriptor = os.open(store.lock(_LOCK).path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise _already_running(workspace) from None
        os.set_inheritable(descriptor, True)
    os.chdir(prepare_instance(workspace))
    first, *rest = arguments
    module = [_PROGRAMS[first], *rest] if first in _PROGRAMS else ["dagster", *arguments]
    os.execve(sys.executable, [sys.executable, "-P", "-m", *module], os.environ | workspace.environment())


def _already_running(workspace: Workspace) -> InputError:
    return InputError(
        f"`assay up` or Dagster's daemon is already running for {workspace.home}. Stop that one first."
    )


def _supervise(
    workspace: Workspace,
    store: Store,
    ui: Address,
    api: Address,
    link_for: Identity | None,
    tell: Callable[[str], None],
) -> int:
    tell("Loading the asset graph")
    # So that a mistake in a dbt model is told here, and not deep in Dagster's log.
    hub_project(with_models_as_tables(workspace, store)[0], store)
    folder = prepare_instance(workspace)

    stop_requests: list[int] = []
    # A handler also undoes the ignored SIGINT that a script's `&` hands down, which Dagster would copy.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: stop_requests.append(received))
    log_path = workspace.home / "dagster.log"
    with log_path.open("w") as log, ExitStack() as running:
        serve = ["metadata_assets.cli", "serve", "--host", api.host, "--port", str(api.port)]
        variables = {"ASSAY_DAGSTER_URL": browsable_url(*ui)} | dict(os.environ) | workspace.environment()
        server = running.enter_context(_process(serve, variables, Path.cwd()))
        dev = ["dagster", "dev", "-w", str(folder / "workspace.yaml"), "-h", ui.host, "-p", str(ui.port)]
        dagster = running.enter_context(_process(dev, variables, folder, log))
        is_ready = False
        while not stop_requests and dagster.poll() is None and server.poll() is None:
            if not is_ready and (is_ready := _is_listening(ui)):
                tell(f"Dagster is at {url_of(*ui)} and logs to {log_path}. Ctrl-C stops it.")
            if link_for and _is_listening(api):
                tell(running.enter_context(invitation(store, workspace, *api, link_for)))
                link_for = None
            time.sleep(0.2)
        failure = "The API stopped." if dagster.poll() is None else f"Dagster stopped. See {log_path}."
        tell("Stopping" if stop_requests else failure)
    return 0 if stop_requests else 1


@contextmanager
def _process(
    module: list[str], variables: dict[str, str], folder: Path, log: IO[str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", *module],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Asks first. Whatever is left of its process group then goes too."""
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    with suppress(ProcessLookupError):
        for number, seconds in ((signal.SIGTERM, 10), (signal.SIGKILL, 1)):
            os.killpg(process.pid, number)
            for _ in range(seconds * 10):
                time.sleep(0.1)
                process.poll()
                os.killpg(process.pid, 0)


def _is_listening(address: Address) -> bool:
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False
