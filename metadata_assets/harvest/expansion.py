"""Refuses a small workbook or Parquet file that stands for a vast table, before it is read whole.

Their readers cannot be given a bound, and end the process when memory runs out. So a file that is not plainly
small enough is first read on trial.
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

import pyarrow as pa
import pyarrow.parquet as pq

from metadata_assets.harvest.reader import UnreadableSourceError
from metadata_assets.harvest.trial import SheetReader, reads_within
from metadata_assets.unzipping import CHUNK_BYTES, MOST_TIMES, most_bytes

# About what a short value takes in CSV, so that a table fares alike in every format.
_CELL_BYTES = 4
# A cell that has only a format is an empty element, and takes no room.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,10})"[^<>]{0,200}+(?<!/)>(?=<[^/]|\s)')
_LONGEST_CELL_TAG = 256
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>")
_SHORTEST_SHARING_CELL = len(b'<c t="s"><v>0</v></c>')
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def require_modest_workbook(path: Path, content: bytes, read: SheetReader) -> None:
    """A sheet is held as a full grid up to its last row and column, however few cells are filled."""
    most = left = most_bytes(path.stat().st_size)
    extents: dict[str, tuple[int, int]] = {}
    tail, sheet_bytes, longest_text, unfinished_text = b"", 0, 0, 0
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
            tail, sheet_bytes = chunk[-_LONGEST_CELL_TAG:], sheet_bytes + len(chunk)
        elif "sharedstrings" in part.lower():
            lengths = [*map(len, _SHARED_TEXT_END.split(chunk))]
            lengths[0] += unfinished_text
            longest_text, unfinished_text = max(longest_text, *lengths), lengths[-1]
    if sum(map(prod, extents.values())) * _CELL_BYTES > most:
        rows, columns = max(extents.values(), key=prod)
        raise UnreadableSourceError(
            f"{path} has a sheet of {rows:,} rows and {columns:,} columns that is nearly empty. "
            "Delete the stray cells beyond its table, which Ctrl+End finds."
        )
    # No cell is seen in a format other than XML, and a trial would slow a folder of ordinary workbooks.
    is_plain = (
        any(map(prod, extents.values())) and sheet_bytes // _SHORTEST_SHARING_CELL * longest_text <= most
    )
    if not is_plain and not reads_within(read, content, most):
        raise UnreadableSourceError(
            f"{path} is damaged, or holds over {MOST_TIMES} times its size. Delete any stray cells beyond "
            "its tables, which Ctrl+End finds, or save it as CSV."
        )


def require_modest_parquet(path: Path, content: bytes, read: SheetReader) -> None:
    """A value that is repeated a billion times takes a few bytes, and the footer does not tell its length."""
    most = most_bytes(path.stat().st_size)
    with suppress(pa.ArrowException, OSError, ValueError):  # Its reader says what is wrong.
        footer = pq.read_metadata(pa.BufferReader(content))
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        rows = max(footer.num_rows, sum(group.num_rows for group in groups))
        if max(rows * footer.num_columns * _CELL_BYTES, sum(g.total_byte_size for g in groups)) > most:
            raise UnreadableSourceError(
                f"{path} unpacks to over {MOST_TIMES} times its size, in {rows:,} rows. "
                "Export it as CSV if that is meant."
            )
    if not reads_within(read, content, most):
        raise UnreadableSourceError(
            f"{path} is damaged, or unpacks to over {MOST_TIMES} times its size. Export it again, or as CSV."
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
