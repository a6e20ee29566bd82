"""MySQL's `@previous := a`, which hands a value to other outputs and later rows of the same query."""

from collections.abc import Callable

from sqlglot import exp

from metadata_assets.lineage.influence import TRANSFORMATION, Inputs
from metadata_assets.lineage.relations import CONSTANT, Value
from metadata_assets.lineage.scope import Scope

Collect = Callable[[exp.Expr, Scope, int, Inputs], None]


def user_variable(node: exp.Expr, scope: Scope, collect: Collect) -> Value:
    if scope.user_variables is None and (output := scope.output_being_read) and output.parent:
        _trace_assignments(output.parent, scope, collect)
    is_target = node.arg_key == "this" and isinstance(node.parent, exp.PropertyEQ)
    if is_target or not scope.user_variables:
        return CONSTANT
    return Value(dict(scope.user_variables.get(node.name.lower(), {})))


def _trace_assignments(select: exp.Expr, scope: Scope, collect: Collect) -> None:
    """Repeats until no variable gains an input, since each row sees what the last one left."""
    assignments = [
        (node.this.name.lower(), node.expression)
        for output in select.expressions
        for node in output.walk(prune=lambda inner: isinstance(inner, exp.Query))
        if isinstance(node, exp.PropertyEQ) and isinstance(node.this, exp.Parameter)
    ]
    variables: dict[str, Inputs] = {name: {} for name, _ in assignments}
    scope.user_variables = variables
    before = None
    while variables != before:
        before = {name: inputs.copy() for name, inputs in variables.items()}
        scope.context.spend(len(assignments))
        for name, expression in assignments:
            collect(expression, scope, TRANSFORMATION, variables[name])
