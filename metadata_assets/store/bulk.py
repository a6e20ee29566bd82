"""Moves a million rows in or out of the store without SQLAlchemy's work on each."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import sqlalchemy as sa

_BATCH_ROWS = 100_000


def read_frame(connection: sa.Connection, query: sa.Select[Any], schema: Mapping[str, Any]) -> pl.DataFrame:
    """For text, numbers and booleans, which need no conversion."""
    frames = [pl.DataFrame(schema=schema)]
    with connection.execute(query) as result:
        while rows := result.cursor.fetchmany(_BATCH_ROWS):
            columns = zip(schema, zip(*rows, strict=True), strict=True)
            frames.append(
                pl.DataFrame([pl.Series(name, values).cast(schema[name]) for name, values in columns])
            )
    return pl.concat(frames)


def insert_frame(connection: sa.Connection, table: sa.Table, rows: pl.DataFrame, **constants: object) -> None:
    """The frame's columns hold text or numbers; `constants` fill other columns with one value each."""
    if rows.is_empty():
        return
    if connection.dialect.name != "sqlite":
        for batch in rows.iter_slices(_BATCH_ROWS):
            connection.execute(table.insert().values(constants), batch.to_dicts())
        return
    for name, value in constants.items():
        convert = table.c[name].type.dialect_impl(connection.dialect).bind_processor(connection.dialect)
        rows = rows.with_columns(pl.lit(convert(value) if convert else value).alias(name))
    insert = f"insert into {table.name} ({', '.join(rows.columns)}) values ({', '.join('?' * rows.width)})"
    for batch in rows.iter_slices(_BATCH_ROWS):
        connection.exec_driver_sql(insert, batch.rows())
