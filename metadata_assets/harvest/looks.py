"""Looks at a table, and records whether its rows are still the ones that the last look found."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from metadata_assets.catalog import indexing
from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.history import Recorder
from metadata_assets.catalog.refreshes import CHANGED_ROWS, COLUMN, FILE_TIME, FIRST_LOOK
from metadata_assets.harvest.reader import TableReader
from metadata_assets.store.database import Store
from metadata_assets.store.reliability_schema import looks
from metadata_assets.store.schema import nodes


def look_at(store: Store, reader: TableReader, node: Node, table: Dataset, now: datetime) -> None:
    # Taken first: a write between the two then shows at the next look, instead of being missed.
    stamp = reader.data_stamp(table)
    with store.read() as connection:
        last = _last_look(connection, node, is_by_column=False)
    is_untouched = last and stamp is not None and stamp == last.stamp
    fingerprint = last.fingerprint if last and is_untouched else reader.data_fingerprint(table)
    # The time of a database's file is not that of each table, but no table can be newer.
    basis = FILE_TIME if node.namespace == "file" else CHANGED_ROWS if last else FIRST_LOOK
    with store.write() as connection:
        at = min(now, reader.modified_at(table) or now)
        _record(connection, node, fingerprint, stamp, at, basis, now)


def note_newest_row(connection: sa.Connection, node: Node, loaded_at: datetime, now: datetime) -> None:
    _record(connection, node, loaded_at.isoformat(), None, loaded_at, COLUMN, now)


def _record(
    connection: sa.Connection,
    node: Node,
    fingerprint: str,
    stamp: str | None,
    refreshed_at: datetime,
    basis: str,
    now: datetime,
) -> None:
    last = _last_look(connection, node, is_by_column=basis == COLUMN)
    if last and last.last_seen_at >= now:
        return  # A look that began later has ended sooner.
    seen = {"last_seen_at": now, "stamp": stamp}
    if last and last.fingerprint == fingerprint:
        same = looks.update().filter_by(
            node_id=last.node_id, first_seen_at=last.first_seen_at, basis=last.basis
        )
        connection.execute(same.values(refreshed_at=min(last.refreshed_at, refreshed_at), **seen))
        news = [last.node_id] if refreshed_at < last.refreshed_at else []
    else:
        found = {"fingerprint": fingerprint, "refreshed_at": refreshed_at, "basis": basis}
        node_id = Recorder(connection).node_id(node)
        connection.execute(looks.insert().values(node_id=node_id, first_seen_at=now, **found, **seen))
        news = [node_id]
    indexing.stamp(connection, observed=news)


def _last_look(
    connection: sa.Connection, node: Node, *, is_by_column: bool
) -> sa.Row[*tuple[Any, ...]] | None:
    query = sa.select(looks).join(nodes).filter_by(**node._asdict())
    query = query.where(looks.c.basis == COLUMN if is_by_column else looks.c.basis != COLUMN)
    return connection.execute(query.order_by(looks.c.first_seen_at.desc()).limit(1)).first()
