"""Schema changes that have happened, and the gate's verdicts on those that are proposed."""

from collections import defaultdict
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import Depends, Response

from metadata_assets.access.policy import Permission
from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.drift.findings import Drift, closed_drift, open_drift
from metadata_assets.errors import InputError
from metadata_assets.gate.catalog.runs import (
    count_runs,
    listed_run,
    listed_runs,
    stored_decision,
    verified_decision,
)
from metadata_assets.gate.catalog.signoffs import current_signoffs
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.frozen import to_json
from metadata_assets.gate.reports import as_json
from metadata_assets.github.runs import record_behind
from metadata_assets.plurals import counted
from metadata_assets.reliability.inbox import accept
from metadata_assets.web.console.pages.catalog_names import or_not_found, place_json
from metadata_assets.web.console.paging import PageNumber, paged, paging
from metadata_assets.web.console.rendering import done, render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Submits, Visit, Visits

GateReader = Annotated[Visit, Depends(Visits(Permission.GATE_RUNS))]
_TABLES_A_PAGE = _RUNS_A_PAGE = 20

router = console_router("/changes")


@router.get("")
def drift(
    visit: Annotated[Visit, Depends(Visits(Permission.READ))],
    state: Literal["open", "closed"] = "open",
    table: str = "",
    page: PageNumber = 1,
) -> Response:
    with visit.graph() as graph:
        found = (open_drift if state == "open" else closed_drift)(graph.history.connection)
        found = [each for each in found if table.casefold() in each.change.table.casefold()]
        document = {
            "state": state,
            "table": table,
            "is_empty": graph.first_known_at() is None,
            "total": len(found),
            "breaking": sum(each.is_breaking for each in found),
        }
        if state == "closed":
            document["changes"] = paged(found, page, _drift_json)
        else:
            tables = _by_table(found)
            document["tables"] = paged(tables, page, lambda t: _table_json(visit, graph, t), _TABLES_A_PAGE)
    return render(visit.request, "changes/drift.html", document)


def _by_table(drifts: list[Drift]) -> list[list[Drift]]:
    """What breaks the most comes first."""
    tables: dict[tuple[str, Node | None], list[Drift]] = defaultdict(list)
    for each in sorted(drifts, key=lambda each: (not each.is_breaking, -len(each.impacted))):
        tables[each.change.table, each.node].append(each)
    return list(tables.values())


def _table_json(visit: Visit, graph: Graph, drifts: list[Drift]) -> dict[str, Any]:
    label, node = drifts[0].change.table, drifts[0].node
    return {
        "label": label,
        "address": place_json(graph, Spot(node, None))["address"] if node else label,
        "owner": drifts[0].finding.owner,
        "may_accept": visit.guard.may(Permission.DECIDE, node or label),
        "changes": list(map(_drift_json, drifts)),
    }


def _drift_json(drift: Drift) -> dict[str, Any]:
    ending = {key: getattr(drift.finding, key) for key in ("state", "closed_at", "closed_by", "reason")}
    return drift.to_json() | ending | {"summary": drift.change.describe_with_confidence()}


@router.post("/accept")
def accept_changes(visit: Annotated[Visit, Depends(Submits(Permission.DECIDE))]) -> Response:
    """Only those that the visitor ticked, so that one which came after the page was loaded stays open."""
    if not (ticked := visit.form.getlist("id")):
        raise InputError("No change is ticked. Go back and tick those to accept.")
    with visit.guard.store.read() as connection:
        numbers = {str(each.finding.id): each.finding.id for each in open_drift(connection)}
    if closed := [str(number) for number in ticked if number not in numbers]:
        raise InputError(f"Change {closed[0]} is not open, so nothing was accepted. Load the page again.")
    accepted = accept(visit.guard, (numbers[str(n)] for n in ticked), visit.required("reason"), visit.now)
    return done(visit, f"Accepted {counted(len(accepted), 'change')}.", "/changes")


@router.get("/gate")
def gate_runs(visit: GateReader, verdict: str = "", proposal: str = "", page: PageNumber = 1) -> Response:
    with visit.guard.store.read() as connection:
        place = paging(count_runs(connection, verdict=verdict, proposal=proposal), page, _RUNS_A_PAGE)
        rows = listed_runs(connection, place["size"], place["offset"], verdict=verdict, proposal=proposal)
        rows = [run | _subject_of(stored_decision(connection, run["id"]).evidence) for run in rows]
    document = {"verdict": verdict, "proposal": proposal, "runs": {**place, "rows": rows}}
    return render(visit.request, "changes/gate_runs.html", document)


def _subject_of(evidence: Evidence) -> dict[str, Any]:
    """One change stands for a run, and by preference one that can break something."""
    changes = [change.describe() for change in sorted(evidence.changes, key=lambda c: not c.can_break)]
    changes += [f"the matching of {change.entity} changes" for change in evidence.rule_changes]
    return {"change": next(iter(changes), None), "changes": len(changes)}


@router.get("/gate/{number}")
def gate_run(visit: GateReader, number: int, page: PageNumber = 1) -> Response:
    with visit.guard.store.read() as connection:
        with or_not_found():
            run = listed_run(connection, number)
        decision = verified_decision(connection, number)
        report, evidence = as_json(decision), decision.evidence
        document = {
            **run,
            **{key: value for key, value in report.items() if key != "decision"},
            "author": evidence.author,
            "changes": [
                each | {"summary": change.describe_with_confidence()}
                for each, change in zip(report["changes"], evidence.changes, strict=True)
            ],
            "rule_changes": [{"id": each.id, **to_json(each)} for each in evidence.rule_changes],
            "impacted": paged(report["impacted"], page),
            "gaps": to_json(evidence.gaps),
            "approvals": to_json(decision.approvals),
            "waivers": to_json(decision.waivers),
            "pull_request": record_behind(connection, run["proposal"], decision),
            **_since(visit, connection, run, decision),
        }
    return render(visit.request, "changes/gate_run.html", document)


def _since(
    visit: Visit, connection: sa.Connection, run: dict[str, Any], decision: Decision
) -> dict[str, Any]:
    """A run never changes, but sign-offs and later runs may have overtaken it."""
    approvals, waivers = current_signoffs(connection, decision.evidence, visit.now)
    return {
        "newer_run": run["latest_id"] if run["latest_id"] != run["id"] else None,
        "later_approvals": to_json([each for each in approvals if each.at > decision.decided_at]),
        "later_waivers": to_json([each for each in waivers if each not in decision.waivers]),
    }
