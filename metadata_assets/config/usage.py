"""What `assay.yaml` may say about a source's queries."""

from typing import Self

from pydantic import model_validator

from metadata_assets.config.section import Days, Section, Text, mistake


class LogColumns(Section):
    """The names of a query log's columns, where they are not a known warehouse's."""

    sql: Text | None = None
    id: Text | None = None
    time: Text | None = None
    user: Text | None = None
    session: Text | None = None
    database: Text | None = None
    schema_name: Text | None = None
    status: Text | None = None
    error: Text | None = None
    calls: Text | None = None


class LogSettings(Section):
    """How queries are read, wherever they come from."""

    columns: LogColumns = LogColumns()
    dialect: Text | None = None
    default_database: Text | None = None
    default_schema: Text | None = None
    ignore_users: tuple[Text, ...] = ()
    keep_days: Days = 100


class UsageSettings(LogSettings):
    pg_stat_statements: bool = False
    logs: tuple[Text, ...] | Text = ()

    @model_validator(mode="after")
    def _has_something_to_read(self) -> Self:
        if not self.pg_stat_statements and not self.logs:
            raise mistake("names nothing to read. Add `pg_stat_statements: true` or `logs: FOLDER`")
        return self
