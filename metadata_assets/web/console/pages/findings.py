"""The inbox of findings, one finding, and the incidents that the blocking ones make."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Query, Response

from metadata_assets.access.findings import may_decide
from metadata_assets.access.policy import Permission
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.impact import Impacted
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted
from metadata_assets.reliability import inbox
from metadata_assets.reliability.blast_radius import BlastRadius
from metadata_assets.reliability.inbox import NOBODY, Filters, Item
from metadata_assets.reliability.incidents import Incident, find_incident, mean
from metadata_assets.reliability.names import tables_at_fault
from metadata_assets.store.findings import Severity
from metadata_assets.web.catching_up import note_due_findings
from metadata_assets.web.console.paging import PageNumber, paged
from metadata_assets.web.console.rendering import done, render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Submits, Visit, Visits

router = console_router("/findings")
Reader = Annotated[Visit, Depends(Visits(Permission.READ))]
_MOST_NAMED = 3


@router.get("")
def findings(
    visit: Reader,
    state: Literal["open", "accepted", "resolved", "all"] = "open",
    kind: str = "",
    severity: Severity | Literal[""] = "",
    owner: str = "",
    subject: str = "",
    min_age_days: Annotated[float, Query(ge=0)] = 0,
    order: Literal["blast radius", "oldest", "newest"] = "blast radius",
    page: PageNumber = 1,
) -> Response:
    guard, warning = visit.guard, note_due_findings(visit.guard, visit.now)
    filters = Filters(state, (kind,) if kind else (), severity or None, owner or None, subject, min_age_days)
    with guard.store.read() as connection:
        radius = BlastRadius(Graph(connection))
        items = inbox.search_findings(connection, guard, filters, visit.now)
        if order != "oldest":
            items = items[::-1] if order == "newest" else [item for item, _ in radius.rank(items)]
        in_state = inbox.search_findings(connection, guard, Filters(state), visit.now)
        owners = {name for item in in_state for name in (item.finding.owner or NOBODY).split(", ")}
        document = {
            "warning": warning,
            "filters": {"state": state, "kind": kind, "severity": severity, "owner": owner}
            | {"subject": subject, "min_age_days": min_age_days, "order": order},
            "unfiltered": len(in_state),
            "kinds": sorted({*inbox.kinds_seen(connection, guard), kind} - {""}),
            "owners": sorted({*owners, owner} - {""}),
            "findings": paged(items, page, lambda item: _decidable_row(visit, radius, item)),
        }
    return render(visit.request, "findings/inbox.html", document)


@router.post("/decide")
def decide(visit: Annotated[Visit, Depends(Submits(Permission.DECIDE))]) -> Response:
    """`text` is the new owner, or the reason for accepting."""
    numbers, action = visit.numbers("id"), visit.required("action")
    if not numbers:
        raise InputError("No finding is ticked. Go back and tick those that you mean.")
    text = visit.required("text")
    if action == "assign":
        chosen = inbox.assign(visit.guard, numbers, text, visit.now)
        return done(visit, f"Assigned {counted(len(chosen), 'finding')} to {text}.", "/findings")
    if action == "accept":
        chosen = inbox.accept(visit.guard, numbers, text, visit.now)
        return done(visit, f"Accepted {counted(len(chosen), 'finding')}.", "/findings")
    raise InputError("The field action must be assign or accept.")


@router.get("/incidents")
def incidents(visit: Reader, state: Literal["open", "all"] = "all", page: PageNumber = 1) -> Response:
    warning = note_due_findings(visit.guard, visit.now)
    with visit.guard.store.read() as connection:
        known = inbox.visible_incidents(connection, visit.guard)
    shown = sorted(known, key=lambda one: (one.state != "open", -one.id))
    document = {
        "warning": warning,
        "state": state,
        "open": sum(one.state == "open" for one in known),
        "mean_time_to_detect": mean([one.time_to_detect for one in known]).to_json(),
        "is_upper_bound": any(one.is_upper_bound for one in known),
        "mean_time_to_repair": mean([one.time_to_repair for one in known]).to_json(),
        "incidents": paged([one for one in shown if state in ("all", one.state)], page, Incident.to_json),
    }
    return render(visit.request, "findings/incidents.html", document)


@router.get("/incidents/{number}")
def incident(visit: Reader, number: int, page: PageNumber = 1) -> Response:
    with visit.guard.store.read() as connection:
        try:
            found = find_incident(connection, inbox.visible_incidents(connection, visit.guard), number)
        except InputError:
            raise HTTPException(404, f"There is no incident {number}.") from None
        radius = BlastRadius(Graph(connection))
        document = {
            "incident": {key: value for key, value in found.to_json().items() if key != "findings"},
            "findings": paged(
                _items_of(found, visit.now), page, lambda item: _decidable_row(visit, radius, item)
            ),
        }
    return render(visit.request, "findings/incident.html", document)


@router.get("/{number}")
def finding(visit: Reader, number: int, page: PageNumber = 1) -> Response:
    with visit.guard.store.read() as connection:
        if not (item := inbox.find_finding(connection, visit.guard, number, visit.now)):
            raise HTTPException(404, f"There is no finding {number}.")
        graph = Graph(connection)
        radius, nodes = BlastRadius(graph), tables_at_fault(graph, item.finding)
        document = {
            "finding": _decidable_row(visit, radius, item),
            "table": graph.label(min(nodes)) if len(nodes) == 1 else None,
            "reached": paged(radius.of(item.finding) or [], page, Impacted.to_json),
        }
    return render(visit.request, "findings/finding.html", document)


def finding_row(item: Item, reached: Sequence[Impacted] | None) -> dict[str, Any]:
    if reached is None:
        return item.to_json() | {"blast_radius": None}
    consumers = [one.table for one in reached if one.is_consumer]
    radius = {"tables": len(reached) - len(consumers), "consumers": len(consumers)}
    return item.to_json() | {"blast_radius": radius | {"first_consumers": consumers[:_MOST_NAMED]}}


def _decidable_row(visit: Visit, radius: BlastRadius, item: Item) -> dict[str, Any]:
    is_decidable = item.finding.state == "open" and may_decide(visit.guard, item.finding)
    return finding_row(item, radius.of(item.finding)) | {"may_decide": is_decidable}


def _items_of(incident: Incident, now: datetime) -> list[Item]:
    return [Item.of(finding, now, incident.id) for finding in incident.findings]
