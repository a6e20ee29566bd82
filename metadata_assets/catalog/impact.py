"""Walks the graph: what a table or column feeds, where it comes from, and what breaks without it."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from metadata_assets.catalog.facts import (
    CONSUMER_NAMESPACE,
    NAMED,
    OPAQUE,
    REFERENCE,
    STAR,
    TABLE,
    Consumer,
    Dataset,
    Link,
    Node,
)
from metadata_assets.catalog.graph import Edge, Graph


class Spot(NamedTuple):
    """A column, or with `None` the whole of a node."""

    node: Node
    column: str | None


class Step(NamedTuple):
    spot: Spot
    depth: int
    parent: Spot
    how: str
    """The subtype of the column edge that was followed, if it was one."""


Hops = Iterator[tuple[Spot, Link]]


@dataclass(frozen=True)
class Impacted:
    table: str
    effect: Literal["breaks", "changes"]
    kind: str
    owner: str | None
    is_consumer: bool


def downstream(graph: Graph, start: Spot) -> list[Step]:
    def following(spot: Spot) -> Hops:
        for link, target in _uses(graph, spot):
            if spot.column is None or link.type != REFERENCE or target.namespace == CONSUMER_NAMESPACE:
                yield Spot(target, link.target_column if spot.column else None), link

    return _walk([start], following)


def upstream(graph: Graph, start: Spot) -> list[Step]:
    def following(spot: Spot) -> Hops:
        for link, _ in graph.inputs(spot.node):
            if spot.column is None or link.subtype == OPAQUE:
                yield Spot(link.source, None), link
            elif link.type not in (TABLE, REFERENCE) and _same(
                link.target_column or spot.column, spot.column
            ):
                yield Spot(link.source, link.source_column), link

    return _walk([start], following)


def without(graph: Graph, lost: Spot, mended: Collection[Node] = ()) -> list[Impacted]:
    """What losing a table or column reaches. A reader whose columns are unknown is taken to use them all."""

    def passed_on(spot: Spot) -> Hops:
        uses = _uses(graph, spot)
        starred = {target for link, target in uses if link.subtype == STAR}
        for link, target in uses:
            if target in starred and link.type == "DIRECT" and link.target_column:
                yield Spot(target, link.target_column), link

    missing = [lost, *(step.spot for step in _walk([lost], passed_on))] if lost.column else [lost]
    broken = {
        target
        for spot in missing
        for link, target in _uses(graph, spot)
        if (spot.column is None or link.subtype in (NAMED, OPAQUE)) and target not in mended
    }
    reached = [step.spot.node for step in downstream(graph, lost)]
    reached += [step.spot.node for node in broken for step in downstream(graph, Spot(node, None))]
    impacted = [_impacted(graph, node, node in broken) for node in (broken | set(reached)) - {lost.node}]
    return sorted(impacted, key=lambda item: (item.effect, item.table))


def _impacted(graph: Graph, node: Node, breaks: bool) -> Impacted:
    effect: Literal["breaks", "changes"] = "breaks" if breaks else "changes"
    for consumer in graph.about(node, Consumer):
        return Impacted(node.name, effect, consumer.kind, consumer.owner, is_consumer=True)
    for dataset in reversed(graph.about(node, Dataset)):
        return Impacted(dataset.label, effect, dataset.kind, dataset.owner, is_consumer=False)
    return Impacted(node.name, effect, "table", None, is_consumer=False)


def _uses(graph: Graph, spot: Spot) -> list[Edge]:
    return [
        edge
        for edge in graph.readers(spot.node)
        if spot.column is None or edge.link.subtype == OPAQUE or _same(edge.link.source_column, spot.column)
    ]


def _same(name: str | None, other: str) -> bool:
    return name is not None and name.casefold() == other.casefold()


def _walk(starts: list[Spot], following: Callable[[Spot], Hops]) -> list[Step]:
    seen = set(starts)
    queue = deque((spot, 0) for spot in starts)
    steps = []
    while queue:
        parent, depth = queue.popleft()
        for spot, link in sorted(following(parent), key=lambda hop: hop[1].type != "DIRECT"):
            if spot not in seen:
                seen.add(spot)
                is_edge = parent.column is not None and link.type not in (TABLE, REFERENCE)
                steps.append(Step(spot, depth + 1, parent, link.subtype if is_edge else ""))
                queue.append((spot, depth + 1))
    return steps
