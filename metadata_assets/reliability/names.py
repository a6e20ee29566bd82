"""The tables that settings and findings are about."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.lookup import Lookup
from metadata_assets.config.catalog import DatasetSettings
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.store.findings import Finding

UNKNOWN_NAME = "the catalog does not know one table of this name"


class Declared(NamedTuple):
    """An entry under `datasets`. One that the catalog cannot place is still reported, as not measured."""

    name: str
    settings: DatasetSettings
    node: Node | None
    label: str
    owner: str | None


def declared_tables(graph: Graph, workspace: Workspace | None) -> tuple[Declared, ...]:
    return graph.remembered("declared tables", None, lambda: tuple(_declared(graph, workspace)), workspace)


def _declared(graph: Graph, workspace: Workspace | None) -> Iterator[Declared]:
    lookup = Lookup(graph)
    for name, settings in workspace.config.datasets.items() if workspace else ():
        if len(spots := lookup.readings(name)) == 1 and not spots[0].column:
            node = graph.renamed_to(spots[0].node)
            yield Declared(
                name, settings, node, graph.label(node), settings.owner or graph.dataset(node).owner
            )
        else:
            yield Declared(name, settings, None, name, settings.owner)


def look_up(graph: Graph, reads: Iterable[str]) -> tuple[list[Spot], tuple[str, ...]]:
    """What a consumer reads, and its names that lead nowhere. Its edges may wait for the next run."""
    found = {name: graph.remembered("read by name", name, partial(_spot, graph, name)) for name in reads}
    return list(filter(None, found.values())), tuple(name for name, spot in found.items() if not spot)


def _spot(graph: Graph, name: str) -> Spot | None:
    lookup = Lookup(graph)
    try:
        if lookup.knows(name):
            node, column = lookup.spot(name)
            return Spot(graph.renamed_to(node), column)
    except InputError:
        pass
    return None


def tables_at_fault(graph: Graph, finding: Finding) -> frozenset[Node]:
    """Empty for a finding that is not about data, such as an overdue review."""
    details = finding.details
    if node := details.get("node"):
        return frozenset([graph.identity.canonical(Node(*node))])
    if source := details.get("whole_source"):
        return frozenset(map(graph.identity.canonical, graph.harvested(source)))
    return frozenset()
