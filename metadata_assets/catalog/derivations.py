"""From traced SQL, which knows tables by name, to facts about nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from metadata_assets.catalog.facts import (
    NAMED,
    OPAQUE,
    REFERENCE,
    STAR,
    TABLE,
    TRACED,
    Derivation,
    Link,
    Node,
)
from metadata_assets.lineage import Lineage


def derivations(
    lineage: Lineage, targets: Iterable[str], node_of: Callable[[str], Node]
) -> dict[str, Derivation]:
    links: dict[str, set[Link]] = defaultdict(set)
    gaps: dict[str, list[str]] = defaultdict(list)
    for gap in lineage.gaps:
        gaps[gap.table].append(gap.reason)
    for source, target in lineage.table_edges:
        links[target].add(Link(node_of(source), None, None, TABLE, OPAQUE if target in gaps else TRACED))
    for edge in lineage.edges:
        link = Link(
            node_of(edge.source_table), edge.source_column, edge.target_column, edge.type, edge.subtype
        )
        links[edge.target_table].add(link)
    for use in lineage.references:
        if not use.is_dead:
            how = STAR if use.is_star and not use.is_positional else NAMED
            links[use.target_table].add(
                Link(node_of(use.source_table), use.source_column, None, REFERENCE, how)
            )
    return {
        target: Derivation(frozenset(links[target]), tuple(sorted(gaps.get(target, ()))))
        for target in targets
    }
