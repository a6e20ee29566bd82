"""What the warehouses share: a harvest whose number of queries does not grow with the number of tables.

An information schema shows only what the user may see. So a table that has left it may be dropped or
merely hidden, and `require_visible` keeps the second from being reported as the first.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlglot import exp

from metadata_assets.catalog.facts import Column, Dataset, Key, Node
from metadata_assets.errors import did_you_mean
from metadata_assets.extras import require
from metadata_assets.harvest.landing import BATCH_ROWS, land_rows
from metadata_assets.harvest.reader import Naming, TableReader, UnreadableSourceError
from metadata_assets.harvest.selection import Selection
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.own_queries import marked
from metadata_assets.store.urls import without_secrets

CONNECT_SECONDS = 20
REQUEST_SECONDS = 60
STATEMENT_SECONDS = 600
KEY_KINDS = {"PRIMARY KEY": "primary", "UNIQUE": "unique", "FOREIGN KEY": "foreign"}

Connection = TypeVar("Connection")
Row = Sequence[Any]


class Table(NamedTuple):
    schema: str
    name: str
    kind: str
    description: str | None
    sql: str | None = None


class Field(NamedTuple):
    schema: str
    table: str
    position: int
    column: Column


class KeyPart(NamedTuple):
    schema: str
    table: str
    kind: str
    name: str
    position: int
    column: str | None
    """`None` for an expression."""
    references: str | None = None


class Change(NamedTuple):
    """A table's last change, by the warehouse's own books."""

    at: datetime
    stamp: str | None
    """Only where every write is sure to alter it."""


class WarehouseReader(TableReader, Generic[Connection]):
    title: ClassVar[str]
    dialect: ClassVar[str]
    """SQLGlot's name for it, which is also the name of the extra with its driver."""
    example: ClassVar[str]
    ignores_case: ClassVar[bool] = False

    def __init__(
        self,
        source: str,
        url: sa.URL,
        selection: Selection,
        timeout_seconds: int | None,
        resolve: Callable[[str], Path],
    ) -> None:
        """`resolve` finds a key file that the URL names."""
        self._source, self._url, self._resolve = source, url, resolve
        self._timeout = timeout_seconds or STATEMENT_SECONDS
        self._options = {name: values[-1] for name, values in url.normalized_query.items()}
        schemas = selection.schemas or tuple(filter(None, [self._schema_in_url()]))
        self.selection = replace(selection, schemas=schemas, ignores_case=self.ignores_case)

    @abstractmethod
    def naming(self) -> Naming:
        """From the URL alone."""

    def harvest(self) -> dict[Node, Dataset]:
        naming = self.naming()
        with self._connected() as connection:
            schemas = self._chosen_schemas(connection)
            listed = self._tables(connection, schemas) if schemas else []
            tables = [
                t for t in listed if t.schema in schemas and self.selection.takes(naming.database, *t[:2])
            ]
            if not (schemas := sorted({table.schema for table in tables})):
                return {}
            columns = _by_table(self._columns(connection, schemas))
            keys = _keys(self._key_parts(connection, schemas))
            definitions = self._definitions(connection, [t for t in tables if _is_view(t) and not t.sql])
        return {
            naming.node(table.schema, table.name): Dataset(
                label=naming.label(self._source, table.schema, table.name),
                kind=table.kind,
                columns=tuple(columns[table[:2]]),
                keys=tuple(keys[table[:2]]),
                sql=table.sql or definitions.get(table[:2]) or None,
                description=table.description or None,
                location=table[:2],
            )
            for table in sorted(tables, key=lambda table: table[:2])
        }

    def _chosen_schemas(self, connection: Connection) -> list[str]:
        present, selection = self._schemas(connection), self.selection
        for named in selection.schemas:
            is_present = any(selection.is_same(named, schema) for schema in present)
            is_alone = not any(map(selection.takes_schema, present))
            if not is_present and (is_alone or not self._is_dropped(connection, named)):
                raise UnreadableSourceError(
                    f'shows this user no schema "{named}". Grant it, or take it out of `schemas`. '
                    f"{did_you_mean(named, present)}"
                )
        return sorted(name for name in present if not selection.rules_out(self.naming().database, name))

    def require_visible(self, known: Mapping[Node, Dataset], found: Mapping[Node, Dataset]) -> None:
        naming = self.naming()
        # Tables under other names are those of the database that the URL used to lead to.
        lost = [t for node, t in known.items() if node not in found and node == naming.node(*t.location[-2:])]
        emptied = {table.location[0] for table in lost} - {table.location[0] for table in found.values()}
        if not emptied:
            return
        with self._connected() as connection:
            present = sorted(emptied.intersection(self._schemas(connection)))
            shown = {table.schema for table in self._tables(connection, present)} if present else set()
            if hidden := sorted(name for name in emptied - shown if not self._is_dropped(connection, name)):
                raise UnreadableSourceError(
                    f"no longer shows this user any table in {', '.join(hidden)}, so they stay as they were. "
                    f'Grant access again or, if they are gone for good, add "{hidden[0]}.*" to `exclude`.'
                )

    def data_stamp(self, table: Dataset) -> str | None:
        change = self._last_change_of(table)
        return change.stamp if change else None

    def modified_at(self, table: Dataset) -> datetime | None:
        change = self._last_change_of(table)
        return change.at if change else None

    def _last_change_of(self, table: Dataset) -> Change | None:
        if table.kind != "table":  # The rows of views and external tables change elsewhere.
            return None
        with self._connected() as connection:
            return self._last_change(connection, table)

    def data_fingerprint(self, table: Dataset) -> str:
        query = marked(f"select count(*), {self._checksum(table)} from {self._relation(table)} as hashed")
        with self._connected() as connection:
            return hash_value([str(value) for row in self._query(connection, query) for value in row])

    def land(self, table: Dataset, destination: Path) -> None:
        with self._connected() as connection:
            rows = iter(self._rows(connection, table, None))
            batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
            land_rows({column.name: column.type for column in table.columns}, batches, destination)

    def sample(self, table: Dataset, limit: int) -> list[dict[str, object]]:
        names = [column.name for column in table.columns]
        with self._connected() as connection:
            return [dict(zip(names, row, strict=True)) for row in self._rows(connection, table, limit)]

    def _rows(self, connection: Connection, table: Dataset, limit: int | None) -> Iterable[Row]:
        return self._query(connection, self._select(table, limit))

    def _select(self, table: Dataset, limit: int | None) -> str:
        query = f"select {', '.join(self._quoted_columns(table))} from {self._relation(table)}"
        return marked(query if limit is None else f"{query} limit {limit:d}")

    def _quoted_columns(self, table: Dataset) -> list[str]:
        if not table.columns:
            raise UnreadableSourceError(f"{table.label} shows no columns. If it is a view, it may be broken.")
        return [self._quoted(column.name) for column in table.columns]

    def _relation(self, table: Dataset) -> str:
        return self._quoted(*filter(None, (self.naming().database, *table.location)))

    def _quoted(self, *parts: str) -> str:
        return ".".join(exp.to_identifier(part, quoted=True).sql(self.dialect) for part in parts)

    def _texts(self, values: Iterable[str]) -> str:
        return ", ".join(exp.Literal.string(value).sql(self.dialect) for value in values)

    def _required(self, value: str | None, what: str) -> str:
        if not value:
            raise UnreadableSourceError(f"its url names no {what}. Write it as {self.example}")
        return value

    def _require_known_options(self, *known: str) -> None:
        for name in self._options.keys() - set(known):
            raise UnreadableSourceError(f'its url has no option "{name}". {did_you_mean(name, known)}')

    def _timed_out(self) -> UnreadableSourceError:
        return UnreadableSourceError(
            f"a query was stopped after {self._timeout} seconds. Raise the source's timeout_seconds."
        )

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        require(self.dialect, f"Reading {self.title}")
        try:
            with self._connect() as connection:
                yield connection
        except self._driver_errors() as error:
            if self._is_timeout(error):
                raise self._timed_out() from None
            raise UnreadableSourceError(f"cannot be read: {without_secrets(str(error), self._url)}") from None

    def _schema_in_url(self) -> str | None:
        return None

    def _is_dropped(self, connection: Connection, schema: str) -> bool:
        """Whether a schema that shows no tables is known to have none. Most warehouses do not tell."""
        return False

    def _definitions(self, connection: Connection, views: list[Table]) -> dict[tuple[str, str], str]:
        """The SQL of views that `_tables` gave without."""
        return {}

    @abstractmethod
    def _connect(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _driver_errors(self) -> tuple[type[Exception], ...]: ...

    @abstractmethod
    def _is_timeout(self, error: Exception) -> bool: ...

    @abstractmethod
    def _query(self, connection: Connection, sql: str) -> Iterable[Row]: ...

    @abstractmethod
    def _schemas(self, connection: Connection) -> list[str]:
        """All that the user can see, but the system's."""

    @abstractmethod
    def _tables(self, connection: Connection, schemas: list[str]) -> list[Table]: ...

    @abstractmethod
    def _columns(self, connection: Connection, schemas: list[str]) -> Iterable[Field]: ...

    @abstractmethod
    def _key_parts(self, connection: Connection, schemas: list[str]) -> Iterable[KeyPart]: ...

    @abstractmethod
    def _last_change(self, connection: Connection, table: Dataset) -> Change | None: ...

    @abstractmethod
    def _checksum(self, table: Dataset) -> str:
        """An aggregate over the rows of `hashed` that does not depend on their order."""


def _is_view(table: Table) -> bool:
    return table.kind.endswith("view")


def _by_table(fields: Iterable[Field]) -> dict[tuple[str, str], list[Column]]:
    columns = defaultdict(list)
    for field in sorted(fields, key=lambda field: field.position):
        columns[field.schema, field.table].append(field.column)
    return columns


def _keys(parts: Iterable[KeyPart]) -> dict[tuple[str, str], list[Key]]:
    keys: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for (schema, table, kind, _), group in groupby(sorted(set(parts), key=lambda p: p[:5]), lambda p: p[:4]):
        members = list(group)
        columns = tuple(part.column for part in members if part.column)
        if len(columns) == len(members):  # A key over an expression says nothing of its other columns.
            keys[schema, table].append(Key(kind, columns, members[0].references))
    # By content, since a key's name may be made up anew whenever its table is rebuilt.
    for found in keys.values():
        found.sort(key=lambda key: (key.kind, key.columns, key.references or ""))
    return keys
