"""What the sensors ask: has a schema, a table's data or a finding changed since Assay last took it in?

Each answer compares the source with the store, so a change that a manual run has already handled
launches nothing. The caller keeps `memory` between polls, so that one change asks for one run.
"""

import json
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from filelock import Timeout

from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.sources import about_source, poll_seconds, source_type, table_reader
from metadata_assets.hub.dbt_sources import with_models_as_tables
from metadata_assets.hub.harvesting import harvest_source, last_harvest, schema_fingerprint
from metadata_assets.hub.quality import out_of_step_since
from metadata_assets.hub.tables import SourceTable
from metadata_assets.hub.tracing import trace_source
from metadata_assets.store.database import Store
from metadata_assets.store.findings import Finding, findings_where
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.schema import findings, ledger


@dataclass(frozen=True)
class Poll:
    memory: dict[str, Any]
    run_key: str | None = None
    problem: str | None = None


class FindingsPoll(NamedTuple):
    cursor: str | None
    findings: list[Finding]
    entries: dict[int, int]
    """By a finding's id, the last ledger entry about it."""


def poll_schema(workspace: Workspace, store: Store, source: str, memory: dict[str, Any]) -> Poll:
    if _is_resting(workspace, source, memory):
        return Poll(memory)
    try:
        with store.source_lock(source).acquire(timeout=0):
            memory = _polled(workspace, source, memory)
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
    drift_ids = {drift.finding.id for drift in table.breaking_drift(store)}
    is_lifted = memory.get("is_lifted") or not drift_ids.issuperset(memory.get("drift", ()))
    memory = memory | {"drift": sorted(drift_ids), "is_lifted": is_lifted}
    if not is_lifted and _is_resting(workspace, table.source, memory):
        return Poll(memory)
    try:
        with store.source_lock(table.source).acquire(timeout=0), about_source(workspace, table.source):
            memory = _polled(workspace, table.source, memory)
            with store.read() as connection:
                _, dataset = table.find(connection)
            landed = table.last_landing(store)
            reader = table_reader(workspace, table.source)
            stamp = reader.data_stamp(dataset)
            if stamp is None or stamp != memory.get("stamp"):
                memory = memory | {"stamp": stamp, "fingerprint": reader.data_fingerprint(dataset)}
    except Timeout:
        return Poll(memory)
    except InputError as error:
        return _unreadable(memory, error)
    out_of_step = out_of_step_since(store, table)
    if is_lifted:
        # Whatever was held back meanwhile is due, even if this table's rows are as they were.
        memory = memory | {"is_lifted": False, "attempt": memory.get("attempt", 0) + 1}
    elif (
        landed
        and landed.fingerprint == memory["fingerprint"]
        and landed.drift_ids <= drift_ids
        and not out_of_step
    ):
        return Poll(memory)
    moments = [moment.isoformat() for moment in (landed and landed.at, out_of_step) if moment]
    return _ask(memory, str(table), [memory["fingerprint"], *moments])


def poll_findings(connection: sa.Connection, cursor: str | None) -> FindingsPoll:
    """The findings that have opened or closed since `cursor`.

    The cursor is a place in the ledger. Its writers take turns, so no entry can appear behind the cursor, as
    one could with times or serial ids. It holds the entry's hash, so a store that was replaced is read anew.
    """
    sequence, _, entry_hash = (cursor or "0").partition(":")
    is_known = connection.scalar(sa.select(ledger.c.hash).filter_by(sequence=int(sequence))) == entry_hash
    later = sa.select(ledger).where(ledger.c.sequence > (int(sequence) if is_known else 0))
    entries = {}
    for row in connection.execute(later.order_by(ledger.c.sequence)):
        cursor, entry = f"{row.sequence}:{row.hash}", json.loads(row.entry)
        if entry["action"].startswith("finding."):
            entries[entry["details"]["finding"]] = row.sequence
    found = findings_where(connection, findings.c.id >= min(entries)) if entries else []
    return FindingsPoll(cursor, [finding for finding in found if finding.id in entries], entries)


def _is_resting(workspace: Workspace, source: str, memory: dict[str, Any]) -> bool:
    return bool(seconds := poll_seconds(workspace, source)) and memory.get("period") == time.time() // seconds


def _polled(workspace: Workspace, source: str, memory: dict[str, Any]) -> dict[str, Any]:
    """Periods go by the clock, so that all polls of a warehouse fall together and wake it once."""
    seconds = poll_seconds(workspace, source)
    return memory | {"period": time.time() // seconds} if seconds else memory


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
            with store.source_lock(source):
                known = last_harvest(store, source)
                if not known or known.fingerprint != schema_fingerprint(workspace, store, source):
                    harvest_source(workspace, store, source)
                warnings += trace_source(workspace, store, source).warnings
        except InputError as error:
            problems.append(str(error))
    return problems, warnings
