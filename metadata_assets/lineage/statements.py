"""Tracing SQL text. A single plain query is traced here, and anything else by `scripts`."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.dialects import Rules, rules_for
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.parsing import guarded, parse_statements
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.report import report
from metadata_assets.lineage.results import Lineage
from metadata_assets.lineage.schema import Columns, Schema
from metadata_assets.lineage.scope import Scope
from metadata_assets.lineage.script_tables import RESULT, ScriptTables

QUERIES = (exp.Select, exp.Union, exp.Intersect, exp.Except, exp.Subquery, exp.Values, exp.Pivot)

_QUERY_START = re.compile(r"(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*+(?:select|with)\b", re.I | re.S)
_TEXT_END = re.compile(r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+", re.S)
_SIGNS_OF_A_SCRIPT = frozenset(
    TokenType[name] for name in ("INTO", "PARAMETER", "INSERT", "UPDATE", "DELETE", "MERGE", "COMMAND")
)


def trace_sql(
    sql: str,
    *,
    dialect: str | None = None,
    schema: Schema | Mapping[str, Columns] | None = None,
    default_database: str | None = None,
    default_schema: str | None = None,
) -> Lineage:
    """The column lineage of every statement in `sql`. SQL that is not understood is a gap, never an error."""
    return trace_files(
        [("", sql)],
        dialect=dialect,
        schema=schema,
        default_database=default_database,
        default_schema=default_schema,
    )


def trace_files(
    files: Sequence[tuple[str, str]],
    *,
    dialect: str | None,
    schema: Schema | Mapping[str, Columns] | None,
    default_database: str | None,
    default_schema: str | None,
) -> Lineage:
    """Traces the texts of named files as one script. Each gap's reason starts with its file's name."""
    rules = rules_for(dialect)
    prepared = schema if isinstance(schema, Schema) else Schema(schema)
    tables = ScriptTables(prepared, rules, default_database, default_schema)
    if len(files) == 1 and (lineage := _plain_query(files[0][1], rules, tables)):
        if files[0][0]:
            lineage.gaps = [gap._replace(reason=f"{files[0][0]}: {gap.reason}") for gap in lineage.gaps]
        return lineage
    # Imported late, since a plain query needs none of it.
    from metadata_assets.lineage.scripts.runner import trace_script

    return trace_script(files, rules, tables)


def _plain_query(sql: str, rules: Rules, tables: ScriptTables) -> Lineage | None:
    """A short cut: `scripts` would give the same result. None if the text may be more than one query."""
    if not _QUERY_START.match(sql):
        return None
    tree, _, tokens = next(parse_statements(sql, rules))
    if not isinstance(tree, QUERIES) or not _SIGNS_OF_A_SCRIPT.isdisjoint([t.token_type for t in tokens]):
        return None
    if not _TEXT_END.fullmatch(sql, tokens[-1].end + 1) or tokens[-1].text.upper() == "GO":
        return None
    context = Context(sql, rules, tables, trace_query, {})
    try:
        return guarded(lambda: report(RESULT, trace_query(tree, Scope(context)), context))
    except NotTraced:
        return None
