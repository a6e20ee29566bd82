"""CSV and TSV files as people save them: any common encoding and separator, title rows, blank rows.

Every column is text. A guessed type would drop leading zeros, and would change with the data and
look like drift.
"""

import codecs
import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl
from charset_normalizer import from_bytes

from metadata_assets.harvest.headers import find_header, without_blanks
from metadata_assets.harvest.reader import UnreadableSourceError
from metadata_assets.unzipping import TooDenseError, unzipping

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 200
_BATCH_ROWS = 50_000
_END = "\uffff"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_LEGACY_ENCODINGS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"]

csv.field_size_limit(min(sys.maxsize, 2**31 - 1))


@dataclass(frozen=True)
class _Layout:
    separator: str
    header_row: int
    names: list[str]


def read_header(path: Path) -> list[str]:
    """Reads only the start of the file."""
    return _layout(path, _encoding(path, whole_file=False)).names


def read_delimited(path: Path) -> pl.DataFrame:
    encoding = _encoding(path, whole_file=True)
    layout = _layout(path, encoding)
    rows = _read_if_regular(path, layout) if encoding.startswith("utf-8") else None
    return pl.concat(_batches(path, encoding, layout), rechunk=True) if rows is None else rows


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    encoding = _encoding(path, whole_file=True)
    with _open(path) as stream:
        yield io.TextIOWrapper(stream, encoding)


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as stream:
            yield unzipping(stream, path.stat().st_size) if path.suffix.lower() == ".gz" else stream
    except TooDenseError as error:
        raise UnreadableSourceError(f"{path} cannot be read: {error}.") from None
    except OSError as error:
        raise UnreadableSourceError(f"{path} cannot be read: {error}. Export it again.") from None
    except UnicodeError:
        raise UnreadableSourceError(f"{path} mixes text encodings. Save it as UTF-8.") from None


def _encoding(path: Path, *, whole_file: bool) -> str:
    with _open(path) as stream:
        chunk = stream.read(_SAMPLE_BYTES)
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if chunk.startswith(mark):
                return encoding
        if chunk.count(0) > 1 + len(chunk) / 1000:
            even, odd = chunk[::2].count(0), chunk[1::2].count(0)
            if min(even, odd) * 10 < max(even, odd) > len(chunk) / 8:
                return "utf-16-le" if odd > even else "utf-16-be"
            raise UnreadableSourceError(f"{path} is not a text file. Export it as CSV or Parquet.")
        decoder = codecs.getincrementaldecoder("utf-8")()
        while chunk:
            try:
                decoder.decode(chunk)
            except UnicodeDecodeError:
                return _legacy_encoding(chunk)
            chunk = stream.read(_SAMPLE_BYTES) if whole_file else b""
    return "utf-8"


def _legacy_encoding(sample: bytes) -> str:
    # Western text has accents here and there among plain letters; other scripts have long runs.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) < 1.5 * len(runs) and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", sample):
        return "cp1252"
    best = from_bytes(sample[: sample.rfind(b"\n") + 1] or sample, cp_isolation=_LEGACY_ENCODINGS).best()
    return best.encoding if best else "latin-1"


def _layout(path: Path, encoding: str) -> _Layout:
    with _open(path) as stream:
        lines = list(islice(io.TextIOWrapper(stream, encoding, errors="replace", newline=""), _SAMPLE_ROWS))
    if not any(line.strip() for line in lines):
        raise UnreadableSourceError(f"{path} is empty. It needs at least a row of column names.")
    stated = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE | re.DOTALL)
    tables = {
        s: list(csv.reader(lines, delimiter=s, skipinitialspace=True))
        for s in ([stated[1]] if stated else _SEPARATORS)
    }
    separator = max(tables, key=lambda s: _regularity(tables[s]))
    skipped = int(bool(stated))
    if not (header := find_header(tables[separator][skipped:])):
        raise UnreadableSourceError(f"{path} has no column names. Put them in its first row.")
    return _Layout(separator, skipped + header.row, header.names)


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _read_if_regular(path: Path, layout: _Layout) -> pl.DataFrame | None:
    """Several times faster than `_batches`, for a file with one row a line and no stray quote."""
    with _open(path) as stream:
        above = b"".join(islice(stream, layout.header_row + 1))
        content = stream.read()
    has_lone_return = any(
        part.count(b"\r") != part.count(b"\r\n") for part in (above, content) if b"\r" in part
    )
    has_open_quote = any(line.count(b'"') % 2 for line in above.splitlines())
    if has_lone_return or has_open_quote or not content or not layout.separator.isascii():
        return None
    try:
        if b'"' in content:
            separator = f"\\x{{{ord(layout.separator):x}}}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
            lines = pl.Series([content]).cast(pl.String).str.split("\n").explode()
            if not lines.str.contains(f"^{cell}(?:{separator}{cell})*\r?$").all():
                return None
        schema = dict.fromkeys(layout.names, pl.String)
        rows = pl.read_csv(content, has_header=False, separator=layout.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return without_blanks(rows)


def _batches(path: Path, encoding: str, layout: _Layout) -> Iterator[pl.DataFrame]:
    width = len(layout.names)
    schema = dict.fromkeys(layout.names, pl.String)
    with _open(path) as stream:
        text = io.TextIOWrapper(stream, encoding, newline="")
        # A closing line that no file has: only an unclosed quote can take it into a value.
        reader = csv.reader(chain(text, [_END]), delimiter=layout.separator, skipinitialspace=True)
        rows: list[list[str]] = []
        line = 0
        for index, row in enumerate(reader):
            if reader.line_num > line + 1 and (len(row) != width or row[-1].endswith(_END)):
                _require_closed_quotes(row, path, line + 1, layout)
            if index > layout.header_row and row != [_END]:
                if len(row) != width:
                    if any(cell.strip() for cell in row[width:]):
                        raise UnreadableSourceError(
                            f"{path}:{line + 1}: {len(row)} cells under {width} column names. "
                            f"Put quotes around a value that holds {layout.separator!r}, or name the column."
                        )
                    row = [*row, *[""] * width][:width]
                rows.append(row)
            if len(rows) == _BATCH_ROWS:
                yield without_blanks(pl.DataFrame(rows, schema, orient="row"))
                rows = []
            line = reader.line_num
        yield without_blanks(pl.DataFrame(rows, schema, orient="row"))


def _require_closed_quotes(row: list[str], path: Path, line: int, layout: _Layout) -> None:
    """A value of several lines is fine, unless it runs to the file's end or holds what look like rows."""
    inner_lines = [part for cell in row for part in cell.splitlines()[1:]]
    if row[-1].endswith(_END) or any(layout.separator in part for part in inner_lines):
        raise UnreadableSourceError(
            f"{path}:{line}: a quote opens here and takes in the rows below. "
            'Close the quote, and write a quote inside a value as "".'
        )
