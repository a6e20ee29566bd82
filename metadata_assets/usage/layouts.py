"""The columns of each warehouse's query log, and how a row of them becomes an entry."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from metadata_assets.config.usage import LogColumns
from metadata_assets.usage import gaps
from metadata_assets.usage.entries import Entry

Row = Mapping[str, Any]
"""By `plain` name."""

STRUCTS = ("destination_table", "default_dataset", "session_info")
"""BigQuery's columns whose fields are read."""

_NULLS = ("", "NULL", "null", "NaN", "\\N")
_SUCCESSES = {"success", "succeeded", "successful", "finished", "done", "completed", "complete", "ok", "true"}
_NO_ERRORS = ("", "0", "false", "none", "{}")
_HIDDEN = re.compile(r"(?i)<(insufficient privilege|redacted)>")
_DIGEST_LIST = re.compile(r"(?<=\()\.\.\.(?=\))|, \.\.\.(?= ?\S)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_LINE_BREAKS = {"n": "\n", "r": "\r", "t": "\t"}
_CONNECTED_TO = re.compile(r" on (\S*)(?: using .*)?$")
_EXECUTE = re.compile(r"(?i)execute\s+(?!immediate\b)")
_USE = re.compile(r"(?i)\s*use\s+`?([^`\s;]+)`?[\s;]*")


class BadRowError(ValueError):
    """Says what is wrong with a row, and quotes none of it."""


@dataclass(frozen=True)
class Layout:
    name: str
    dialect: str | None
    signs: str
    """The columns by which it is recognised."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For each meaning, the columns that may have it, the best first."""
    longest_sql: int | None = None


_GENERAL_LOG = Layout(
    "MySQL's general_log",
    "mysql",
    "argument command_type",
    {"sql": "argument", "time": "event_time", "user": "user_host", "session": "thread_id"},
)
_DIGESTS = Layout(
    "MySQL's statement digests",
    "mysql",
    "digest_text count_star",
    {"sql": "digest_text", "calls": "count_star", "time": "last_seen", "since": "first_seen"}
    | {"schema_name": "schema_name", "failures": "sum_errors"},
)
_BIGQUERY = Layout(
    "BigQuery's JOBS",
    "bigquery",
    "query user_email",
    {"sql": "query", "id": "job_id", "time": "creation_time start_time", "user": "user_email"}
    | {"database": "default_dataset_project_id project_id", "schema_name": "default_dataset_dataset_id"}
    | {"status": "state", "error": "error_result_reason error_result"}
    | {"session": "session_info_session_id parent_job_id"},
)
_REDSHIFT = {"user": "username usename user_name user_id userid", "database": "database_name database"}
_SYS_QUERY_HISTORY = Layout(
    "Redshift's SYS_QUERY_HISTORY",
    "redshift",
    "query_text user_id status",
    {"sql": "query_text", "id": "query_id", "time": "start_time", "session": "session_id", "status": "status"}
    | _REDSHIFT,
    4_000,
)
PG_STAT_STATEMENTS = Layout(
    "pg_stat_statements",
    "postgres",
    "query calls",
    {"sql": "query", "calls": "calls", "user": "rolname usename userid", "database": "datname"}
    | {"since": "stats_since stats_reset"},
)
LAYOUTS = (
    # It has the signs of the next and of Snowflake's too, in whose dialects "a text" would be a name.
    Layout(
        "Databricks' Query History API",
        "databricks",
        "query_text query_start_time_ms",
        {"sql": "query_text", "id": "query_id", "time": "query_start_time_ms", "user": "user_name user_id"}
        | {"session": "session_id", "status": "status"},
    ),
    _SYS_QUERY_HISTORY,
    Layout(
        "Redshift's STL_QUERY",
        "redshift",
        "querytxt",
        {"sql": "querytxt", "id": "query", "time": "starttime", "session": "pid", "error": "aborted"}
        | _REDSHIFT,
        4_000,
    ),
    Layout(
        "Snowflake's QUERY_HISTORY",
        "snowflake",
        "query_text user_name",
        {"sql": "query_text", "id": "query_id", "time": "start_time end_time", "user": "user_name"}
        | {"session": "session_id", "database": "database_name", "schema_name": "schema_name"}
        | {"status": "execution_status", "error": "error_code"},
        100_000,
    ),
    _BIGQUERY,
    Layout(
        "Databricks' system.query.history",
        "databricks",
        "statement_text executed_by",
        {"sql": "statement_text", "id": "statement_id", "time": "start_time", "user": "executed_by"}
        | {"session": "session_id", "status": "execution_status"},
    ),
    _GENERAL_LOG,
    _DIGESTS,
    PG_STAT_STATEMENTS,
)
_OTHER = Layout(
    "a log with its own columns",
    None,
    "",
    {meaning: meaning for meaning in LogColumns.model_fields} | {"schema_name": "schema_name schema"},
)


def plain(name: str) -> str:
    """`QUERY_TEXT`, `Query Text` and `query.text` are one name."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def recognise(names: Collection[str], given: LogColumns) -> Layout | None:
    """The mapping of the settings comes on top of a known layout, or stands alone."""
    own = {meaning: plain(name) for meaning, name in given if name}
    if not all(name in names for name in own.values()):
        return None
    layout = next((known for known in LAYOUTS if set(known.signs.split()) <= set(names)), _OTHER)
    return layout if layout is not _OTHER or own.get("sql", "sql") in names else None


class RowReader:
    """Takes one log's rows in order, since MySQL tells a session's database only when it changes."""

    def __init__(self, layout: Layout, given: LogColumns) -> None:
        self.layout = layout
        self._columns = {meaning: names.split() for meaning, names in layout.columns.items()}
        self._columns |= {meaning: [plain(name)] for meaning, name in given if name}
        self._databases: dict[str, str] = {}

    @property
    def wanted(self) -> set[str]:
        """The columns that are worth reading."""
        further = {"command_type", "statement_type", *STRUCTS}
        further |= {f"destination_table_{part}_id" for part in ("project", "dataset", "table")}
        return {name for names in self._columns.values() for name in names} | further

    def entry(self, row: Row) -> Entry | None:
        """`None` for a row that is no query."""
        values = {
            meaning: text
            for meaning, names in self._columns.items()
            for name in reversed(names)
            if (text := _text(row.get(name)))
        }
        get = values.get
        entry = Entry(
            get("sql", ""), get("id", ""), _moment(get("time")), get("user", ""), get("session", "")
        )
        entry.database, entry.schema = get("database"), get("schema_name")
        if get("error", "").casefold() not in _NO_ERRORS:
            entry.has_succeeded = False
        elif status := get("status"):
            entry.has_succeeded = status.casefold() in _SUCCESSES
        if "calls" in values:
            entry.calls = _number(values["calls"]) - _number(get("failures", "0"))
            entry.counted_since, entry.has_succeeded = get("since", ""), entry.has_succeeded is not False
        if self.layout is _GENERAL_LOG and not self._follow_session(entry, _text(row.get("command_type"))):
            return None
        if self.layout is _BIGQUERY and not _mend_job(entry, row):
            return None
        if not entry.sql or _HIDDEN.fullmatch(entry.sql):
            entry.sql, entry.gap = "", gaps.HIDDEN
        elif self.layout.longest_sql and len(entry.sql.encode()) >= self.layout.longest_sql - 1:
            entry.gap = gaps.CUT_OFF
        if self.layout is _DIGESTS:
            entry.gap = gaps.CUT_OFF if entry.sql.endswith("...") else entry.gap
            entry.sql = _DIGEST_LIST.sub(lambda found: "?" if found[0] == "..." else "", entry.sql)
        elif self.layout is _SYS_QUERY_HISTORY and "\n" not in entry.sql:
            entry.sql = _ESCAPE.sub(lambda found: _LINE_BREAKS.get(found[1], found[0]), entry.sql)
        return entry

    def _follow_session(self, entry: Entry, command: str) -> bool:
        if re.fullmatch(r"0x(?:[\dA-Fa-f]{2})+", entry.sql):  # MySQL 8 keeps it as a blob.
            entry.sql = _text(bytes.fromhex(entry.sql[2:]))
        if command == "Init DB":
            self._databases[entry.session] = entry.sql
        elif found := (_CONNECTED_TO.search if command == "Connect" else _USE.fullmatch)(entry.sql):
            self._databases[entry.session] = found[1]
        elif command == "Quit":
            self._databases.pop(entry.session, None)
        entry.schema = entry.schema or self._databases.get(entry.session) or None
        account = re.match(r"([^\[@]*)(?:\[([^\]]*)\])?", entry.user)
        entry.user = (account[1].strip() or account[2] or "") if account else ""
        # The statement that `EXECUTE name` runs follows in a row of its own.
        return command == "Execute" or (command == "Query" and not _EXECUTE.match(entry.sql))


def unescaped(text: str) -> str:
    """A value as `mysql --batch` prints it."""
    return _ESCAPE.sub(lambda found: (_LINE_BREAKS | {"\\": "\\"}).get(found[1], found[0]), text)


def _mend_job(entry: Entry, row: Row) -> bool:
    """A script's statements are jobs of their own, and a load has no SQL."""
    kind = _text(row.get("statement_type"))
    table = [_text(row.get(f"destination_table_{part}_id")) for part in ("project", "dataset", "table")]
    # Results that nobody asked to keep go to a dataset whose name starts with an underscore.
    if kind == "SELECT" and all(table) and not table[1].startswith("_"):
        entry.destination = ".".join(table).partition("$")[0]
    return kind != "SCRIPT" and bool(entry.sql)


def _text(value: object) -> str:
    if value is None or value != value:  # Not a number, which is how pandas writes a null.
        return ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # JSON can spell half a character.
    text = text.replace("\x00", "").strip()
    if text.endswith(".0") and text[:-2].isdigit():
        return text[:-2]
    return "" if text in _NULLS else text


def _number(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text):
        raise BadRowError("its count of calls is not a whole number. Write digits only")
    return int(text)


def _moment(text: str | None) -> datetime | None:
    if not text:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if re.fullmatch(r"\d{9,}(\.\d*)?|\d\.\d+[eE]\+?\d+", text):
            seconds = float(text)
            while 1e11 < seconds < 1e20:  # Milliseconds, microseconds or nanoseconds.
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        moment = datetime.fromisoformat(re.sub(r" ?(?:UTC|GMT|Z)$| (?=[+-]\d\d:?\d*$)", "", text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise BadRowError("its time cannot be read. Write it as 2026-03-01T09:30:00Z")
