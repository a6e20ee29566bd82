"""One catalog of Databricks' Unity Catalog, through a SQL warehouse and the SDK's statement API."""

import base64
import json
import re
import time
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, TypeAlias

from metadata_assets.catalog.facts import Column, Dataset
from metadata_assets.harvest.reader import Naming, UnreadableSourceError
from metadata_assets.harvest.warehouses.base import (
    CONNECT_SECONDS,
    KEY_KINDS,
    REQUEST_SECONDS,
    Change,
    Field,
    KeyPart,
    Row,
    Table,
    WarehouseReader,
)

if TYPE_CHECKING:
    from databricks.sdk.service.sql import ExternalLink, StatementExecutionAPI, StatementResponse

Connection: TypeAlias = "StatementExecutionAPI"

_KINDS = {
    "VIEW": "view",
    "METRIC_VIEW": "view",
    "MATERIALIZED_VIEW": "materialized_view",
    "FOREIGN": "external_table",
}
# The information schema lists what a materialized view or streaming table is kept in as ordinary tables.
_INTERNAL = re.compile(r"__materialization_mat_.*|event_log_[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}")
_POLL_SECONDS = 0.5

_TABLES = """
    select t.table_schema, t.table_name, t.table_type, t.comment, v.view_definition
    from {views}.tables as t
    left join {views}.views as v on v.table_schema = t.table_schema and v.table_name = t.table_name
    where t.table_schema in ({schemas})
"""
_COLUMNS = """
    select table_schema, table_name, ordinal_position, column_name, full_data_type, is_nullable, comment
    from {views}.columns where table_schema in ({schemas})
"""
_KEYS = """
    select distinct k.table_schema, k.table_name, c.constraint_type, k.constraint_name, k.ordinal_position,
        k.column_name, u.table_name
    from {views}.key_column_usage as k
    join {views}.table_constraints as c
        on c.constraint_schema = k.constraint_schema and c.constraint_name = k.constraint_name
    left join {views}.constraint_column_usage as u
        on u.constraint_schema = k.constraint_schema and u.constraint_name = k.constraint_name
        and c.constraint_type = 'FOREIGN KEY'
    where k.table_schema in ({schemas})
"""


class StatementError(OSError):
    """A statement that failed, or whose answer is not whole. The SDK's own errors are of this class too."""


class DatabricksReader(WarehouseReader[Connection]):
    title, dialect = "Databricks", "databricks"
    example = "databricks://token:${TOKEN}@host?http_path=/sql/1.0/warehouses/ID&catalog=NAME"
    ignores_case = True

    def naming(self) -> Naming:
        catalog = self._required(self._options.get("catalog") or self._url.database, "catalog")
        host = self._required(self._url.host, "host")
        return Naming(f"databricks://{host}", catalog.lower(), "default", self.dialect)

    def _schema_in_url(self) -> str | None:
        return self._options.get("schema")

    @property
    def _warehouse(self) -> str:
        found = re.search(r"/(?:warehouses|endpoints)/(\w+)", self._options.get("http_path", ""))
        return found[1] if found else ""

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        self._require_known_options("http_path", "catalog", "schema", "protocol")
        url, secret = self._url, self._required(self._url.password, "token")
        protocol = self._options.get("protocol", "https")
        if protocol != "https" and (protocol, url.host) not in (("http", "localhost"), ("http", "127.0.0.1")):
            raise UnreadableSourceError("its token may travel only by https. Take `protocol` out of its url.")
        self._required(self._warehouse, "SQL warehouse")

        from databricks.sdk import credentials_provider
        from databricks.sdk.core import ApiClient, Config
        from databricks.sdk.service.sql import StatementExecutionAPI

        # One way in, by name: the SDK's own chain would go on to try other programs and metadata services.
        login: dict[str, Any] = (
            {"auth_type": "pat", "credentials_strategy": credentials_provider.pat_auth, "token": secret}
            if url.username in ("token", "", None)
            else {
                "auth_type": "oauth-m2m",
                "credentials_strategy": credentials_provider.oauth_service_principal,
                "client_id": url.username,
                "client_secret": secret,
            }
        )
        config = Config(
            host=f"{protocol}://{url.host}{f':{url.port}' if url.port else ''}",
            http_timeout_seconds=REQUEST_SECONDS,
            retry_timeout_seconds=min(CONNECT_SECONDS, self._timeout),
            **login,
        )
        try:
            yield StatementExecutionAPI(ApiClient(config))  # type: ignore[no-untyped-call]
        except TimeoutError as error:  # The SDK's words leave out who did not answer, and why.
            raise StatementError(f"{url.host} does not answer. {error.__cause__ or error}") from None

    def _driver_errors(self) -> tuple[type[Exception], ...]:
        return OSError, ValueError  # The second is what the SDK raises for a refused login.

    def _is_timeout(self, error: Exception) -> bool:
        return False  # `_finished` keeps the time.

    def _query(self, connection: Connection, sql: str) -> Iterator[Row]:
        return self._fetched(connection, self._finished(connection, sql, is_large=False))

    def _rows(self, connection: Connection, table: Dataset, limit: int | None) -> Iterable[Row]:
        response = self._finished(connection, self._select(table, limit), is_large=limit is None)
        is_binary = [(column.type or "").lower() == "binary" for column in table.columns]
        for row in self._fetched(connection, response):
            yield [
                base64.b64decode(v) if b and v is not None else v for v, b in zip(row, is_binary, strict=True)
            ]

    def _finished(self, connection: Connection, sql: str, *, is_large: bool) -> "StatementResponse":
        """An answer over 25 MiB can come only through links to the workspace's storage."""
        from databricks.sdk.service.sql import Disposition, Format, StatementState

        deadline = time.monotonic() + self._timeout
        response = connection.execute_statement(
            sql,
            self._warehouse,
            disposition=Disposition.EXTERNAL_LINKS if is_large else Disposition.INLINE,
            format=Format.JSON_ARRAY,
            wait_timeout="10s",
        )
        while response.status and response.status.state in (StatementState.PENDING, StatementState.RUNNING):
            if time.monotonic() > deadline:
                connection.cancel_execution(response.statement_id or "")
                raise self._timed_out()
            time.sleep(_POLL_SECONDS)
            response = connection.get_statement(response.statement_id or "")
        if not response.status or response.status.state != StatementState.SUCCEEDED:
            error = response.status and response.status.error
            raise StatementError(error.message if error else "Databricks did not finish a statement.")
        return response

    def _fetched(self, connection: Connection, response: "StatementResponse") -> Iterator[Row]:
        manifest, chunk, count = response.manifest, response.result, 0
        while chunk:
            links = chunk.external_links or []
            rows = chunk.data_array or [row for link in links for row in _downloaded(link)]
            count += len(rows)
            yield from rows
            following = links[-1].next_chunk_index if links else chunk.next_chunk_index
            if following is None:
                break
            chunk = connection.get_statement_result_chunk_n(response.statement_id or "", following)
        if not manifest or manifest.truncated or manifest.total_row_count not in (None, count):
            raise StatementError("Databricks sent only a part of an answer.")

    def _listed(self, connection: Connection, query: str, schemas: list[str]) -> Iterator[Row]:
        views = f"{self._quoted(self.naming().database or '')}.information_schema"
        return self._query(connection, query.format(views=views, schemas=self._texts(schemas)))

    def _schemas(self, connection: Connection) -> list[str]:
        rows = self._listed(connection, "select schema_name from {views}.schemata", [])
        return [name for (name,) in rows if name != "information_schema"]

    def _tables(self, connection: Connection, schemas: list[str]) -> list[Table]:
        return [
            Table(schema, name, _KINDS.get(kind, "table"), comment, sql)
            for schema, name, kind, comment, sql in self._listed(connection, _TABLES, schemas)
            if not _INTERNAL.fullmatch(name)
        ]

    def _columns(self, connection: Connection, schemas: list[str]) -> Iterator[Field]:
        for schema, table, position, name, kind, nullable, comment in self._listed(
            connection, _COLUMNS, schemas
        ):
            yield Field(schema, table, int(position), Column(name, kind, nullable == "YES", comment or None))

    def _key_parts(self, connection: Connection, schemas: list[str]) -> Iterator[KeyPart]:
        for schema, table, kind, name, position, column, parent in self._listed(connection, _KEYS, schemas):
            if kind in KEY_KINDS:
                yield KeyPart(schema, table, KEY_KINDS[kind], name, int(position), column, parent)

    def _last_change(self, connection: Connection, table: Dataset) -> Change | None:
        """The information schema dates only a table's definition. A Delta table's log dates its rows."""
        try:
            response = self._finished(
                connection, f"describe history {self._relation(table)} limit 1", is_large=False
            )
        except StatementError:  # Not Delta. Its rows are hashed instead, where any other fault shows again.
            return None
        for version, at, *_ in self._fetched(connection, response):
            moment = datetime.fromisoformat(at)
            return Change(moment if moment.tzinfo else moment.replace(tzinfo=UTC), f"{at} {version}")
        return None

    def _checksum(self, table: Dataset) -> str:
        # As JSON, since a hash of the columns refuses maps and skips nulls.
        cells = ", ".join(self._quoted_columns(table))
        return f"sum(cast(xxhash64(to_json(struct({cells}))) as decimal(38, 0)))"


def _downloaded(link: "ExternalLink") -> list[list[str]]:
    """The link is signed, so it is a secret, and the workspace's token must not go with it."""
    try:
        request = urllib.request.Request(link.external_link or "", headers=link.http_headers or {})
        with urllib.request.urlopen(request, timeout=REQUEST_SECONDS) as answer:
            rows: list[list[str]] = json.load(answer)
    except (OSError, ValueError, HTTPException) as error:
        reason = getattr(error, "reason", type(error).__name__)
        raise StatementError(f"rows could not be fetched from the workspace's storage ({reason}).") from None
    return rows
