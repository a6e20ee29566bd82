"""WITH clauses. Each CTE is traced once, in order, so a long chain needs no deep recursion."""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from metadata_assets.lineage.context import Usage
from metadata_assets.lineage.expressions import evaluate
from metadata_assets.lineage.names import resolve
from metadata_assets.lineage.positions import alias_columns, renamed
from metadata_assets.lineage.relations import Column, Relation, Value, opaque, value_of
from metadata_assets.lineage.scope import Aliases, Scope, Source


def with_ctes(node: exp.Expr, outer: Scope) -> Scope:
    """The scope in which the node's body sees its CTEs."""
    clause = node.args.get("with_")
    if not clause:
        return outer
    context = outer.context
    scope = outer.child()
    is_recursive = bool(clause.args.get("recursive"))
    ctes = [
        _Cte(cte, scope, is_recursive or context.rules.recursion_needs_no_keyword)
        for cte in clause.expressions
        if not cte.args.get("scalar") and not (context.inlined and cte.alias.lower() in context.inlined)
    ]
    if is_recursive and context.rules.family in ("postgres", "bigquery", "sqlite"):
        # There a CTE may read one defined after it.
        scope.ctes = {cte.key: cte.read for cte in ctes}
    if ctes and clause.args.get("search"):
        ctes[-1].bookkeeping = [found for key in ("search", "cycle") if (found := clause.args.get(key))]
    scope.scalars = [cte for cte in clause.expressions if cte.args.get("scalar")]
    for cte in ctes:
        scope.ctes[cte.key] = cte.read
        cte.trace()
    return scope


def offer_scalars(scope: Scope) -> None:
    """ClickHouse's `WITH expression AS name` acts as an alias in each query that uses it."""
    for level in reversed(scope.outward()):
        for cte in level.scalars:
            key = scope.context.rules.key(cte.args["alias"].this)
            scope.later_aliases[key] = partial(_scalar, cte, level, scope)
    scope.alias_rule = Aliases.BEFORE_COLUMNS


def _scalar(cte: exp.CTE, owner: Scope, scope: Scope) -> Column:
    # Inside its own definition the name means a column.
    scalars, owner.scalars = owner.scalars, [other for other in owner.scalars if other is not cte]
    value = evaluate(cte.this, scope)
    owner.scalars = scalars
    name = scope.context.name(cte.args["alias"].this)
    column = scope.aliases[name.key or ""] = Column(name, Value(value.inputs, value.fields, (cte.this,)))
    return column


class _Cte:
    def __init__(self, node: exp.CTE, scope: Scope, may_recurse: bool) -> None:
        self.key = scope.context.name(node.args["alias"].this).key or ""
        self.bookkeeping: Sequence[exp.Expr] = ()
        self._node = node
        self._scope = scope
        self._may_recurse = may_recurse
        self._usage = Usage()
        self._relation: Relation | None = None
        self._is_started = False

    def read(self) -> Relation | None:
        """None while its own anchor is being traced: there, its name means a table further out."""
        self.trace()
        if self._relation:
            self._scope.context.usage.reads.append(self._usage)
        return self._relation

    def trace(self) -> None:
        if self._is_started:
            return
        self._is_started = True
        context = self._scope.context
        reader, context.usage = context.usage, self._usage
        context.cte_usages.append(self._usage)
        body = self._node.this.unnest() if self._may_recurse else None
        if isinstance(body, exp.SetOperation) and self._mentions_itself(body):
            self._trace_to_fixed_point(body)
        else:
            self._relation = self._named(context.trace_query(self._node.this, self._scope))
        for clause in self.bookkeeping:
            self._relation = self._relation and _with_bookkeeping(self._relation, clause, self._scope)
        context.usage = reader

    def _mentions_itself(self, query: exp.Expr) -> bool:
        rules = self._scope.context.rules
        is_declared = self._node.parent and self._node.parent.args.get("recursive")
        tables = query.find_all(exp.Table) if is_declared else _tables_in_from(query)
        return any(table.this and not table.db and rules.key(table.this) == self.key for table in tables)

    def _trace_to_fixed_point(self, body: exp.SetOperation) -> None:
        context = self._scope.context
        anchor: exp.Expr = body
        while isinstance(anchor, exp.SetOperation):
            anchor = anchor.this
        if self._mentions_itself(anchor):
            is_declared = bool(self._node.parent and self._node.parent.args.get("recursive"))
            if not is_declared or self._mentions_itself(body.expression):
                # With no branch to start from, the name can only mean a table further out.
                self._relation = self._named(context.trace_query(body, self._scope))
                return
            anchor = body.expression
        relation = self._named(context.trace_query(anchor, with_ctes(body, self._scope)))
        while self._relation is None or _summary(relation) != _summary(self._relation):
            self._relation = relation
            relation = self._named(context.trace_query(body, self._scope))

    def _named(self, relation: Relation) -> Relation:
        if not self._node.args["alias"].args.get("columns"):
            return relation
        context = self._scope.context
        return renamed(relation, alias_columns(self._node, context), context)


def _with_bookkeeping(relation: Relation, clause: exp.Expr, outer: Scope) -> Relation:
    """The columns that SEARCH and CYCLE add, which are computed from the column they follow."""
    context, scope = outer.context, Scope(outer.context)
    scope.add(Source((), relation))
    followed = resolve([context.name(clause.this)], scope).value
    names = [context.name(name) for key in ("expression", "using") if (name := clause.args.get(key))]
    added = [Column(name, Value(opaque(followed).inputs, makers=(clause,))) for name in names]
    return Relation([*relation.items, *added], relation.rows, relation.star_tables)


def _tables_in_from(query: exp.Expr) -> Iterator[exp.Table]:
    """Engines that recurse without the keyword do so only through FROM, so expressions need no search."""
    stack = [query]
    while stack:
        node = stack.pop()
        if type(node) is exp.Table:
            yield node
        for key in ("this", "expression", "from_", "joins", "with_"):
            if isinstance(child := node.args.get(key), list):
                stack += child
            elif isinstance(child, exp.Expr) and type(child) is not exp.Identifier:
                stack.append(child)
        if type(node) is exp.With:
            stack += node.expressions


def _summary(relation: Relation) -> object:
    return [value_of(item).inputs for item in relation.items], relation.rows
