"""The column definitions of CREATE TABLE and ALTER TABLE. Only names, order and generated values matter."""

from collections.abc import Sequence
from typing import NamedTuple

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.script_tables import Layout
from metadata_assets.lineage.scripts.object_names import column_name
from metadata_assets.lineage.scripts.spans import Span

_CONSTRAINTS = ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "LIKE", "FULLTEXT", "SPATIAL")
# These start a constraint or an index in some engines, and name a column in others.
_PERHAPS_CONSTRAINTS = ("KEY", "INDEX", "EXCLUDE", "PROJECTION", "PERIOD", "SUPPLEMENTAL", "WATERMARK")
_SIZED_TYPES = ("CHAR", "DECIMAL", "NUM", "STRING", "TIME", "FLOAT", "BINARY", "ENUM", "NULLABLE", "INT")
_AFTER_TYPE = (
    *("NOT", "NULL", "DEFAULT", "COMMENT", "OPTIONS", "PRIMARY KEY", "UNIQUE", "REFERENCES", "CONSTRAINT"),
    *("CHECK", "GENERATED", "AS", "COLLATE", "ENCODE", "MATERIALIZED", "ALIAS", "FIRST", "AFTER", "WITH"),
)


class Definition(NamedTuple):
    name: Name
    declared_type: str
    expression: Span
    """What computes it, if anything."""
    is_generated: bool


def read_definitions(listed: Span, rules: Rules) -> list[Definition]:
    return [read_definition(entry, rules) for entry in listed.split() if entry and not is_constraint(entry)]


def is_constraint(entry: Span) -> bool:
    if entry.word() not in _PERHAPS_CONSTRAINTS:
        return entry.word() in _CONSTRAINTS
    is_type = entry.word(2) == "(" and (
        entry.word(3).isdigit()
        or (any(kind in entry.word(1) for kind in _SIZED_TYPES) and "_" not in entry.word(1))
    )
    return entry.has("FOR", "TYPE") or (entry.until(*_AFTER_TYPE).has("(") and not is_type)


def read_definition(entry: Span, rules: Rules) -> Definition:
    rest = entry[1:]
    length = 1
    while entry.word(length) == ".":  # A field of a nested column.
        length += 2
        rest = entry[length:]
    computed = rest.cut("AS", *(("MATERIALIZED", "ALIAS") if rules.family == "clickhouse" else ()))[1]
    if computed.word() in ("IDENTITY", "ROW", "TRANSACTION"):
        computed = computed[:0]
    expression = computed.until(
        "PERSISTED", "STORED", "VIRTUAL", "COMMENT", "NOT NULL", "CODEC", "OPTIONS", "AFTER"
    )
    is_versioned = rules.family == "tsql" and rest.word() in ("ROWVERSION", "TIMESTAMP")
    is_generated = bool(expression) or is_versioned or rest.has("IDENTITY", "GENERATED ALWAYS")
    return Definition(column_name(entry, rules), rest.until(*_AFTER_TYPE).text, expression, is_generated)


def declared_layout(definitions: Sequence[Definition], partition_count: int = 0) -> Layout:
    columns = {entry.name.text: entry.declared_type for entry in definitions}
    generated = frozenset(entry.name.text.lower() for entry in definitions if entry.is_generated)
    return Layout(columns, bool(columns), generated, partition_count)
