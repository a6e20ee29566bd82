"""Dagster's own storage and settings, kept inside Assay's home."""

import os
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.instance.config import dagster_instance_config

from metadata_assets import extras
from metadata_assets.config.document import require_modest_anchors
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.store.database import Store, database_url
from metadata_assets.store.files import replacing

# Not dagster.yaml, which beside assay.yaml may belong to another Dagster project.
OWN_SETTINGS = "assay.dagster.yaml"
SETTINGS: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 2}, "pools": {"granularity": "run", "default_limit": 1}},
    # For a run that is killed before it has started. The sensor `dead_runs` sees to the others.
    "run_monitoring": {"enabled": True, "start_timeout_seconds": 600},
}
_URL_VARIABLE = "ASSAY_DAGSTER_DATABASE_URL"
_STORAGE = ("storage", "run_storage", "event_log_storage", "schedule_storage")
_LOCATION = {"module_name": "metadata_assets.definitions", "attribute": "defs", "location_name": "assay"}


def instance_folder(home: Path) -> Path:
    return home / "dagster"


def prepare_instance(workspace: Workspace) -> Path:
    """Readies the folder that it returns, and this process's variables, for any of Dagster's programs."""
    folder = instance_folder(workspace.home)
    _write_settings(folder, workspace.root / OWN_SETTINGS)
    os.environ["DAGSTER_HOME"] = str(folder)
    # Dagster makes its tables when it finds none, and two processes that do so at once spoil them.
    with Store(workspace.home).lock("dagster-tables"):
        dg.DagsterInstance.from_config(str(folder)).dispose()
    return folder


def _write_settings(folder: Path, own_path: Path) -> None:
    """At each start, because YAML alone cannot choose between SQLite and PostgreSQL."""
    settings = _merged(SETTINGS, own := _own_settings(own_path))
    if url := database_url():
        os.environ[_URL_VARIABLE] = url.render_as_string(hide_password=False)
        settings["storage"] = {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}
    heading = (
        f"# Written by Assay at each start. Put your own settings in {OWN_SETTINGS}, beside assay.yaml.\n"
    )
    with replacing(folder / "dagster.yaml") as scratch:
        scratch.write_text(heading + yaml.safe_dump(settings))
        if own:
            _require_valid(scratch, own_path)
    with replacing(folder / "workspace.yaml") as scratch:
        scratch.write_text(yaml.safe_dump({"load_from": [{"python_module": _LOCATION}]}))


def _own_settings(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        require_modest_anchors(yaml.compose(content, yaml.SafeLoader), path)
        own = yaml.safe_load(content) or {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check its rights.") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply, or an anchor contains itself.") from None
    except (yaml.YAMLError, ValueError) as error:
        line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line}: is not valid YAML. Check its quotes and indentation.") from None
    if not isinstance(own, dict):
        raise InputError(f"{path}: must hold the keys of a dagster.yaml, such as `run_launcher:`.")
    if taken := [key for key in _STORAGE if key in own]:
        raise InputError(
            f"{path}: `{taken[0]}` is Assay's to set, since the console reads Dagster's runs and an erasure "
            "clears them. Take it out, and set ASSAY_DATABASE_URL for PostgreSQL."
        )
    launcher = own.get("run_launcher")
    if isinstance(launcher, dict) and str(launcher.get("module")).startswith("dagster_k8s"):
        extras.require("kubernetes", f"{path}: this run launcher")
        if not database_url():
            raise InputError(f"{path}: runs in pods cannot share SQLite. Set ASSAY_DATABASE_URL.")
    return own


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A null takes a key out."""
    merged = dict(base)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def _require_valid(written: Path, own: Path) -> None:
    try:
        dagster_instance_config(str(written.parent), written.name)
    except Exception as error:  # Dagster's checks raise several kinds.
        problems = error.errors if isinstance(error, dg.DagsterInvalidConfigError) else None
        reason = problems[0].message.partition(" Expected: ")[0] if problems else error
        raise InputError(f"{own}: Dagster refuses these settings: {reason}") from None
