"""Tracing the compiled SQL of one model."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from metadata_assets.lineage.context import Bindings, Context
from metadata_assets.lineage.dbt.job import Details, Job, Traced
from metadata_assets.lineage.dbt.snapshots import with_snapshot_columns
from metadata_assets.lineage.dbt.warehouse import Shape
from metadata_assets.lineage.dialects import Rules, rules_for
from metadata_assets.lineage.fingerprints import logic_of
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.logic import Logic, Synonyms
from metadata_assets.lineage.names import column_of
from metadata_assets.lineage.parsing import guarded, parse_statements
from metadata_assets.lineage.positions import respelled
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.relations import Column, Name, Relation
from metadata_assets.lineage.report import outline, report
from metadata_assets.lineage.schema import Table
from metadata_assets.lineage.scope import Scope
from metadata_assets.lineage.statements import QUERIES


@dataclass
class _Tables:
    job: Job
    own: Shape

    def find(self, parts: Sequence[Name]) -> Table:
        shape = self.job.find(tuple([part.text for part in parts]))
        return (self.own if shape is self.job.stored else shape).table


def trace_model(job: Job) -> Traced:
    def trace() -> Traced:
        output, context, shape = _output(job, keeps_expressions=False)
        names = list(shape.columns) if shape is job.stored else None
        lineage, column_bits, references = outline(shape.name, output, context, names)
        return Traced(lineage, shape, lambda: Details(column_bits, references()))

    return guarded(trace)


def output_expressions(job: Job) -> list[str]:
    output, context, shape = _output(job, keeps_expressions=True)
    return [column.expression for column in report(shape.name, output, context).columns]


def model_logic(job: Job, synonyms: Synonyms) -> Logic:
    def fingerprint() -> Logic:
        query = _only_query(job.sql, rules_for(job.dialect))
        output, context, _ = _output(job, keeps_expressions=True, bound=query)
        return logic_of(query, output, context, synonyms)

    return guarded(fingerprint)


def _output(
    job: Job, *, keeps_expressions: bool, bound: exp.Expr | None = None
) -> tuple[Relation, Context, Shape]:
    """`bound` is the parsed query, from a caller that wants to know what its nodes mean."""
    rules = rules_for(job.dialect)
    query = bound or _only_query(job.sql, rules)
    inlined = {name: shape.table for name, shape in job.inlined.items()}

    def trace(own: Shape) -> tuple[Relation, Context, Shape]:
        context = Context(job.sql, rules, _Tables(job, own), trace_query, inlined)
        context.keeps_expressions = keeps_expressions
        context.bindings = Bindings() if bound else None
        output = trace_query(query, Scope(context))
        if job.node.resource_type == "snapshot":
            output = with_snapshot_columns(job.node, output, context)
        output, shape = _as_stored(output, job.stored, context)
        return output, context, shape

    output, context, shape = trace(job.stored)
    if shape is not job.stored and job.stored in job.found.values():
        # An incremental model reads itself, and only now are its own columns known.
        return trace(shape)
    return output, context, shape


def _only_query(sql: str, rules: Rules) -> exp.Expr:
    statements = list(parse_statements(sql, rules))
    for statement in statements:
        if statement.problem:
            raise NotTraced(statement.problem)
    queries = [statement.tree for statement in statements if isinstance(statement.tree, QUERIES)]
    if len(queries) != 1:
        raise NotTraced("the compiled SQL is not a single query")
    return queries[0]


def _as_stored(output: Relation, stored: Shape, context: Context) -> tuple[Relation, Shape]:
    """The output in the catalog's spelling, and its shape: `stored` itself if that is up to date."""
    if _is_up_to_date(stored, output):
        return output, stored
    if relation := stored.table.relation:
        output = respelled(_completed(output, relation, context), relation)
    columns = {c.name.text: stored.columns.get(c.name.text) or c.value.declared_type for c in output.columns}
    return output, Shape(stored.name, columns, bool(output.unknown))


def _is_up_to_date(stored: Shape, output: Relation) -> bool:
    folded = list(map(str.lower, stored.columns))
    if output.unknown or len(set(folded)) < len(folded) or not all(stored.columns.values()):
        return False
    return folded == [column.name.folded for column in output.columns]


def _completed(output: Relation, stored: Relation, context: Context) -> Relation:
    """When `*` runs over unknown columns, the model's own stored columns say what they were."""
    if not output.unknown:
        return output
    found = [(column.name, column_of(output, Name(column.name.text), context)) for column in stored.columns]
    columns = [Column(name, column.value, column.passes) for name, column in found if column]
    context.note_starred(columns)
    added = [column for column in output.columns if not stored.find(column.name)]
    return Relation([*columns, *added], output.rows)
