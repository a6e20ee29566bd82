"""Reads logs into the store: the one entrance for the command and for the asset."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

import sqlalchemy as sa

from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.spellings import place_of
from metadata_assets.config.usage import LogSettings
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.harvest.reader import Naming, file_stamp
from metadata_assets.lineage.script_tables import USUAL_SCHEMAS
from metadata_assets.store.database import Store
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.own_queries import MARK
from metadata_assets.store.usage_schema import logs
from metadata_assets.usage.counting import EXPORTED, Counting, drop_before
from metadata_assets.usage.entries import Entry
from metadata_assets.usage.files import LogFile
from metadata_assets.usage.lineage import restate_lineage
from metadata_assets.usage.tables import Catalogued, Warehouse
from metadata_assets.usage.tracing import Tracer

_SCHEMES = {"databricks": ("databricks", "unitycatalog"), "tsql": ("sqlserver",)}
_REMEMBERED_FILES = 10_000


@dataclass
class Report:
    """In queries. A row that is a running count stands for many."""

    namespace: str = ""
    new: int = 0
    already_counted: int = 0
    failed: int = 0
    ignored: int = 0
    """Assay's own, and those of `ignore_users`."""
    without_tables: int = 0
    too_old: int = 0
    bad_rows: int = 0
    tables_with_lineage: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    """Among the new ones."""
    problems: list[str] = field(default_factory=list)
    """What could not be read, and how to mend it. The rest was."""


def read_logs(
    store: Store,
    paths: Sequence[Path],
    settings: LogSettings,
    now: datetime,
    *,
    naming: Naming | None = None,
    statistics: Sequence[Entry] | None = None,
    skips_unchanged: bool = False,
) -> Report:
    """`statistics` are a server's running counts as they stand now, for the database of `naming`."""
    report = Report()
    with store.lock("usage"):
        # Taken first, so that a file which grows meanwhile is read again.
        stamps = {path: hash_value([file_stamp(path), settings.model_dump()])[:16] for path in paths}
        unchanged = _known_stamps(store) if skips_unchanged else set()
        files = _opened([path for path in stamps if stamps[path] not in unchanged], settings, report)
        if not files and not naming:
            return report
        with store.read() as connection:
            graph = Graph(connection)
            warehouse = _warehouse(graph, files, settings, naming)
            tracer = Tracer(warehouse, Catalogued(graph, warehouse.namespace))
            last = connection.execute(sa.select(logs).filter_by(namespace=warehouse.namespace)).first()
        report.namespace = warehouse.namespace
        reading = _Reading(store, tracer, settings, report, now, last.newest_at if last else None)
        if statistics is not None:
            reading.newest_at = now
            reading.learn(statistics)
        files = [file for file in files if reading.learn(file)]
        if statistics is not None:
            reading.count(statistics, warehouse.database or warehouse.namespace)
        for file in files:
            reading.count(file)
            report.bad_rows += file.bad_rows
            if file.bad_rows:
                others = f" {file.bad_rows - 1:,} more rows were left out too." if file.bad_rows > 1 else ""
                report.problems.append(file.first_problem + others)
        done = [stamps[file.path] for file in files if not file.bad_rows]
        reading.finish([*(last.file_stamps if last else ()), *done])
    return report


def forget_log(store: Store, namespace: str) -> None:
    with store.lock("usage"), store.write() as connection:
        known: list[str] = list(connection.scalars(sa.select(logs.c.namespace)))
        if namespace not in known:
            raise InputError(f'No queries of "{namespace}" have been read. {did_you_mean(namespace, known)}')
        drop_before(connection, namespace, date.max)
        restate_lineage(connection, namespace)
        connection.execute(logs.delete().filter_by(namespace=namespace))


class _Reading:
    """Age is measured from a log's newest query: that no log has come is no sign that a job has stopped."""

    def __init__(
        self,
        store: Store,
        tracer: Tracer,
        settings: LogSettings,
        report: Report,
        now: datetime,
        newest_at: datetime | None,
    ) -> None:
        self._store, self._tracer, self._settings, self._report = store, tracer, settings, report
        self._now, self.newest_at = now, newest_at
        self._counting = Counting(store, report.namespace, now)

    def learn(self, entries: Iterable[Entry]) -> bool:
        """False if they cannot be read to their end."""
        newest, is_empty = None, True
        try:
            for entry in entries:
                is_empty = False
                if entry.at and (newest is None or entry.at > newest):
                    newest = entry.at
                if entry.has_succeeded is not False and not self._is_ignored(entry):
                    self._tracer.learn(entry)
        except InputError as error:
            self._report.problems.append(str(error))
            return False
        if not is_empty:
            at = min(newest or self._now, self._now)
            self.newest_at = max(self.newest_at or at, at)
        return True

    def count(self, entries: Iterable[Entry], scope: str = EXPORTED) -> None:
        report, first_day = self._report, self._first_day
        for entry in entries:
            queries = 1 if entry.calls is None else max(entry.calls, 0)
            if entry.has_succeeded is False or not queries:
                report.failed += queries
            elif self._is_ignored(entry):
                report.ignored += queries
            elif entry.at and entry.at.date() < first_day:
                report.too_old += queries
            elif (traced := self._tracer.pattern(entry))[0].is_empty:
                report.without_tables += queries
            else:
                self._counting.add(entry, *traced)
        self._counting.finish(scope)

    def finish(self, stamps: list[str]) -> None:
        report, counting = self._report, self._counting
        report.new, report.already_counted = counting.new, counting.offered - counting.new
        report.gaps = counting.gaps
        if self.newest_at is None:
            return
        with self._store.write() as connection:
            drop_before(connection, report.namespace, self._first_day)
            report.tables_with_lineage = len(restate_lineage(connection, report.namespace))
            connection.execute(logs.delete().filter_by(namespace=report.namespace))
            row = {"newest_at": self.newest_at, "read_at": self._now}
            kept = list(dict.fromkeys(stamps))[-_REMEMBERED_FILES:]
            connection.execute(logs.insert().values(namespace=report.namespace, file_stamps=kept, **row))

    @property
    def _first_day(self) -> date:
        newest, kept = (self.newest_at or self._now).date(), timedelta(self._settings.keep_days)
        return max(newest, date.min + kept) - kept

    def _is_ignored(self, entry: Entry) -> bool:
        ignored = self._settings.ignore_users
        return MARK in entry.sql or any(fnmatchcase(entry.user.casefold(), n.casefold()) for n in ignored)


def _known_stamps(store: Store) -> Collection[str]:
    with store.read() as connection:
        return {stamp for row in connection.execute(sa.select(logs)) for stamp in row.file_stamps}


def _opened(paths: Iterable[Path], settings: LogSettings, report: Report) -> list[LogFile]:
    files = []
    for path in paths:
        try:
            files.append(LogFile(path, settings.columns))
        except InputError as error:
            report.problems.append(str(error))
    return [file for file in files if file.layout]


def _warehouse(graph: Graph, files: list[LogFile], settings: LogSettings, naming: Naming | None) -> Warehouse:
    dialects = sorted({file.layout.dialect for file in files if file.layout and file.layout.dialect})
    dialect = settings.dialect or (naming and naming.dialect) or (dialects[0] if len(dialects) == 1 else None)
    if not dialect and files:
        # A guess could take a text in double quotes for the name of a column, and keep it.
        raise InputError(
            f"These logs come from {' and '.join(dialects)}. Read each warehouse's on their own."
            if dialects
            else f"{files[0].path}: its columns do not tell its SQL dialect. Give it, as in "
            "`--dialect trino`, or `dialect: trino` under the source's `usage`."
        )
    dialect = dialect or "generic"
    namespace = (naming and naming.namespace) or _namespace(graph, dialect)
    known: Iterable[str] = graph.history.connection.scalars(sa.select(logs.c.namespace))
    return Warehouse(
        next((name for name in known if place_of(name) == place_of(namespace)), namespace),
        dialect,
        settings.default_database or (naming.database if naming else None),
        settings.default_schema or (naming and naming.default_schema) or USUAL_SCHEMAS.get(dialect),
    )


def _namespace(graph: Graph, dialect: str) -> str:
    """The catalog's one warehouse of that kind."""
    schemes = _SCHEMES.get(dialect, (place_of(f"{dialect}://").scheme,))
    places = {place_of(name): name for name in sorted({node.namespace for node in graph.tables()})}
    found = [name for place, name in places.items() if place.scheme in schemes]
    if len(found) > 1:
        raise InputError(
            f"The log could be from {' or '.join(found)}. Say which, with --source or --namespace."
        )
    return found[0] if found else "bigquery" if dialect == "bigquery" else f"{schemes[0]}://default"
