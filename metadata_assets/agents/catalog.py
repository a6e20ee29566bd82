"""Answers about tables, columns and consumers."""

from dataclasses import asdict
from typing import Any

from metadata_assets.access.findings import visible
from metadata_assets.agents.calls import Call
from metadata_assets.catalog import search as searching
from metadata_assets.catalog.facts import Column, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.impact import feeds, uses
from metadata_assets.catalog.lookup import full_name
from metadata_assets.catalog.questions import ask, find_start
from metadata_assets.governance.overview import search_notes, tag_keys
from metadata_assets.reliability.freshness import table_entry
from metadata_assets.reliability.names import tables_at_fault
from metadata_assets.store.findings import SEVERITIES, open_findings


def search(call: Call, query: str) -> dict[str, Any]:
    with call.graph() as graph:
        hits = searching.search(graph, query, search_notes(graph, call.guard.workspace))
    return {"results": call.page.of(hits, asdict)}


def walk(call: Call, name: str, as_of: str | None, *, is_downstream: bool) -> dict[str, Any]:
    with call.graph(as_of) as graph:
        found = ask(graph, name, is_downstream=is_downstream, workspace=call.guard.workspace).to_json()
    lists = [key for key in ("consumers", "gaps", "nodes", "usage") if key in found]
    return {"start": found["start"]} | {key: call.page.of(found[key]) for key in lists}


def describe(call: Call, name: str) -> dict[str, Any]:
    with call.graph() as graph:
        spot = find_start(graph, name)
        sources = {
            graph.spot_label(Spot(link.source, link.source_column if _is_by_column(spot) else None))
            for link, _ in graph.inputs(spot.node)
            if feeds(link, spot)
        }
        reads = {"reads": call.page.of(sorted(sources))}
        if consumer := graph.consumer(spot.node):
            about = {"kind": consumer.kind, "owner": consumer.owner, "description": consumer.description}
            return {"label": spot.node.name, **about, **reads}
        return {
            "label": graph.spot_label(spot),
            "namespace": spot.node.namespace,
            "table": spot.node.name,
            "column": spot.column,
            "owner": graph.dataset(spot.node).owner,
            **(_column(call, graph, spot) if spot.column else _table(call, graph, spot)),
            **reads,
            "read_by": call.page.of(sorted({graph.label(edge.target) for edge in uses(graph, spot)})),
            "findings": call.page.of(_findings(call, graph, spot)),
            "gaps": call.page.of(graph.gaps(spot.node)),
        }


def _table(call: Call, graph: Graph, spot: Spot) -> dict[str, Any]:
    node, workspace = spot.node, call.guard.workspace
    table, successor, marks = graph.dataset(node), graph.renamed_to(node), tag_keys(graph, workspace)
    return {
        "kind": table.kind,
        "description": table.description,
        **marks(spot),
        "known_as": [full_name(name) for name in (node, *graph.identity.aliases(node))],
        "is_gone": graph.is_gone(node),
        "renamed_to": graph.label(successor) if successor != node else None,
        "may_have_more_columns": table.is_partial,
        "keys": list(map(asdict, table.keys)),
        "freshness": table_entry(graph, workspace, node, call.now).to_json(),
        "columns": call.page.of(table.columns, lambda each: asdict(each) | marks(Spot(node, each.name))),
        "sql_lines": call.page.of((table.sql or "").splitlines()),
    }


def _column(call: Call, graph: Graph, spot: Spot) -> dict[str, Any]:
    listed = (column for column in graph.dataset(spot.node).columns if column.name == spot.column)
    column = next(listed, Column(str(spot.column)))
    lost = graph.lost_columns(spot.node).get(column.name.casefold())
    return {
        **asdict(column),
        **tag_keys(graph, call.guard.workspace)(spot),
        "expression": graph.expression(spot),
        "is_gone": bool(lost) or graph.is_gone(spot.node),
        "lost": lost.change.describe() if lost else None,
    }


def _findings(call: Call, graph: Graph, spot: Spot) -> list[dict[str, Any]]:
    """Those of the table, the gravest first."""
    found = [
        finding
        for finding in visible(call.guard, open_findings(graph.history.connection))
        if finding.subject == graph.label(spot.node) or spot.node in tables_at_fault(graph, finding)
    ]
    found.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return [{"id": f.id, "kind": f.kind, "severity": f.severity, "summary": f.summary} for f in found]


def _is_by_column(spot: Spot) -> bool:
    return bool(spot.column) or not spot.node.is_dataset
