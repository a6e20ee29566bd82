"""Tracing every model after its parents, so that each sees the columns their SQL gives."""

import gc
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlglot import exp

from metadata_assets.errors import InputError
from metadata_assets.lineage.context import Context
from metadata_assets.lineage.dbt.project import DbtNode, DbtProject
from metadata_assets.lineage.dbt.snapshots import with_snapshot_columns
from metadata_assets.lineage.dbt.warehouse import SeenFrom, Warehouse
from metadata_assets.lineage.dialects import Rules, rules_for
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import column_of
from metadata_assets.lineage.parsing import parse_statements
from metadata_assets.lineage.positions import respelled
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.relations import Column, Name, Relation
from metadata_assets.lineage.report import report
from metadata_assets.lineage.results import Gap, Lineage, TableEdge
from metadata_assets.lineage.schema import table_relation
from metadata_assets.lineage.scope import Scope
from metadata_assets.lineage.statements import QUERIES, guarded

_CTE_NAME = re.compile(r"__dbt__cte__\w+", re.I)


def trace_project(
    project: DbtProject, *, known_columns: Mapping[str, Sequence[str]] | None = None
) -> Lineage:
    """The project's lineage, with tables named by unique id. `known_columns` stands in for the catalog."""
    sql_models = [node for node in project.nodes.values() if node.language == "sql"]
    if sql_models and all(node.compiled_sql is None for node in sql_models):
        raise InputError(
            f"The manifest of {project.name} has no compiled SQL, as after `dbt parse`. "
            "Run `dbt compile`, or `dbt docs generate` to get the catalog as well."
        )
    rules = rules_for(project.dialect)
    warehouse = Warehouse(project, known_columns or {})
    lineage = Lineage()
    with _without_full_collections():
        for node in _parents_first(project.nodes):
            traced = Lineage(tables={node.unique_id: list(warehouse.stored_columns(node.unique_id))})
            if node.is_built_from_code:
                try:
                    traced = guarded(_trace_model, node, project, warehouse, rules)
                except NotTraced as problem:
                    traced.gaps.append(Gap(node.unique_id, str(problem)))
            declared = [TableEdge(parent, node.unique_id) for parent in node.depends_on]
            traced.table_edges = list(dict.fromkeys([*declared, *traced.table_edges]))
            lineage.extend(traced)
    return lineage


@contextmanager
def _without_full_collections() -> Iterator[None]:
    """Syntax trees are cyclic and die young; rescanning the manifest and results for them wastes time."""
    before = gc.get_threshold()
    gc.set_threshold(200_000, 1_000, 1_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _parents_first(nodes: Mapping[str, DbtNode]) -> Iterator[DbtNode]:
    entered: set[str] = set()
    stack = [(unique_id, False) for unique_id in reversed(list(nodes))]
    while stack:
        unique_id, is_ready = stack.pop()
        if is_ready:
            yield nodes[unique_id]
        elif unique_id in nodes and unique_id not in entered:
            entered.add(unique_id)
            stack += [(unique_id, True), *((parent, False) for parent in nodes[unique_id].depends_on)]


def _trace_model(node: DbtNode, project: DbtProject, warehouse: Warehouse, rules: Rules) -> Lineage:
    if node.language != "sql":
        raise NotTraced(f"a {str(node.language).capitalize()} model's columns cannot be traced")
    if node.compiled_sql is None:
        raise NotTraced("the model is not compiled in this manifest; run `dbt compile` without --select")
    sql, ephemerals = _without_ephemeral_bodies(node, project)
    query = _only_query(sql, rules)
    inlined = {name: warehouse.table(unique_id) for name, unique_id in ephemerals.items()}

    def trace() -> tuple[Relation, Context]:
        context = Context(sql, rules, SeenFrom(warehouse, node), trace_query, inlined)
        output = trace_query(query, Scope(context))
        if node.resource_type == "snapshot":
            output = with_snapshot_columns(node, output, context)
        if stored := table_relation(node.unique_id, warehouse.stored_columns(node.unique_id)):
            output = respelled(_completed(output, stored, context), stored)
        warehouse.define(node.unique_id, output)
        return output, context

    output, context = trace()
    if any(node.unique_id in usage.tables for usage in [context.body, *context.cte_usages]):
        # An incremental model reads itself, and only now are its own columns known.
        output, context = trace()
    return report(node.unique_id, output, context)


def _without_ephemeral_bodies(node: DbtNode, project: DbtProject) -> tuple[str, dict[str, str]]:
    """Ephemeral models are traced as nodes, so the copies dbt inlined need not even be parsed."""
    sql = node.compiled_sql or ""
    ephemerals = {}
    for unique_id in dict.fromkeys([*node.depends_on, *node.inlined_ctes]):
        parent = project.nodes.get(unique_id)
        if parent is None or parent.materialized != "ephemeral":
            continue
        text = node.inlined_ctes.get(unique_id, "")
        if name := _CTE_NAME.search(text):
            ephemerals[name[0].lower()] = unique_id
            # Blank lines keep the line numbers in messages true to the compiled file.
            sql = sql.replace(text, f" {name[0]} as (select 1)" + "\n" * text.count("\n"), 1)
        else:
            for label in (parent.name, parent.identifier):
                ephemerals[f"__dbt__cte__{label}".lower()] = unique_id
    return sql, ephemerals


def _only_query(sql: str, rules: Rules) -> exp.Expr:
    statements = list(parse_statements(sql, rules))
    for statement in statements:
        if statement.problem:
            raise NotTraced(statement.problem)
    queries = [statement.tree for statement in statements if isinstance(statement.tree, QUERIES)]
    if len(queries) != 1:
        raise NotTraced("the compiled SQL is not a single query")
    return queries[0]


def _completed(output: Relation, stored: Relation, context: Context) -> Relation:
    """When `*` runs over unknown columns, the model's own stored columns say what they were."""
    if not output.unknown:
        return output
    found = [(column.name, column_of(output, Name(column.name.text), context)) for column in stored.columns]
    columns = [Column(name, column.value, column.passes) for name, column in found if column]
    context.note_starred(columns)
    added = [column for column in output.columns if not stored.find(column.name)]
    return Relation([*columns, *added], output.rows)
