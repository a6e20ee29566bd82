"""The one inbox: finding findings, and assigning or accepting them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

import sqlalchemy as sa

from metadata_assets.access.findings import require_to_decide, visible
from metadata_assets.access.guard import Guard
from metadata_assets.errors import InputError
from metadata_assets.reliability.budget import hours
from metadata_assets.reliability.incidents import Incident, incident_ids, incidents
from metadata_assets.store.findings import Finding, Severity, assign_finding, close_finding, findings_where
from metadata_assets.store.schema import LARGEST_ID, findings

NOBODY = "nobody"


@dataclass(frozen=True)
class Filters:
    state: Literal["open", "accepted", "resolved", "all"] = "open"
    kinds: Sequence[str] = ()
    severity: Severity | None = None
    owner: str | None = None
    subject: str | None = None
    """A part of it."""
    min_age_days: float = 0


@dataclass(frozen=True)
class Item:
    finding: Finding
    age: timedelta
    """Until it was closed, if it was."""
    incident: int | None

    @classmethod
    def of(cls, finding: Finding, now: datetime, incident: int | None) -> Self:
        return cls(finding, (finding.closed_at or now) - finding.opened_at, incident)

    def to_json(self) -> dict[str, Any]:
        return asdict(self.finding) | {"age_hours": hours(self.age), "incident": self.incident}


def search_findings(connection: sa.Connection, guard: Guard, filters: Filters, now: datetime) -> list[Item]:
    """Those that the caller may see, oldest first."""
    found = findings_where(
        connection,
        sa.true() if filters.state == "all" else findings.c.state == filters.state,
        findings.c.kind.in_(filters.kinds) if filters.kinds else sa.true(),
        findings.c.severity == filters.severity if filters.severity else sa.true(),
    )
    homes = incident_ids(connection)
    items = (Item.of(f, now, homes.get(f.id)) for f in visible(guard, found))
    return [item for item in items if _fits(item, filters)]


def find_finding(connection: sa.Connection, guard: Guard, number: int, now: datetime) -> Item | None:
    found = _numbered(connection, guard, number)
    return Item.of(found[0], now, incident_ids(connection).get(number)) if found else None


def kinds_seen(connection: sa.Connection, guard: Guard) -> set[str]:
    firsts = sa.select(sa.func.min(findings.c.id)).group_by(findings.c.kind)
    return {finding.kind for finding in visible(guard, findings_where(connection, findings.c.id.in_(firsts)))}


def visible_incidents(connection: sa.Connection, guard: Guard) -> list[Incident]:
    return [one for one in incidents(connection) if len(visible(guard, one.findings)) == len(one.findings)]


def assign(guard: Guard, numbers: Iterable[int], owner: str, now: datetime) -> list[Finding]:
    """All of them, or none."""
    if not (owner := owner.strip()):
        raise InputError("--to is empty. Name the person or team that takes it on.")
    with guard.store.write() as connection:
        chosen = _open(connection, guard, numbers)
        for finding in chosen:
            assign_finding(connection, finding, owner, actor=require_to_decide(guard, finding), at=now)
    return chosen


def accept(guard: Guard, numbers: Iterable[int], reason: str, now: datetime) -> list[Finding]:
    """All of them, or none."""
    if not reason.strip():
        raise InputError("--reason is empty. Say why it may stay as it is; that is kept as evidence.")
    with guard.store.write() as connection:
        chosen = _open(connection, guard, numbers)
        for finding in chosen:
            actor = require_to_decide(guard, finding)
            close_finding(connection, finding, "accepted", reason=reason, actor=actor, at=now)
    return chosen


def _fits(item: Item, filters: Filters) -> bool:
    # A notice to several readers has each of their owners.
    owner = (item.finding.owner or NOBODY).casefold()
    return (
        (filters.owner is None or filters.owner.casefold() in (owner, *owner.split(", ")))
        and (filters.subject or "").casefold() in item.finding.subject.casefold()
        and max(item.age / timedelta(1), 0) >= filters.min_age_days
    )


def _numbered(connection: sa.Connection, guard: Guard, number: int) -> list[Finding]:
    found = findings_where(connection, findings.c.id == number) if 0 < number <= LARGEST_ID else []
    return visible(guard, found)


def _open(connection: sa.Connection, guard: Guard, numbers: Iterable[int]) -> list[Finding]:
    chosen = []
    for number in dict.fromkeys(numbers):
        if not (found := _numbered(connection, guard, number)):
            raise InputError(f"There is no finding {number}. `assay findings` lists those that are open.")
        if found[0].state != "open":
            raise InputError(f"Finding {number} is {found[0].state} already. Nothing was changed.")
        chosen += found
    return chosen
