"""The tables a script can see: those of the schema, and those its earlier statements made."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.schema import Schema, Table, table_relation


class ScriptTables:
    def __init__(
        self, schema: Schema, rules: Rules, database: str | None, default_schema: str | None
    ) -> None:
        self._rules = rules
        self.database = database
        self.default_schema = default_schema
        self._schema = schema
        self._found: dict[tuple[str, ...], Table] = {}
        self._made: dict[str, Table] = {}

    def find(self, parts: Sequence[Name]) -> Table:
        parts = self._qualified(parts)
        key = _key(parts)
        if key not in self._found:
            self._found[key] = self._schema.find(parts)
        table = self._found[key]
        return self._made.get(table.name, table)

    def find_new(self, parts: Sequence[Name]) -> Table:
        """The table that a CREATE names. A new `orders` is not the schema's `raw.orders`."""
        table = self.find(parts)
        parts = self._qualified(parts)
        written = ".".join(part.text for part in parts)
        if table.doubt or table.name.lower() != written.lower():
            table = self._found[_key(parts)] = Table(written)
        return table

    def define(self, table: str, columns: Mapping[str, str]) -> None:
        """Records a table's new columns. Without any, they are unknown from here on."""
        self._made[table] = Table(table, table_relation(table, columns))

    def _qualified(self, parts: Sequence[Name]) -> list[Name]:
        parts = list(parts)
        if parts[-1].text.startswith(("#", "@")):
            return parts[-1:]
        # Where a database holds tables directly, either default names it.
        has_schemas = self._rules.family not in (
            "mysql",
            "clickhouse",
            "hive",
            "teradata",
            "oracle",
            "sqlite",
        )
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
