"""Turning a traced query into the edges, references and gaps of its target table."""

from collections.abc import Callable, Iterable, Sequence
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
from metadata_assets.lineage.relations import Relation, Value, describe, value_of
from metadata_assets.lineage.results import (
    Edge,
    Gap,
    Lineage,
    OutputColumn,
    Reference,
    TableEdge,
    Unresolved,
    records,
)


def report(
    target: str,
    relation: Relation,
    context: Context,
    *,
    names: list[str] | None = None,
    expression_at: Callable[[int], str] | None = None,
) -> Lineage:
    """`names` respell the outputs. With `expression_at`, which takes a position, no syntax tree is kept."""
    lineage = Lineage(tables={target: names or [column.name.text for column in relation.columns]})
    live = _live_usages(context.body)
    reasons = [reason for usage in live for reason in usage.gaps]
    if relation.unknown:
        reasons.append(f"* cannot be expanded: the columns of {describe(relation.unknown)} are not known")

    unknown_tables = _add_edges(lineage, target, relation, context.rules, expression_at)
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


def _add_edges(
    lineage: Lineage,
    target: str,
    relation: Relation,
    rules: Rules,
    expression_at: Callable[[int], str] | None,
) -> list[str]:
    """Returns the tables whose unknown columns would have had edges too."""
    edges: list[tuple[str | None, ...]] = []
    rows = dict(relation.rows)
    reaching = {origin for run in relation.unknown for origin in run.whole.inputs}
    names = lineage.tables[target]
    for position, column in enumerate(relation.columns):
        name, value = names[position], column.value
        all_bits = 0
        for origin, bits in value.inputs.items():
            all_bits |= bits
            on_column = bits & ON_COLUMN
            if bits != on_column:
                rows[origin] = rows.get(origin, 0) | bits - on_column
            if on_column:
                reaching.add(origin)
                table, source = origin
                if source:
                    for kind, subtype in edge_kinds(on_column):
                        edges.append((table, source, target, name, kind, subtype))
        render = partial(expression_at, position) if expression_at else _renderer(value, rules)
        hashes, counts = hashes_and_counts(all_bits)
        lineage.columns.append(OutputColumn(target, name, hashes, counts, render))

    for origin, bits in rows.items():
        if bits & ~IMPLIED:
            reaching.add(origin)
            bits &= ~IMPLIED
        elif origin in reaching:
            reaches_all = all(origin in value_of(item).inputs for item in relation.items)
            bits = bits if bits & AGGREGATED_SINCE and not reaches_all else 0
        if origin[1]:
            for kind, subtype in edge_kinds(bits):
                edges.append((origin[0], origin[1], target, None, kind, subtype))
    has_namesakes = len(set(names)) < len(names)
    lineage.edges = records(Edge, dict.fromkeys(edges) if has_namesakes else edges)
    return sorted([table for table, column in reaching if not column and table])


def _renderer(value: Value, rules: Rules) -> Callable[[], str]:
    for maker in value.makers:
        # A kept node would otherwise keep the statement's whole tree in memory.
        maker.parent = None
    passed = () if value.makers else tuple(origin[1] for origin in value.inputs if origin[1])
    return partial(_render, value.makers, passed, rules)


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


def _references(target: str, live: Iterable[Usage], dead: Sequence[Usage]) -> list[Reference]:
    alive = _total(live)
    everything = _total([alive, *dead]) if dead else alive
    named, positional = everything.named, alive.positional
    origins = sorted(named | everything.starred)
    live_origins = positional | alive.named | (alive.starred - named) if dead else None
    rows = [
        (
            origin[0],
            origin[1],
            target,
            live_origins is not None and origin not in live_origins,
            origin not in named,
            origin in positional,
        )
        for origin in origins
    ]
    return records(Reference, rows)


def _total(usages: Iterable[Usage]) -> Usage:
    total = Usage()
    for usage in usages:
        total.named |= usage.named
        total.starred |= usage.starred
        total.positional |= usage.positional
    return total
