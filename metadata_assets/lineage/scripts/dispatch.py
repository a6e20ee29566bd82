"""Choosing how to trace one statement by its first word. A word that is in none of these lists is a gap."""

from collections.abc import Callable, Sequence

from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.positions import renamed
from metadata_assets.lineage.relations import Name, Relation
from metadata_assets.lineage.script_tables import RESULT
from metadata_assets.lineage.scripts import alters, cursors
from metadata_assets.lineage.scripts.assignments import assign
from metadata_assets.lineage.scripts.blocks import quoted_sql
from metadata_assets.lineage.scripts.creates import create, without_locks
from metadata_assets.lineage.scripts.declarations import declare, declare_cursor, declare_statement
from metadata_assets.lineage.scripts.inserts import insert, insert_from
from metadata_assets.lineage.scripts.merges import merge
from metadata_assets.lineage.scripts.object_names import column_list, column_name, take_name
from metadata_assets.lineage.scripts.reading import Ctes, Piece, PlainCtes, Reading, Returned
from metadata_assets.lineage.scripts.selects import keep_returned, output_variables, return_rows, select
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import STRING, Span
from metadata_assets.lineage.scripts.updates import delete, update
from metadata_assets.lineage.scripts.variables import variable_key

_NESTABLE_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_CHANGES = (*_NESTABLE_CHANGES, "REPLACE", "UPSERT")
_WITHOUT_LINEAGE = """
    ABORT ADD ANALYZE ANALYSE ASSOCIATE ATTACH AUDIT BACKUP BEGIN BREAK BT BULK CHECK CHECKPOINT CLEAR
    CLOSE CLUSTER COLLECT COMMENT COMMIT COMPUTE DBCC DEALLOCATE DENY DESC DESCRIBE DETACH DIAGNOSTIC
    DISABLE DISCARD ENABLE END ET EXPLAIN FLUSH FSCK GET GOTO GRANT HELP INSTALL INVALIDATE ITERATE KILL
    LEAVE LIST LISTEN LOAD LOCK LS MOVE MSCK NOTIFY NULL OPTIMIZE PRAGMA PREPARE PURGE PUT REASSIGN
    RECONFIGURE REFRESH REINDEX RELEASE REMOVE REPAIR RESET RESIGNAL RESTORE REVERT REVOKE RM ROLLBACK
    SAVE SAVEPOINT SHOW SIGNAL START SUMMARIZE SYSTEM THROW TRUNCATE UNCACHE UNDROP UNLISTEN UNLOCK UNSET
    VACUUM WAITFOR
""".split()  # noqa: SIM905
_SHORT_STATEMENTS = (
    *("BEGIN", "COMMIT", "ROLLBACK", "TRUNCATE", "DROP", "SET", "USE", "DATABASE", "ANALYZE", "COLLECT"),
    *("VACUUM", "REFRESH", "OPTIMIZE", "MSCK", "COMMENT", "END", "BT", "ET"),
)
_ONLY_REFER = ("PRINT", "RAISE", "RAISERROR", "ASSERT", "EXIT", "CONTINUE")


def trace_statement(session: Session, statement: Span) -> bool:
    """False if the statement is of no known kind, and so may be a call."""
    statement = without_locks(statement) if session.rules.family == "teradata" else statement
    statement = statement[1:] if statement.word() == "TABLE" and statement[1:].is_query else statement
    verb = statement.word()
    if _is_assignment(session, statement):
        assign(session, statement)
    elif verb == "REPLACE" and statement[:3].has("VIEW"):
        create(session, statement)
    elif verb in _CHANGES or statement.is_query:
        if returned := _data_statement(session, statement, ()):
            return_rows(Reading(session, statement), returned)
    elif tracer := _TRACERS.get(verb):
        tracer(session, statement)
    elif verb in _ONLY_REFER:
        cursors.note_condition(session, statement)
    elif verb and verb.partition(" ")[0] not in _WITHOUT_LINEAGE and verb != "UPDATE STATISTICS":
        return False
    if verb in _SHORT_STATEMENTS:
        check_is_alone(statement)
    return True


def check_is_alone(statement: Span) -> None:
    """A statement that is barely read must not hide the next behind a missing semicolon."""
    rest = statement[1:]
    holds_another = rest.has(
        "INSERT INTO", "INSERT OVERWRITE", "MERGE INTO", "DELETE FROM", "CREATE", "SELECT"
    )
    if (holds_another or rest.cut("UPDATE")[1].has("SET")) and not rest.has("CURSOR"):
        raise NotTraced(f"the {statement.word()} at line {statement.line} lacks its semicolon")


def _is_assignment(session: Session, statement: Span) -> bool:
    path = variable_key(statement)[1]
    while path.word() in (".", "(", "["):
        path = path[2:] if path.word() == "." else path[path.past(0) :]
    is_plpgsql = session.is_procedural and session.rules.family in ("postgres", "redshift")
    return statement.word() not in ("SET", "SELECT") and (
        path.word() == ":=" or (path.word() == "=" and is_plpgsql)
    )


def _data_statement(session: Session, statement: Span, ctes: Ctes) -> Relation | None:
    """Traces a query or a change, and returns the rows that a change returns."""
    if statement.word() == "WITH" and any(word in _CHANGES for word in statement.words):
        statement, ctes = _take_ctes(session, statement, ctes)
    verb = statement.word()
    if verb in ("INSERT", "REPLACE", "UPSERT"):
        return insert(session, statement, ctes, _with_nested_changes)
    if verb == "UPDATE" and statement.has("ELSE INSERT"):  # Teradata's upsert.
        _data_statement(session, statement.until("ELSE"), ctes)
        return _data_statement(session, statement.cut("ELSE")[1], ctes)
    if change := {"UPDATE": update, "DELETE": delete, "MERGE": merge}.get(verb):
        return change(Reading(session, statement, ctes), statement)
    if verb == "FROM" and statement.has("INSERT"):
        insert_from(session, statement, ctes)
    else:
        select(session, statement, ctes)
    return None


def _take_ctes(session: Session, statement: Span, outer: Ctes) -> tuple[Span, Ctes]:
    """Traces the CTEs that change rows. A query without any is left whole."""
    at = statement.find(*_CHANGES, "SELECT", "FROM", "VALUES", "TABLE")
    body, is_recursive = statement[at:], statement.word(1) == "RECURSIVE"
    ctes = list(outer)
    for entry in statement[1 + is_recursive : at].split():
        head, definition = entry.cut("AS")
        inner = definition.after("NOT", "MATERIALIZED").unwrapped()
        if inner.word() in _CHANGES or (
            inner.word() == "WITH" and inner.has(*_NESTABLE_CHANGES) and not inner.has("FOR")
        ):
            returned = _data_statement(session, inner, ctes) or Relation([])
            names = column_list(head[1:].unwrapped(), session.rules)
            returned = renamed(returned, names, Reading(session, entry).context)
            ctes.append(Returned(column_name(head, session.rules), returned))
        elif head.word() == "XMLNAMESPACES":
            continue
        elif len(ctes) > len(outer) and isinstance(last := ctes[-1], PlainCtes):
            ctes[-1] = PlainCtes(Span(entry.source, last.definitions.start, entry.stop), is_recursive)
        else:
            ctes.append(PlainCtes(entry, is_recursive))
    session.target = ""
    is_plain_query = body.word() not in _CHANGES and not body.has("INSERT")
    if is_plain_query and not any(isinstance(entry, Returned) for entry in ctes[len(outer) :]):
        return statement, outer
    return body, ctes


def _with_nested_changes(reading: Reading, query: Span) -> Sequence[Piece]:
    """T-SQL can insert the rows that another change outputs: `SELECT … FROM (MERGE … OUTPUT …) AS c`."""
    at = query.find("FROM") + 1
    if query.word(at) != "(" or query.word(at + 1) not in _NESTABLE_CHANGES:
        return [query]
    target = reading.session.target
    returned = _data_statement(reading.session, query.inside(at), ()) or Relation([])
    reading.session.target = target
    reading.offer(Returned(Name("$output", "$output"), returned))
    return query[:at], "$output", query[query.past(at) :]


def _set(session: Session, statement: Span) -> None:
    family, body = session.rules.family, statement[1:].after("SESSION", "LOCAL")
    if body.word() in ("SEARCH_PATH", "SCHEMA"):
        alters.set_search_path(session, body[1:].after("=", "TO"))
    elif body.word() in ("CATALOG", "DATABASE") and len(body) == 2:
        alters.use(session, statement)
    elif (
        family == "bigquery" and "dataset_id" in body[:3].text.lower() and body.word(len(body) - 1) == STRING
    ):
        session.tables.default_schema = body.token(len(body) - 1).text
    elif body.cut("=")[1].word() == "CURSOR":
        declare_cursor(session, variable_key(body)[0], body.cut("=")[1])
    elif family != "hive" and (family != "spark" or session.variables.values):
        mark = "$" if family in ("snowflake", "duckdb") else ""
        for entry in body.after("VARIABLE", "VAR").split():
            if entry.has("=", ":=") and not entry.starts("@", "@"):
                is_variable = (
                    mark or entry.word() in ("@", "(") or variable_key(entry)[0] in session.variables.values
                )
                if is_variable or entry.holds_query:
                    assign(session, entry, mark)


def _return(session: Session, statement: Span) -> None:
    body = statement[1:]
    if body.starts("QUERY", "EXECUTE"):
        raise NotTraced(f"the dynamic SQL at line {statement.line} is not traced")
    is_row = body.word() in ("TABLE", "NEXT", "ROW")
    body = body.after("QUERY", "TABLE", "NEXT", "ROW")
    reading = Reading(session, statement)
    if is_row and not body:
        return_rows(reading, output_variables(session))
    elif body.is_query and (is_row or session.result not in (None, RESULT) or statement.word(1) == "QUERY"):
        if returned := _data_statement(session, body, ()):
            return_rows(reading, returned)
    elif statement.word(1) == "QUERY" and (returned := _data_statement(session, body, ())):
        return_rows(reading, returned)
    elif session.variables.may_carry_data(body):
        value = reading.value(body)
        if is_row and value.fields:
            return_rows(reading, value.fields())
        elif is_row:
            return_rows(reading, reading.row(body))
        else:
            reading.note_references()
            keep_returned(session, value)


def _perform(session: Session, statement: Span) -> None:
    reading = Reading(session, statement)
    reading.query("SELECT", statement[1:])
    reading.note_references()


def _export(session: Session, statement: Span) -> None:
    """COPY, UNLOAD and EXPORT. Rows sent to a file go to the result; rows loaded from one have no source."""
    body = statement[1:]
    if statement.word() == "EXPORT":
        query = body.cut("AS")[1]
    elif body.word() == "INTO":
        query = (
            body.cut("FROM")[1] if body.word(1) in ("@", STRING) or body.word(1).startswith("@") else body[:0]
        )
    else:
        query = body if body.has("TO") and not body.has("FROM") else body[:0]
    if query.word() == "(" and query.word(1) == STRING:
        select(session, quoted_sql(query[1:], session.rules))
    elif query.is_query:
        select(session, query[: query.past(0)] if query.word() == "(" else query)
    elif query:
        rest = take_name(query, session.rules)[1]
        reading = Reading(session, statement)
        listed: Piece = rest.inside() if rest.word() == "(" else "*"
        return_rows(reading, reading.query("SELECT", listed, "FROM", query[: len(query) - len(rest)]))


def _cache(session: Session, statement: Span) -> None:
    """Spark's `CACHE TABLE t AS SELECT …` makes a temporary view."""
    if statement.has("TABLE") and statement.holds_query:
        create(session, statement)


_TRACERS: dict[str, Callable[[Session, Span], None]] = {
    "CREATE": create,
    "CT": create,
    "CACHE": _cache,
    "ALTER": alters.alter,
    "RENAME": alters.rename,
    "EXCHANGE": alters.rename,
    "DROP": alters.drop,
    "USE": alters.use,
    "DATABASE": alters.use,
    "SET": _set,
    "DECLARE": declare_statement,
    "LET": lambda session, statement: declare(session, statement[1:]),
    "OPEN": cursors.open_cursor,
    "FETCH": cursors.fetch,
    "RETURN": _return,
    "PIPE": _return,
    "PERFORM": _perform,
    **dict.fromkeys(("COPY", "UNLOAD", "EXPORT"), _export),
}
