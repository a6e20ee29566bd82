"""Controls and their coverage, the ledger, and packs."""

from datetime import UTC, date, datetime
from typing import Annotated, Any

from fastapi import Depends, Query, Response

from metadata_assets.access.policy import Permission
from metadata_assets.evidence.chain import entry_in
from metadata_assets.evidence.controls import assignment
from metadata_assets.evidence.controls.assessment import Result, assess, coverage
from metadata_assets.evidence.controls.control import Status
from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.pack.writing import pack_period, write_pack
from metadata_assets.evidence.period import Period, parse_day
from metadata_assets.evidence.verification import verify_store
from metadata_assets.plurals import counted
from metadata_assets.store import ledger
from metadata_assets.store.findings import Finding, open_findings
from metadata_assets.web.catching_up import note_due_findings
from metadata_assets.web.console import tasks
from metadata_assets.web.console.paging import PageNumber, paging
from metadata_assets.web.console.rendering import done, render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Submits, Visit, Visits

router = console_router("/evidence")
Auditor = Annotated[Visit, Depends(Visits(Permission.AUDIT))]
_WORST_FIRST = (Status.AT_RISK, Status.NOT_MEASURED, Status.PASSED)
_MOST_EXCEPTIONS = 20


@router.get("")
def controls(
    visit: Auditor,
    first: Annotated[str, Query(alias="from")] = "",
    last: Annotated[str, Query(alias="to")] = "",
    area: str = "",
) -> Response:
    guard, warning = visit.guard, note_due_findings(visit.guard, visit.now)
    period = Period.recent(visit.now, *_days(first, last))
    with observing(guard.store, guard.workspace, period, is_present=period.end == visit.now) as observed:
        results = assess(observed)
        assigned = {found.subject: found for found in open_findings(observed.connection, assignment.KIND)}
    shown = [result for result in results if area in ("", result.control.area)]
    shown.sort(key=lambda result: _WORST_FIRST.index(result.status))
    document = {
        "warning": warning,
        "period": period.to_json(),
        "area": area,
        # A finding is about today, and is in no domain.
        "may_assign": period == Period.recent(visit.now) and guard.may(Permission.DECIDE),
        "statuses": {str(status): sum(one.status is status for one in results) for status in _WORST_FIRST},
        "coverage": [each.to_json() for each in coverage(results)],
        "controls": [_control(result, assigned.get(result.control.name)) for result in shown],
    }
    return render(visit.request, "evidence/controls.html", document)


@router.post("/assign")
def assign(visit: Annotated[Visit, Depends(Submits(Permission.DECIDE))]) -> Response:
    guard, now = visit.guard, visit.now
    guard.require(Permission.AUDIT)
    actor, control, to = guard.require(Permission.DECIDE), visit.required("control"), visit.text("to")
    finding = assignment.assign(guard.store, guard.workspace, control, to=to or None, actor=actor, at=now)
    return done(visit, f"Finding {finding.id} is assigned to {finding.owner}.", "/evidence")


@router.get("/ledger")
def entries(visit: Auditor, q: str = "", page: PageNumber = 1) -> Response:
    """Verifying reads the whole ledger, so it is not done again for each page and search."""
    store, text = visit.guard.store, q.strip()
    verification = verify_store(store).to_json() if page == 1 and not text else None
    with store.read() as connection:
        place = paging(ledger.count_holding(connection, text), page)
        rows = ledger.newest_holding(connection, text, place["offset"], place["size"])
    shown = [{"sequence": row.sequence, "hash": row.hash, "entry": entry_in(row.entry)} for row in rows]
    document = {"q": text, "verification": verification, "entries": place | {"rows": shown}}
    return render(visit.request, "evidence/ledger.html", document)


@router.get("/pack")
def pack_form(visit: Auditor) -> Response:
    period = pack_period(visit.guard.store, None, None, visit.now)
    return render(visit.request, "evidence/pack.html", {"period": period.to_json()})


@router.post("/pack")
def pack(visit: Annotated[Visit, Depends(Submits(Permission.AUDIT))]) -> Response:
    days = _days(visit.required("from"), visit.required("to"))
    pack_period(visit.guard.store, *days, visit.now)  # Bad days are refused before any work starts.
    return tasks.start(visit, "Evidence pack", _make_pack, *days)


def _make_pack(work: tasks.Work, first: date | None, last: date | None) -> tasks.Outcome:
    guard = work.guard
    warning = note_due_findings(guard, datetime.now(UTC))
    period = pack_period(guard.store, first, last, now := datetime.now(UTC))
    name = f"assay-evidence-{period.start.date()}-to-{period.end.date()}.zip"
    work.tell("Checking the ledger, counting the controls and signing the pack")
    written = write_pack(guard.store, guard.workspace, work.folder / name, period, now)
    altered = "The ledger or its records were altered, and the pack says so."
    return tasks.Outcome(
        f"The pack holds {counted(len(written.files), 'file')}; start at report.html. "
        f"Signer's fingerprint: {written.manifest['fingerprint']}",
        links=[("Evidence", "/evidence")],
        download=name,
        warnings=list(filter(None, [warning, written.manifest["problems"] and altered])),
    )


def _days(first: str, last: str) -> tuple[date | None, date | None]:
    return parse_day(first or None, "From"), parse_day(last or None, "To")


def _control(result: Result, finding: Finding | None) -> dict[str, Any]:
    exceptions = result.measure.exceptions
    return result.to_json() | {
        "figure": result.figure,
        "exceptions": exceptions[:_MOST_EXCEPTIONS],
        "more_exceptions": len(exceptions[_MOST_EXCEPTIONS:]),
        "finding": {"id": finding.id, "owner": finding.owner} if finding else None,
    }
