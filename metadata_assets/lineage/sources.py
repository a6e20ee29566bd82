"""The FROM clause: tables, derived tables and the joins between them."""

from collections.abc import Sequence

from sqlglot import exp

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.expressions import collect, evaluate
from metadata_assets.lineage.influence import IMPLIED_JOIN, JOIN, TRANSFORMATION, add_inputs
from metadata_assets.lineage.limits import MOST_COLUMNS
from metadata_assets.lineage.names import resolve
from metadata_assets.lineage.pivots import apply_pivots
from metadata_assets.lineage.positions import alias_columns, renamed
from metadata_assets.lineage.relations import (
    CONSTANT,
    Column,
    Item,
    Name,
    Relation,
    derived,
    describe,
    either,
    opaque,
    unknown_parts,
    without,
)
from metadata_assets.lineage.repairs import JOIN_ALIAS_MARK
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.stars import literal_name
from metadata_assets.lineage.table_functions import element_source, function_source, zipped_functions


def table_parts(table: exp.Expr, context: Context) -> list[Name]:
    """The parts of a table's name; empty when it is computed as the query runs."""
    args = table.args
    this = table.this
    path = [this]
    if type(this) is not exp.Identifier:
        if isinstance(this, exp.DynamicIdentifier):
            return literal_name(this, context)
        if isinstance(this, exp.Parameter) and context.rules.family == "tsql":
            return [Name(f"@{this.name}", f"@{this.name.lower()}")]
        path = list(this.flatten()) if isinstance(this, exp.Dot) else path
        if not all(isinstance(part, exp.Identifier | exp.Literal | exp.Var) for part in path):
            return []
    parts = []
    for part in (args.get("catalog"), args.get("db"), *path):
        if part is not None:
            parts.append(context.name(part) if isinstance(part, exp.Expr) else Name(""))
    # SQLGlot moves the marks of T-SQL's temporary tables out of the name.
    marks = "##" if this.args.get("global_") else "#" if this.args.get("temporary") else ""
    if marks:
        parts[-1] = Name(marks + parts[-1].text, f"{marks}{parts[-1].key}")
    return parts


def add_from_item(node: exp.Expr, scope: Scope, left: Scope) -> None:
    """Adds one item, with the joins nested in it, to an empty `scope`. `left` is what a lateral item sees."""
    while isinstance(node, (exp.Final, exp.Stream)):
        node = node.this
    if isinstance(node, exp.Subquery) and _is_parenthesised_join(node):
        add_from_item(node.this, scope, left)
        if node.alias:
            joined = Relation(scope.star, star_tables=scope.star_tables())
            scope.replace_sources(_aliased(node, joined, (), scope.context))
    else:
        scope.add(_source(node, scope, left))
    if pivots := node.args.get("pivots"):
        apply_pivots(pivots, scope)
    add_joins(node, scope)


def _is_parenthesised_join(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_parenthesised_join(inner)
    return not isinstance(inner, exp.Query | exp.Values | exp.Pivot) or bool(inner.alias)


def _source(node: exp.Expr, scope: Scope, left: Scope) -> Source:
    context = scope.context
    if isinstance(node, exp.Table):
        return _table(node, left)
    if isinstance(node, exp.Subquery):
        return _aliased(node, _derived_table(node, scope, left), (), context)
    if isinstance(node, exp.Lateral | exp.TableFromRows):
        inner = node.this
        if isinstance(inner, exp.Subquery):
            holder = node if node.args.get("alias") else inner
            return _aliased(holder, context.trace_query(inner.this, left), (), context)
        if isinstance(inner, exp.TableFromRows):
            node, inner = node if node.alias else inner, inner.this
        if inner.is_string and (parts := literal_name(node, context)):
            return _aliased(node, context.read(context.finder.find(parts)), parts, context)
        return function_source(inner, node, left)
    if isinstance(node, exp.Unnest | exp.Values):
        return function_source(node, node, left)
    if isinstance(node, exp.AtIndex | exp.Alias) or (
        isinstance(node, exp.Pivot) and isinstance(node.this, exp.AtIndex | exp.Alias)
    ):
        return _navigated(node, left)
    return _not_understood(node, context)


def _not_understood(node: exp.Expr, context: Context) -> Source:
    unknown = unknown_parts(node.alias or "a FROM item", CONSTANT, doubt=context.not_understood(node))
    return _aliased(node, Relation([unknown]), (), context)


def _derived_table(node: exp.Subquery, scope: Scope, left: Scope) -> Relation:
    context = scope.context
    is_outer_side = isinstance(node.parent, exp.Join) and node.parent.side in ("RIGHT", "FULL")
    if not context.rules.subqueries_are_lateral or not left.sources or is_outer_side:
        return context.trace_query(node.this, scope.parent or scope)
    left.is_last_resort = True
    relation = context.trace_query(node.this, left)
    left.is_last_resort = False
    return relation


def _table(node: exp.Table, left: Scope) -> Source:
    context = left.context
    if node.args.get("rows_from"):
        return _aliased(node, zipped_functions(node, left), (), context)
    parts = table_parts(node, context)
    if not parts:
        is_call = isinstance(node.this, exp.Func | exp.Dot) and not isinstance(
            node.this, exp.DynamicIdentifier
        )
        return function_source(node.this, node, left) if is_call else _not_understood(node, context)
    if len(parts) == 1:
        if table := context.inlined.get(parts[0].text.lower()):
            return _aliased(node, context.read(table), parts, context)
        if cte := left.find_cte(parts[0]):
            return _aliased(node, cte, parts, context)
        if parts[0].text.lower() == "dual" and context.rules.family in (
            "oracle",
            "mysql",
            "snowflake",
            "generic",
        ):
            return _aliased(node, Relation([Column(Name("dummy"), CONSTANT)]), parts, context)
    elif context.rules.family in ("bigquery", "redshift") and _starts_with_alias(parts, left):
        # `FROM orders o, o.items` unnests a column, here or from inside a subquery.
        array = exp.column(*reversed(node.parts))  # type: ignore[call-overload]
        return element_source(
            array, context.name(node.args["alias"].this) if node.alias else parts[-1], None, left
        )
    return _aliased(node, context.read(context.finder.find(parts)), parts, context)


def _starts_with_alias(parts: Sequence[Name], scope: Scope) -> bool:
    if source := scope.find_source(parts[:1]):
        return bool(source.relation.find(parts[1]) or (source.is_aliased and source.relation.unknown))
    elements = [source for level in scope.outward() for source in level.sources if not source.path]
    return any(source.star is not None and source.relation.find(parts[0]) for source in elements)


def _navigated(node: exp.Expr, left: Scope) -> Source:
    """Redshift's `o.items AS item AT position` and `UNPIVOT o.doc AS value AT key`."""
    node = node.this if isinstance(node, exp.Pivot) else node
    position = left.context.name(node.expression) if isinstance(node, exp.AtIndex) else None
    array = node.this if isinstance(node, exp.AtIndex) else node
    alias = left.context.name(array.args["alias"]) if isinstance(array, exp.Alias) else None
    return element_source(array.unalias(), alias, position, left)


def _aliased(node: exp.Expr, relation: Relation, parts: Sequence[Name], context: Context) -> Source:
    alias = node.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        return Source(tuple(parts), relation)
    if alias.args.get("columns"):
        relation = renamed(relation, alias_columns(node, context), context)
    return Source((context.name(alias.this),) if alias.this else (), relation, is_aliased=True)


def add_joins(node: exp.Expr, scope: Scope) -> None:
    """Adds the node's joins and lateral views."""
    args = node.args
    laterals = list(args.get("laterals") or ())
    for join in args.get("joins") or ():
        # SQLGlot does not keep lateral views and joins in one order, and a join's condition may use a view.
        while laterals and _written_before(laterals[0], join):
            scope.add(_source(laterals.pop(0), scope, scope))
        if join.args.get("kind") and join.kind == "ARRAY":
            _array_join(join, scope)
        else:
            _join(join, scope)
        if pivots := join.args.get("pivots"):
            apply_pivots(pivots, scope)
    for lateral in laterals:
        scope.add(_source(lateral, scope, scope))


def _written_before(first: exp.Expr, second: exp.Expr) -> bool:
    def start(node: exp.Expr) -> int:
        return int(min((name.meta.get("start", 0) for name in node.find_all(exp.Identifier)), default=0))

    return start(first) <= start(second)


def _join(join: exp.Join, scope: Scope) -> None:
    context = scope.context
    right = scope.sibling()
    add_from_item(join.this, right, scope)
    add_inputs(scope.rows, right.rows)

    if not any(value for key, value in join.args.items() if key != "this"):
        scope.last_comma = len(scope.sources), len(scope.star)
    before = scope.sources, scope.star, scope.overrides
    merged: list[Column] = []
    if join.args.get("using") or join.method == "NATURAL":
        left = scope.since_last_comma()
        names = _using_names(join, context) or _shared_names(left, right)
        alias = names.pop() if names and names[-1].text.startswith(JOIN_ALIAS_MARK) else None
        merged = [_merged_column(name, join, left, right.since_last_comma()) for name in names]
        if alias:
            path = (Name(alias.text[1:], alias.key and alias.key[1:]),)
            right.sources = [*right.sources, Source(path, Relation(merged), is_aliased=True)]
        add_inputs(scope.rows, left.rows)
        scope.star = [*scope.star[: scope.last_comma[1]], *_star_after_using(merged, left, right)]
    else:
        scope.star = [*scope.star, *right.star]
    scope.sources = [*scope.sources, *right.sources]
    scope.overrides = scope.overrides | right.overrides | {key.name.text.lower(): key for key in merged}
    context.spend(len(scope.star) if len(scope.star) > MOST_COLUMNS else len(right.star))
    for key in ("on", "match_condition", "nearest"):
        if isinstance(condition := join.args.get(key), exp.Expr):
            collect(condition, scope, JOIN, scope.rows)

    if join.kind in ("SEMI", "ANTI") and context.rules.family != "clickhouse":
        # Only one side's columns come out of these.
        scope.sources, scope.star, scope.overrides = (
            (right.sources, right.star, right.overrides) if join.side == "RIGHT" else before
        )


def _using_names(join: exp.Join, context: Context) -> list[Name]:
    return [
        context.name(key.this if isinstance(key, exp.Column) else key) for key in join.args.get("using") or ()
    ]


def _shared_names(left: Scope, right: Scope) -> list[Name]:
    sides = Relation(left.star), Relation(right.star)
    if unknown := [*sides[0].unknown, *sides[1].unknown]:
        left.context.gap(f"NATURAL JOIN cannot be traced: the columns of {describe(unknown)} are not known")
    names = [column.name for column in sides[0].columns if sides[1].find(column.name)]
    if not names and not unknown and left.context.rules.family == "duckdb":  # Others make it a cross join.
        left.context.gap("no column matches in a NATURAL JOIN")
    return names


def _merged_column(name: Name, join: exp.Join, left: Scope, right: Scope) -> Column:
    first, second = (resolve([name], side) for side in (left, right))
    add_inputs(left.rows, first.value.inputs, JOIN)
    add_inputs(left.rows, second.value.inputs, JOIN)
    if join.side == "FULL":
        return Column(first.name, derived(either([first.value, second.value]), TRANSFORMATION))
    return Column(first.name, second.value if join.side == "RIGHT" else first.value)


def _star_after_using(merged: Sequence[Column], left: Scope, right: Scope) -> list[Item]:
    names = [column.name for column in merged]
    rest = without(right.star, names)
    if left.context.rules.using_keeps_position and not Relation(left.star).unknown:
        keys = Relation(merged)
        return [*((isinstance(item, Column) and keys.find(item.name)) or item for item in left.star), *rest]
    return [*merged, *without(left.star, names), *rest]


def _array_join(join: exp.Join, scope: Scope) -> None:
    """ClickHouse's ARRAY JOIN. Without an alias, the element takes the array's name."""
    for node in [join.this, *join.expressions]:
        array = node.unalias()
        if isinstance(array, exp.Table):
            array = exp.column(*reversed(array.parts))  # type: ignore[call-overload]
        value = evaluate(array, scope)
        name = Name(node.alias or array.output_name)
        element = derived(value, TRANSFORMATION) if value.fields else opaque(value)
        scope.overrides[name.text.lower()] = Column(name, element)
        add_inputs(scope.rows, value.inputs, IMPLIED_JOIN)
