"""Runs of the controls. Each is dated by the clock and is in the ledger, so none can be made up later."""

from contextlib import suppress
from datetime import datetime

from metadata_assets.access.activity import flag_unusual
from metadata_assets.config.access import AccessSettings
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.evidence.controls.assessment import Result, assess
from metadata_assets.evidence.controls.assignment import resolve_passed
from metadata_assets.evidence.notary import try_to_sign
from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.period import Period
from metadata_assets.reliability.watch import catch_up
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.evidence_schema import control_runs
from metadata_assets.store.hashing import hash_value

_KEPT = ("status", "numerator", "denominator")


def note_what_is_due(store: Store, workspace: Workspace | None, now: datetime) -> None:
    """Findings and incidents must be on record to be counted. Bad input is left for its control to report."""
    with suppress(InputError):
        catch_up(store, workspace, now)


def run_controls(store: Store, workspace: Workspace | None, now: datetime) -> tuple[list[Result], str | None]:
    """Assesses the recent past and records that. With a warning, if the ledger could not be signed."""
    note_what_is_due(store, workspace, now)
    with store.write() as connection:
        flag_unusual(connection, workspace.config.access if workspace else AccessSettings(), now)
    try_to_sign(store, now)
    with observing(store, workspace, Period.recent(now)) as observed:
        results = assess(observed)
    ran = [result.to_json() for result in results if not result.error]
    figures = {result["control"]: {key: result[key] for key in _KEPT} for result in ran}
    with store.write() as connection:
        insert = control_runs.insert().values(ran_at=now, results=figures).returning(control_runs.c.id)
        entry = {"run": connection.scalar(insert), "results_hash": hash_value(figures)}
        ledger.append(connection, "controls.ran", entry, actor=ledger.POLICY, at=now)
        resolve_passed(connection, results, now)
    return results, try_to_sign(store, now)
