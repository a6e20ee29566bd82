"""The state of tracing one statement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from sqlglot import exp

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.influence import Origin
from metadata_assets.lineage.limits import MOST_COLUMNS, MOST_WORK, NotTraced
from metadata_assets.lineage.relations import Column, Item, Name, Relation, Value, unknown_table
from metadata_assets.lineage.schema import Table, TableFinder

if TYPE_CHECKING:
    from metadata_assets.lineage.scope import Scope, Source

_REMEMBERED_NAMES = 50_000


@dataclass(slots=True, eq=False)
class Usage:
    """What one CTE, or the statement's body, refers to. Kept apart so that dead CTEs can be told."""

    named: set[Origin] = field(default_factory=set)
    starred: set[Origin] = field(default_factory=set)
    positional: set[Origin] = field(default_factory=set)
    tables: list[str] = field(default_factory=list)
    unresolved: list[tuple[str, str, tuple[str, ...]]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    reads: list[Usage] = field(default_factory=list)


@dataclass(slots=True)
class Bindings:
    """What the nodes of a syntax tree turned out to mean, by their `id`. Fingerprints are made from these."""

    columns: dict[int, tuple[Column, Scope]] = field(default_factory=dict)
    selects: dict[int, tuple[exp.Select, Relation, Scope]] = field(default_factory=dict)
    """Each after those that it reads."""

    def note(self, node: exp.Expr, column: Column, scope: Scope) -> Column:
        """Returns the column without its makers, so that this very mention becomes its maker."""
        self.columns[id(node)] = column, scope
        value = column.value
        return Column(column.name, Value(value.inputs, value.fields, (), value.declared_type), column.passes)


class Context:
    def __init__(
        self,
        sql: str,
        rules: Rules,
        finder: TableFinder,
        trace_query: Callable[[exp.Expr, Scope], Relation],
        inlined: Mapping[str, Table],
    ) -> None:
        self._sql = sql
        self.rules = rules
        self.finder = finder
        # Queries hold expressions and expressions hold queries; passing this in keeps the imports one-way.
        self.trace_query = trace_query
        self.inlined = inlined
        """Tables that the SQL carries as CTEs, by lower-case name: dbt's ephemeral models."""
        self.keeps_expressions = True
        """When off, only a computed column remembers the expression that made it."""
        self.bindings: Bindings | None = None
        self.body = self.usage = Usage()
        self.cte_usages: list[Usage] = []
        self._unknown_tables: dict[str, Relation] = {}
        self._bare_names, self._quoted_names = _names_seen(rules.casing)
        self._work = 0
        self.piped_sources: list[Source] = []

    def name(self, identifier: exp.Expr) -> Name:
        # The hottest call in tracing, and a project repeats a few names many times.
        args = identifier.args
        text = args.get("this")
        if type(text) is not str:
            return Name(identifier.name, self.rules.key(identifier))
        names = self._quoted_names if args.get("quoted") else self._bare_names
        name = names.get(text)
        if name is None:
            if len(names) > _REMEMBERED_NAMES:
                names.clear()
            name = names[text] = Name(text, self.rules.key(identifier))
        return name

    def written_name(self, call: exp.Expr) -> str:
        """A function's name as the SQL has it, which SQLGlot may have rewritten; empty for other nodes."""
        start, end = call.meta_get("start"), call.meta_get("end")
        return "" if start is None else self._sql[start : end + 1].lower()

    def gap(self, reason: str) -> None:
        self.usage.gaps.append(reason)

    def unresolved(self, written: str, column: str, tables: tuple[str, ...]) -> None:
        self.usage.unresolved.append((written, column, tables))
        self.gap(f'column "{written}" is not in {", ".join(tables) or "any table in reach"}')

    def not_understood(self, node: exp.Expr) -> str:
        text = self.text(node)
        reason = f"not understood: {text if len(text) <= 80 else text[:79] + '…'}"
        self.gap(reason)
        return reason

    def text(self, node: exp.Expr) -> str:
        return self.rules.render(node)

    def read(self, table: Table) -> Relation:
        if table.doubt:
            self.gap(table.doubt)
        self.usage.tables.append(table.name)
        if table.relation:
            return table.relation
        if table.name not in self._unknown_tables:
            self._unknown_tables[table.name] = unknown_table(table.name)
        return self._unknown_tables[table.name]

    def note_starred(self, items: Iterable[Item]) -> None:
        self.usage.starred.update(_passed(items))

    def note_positional(self, items: Iterable[Item]) -> None:
        self.usage.positional.update(_passed(items))

    def spend(self, width: int) -> None:
        self._work += width + 10
        if width > MOST_COLUMNS:
            raise NotTraced(f"a query has more than {MOST_COLUMNS:,} columns")
        if self._work > MOST_WORK:
            raise NotTraced(f"the statement builds more than {MOST_WORK:,} intermediate columns")


@cache
def _names_seen(casing: object) -> tuple[dict[str, Name], dict[str, Name]]:
    """Bare and quoted names by their text, shared by every statement with the same rules for case."""
    return {}, {}


def _passed(items: Iterable[Item]) -> list[Origin]:
    return [origin for item in items if type(item) is Column for origin in item.passes]
