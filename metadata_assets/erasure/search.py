"""The proof: a search of every file for the values themselves.

It shares no logic with the erasing, so that a place which that forgot is found here.
"""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import polars as pl

from metadata_assets.config.model import HUB
from metadata_assets.erasure.decoding import UNREADABLE, Piece, database_pieces, pieces
from metadata_assets.erasure.values import Terms
from metadata_assets.harvest.own_tables import warehouse_path
from metadata_assets.mastering.export import written_files
from metadata_assets.mastering.suppression.entries import folders
from metadata_assets.store.database import Store

POSTGRESQL = "PostgreSQL"
# An export may have been saved again.
_SPREADSHEET_ENCODINGS = ("cp1252", "utf-16-le")


@dataclass
class Search:
    files: int = 0
    found: dict[str, list[str]] = field(default_factory=dict)
    """Each place that holds a value, with the ways of reading it that showed one."""
    unread: list[str] = field(default_factory=list)

    @property
    def places(self) -> list[str]:
        return [f"{place} ({', '.join(ways)})" for place, ways in self.found.items()]

    @property
    def is_clean(self) -> bool:
        return not self.found and not self.unread


def search_workspace(store: Store, terms: Terms, skip: Collection[Path] = ()) -> Search:
    """The home folder, the suppression list, the exports and, in PostgreSQL, the database's rows."""
    errors: list[OSError] = []
    paths = set(written_files(store))
    for root in (store.home, folders(store.home)[1]):
        for folder, _, names in os.walk(root, onerror=errors.append, followlinks=True):
            paths.update(Path(folder, name) for name in names)
    # Opening a lock's file could release it, and it is empty.
    search = search_files(store, terms, {p for p in paths if p.parent != store.home / "locks"} - set(skip))
    search.unread += [error.filename for error in errors if isinstance(error, PermissionError)]
    _search_postgresql(store, terms, search)
    return search


def terms_found(store: Store, terms: Terms, search: Search) -> Terms:
    """Which of the terms that search came upon."""

    def is_found(one: Terms) -> bool:
        again = search_files(store, one, [store.home / place for place in search.found])
        if POSTGRESQL in search.found:
            _search_postgresql(store, one, again)
        return bool(again.found)

    return Terms(
        anywhere=[text for text in terms.anywhere if is_found(Terms(anywhere=[text]))],
        cells=[texts for texts in terms.cells if is_found(Terms(cells=[texts]))],
    )


def _search_postgresql(store: Store, terms: Terms, search: Search) -> None:
    if store.engine.dialect.name == "postgresql":
        with store.read() as connection:
            _Finder(terms).look(search, POSTGRESQL, database_pieces(connection))


def search_files(store: Store, terms: Terms, paths: Iterable[Path]) -> Search:
    search, finder = Search(), _Finder(terms)
    for path in sorted(filter(Path.is_file, paths)):
        place = (path.relative_to(store.home) if path.is_relative_to(store.home) else path).as_posix()
        with store.lock(HUB) if path == warehouse_path(store.home) else nullcontext():
            try:
                finder.look(search, place, pieces(path))
            except UNREADABLE:
                # A running Assay replaces files all the time. One that is gone holds nothing.
                search.unread += [place] if path.exists() else []
        search.files += 1
    return search


class _Finder:
    def __init__(self, terms: Terms) -> None:
        cased = {form for text in terms.anywhere for form in (text, text.lower(), text.upper())}
        escaped = {json.dumps(text, ensure_ascii=only)[1:-1] for text in cased for only in (True, False)}
        spelled = cased | escaped
        self._texts = sorted({text.lower() for text in spelled})
        self._bytes = {text.encode().lower() for text in spelled}
        for text, encoding in product(cased, _SPREADSHEET_ENCODINGS):
            with suppress(UnicodeEncodeError):
                self._bytes.add(text.encode(encoding).lower())
        self._cells = [[text.lower() for text in texts] for texts in terms.cells]

    def look(self, search: Search, place: str, parts: Iterable[Piece]) -> None:
        for how, part in parts:
            if how not in search.found.get(place, ()) and self._is_in(part):
                search.found.setdefault(place, []).append(how)

    def _is_in(self, part: bytes | pl.DataFrame) -> bool:
        if isinstance(part, bytes):
            lowered = part.lower()
            return any(needle in lowered for needle in self._bytes)
        if part.is_empty():
            return False
        rows = part.select(pl.all().cast(pl.String).str.to_lowercase())
        tests = [pl.any_horizontal(pl.all().str.contains_any(self._texts))] if self._texts else []
        tests += [
            pl.all_horizontal(pl.any_horizontal(pl.all() == text) for text in texts) for texts in self._cells
        ]
        return bool(tests) and bool(rows.select(pl.any_horizontal(tests).any()).item())
