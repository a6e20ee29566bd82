"""Showing a script's variables to the query tracer, which knows only columns.

Each use is swapped, in the tree, for a field of a source that no SQL can name, and swapped back afterwards.
"""

import re

from sqlglot import exp

from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, Value, record
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.script_tables import RESULT
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.sources import table_parts

_CURSOR_ATTRIBUTES = ("rowcount", "found", "notfound", "isopen")
_COLLECTION_METHODS = ("count", "first", "last", "limit")
_DOLLAR_FAMILIES = ("snowflake", "postgres", "redshift", "duckdb")
_STAND_IN = re.compile(r"\(@\d+\.@\d+\.([^)]*)\)")
_USES = (exp.Column, exp.Parameter, exp.Placeholder, exp.Anonymous, exp.Mod)


class Binder:
    def __init__(self, session: Session, scope: Scope) -> None:
        self._session = session
        self._scope = scope
        self._family = session.rules.family
        self._source_names: set[str] = set()
        self._relations: list[Relation] = []
        self._aliases: set[str] = set()
        self._holders: dict[tuple[str, Value], str] = {}
        self._swapped: list[tuple[exp.Paren, exp.Expr]] = []
        self.being_assigned: list[str] = []

    def bind(self, tree: exp.Expr, *, has_tables: bool) -> None:
        """`has_tables` says that the tree will be read among sources that it does not list itself."""
        session = self._session
        if not (session.variables.values or session.variables.returned or session.is_procedural):
            return
        self._note_sources(tree)
        for node in reversed(list(tree.find_all(*_USES))):
            if isinstance(node, exp.Column):
                self._column(node, has_tables or _is_among_tables(node))
            elif isinstance(node, exp.Anonymous):
                self._call(node)
            elif isinstance(node, exp.Mod):
                if node.expression.unnest().name.lower() in _CURSOR_ATTRIBUTES:
                    self._swap(node, exp.null())
            elif not isinstance(node.parent, exp.Table | exp.Parameter | exp.Column):
                self._marked(node)

    def note_source(self, name: Name, relation: Relation | None) -> None:
        self._source_names.add(name.text.lower())
        self._relations += [relation] if relation else []

    def restore(self) -> None:
        """Puts the variables back, so that expressions are shown as they were written."""
        for stand_in, original in self._swapped:
            stand_in.set("this", original)
            if stand_in.parent and not isinstance(stand_in.parent, exp.Select):
                stand_in.replace(original)
        self._swapped.clear()

    @staticmethod
    def as_written(message: str) -> str:
        return _STAND_IN.sub(r"\1", message)

    def _note_sources(self, tree: exp.Expr) -> None:
        for node in tree.find_all(exp.Table, exp.TableAlias, exp.Alias):
            if isinstance(node, exp.TableAlias):
                self._source_names.add(node.name.lower())
                self._aliases.update(column.name.lower() for column in node.columns)
            elif isinstance(node, exp.Alias):
                inner = {column.name.lower() for column in node.find_all(exp.Column) if not column.table}
                if node.parent is not tree and node.alias.lower() not in inner:
                    self._aliases.add(node.alias.lower())
            elif node.this and (parts := table_parts(node, self._scope.context)):
                self._relations += filter(None, [self._session.tables.find(parts).relation])
                self._source_names.update([] if node.alias else [parts[-1].text.lower()])

    def _marked(self, node: exp.Expr) -> None:
        """`@name`, `$name` or `:name`."""
        mark = "" if isinstance(node, exp.Placeholder) else "$" if self._family in _DOLLAR_FAMILIES else "@"
        value = self._session.variables.values.get(mark + node.name.lower(), CONSTANT)
        if value.inputs and not (isinstance(node.parent, exp.PropertyEQ) and node.arg_key == "this"):
            self._swap(node, self._read(mark + node.name, value))

    def _column(self, node: exp.Column, is_among_tables: bool) -> None:
        session, parts = self._session, list(node.parts)
        values, head = session.variables.values, parts[0].name.lower()
        if len(parts) > 1 and head in self._source_names:
            return
        is_qualified = len(parts) > 1 and head not in values and parts[1].name.lower() in values
        if is_qualified and session.is_procedural and self._family in ("oracle", "postgres"):
            parts, head = parts[1:], parts[1].name.lower()  # The name of its routine, package or block.
        elif head not in values:
            # An undeclared name with no table to belong to is a package's constant, or the engine's.
            if session.is_procedural and (
                not is_among_tables or (len(parts) > 1 and self._family == "oracle")
            ):
                self._swap(node, self._read(node.name, CONSTANT))
            return
        elif is_among_tables and self._is_column(node, head):
            return
        value, last = values[head], parts[-1].name.lower()
        if (
            len(parts) > 1
            and last in _COLLECTION_METHODS
            and not (value.fields and value.fields().find(Name(last)))
        ):
            value = CONSTANT
        read = self._read(parts[0].name, value)
        for part in parts[1:]:
            read = exp.Dot(this=read, expression=part.copy())
        self._swap(node, read)

    def _is_column(self, node: exp.Column, key: str) -> bool:
        """Whether a variable's name here means a column, which wins in every engine but MySQL."""
        if self._family == "mysql":
            return False
        if self._family == "snowflake" and not node.table and self._session.result == RESULT:
            return True  # Outside functions, a statement there marks its variables with a colon.
        name = self._scope.context.name(node.parts[0])
        if key in self._aliases or any(
            relation.find(name) or any(run.surely_has(name) for run in relation.unknown)
            for relation in self._relations
        ):
            return True
        # `SELECT max(price) INTO price` makes sense only of a column.
        is_pointless = isinstance(node.parent, exp.Select | exp.AggFunc) and key in self.being_assigned
        return is_pointless and any(relation.unknown for relation in self._relations)

    def _call(self, node: exp.Anonymous) -> None:
        variables, key = self._session.variables, node.name.lower()
        if key == "getvariable" and node.expressions:
            self._swap(
                node, self._read(key, variables.values.get(f"${node.expressions[0].name.lower()}", CONSTANT))
            )
        elif key in variables.values and self._family == "oracle" and node.arg_key != "expression":
            element = self._read(node.name, variables.values[key])  # Of a collection.
            keys = [key.copy() for key in node.expressions if isinstance(key, exp.Column)]
            self._swap(node, exp.Bracket(this=element, expressions=keys) if keys else element)
        elif key in variables.returned and not isinstance(node.parent, exp.Table | exp.Lateral):
            call = node.parent if isinstance(node.parent, exp.Dot) and node.arg_key == "expression" else node
            if not isinstance(call.parent, exp.Table | exp.Lateral):
                both = exp.DPipe(this=self._read(key, variables.returned[key]))
                self._swap(call, both)
                both.set("expression", call)

    def _read(self, text: str, value: Value) -> exp.Expr:
        """An expression that has this value, and this name as an output."""
        if (text, value) not in self._holders:
            holder = self._holders[text, value] = f"@{len(self._holders)}"
            column = Column(Name(holder), record(Relation([Column(Name(text), value)])))
            self._scope.sources.append(Source((Name(holder),), Relation([column]), is_aliased=True))
        holder = self._holders[text, value]
        held = exp.Column(this=exp.Identifier(this=holder), table=exp.Identifier(this=holder))
        return exp.Dot(this=held, expression=exp.Identifier(this=text))

    def _swap(self, node: exp.Expr, replacement: exp.Expr) -> None:
        if isinstance(replacement, exp.Dot) and isinstance(replacement.expression, exp.Star):
            node.replace(replacement)
        else:
            stand_in = exp.Paren(this=replacement)
            node.replace(stand_in)
            self._swapped.append((stand_in, node))


def _is_among_tables(node: exp.Expr) -> bool:
    outer = node.parent
    while outer and not (outer.args.get("from_") or isinstance(outer, exp.SetOperation | exp.Lambda)):
        outer = outer.parent
    return outer is not None
