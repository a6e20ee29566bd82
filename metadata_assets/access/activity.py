"""Flags unusual activity as findings: bulk approvals, repeated denials, and any use of a revoked token.

A caller has at most one open finding of each pattern, and what it covered is not counted again once it is
closed. So nobody can make findings faster than a person closes them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from metadata_assets.access.refusals import REVOKED, STRANGER
from metadata_assets.config.access import AccessSettings
from metadata_assets.store import schema
from metadata_assets.store.access_schema import denials
from metadata_assets.store.findings import findings_where, open_findings, raise_finding
from metadata_assets.store.ledger import POLICY

KIND = "unusual_activity"
APPROVALS = (
    "steward.link",
    "steward.separate",
    "steward.override",
    "finding.accepted",
    "gate.approved",
    "gate.waived",
    "github.approval.given",
    "quarantine.released",
    "tag.removed",
    "tag.stopped",
)
"""The ledger's actions by which a person lets something through."""
_LOOK_BACK = timedelta(days=1)


def flag_unusual(connection: sa.Connection, settings: AccessSettings, now: datetime) -> None:
    """Looks at the last day."""
    flags = _Flags(connection, now)
    window = timedelta(minutes=settings.bulk_minutes)
    for who, moments in _approvals_since(connection, now - _LOOK_BACK - window).items():
        if len(moments) >= settings.bulk_approvals:
            closed_at = flags.last_closed(who, "bulk_approvals")
            most = most_within([at for at in moments if not closed_at or at > closed_at], window)
            if most >= settings.bulk_approvals:
                summary = f"{who} made {most:,} approvals or like decisions in {settings.bulk_minutes} min"
                flags.raise_once(who, "bulk_approvals", most, summary)

    is_revoked = denials.c.why == REVOKED
    for pattern, rows, least in (
        ("revoked_token", is_revoked, 1),
        ("repeated_denials", ~is_revoked, settings.repeated_denials),
    ):
        fresh = rows & (denials.c.hour > now - _LOOK_BACK) & (denials.c.times > denials.c.times_flagged)
        for who, times in _unflagged(connection, fresh):
            if times >= least or flags.is_open(who, pattern):
                flags.raise_once(who, pattern, times, _denials_summary(who, pattern, times))
                covered = denials.update().where(fresh, denials.c.who == who)
                connection.execute(covered.values(times_flagged=denials.c.times))


def most_within(moments: Sequence[datetime], window: timedelta) -> int:
    """The most of these moments that any one window holds."""
    ordered, first, most = sorted(moments), 0, 0
    for last, moment in enumerate(ordered):
        while moment - ordered[first] > window:
            first += 1
        most = max(most, last - first + 1)
    return most


class _Flags:
    def __init__(self, connection: sa.Connection, now: datetime) -> None:
        self._connection, self._now = connection, now
        self._open = {(f.details["who"], f.details["pattern"]) for f in open_findings(connection, KIND)}

    def is_open(self, who: str, pattern: str) -> bool:
        return (who, pattern) in self._open

    def last_closed(self, who: str, pattern: str) -> datetime | None:
        columns = schema.findings.c
        found = findings_where(self._connection, columns.kind == KIND, columns.subject == _subject(who))
        return max(
            (f.closed_at for f in found if f.closed_at and f.details["pattern"] == pattern), default=None
        )

    def raise_once(self, who: str, pattern: str, times: int, summary: str) -> None:
        if not self.is_open(who, pattern):
            raise_finding(
                self._connection,
                kind=KIND,
                subject=_subject(who),
                severity="warning",
                owner=None,
                summary=summary,
                details={"who": who, "pattern": pattern, "times": times},
                at=self._now,
            )


def _subject(who: str) -> str:
    """Not the bare name, which might be a table's too."""
    return f"caller:{who}"


def _approvals_since(connection: sa.Connection, since: datetime) -> dict[str, list[datetime]]:
    """Reads the ledger backwards, a page at a time, so that its length does not matter."""
    found, ledger = defaultdict(list), schema.ledger
    page = sa.select(ledger.c.sequence, ledger.c.entry).order_by(ledger.c.sequence.desc()).limit(1000)
    rows = connection.execute(page).all()
    while rows:
        recent = [entry for row in rows if (entry := _entry_since(row.entry, since))]
        for at, actor, action in recent:
            if action in APPROVALS and actor != POLICY:
                found[actor].append(at)
        rows = connection.execute(page.where(ledger.c.sequence < rows[-1].sequence)).all() if recent else []
    return found


def _entry_since(text: str, since: datetime) -> tuple[datetime, str, str] | None:
    """Its time, actor and action. One that was edited out of shape is for `assay audit verify` to name."""
    try:
        entry = json.loads(text)
        at = datetime.fromisoformat(entry["at"])
        return (at, str(entry["actor"]), entry["action"]) if at >= since else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def _unflagged(connection: sa.Connection, rows: sa.ColumnElement[bool]) -> Iterator[tuple[str, int]]:
    times = sa.func.sum(denials.c.times - denials.c.times_flagged).label("times")
    query = sa.select(denials.c.who, times).where(rows).group_by(denials.c.who).order_by(denials.c.who)
    return ((row.who, int(row.times)) for row in connection.execute(query).all())


def _denials_summary(who: str, pattern: str, times: int) -> str:
    if pattern == "revoked_token":
        return f"The revoked token {who} is still being used"
    subject = "Callers without a valid token were" if who == STRANGER else f"{who} was"
    return f"{subject} refused {times:,} times in a day"
