"""Any tabular file as text: CSV, TSV, Excel, Parquet or JSON Lines. Only Excel has more than one sheet."""

import json
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.exceptions import PanicException, PolarsError

from metadata_assets.harvest.cell_text import column_text, value_text
from metadata_assets.harvest.delimited import open_text, read_delimited
from metadata_assets.harvest.expansion import require_modest_parquet, require_modest_workbook
from metadata_assets.harvest.headers import find_header, unique_names, without_blanks
from metadata_assets.harvest.reader import UnreadableSourceError
from metadata_assets.surrogates import mend_surrogates
from metadata_assets.unzipping import unzipped

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
}
_HEADER_ROWS = 200


def _plain(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def file_stem(path: Path) -> str:
    return _plain(path).stem


def file_format(path: Path) -> str | None:
    return _FORMATS.get(_plain(path).suffix.lower())


def read_sheets(path: Path) -> dict[str, pl.DataFrame]:
    """By sheet name, which is empty for a file without sheets."""
    match "jsonl" if _plain(path).suffix.lower() == ".json" else file_format(path):
        case "excel":
            return _excel(path)
        case "parquet":
            return {"": _parquet(path)}
        case "jsonl":
            return {"": _json_lines(path)}
        case _:
            return {"": read_delimited(path)}


def _content(path: Path) -> bytes:
    try:
        return unzipped(path.read_bytes())
    except OSError as error:
        raise UnreadableSourceError(f"{path} cannot be read: {error}.") from None


def _excel(path: Path) -> dict[str, pl.DataFrame]:
    import fastexcel

    sheets, content = {}, _content(path)
    require_modest_workbook(path, content, _workbook_grids)
    try:
        grids = _workbook_grids(content)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise UnreadableSourceError(
            f"{path} is not a workbook ({reason}). Save it again, without a password."
        ) from None
    for name, grid in grids.items():
        if not (header := find_header(grid.head(_HEADER_ROWS).fill_null("").rows())):
            continue
        rows = grid.slice(header.row + 1)
        rows.columns = unique_names([*header.names, *[""] * (rows.width - len(header.names))])
        # A cell that shows a date holds midnight as well.
        sheets[name] = without_blanks(
            rows.select(pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
        )
    if not sheets:
        raise UnreadableSourceError(f"{path} is empty. It needs at least a row of column names.")
    return sheets


def _workbook_grids(content: bytes) -> dict[str, pl.DataFrame]:
    import fastexcel

    book = fastexcel.read_excel(content)
    loaded = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
    return {sheet.name: sheet.to_polars() for sheet in loaded if sheet.visible == "visible" and sheet.width}


def _parquet(path: Path) -> pl.DataFrame:
    content = _content(path)
    require_modest_parquet(path, content, _parquet_grids)
    try:
        (rows,) = _parquet_grids(content).values()
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise UnreadableSourceError(f"{path} is not a Parquet file ({reason}). Export it again.") from None
    except UnreadableSourceError as error:
        raise UnreadableSourceError(f"{path}: {error}") from None
    if not rows.width:
        raise UnreadableSourceError(f"{path} is empty. It needs at least one column.")
    return without_blanks(rows)


def _parquet_grids(content: bytes) -> dict[str, pl.DataFrame]:
    table, columns = pq.ParquetFile(pa.BufferReader(content), arrow_extensions_enabled=True).read(), []
    for name, values in zip(unique_names(table.column_names), table.columns, strict=True):
        try:
            values.validate(full=True)
            columns.append(column_text(values).alias(name))
        except (PolarsError, PanicException, pa.ArrowInvalid, OverflowError, ValueError):
            raise UnreadableSourceError(
                f'the column "{name}" holds a value that cannot be read as {values.type}. Export it as text.'
            ) from None
    return {"": pl.DataFrame(columns)}


def _json_lines(path: Path) -> pl.DataFrame:
    with open_text(path) as stream:
        text = stream.read()
    is_array = text.lstrip().startswith("[")
    rows = []
    for line, part in [(1, text)] if is_array else enumerate(text.split("\n"), 1):
        try:
            # Numbers stay as they were written.
            parsed = (
                json.loads(part, parse_float=Decimal, parse_constant=lambda _: None) if part.strip() else []
            )
            for item in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(item, dict):
                    raise UnreadableSourceError(
                        f"{path}:{line}: not an object. Write one object on each line."
                    )
                rows.append(dict(_flattened(item, "")))
        except json.JSONDecodeError as error:
            raise UnreadableSourceError(
                f"{path}:{line + error.lineno - 1}: not JSON: {error.msg}. Write one object on each line."
            ) from None
        except (RecursionError, ValueError, InvalidOperation):
            raise UnreadableSourceError(
                f"{path}:{line}: nested too deeply, or a number is too long. Export it flat, and as text."
            ) from None
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not keys:
        raise UnreadableSourceError(f"{path} is empty. It needs at least one object.")
    columns = zip(unique_names(keys), keys, strict=True)
    return without_blanks(
        pl.DataFrame([pl.Series(n, [row.get(k) for row in rows], pl.String) for n, k in columns])
    )


def _flattened(item: dict[str, object], prefix: str) -> Iterator[tuple[str, str | None]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield mend_surrogates(prefix + key), value_text(value)
