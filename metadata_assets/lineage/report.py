"""Turning a traced query into the edges, references and gaps of its target table."""

from collections.abc import Iterable, Sequence
from functools import partial

from sqlglot import exp

from metadata_assets.lineage.context import Context, Usage
from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.influence import (
    AGGREGATED_SINCE,
    IMPLIED,
    ON_COLUMN,
    edge_kinds,
    hashes_and_counts,
)
from metadata_assets.lineage.relations import Relation, describe, value_of
from metadata_assets.lineage.results import Edge, Gap, Lineage, OutputColumn, Reference, TableEdge, Unresolved


def report(target: str, relation: Relation, context: Context) -> Lineage:
    columns = relation.columns
    lineage = Lineage(tables={target: [column.name.text for column in columns]})
    live = _live_usages(context.body)
    reasons = [reason for usage in live for reason in usage.gaps]
    if relation.unknown:
        reasons.append(f"* cannot be expanded: the columns of {describe(relation.unknown)} are not known")

    unknown_tables = _add_edges(lineage, target, relation, context.rules)
    if unknown_tables and not relation.unknown:
        reasons.append(f"it depends on columns of {', '.join(unknown_tables)} that are not known")
    lineage.gaps = [Gap(target, reason) for reason in dict.fromkeys(reasons)]
    tables = dict.fromkeys(table for usage in live for table in usage.tables)
    lineage.table_edges = [TableEdge(table, target) for table in tables]

    dead = [usage for usage in context.cte_usages if usage not in live]
    lineage.references = _references(target, live, dead)
    lineage.unresolved = [
        Unresolved(target, *entry, is_dead)
        for usages, is_dead in ((live, False), (dead, True))
        for entry in dict.fromkeys(entry for usage in usages for entry in usage.unresolved)
    ]
    return lineage


def _add_edges(lineage: Lineage, target: str, relation: Relation, rules: Rules) -> list[str]:
    """Returns the tables whose unknown columns would have had edges too."""
    edges: list[Edge] = []
    rows = dict(relation.rows)
    reaching = {origin for run in relation.unknown for origin in run.whole.inputs}
    for column in relation.columns:
        name, value = column.name.text, column.value
        all_bits = 0
        for origin, bits in value.inputs.items():
            all_bits |= bits
            if bits & ~ON_COLUMN:
                rows[origin] = rows.get(origin, 0) | bits & ~ON_COLUMN
            if bits & ON_COLUMN:
                reaching.add(origin)
                if origin[1]:
                    for kind, subtype in edge_kinds(bits & ON_COLUMN):
                        edges.append(Edge(origin[0], origin[1], target, name, kind, subtype))
        for maker in value.makers:
            # A kept node would otherwise keep the statement's whole tree in memory.
            maker.parent = None
        passed = () if value.makers else tuple(origin[1] for origin in value.inputs if origin[1])
        render = partial(_render, value.makers, passed, rules)
        lineage.columns.append(OutputColumn(target, name, *hashes_and_counts(all_bits), render))

    for origin, bits in rows.items():
        if bits & ~IMPLIED:
            reaching.add(origin)
            bits &= ~IMPLIED
        elif origin in reaching:
            reaches_all = all(origin in value_of(item).inputs for item in relation.items)
            bits = bits if bits & AGGREGATED_SINCE and not reaches_all else 0
        if origin[1]:
            kinds = edge_kinds(bits)
            edges += [Edge(*origin, target, None, kind, subtype) for kind, subtype in kinds]
    lineage.edges = list(dict.fromkeys(edges))
    return sorted(table for table, column in reaching if table and not column)


def _render(makers: Sequence[exp.Expr], passed: Sequence[str], rules: Rules) -> str:
    return " | ".join(dict.fromkeys([*map(rules.render, makers), *passed]))


def _live_usages(body: Usage) -> dict[Usage, None]:
    live = {body: None}
    waiting = [body]
    while waiting:
        for usage in waiting.pop().reads:
            if usage not in live:
                live[usage] = None
                waiting.append(usage)
    return live


def _references(target: str, live: Iterable[Usage], dead: Iterable[Usage]) -> list[Reference]:
    everything, alive = Usage(), Usage()
    for total, usages in ((alive, live), (everything, [alive, *dead])):
        for usage in usages:
            total.named |= usage.named
            total.starred |= usage.starred
            total.positional |= usage.positional
    references = []
    for origin in sorted(everything.named | everything.starred):
        is_star = origin not in everything.named
        is_positional = origin in alive.positional
        is_live = is_positional or origin in (alive.starred if is_star else alive.named)
        references.append(Reference(*origin, target, not is_live, is_star, is_positional))
    return references
