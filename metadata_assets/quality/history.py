"""One history of results: of rules, of dbt tests, and of the assertions in OpenLineage events."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.lookup import Lookup
from metadata_assets.errors import InputError
from metadata_assets.quality.findings import KIND, finding_key
from metadata_assets.quality.results import Result
from metadata_assets.quality.verdicts import ROW_COUNT
from metadata_assets.store import quality_schema
from metadata_assets.store.quality_schema import results
from metadata_assets.store.schema import findings, measurements, nodes

DBT, OPENLINEAGE = "dbt", "openlineage"
_RENAMED = {"table_name": "table", "column_name": "column"}


class Accounting(NamedTuple):
    """Passed and quarantined rows add up to those read. Released rows are among the passed."""

    run_id: str
    table: str
    scanned_at: datetime
    rows_read: int
    rows_passed: int
    rows_quarantined: int
    rows_released: int


def record(connection: sa.Connection, found: Sequence[Result]) -> None:
    rows = [
        {
            column.name: getattr(result, _RENAMED.get(column.name, column.name), None)
            for column in results.c[1:]
        }
        | (result.node._asdict() if result.node else {})
        for result in found
    ]
    if rows:
        connection.execute(results.insert(), rows)


def record_scan(connection: sa.Connection, accounting: Accounting) -> None:
    row = accounting._asdict()
    connection.execute(quality_schema.scans.insert().values(table_name=row.pop("table"), **row))


def history(
    connection: sa.Connection,
    *,
    table: str | None = None,
    rule: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Result]:
    """Oldest first."""
    graph = Graph(connection)
    own = sa.select(results).where(*_during(results.c.measured_at, since, until))
    told = _assertions().where(*_during(measurements.c.measured_at, since, until))
    if rule:
        own, told = own.where(results.c.rule == rule), told.where(measurements.c.name == rule)
    if table:
        label, names = _names(graph, table)
        own = own.where(
            (results.c.table_name == label) | sa.tuple_(*results.c["namespace", "name"]).in_(names)
        )
        told = told.where(sa.tuple_(*nodes.c["namespace", "name"]).in_(names))
    return _merged(graph, own.order_by(results.c.id), told.order_by(measurements.c.measured_at))


def latest(connection: sa.Connection, until: datetime | None = None) -> list[Result]:
    """The last result of each rule in each place, also of rules that have since been removed.

    Not that of a test of a lost column, once its table has been tested without it.
    """
    own = _last_of(
        sa.select(results).where(*_during(results.c.measured_at, None, until)),
        results.c["table_name", "rule", "column_name", "origin"],
        [results.c.measured_at.desc(), results.c.id.desc()],
    )
    told = _last_of(
        _assertions().where(*_during(measurements.c.measured_at, None, until)),
        measurements.c["node_id", "name", "column_name"],
        [measurements.c.measured_at.desc(), measurements.c.passed],
    )
    graph = Graph(connection)
    found = _merged(graph, own, told)
    last = {result.series: result for result in found}
    tested_at = {(result.origin, result.node): result.measured_at for result in found}
    return [
        result
        for _, result in sorted(last.items())
        if result.measured_at == tested_at[result.origin, result.node]
        or not _went_with_column(graph, result, until)
    ]


def results_of_run(connection: sa.Connection, run_id: str, origin: str) -> list[Result]:
    query = sa.select(results).filter_by(run_id=run_id, origin=origin).order_by(results.c.id)
    return list({result.series: result for result in map(_result, connection.execute(query))}.values())


def trends(found: Iterable[Result]) -> list[list[Result]]:
    """The results of each rule in each place, in the order given."""
    by_series = defaultdict(list)
    for result in found:
        by_series[result.series].append(result)
    return [by_series[series] for series in sorted(by_series)]


def scans(
    connection: sa.Connection,
    table: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Accounting]:
    rows = quality_schema.scans.c
    query = sa.select(*rows[1:]).where(*_during(rows.scanned_at, since, until)).order_by(rows.id)
    if table:
        query = query.where(rows.table_name == _names(Graph(connection), table)[0])
    return list(map(Accounting._make, connection.execute(query)))


def latest_scans(connection: sa.Connection) -> list[Accounting]:
    rows = quality_schema.scans.c
    last = sa.select(sa.func.max(rows.id)).group_by(rows.table_name)
    query = sa.select(*rows[1:]).where(rows.id.in_(last)).order_by(rows.table_name)
    return list(map(Accounting._make, connection.execute(query)))


def baseline(connection: sa.Connection, origin: str, rule: str, table: str) -> int | None:
    """The last row count that did not fail, or that a person accepted. Running again mends nothing."""
    accepted = sa.select(sa.func.max(findings.c.closed_at)).filter_by(
        kind=KIND, key=finding_key(origin, rule, table, None), state="accepted"
    )
    is_sound = (results.c.status != "failed") | (results.c.measured_at <= accepted.scalar_subquery())
    query = sa.select(results.c.figures).filter_by(origin=origin, rule=rule, table_name=table)
    query = query.where(results.c.kind == "row_count_change", results.c.status != "error", is_sound)
    figures = connection.scalar(query.order_by(results.c.id.desc()).limit(1))
    return figures.get(ROW_COUNT) if figures else None


def _names(graph: Graph, table: str) -> tuple[str, list[tuple[str, str]]]:
    """A table's label, and every name that it has had."""
    try:
        node = Lookup(graph).table(table)
    except InputError:
        # A rule may have named a table that never was.
        if graph.history.connection.scalar(sa.select(results.c.id).filter_by(table_name=table).limit(1)):
            return table, []
        raise
    known = [name for n in (node, *graph.former_nodes(node)) for name in (n, *graph.identity.aliases(n))]
    return graph.label(node), [(name.namespace, name.name) for name in known]


def _went_with_column(graph: Graph, result: Result, until: datetime | None) -> bool:
    if result.origin not in (DBT, OPENLINEAGE) or not result.node or not result.column:
        return False
    loss = graph.lost_columns(result.node).get(result.column.casefold())
    return loss is not None and (until is None or loss.at <= until)


def _during(
    column: sa.ColumnElement[datetime], since: datetime | None, until: datetime | None
) -> list[sa.ColumnElement[bool]]:
    return [*([column >= since] if since else []), *([column <= until] if until else [])]


def _assertions() -> sa.Select[Any]:
    told = measurements.c["column_name", "measured_at", "passed", "run_id"]
    query = sa.select(*told, measurements.c.name.label("rule"), nodes.c.namespace, nodes.c.name)
    return query.join_from(measurements, nodes).where(measurements.c.passed.is_not(None))


def _last_of(query: sa.Select[Any], series: Iterable[Any], newest_first: Sequence[Any]) -> sa.Select[Any]:
    rank = sa.func.row_number().over(partition_by=list(series), order_by=newest_first)
    ranked = query.add_columns(rank.label("rank")).subquery()
    return sa.select(*ranked.c[:-1]).where(ranked.c.rank == 1)


def _merged(graph: Graph, own: sa.Select[Any], told: sa.Select[Any]) -> list[Result]:
    connection = graph.history.connection
    assertions = [_assertion(graph, row) for row in connection.execute(told).all()]
    # Several events of one run may repeat an assertion.
    once = {(a.series, a.run_id or a.measured_at, a.status): a for a in assertions}
    stored = [_as_named_now(graph, _result(row)) for row in connection.execute(own).all()]
    return sorted([*stored, *once.values()], key=lambda r: r.measured_at)


def _as_named_now(graph: Graph, result: Result) -> Result:
    """A model that dbt has just built goes by dbt's name for it until its database is harvested."""
    if result.origin != DBT or not result.node:
        return result
    node = graph.identity.canonical(result.node)
    return replace(result, table=graph.label(node), node=node)


def _result(row: sa.Row[Any]) -> Result:
    values = {_RENAMED.get(name, name): value for name, value in row._asdict().items() if name != "id"}
    namespace, name = values.pop("namespace"), values.pop("name")
    return Result(**values, node=None if name is None else Node(namespace, name))


def _assertion(graph: Graph, row: sa.Row[Any]) -> Result:
    node = graph.identity.canonical(Node(row.namespace, row.name))
    return Result(
        "passed" if row.passed else "failed",
        f"Its producer reports that it {'passed' if row.passed else 'failed'}.",
        origin=OPENLINEAGE,
        run_id=row.run_id or "",
        measured_at=row.measured_at,
        table=graph.label(node),
        node=node,
        rule=row.rule,
        kind="assertion",
        column=row.column_name,
        severity="warn",
    )
