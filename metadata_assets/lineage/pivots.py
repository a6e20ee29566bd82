"""Clauses that reshape a table: PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

from sqlglot import exp

from metadata_assets.lineage import stars
from metadata_assets.lineage.expressions import column_named, evaluate, inputs_of
from metadata_assets.lineage.influence import (
    CONDITIONAL,
    FILTER,
    GROUP_BY,
    IMPLIED_FILTER,
    TRANSFORMATION,
    WINDOW,
    add_inputs,
)
from metadata_assets.lineage.limits import MOST_COLUMNS
from metadata_assets.lineage.positions import alias_columns, renamed
from metadata_assets.lineage.relations import (
    CONSTANT,
    Column,
    Item,
    Name,
    Relation,
    Value,
    combined_inputs,
    either,
    unknown_parts,
    value_of,
    without,
)
from metadata_assets.lineage.scope import Scope, Source


def apply_pivots(pivots: Iterable[exp.Pivot], scope: Scope) -> None:
    """Replaces the scope's sources with their pivoted form."""
    for pivot in pivots:
        scope.context.note_starred(scope.star)
        items = _unpivoted(pivot, scope) if pivot.args.get("unpivot") else _pivoted(pivot, scope)
        _replace_sources(pivot, items, scope)


def _replace_sources(clause: exp.Expr, items: Sequence[Item], scope: Scope) -> None:
    context = scope.context
    relation = renamed(
        Relation(items, star_tables=scope.star_tables()), alias_columns(clause, context), context
    )
    path = (context.name(clause.args["alias"].this),) if clause.alias else scope.sources[-1].path
    scope.replace_sources(Source(path, relation, is_aliased=bool(clause.alias)))


def _names_in(nodes: Iterable[exp.Expr], scope: Scope) -> list[Name]:
    return [scope.context.name(column.this) for node in nodes for column in node.find_all(exp.Column)]


def _pivoted(pivot: exp.Pivot, scope: Scope) -> list[Item]:
    # DuckDB's `PIVOT t ON … USING …` keeps the same parts under other keys.
    is_statement = pivot.this is not None
    fields = pivot.expressions if is_statement else pivot.fields
    aggregates = (pivot.args.get("using") or []) if is_statement else pivot.expressions
    keys = [field.this if isinstance(field, exp.In) else field for field in fields]
    condition = inputs_of(keys, scope, CONDITIONAL)
    cells = []
    for aggregate in aggregates or [exp.Count(this=exp.Star())]:
        inputs = inputs_of([aggregate.unalias(), pivot.args.get("default_on_null") or None], scope)
        add_inputs(inputs, condition)
        cells.append(Value(inputs, makers=(aggregate.unalias(),)))

    if group := pivot.args.get("group"):
        kept: list[Item] = [
            Column(
                scope.context.name(key.this) if isinstance(key, exp.Column) else Name(key.sql()),
                evaluate(key, scope),
            )
            for key in group.expressions
        ]
    else:
        kept = without(scope.star, _names_in([*keys, *aggregates], scope))
    add_inputs(scope.rows, combined_inputs(map(value_of, kept)), GROUP_BY)

    if not fields:
        return [
            *kept,
            *(Column(Name(a.alias or a.sql()), cell) for a, cell in zip(aggregates, cells, strict=False)),
        ]
    if not all(_lists_its_values(field) for field in fields):
        doubt = "PIVOT takes its columns from the data"
        queries = [field.find(exp.Query) for field in fields]
        add_inputs(scope.rows, inputs_of(queries, scope, FILTER))
        if len(cells) > 1:
            return [*kept, unknown_parts("a dynamic PIVOT", CONSTANT, doubt=doubt)]
        return [*kept, unknown_parts("a dynamic PIVOT", either(cells))]
    names = _pivot_names(pivot, fields, aggregates, scope)
    return [*kept, *(Column(Name(name), cells[position % len(cells)]) for position, name in enumerate(names))]


def _lists_its_values(field: exp.Expr) -> bool:
    values = field.expressions if isinstance(field, exp.In) else []
    return bool(values) and not isinstance(values[0], exp.PivotAny | exp.Query)


def _pivot_names(
    pivot: exp.Pivot, fields: Sequence[exp.Expr], aggregates: Sequence[exp.Expr], scope: Scope
) -> list[str]:
    """A name for each value and aggregate, the aggregates varying fastest."""
    family = scope.context.rules.family

    def label(value: exp.Expr) -> str:
        if isinstance(value, exp.Alias):
            return value.alias
        if isinstance(value, exp.Tuple):
            return "_".join(map(label, value.expressions))
        if value.is_string and family in ("snowflake", "oracle"):
            return scope.context.text(value)
        if value.is_number and family == "bigquery":
            return value.name if aggregates[0].alias else f"_{value.name}"
        return value.name or scope.context.text(value)

    suffixes = [aggregate.alias for aggregate in aggregates] or [""]
    if len(aggregates) > 1 and family not in ("oracle", "snowflake"):
        suffixes = [a.alias or scope.context.text(a).lower() for a in aggregates]
    elif family == "spark":
        suffixes = [""]
    names = []
    for *values, suffix in product(*([label(value) for value in f.expressions] for f in fields), suffixes):
        words = [suffix, *values] if family == "bigquery" else [*values, suffix]
        names.append("_".join(filter(None, words)))
        if len(names) > MOST_COLUMNS:
            break
    scope.context.spend(len(names))
    return names


def _unpivoted(pivot: exp.Pivot, scope: Scope) -> list[Item]:
    context = scope.context
    if pivot.this is None:
        groups = [group for field in pivot.fields for group in field.expressions]
        label_names = [context.name(field.this) for field in pivot.fields]
        targets = pivot.expressions
    else:
        into = pivot.args.get("into")
        groups = pivot.expressions
        label_names = [Name(into.this.name if into else "name")]
        targets = into.expressions if into else [exp.to_identifier("value")]
    value_names = [context.name(name) for target in targets for name in target.find_all(exp.Identifier)]

    rows: list[list[Value]] = []
    consumed: list[Name] = []
    for group in (group.unalias().unnest() for group in groups):
        if isinstance(group, exp.Columns) or stars.is_star(group):
            matched = stars.expand(group, scope, evaluate)
            rows += [[value_of(item)] for item in matched.items]
            consumed += [column.name for column in matched.columns]
        else:
            cells = group.expressions if isinstance(group, exp.Tuple) else [group]
            rows.append([evaluate(cell, scope) for cell in cells])
            consumed += _names_in(cells, scope)

    values = []
    for position, name in enumerate(value_names):
        inputs = combined_inputs([row[position] for row in rows if position < len(row)], TRANSFORMATION)
        values.append(Column(name, Value(inputs, makers=(pivot,))))
        if not pivot.args.get("include_nulls"):
            add_inputs(scope.rows, inputs, IMPLIED_FILTER)
    # The label column holds the names of columns, and none of their data.
    labels = [Column(name, Value({}, makers=(pivot,))) for name in label_names]
    made = [*values, *labels] if pivot.args.get("value_columns_first") else [*labels, *values]
    return [*without(scope.star, consumed), *made]


def apply_match_recognize(match: exp.MatchRecognize, scope: Scope) -> None:
    context = scope.context
    inner = scope.child()
    rows = Relation(list(scope.star), star_tables=scope.star_tables())
    inner.add(Source((), rows))
    definitions = match.args.get("define") or []
    for variable in set(re.findall(r"[A-Za-z_]\w*", match.text("pattern"))):
        inner.sources.append(Source((Name(variable),), rows, is_aliased=True))

    keys = match.args.get("partition_by") or []
    order = match.args.get("order")
    window = inputs_of([*keys, order], inner, WINDOW)
    add_inputs(scope.rows, inputs_of([definition.this for definition in definitions], inner, FILTER))
    measures = []
    for measure in match.args.get("measures") or []:
        inputs = inputs_of([measure.this], inner)
        add_inputs(inputs, window)
        measures.append(
            Column(Name(measure.this.output_name), Value(inputs, makers=(measure.this.unalias(),)))
        )

    if match.text("rows").upper().startswith("ALL ROWS"):
        kept = list(rows.items)
    else:
        kept = [column_named(key, inner) for key in keys if isinstance(key, exp.Column)]
        add_inputs(scope.rows, inputs_of(keys, inner, GROUP_BY))
    context.note_starred(kept)
    _replace_sources(match, [*kept, *measures], scope)
