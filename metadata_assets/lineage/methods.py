"""Calls written as methods: DuckDB's `name.lower()` and T-SQL's `(…).value(…)`.

SQLGlot reads whatever precedes `.function()` as the function's schema, and so strips every column in it down
to a name. Printing such a part and parsing it again brings the columns back.
"""

import re
from typing import NamedTuple

from sqlglot import exp

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.functions import fixed_use, use_of
from metadata_assets.lineage.names import find_known
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.scope import Scope

# Those of T-SQL's xml, hierarchyid, geometry and geography types.
_TSQL_METHODS = re.compile(
    r"value|query|exist|nodes|tostring|get(ancestor|descendant|level|reparentedvalue)|isdescendantof"
    r"|astextzm|asgml|makevalid|bufferwithtolerance|envelope(center|angle)"
    r"|st(area|as(text|binary)|boundary|buffer|centroid|contains|convexhull|crosses|(sym)?difference"
    r"|dimension|disjoint|distance|(start|end)point|envelope|equals|geometry(n|type)|intersect(s|ion)"
    r"|is(closed|empty|ring|simple|valid)|length|num(geometries|points)|overlaps|pointn|touches|union|within)"
)


class Chain(NamedTuple):
    receiver: exp.Expr | list[Name] | None
    """An expression, or a column's dotted name. None when what precedes the first call is a schema."""
    calls: list[exp.Expr]
    """From the first to be applied to the last."""


def method_chain(node: exp.Dot, scope: Scope) -> Chain:
    calls = [node.expression]
    receiver = node.this
    while isinstance(receiver, exp.Dot) and isinstance(receiver.expression, exp.Func):
        calls.append(receiver.expression)
        receiver = receiver.this
    calls = [*(_with_columns(call, scope) for call in calls[:0:-1]), calls[0]]
    path = list(receiver.flatten(unnest=False)) if isinstance(receiver, exp.Dot) else [receiver]
    if not all(isinstance(part, exp.Identifier) for part in path):
        return Chain(_with_columns(receiver, scope), calls)
    parts = [scope.context.name(part) for part in path]
    return Chain(parts if _is_column(parts, calls[0], scope) else None, calls)


def method_use(call: exp.Expr, rules: Rules) -> int:
    """How a method uses its receiver. SQLGlot leaves the name unread, so `x.sum()` is looked up here."""
    parser = rules.dialect.parser_class
    kind = getattr(parser.FUNCTIONS.get(call.name.upper()), "__self__", None) if call.name else None
    return (isinstance(kind, type) and fixed_use(kind)) or use_of(call)


def _with_columns(node: exp.Expr, scope: Scope) -> exp.Expr:
    if not node.find(exp.Identifier):
        return node
    dialect = scope.context.rules.dialect
    return exp.maybe_parse(node.sql(dialect), into=exp.Condition, dialect=dialect)


def _is_column(parts: list[Name], call: exp.Expr, scope: Scope) -> bool:
    """`name.lower()` and `doc.value(…)` parse just like `schema.function()`."""
    rules = scope.context.rules
    if rules.family not in ("tsql", "duckdb"):
        return False
    method = call.name if isinstance(call, exp.Anonymous) else call.key
    if rules.family == "tsql":
        is_method = bool(_TSQL_METHODS.fullmatch(method.lower())) and parts[-1].folded != "dbo"
    else:
        is_built_in = (
            not isinstance(call, exp.Anonymous) or method.upper() in rules.dialect.parser_class.FUNCTIONS
        )
        is_method = is_built_in and parts[0].text not in ("main", "pg_catalog")
    return is_method or bool(scope.find_source(parts[:-1]) if len(parts) > 1 else find_known(parts[0], scope))
