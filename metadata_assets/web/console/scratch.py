"""Folders for one person's uploads and tasks. They lie under `work`, which an erasure deletes."""

import json
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from fastapi import HTTPException

from metadata_assets.access.guard import Guard
from metadata_assets.store.database import Store
from metadata_assets.store.locks import Lock

# No entity, whose steps lie beside it, can have a hyphen in its name.
_AREA = "console-scratch"
_OWNER = "owner.json"
_KEPT_SECONDS = 24 * 3600


def scratch_area(store: Store) -> Path:
    return store.home / "work" / _AREA


def scratch_lock(store: Store) -> Lock:
    """An erasure holds it while it deletes the area."""
    return store.entity_lock(_AREA)


def new_folder(guard: Guard, kind: str) -> tuple[str, Path]:
    """With its id."""
    folder = scratch_area(guard.store) / f"{kind}-{(name := uuid4().hex)}"
    with scratch_lock(guard.store):
        folder.mkdir(mode=0o700, parents=True)
        (folder / _OWNER).write_text(json.dumps(guard.caller))
    return name, folder


def own_folder(guard: Guard, kind: str, name: str) -> Path:
    """The grants must be the same too, since what it holds was masked to them."""
    folder = scratch_area(guard.store) / f"{kind}-{name}"
    with suppress(FileNotFoundError):
        if re.fullmatch("[0-9a-f]{32}", name) and (folder / _OWNER).read_text() == json.dumps(guard.caller):
            return folder
    raise HTTPException(404, f"You have no such {kind}. Each is kept for a day, or until somebody is erased.")


def clear_old(store: Store) -> None:
    for folder in scratch_area(store).glob("*/"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                with scratch_lock(store):
                    shutil.rmtree(folder)
