"""Streams the entries of an exported log. A message gives a line's number, and never its content."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from metadata_assets.config.usage import LogColumns
from metadata_assets.errors import InputError
from metadata_assets.harvest.delimited import open_text
from metadata_assets.ingest.splitting import NotJsonError, split
from metadata_assets.usage.entries import Entry
from metadata_assets.usage.layouts import (
    STRUCTS,
    BadRowError,
    Layout,
    Row,
    RowReader,
    plain,
    recognise,
    unescaped,
)

_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet")
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_END = "\uffff"
_plain = lru_cache(maxsize=4096)(plain)

Rows = Iterator[tuple[int, Row | str]]
"""Each with its line. A text says why the row is broken."""


def log_files(path: Path) -> list[Path]:
    """The file itself, the logs in a folder, or what a pattern such as `history-*.csv` matches."""
    if path.is_file():
        return [path]
    if not path.is_dir() and "*" not in path.name:
        raise InputError(f"{path} does not exist. Name an exported query log, or a folder of them.")
    found = path.rglob("*") if path.is_dir() else path.parent.glob(path.name)
    return sorted(
        file
        for file in found
        if file.is_file() and _suffix(file) in _SUFFIXES and not file.name.startswith((".", "_"))
    )


class LogFile:
    """It can be gone through more than once. `layout` is `None` for a log without rows."""

    def __init__(self, path: Path, columns: LogColumns) -> None:
        self.path, self._columns = path, columns
        self.layout: Layout | None = None
        self.bad_rows = 0
        self.first_problem = ""
        # JSON leaves out the keys that have no value, so one row may not show them all.
        first = [row for _, row in islice(self._rows(), 200)]
        if first and not self.layout:
            self.layout = self._recognised(
                {name for row in first if not isinstance(row, str) for name in row}
            )

    def __iter__(self) -> Iterator[Entry]:
        self.bad_rows, self.first_problem = 0, ""
        if not self.layout:
            return
        reader = RowReader(self.layout, self._columns)
        for line, row in self._rows(reader.wanted):
            try:
                if isinstance(row, str):
                    raise BadRowError(row)
                if entry := reader.entry(row):
                    yield entry
            except BadRowError as error:
                self.bad_rows += 1
                self.first_problem = self.first_problem or f"{self.path}:{line}: {error}."

    def _rows(self, wanted: Collection[str] | None = None) -> Rows:
        with self._open() as stream:
            start = stream.read(256)
        if start.startswith(b"PAR1"):
            return self._parquet(wanted)
        is_json = start.translate(None, b"\x00\xef\xbb\xbf\xff\xfe").lstrip()[:1] in (b"{", b"[")
        return self._json() if is_json or "json" in _suffix(self.path) else self._delimited(wanted)

    def _delimited(self, wanted: Collection[str] | None) -> Rows:
        with closing(self._lines(is_batch=False)) as text:
            above = list(islice(text, _ROWS_ABOVE_HEADER))
        if not any(line.strip() for line in above):
            return iter(())
        for index, line in enumerate(above):
            for separator in _SEPARATORS:
                names = list(map(plain, next(csv.reader([line], delimiter=separator), [])))
                if layout := recognise(names, self._columns):
                    self.layout = layout
                    is_batch = separator == "\t" and layout.dialect == "mysql"
                    return self._cells(index + 1, separator, names, wanted, is_batch=is_batch)
        raise self._unrecognised()

    def _cells(
        self,
        skipped: int,
        separator: str,
        names: list[str],
        wanted: Collection[str] | None,
        *,
        is_batch: bool,
    ) -> Rows:
        places = [(name, index) for index, name in enumerate(names) if wanted is None or name in wanted]
        width = max(index for index, name in enumerate(names, 1) if name)
        read: Callable[[str], str] = unescaped if is_batch else str
        with closing(self._lines(is_batch=is_batch)) as text:
            # A last line that no file has: only a quote that was left open can take it into a value.
            lines = chain(islice(text, skipped, None), ["\n", _END])
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            line = skipped + 1
            for cells in reader:
                if cells == [_END] or not any(map(str.strip, cells)):
                    pass
                elif len(cells) < width or any(cells[width:]) or cells[-1].endswith(_END):
                    yield (
                        line,
                        'its cells do not fit the header. Quote the SQL, and write a quote in it as ""',
                    )
                elif plain(cells[width - 1][:80]) != names[width - 1] or list(map(plain, cells)) != names:
                    yield line, _flat({name: read(cells[at]) for name, at in places if at < len(cells)})
                line = skipped + reader.line_num + 1

    def _lines(self, *, is_batch: bool) -> Generator[str, None, None]:
        """A query may hold a blob's bytes, and `mysql --batch` does not escape its carriage returns."""
        with open_text(self.path) as text:
            assert isinstance(text, io.TextIOWrapper)
            text.reconfigure(errors="replace", newline="\n" if is_batch else None)
            for line in text:
                yield line.replace("\r\n", "\n").replace("\r", " ") if is_batch else line

    def _json(self) -> Rows:
        with self._open() as stream:
            try:
                for piece in split(stream):
                    if isinstance(piece.value, dict):
                        yield piece.line, _flat(piece.value)
                    else:
                        yield piece.line, (piece.problem or "it is no JSON object").rstrip(".")
            except NotJsonError:
                raise InputError(f"{self.path} is not JSON. Export it again, or rename it.") from None

    def _parquet(self, wanted: Collection[str] | None) -> Rows:
        import pyarrow as pa
        import pyarrow.parquet as pq

        def readable(column: Any) -> Any:
            """Python's times have no nanoseconds, and Snowflake's do."""
            is_time = pa.types.is_timestamp(column.type)
            return column.cast(pa.timestamp("us", column.type.tz), safe=False) if is_time else column

        with self._open() as stream:
            try:
                file = pq.ParquetFile(stream)
                names = [n for n in file.schema_arrow.names if wanted is None or _is_wanted(n, wanted)]
                batches = file.iter_batches(2_000, columns=names, use_threads=False)
                rows = (
                    dict(zip(batch.schema.names, values, strict=True))
                    for batch in batches
                    for values in zip(*(readable(c).to_pylist() for c in batch.columns), strict=True)
                )
                yield from enumerate(map(_flat, rows), 1)
            except (pa.ArrowException, ValueError, OverflowError):
                raise InputError(f"{self.path} cannot be read as Parquet. Export it again.") from None

    @contextmanager
    def _open(self) -> Iterator[io.BufferedIOBase]:
        try:
            with (
                gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb") as stream
            ):
                yield stream
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or "it is damaged"
            raise InputError(f"{self.path} cannot be read: {reason}. Export it again.") from None

    def _recognised(self, names: Collection[str]) -> Layout:
        if layout := recognise(names, self._columns):
            return layout
        raise self._unrecognised()

    def _unrecognised(self) -> InputError:
        """It does not list the columns found: in a file without a header, those would be values."""
        if given := [name for _, name in self._columns if name]:
            wanted = ", ".join(given) + ("" if self._columns.sql else ", and one that holds the SQL")
            return InputError(f"{self.path} lacks one of these columns: {wanted}. Mend their mapping.")
        return InputError(
            f"{self.path} has no header of a known query log. Export it with its column names, or say which "
            "column holds the SQL: `--column sql=NAME`, or `columns: {sql: NAME}` under the source's `usage`."
        )


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_wanted(name: str, wanted: Collection[str]) -> bool:
    return any(f"{each}_".startswith(f"{plain(name)}_") for each in wanted)


def _flat(row: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The fields of a struct become columns. In CSV a struct is JSON in a cell."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        name = prefix + _plain(key)
        if name in STRUCTS and isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict):
            flat |= _flat(value, f"{name}_") if name.count("_") < 8 else {}
        else:
            flat[name] = value
    return flat
