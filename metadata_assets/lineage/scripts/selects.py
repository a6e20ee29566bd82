"""A query as a statement: its rows go to the caller, into a new table, or into variables."""

from collections.abc import Sequence

from sqlglot import exp

from metadata_assets.lineage.parsing import parse_tokens
from metadata_assets.lineage.positions import renamed
from metadata_assets.lineage.relations import CONSTANT, Column, Relation, Value, record, value_of
from metadata_assets.lineage.scripts.assignments import (
    assign_row,
    compounded,
    lose_track,
    reading_for,
    split_assignment,
)
from metadata_assets.lineage.scripts.object_names import name_length, take_name
from metadata_assets.lineage.scripts.reading import Ctes, Piece, Reading
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import any_of, one_row, variable_key
from metadata_assets.lineage.scripts.writes import fill_new_table

_AFTER_LIST = (
    "FROM",
    "WHERE",
    "GROUP BY",
    "ORDER BY",
    "HAVING",
    "LIMIT",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "FOR",
)
_TABLE_WORDS = ("TEMPORARY", "TEMP", "UNLOGGED", "TABLE")
_ONLY_VARIABLES = ("oracle", "mysql", "teradata", "snowflake", "bigquery")


def select(session: Session, statement: Span, ctes: Ctes = ()) -> None:
    at = statement.find("INTO", "BULK COLLECT INTO")
    if at < len(statement) and statement.word() != "UNPIVOT":
        into = statement[at + 1 :].until(*_AFTER_LIST)
        if at == 1:  # PL/pgSQL's `SELECT INTO a, b x, y FROM …`.
            into = into[: _targets_length(into)]
        _select_into(session, statement, into, (statement[:at], statement[at + 1 + len(into) :]), ctes)
    elif not ("@" in statement.words and _assign_in_list(session, statement)):
        reading = Reading(session, statement, ctes)
        return_rows(reading, reading.query(statement))
        _lose_track_of_inline_assignments(session, statement)


def _targets_length(span: Span) -> int:
    at = int(span.word() == "STRICT")
    while span.word(at := at + name_length(span[at:])) == ",":
        at += 1
    return at


def return_rows(reading: Reading, relation: Relation) -> None:
    session = reading.session
    if session.result is None:
        row = one_row(relation)
        reading.note_references()
        keep_returned(session, value_of(row.items[0]) if len(row.items) == 1 else record(row))
    else:
        relation = renamed(relation, session.result_columns, reading.context)
        session.add_to_columns(session.result, reading.report(session.result, relation))


def output_variables(session: Session) -> Relation:
    """PL/pgSQL returns a row through variables named as its columns."""
    values = session.variables.values
    return Relation(
        [Column(name, values.get(name.text.lower(), CONSTANT)) for name in session.result_columns]
    )


def keep_returned(session: Session, value: Value) -> None:
    """Notes what a scalar function returns, for the statements that call it."""
    returned, key = session.variables.returned, session.routine.rpartition(".")[2].lower()
    if value.inputs and session.result is None:
        returned[key] = any_of([value, returned.get(key, value)])


def _select_into(session: Session, statement: Span, into: Span, query: Sequence[Piece], ctes: Ctes) -> None:
    family = session.rules.family
    is_declared = variable_key(into.after("STRICT"))[0] in session.variables.values or into.word() in (
        "@",
        ":",
    )
    is_plpgsql = family == "postgres" and session.is_procedural
    if into.word() in ("OUTFILE", "DUMPFILE"):
        reading = Reading(session, statement, ctes)
        return_rows(reading, reading.query(*query))
    elif into.word() not in _TABLE_WORDS and (family in _ONLY_VARIABLES or is_plpgsql or is_declared):
        targets = into.after("STRICT").split()
        reading = reading_for(session, statement, targets)
        for entry in ctes:
            reading.offer(entry)
        assign_row(reading, targets, reading.query(*query))
    else:
        table = session.tables.find_new(take_name(into.after(*_TABLE_WORDS), session.rules)[0])
        session.target = table.name
        reading = Reading(session, statement, ctes)
        fill_new_table(reading, table, reading.query(*query))


def _assign_in_list(session: Session, statement: Span) -> bool:
    """Traces T-SQL's `SELECT @a = x, @b = y` and MySQL's `SELECT @a := x`, if the statement is one."""
    listed = statement.cut("SELECT")[1].after("DISTINCT", "ALL")
    if listed.word() == "TOP":
        listed = listed[listed.past(1) :].after("PERCENT", "WITH TIES")
    listed = listed.until(*_AFTER_LIST, "OPTION")
    operator = ":=" if session.rules.family == "mysql" else "="
    entries = listed.split()
    is_assigning = all(entry.word() == "@" and operator in entry[2:4].words for entry in entries)
    if not entries or not is_assigning or session.rules.family not in ("tsql", "mysql", "generic"):
        return False
    sides = [split_assignment(entry) for entry in entries]
    if operator == ":=" and any(_ends_with_alias(session, right) for _, right, _ in sides):
        return False  # MySQL returns the rows as well, and names on the outputs show that they are wanted.
    pieces: list[Piece] = [statement[: listed.start - statement.start]]
    for _, right, _ in sides:
        pieces += ["(", right, ")", ","]
    targets = [left for left, _, _ in sides]
    reading = reading_for(session, statement, targets)
    relation = reading.query(*pieces[:-1], statement[listed.stop - statement.start :])
    columns = [
        Column(column.name, compounded(session, left, column.value)) if is_compound else column
        for column, (left, _, is_compound) in zip(relation.columns, sides, strict=True)
    ]
    assign_row(reading, targets, Relation(columns, relation.rows))
    return True


def _ends_with_alias(session: Session, entry: Span) -> bool:
    return isinstance(parse_tokens(list(entry.tokens), entry.source.sql, session.rules).tree, exp.Alias)


def _lose_track_of_inline_assignments(session: Session, statement: Span) -> None:
    if session.rules.family == "mysql":
        places = [
            at for at, word in enumerate(statement.words) if word == ":=" and statement.word(at - 2) == "@"
        ]
        lose_track(session, [statement[at - 2 : at] for at in places], f"the query at line {statement.line}")
