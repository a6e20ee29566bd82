"""One BigQuery project, through Google's client.

The views of a whole region need a role on the project, and keys have none. So the views of each dataset
are read, many datasets in one query. Rows and times come from the tables' own API, which is not billed.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
from metadata_assets.store.hashing import hash_value

if TYPE_CHECKING:
    from google.cloud import bigquery

_KINDS = {"VIEW": "view", "MATERIALIZED VIEW": "materialized_view", "EXTERNAL": "external_table"}
_DATASETS_A_QUERY = 50
_SCOPES = ["https://www.googleapis.com/auth/bigquery", "https://www.googleapis.com/auth/drive.readonly"]

_TABLES = """
    select t.table_schema, t.table_name, t.table_type, o.option_value,
        if(t.table_type = 'MATERIALIZED VIEW', t.ddl, v.view_definition)
    from {0}.TABLES as t
    left join {0}.VIEWS as v on v.table_name = t.table_name
    left join {0}.TABLE_OPTIONS as o on o.table_name = t.table_name and o.option_name = 'description'
"""
_COLUMNS = """
    select c.table_schema, c.table_name, c.ordinal_position, c.column_name, c.data_type, c.is_nullable,
        p.description
    from {0}.COLUMNS as c
    left join {0}.COLUMN_FIELD_PATHS as p on p.table_name = c.table_name and p.field_path = c.column_name
    where c.is_hidden = 'NO'
"""
_KEYS = """
    select distinct k.table_schema, k.table_name, c.constraint_type, k.constraint_name, k.ordinal_position,
        k.column_name, u.table_name
    from {0}.KEY_COLUMN_USAGE as k
    join {0}.TABLE_CONSTRAINTS as c on c.constraint_name = k.constraint_name and c.table_name = k.table_name
    left join {0}.CONSTRAINT_COLUMN_USAGE as u
        on u.constraint_name = k.constraint_name and c.constraint_type = 'FOREIGN KEY'
"""


@dataclass
class Connection:
    client: "bigquery.Client"
    project: str
    patience: dict[str, Any]
    """The time-out and retries of a request."""

    @cached_property
    def locations(self) -> dict[str, str | None]:
        listed = self.client.list_datasets(self.project, **self.patience)
        # The list has each dataset's location, but the client gives it no name.
        return {item.dataset_id: item._properties.get("location") for item in listed}

    def table(self, table: Dataset) -> "bigquery.Table":
        return self.client.get_table(".".join((self.project, *table.location)), **self.patience)


class BigQueryReader(WarehouseReader[Connection]):
    title, dialect = "BigQuery", "bigquery"
    example = "bigquery://project?credentials_path=key.json"

    def naming(self) -> Naming:
        return Naming("bigquery", self._required(self._url.host, "project"), None, self.dialect)

    def _schema_in_url(self) -> str | None:
        return self._url.database

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        from google.cloud import bigquery

        self._require_known_options(
            "credentials_path", "billing_project_id", "maximum_bytes_billed", "api_endpoint"
        )
        project, most_bytes = self.naming().database or "", self._options.get("maximum_bytes_billed")
        settings = bigquery.QueryJobConfig(
            labels={"application": "assay"}, job_timeout_ms=self._timeout * 1000
        )
        if most_bytes is not None:
            if not most_bytes.isdecimal():
                raise UnreadableSourceError("maximum_bytes_billed in its url must be a whole number.")
            settings.maximum_bytes_billed = int(most_bytes)
        client = bigquery.Client(
            self._options.get("billing_project_id", project),
            self._credentials(),
            default_query_job_config=settings,
            client_options={"api_endpoint": self._options.get("api_endpoint")},
        )
        retry = bigquery.DEFAULT_RETRY.with_timeout(min(CONNECT_SECONDS, self._timeout))
        with closing(client):
            yield Connection(client, project, {"retry": retry, "timeout": REQUEST_SECONDS})

    def _credentials(self) -> Any:
        """`None` leaves it to Google's Application Default Credentials."""
        from google.oauth2 import credentials, service_account

        if self._url.password:
            return credentials.Credentials(self._url.password)  # type: ignore[no-untyped-call]
        if not (name := self._options.get("credentials_path")):
            return None
        path = self._resolve(name)
        try:
            return service_account.Credentials.from_service_account_file(  # type: ignore[no-untyped-call]
                str(path), scopes=_SCOPES
            )
        except (OSError, ValueError, AttributeError, TypeError) as error:
            # Neither the path nor the parser's words: either may be the key itself.
            reason = error.strerror if isinstance(error, OSError) else "It holds something else"
            raise UnreadableSourceError(
                f"credentials_path must name a service account's key file, in JSON. {reason}."
            ) from None

    def _driver_errors(self) -> tuple[type[Exception], ...]:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        return GoogleAPIError, GoogleAuthError, OSError, ValueError  # The last is for a malformed name.

    def _is_timeout(self, error: Exception) -> bool:
        return isinstance(error, TimeoutError) or "Job timed out" in str(error)

    def _query(self, connection: Connection, sql: str) -> Iterator[Row]:
        rows = connection.client.query_and_wait(
            sql,
            api_timeout=REQUEST_SECONDS,
            wait_timeout=self._timeout + CONNECT_SECONDS,
            retry=connection.patience["retry"],
            job_retry=None,  # type: ignore[arg-type]
        )
        return map(tuple, rows)

    def _listed(self, connection: Connection, query: str, schemas: list[str]) -> Iterator[Row]:
        by_location = defaultdict(list)  # One query cannot read two locations.
        for schema in schemas:
            views = f"{self._quoted(connection.project, schema)}.INFORMATION_SCHEMA"
            by_location[connection.locations[schema] or schema].append(query.format(views))
        for queries in by_location.values():
            for start in range(0, len(queries), _DATASETS_A_QUERY):
                yield from self._query(
                    connection, "union all".join(queries[start : start + _DATASETS_A_QUERY])
                )

    def _schemas(self, connection: Connection) -> list[str]:
        return list(connection.locations)

    def _is_dropped(self, connection: Connection, schema: str) -> bool:
        from google.api_core.exceptions import Forbidden, NotFound

        try:
            tables = connection.client.list_tables(f"{connection.project}.{schema}", **connection.patience)
            return next(iter(tables), None) is None
        except (Forbidden, NotFound) as error:
            return isinstance(error, NotFound)

    def _tables(self, connection: Connection, schemas: list[str]) -> list[Table]:
        return [
            Table(schema, name, _KINDS.get(kind, "table"), description and _unquoted(description), sql)
            for schema, name, kind, description, sql in self._listed(connection, _TABLES, schemas)
        ]

    def _columns(self, connection: Connection, schemas: list[str]) -> Iterator[Field]:
        for schema, table, position, name, kind, nullable, comment in self._listed(
            connection, _COLUMNS, schemas
        ):
            yield Field(schema, table, position, Column(name, kind, nullable == "YES", comment or None))

    def _key_parts(self, connection: Connection, schemas: list[str]) -> Iterator[KeyPart]:
        for schema, table, kind, *rest in self._listed(connection, _KEYS, schemas):
            yield KeyPart(schema, table, KEY_KINDS[kind], *rest)

    def _last_change(self, connection: Connection, table: Dataset) -> Change | None:
        found = connection.table(table)
        # Streamed rows can be read before they move the table's time.
        if found.streaming_buffer or not found.modified:
            return None
        return Change(found.modified, f"{found.modified.isoformat()} {found.num_rows}")

    def data_fingerprint(self, table: Dataset) -> str:
        """A table goes by its time and number of rows, since a hash would be billed as a full scan."""
        if table.kind != "table":
            return super().data_fingerprint(table)
        with self._connected() as connection:
            found = connection.table(table)
        streamed = found.streaming_buffer
        waiting = streamed and (streamed.estimated_rows, streamed.oldest_entry_time)
        return hash_value(str((found.modified, found.num_rows, waiting)))

    def _checksum(self, table: Dataset) -> str:
        return "sum(cast(farm_fingerprint(to_json_string(hashed)) as bignumeric))"

    def _rows(self, connection: Connection, table: Dataset, limit: int | None) -> Iterable[Row]:
        if table.kind != "table":
            return super()._rows(connection, table, limit)
        found = connection.table(table)
        names = [column.name for column in table.columns]
        if missing := set(names) - {field.name for field in found.schema}:
            raise UnreadableSourceError(
                f"{table.label} has no column {min(missing)} any more. Harvest it again."
            )
        rows = connection.client.list_rows(found, max_results=limit, **connection.patience)
        return ([row[name] for name in names] for row in rows)


def _unquoted(option: str) -> str:
    """An option's value is written as a literal, whose escapes are also Python's."""
    try:
        return str(ast.literal_eval(option)) if re.fullmatch(r'(?s)".*"', option) else option
    except (SyntaxError, ValueError):
        return option[1:-1]
