"""The store's tables as lines of JSON, which read the same from SQLite and from PostgreSQL.

The tables are reflected, not imported, so that any revision can be copied and a new table needs no word here.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Generator, Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from metadata_assets.store.migrations import VERSION_TABLE

_PREFIX = "assay_"
_BATCH_ROWS, _BATCH_BYTES = 1000, 4 * 2**20
_PARSERS: dict[type[Any], Callable[[str], object]] = {
    sa.DateTime: datetime.fromisoformat,
    sa.Date: date.fromisoformat,
    sa.LargeBinary: b64decode,
}


class _JsonText(sa.TypeDecorator[str]):
    """JSON that is never parsed, so that its order of keys, its numbers and its `null` stay as they are."""

    impl = sa.Text
    cache_ok = True

    def column_expression(self, column: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
        return sa.cast(column, sa.Text)


def table_names(connection: sa.Connection) -> set[str]:
    """Assay's own. Dagster's may be in the same database."""
    names = sa.inspect(connection).get_table_names()
    return {name for name in names if name.startswith(_PREFIX) and name != VERSION_TABLE}


def tables(connection: sa.Connection) -> list[sa.Table]:
    """Each after those that it refers to."""
    metadata = sa.MetaData()

    @sa.event.listens_for(metadata, "column_reflect")
    def keep_json_as_text(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        if isinstance(column["type"], sa.JSON):
            column["type"] = _JsonText()

    metadata.reflect(connection, only=sorted(table_names(connection)), resolve_fks=False)
    return metadata.sorted_tables


def has_rows(connection: sa.Connection) -> bool:
    firsts = (sa.select(1).select_from(sa.table(name)).limit(1) for name in table_names(connection))
    return any(connection.scalar(first) for first in firsts)


def dump(connection: sa.Connection, table: sa.Table) -> Generator[list[bytes], None, None]:
    """A line for each row, in batches of a few megabytes. Close it before its connection."""
    encode = json.JSONEncoder(separators=(",", ":"), default=_as_text).encode
    query = sa.select(table).order_by(table.autoincrement_column)
    with connection.execute(query, execution_options={"stream_results": True}) as result:
        size = 1
        while rows := result.fetchmany(size):
            lines = [encode(tuple(row)).encode() + b"\n" for row in rows]
            size = max(1, min(2 * size, _BATCH_ROWS, _BATCH_BYTES // max(map(len, lines))))
            yield lines


def load(connection: sa.Connection, table: sa.Table, columns: Iterable[str], lines: Iterable[bytes]) -> int:
    """Returns the number of rows. A line that is no row of the table raises `ValueError` or `TypeError`."""
    names = list(columns)
    parsers = [
        (name, parse)
        for name in names
        for kind, parse in _PARSERS.items()
        if isinstance(table.c[name].type, kind)
    ]
    count = 0
    for batch in _batches(lines):
        rows = [dict(zip(names, json.loads(line), strict=True)) for line in batch]
        for name, parse in parsers:
            for row in rows:
                if row[name] is not None:
                    row[name] = parse(row[name])
        connection.execute(table.insert(), rows)
        count += len(rows)
    if connection.dialect.name == "postgresql":
        _advance_sequence(connection, table)
        connection.exec_driver_sql(f"analyze {table.name}")
    return count


def _advance_sequence(connection: sa.Connection, table: sa.Table) -> None:
    """PostgreSQL does not count the ids that it is given, and would give them out again."""
    if (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        following = sa.func.coalesce(sa.func.max(column), 0) + 1
        connection.execute(sa.select(sa.func.setval(sequence, following, False)))


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(f"A backup has no form for {type(value).__name__}.")
