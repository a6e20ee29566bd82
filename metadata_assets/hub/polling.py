"""What the sensors ask: has a source's schema, or a table's data, changed since Assay last took it in?

Each answer compares the source with the store, so a change that a manual run has already handled
launches nothing. The caller keeps `memory` between polls, so that one change asks for one run.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from filelock import Timeout

from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.sources import about_source, source_type, table_reader
from metadata_assets.hub.dbt_sources import with_models_as_tables
from metadata_assets.hub.harvesting import harvest_source, last_harvest, schema_fingerprint
from metadata_assets.hub.tables import SourceTable
from metadata_assets.hub.tracing import trace_source
from metadata_assets.store.database import Store
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.schema import landings


@dataclass(frozen=True)
class Poll:
    memory: dict[str, Any]
    run_key: str | None = None
    problem: str | None = None


def poll_schema(workspace: Workspace, store: Store, source: str, memory: dict[str, Any]) -> Poll:
    try:
        with store.lock(f"source-{source}").acquire(timeout=0):
            live = schema_fingerprint(workspace, store, source)
            known = last_harvest(store, source)
    except Timeout:
        return Poll(memory)
    except InputError as error:
        return _unreadable(memory, error)
    if known and known.fingerprint == live:
        return Poll(memory)
    return _ask(memory, source, [live, known and known.at.isoformat()])


def poll_data(workspace: Workspace, store: Store, table: SourceTable, memory: dict[str, Any]) -> Poll:
    if table.breaking_drift(store):
        return Poll(memory | {"is_held": True})
    try:
        with store.lock(f"source-{table.source}").acquire(timeout=0), about_source(workspace, table.source):
            with store.read() as connection:
                _, dataset = table.find(connection)
                landed = connection.execute(sa.select(landings).filter_by(table_name=str(table))).first()
            reader = table_reader(workspace, table.source)
            stamp = reader.data_stamp(dataset)
            if stamp is None or stamp != memory.get("stamp"):
                memory = memory | {"stamp": stamp, "fingerprint": reader.data_fingerprint(dataset)}
    except Timeout:
        return Poll(memory)
    except InputError as error:
        return _unreadable(memory, error)
    if memory.get("is_held"):
        # Whatever was held back meanwhile is due, even if this table's rows are as they were.
        memory = memory | {"is_held": False, "attempt": memory.get("attempt", 0) + 1}
    elif landed and landed.fingerprint == memory["fingerprint"]:
        return Poll(memory)
    return _ask(memory, str(table), [memory["fingerprint"], landed and landed.landed_at.isoformat()])


def _ask(memory: dict[str, Any], subject: str, state: list[object]) -> Poll:
    run_key = f"{subject}:{hash_value([state, memory.get('attempt', 0)])[:16]}"
    return Poll(memory | {"asked": run_key}, None if run_key == memory.get("asked") else run_key)


def _unreadable(memory: dict[str, Any], error: InputError) -> Poll:
    """The last run may have failed for the same reason, so its change may be asked for again."""
    return Poll(memory | {"attempt": memory.get("attempt", 0) + 1}, problem=str(error))


def catch_up(workspace: Workspace, store: Store) -> tuple[list[str], list[str]]:
    """Harvests the sources that changed and traces them all, without Dagster.

    Returns why any could not be read, and warnings.
    """
    problems, warnings = [], []
    workspace, _ = with_models_as_tables(workspace, store)
    # Databases first: a break is judged by the dbt lineage of before, and dbt's tables are looked up in them.
    for source in sorted(workspace.config.sources, key=lambda name: source_type(workspace, name) == "dbt"):
        try:
            with store.lock(f"source-{source}"):
                known = last_harvest(store, source)
                if not known or known.fingerprint != schema_fingerprint(workspace, store, source):
                    harvest_source(workspace, store, source)
                warnings += trace_source(workspace, store, source).warnings
        except InputError as error:
            problems.append(str(error))
    return problems, warnings
