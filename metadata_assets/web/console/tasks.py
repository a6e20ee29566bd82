"""Long work, in a process of its own, so that it holds no request and cannot take the server down.

The process inherits a lock, which the system frees when it ends. A task with no outcome and a free lock was
interrupted, whatever killed it.
"""

import fcntl
import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse

from metadata_assets.access.guard import Guard
from metadata_assets.errors import InputError
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing
from metadata_assets.web.bodies import json_reply
from metadata_assets.web.console.rendering import wants_json
from metadata_assets.web.console.scratch import new_folder, scratch_area, scratch_lock
from metadata_assets.web.console.visits import Visit

Arguments = ParamSpec("Arguments")
KIND = "task"
MOST_AT_ONCE = 4
_STATE, _LOCK, _FILES = "state.json", "running.lock", "files"


@dataclass(frozen=True)
class Outcome:
    summary: str
    links: Sequence[tuple[str, str]] = ()
    """Each a label and an address in the console. The first is the next step."""
    download: str | None = None
    """The name of a file that the task wrote in `Work.folder`."""
    warnings: Sequence[str] = ()
    is_success: bool = True
    leads_on: bool = False
    """Whether the task's page goes on to the first link by itself."""


@dataclass
class Work:
    """What a task's function is given."""

    guard: Guard
    _task_folder: Path
    _state: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self._task_folder / _FILES

    def tell(self, step: str) -> None:
        """Says on the task's page what it is doing now."""
        self.note(steps=[*self._state["steps"], step])

    def note(self, **changed: object) -> None:
        self._state |= changed
        with scratch_lock(self.guard.store):
            if self._task_folder.is_dir():  # What an erasure has deleted must not come back.
                with replacing(self._task_folder / _STATE) as scratch:
                    scratch.write_text(json.dumps(self._state))


def start(
    visit: Visit,
    title: str,
    function: Callable[Concatenate[Work, Arguments], Outcome],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Response:
    """The function and its arguments are pickled. An InputError that it raises is shown as its outcome."""
    guard, home = visit.guard, visit.guard.store.home
    state: dict[str, Any] = {
        "title": title,
        "started_at": visit.now.isoformat(),
        "steps": [],
        "ended_at": None,
        "outcome": None,
    }
    settings = guard.workspace.environment() if guard.workspace else {}
    with scratch_lock(guard.store):
        if sum(map(_is_running, scratch_area(guard.store).glob(f"{KIND}-*"))) >= MOST_AT_ONCE:
            raise HTTPException(429, f"{MOST_AT_ONCE} tasks are running. Try again when one has ended.")
        name, folder = new_folder(guard, KIND)
        order = pickle.dumps((home, guard.workspace, guard.caller, folder, state, function, args, kwargs))
        (folder / _FILES).mkdir()
        (folder / _STATE).write_text(json.dumps(state))
        with (folder / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = subprocess.Popen(
                # Without -P, a file in the workspace could stand in for a module.
                [sys.executable, "-P", "-c", f"from {__name__} import perform; perform()"],
                stdin=subprocess.PIPE,
                env={**os.environ, **settings, "ASSAY_HOME": str(home)},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
    threading.Thread(target=process.communicate, args=(order,), daemon=True).start()
    location = f"/tasks/{name}"
    return (
        json_reply({"location": location}) if wants_json(visit.request) else RedirectResponse(location, 303)
    )


def perform() -> None:
    """The task's own process, which reads its order from the server."""
    home, workspace, caller, folder, state, function, args, kwargs = pickle.load(sys.stdin.buffer)
    work = Work(Guard(Store(home), workspace, caller), folder, state)
    try:
        outcome = function(work, *args, **kwargs)
    except InputError as error:
        outcome = Outcome(str(error), is_success=False)
    except Exception:
        logging.getLogger(__name__).exception("A task failed.")
        outcome = Outcome(
            "Something went wrong in Assay. The server's log has the details.", is_success=False
        )
    work.note(outcome=asdict(outcome), ended_at=datetime.now(UTC).isoformat())


def progress(folder: Path) -> dict[str, Any]:
    # In this order, or a task that ends in between would seem interrupted.
    is_running = _is_running(folder)
    task: dict[str, Any] = json.loads((folder / _STATE).read_text())
    if task["outcome"]:
        return task | {"state": "succeeded" if task["outcome"]["is_success"] else "failed"}
    return task | {"state": "running" if is_running else "interrupted"}


def download_of(folder: Path) -> Path:
    if not (name := (progress(folder)["outcome"] or {}).get("download")):
        raise HTTPException(404, "This task has nothing to download.")
    return folder / _FILES / str(name)


def _is_running(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
