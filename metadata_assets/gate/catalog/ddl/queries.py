"""What a view's or a CREATE TABLE's query yields and needs, given the tables as they stand."""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from metadata_assets.gate.catalog.ddl.tables import Doubt, Field, Slot, Table, Tables, dotted
from metadata_assets.lineage import Schema, trace_sql
from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.parsing import parse_statements
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.script_tables import RESULT

_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys")


class Result(NamedTuple):
    table: Table
    """With the query's fields and needs."""
    lacking: list[str]
    """The tables and columns that it names, and that are not there."""
    doubt: Doubt | None


def query_tree(sql: str, rules: Rules) -> exp.Expr | None:
    """A database may print a view with its CREATE, or without."""
    tree = next((statement.tree for statement in parse_statements(sql, rules)), None)
    return tree.expression if isinstance(tree, exp.Create) else tree


def run_query(tables: Tables, slot: Slot, table: Table, above: frozenset[int] = frozenset()) -> Result:
    rules, unknown = tables.rules, replace(table, fields=(), is_partial=True)
    if not (tree := query_tree(table.sql or "", rules)):
        return Result(unknown, [], Doubt("its query cannot be parsed"))
    # A view that is bound as it is read looks in its own schema first.
    own_schema = (slot.schema,) if table.is_view and not tables.binds_views else ()
    read, lacking, doubt = _tables_read(tables, tree, own_schema + table.search_path, above | {table.id})
    schema = Schema(
        {name: {f.name: f.type for f in t.fields} for name, t in read.values() if not t.is_partial}
    )
    is_bare = not (table.sql or "").lstrip().upper().startswith("CREATE")
    sql = (table.sql or "") if is_bare else rules.render(tree)
    lineage = trace_sql(sql, dialect=rules.family, schema=schema)
    fields = {(key, f.name.casefold()): f for key, (_, source) in read.items() for f in source.fields}

    def source(name: str, column: str) -> Field | None:
        return fields.get((name.casefold(), column.casefold()))

    hidden = {column.name for column in lineage.columns if column.hashes or column.counts}
    casts = {s.alias.casefold(): s.this.to for s in getattr(tree, "selects", ()) if _is_cast(s)}
    quoted = {name.name for name in tree.find_all(exp.Identifier) if name.quoted}
    stored = {field.name for field in fields.values()}
    outputs = []
    for position, name in enumerate(lineage.tables.get(RESULT, ())):
        edges = [edge for edge in lineage.edges if edge.target_column == name and edge.type == "DIRECT"]
        inputs = [field for edge in edges if (field := source(edge.source_table, edge.source_column))]
        kind = inputs[0].type if len(inputs) == len(edges) == 1 and edges[0].subtype == "IDENTITY" else None
        kind = rules.render(casts[name.casefold()]) if name.casefold() in casts else kind
        origins = frozenset(spot for field in inputs for spot in field.origins if name not in hidden)
        spelled = name if name in quoted | stored else tables.spelled(Name(name, name.lower()))
        outputs.append(
            Field(table.names[position] if position < len(table.names) else spelled, kind, None, origins)
        )

    used = (source(use.source_table, use.source_column) for use in lineage.references)
    needs = {source.id for _, source in read.values()} | {field.id for field in used if field}
    lacking += [name.name for name in lineage.unresolved if not name.is_dead]
    if lineage.gaps and not (lacking or doubt):
        doubt = Doubt(f"its query is not fully understood: {lineage.gaps[0].reason}")
    is_partial = bool(lineage.gaps) and any(tree.find_all(exp.Star)) and not lineage.unresolved
    return Result(
        replace(table, fields=tuple(outputs), needs=frozenset(needs), is_partial=is_partial), lacking, doubt
    )


def as_queried(tables: Tables, slot: Slot, above: frozenset[int] = frozenset()) -> Table:
    """Where views are bound each time that they are read, `*` follows the table under it."""
    table = tables.now[slot]
    if tables.binds_views or table.kind != "view" or "*" not in (table.sql or "") or table.id in above:
        return table
    result = run_query(tables, slot, table, above)
    return table if result.lacking or result.doubt else result.table


def _is_cast(output: exp.Expr) -> bool:
    return isinstance(output, exp.Alias) and isinstance(output.this, exp.Cast)


def _tables_read(
    tables: Tables, tree: exp.Expr, path: tuple[str, ...], above: frozenset[int]
) -> tuple[dict[str, tuple[str, Table]], list[str], Doubt | None]:
    """By folded name, with that name as the tracer's schema takes it."""
    ctes = {cte.alias.casefold() for cte in tree.find_all(exp.CTE)}
    read, lacking, doubt = {}, [], None
    for named in tree.find_all(exp.Table):
        if not isinstance(named.this, exp.Identifier) or named.db.casefold() in _SYSTEM_SCHEMAS:
            continue
        parts = [Name(part.name, tables.rules.key(part)) for part in named.parts]
        in_path = ([Name(schema), *parts] for schema in path if len(parts) == 1)
        is_cte = len(parts) == 1 and named.name.casefold() in ctes
        try:
            slot = next(filter(None, (tables.existing(each, is_optional=True) for each in in_path)), None)
            slot = slot or tables.existing(parts, is_optional=is_cte or tables.has_had(parts))
        except Doubt as problem:
            doubt = problem
            continue
        if slot:
            name = ".".join(f'"{part.text}"' for part in parts)
            read[dotted(parts).casefold()] = name, as_queried(tables, slot, above)
        elif not is_cte:
            lacking.append(dotted(parts))
    return read, lacking, doubt
