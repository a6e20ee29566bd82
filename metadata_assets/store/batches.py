"""Reads and writes many small rows by key, at the driver's own speed.

SQLAlchemy's work on a statement is ten times SQLite's, and on PostgreSQL each is a round trip.
Rows are plain tuples, in the order of the columns.
"""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from metadata_assets.store.schema import Instant

Row = tuple[Any, ...]
_ROWS_AT_ONCE = 2000
_PARAMETER = re.compile(r":(\w+)")


class Lookup:
    """A query that is asked for many keys. It must have no parameter but theirs, and be plain SQL."""

    def __init__(self, query: sa.Select[*tuple[Any, ...]], *keys: sa.BindParameter[Any]) -> None:
        sql = str(query.compile(dialect=sqlite.dialect(paramstyle="named")))
        names = [key.key for key in keys]
        self._for_one = _PARAMETER.sub(lambda found: f"?{names.index(found[1]) + 1}", sql)
        # Without an OFFSET, PostgreSQL may turn it into a join that reads the whole table.
        inner = _PARAMETER.sub(r"asked.\1", sql) + ("" if "OFFSET" in sql else " OFFSET 0")
        self._for_many = (
            f"select asked.place, found.* from (values {{}}) as asked ({', '.join(names)}, place) "
            f"cross join lateral ({inner}) as found"
        )
        self._key_times, self._times = _instants(keys), _instants(query.selected_columns)

    def __call__(self, connection: sa.Connection, keys: Collection[Row]) -> list[list[Row]]:
        """The rows of each key, in no order."""
        asked = _stored(connection, keys, self._key_times)
        if _is_sqlite(connection):
            found = self._one_by_one(connection, asked)
            return [_converted(rows, self._times, _from_text) for rows in found] if self._times else found
        found = [[] for _ in asked]
        for result in _with_values(connection, self._for_many, [(*key, n) for n, key in enumerate(asked)]):
            for row in result.all():
                found[row[0]].append(row[1:])
        return [_converted(rows, self._times, _from_naive) for rows in found]

    def _one_by_one(self, connection: sa.Connection, keys: list[Row]) -> list[list[Row]]:
        execute = connection.connection.cursor().execute
        try:
            return [execute(self._for_one, key).fetchall() for key in keys]
        except sqlite3.Error as error:
            raise sa.exc.DBAPIError.instance(self._for_one, None, error, sqlite3.Error) from None


class Insert:
    def __init__(self, table: sa.Table, *names: str, is_replacing: bool = False) -> None:
        """Without names, it fills every column. With `is_replacing`, a row may have the key of an old one."""
        columns = [table.c[name] for name in names] or list(table.c)
        self._sql = f"insert into {table.name} ({_listed(columns)}) values {{}}"
        if is_replacing:
            changes = ", ".join(f"{c.name} = excluded.{c.name}" for c in columns if not c.primary_key)
            self._sql += f" on conflict ({_listed(table.primary_key)}) do update set {changes}"
        self._times = _instants(columns)

    def __call__(self, connection: sa.Connection, rows: Collection[Row]) -> None:
        _write(connection, self._sql, _stored(connection, rows, self._times))


class Delete:
    """By primary key."""

    def __init__(self, table: sa.Table) -> None:
        self._sql = f"delete from {table.name} where ({_listed(table.primary_key)}) "
        self._times = _instants(table.primary_key)

    def __call__(self, connection: sa.Connection, keys: Collection[Row]) -> None:
        sql = self._sql + ("= {}" if _is_sqlite(connection) else "in (values {})")
        _write(connection, sql, _stored(connection, keys, self._times))


def fixed(value: int | str) -> sa.ColumnElement[Any]:
    """A constant of our own in a `Lookup`, which would otherwise be a parameter. Never a user's text."""
    return sa.literal_column(repr(value))


def _write(connection: sa.Connection, sql: str, rows: list[Row]) -> None:
    if rows and _is_sqlite(connection):
        connection.exec_driver_sql(sql.format(f"({', '.join('?' * len(rows[0]))})"), rows)
    else:
        list(_with_values(connection, sql, rows))


def _with_values(connection: sa.Connection, sql: str, rows: list[Row]) -> Iterator[sa.CursorResult[Any]]:
    rest = iter(rows)
    while part := list(islice(rest, _ROWS_AT_ONCE)):
        marks = f"({', '.join(['%s'] * len(part[0]))})"
        yield connection.exec_driver_sql(sql.format(", ".join([marks] * len(part))), tuple(chain(*part)))


def _is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _listed(columns: Iterable[sa.Column[Any]]) -> str:
    return ", ".join(column.name for column in columns)


def _instants(columns: Iterable[sa.ColumnElement[Any]]) -> list[int]:
    return [place for place, column in enumerate(columns) if isinstance(column.type, Instant)]


def _stored(connection: sa.Connection, rows: Iterable[Row], times: Sequence[int]) -> list[Row]:
    return _converted(list(rows), times, _as_text if _is_sqlite(connection) else _as_naive)


def _converted(rows: list[Row], places: Sequence[int], convert: Callable[[Any], Any]) -> list[Row]:
    for place in places:
        rows = [(*row[:place], row[place] and convert(row[place]), *row[place + 1 :]) for row in rows]
    return rows


def _as_naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def _from_naive(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC)


@lru_cache(maxsize=1024)
def _as_text(moment: datetime) -> str:
    """As SQLAlchemy writes it."""
    return _as_naive(moment).isoformat(" ", "microseconds")


def _from_text(text: str) -> datetime:
    return datetime.fromisoformat(f"{text}Z")
