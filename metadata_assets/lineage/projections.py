"""The select list: its columns, their names, and the aliases it offers to other clauses."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from sqlglot import exp

from metadata_assets.lineage import stars
from metadata_assets.lineage.declared_types import holds_scalars, is_struct
from metadata_assets.lineage.expressions import column_named, evaluate, inputs_of
from metadata_assets.lineage.functions import use_of
from metadata_assets.lineage.influence import IMPLIED_JOIN, TRANSFORMATION, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import resolve_plainly
from metadata_assets.lineage.positions import UNNAMED, renamed
from metadata_assets.lineage.relations import (
    Column,
    Item,
    Name,
    Relation,
    Value,
    derived,
    shared_name,
    value_of,
    without,
)
from metadata_assets.lineage.scope import Aliases, Scope
from metadata_assets.lineage.table_functions import generated_columns

_NAME_PATTERN = re.compile(r"\.[*+]")
_GENERATORS = (exp.Explode, exp.Inline, exp.Stack)
_SEVERAL = (*_GENERATORS, exp.QueryTransform)


def project(select: exp.Select, scope: Scope) -> Relation:
    """The output columns, with the tables that a star among them draws on."""
    if passed_on := _whole_source(select, scope):
        return passed_on
    rules = scope.context.rules
    if rules.aliases_in_select:
        scope.alias_rule = Aliases.BEFORE_COLUMNS if rules.aliases_hide_columns else Aliases.AFTER_COLUMNS
    if rules.aliases_look_ahead:
        for node in select.expressions:
            if isinstance(node, exp.Alias):
                scope.later_aliases[rules.key(node.args["alias"])] = partial(_aliased, node, scope)

    items: list[Item] = []
    star_tables: list[str] = []
    for node in select.expressions:
        scope.output_being_read = node
        kind = type(node)
        if kind is exp.Column and type(this := node.this) is not exp.Star:
            items.append(_plain_column(node, this, scope))
        elif kind is exp.Alias and not rules.has_column_selectors and not isinstance(node.this, _SEVERAL):
            items.append(_aliased(node, scope))
        elif stars.is_star(node):
            expanded = stars.expand(node, scope, evaluate)
            items += expanded.items
            star_tables += expanded.star_tables
        else:
            items += _columns(node, scope, len(items))
    scope.output_being_read = None

    if excluded := select.args.get("exclude"):
        items = without(items, [column_named(node, scope).name for node in excluded])
    if select.args.get("kind") == "VALUE" and items and (fields := value_of(items[0]).fields):
        items = list(fields().items)
    if scope.has_unknown_columns():
        items = _without_repeated_runs(items)
    return Relation(items, None, star_tables)


def _whole_source(select: exp.Select, scope: Scope) -> Relation | None:
    """A bare `*` over one source, which most of dbt's CTEs are, costs nothing for each column."""
    args, nodes = select.args, select.expressions
    if len(nodes) != 1 or type(nodes[0]) is not exp.Star or len(scope.sources) != 1:
        return None
    relation = scope.sources[0].relation
    is_modified = any(nodes[0].args.values()) or args.get("exclude") or args.get("kind")
    if is_modified or relation.unknown or scope.star != relation.items:
        return None
    scope.context.usage.starred |= relation.passes
    return relation.starred()


def any_alias(select: exp.Select, scope: Scope) -> Callable[[Name], Column | None]:
    """Finds an alias before the select list has reached it, as a join's condition may need to."""
    found: dict[str | None, Column | None] = {}

    def find(name: Name) -> Column | None:
        if name.key not in found:
            found[name.key] = None  # An alias cannot be defined by itself.
            for node in select.expressions:
                is_match = isinstance(node, exp.Alias) and scope.context.name(node.args["alias"]).matches(
                    name
                )
                if is_match and node is not scope.output_being_read:
                    found[name.key] = Column(name, evaluate(node.this, scope))
        return found[name.key]

    return find


def _without_repeated_runs(items: list[Item]) -> list[Item]:
    """Self-joins of an unknown table would otherwise double its runs of unknown columns at every CTE."""
    last = {id(item): position for position, item in enumerate(items)}
    first = {id(item): position for position, item in reversed(list(enumerate(items)))}
    return [
        item
        for position, item in enumerate(items)
        if isinstance(item, Column) or position in (first[id(item)], last[id(item)])
    ]


def _plain_column(node: exp.Column, this: exp.Expr, scope: Scope) -> Column:
    context = scope.context
    if context.rules.has_column_patterns and _NAME_PATTERN.search(node.name):
        raise NotTraced(f"columns chosen by the pattern `{node.name}` are not traced")
    column = resolve_plainly(node, scope) or column_named(node, scope)
    name = column.name
    # A name from a schema matches any case, and from here on it is the SQL's own.
    if name.key is None and type(this) is exp.Identifier:
        written = context.name(this)
        name = written if name.text == written.text else shared_name(name.text, written.key)
    return Column(name, _made_by(column.value, node) if context.keeps_expressions else column.value)


def _columns(node: exp.Expr, scope: Scope, position: int) -> Sequence[Item]:
    inner = node.this if isinstance(node, exp.Alias | exp.Aliases) else node
    if isinstance(node, exp.Aliases) and stars.is_star(inner):  # Trino's `t.* AS (a, b)`.
        names = [scope.context.name(alias) for alias in node.expressions]
        return renamed(stars.expand(inner, scope, evaluate), names, scope.context).items
    if isinstance(inner, _GENERATORS) or isinstance(node, exp.Aliases):
        return _generated(node, inner, scope)
    if isinstance(inner, exp.QueryTransform):
        raise NotTraced("TRANSFORM … USING runs a script, whose outputs cannot be traced")
    if isinstance(node, exp.EQ) and scope.context.rules.family == "tsql" and node.this.is_string:
        return [Column(Name(node.this.name), _made_by(evaluate(node.expression, scope), node.expression))]
    if scope.context.rules.has_column_selectors and (repeated := _repeated(node, scope)):
        return repeated
    if isinstance(node, exp.Alias):
        return [_aliased(node, scope)]
    return [Column(_implied_name(node, scope, position), _made_by(evaluate(node, scope), node))]


def _aliased(node: exp.Alias, scope: Scope) -> Column:
    args = node.args
    name, this = scope.context.name(args["alias"]), args["this"]
    key = name.key or ""
    if scope.later_aliases:
        scope.later_aliases.pop(key, None)
    if key in scope.aliases and scope.context.rules.aliases_look_ahead:
        return scope.aliases[key]
    plain = type(this) is exp.Column and not scope.context.keeps_expressions and resolve_plainly(this, scope)
    value = plain.value if plain else _made_by(evaluate(this, scope), this)
    column = scope.aliases[key] = Column(name, value)
    return column


def _made_by(value: Value, node: exp.Expr) -> Value:
    """A plain column keeps the expression that made it further up."""
    if value.makers and type(node) is exp.Column:
        return value
    return Value(value.inputs, value.fields, (node,), value.declared_type)


def _implied_name(node: exp.Expr, scope: Scope, position: int) -> Name:
    context = scope.context
    inner = node
    while isinstance(inner, exp.Paren | exp.Cast):
        inner = inner.this
    if isinstance(inner, exp.Column):
        return context.name(inner.this)
    if isinstance(inner, exp.Dot) and isinstance(inner.expression, exp.Identifier):
        return context.name(inner.expression)
    if isinstance(inner, exp.DynamicIdentifier) and (parts := stars.literal_name(inner, context)):
        return parts[-1]
    if context.rules.family in ("postgres", "redshift"):
        while isinstance(inner, exp.Window | exp.Filter | exp.WithinGroup):
            inner = inner.this
        function = context.text(inner).partition("(")[0].lower() if isinstance(inner, exp.Func) else ""
        if function.isidentifier():
            return Name(function)
    return Name(f"{UNNAMED}{position}")


def _generated(node: exp.Expr, call: exp.Expr, scope: Scope) -> Sequence[Item]:
    """`explode(m) AS (k, v)` and its kin, which multiply rows from inside the select list."""
    aliases = (
        [node.args["alias"]] if isinstance(node, exp.Alias) else node.expressions if node is not call else []
    )
    names = [scope.context.name(alias) for alias in aliases]
    family = scope.context.rules.family
    if isinstance(call, exp.Explode) and family not in ("spark", "hive") and len(names) < 2:
        value = evaluate(call.this, scope)
        is_recursive = any("recursive" in option.sql().lower() for option in call.expressions)
        if is_struct(value) or (is_recursive and not holds_scalars(value)):
            # DuckDB spreads a struct into columns.
            return stars.fields_of(value, scope.context.text(call)).items
        element = _made_by(derived(value, TRANSFORMATION), call)
        items: Sequence[Item] = [Column(names[0] if names else Name("unnest"), element)]
    else:
        items = generated_columns(call, names, scope)
    for item in items:
        add_inputs(scope.rows, value_of(item).inputs, IMPLIED_JOIN)
        if isinstance(item, Column) and item.name.key:
            scope.aliases[item.name.key] = item
    return items


def _repeated(node: exp.Expr, scope: Scope) -> Sequence[Item]:
    """One column for each that `max(COLUMNS(…))` or `* APPLY(max)` ranges over; otherwise none."""
    if isinstance(node, exp.Apply):
        return _applied(node, scope)
    if stars.is_filtered_star(node):
        return stars.expand_filtered(node, scope, evaluate)
    found = (inner for inner in node.walk(prune=lambda inner: isinstance(inner, exp.Query)))
    selector = next((inner for inner in found if isinstance(inner, exp.Columns)), None)
    if selector is None or selector.args.get("unpack"):
        return []
    matched = stars.expand(selector, scope, evaluate)
    if node is selector:
        return matched.items
    items: list[Item] = [*matched.unknown]
    key = stars.columns_key(selector)
    for column in matched.columns:
        scope.overrides[key] = column
        name = _renamed_by_pattern(node, selector, column.name)
        items.append(Column(name, _made_by(Value(inputs_of([node.unalias()], scope)), node.unalias())))
    scope.overrides.pop(key, None)
    if matched.unknown:
        scope.context.not_understood(node)
    return items


def _renamed_by_pattern(node: exp.Expr, selector: exp.Columns, name: Name) -> Name:
    r"""DuckDB's `AS 'max_\0'`, where a digit stands for a group of the pattern."""
    if not isinstance(node, exp.Alias):
        return name
    match = re.search(selector.name, name.text) if selector.this.is_string else None
    groups = [name.text, *(match.groups("") if match else ())]
    return Name(re.sub(r"\\(\d)", lambda digit: "".join(groups[int(digit[1]) :][:1]), node.alias))


def _applied(node: exp.Expr, scope: Scope) -> Sequence[Item]:
    if not isinstance(node, exp.Apply):
        return stars.expand(node, scope, evaluate).items
    inner = Relation(_applied(node.this, scope))
    if inner.unknown:
        scope.context.not_understood(node)
    function = node.expression.name
    use = use_of(exp.func(function, exp.null(), dialect=scope.context.rules.dialect))
    return [
        Column(Name(f"{function}({column.name.text})"), _made_by(derived(column.value, use), node))
        for column in inner.columns
    ]
