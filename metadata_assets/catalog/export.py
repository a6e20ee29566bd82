"""The whole catalog as one document. Equal knowledge gives equal bytes, in whatever order it arrived."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import EDGE_FIELDS, Edge, Graph
from metadata_assets.catalog.runs import all_runs

_TABLE_EDGE_KEYS = ("source_namespace", "source_table", "target_namespace", "target_table")


def export(graph: Graph, tags_of: Callable[[Spot], Mapping[str, object]]) -> dict[str, Any]:
    """`tags_of` gives the keys that a table or column gains from its tags."""
    return {key: list(items) for key, items in export_parts(graph, tags_of).items()}


def export_parts(graph: Graph, tags_of: Callable[[Spot], Mapping[str, object]]) -> dict[str, Iterator[Any]]:
    """Each list as an iterator, to be read while the graph is open."""
    by_source: dict[Node, list[Edge]] = defaultdict(list)
    for edge in graph.edges():
        by_source[edge.link.source].append(edge)
    sources = sorted(by_source)
    ordered = (edge for source in sources for edge in _ordered(by_source[source]))
    table_edges = (
        (*source, *target)
        for source in sources
        for target in sorted({target for _, target in by_source[source] if target.is_dataset})
    )
    return {
        "datasets": (dataset_json(graph, node, tags_of) for node in graph.tables()),
        "edges": (dict(zip(EDGE_FIELDS, edge, strict=True)) for edge in ordered),
        "table_edges": (dict(zip(_TABLE_EDGE_KEYS, edge, strict=True)) for edge in table_edges),
        "runs": (
            {
                "id": run.id,
                "job": run.job_name,
                "job_namespace": run.job_namespace,
                "state": run.state,
                "parent": run.parent_id,
            }
            for run in all_runs(graph.history.connection, graph.as_of)
        ),
    }


def _ordered(edges: list[Edge]) -> list[tuple[str | None, ...]]:
    rows = {edge.row for edge in edges if edge.link.is_edge}
    return sorted(rows, key=lambda row: [part or "" for part in row])


def dataset_json(graph: Graph, node: Node, tags_of: Callable[[Spot], Mapping[str, object]]) -> dict[str, Any]:
    table = graph.dataset(node)
    return {
        **node._asdict(),
        "label": table.label,
        "aliases": [alias._asdict() for alias in graph.identity.aliases(node)],
        "owner": table.owner,
        "description": table.description,
        **tags_of(Spot(node, None)),
        "columns": [
            {"name": c.name, "type": c.type, "description": c.description, **tags_of(Spot(node, c.name))}
            for c in table.columns
        ],
        "gaps": graph.gaps(node),
    }
