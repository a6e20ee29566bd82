"""Refuses a small workbook or Parquet file that stands for a vast table, before it is read whole.

Their readers cannot be given a bound, and end the process when memory runs out.
"""

import io
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path

from metadata_assets.harvest.reader import UnreadableSourceError
from metadata_assets.unzipping import CHUNK_BYTES, MOST_TIMES, most_bytes

# About what a short value takes in CSV, so that a table fares alike in every format.
_CELL_BYTES = 4
# A cell that has only a format is an empty element, and takes no room.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,10})"[^<>]{0,200}+(?<!/)>(?=<[^/]|\s)')
_LONGEST_CELL_TAG = 256
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def require_modest_workbook(path: Path, content: bytes) -> None:
    """A sheet is held as a full grid up to its last row and column, however few cells are filled."""
    most = left = most_bytes(path.stat().st_size)
    extents: dict[str, tuple[int, int]] = {}
    tail = b""
    for part, chunk in _unzipped_chunks(content):
        if (left := left - len(chunk)) < 0:
            raise UnreadableSourceError(
                f"{path} unzips to over {MOST_TIMES} times its size. Save it as CSV if that is meant."
            )
        if "worksheets/" in part.lower():
            rows, columns = extents.get(part, (0, 0))
            cells = _FILLED_CELL.findall(tail + chunk if part in extents else chunk)
            extents[part] = (
                max([rows, *map(int, {row for _, row in cells})]),
                max([columns, *map(_column_number, {column for column, _ in cells})]),
            )
            tail = chunk[-_LONGEST_CELL_TAG:]
    if sum(map(prod, extents.values())) * _CELL_BYTES > most:
        rows, columns = max(extents.values(), key=prod)
        raise UnreadableSourceError(
            f"{path} has a sheet of {rows:,} rows and {columns:,} columns that is nearly empty. "
            "Delete the stray cells beyond its table, which Ctrl+End finds."
        )


def require_modest_parquet(path: Path, content: bytes) -> None:
    """By its footer. A value that is repeated a billion times takes a few bytes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        footer = pq.read_metadata(pa.BufferReader(content))
    except (pa.ArrowException, OSError, ValueError):
        return  # Its reader says what is wrong.
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    rows = max(footer.num_rows, sum(group.num_rows for group in groups))
    size = max(rows * footer.num_columns * _CELL_BYTES, sum(group.total_byte_size for group in groups))
    if size > most_bytes(path.stat().st_size):
        raise UnreadableSourceError(
            f"{path} unpacks to over {MOST_TIMES} times its size, in {rows:,} rows. "
            "Export it as CSV if that is meant."
        )


def _unzipped_chunks(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each with the name of its part. What is damaged is left for the workbook's reader to report."""
    with suppress(*_DAMAGED_ZIP), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in archive.infolist():
            if part.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # The reader knows no other.
                part.file_size = sys.maxsize  # Python would stop at the stated size, which may be false.
                with suppress(*_DAMAGED_ZIP), archive.open(part) as stream:
                    while chunk := stream.read(CHUNK_BYTES):
                        yield part.filename, chunk


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
