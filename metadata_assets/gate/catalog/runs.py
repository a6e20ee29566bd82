"""Stored runs, and the announcements and notices that follow from the latest run of a proposal."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from metadata_assets.drift.announcements import AWAITED, WITHDRAWN, standing_notices
from metadata_assets.errors import InputError
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.frozen import digest, from_json, to_json
from metadata_assets.gate.reports import headline
from metadata_assets.store import ledger
from metadata_assets.store.findings import close_finding
from metadata_assets.store.gate_schema import announcements, forecasts, proposals, runs
from metadata_assets.store.hashing import canonical_json
from metadata_assets.store.schema import LARGEST_ID
from metadata_assets.store.schema import ledger as entries

_LISTED = sa.select(*(column for column in runs.c if column is not runs.c.decision))
_NoticeKey = tuple[str, datetime | None]


def record_run(connection: sa.Connection, decision: Decision, proposal: str | None, days: int) -> int:
    """A pass is announced for `days`. It replaces what the proposal's last run announced."""
    now, body = decision.decided_at, to_json(decision)
    last_id = connection.scalar(sa.select(proposals.c.run_id).filter_by(name=proposal or ""))
    last = stored_decision(connection, last_id) if last_id else None
    if last_id and last and replace(last, decided_at=now) == decision:
        return int(last_id)
    verdict, waited_for = decision.verdict, _waited_for(connection, proposal) if proposal else set()
    row = {"verdict": verdict.verdict, "evidence_hash": verdict.evidence_hash, "proposal": proposal}
    insert = runs.insert().values(
        **row, headline=headline(decision), decided_at=now, decision=canonical_json(body)
    )
    run_id: int = connection.execute(insert.returning(runs.c.id)).scalar_one()
    entry = {"run": run_id, "verdict": verdict.verdict, "decision_hash": digest(body)}
    ledger.append(connection, "gate.decided", entry, actor=ledger.POLICY, at=now)
    if proposal:
        _end(connection, proposal)
        connection.execute(proposals.insert().values(name=proposal, run_id=run_id))
        _close_notices(connection, waited_for, "The proposal no longer makes this change.", now)
    if not verdict.reasons:
        _announce(connection, run_id, decision.evidence, now, now + timedelta(days=days))
    return run_id


def withdraw_proposal(
    connection: sa.Connection, proposal: str, reason: str, actor: str, now: datetime
) -> bool:
    run_id = connection.scalar(sa.select(proposals.c.run_id).filter_by(name=proposal))
    if run_id:
        _end(connection, proposal)
        _close_notices(connection, _waited_for(connection, proposal), reason, now)
        ledger.append(connection, "gate.withdrawn", {"run": run_id}, actor=actor, at=now)
    return bool(run_id)


def withdraw_change(connection: sa.Connection, change: str, reason: str, actor: str, now: datetime) -> None:
    _withdraw_announcements(connection, announcements.c.change == change)
    for notice in standing_notices(connection):
        if change in notice.details["causes"]:
            close_finding(connection, notice, "resolved", reason=reason, actor=actor, at=now)
    ledger.append(connection, "gate.withdrawn", {"change": change}, actor=actor, at=now)


def listed_runs(
    connection: sa.Connection, limit: int, offset: int = 0, *, verdict: str = "", proposal: str = ""
) -> list[dict[str, Any]]:
    """Newest first. A part of the proposal's name is enough."""
    query = _LISTED.where(*_matching(verdict, proposal)).order_by(runs.c.id.desc())
    return [row._asdict() for row in connection.execute(query.limit(limit).offset(offset))]


def count_runs(connection: sa.Connection, *, verdict: str = "", proposal: str = "") -> int:
    query = sa.select(sa.func.count()).select_from(runs).where(*_matching(verdict, proposal))
    return connection.execute(query).scalar_one()


def listed_run(connection: sa.Connection, run_id: int) -> dict[str, Any]:
    """With `latest_id`, the newest run of the same proposal."""
    row = connection.execute(_LISTED.filter_by(id=run_id)).first() if 0 < run_id <= LARGEST_ID else None
    if not row:
        raise _no_run(run_id)
    latest = sa.select(sa.func.max(runs.c.id)).filter_by(proposal=row.proposal)
    return row._asdict() | {"latest_id": connection.scalar(latest) if row.proposal else run_id}


def stored_decision(connection: sa.Connection, run_id: int) -> Decision:
    text = 0 < run_id <= LARGEST_ID and connection.scalar(sa.select(runs.c.decision).filter_by(id=run_id))
    if not text:
        raise _no_run(run_id)
    return from_json(Decision, json.loads(text))


def verified_decision(connection: sa.Connection, run_id: int) -> Decision:
    """Only if it is what the ledger recorded."""
    decision = stored_decision(connection, run_id)
    query = entries.select().where(entries.c.entry.contains(digest(to_json(decision))))
    if not any(json.loads(row.entry)["details"].get("run") == run_id for row in connection.execute(query)):
        raise InputError(
            f"Run {run_id} is not what the ledger recorded, so it was altered. Restore the store."
        )
    return decision


def last_run_of(connection: sa.Connection, change: str) -> Decision | None:
    """The newest in which the change has a reason to answer for, or is proposed at all."""
    query = sa.select(runs.c.id).order_by(runs.c.id.desc())
    # A run holds the id of a change only where something lists it as a cause.
    citing = query.where(runs.c.decision.contains(json.dumps(change), autoescape=True))
    announcing = query.join(announcements).where(announcements.c.change == change)
    for run_id in (*connection.scalars(citing), *connection.scalars(announcing)):
        decision = stored_decision(connection, run_id)
        if change in change_ids(decision.evidence):
            return decision
    return None


def change_ids(evidence: Evidence) -> set[str]:
    """A statement that was not understood is no known change, but its gap has an id by which to waive it."""
    known = {change.id for change in evidence.changes} | {change.id for change in evidence.rule_changes}
    return known.union(*(gap.causes for gap in evidence.gaps), *(b.causes for b in evidence.breaches))


def named_in(evidence: Evidence) -> set[str]:
    tables = {impact.table for impact in evidence.impacts} | {gap.table for gap in evidence.gaps}
    return tables | {consumer.name for consumer in evidence.consumers}


def _no_run(run_id: int) -> InputError:
    return InputError(f"There is no run {run_id}. `assay gate runs` lists them.")


def _matching(verdict: str, proposal: str) -> list[sa.ColumnElement[bool]]:
    return [
        runs.c.verdict == verdict if verdict else sa.true(),
        runs.c.proposal.icontains(proposal, autoescape=True) if proposal else sa.true(),
    ]


def _announce(
    connection: sa.Connection, run_id: int, evidence: Evidence, now: datetime, until: datetime
) -> None:
    accepted = sorted(named_in(evidence))
    shared = {"run_id": run_id, "state": AWAITED, "announced_at": now, "expires_at": until}
    rows = [
        {"change": change, "arrival": arrival, "accepted": accepted, **shared}
        for change in sorted(change_ids(evidence))
        for arrival in connection.scalar(sa.select(forecasts.c.arrivals).filter_by(change=change)) or ()
    ]
    if rows:
        connection.execute(announcements.insert(), rows)


def _end(connection: sa.Connection, proposal: str) -> None:
    _withdraw_announcements(
        connection, announcements.c.run_id.in_(sa.select(runs.c.id).filter_by(proposal=proposal))
    )
    connection.execute(proposals.delete().filter_by(name=proposal))


def _withdraw_announcements(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(announcements.update().where(which).filter_by(state=AWAITED).values(state=WITHDRAWN))


def _waited_for(connection: sa.Connection, proposal: str) -> set[_NoticeKey]:
    """A commit that cannot be judged, such as one that does not compile, must not restart the clock."""
    found: set[_NoticeKey] = set()
    newest_first = sa.select(runs.c.id).filter_by(proposal=proposal).order_by(runs.c.id.desc())
    for row in connection.execute(newest_first).all():
        evidence = stored_decision(connection, row.id).evidence
        found |= {(notice.table, notice.opened_at) for notice in evidence.notices}
        if not evidence.gaps:
            break
    return found


def _close_notices(connection: sa.Connection, notices: set[_NoticeKey], reason: str, now: datetime) -> None:
    """Unless some proposal still waits for them."""
    for row in connection.execute(proposals.select()).all() if notices else ():
        notices = notices - _waited_for(connection, row.name)
    for notice in standing_notices(connection):
        if (notice.subject, notice.opened_at) in notices:
            close_finding(connection, notice, "resolved", reason=reason, at=now)
