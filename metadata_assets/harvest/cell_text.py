"""Typed values as the text that a CSV export of them would hold."""

import json
from decimal import Decimal

import polars as pl
import pyarrow as pa

from metadata_assets.surrogates import mend_surrogates

_MOST_ZEROS = 400


def value_text(value: object) -> str | None:
    """A list or a mapping becomes JSON."""
    if value is None:
        return None
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < _MOST_ZEROS else str(value)
    return mend_surrogates(value if isinstance(value, str) else _as_json(value))


def column_text(values: pa.ChunkedArray) -> pl.Series:
    if isinstance(values.type, pa.UuidType) or pa.types.is_duration(values.type):
        return pl.Series(
            [None if value is None else str(value) for value in values.to_pylist()], dtype=pl.String
        )
    column = pl.Series(_for_polars(values)).alias("")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype in (pl.Date, pl.Datetime):
        return _moments(column)
    if column.dtype.is_nested():
        return pl.Series([value_text(value) for value in column.to_list()], dtype=pl.String)
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)  # Hive and Impala do not mark text as such.
        except pl.exceptions.PolarsError:
            return column.bin.encode("hex")
    return column.cast(pl.String)


def _moments(column: pl.Series) -> pl.Series:
    """DuckDB and PostgreSQL write `infinity` as the largest number."""
    largest = 2**31 - 1 if column.dtype == pl.Date else 2**63 - 1
    never, always = column.to_physical() >= largest, column.to_physical() <= -largest
    finite = pl.when(~(never | always)).then(column).cast(pl.String)
    endless = pl.when(never).then(pl.lit("infinity")).when(always).then(pl.lit("-infinity"))
    return pl.select(endless.otherwise(finite)).to_series()


def _for_polars(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return values.cast(kind.storage_type)
    if pa.types.is_decimal256(kind):
        return values.cast(pa.large_string())
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
        return values.cast(pa.timestamp(kind.unit, "UTC"))
    return values


def _as_json(value: object) -> str:
    """`json.dumps` can write a `Decimal` only as text."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(part)}" for key, part in value.items()) + "}"
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value.hex() if isinstance(value, bytes) else value, ensure_ascii=False, default=str)
