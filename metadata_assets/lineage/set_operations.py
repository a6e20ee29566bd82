"""UNION, INTERSECT and EXCEPT, by position and by name."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.influence import FILTER, IMPLIED_FILTER, IMPLIED_GROUP_BY, add_inputs
from metadata_assets.lineage.names import column_of
from metadata_assets.lineage.positions import leading_columns
from metadata_assets.lineage.relations import (
    Column,
    Item,
    Relation,
    UnknownColumns,
    combined_inputs,
    describe,
    either_column,
    merge_by_name,
    value_of,
)


def combine(node: exp.SetOperation, left: Relation, right: Relation, context: Context) -> Relation:
    rows = dict(left.rows)
    add_inputs(rows, right.rows)
    is_by_name = bool(node.args.get("by_name"))
    if not is_by_name:
        context.note_positional([*left.items, *right.items])

    is_countable = not (is_by_name or left.unknown or right.unknown)
    if is_countable and len(left.items) != len(right.items):
        context.gap(f"the sides of a set operation have {len(left.items)} and {len(right.items)} columns")
        items = left.items
    elif isinstance(node, exp.Except):
        # No value of the right side is ever returned.
        add_inputs(rows, combined_inputs(map(value_of, right.items)), FILTER)
        items = left.items
    elif is_by_name:
        items = _by_name(node, left, right, context)
    else:
        items = _by_position(left, right, context)

    if not isinstance(node, exp.Union) or node.args.get("distinct"):
        use = IMPLIED_GROUP_BY if isinstance(node, exp.Union) else IMPLIED_FILTER
        add_inputs(rows, combined_inputs(map(value_of, items)), use)
    context.spend(len(items))
    return Relation(items, rows, [*left.star_tables, *right.star_tables])


def _by_name(node: exp.SetOperation, left: Relation, right: Relation, context: Context) -> Sequence[Item]:
    merged = merge_by_name([left, right])
    if listed := node.args.get("on"):
        names = [context.name(column.this if isinstance(column, exp.Column) else column) for column in listed]
        return [column for name in names if (column := column_of(merged, name, context))]
    # BigQuery's LEFT keeps the left side's columns, and INNER those that both sides have.
    required = [left] if node.side == "LEFT" else [left, right] if node.kind == "INNER" else []
    return [
        item
        for item in merged.items
        if not isinstance(item, Column) or all(side.find(item.name) or side.unknown for side in required)
    ]


def _by_position(left: Relation, right: Relation, context: Context) -> Sequence[Item]:
    if not left.unknown and not right.unknown:
        return list(map(either_column, zip(left.columns, right.columns, strict=True)))
    if len(left.items) == len(right.items):
        pairs = list(zip(left.items, right.items, strict=True))
        if all(_line_up(a, b) for a, b in pairs):
            return [
                either_column([a, b]) if isinstance(a, Column) and isinstance(b, Column) else a
                for a, b in pairs
            ]

    head = list(zip(leading_columns(left.items), leading_columns(right.items), strict=False))
    left_rest, right_rest = left.items[len(head) :], right.items[len(head) :]
    tail = list(zip(leading_columns(left_rest[::-1]), leading_columns(right_rest[::-1]), strict=False))[::-1]
    middle = left_rest[: len(left_rest) - len(tail)]
    unknown = describe([*left.unknown, *right.unknown])
    doubt = f"a set operation matches columns by position, and those of {unknown} are not known"
    if any(isinstance(item, Column) for item in middle):
        context.gap(doubt)
    return [
        *map(either_column, head),
        *(replace(item, doubt=doubt) if isinstance(item, UnknownColumns) else item for item in middle),
        *map(either_column, tail),
    ]


def _line_up(left: Item, right: Item) -> bool:
    if isinstance(left, Column) or isinstance(right, Column):
        return type(left) is type(right)
    return left.seen is right.seen and left.hidden == right.hidden
