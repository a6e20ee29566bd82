"""Writes a database's rows to Parquet without losing a value.

Declared types cannot be trusted to fit: SQLite ignores them, and PostgreSQL's numeric has no limit.
So rows are staged as text, and a column gets its type only if every value survives the cast.
"""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from metadata_assets.catalog.types import type_family
from metadata_assets.store import duck

_DUCKDB_TYPES = {
    "integer": "bigint",
    "float": "double",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
    "uuid": "uuid",
    "blob": "blob",
}
_MOST_DIGITS = 38
BATCH_ROWS = 50_000


def land_rows(
    types: Mapping[str, str | None], batches: Iterable[Sequence[Sequence[object]]], destination: Path
) -> None:
    schema = pa.schema([(f"c{index}", pa.string()) for index in range(len(types))])
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder, duck.connect() as connection:
        staged = Path(folder) / "text.parquet"
        with pq.ParquetWriter(staged, schema) as writer:
            for batch in batches:
                columns = [[as_text(value) for value in column] for column in zip(*batch, strict=True)]
                writer.write_table(pa.table(columns, schema=schema))
        rows = connection.sql(f"from {duck.parquet(staged)}")
        casts = [
            f"c{index}::{_fitting_type(rows, f'c{index}', declared)} as {duck.quoted(name)}"
            for index, (name, declared) in enumerate(types.items())
        ]
        rows.select(", ".join(casts)).write_parquet(str(destination))


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return "".join(f"\\x{byte:02X}" for byte in bytes(value))
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _fitting_type(rows: duckdb.DuckDBPyRelation, column: str, declared: str | None) -> str:
    family = type_family(declared)
    wanted = _DUCKDB_TYPES.get(family)
    if family == "decimal":
        [(scale,)] = rows.aggregate(f"coalesce(max(length(split_part({column}, '.', 2))), 0)").fetchall()
        wanted = f"decimal({_MOST_DIGITS}, {scale})" if scale <= _MOST_DIGITS else None
    if wanted is None:
        return "varchar"
    # These casts would succeed by rounding or cutting.
    shape = {"integer": r"-?\d+", "decimal": r"-?[\d.]+", "date": r"[\d-]+"}.get(family)
    lost = f"try_cast({column} as {wanted}) is null" + (
        f" or not regexp_full_match({column}, '{shape}')" if shape else ""
    )
    return "varchar" if rows.filter(f"{column} is not null and ({lost})").limit(1).fetchall() else wanted
