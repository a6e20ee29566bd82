"""Dagster sensors, one a file. A wheel holds them here; a checkout keeps them in the top-level `sensors/`."""

from pathlib import Path

if not (Path(__file__).parent / "schema_changes.py").exists():
    __path__.append(str(Path(__file__).parents[2] / "sensors"))
