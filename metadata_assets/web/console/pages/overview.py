"""The first page: what needs attention, and how runs, sources, lineage and master data stand."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import Depends, Response

from metadata_assets.access.policy import Permission
from metadata_assets.catalog.freshness import STATES
from metadata_assets.catalog.graph import Graph
from metadata_assets.errors import InputError
from metadata_assets.evidence.period import Period
from metadata_assets.hub import run_history
from metadata_assets.mastering.scorecard import Figure, entity_figures
from metadata_assets.reliability.blast_radius import BlastRadius
from metadata_assets.reliability.freshness import freshness_report
from metadata_assets.reliability.inbox import Filters, search_findings, visible_incidents
from metadata_assets.web.catching_up import note_due_findings
from metadata_assets.web.console.pages.findings import finding_row
from metadata_assets.web.console.paging import PageNumber, paged
from metadata_assets.web.console.rendering import render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Visit, Visits

router = console_router()
Runs = Literal["own", "reported"]
_MOST_FINDINGS, _MOST_GAPS, _SOURCES_A_PAGE = 6, 5, 8


@router.get("/")
def overview(
    visit: Annotated[Visit, Depends(Visits(Permission.READ))], runs: Runs | None = None, page: PageNumber = 1
) -> Response:
    guard, now = visit.guard, visit.now
    warnings = [note_due_findings(guard, now)]
    try:
        targets = _targets(visit)
    except InputError as error:  # One unreadable publication must not hide all else.
        targets, warnings = None, [*warnings, f"The hub's figures could not be read. {error}"]
    with guard.store.read() as connection:
        graph = Graph(connection)
        ranked = BlastRadius(graph).rank(search_findings(connection, guard, Filters(), now))
        fresh = sorted(freshness_report(graph, guard.workspace, now), key=lambda one: STATES.index(one.state))
        sources = [entry.state for entry in fresh if entry.kind == "source"]
        incidents = [one for one in visible_incidents(connection, guard) if one.state == "open"]
        document = {
            "warnings": list(filter(None, warnings)),
            "tables": len(graph.tables()),
            "attention": {
                "open": len(ranked),
                "blocking": sum(item.finding.severity == "error" for item, _ in ranked),
                "first": [finding_row(*pair) for pair in ranked[:_MOST_FINDINGS]],
            },
            "incidents": {"open": len(incidents), "newest": incidents[-1].to_json() if incidents else None},
            "runs": _runs(visit, runs),
            "sources": {"total": len(sources), "states": {state: sources.count(state) for state in STATES}},
            "freshness": paged(fresh, page, lambda one: one.to_json() | {"kind": one.kind}, _SOURCES_A_PAGE),
            "lineage": _lineage(graph, guard.config.targets.min_lineage_coverage),
            "targets": targets,
        }
    return render(visit.request, "overview/overview.html", document)


def _runs(visit: Visit, chosen: Runs | None) -> dict[str, Any]:
    store, period = visit.guard.store, Period.recent(visit.now)
    found: dict[Runs, run_history.Tally] = {
        "own": run_history.own_tally(store, period.start),
        "reported": run_history.reported_tally(store, period.start, period.end),
    }
    kinds = [kind for kind, tally in found.items() if tally.daily]
    kind = chosen or (kinds[0] if kinds else "own")
    return found[kind].to_json(period.days()) | {
        "kind": kind,
        "kinds": kinds,
        "dagster_url": os.environ.get("ASSAY_DAGSTER_URL", "").rstrip("/") or None,
    }


def _lineage(graph: Graph, target: float) -> dict[str, Any]:
    derived = graph.derived()
    gaps = sorted((graph.label(node), found[0]) for node in derived if (found := graph.gaps(node)))
    return {
        "traced": len(derived) - len(gaps),
        "derived": len(derived),
        "target": target,
        "first_gaps": [{"table": table, "reason": reason} for table, reason in gaps[:_MOST_GAPS]],
    }


def _targets(visit: Visit) -> dict[str, Sequence[dict[str, Any]]] | None:
    """By entity. As with `assay scorecard`, they are for those who may read matching data."""
    guard = visit.guard
    if not guard.may(Permission.RECORDS):
        return None
    figures = entity_figures(guard.store, guard.config.targets, visit.now)
    entities = dict.fromkeys(figure.subject for figure in figures)
    return {name: [_figure(figure) for figure in figures if figure.subject == name] for name in entities}


def _figure(figure: Figure) -> dict[str, Any]:
    return asdict(figure) | {"name": figure.name, "is_met": figure.is_met}
