"""Rules with their trends, reconciliations, and running them now."""

import uuid
from collections import Counter
from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Response

from metadata_assets.access.policy import Permission
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.evidence.period import Period
from metadata_assets.plurals import counted
from metadata_assets.quality import history
from metadata_assets.quality.findings import holding, key_of
from metadata_assets.quality.overview import standing
from metadata_assets.quality.results import OWN, Result, Status
from metadata_assets.web.console import tasks
from metadata_assets.web.console.filters import url
from metadata_assets.web.console.paging import PageNumber, paged
from metadata_assets.web.console.rendering import render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Submits, Visit, Visits

router = console_router("/quality")
Reader = Annotated[Visit, Depends(Visits(Permission.READ))]
_WORST_FIRST = ("failed", "error", "not_measured", "passed")
_MARKS, _BARS, _MOST_TOLD = 14, 30, 20


@router.get("")
def rules(
    visit: Reader, table: str = "", status: Status | Literal[""] = "", origin: str = "", page: PageNumber = 1
) -> Response:
    with visit.graph() as graph:
        connection = graph.history.connection
        every = standing(connection, visit.guard.workspace, visit.now)
        recent = history.history(connection, since=Period.recent(visit.now).start)
        blocking, scans = {finding.key for finding in holding(connection)}, history.latest_scans(connection)
    trends = {series[-1].series: [one.status for one in series] for series in history.trends(recent)}
    here = [result for result in every if table in ("", result.table)]
    shown = [result for result in here if status in ("", result.status) and origin in ("", result.origin)]
    shown.sort(key=lambda result: (key_of(result) not in blocking, _WORST_FIRST.index(result.status)))
    scanned = {result.table for result in here if result.origin == OWN}
    scans = [scan for scan in scans if scan.table in scanned]

    def row(result: Result) -> dict[str, Any]:
        trend = trends.get(result.series, [])
        figures = {"last": trend[-_MARKS:], "passed": trend.count("passed"), "of": len(trend)}
        return _row(result) | {"is_holding": key_of(result) in blocking, "trend": figures}

    statuses = Counter[str](result.status for result in here)
    document = {
        "filters": {"table": table, "status": status, "origin": origin},
        "tables": sorted({table, *(result.table for result in every)} - {""}),
        "origins": sorted({origin, *(result.origin for result in every)} - {""}),
        "checks": len(here),
        "statuses": {status: statuses[status] for status in _WORST_FIRST},
        "holding": sum(key_of(result) in blocking for result in here),
        "rows_read": sum(scan.rows_read for scan in scans),
        "rows_quarantined": sum(scan.rows_quarantined for scan in scans),
        "results": paged(shown, page, row),
    }
    return render(visit.request, "quality/rules.html", document)


@router.get("/rule")
def rule(
    visit: Reader, name: str, table: str = "", column: str = "", origin: str = OWN, page: PageNumber = 1
) -> Response:
    with visit.guard.store.read() as connection:
        found = [
            r for r in history.history(connection, rule=name) if r.series == (table, name, column, origin)
        ]
    if not found:
        raise HTTPException(404, f'No result of "{name}" is recorded there.')
    settings = visit.guard.config.quality.rules.get(name) if origin == OWN else None
    document = {
        "latest": _row(found[-1]),
        "description": settings.description if settings else None,
        "passed": sum(result.status == "passed" for result in found),
        "trend": [result.to_json() for result in found[-_BARS:]],
        "results": paged(found[::-1], page, Result.to_json),
    }
    return render(visit.request, "quality/rule.html", document)


@router.get("/reconciliation")
def reconciliation(visit: Reader, page: PageNumber = 1) -> Response:
    with visit.graph() as graph:
        every = standing(graph.history.connection, visit.guard.workspace, visit.now)
    shown = [result for result in every if result.kind == "reconciliation"]
    shown.sort(key=lambda result: _WORST_FIRST.index(result.status))
    return render(visit.request, "quality/reconciliation.html", {"results": paged(shown, page, _compared)})


@router.post("/run")
def run_now(visit: Annotated[Visit, Depends(Submits(Permission.OPERATE))]) -> Response:
    if not (workspace := visit.guard.workspace):
        raise InputError("There is no assay.yaml, and so no rule to run. `assay init` writes one.")
    return tasks.start(visit, "Quality rules", _run_rules, workspace, visit.text("table"))


def _run_rules(work: tasks.Work, workspace: Workspace, table: str) -> tasks.Outcome:
    # The server itself has no use for the drivers that come with this.
    from metadata_assets.hub.rules_now import run_rules_now

    work.tell(f"Reading {table or 'the sources'} and running the rules")
    ran = run_rules_now(workspace, work.guard.store, [table] if table else [], run_id=str(uuid.uuid4()))
    passed = sum(result.status == "passed" for result in ran.results)
    summary = f"{passed:,} of {counted(len(ran.results), 'check')} passed."
    warnings = [*ran.warnings, *(result.explain() for result in ran.results if result.is_fault)]
    return tasks.Outcome(
        summary if ran.results else "No rule of assay.yaml applies, so nothing was measured.",
        links=[("See the results", url("/quality", table=table))],
        warnings=warnings[:_MOST_TOLD],
        is_success=not ran.is_blocked,
    )


def _compared(result: Result) -> dict[str, Any]:
    figures = []
    for figure in result.figures.get("compared", ()):
        here, there, allowed = (Decimal(figure[side]) for side in ("here", "there", "allowed"))
        numbers = {"here": here, "there": there, "difference": here - there, "allowed": allowed}
        written = {name: f"{number:,f}" for name, number in numbers.items()}
        figures.append({"figure": figure["figure"], "agrees": abs(here - there) <= allowed, **written})
    return _row(result) | {"compared": figures}


def _row(result: Result) -> dict[str, Any]:
    has_run = bool(result.run_id) or result.origin != OWN
    return result.to_json() | {
        "measured_at": result.measured_at if has_run else None,
        "is_in_catalog": result.node is not None,
    }
