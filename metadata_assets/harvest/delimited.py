"""CSV and TSV files as people save them: any common encoding and separator, title rows, blank rows.

Every column is text. A guessed type would drop leading zeros, and would change with the data and
look like drift.
"""

import codecs
import csv
import gzip
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from charset_normalizer import from_bytes

from metadata_assets.harvest.reader import UnreadableSourceError

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 200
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


def read_rows(path: Path) -> tuple[list[str], Iterator[list[str | None]]]:
    """The column names, and the rows at that width. An empty cell is `None`."""
    encoding = _encoding(path, whole_file=True)
    layout = _layout(path, encoding)
    return layout.names, _rows(path, encoding, layout)


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except (OSError, EOFError) as error:
        raise UnreadableSourceError(f"{path} cannot be read: {error}. Export it again.") from None
    except UnicodeError:
        raise UnreadableSourceError(f"{path} mixes text encodings. Save it as UTF-8.") from None


def _encoding(path: Path, *, whole_file: bool) -> str:
    with _open(path) as stream:
        chunk = stream.read(_SAMPLE_BYTES)
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if chunk.startswith(mark):
                return encoding
        if b"\0" in chunk:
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
    tables = {s: list(csv.reader(lines, delimiter=s)) for s in ([stated[1]] if stated else _SEPARATORS)}
    separator = max(tables, key=lambda s: _regularity(tables[s]))
    rows = list(enumerate(tables[separator]))[bool(stated) :]
    filled = {index: count for index, row in rows if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        raise UnreadableSourceError(f"{path} has no column names. Put them in its first row.")
    # A title is a lone cell, or far narrower than the rows below it.
    usual = Counter(filled.values()).most_common(1)[0][0]
    least = max(min(2, max(filled.values())), usual / 2)
    header_row = next(index for index, count in filled.items() if count >= least)
    header = tables[separator][header_row]
    while not header[-1].strip():
        header.pop()
    return _Layout(separator, header_row, _unique_names(header))


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _unique_names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = base = " ".join(cell.split()) or f"column_{position}"
        copy = 1
        while name.casefold() in names:
            copy += 1
            name = f"{base}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def _rows(path: Path, encoding: str, layout: _Layout) -> Iterator[list[str | None]]:
    width = len(layout.names)
    with _open(path) as stream:
        text = io.TextIOWrapper(stream, encoding, newline="")
        reader = csv.reader(text, delimiter=layout.separator, strict=True)
        line = 1
        try:
            for index, row in enumerate(reader):
                if index > layout.header_row and any(cell.strip() for cell in row):
                    if any(cell.strip() for cell in row[width:]):
                        raise UnreadableSourceError(
                            f"{path}:{line}: {len(row)} cells under {width} column names. "
                            f"Put quotes around a value that holds {layout.separator!r}, or name the column."
                        )
                    yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
                line = reader.line_num + 1
        except csv.Error as error:
            raise UnreadableSourceError(
                f'{path}:{line}: {error}. Close the quote, and write a quote inside a value as "".'
            ) from None
