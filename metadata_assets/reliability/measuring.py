"""Reads the sources: have their rows changed, and how many are past their retention period?

A table that cannot be read stops nothing else. What is known of it stays, and ages.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial

from metadata_assets.catalog.freshness import Freshness
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Recorder
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.looks import look_at, note_newest_row
from metadata_assets.harvest.sources import about_source, table_reader
from metadata_assets.quality.places import Place, all_places, opened
from metadata_assets.reliability.names import declared_tables
from metadata_assets.store.database import Store
from metadata_assets.store.reliability_schema import retention_counts

_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)


def look_for_refreshes(workspace: Workspace, store: Store) -> list[str]:
    """Returns why any table could not be read. One that only events know is left to them."""
    with store.read() as connection:
        graph = Graph(connection)
        watched = Freshness(graph, workspace, datetime.now(UTC)).watched_tables()
        places = all_places(graph, workspace) if watched else {}
    return _problems(
        (places[node], partial(_look, workspace, store, places[node], column))
        for node, column in watched.items()
        if node in places
    )


def count_old_rows(workspace: Workspace, store: Store) -> list[str]:
    """Returns why any table could not be read."""
    with store.read() as connection:
        graph = Graph(connection)
        tables = [table for table in declared_tables(graph, workspace) if table.settings.retention_days]
        places = all_places(graph, workspace) if tables else {}
    return _problems(
        (place, partial(_count, workspace, store, place, given.retention_column, given.retention_days or 0))
        for _, given, node, _, _ in tables
        if node and (place := places.get(node))
    )


def _problems(readings: Iterable[tuple[Place, Callable[[], None]]]) -> list[str]:
    problems: dict[str, str] = {}
    for place, read in readings:
        try:
            read()
        except InputError as error:
            # A source that is down says the same for each of its tables.
            problems.setdefault(str(error), f"{place.label} was not read: {error}")
    return list(problems.values())


def _look(workspace: Workspace, store: Store, place: Place, column: str | None) -> None:
    if column:
        _note_newest_row(workspace, store, place, column)
    elif place.source in workspace.config.sources:
        with store.source_lock(place.source), about_source(workspace, place.source):
            look_at(
                store, table_reader(workspace, place.source), place.node, place.dataset, datetime.now(UTC)
            )


def _note_newest_row(workspace: Workspace, store: Store, place: Place, column: str) -> None:
    with opened(workspace, store, place) as database:
        time, now = database.time(database.column(place.dataset, column)), datetime.now(UTC)
        # One row dated next century must not keep the table fresh until then.
        [(newest,)] = database.fetch(
            f"select cast(max({time}) as text) from {database.relation(place.dataset)} "
            f"where {time} between {database.time_literal(_EARLIEST)} and {database.time_literal(now)}"
        )
    if newest is None:
        raise InputError(f"{place.label}.{column} holds no date or ISO time that has passed.")
    loaded_at = datetime.fromisoformat(newest)
    with store.write() as connection:
        note_newest_row(connection, place.node, loaded_at.replace(tzinfo=loaded_at.tzinfo or UTC), now)


def _count(workspace: Workspace, store: Store, place: Place, column: str | None, days: int) -> None:
    if not column:
        _look(workspace, store, place, None)
        return
    with opened(workspace, store, place) as database:
        dated, now = database.column(place.dataset, column), datetime.now(UTC)
        time = database.time(dated)
        # By whole days, so that a date is not overdue on the morning of its last day.
        cutoff = (now - timedelta(days)).replace(hour=0, minute=0, second=0, microsecond=0)
        [(rows, filled, readable, overdue)] = database.fetch(
            f"select count(*), count(nullif(trim({database.text(dated)}), '')), count({time}), "
            f"count(case when {time} < {database.time_literal(cutoff)} then 1 end) "
            f"from {database.relation(place.dataset)}"
        )
    counts = {
        "row_count": rows,
        "overdue": overdue,
        "unreadable": filled - readable,
        "undated": rows - filled,
    }
    with store.write() as connection:
        about = {"node_id": Recorder(connection).node_id(place.node), "column_name": column, "days": days}
        connection.execute(retention_counts.insert().values(counted_at=now, **about, **counts))
