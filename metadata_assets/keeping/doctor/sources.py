"""Reads the schema of every source, many at a time, and gives up on one that does not answer."""

import queue
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import nullcontext

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.names import find_column, find_table
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_artifacts import read_artifacts
from metadata_assets.harvest.sources import existing_path, source_type, table_reader
from metadata_assets.hub.dbt_sources import DbtSource
from metadata_assets.hub.tables import SourceTable
from metadata_assets.keeping.doctor.checks import Check
from metadata_assets.store.database import Store

_AT_ONCE = 16


def check_sources(workspace: Workspace, seconds: float) -> list[Check]:
    """A driver cannot be interrupted, so a late one is left behind, in a thread that delays no exit."""
    waiting, answers = deque(workspace.config.sources), queue.SimpleQueue[tuple[str, Check]]()
    deadlines: dict[str, float] = {}
    found: dict[str, Check] = {}

    def ask(source: str) -> None:
        answers.put((source, _check(workspace, source)))

    while waiting or deadlines:
        while waiting and len(deadlines) < _AT_ONCE:
            deadlines[source := waiting.popleft()] = time.monotonic() + seconds
            threading.Thread(target=ask, args=[source], daemon=True).start()
        source, deadline = next(iter(deadlines.items()))
        try:
            source, check = answers.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            late = f"No answer in {seconds:g} s. Check that it is up and not busy, or raise --timeout."
            check = Check(f"source {source}", "problem", late)
        if deadlines.pop(source, None):
            found[source] = check
    return [found[source] for source in workspace.config.sources]


def _check(workspace: Workspace, source: str) -> Check:
    name, where = f"source {source}", workspace.document.where("sources", source)
    cure = f"Check its settings at {where}, and that you can read it from here."
    try:
        if source_type(workspace, source) == "dbt":
            return _dbt_project(workspace, source, name)
        tables = _harvest(workspace, source)
    except InputError as error:
        return Check(name, "problem", f"{str(error).rstrip('.')}. {cure}")
    except Exception as error:  # Any driver may be in use, and its message may hold a secret.
        return Check(name, "problem", f"Reading it failed with {type(error).__name__}. {cure}")
    if mistakes := _mapping_mistakes(workspace, source, tables):
        return Check(name, "problem", "\n".join(mistakes))
    if not tables:
        return Check(name, "warning", f"It shows no tables. {cure}")
    columns = sum(len(table.columns) for table in tables.values())
    return Check(name, "ok", f"Tables: {len(tables):,}. Columns: {columns:,}.")


def _harvest(workspace: Workspace, source: str) -> dict[Node, Dataset]:
    # A reader of a DuckDB file would shut out the dbt of a run that is under way.
    is_shared = source_type(workspace, source) == "duckdb" and (workspace.home / "locks").is_dir()
    with Store.as_found(workspace.home, None).source_lock(source) if is_shared else nullcontext():
        return table_reader(workspace, source).harvest()


def _dbt_project(workspace: Workspace, source: str, name: str) -> Check:
    project = DbtSource(workspace, Store.as_found(workspace.home, None), source)
    if project.is_runnable:
        if not (profiles := project.folder().profiles_dir / "profiles.yml").is_file():
            raise InputError(f"{profiles} does not exist. Name its folder in `profiles_dir`.")
        if all(source_type(workspace, other) == "dbt" for other in workspace.config.sources):
            return Check(
                name, "warning", "No drift check guards its models. Add its database as a source too."
            )
        return Check(name, "ok", "The dbt project and its profiles are there. dbt was not run.")
    path = existing_path(workspace, workspace.config.sources[source].path or ".")
    return Check(name, "ok", f"dbt artifacts. Nodes: {len(read_artifacts(path).nodes):,}.")


def _mapping_mistakes(workspace: Workspace, source: str, tables: Mapping[Node, Dataset]) -> list[str]:
    mistakes = []
    for name, entity in workspace.config.entities.items():
        for index, mapped in enumerate(entity.tables):
            if (table := SourceTable.parse(mapped.table)).source != source:
                continue
            try:
                dataset = tables[find_table(tables, str(table))]
                for column in mapped.columns_read:
                    find_column(dataset, column)
            except InputError as error:
                mistakes.append(f"{workspace.document.where('entities', name, 'tables', index)}: {error}")
    return mistakes
