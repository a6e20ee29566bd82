"""Tracing a script, statement by statement. A kind of statement with no entry in `_TRACERS` is a gap."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.create_headers import read_header
from metadata_assets.lineage.ctes import with_ctes
from metadata_assets.lineage.dialects import rules_for
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.parsing import Statement, parse_statements
from metadata_assets.lineage.positions import renamed, respelled
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, without
from metadata_assets.lineage.report import report
from metadata_assets.lineage.results import Gap, Lineage
from metadata_assets.lineage.schema import Columns, Schema
from metadata_assets.lineage.scope import Scope
from metadata_assets.lineage.script import ScriptTables
from metadata_assets.lineage.sources import table_parts

RESULT = "result"
QUERIES = (exp.Select, exp.Union, exp.Intersect, exp.Except, exp.Subquery, exp.Values, exp.Pivot)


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
    lineage = Lineage()
    for file, sql in files:
        for statement in parse_statements(sql, rules):
            context = Context(sql, rules, tables, trace_query, {})
            try:
                traced = guarded(_trace_statement, statement, context, tables)
            except NotTraced as problem:
                traced = Lineage(gaps=[Gap(_give_up_on_target(statement, context, tables), str(problem))])
            if file:
                traced.gaps = [Gap(gap.table, f"{file}: {gap.reason}") for gap in traced.gaps]
            lineage.extend(traced)
    lineage.drop_repeats()
    return lineage


def guarded(trace: Callable[..., Lineage], *arguments: object) -> Lineage:
    """Runs a tracer on a tree that may be malformed, since SQLGlot accepts much that no engine would."""
    try:
        return trace(*arguments)
    except RecursionError as error:
        raise NotTraced("the statement is nested too deeply to trace") from error
    except (AttributeError, LookupError, TypeError, ValueError, SqlglotError) as error:
        raise NotTraced(f"the statement has a form that is not understood ({error!r})") from error


def _trace_statement(statement: Statement, context: Context, tables: ScriptTables) -> Lineage:
    tree = statement.tree
    if tree is None:
        raise NotTraced(statement.problem or "the statement is empty")
    if tracer := _TRACERS.get(type(tree)):
        return tracer(tree, context, tables)
    if isinstance(tree, _WITHOUT_LINEAGE) and not tree.find(exp.Select):
        return Lineage()
    first = statement.tokens[0]
    is_setting = isinstance(tree, exp.Command) and first.text.upper() in ("SET", "GRANT", "REVOKE", "SHOW")
    if is_setting and "select" not in tree.text("expression").lower():
        return Lineage()
    if isinstance(tree, exp.Condition | exp.Alias):
        raise NotTraced(f'line {first.line} is not a SQL statement: it starts with "{first.text}"')
    kind = tree.key if isinstance(tree, exp.DML) else first.text
    raise NotTraced(f"this {kind.upper()} statement, at line {first.line}, is not traced")


def _query(query: exp.Expr, context: Context, tables: ScriptTables) -> Lineage:
    relation = trace_query(query, Scope(context))
    if parts := _target_parts(query, context):
        return _write(parts, relation, context, tables)
    if _into(query):
        raise NotTraced("SELECT INTO variables is not traced")
    return report(RESULT, relation, context)


def _create(create: exp.Create, context: Context, tables: ScriptTables) -> Lineage:
    if create.kind in ("SCHEMA", "DATABASE", "INDEX", "SEQUENCE") and not create.args.get("clone"):
        return Lineage()
    parts = _target_parts(create, context)
    if create.kind not in ("TABLE", "VIEW") or not parts:
        raise NotTraced(f"CREATE {create.kind} is not traced")
    listed = create.this.expressions if isinstance(create.this, exp.Schema) else []
    definitions = [entry for entry in listed if isinstance(entry, exp.ColumnDef | exp.Identifier)]
    if not create.expression:
        return _declare(create, parts, definitions, context, tables)

    relation = trace_query(create.expression, with_ctes(create, Scope(context)))
    names = [context.name(entry.this if isinstance(entry, exp.ColumnDef) else entry) for entry in definitions]
    is_typed = any(entry.args.get("kind") for entry in definitions)
    if is_typed and (context.rules.family, create.kind) in _DECLARED_COLUMNS_MATCH_BY_NAME:
        # The declared columns come first, and take the values of their namesakes in the query.
        declared = [relation.find(name) or Column(name, CONSTANT) for name in names]
        relation = Relation([*declared, *without(relation.items, names)], relation.rows)
    else:
        relation = renamed(relation, names, context)
    if to := create.find(exp.ToTableProperty):  # A ClickHouse materialised view writes into another table.
        parts = table_parts(to.this, context)
    return _write(parts, relation, context, tables)


def _declare(
    create: exp.Create,
    parts: Sequence[Name],
    definitions: Sequence[exp.Expr],
    context: Context,
    tables: ScriptTables,
) -> Lineage:
    if not definitions or create.find(exp.LikeProperty, exp.Clone, exp.InheritsProperty):
        raise NotTraced("a table made from another without a query is not traced")
    partitions = create.find(exp.PartitionedByProperty)
    definitions = [*definitions, *(partitions.find_all(exp.ColumnDef) if partitions else ())]
    columns = {
        entry.name: context.text(kind) if (kind := entry.args.get("kind")) else "" for entry in definitions
    }
    name = tables.find_new(parts).name
    tables.define(name, columns)
    is_computed = create.find(exp.ComputedColumnConstraint)
    gaps = [Gap(name, "computed columns are not traced")] if is_computed else []
    return Lineage(tables={name: list(columns)}, gaps=gaps)


def _use(use: exp.Use, context: Context, tables: ScriptTables) -> Lineage:
    kind = use.text("kind").upper()
    names = [part.text for part in table_parts(use.this, context)] if use.this else []
    if not names or kind in ("ROLE", "WAREHOUSE"):
        return Lineage()
    if len(names) == 2:
        tables.database, tables.default_schema = names
    elif kind == "CATALOG" or (kind != "SCHEMA" and context.rules.family in ("snowflake", "tsql")):
        tables.database = names[0]
    else:
        tables.default_schema = names[0]
    return Lineage()


def _write(parts: Sequence[Name], relation: Relation, context: Context, tables: ScriptTables) -> Lineage:
    table = tables.find_new(parts)
    if table.relation:
        relation = respelled(relation, table.relation)
    columns = {column.name.text: column.value.declared_type for column in relation.columns}
    tables.define(table.name, {} if relation.unknown else columns)
    return report(table.name, relation, context)


def _into(query: exp.Expr) -> exp.Expr | None:
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    into = query.args.get("into")
    return into if isinstance(into, exp.Into) else None


def _target_parts(tree: exp.Expr, context: Context) -> list[Name]:
    is_query = isinstance(tree, QUERIES)
    holder = _into(tree) if is_query else tree
    target = holder.args.get("this") if holder else None
    target = target.this if isinstance(target, exp.Schema) else target
    if not isinstance(target, exp.Table) or (is_query and context.rules.family in ("oracle", "mysql")):
        return []
    parts = table_parts(target, context)
    is_marked = context.rules.family != "tsql" or not parts or parts[-1].text.startswith("#")
    if not is_marked and holder and (holder.args.get("temporary") or tree.find(exp.TemporaryProperty)):
        return [Name(f"#{parts[-1].text}", f"#{parts[-1].key}")]
    return parts


def _give_up_on_target(statement: Statement, context: Context, tables: ScriptTables) -> str:
    """The table to hold the statement's gap. Its columns are forgotten if they may have changed."""
    tree = statement.tree
    parts = _target_parts(tree, context) if tree else []
    if not parts and statement.tokens and (header := read_header(statement.tokens)):
        parts = table_parts(header.table, context)
    if not parts:
        return RESULT
    verb = statement.tokens[0].token_type
    table = (tables.find_new if verb is TokenType.CREATE else tables.find)(parts).name
    if verb in (TokenType.CREATE, TokenType.ALTER):
        tables.define(table, {})
    return table


_DECLARED_COLUMNS_MATCH_BY_NAME = {("mysql", "TABLE"), ("clickhouse", "TABLE"), ("clickhouse", "VIEW")}
_WITHOUT_LINEAGE = (
    *(exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Grant, exp.Revoke, exp.Comment),
    *(exp.Drop, exp.TruncateTable, exp.Analyze, exp.Describe, exp.Show, exp.Pragma, exp.Declare),
)
_TRACERS: dict[type, Callable[[Any, Context, ScriptTables], Lineage]] = {
    **dict.fromkeys(QUERIES, _query),
    exp.Create: _create,
    exp.Use: _use,
}
