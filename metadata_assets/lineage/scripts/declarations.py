"""Declarations of variables, parameters, record types, cursors and table variables."""

from collections.abc import Sequence

from metadata_assets.lineage.relations import CONSTANT, Name, Value
from metadata_assets.lineage.script_tables import Layout
from metadata_assets.lineage.scripts.assignments import assign_row, reading_for
from metadata_assets.lineage.scripts.column_definitions import declared_layout, read_definitions
from metadata_assets.lineage.scripts.object_names import column_name, name_length, take_name
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import Cursor, any_of, variable_key

_SHAPED_BY_QUERY = ("RECORD", "RESULTSET")


def declare_statement(session: Session, statement: Span) -> None:
    """`DECLARE a, b int DEFAULT 0`, or T-SQL's `DECLARE @a int = 0, @b int`."""
    body = statement[1:].after("OR REPLACE", "VARIABLE", "VAR")
    if body.word() == "@":
        for entry in body.split() if not body.has("CURSOR") else [body]:
            declare(session, entry)
        return
    others = []
    while body.word(1) == ",":
        others.append(variable_key(body)[0])
        body = body[2:]
    declare(session, body)
    for key in others:
        session.variables.declare(key, session.variables.values.get(variable_key(body)[0], CONSTANT))


def declare(session: Session, entry: Span) -> None:
    variables = session.variables
    if entry.word() == "PRAGMA" or not entry:
        return
    if entry.word() in ("TYPE", "SUBTYPE") and entry.word(2) in ("IS", "AS"):
        declare_type(session, entry[1:2], entry[3:])
        return
    key, rest = variable_key(entry.after("CURSOR"))
    if entry.word() == "CURSOR" or rest.until("FOR", ":=", "=", "DEFAULT").has("CURSOR"):
        declare_cursor(session, key, rest)
        return
    rest = rest.after("AS", "CONSTANT")
    kind, initial = rest.cut(":=", "=", "DEFAULT")
    fields = record_fields(session, kind)
    if key.startswith("@") and (kind.word() == "TABLE" or fields):
        declare_table_variable(session, entry[:2], kind)
    elif rest.starts("ALIAS", "FOR"):
        variables.declare(key, variables.values.get(variable_key(rest[2:])[0], CONSTANT))
    elif fields == [] and initial.is_query:
        reading = reading_for(session, entry, [entry[:1]])
        row = reading.query(initial)
        variables.declare(key, CONSTANT, fields)
        assign_row(reading, [entry[:1]], row)
    else:
        variables.declare(key, _initial_value(session, entry, initial), fields)


def _initial_value(session: Session, entry: Span, initial: Span) -> Value:
    if not session.variables.may_carry_data(initial):
        return CONSTANT
    reading = reading_for(session, entry, [entry])
    value = reading.value(initial)
    return any_of([value, reading.note_references() or value])


def declare_cursor(session: Session, key: str, rest: Span) -> None:
    head, query = rest.cut("FOR", "IS")
    listed = head[head.find("(") :]
    parameters = [variable_key(entry)[0] for entry in listed.inside().split()] if listed else []
    session.variables.declare(key)
    session.variables.cursors.pop(key, None)
    if query:
        session.variables.cursors[key] = Cursor(parameters, query)


def declare_type(session: Session, name: Span, definition: Span) -> None:
    """Only the order of a record's fields matters. A collection has the fields of its elements."""
    fields: Sequence[Name] | None
    listed = definition.after("RECORD", "OBJECT", "TABLE")
    if listed.word() == "(":
        fields = [entry.name for entry in read_definitions(listed.inside(), session.rules)]
    else:
        fields = record_fields(session, definition.cut("OF")[1] or definition)
    if fields is not None:
        session.variables.fields[f"type {name.token(len(name) - 1).text.lower()}"] = fields


def record_fields(session: Session, kind: Span) -> Sequence[Name] | None:
    """The fields of a variable of this type; empty if it is a record whose fields are not known."""
    if kind.word() in _SHAPED_BY_QUERY:
        return []
    if kind.word() in ("STRUCT", "ARRAY") and kind.word(1) == "<":
        inner = kind[2 : kind.past(1) - 1]
        if kind.word() == "ARRAY":
            return record_fields(session, inner)
        return [column_name(entry, session.rules) for entry in inner.split()]
    length = name_length(kind)
    if not length:
        return None
    if kind[length:].starts("%", "ROWTYPE"):
        if variable_key(kind)[0] in session.variables.cursors:
            return []
        layout = session.tables.layout(session.tables.find(take_name(kind, session.rules)[0]))
        if layout.is_complete:
            return [Name(name) for name in layout.columns]
        return []
    return session.variables.fields.get(f"type {kind.token(length - 1).text.lower()}")


def declare_table_variable(session: Session, name: Span, kind: Span) -> None:
    key = variable_key(name)[0]
    table = session.tables.find_new([Name(f"@{column_name(name[1:], session.rules).text}", key)]).name
    if kind.word() == "TABLE":
        layout = declared_layout(read_definitions(kind.inside(1), session.rules))
    else:
        layout = Layout({field.text: "" for field in record_fields(session, kind) or ()})
    session.tables.define(table, layout)
