"""The tables a script can see: those of the schema, and those its earlier statements made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.relations import Name, Relation, unknown_table
from metadata_assets.lineage.schema import Schema, Table, table_relation

RESULT = "result"
"""The target of a bare query."""

_WITHOUT_SCHEMAS = ("mysql", "clickhouse", "hive", "teradata", "oracle", "sqlite")
USUAL_SCHEMAS = {"tsql": "dbo", "postgres": "public", "redshift": "public", "duckdb": "main"}
_TEMPORARY_SCHEMAS = ("_session", "pg_temp")


class Layout(NamedTuple):
    columns: Mapping[str, str]
    """Names and declared types, in order."""
    is_complete: bool = True
    generated: frozenset[str] = frozenset()
    """The columns, in lower case, that the engine fills itself."""
    partition_count: int = 0
    """How many of the last columns are Hive's partition columns, which stay last."""


class ScriptTables:
    def __init__(
        self, schema: Schema, rules: Rules, database: str | None, default_schema: str | None
    ) -> None:
        self._rules = rules
        self.database = database
        self.default_schema = default_schema
        self.later_schemas: Sequence[str] = ()
        """The rest of PostgreSQL's search path."""
        self.transition_tables: Mapping[str, Table] = {}
        """Inside a trigger, the names under which it sees its own table."""
        self._schema = schema
        self._found: dict[tuple[str, ...], Table] = {}
        self._by_name: dict[str, Table] = {}
        self.made: dict[str, tuple[Table, Layout | None]] = {}
        """What the script did to each table. A dropped one has no layout."""

    def find(self, parts: Sequence[Name]) -> Table:
        if self.transition_tables and len(parts) == 1 and parts[0].text.lower() in self.transition_tables:
            return self.transition_tables[parts[0].text.lower()]
        table = self._find(parts)
        if table.relation is None and table.name not in self.made:
            for other in map(self._find, self._other_spellings(parts)):
                if other.relation and (self.later_schemas or other.name in self.made):
                    return self._by_name.setdefault(other.name, other)
        if table.relation is None:
            # Kept, so that what one statement shows of its columns holds for the next.
            table = table._replace(relation=unknown_table(table.name))
            self._found[_key(self._qualified(parts))] = table
        self._by_name[table.name] = table
        return table

    def _find(self, parts: Sequence[Name]) -> Table:
        parts = self._qualified(parts)
        key = _key(parts)
        if key not in self._found:
            self._found[key] = self._schema.find(parts)
        table = self._found[key]
        return self.made[table.name][0] if table.name in self.made else table

    def _other_spellings(self, parts: Sequence[Name]) -> list[list[Name]]:
        if len(parts) == 1 and self.later_schemas:
            return [[self._default(schema), *parts] for schema in self.later_schemas]
        usual = USUAL_SCHEMAS.get(self._rules.family)
        if not usual or not self.made or self.default_schema:
            return []
        if len(parts) == 1:
            return [[self._default(usual), *parts]]
        return [[parts[1]]] if len(parts) == 2 and parts[0].text.lower() == usual else []

    def find_new(self, parts: Sequence[Name]) -> Table:
        """The table that a CREATE names. A new `orders` is not the schema's `raw.orders`."""
        table = self._find(parts)
        parts = self._qualified(parts)
        written = ".".join(part.text for part in parts)
        if table.doubt or table.name.lower() != written.lower():
            table = self._found[_key(parts)] = Table(written)
        return table

    def layout(self, table: Table | str) -> Layout:
        """Takes a table, or the name of one that was found before."""
        table = self._by_name.get(table, Table(table)) if isinstance(table, str) else table
        if table.name in self.made:
            return self.made[table.name][1] or Layout({}, is_complete=False)
        if table.relation is None or table.relation.unknown:
            return Layout({}, is_complete=False)
        return Layout({column.name.text: column.value.declared_type for column in table.relation.columns})

    def define(self, table: str, layout: Layout) -> None:
        relation = table_relation(table, layout.columns)
        if relation is None or not layout.is_complete:
            listed = relation.items if relation else ()
            relation = Relation([*listed, *unknown_table(table).items], star_tables=[table])
        self.made[table] = Table(table, relation), layout

    def drop(self, table: str) -> None:
        self.made[table] = Table(table, unknown_table(table)), None

    def _qualified(self, parts: Sequence[Name]) -> list[Name]:
        parts = list(parts)
        if parts[-1].text.startswith(("#", "@")):
            return parts[-1:]
        if len(parts) == 2 and parts[0].text.lower() in _TEMPORARY_SCHEMAS:
            del parts[0]
        # Where a database holds tables directly, either default names it.
        has_schemas = self._rules.family not in _WITHOUT_SCHEMAS
        container = self.default_schema or (None if has_schemas else self.database)
        if container and len(parts) == 1:
            parts.insert(0, self._default(container))
        elif container and not parts[-2].text:
            parts[-2] = self._default(container)
        if self.database and len(parts) == 2 and (has_schemas or self.default_schema):
            parts.insert(0, self._default(self.database))
        return parts

    def _default(self, text: str) -> Name:
        return Name(text, self._rules.key(exp.Identifier(this=text)))


def _key(parts: Sequence[Name]) -> tuple[str, ...]:
    return tuple(part.key or part.text.lower() for part in parts)
