"""Parquet, Delta, CSV, Excel and JSON Lines: one file, or a folder of them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from metadata_assets.catalog.facts import Column, Dataset, Node
from metadata_assets.harvest import delimited
from metadata_assets.harvest.reader import TableReader, UnreadableSourceError, file_stamp, file_time
from metadata_assets.harvest.sheets import file_format, file_stem, read_sheets
from metadata_assets.store import duck
from metadata_assets.store.delta_paths import require_plain_path
from metadata_assets.store.hashing import hash_value

_TEXT_FORMATS = ("csv", "excel", "jsonl")


class FilesReader(TableReader):
    def __init__(self, source: str, path: Path) -> None:
        self._source, self._path = source, path

    def harvest(self) -> dict[Node, Dataset]:
        found: dict[str, Path] = {}
        for path in _tables(self._path):
            parts = path.relative_to(self._path).parent.parts if path != self._path else ()
            name = ".".join([*parts, path.name if path.is_dir() else file_stem(path)])
            if other := found.get(name):
                raise UnreadableSourceError(f'{other} and {path} would both be "{name}". Rename or move one.')
            found[name] = path
        if not found:
            raise UnreadableSourceError(
                f"{self._path} holds no CSV, Excel, JSON Lines, Parquet or Delta. For a database, set `type`."
            )
        return dict(table for name, path in found.items() for table in self._tables_in(name, path))

    def _tables_in(self, name: str, path: Path) -> Iterator[tuple[Node, Dataset]]:
        if (kind := _format(path) or "csv") not in ("excel", "jsonl"):
            yield Node("file", str(path)), self._describe(name, path, kind)
            return
        for index, (sheet, rows) in enumerate(read_sheets(path).items()):
            # The first sheet goes by the file's name, so that adding another renames nothing.
            suffix = f".{sheet}" if index else ""
            columns = tuple(Column(column, "VARCHAR") for column in rows.columns)
            label, location = f"{self._source}.{name}{suffix}", (str(path.relative_to(self._path)), sheet)
            yield Node("file", f"{path}{suffix}"), Dataset(label, kind, columns, location=location)

    def _describe(self, name: str, path: Path, kind: str) -> Dataset:
        description = None
        if kind == "csv":
            columns = [Column(column, "VARCHAR") for column in delimited.read_header(path)]
        else:
            with _reading(path), duck.connect() as connection:
                schema = (
                    _arrow_rows(path).schema
                    if kind == "delta"
                    else _parquet_dataset(path, is_newest_only=True).schema
                )
                types = connection.from_arrow(_for_duckdb(schema).empty_table()).types
                description = DeltaTable(path).metadata().description if kind == "delta" else None
            columns = [
                Column(field.name, _wide_decimal(field) or str(duckdb_type), field.nullable, _comment(field))
                for field, duckdb_type in zip(schema, types, strict=True)
            ]
        location = (str(path.relative_to(self._path)),)
        return Dataset(
            f"{self._source}.{name}", kind, tuple(columns), description=description, location=location
        )

    def data_stamp(self, table: Dataset) -> str:
        return file_stamp(*self._files(table))

    def modified_at(self, table: Dataset) -> datetime | None:
        return file_time(*self._files(table))

    def data_fingerprint(self, table: Dataset) -> str:
        digests = []
        for path in self._files(table):
            with _reading(path), path.open("rb") as stream:
                digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
        return hash_value(digests)

    def land(self, table: Dataset, destination: Path) -> None:
        path = self._path / table.location[0]
        if table.kind in _TEXT_FORMATS:
            rows_read = _sheet(path, table)
            with destination.open("wb") as stream:
                rows_read.write_parquet(stream)
            return
        with _reading(path), pq.ParquetWriter(destination, (rows := _arrow_rows(path)).schema) as writer:
            for batch in rows:
                writer.write_batch(batch)

    def sample(self, table: Dataset, limit: int) -> list[dict[str, object]]:
        path = self._path / table.location[0]
        if table.kind in _TEXT_FORMATS:
            return _sheet(path, table).head(limit).to_dicts()
        with _reading(path):
            rows = (row for batch in _arrow_rows(path) for row in batch.slice(0, limit).to_pylist())
            return list(islice(rows, limit))

    def _files(self, table: Dataset) -> list[Path]:
        path = self._path / table.location[0]
        if not path.is_dir():
            return [path]
        # A Delta table's log decides its content.
        pattern = "_delta_log/*.json" if table.kind == "delta" else "**/*.parquet"
        return sorted(file for file in path.glob(pattern) if file.is_file())


def _format(path: Path) -> str | None:
    if not path.is_dir():
        return file_format(path)
    if (path / "_delta_log").is_dir():
        return "delta"
    # Spark and Hive write one table as a folder of parts or of `column=value` partitions.
    parts = [child for child in _children(path) if child.name.startswith("part-") or "=" in child.name]
    is_one_table = parts and parts == _children(path) and next(path.glob("**/*.parquet"), None)
    return "parquet" if is_one_table else None


def _children(folder: Path) -> list[Path]:
    with _reading(folder):
        return sorted(child for child in folder.iterdir() if not child.name.startswith((".", "_", "~$")))


def _tables(root: Path) -> Iterator[Path]:
    if _format(root) or root.suffix.lower() == ".txt":
        yield root
    elif root.is_dir():
        for child in _children(root):
            if _format(child):
                yield child
            elif child.is_dir() and not child.is_symlink():
                yield from _tables(child)


def _sheet(path: Path, table: Dataset) -> pl.DataFrame:
    sheets, sheet = read_sheets(path), table.location[1] if len(table.location) > 1 else ""
    if sheet not in sheets:
        raise UnreadableSourceError(f'{path} no longer has the sheet "{sheet}". Harvest it again.')
    return sheets[sheet]


def _arrow_rows(path: Path) -> pa.RecordBatchReader:
    if _format(path) != "delta":
        rows = _parquet_dataset(path).scanner().to_reader()
        return rows.cast(_for_duckdb(rows.schema)) if any(map(_wide_decimal, rows.schema)) else rows
    require_plain_path(path, "Rename the folder.")
    return pa.RecordBatchReader.from_stream(DeltaTable(path).scan())


def _parquet_dataset(path: Path, *, is_newest_only: bool = False) -> ds.Dataset:
    """Parts may differ. A folder's columns today are its newest part's; its rows have those of all."""
    files = sorted(
        map(Path, ds.dataset(path, format="parquet").files), key=lambda f: (f.stat().st_mtime_ns, f)
    )
    schemas = [pq.read_schema(file) for file in (files[-1:] if is_newest_only else files[::-1])]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    folders = [part.partition("=") for part in files[-1].relative_to(path).parent.parts]
    # As text, since a guessed type would drop leading zeros. Some writers repeat the column inside each file.
    partitions = pa.schema(
        [(name, pa.string()) for name, sign, _ in folders if sign and name not in schema.names]
    )
    return ds.dataset(
        path,
        schema=pa.unify_schemas([schema, partitions]),
        format="parquet",
        partitioning=ds.partitioning(partitions, flavor="hive") if partitions.names else None,
    )


def _wide_decimal(field: pa.Field) -> str | None:
    """Such as BigQuery's BIGNUMERIC. DuckDB has no type for it, so it is copied as text."""
    return (
        f"DECIMAL({field.type.precision},{field.type.scale})" if pa.types.is_decimal256(field.type) else None
    )


def _for_duckdb(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field.with_type(pa.string()) if _wide_decimal(field) else field for field in schema)


def _comment(field: pa.Field) -> str | None:
    comment: bytes | None = (field.metadata or {}).get(b"comment")
    return comment.decode() if comment else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, DeltaError, duckdb.NotImplementedException) as error:
        reason = " ".join(str(error).split())
        raise UnreadableSourceError(f"{path} cannot be read: {reason}") from None
