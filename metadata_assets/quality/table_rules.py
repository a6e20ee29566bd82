"""The rules that judge a table as a whole, each with a query of its own."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal

from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.refreshes import last_refresh
from metadata_assets.config.bounds import as_time
from metadata_assets.config.workspace import Workspace
from metadata_assets.harvest.looks import look_at
from metadata_assets.harvest.sources import about_source, table_reader
from metadata_assets.quality import verdicts
from metadata_assets.quality.binding import Check
from metadata_assets.quality.custom_sql import query_sql
from metadata_assets.quality.databases.base import Database, QueryError
from metadata_assets.quality.places import Place
from metadata_assets.quality.read_only import is_one_total
from metadata_assets.quality.results import Outcome
from metadata_assets.store.database import Store

# A time without a zone may be this far ahead of UTC. One that is later is a placeholder or a mistake.
_AHEAD = timedelta(hours=14)


def row_count(database: Database, place: Place) -> int:
    [(rows,)] = database.fetch(f"select count(*) from {database.relation(place.dataset)}")
    return int(rows)


def totals(database: Database, place: Place, names: Iterable[str]) -> verdicts.Totals:
    figures = ["count(*)"]
    for column in (database.column(place.dataset, name) for name in names):
        amount = database.amount(column)
        figures += [database.total(amount), f"count({database.value(column)}) - count({amount})"]
    [(rows, *rest)] = database.fetch(f"select {', '.join(figures)} from {database.relation(place.dataset)}")
    return verdicts.Totals(rows, [Decimal(total or 0) for total in rest[::2]], rest[1::2])


def newest_row(database: Database, place: Place, check: Check, now: datetime) -> Outcome:
    time = database.time(database.column(place.dataset, check.columns[0]).dated())
    [(text,)] = database.fetch(
        f"select cast(max({time}) as text) from {database.relation(place.dataset)} "
        f"where {time} <= {database.time_literal(now + _AHEAD)}"
    )
    if newest := as_time(text or ""):
        return verdicts.of_age(check.rule, newest, now, f"Its newest {check.column} was")
    if rows := row_count(database, place):
        return Outcome("failed", f"None of its {rows:,} rows has a past date or time in {check.column}.")
    return Outcome("not_measured", "The table has no rows.")


def refreshed(workspace: Workspace, store: Store, check: Check, now: datetime) -> Outcome:
    assert check.node
    if (place := check.place) and place.source in workspace.config.sources:
        with store.source_lock(place.source), about_source(workspace, place.source):
            look_at(store, table_reader(workspace, place.source), place.node, place.dataset, now)
    with store.read() as connection:
        refresh = last_refresh(Graph(connection), check.node, now)
    if refresh:
        what = "It was last refreshed" if refresh.is_known else "It has not changed since it was first seen"
        outcome = verdicts.of_age(check.rule, refresh.at, now, what)
        if refresh.is_known or outcome.status == "failed":
            return outcome
    return Outcome("not_measured", "No refresh of it has been observed yet.")


def custom_query(database: Database, place: Place, check: Check, rows_read: int) -> Outcome:
    query = query_sql(database, place, str(check.rule.query))
    if not check.rule.bounds:
        if is_one_total(query, database.dialect):
            raise QueryError(
                "its query always returns a row, so it cannot pass. Add a bound, such as max: 0."
            )
        [(failed,)] = database.fetch(f"select count(*) from {query} as failed")
        return verdicts.of_rows(check.rule, failed, rows_read, "its query returns them")
    match database.fetch(f"select * from {query} as figure limit 2"):
        case [] | [(None,)]:
            return verdicts.of_number(check.rule, None)
        case [(int() | float() | Decimal() as number,)]:
            return verdicts.of_number(check.rule, Decimal(str(number + 0)))
    raise QueryError("with bounds, its query must return one row that holds one number.")
