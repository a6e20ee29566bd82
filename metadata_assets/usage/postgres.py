"""Reads the running counts of PostgreSQL's pg_stat_statements."""

import sqlalchemy as sa

from metadata_assets.config.usage import LogColumns
from metadata_assets.errors import InputError
from metadata_assets.harvest.database import postgres_engine
from metadata_assets.store.own_queries import marking
from metadata_assets.store.urls import without_secrets
from metadata_assets.usage.entries import Entry
from metadata_assets.usage.layouts import PG_STAT_STATEMENTS, RowReader

_STATEMENT_SECONDS = 600
_NOT_LOADED = "55000"
_PRELOAD = "Add pg_stat_statements to shared_preload_libraries and restart the server"
_SCHEMA = "select extnamespace::regnamespace::text from pg_extension where extname = 'pg_stat_statements'"
# Through JSON, since older versions lack `stats_since`. Not `queryid`, which may be a hash of literals.
_STATEMENTS = """
    select s.query, s.calls, coalesce(r.rolname, s.userid::text) as rolname, d.datname,
        coalesce(to_jsonb(s) ->> 'stats_since', {reset}) as stats_since
    from {schema}.pg_stat_statements s
    join pg_database d on d.oid = s.dbid and d.datname = current_database()
    left join pg_roles r on r.oid = s.userid
"""


def read_statements(url: sa.URL, timeout_seconds: int | None) -> list[Entry]:
    """Those of the URL's database. The server keeps a few thousand at most."""
    try:
        with marking(postgres_engine(url)).connect() as connection:
            seconds = timeout_seconds or _STATEMENT_SECONDS
            connection.exec_driver_sql(f"set local statement_timeout = {seconds * 1000}")
            # A time is compared as text with the last reading's.
            connection.exec_driver_sql("set timezone = 'UTC'")
            if not (schema := connection.exec_driver_sql(_SCHEMA).scalar()):
                raise InputError(
                    f"its database lacks the extension pg_stat_statements. {_PRELOAD}, "
                    "then run `CREATE EXTENSION pg_stat_statements` there."
                )
            info = f"{schema}.pg_stat_statements_info"
            has_info = connection.scalar(sa.select(sa.func.to_regclass(info)))
            reset = f"(select extract(epoch from stats_reset)::text from {info})" if has_info else "''"
            query = _STATEMENTS.format(schema=schema, reset=reset).replace("%", "%%")
            rows = connection.exec_driver_sql(query).mappings().all()
    except sa.exc.SQLAlchemyError as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "pgcode", None) == _NOT_LOADED:
            raise InputError(f"its server has not loaded pg_stat_statements. {_PRELOAD}.") from None
        raise InputError(f"pg_stat_statements cannot be read: {without_secrets(str(cause), url)}") from None
    except UnicodeError:
        raise InputError(
            "pg_stat_statements holds a text that is not in the database's encoding. "
            "Run `SELECT pg_stat_statements_reset()`."
        ) from None
    reader = RowReader(PG_STAT_STATEMENTS, LogColumns())
    return [entry for row in rows if (entry := reader.entry(dict(row)))]
