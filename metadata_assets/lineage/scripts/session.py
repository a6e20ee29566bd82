"""The state that one statement of a script hands to the next."""

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import column_of
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.relations import Column, Name, Relation
from metadata_assets.lineage.report import report
from metadata_assets.lineage.results import Gap, Lineage, TableEdge
from metadata_assets.lineage.script_tables import RESULT, ScriptTables
from metadata_assets.lineage.scripts.variables import Variables

MOST_REREAD_TOKENS = 1_000_000


class Session:
    def __init__(self, rules: Rules, tables: ScriptTables) -> None:
        self.rules = rules
        self.tables = tables
        self.variables = Variables()
        self.lineage = Lineage()
        self.file = ""
        self.routine = ""
        """The name of the routine being read, if any."""
        self.result: str | None = RESULT
        """Where a bare query's rows go. Nowhere in a scalar function, whose value is kept instead."""
        self.result_columns: list[Name] = []
        self.trigger_table: list[Name] = []
        self.target = ""
        """The table that the current statement writes, once known. It holds the gap if the rest fails."""
        self.being_assigned: list[str] = []
        self.reread_tokens = 0
        """Spent on reading loops, called routines and cursors again."""
        self._parsed_tokens = 0
        self.is_procedural = False
        self.is_conditional = False
        self.starred_into: dict[str, Relation] = {}
        """Queries whose `*` over unknown columns filled a table. Naming such a column later traces it."""

    def start_statement(self) -> None:
        self.target, self.being_assigned, self._parsed_tokens = "", [], 0

    def count_parsed(self, count: int) -> None:
        """A clause that several targets share is parsed for each of them."""
        self._parsed_tokens += count
        if self._parsed_tokens > MOST_REREAD_TOKENS:
            raise NotTraced(f"tracing the statement takes more than {MOST_REREAD_TOKENS:,} tokens")

    @property
    def may_reread(self) -> bool:
        return self.reread_tokens <= MOST_REREAD_TOKENS

    @property
    def owner(self) -> str:
        """What stands for the target of a statement that writes no table."""
        return self.routine or RESULT

    def gap(self, table: str, reason: str) -> None:
        self.add(Lineage(gaps=[Gap(table, reason)]))

    def add(self, traced: Lineage) -> None:
        waiting, followed = [traced], set()
        while waiting:
            traced = waiting.pop()
            if self.file:
                traced.gaps = [Gap(gap.table, f"{self.file}: {gap.reason}") for gap in traced.gaps]
            # A variable brings columns of tables that the statement does not name.
            read = dict.fromkeys((edge.source_table, edge.target_table) for edge in traced.edges)
            traced.table_edges += [TableEdge(*pair) for pair in read]
            self.lineage.extend(traced)
            for origin in (reference[:2] for reference in traced.references if self.starred_into):
                if origin not in followed and origin[0] in self.starred_into:
                    followed.add(origin)
                    waiting += self._through_star(*origin)

    def add_to_columns(self, table: str, traced: Lineage) -> None:
        """Adds a statement that writes some of a table's columns and leaves the others."""
        names: dict[str, str] = {}
        for name in [*self.lineage.tables.get(table, ()), *traced.tables[table]]:
            names.setdefault(name.lower(), name)
        if table in self.lineage.tables:
            traced.tables[table] = list(names.values())
        self.add(traced)

    def _through_star(self, table: str, name: str) -> list[Lineage]:
        query = self.starred_into[table]
        context = Context("", self.rules, self.tables, trace_query, {})
        column = None if query.find(Name(name)) else column_of(query, Name(name), context)
        if column is None:
            return []
        context.usage.starred.update(column.passes)
        traced = report(table, Relation([Column(Name(name), column.value)]), context)
        listed = self.lineage.tables.get(table, [])
        traced.tables[table] = listed if name in listed else [*listed, name]
        traced.columns = [] if name in listed else traced.columns
        return [traced]
