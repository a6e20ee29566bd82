"""Nodes that use their children in different ways: a CASE tests some and returns others."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from metadata_assets.lineage.functions import REWRITTEN_AS_CONDITIONS, ROW_PICKER_NAMES, use_of
from metadata_assets.lineage.influence import AGGREGATION, CONDITIONAL, IDENTITY, TRANSFORMATION, WINDOW
from metadata_assets.lineage.scope import Scope

Operands = list[tuple[exp.Expr | None, int]]
"""The children of a node, each with the way the node uses it."""

# Teradata's older window functions, whose later arguments are the sort keys.
_ORDERED_SUMS = ("csum", "msum", "mavg", "mdiff", "mlinreg")


def _case(node: exp.Case, scope: Scope) -> Operands:
    operands: Operands = [(node.this, CONDITIONAL)]
    for branch in node.args["ifs"]:
        args = branch.args
        operands += [(args.get("this"), CONDITIONAL), (args.get("true"), TRANSFORMATION)]
    return [*operands, (node.args.get("default"), TRANSFORMATION)]


def _if(node: exp.Expr, scope: Scope) -> Operands:
    args = node.args
    is_rewritten = scope.context.written_name(node) in REWRITTEN_AS_CONDITIONS
    return [
        (node.this, TRANSFORMATION if is_rewritten else CONDITIONAL),
        (args.get("true"), TRANSFORMATION),
        (args.get("false"), TRANSFORMATION),
    ]


def _decode(node: exp.Expr, scope: Scope) -> Operands:
    subject, *rest = node.expressions
    return [(subject, CONDITIONAL), *_alternating(rest)]


def _alternating(arguments: list[exp.Expr]) -> Operands:
    """Tests and results in turn, then perhaps a default."""
    last = len(arguments) - 1
    return [
        (argument, TRANSFORMATION if position % 2 or position == last else CONDITIONAL)
        for position, argument in enumerate(arguments)
    ]


def _anonymous(node: exp.Expr, scope: Scope) -> Operands:
    arguments: list[exp.Expr] = node.expressions
    name = node.name.lower()
    if name == "multiif":
        return _alternating(arguments)
    if name == "identifier" and scope.context.rules.family == "spark" and len(arguments) == 1:
        return [(exp.DynamicIdentifier(this=arguments[0].copy()), IDENTITY)]
    if name in _ORDERED_SUMS and scope.context.rules.family == "teradata":
        return [(argument, WINDOW if argument.index else AGGREGATION) for argument in arguments]
    use = use_of(node)
    operands: Operands = [(argument, use) for argument in [*arguments, *(node.args.get("params") or [])]]
    if isinstance(node, exp.AggFunc) and node.name.endswith("If") and len(operands) > 1:
        operands[-1] = (operands[-1][0], CONDITIONAL)
    return operands


def _window(node: exp.Window, scope: Scope) -> Operands:
    is_unknown_function = isinstance(node.this, exp.Anonymous) and use_of(node.this) == TRANSFORMATION
    aggregates = is_unknown_function and node.this.name.lower() not in ROW_PICKER_NAMES
    operands: Operands = [(node.this, AGGREGATION if aggregates else IDENTITY)]
    definition: exp.Expr | None = node
    visited = set()
    while definition and id(definition) not in visited:
        visited.add(id(definition))
        args = definition.args
        operands += [
            (key, WINDOW) for key in [*(args.get("partition_by") or []), args.get("order"), args.get("spec")]
        ]
        definition = scope.windows.get(definition.alias.lower())
    return operands


def _within_group(node: exp.WithinGroup, scope: Scope) -> Operands:
    # A percentile or mode takes its values from the ordering itself.
    function = node.this
    takes_values = isinstance(function, exp.PercentileCont | exp.PercentileDisc | exp.Mode) or (
        isinstance(function, exp.Anonymous | exp.ApproxQuantile) and not function.find(exp.Column)
    )
    keys: Operands = [
        (key, WINDOW | AGGREGATION if takes_values else WINDOW) for key in node.expression.expressions
    ]
    return [(function, IDENTITY), *keys]


def _beside_this(use: int) -> Callable[[exp.Expr, Scope], Operands]:
    def split(node: exp.Expr, scope: Scope) -> Operands:
        return [(child, IDENTITY if child.arg_key == "this" else use) for child in node.iter_expressions()]

    return split


def _named_argument(node: exp.Expr, scope: Scope) -> Operands:
    return [(node.expression, IDENTITY)]


def _collation(node: exp.Collate, scope: Scope) -> Operands:
    return [(node.this, TRANSFORMATION)]


OPERANDS: dict[type, Callable[[Any, Scope], Operands]] = {
    exp.Case: _case,
    exp.If: _if,
    exp.Nvl2: _if,
    exp.DecodeCase: _decode,
    exp.Window: _window,
    exp.WithinGroup: _within_group,
    exp.Filter: _beside_this(CONDITIONAL),
    exp.Order: _beside_this(WINDOW),
    exp.HavingMax: _beside_this(WINDOW),
    exp.Kwarg: _named_argument,
    exp.Collate: _collation,
    **dict.fromkeys((exp.Paren, exp.Limit, exp.IgnoreNulls, exp.RespectNulls), _beside_this(TRANSFORMATION)),
    **dict.fromkeys(
        (exp.Anonymous, exp.AnonymousAggFunc, exp.CombinedAggFunc, exp.CombinedParameterizedAgg), _anonymous
    ),
}
