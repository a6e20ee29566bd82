"""The paths that Delta tables can live at."""

import re
from pathlib import Path

from metadata_assets.errors import InputError


def table_path(home: Path, table: str, entity: str) -> Path:
    return home / "published" / table / entity


def require_plain_path(path: Path, cure: str) -> None:
    """deltalake crashes on these characters. At a bracket, Dagster also skips its settings file."""
    if found := re.search(r"[\[\]|\\]|%[0-9A-Fa-f]{2}", path.as_posix()):
        raise InputError(f'{path}: Delta tables cannot live under a path with "{found[0]}" in it. {cure}')
