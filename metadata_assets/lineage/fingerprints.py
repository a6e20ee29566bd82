"""Fingerprints of the whole derivation of each output, and of a query's rows.

A column stands for what it resolves to, and a select that only passes rows on stands for its source. So
formatting, comments, aliases, CTE names, and whether a step is a CTE or a subquery, leave no trace. Equal
fingerprints mean equal logic; the reverse need not hold, as `a + b` differs from `b + a`.
"""

from collections.abc import Callable, Iterator
from functools import cache
from hashlib import sha256
from typing import Any

from sqlglot import exp

from metadata_assets.lineage.context import Bindings, Context
from metadata_assets.lineage.functions import aggregated_outputs
from metadata_assets.lineage.influence import IDENTITY
from metadata_assets.lineage.logic import UNLISTED, ColumnLogic, Logic, Synonyms
from metadata_assets.lineage.relations import Column, Item, Relation, Value, value_of
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.sources import table_parts

_WORDING = frozenset({"alias", "with_", "hint", "hints", "quoted", "big_int"})
_ROW_MAKERS = (exp.Explode, exp.Inline, exp.Stack, exp.Unnest, exp.GenerateSeries)
_LONGEST_TEXT = 200


def logic_of(query: exp.Expr, output: Relation, context: Context, synonyms: Synonyms) -> Logic:
    prints = _Prints(context, synonyms)
    for select, relation, _ in prints.bindings.selects.values():
        # In this order each finds what it reads already done, so a long chain needs no deep recursion.
        prints.rows(select)
        prints.items(relation)
    first = prints.bindings.selects.get(id(next(_branches(query))))
    keys = {column.name.folded: column.name.key for column in (first[1].columns if first else ())}
    columns = {
        name: prints.column_logic(column.value)._replace(fields=_fields(column.value), key=keys.get(name))
        for column in reversed(output.columns)
        for name in [column.name.folded]
    }
    if output.unknown:
        columns[UNLISTED] = ColumnLogic(_digest(list(map(prints.item, output.unknown))), UNLISTED)
    return Logic(columns, prints.rows(query), prints.clauses)


def _fields(value: Value) -> list[str]:
    fields = value.fields() if value.fields else None
    return [field.name.folded for field in fields.columns] if fields and not fields.unknown else []


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:24]


class _Prints:
    def __init__(self, context: Context, synonyms: Synonyms) -> None:
        self.bindings = context.bindings or Bindings()
        self.clauses: dict[str, str] = {}
        self._context = context
        self._synonyms = synonyms
        self._done: dict[tuple[str, int], str] = {}
        self._tables_of = cache(_tables_of)

    def column_logic(self, value: Value) -> ColumnLogic:
        last = value
        for _ in self.bindings.columns:  # Bounded, as a recursive CTE may lead in a circle.
            if len(last.makers) != 1 or not (bound := self.bindings.columns.get(id(_bare(last.makers[0])))):
                break
            last = bound[0].value
        names = [column for _, column in last.inputs if column]
        text = " | ".join(dict.fromkeys(map(self._text, last.makers) if last.makers else names))[
            :_LONGEST_TEXT
        ]
        if len(last.makers) == 1 and isinstance(cast := _bare(last.makers[0]), exp.Cast):
            uncast = self._expression(cast.this) + "?" * isinstance(cast, exp.TryCast)
            return ColumnLogic(self._value(value), text, self._text(cast.to), uncast)
        return ColumnLogic(self._value(value), text, "" if last.makers else last.declared_type)

    def items(self, relation: Relation) -> list[str]:
        return list(map(self.item, relation.items))

    def item(self, item: Item) -> str:
        if isinstance(item, Column):
            return self._value(item.value)
        return _digest(self._value(item.whole), sorted(item.hidden))

    def rows(self, node: exp.Expr) -> str:
        return self._once("rows", node, self._rows)

    def _once(self, aspect: str, node: exp.Expr, make: Callable[[Any], str]) -> str:
        key = aspect, id(node)
        if key not in self._done:
            self._done[key] = "itself"  # What a recursive CTE finds.
            self._done[key] = make(node)
        return self._done[key]

    def _value(self, value: Value) -> str:
        made = list(map(self._expression, value.makers))
        origins = sorted((self._origin(*origin), bits) for origin, bits in value.inputs.items())
        if not made and len(origins) == 1 and origins[0][1] == IDENTITY:
            return origins[0][0]
        if len(made) == 1 and not isinstance(_bare(value.makers[0]), exp.Column):
            return _digest(made, origins)
        bound = self.bindings.columns.get(id(_bare(value.makers[0]))) if len(made) == 1 else None
        if bound and bound[0].value.inputs == value.inputs:
            return made[0]
        # The branches of a union. One that is a plain column is the same whether named or reached by `*`.
        plain = {origin for origin, _ in origins}
        return _digest([each for each in made if each not in plain], origins)

    def _origin(self, table: str, column: str) -> str:
        name = self._synonyms.columns.get(table, {}).get(column.lower(), column.lower())
        return f"{self._synonyms.steadied(table).lower()} {name}"

    def _expression(self, node: exp.Expr) -> str:
        node = _bare(node)
        is_bound = id(node) in self.bindings.columns
        return self._once("value", node, self._mention if is_bound else self._tree)

    def _mention(self, node: exp.Expr) -> str:
        column, scope = self.bindings.columns[id(node)]
        parts = [self._context.name(part) for part in node.parts] if isinstance(node, exp.Column) else []
        source, fields = None, parts[1:]
        for length in range(len(parts) - 1, 0, -1):
            if source := scope.find_source(parts[:length]):
                fields = parts[length + 1 :]
                break
        else:
            source = next((s for s in scope.sources if parts and s.relation.find(parts[0]) is column), None)
        marks = [field.folded for field in fields] + self._twins(source, column.value, scope)
        if not column.value.inputs and not column.value.makers:
            marks += [part.folded for part in parts[-1:]]  # Not resolved, or a word of the engine.
        return _digest(self._value(column.value), marks) if marks else self._value(column.value)

    def _twins(self, source: Source | None, value: Value, scope: Scope) -> list[str]:
        """A mark for each earlier source made of the same table, to tell the sides of a self-join apart."""
        sources = [each for level in reversed(scope.outward()) for each in level.sources]
        earlier = sources[: sources.index(source)] if source in sources else []
        tables = {table for table, _ in value.inputs}
        return ["twin" for each in earlier if tables & self._tables_of(each.relation)]

    def _tree(self, root: exp.Expr) -> str:
        words: list[object] = []
        stack: list[object] = [root]
        while stack:
            node = stack.pop()
            if not isinstance(node, exp.Expr):
                words.append(node.lower() if isinstance(node, str) else str(node))
            elif isinstance(node, exp.Paren | exp.Alias):
                stack.append(node.this)
            elif id(node) in self.bindings.columns:
                words.append(self._expression(node))
            elif isinstance(node, exp.Literal | exp.RawString | exp.National | exp.JSONPathKey):
                words.append((node.key, node.is_string, self._synonyms.steadied(node.name)))
            elif isinstance(node, exp.And | exp.Or):
                words.append((node.key, sorted(map(self._expression, node.flatten(unnest=False)))))
            elif isinstance(node, exp.EQ | exp.NEQ):
                words.append((node.key, sorted(map(self._expression, (node.left, node.right)))))
            elif isinstance(node, exp.DataType):
                words.append(self._context.text(node).lower())  # The dialect knows its types' other names.
            elif isinstance(node, exp.Query):
                is_read = not isinstance(node.parent, exp.Exists)
                words.append((self.rows(node), self._outputs(node) if is_read else []))
            elif isinstance(node, exp.Table) and node is not root:
                words.append(self.rows(node))
            else:
                kind, arguments = _in_one_style(node)
                words.append((kind, [(key, len(values)) for key, values in arguments]))
                stack += [value for _, values in arguments for value in values]
        return _digest(words)

    def _outputs(self, query: exp.Expr) -> list[list[str]]:
        selects = [self.bindings.selects.get(id(branch)) for branch in _branches(query)]
        return [self.items(select[1]) for select in selects if select]

    def _rows(self, node: exp.Expr) -> str:
        if isinstance(node, exp.SetOperation):
            return self._united(node)
        if isinstance(node, exp.Select):
            origin = node.args.get("from_")
            source, read = self.rows(origin.this) if origin else "", {"from_", "expressions"}
        elif isinstance(node, exp.Subquery | exp.Paren):
            source, read = self.rows(node.this), {"this"}
        elif isinstance(node, exp.Table) and (table := self._table(node)):
            source, read = table, {"this", "db", "catalog"}
        else:
            return self._tree(node)
        clauses = self._clauses(node, read) + self._from_select_list(node)
        return _digest(source, clauses) if clauses else source

    def _united(self, node: exp.SetOperation) -> str:
        chain = [node]
        while isinstance(chain[-1].this, exp.SetOperation):
            chain.append(chain[-1].this)
        steps = [(o.key, self.rows(o.expression), self._clauses(o, {"this", "expression"})) for o in chain]
        compares_rows = any(o.args.get("distinct") or not isinstance(o, exp.Union) for o in chain)
        compared = sorted(zip(*self._outputs(node), strict=False)) if compares_rows else []
        return _digest(self.rows(chain[-1].this), steps, compared)

    def _table(self, node: exp.Table) -> str | None:
        context = self._context
        parts = table_parts(node, context)
        if not parts:
            return None
        table = context.inlined.get(parts[0].folded) if len(parts) == 1 else None
        if not table and len(parts) == 1 and (cte := _cte_called(parts[0].folded, node)):
            return self.rows(cte.this)
        return self._origin((table or context.finder.find(parts)).name, "")

    def _clauses(self, node: exp.Expr, read: set[str]) -> list[tuple[str, str]]:
        found = []
        for key, values in _arguments(node):
            for value in () if key in read else values:
                fingerprint = self._clause(value) if isinstance(value, exp.Expr) else str(value)
                found.append((key, fingerprint))
                if isinstance(value, exp.Expr):
                    self.clauses[fingerprint] = self._text(value)
        return found

    def _clause(self, clause: exp.Expr) -> str:
        if isinstance(clause, exp.Join):
            kind = "" if clause.kind in ("INNER", "OUTER", "CROSS") else clause.kind
            rest = [
                (key, [self._expression(v) if isinstance(v, exp.Expr) else str(v).lower() for v in values])
                for key, values in _arguments(clause)
                if key not in ("this", "kind")
            ]
            return _digest(self.rows(clause.this), kind, rest)
        if isinstance(clause, exp.Group) and [key for key, _ in _arguments(clause)] == ["expressions"]:
            return _digest("group", sorted({self._expression(key) for key in clause.expressions}))
        return self._expression(clause)

    def _from_select_list(self, node: exp.Expr) -> list[tuple[str, str]]:
        """How outputs decide the rows: by being distinct, grouped or aggregated, or by making rows."""
        if not (bound := self.bindings.selects.get(id(node))):
            return []
        select, output, scope = bound
        group, distinct = select.args.get("group"), select.args.get("distinct")
        aggregated = {self._expression(each) for each in aggregated_outputs(select)}
        found = [("aggregated", "")] if aggregated and not group else []
        if (distinct and not distinct.args.get("on")) or (group and group.args.get("all")):
            keys = [
                i for i in output.items if aggregated.isdisjoint(map(self._expression, value_of(i).makers))
            ]
            found.append(("keys", _digest(sorted(set(map(self.item, keys))))))
        for each in select.expressions:
            if maker := next((n for n in each.walk(prune=_is_query) if isinstance(n, _ROW_MAKERS)), None):
                found.append(("rows", self._expression(maker)))
            elif isinstance(each, exp.Column) and each.is_star:
                source = scope.find_source([self._context.name(each.args["table"])])
                first = value_of(source.relation.items[0]) if source and source.relation.items else Value({})
                found += [("star", mark) for mark in self._twins(source, first, scope)]
        return found

    def _text(self, node: exp.Expr) -> str:
        return self._context.text(node).strip()[:_LONGEST_TEXT]


def _arguments(node: exp.Expr) -> list[tuple[str, list[Any]]]:
    return [
        (key, value if isinstance(value, list) else [value])
        for key, value in sorted(node.args.items())
        if value is not None and value is not False and not (isinstance(value, list) and not value)
        # A window's `alias` is the named window that it uses.
        if key not in _WORDING or isinstance(node, exp.Window)
    ]


def _in_one_style(node: exp.Expr) -> tuple[str, list[tuple[str, list[Any]]]]:
    """Its kind and arguments, the same for the spellings between which formatters convert."""
    arguments = dict(_arguments(node))
    if isinstance(node, exp.GT | exp.GTE):
        return node.key.replace("g", "l"), [("expression", [node.this]), ("this", [node.expression])]
    if isinstance(node, exp.Case) and isinstance(node.args.get("default"), exp.Null):
        del arguments["default"]
    elif isinstance(node, exp.WindowSpec) and str(node.args.get("end")).upper() == "CURRENT ROW":
        del arguments["end"]
    elif isinstance(node, exp.Count) and isinstance(node.this, exp.Star | exp.Literal):
        del arguments["this"]
    return node.key, list(arguments.items())


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Alias):
        node = node.this
    return node


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def _branches(query: exp.Expr) -> Iterator[exp.Expr]:
    stack = [query]
    while stack:
        node = stack.pop()
        if isinstance(node, exp.SetOperation):
            stack += [node.expression, node.this]
        elif isinstance(node, exp.Subquery | exp.Paren):
            stack.append(node.this)
        else:
            yield node


def _cte_called(name: str, node: exp.Expr) -> exp.Expr | None:
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.args.get("recursive") else parent.expressions[: node.index]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        for cte in visible:
            if cte.alias.lower() == name:
                return cte  # type: ignore[no-any-return]
        node = parent
    return None


def _tables_of(relation: Relation) -> set[str]:
    return {table for item in relation.items for table, _ in value_of(item).inputs}
