"""Dagster's own storage and settings, kept inside Assay's home."""

import os
from pathlib import Path
from typing import Any

import yaml

from metadata_assets.store.database import database_url
from metadata_assets.store.files import replacing

_URL_VARIABLE = "ASSAY_DAGSTER_DATABASE_URL"
SETTINGS: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 2}, "pools": {"granularity": "run", "default_limit": 1}},
}


def prepare_instance(home: Path) -> Path:
    """Writes dagster.yaml, sets the variables that it needs, and returns its folder.

    It is written at each start because YAML alone cannot choose between SQLite and PostgreSQL.
    """
    folder = home / "dagster"
    settings = dict(SETTINGS)
    if url := database_url():
        os.environ[_URL_VARIABLE] = url.render_as_string(hide_password=False)
        settings["storage"] = {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}
    with replacing(folder / "dagster.yaml") as scratch:
        scratch.write_text("# Written by Assay at each start.\n" + yaml.safe_dump(settings))
    os.environ["DAGSTER_HOME"] = str(folder)
    return folder
