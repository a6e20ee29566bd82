"""Cursors, and the headers of loops. An open cursor is a variable that holds one row of its query."""

from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.relations import CONSTANT, Relation, opaque, record
from metadata_assets.lineage.scripts.assignments import assign_row, lose_track, reading_for, store
from metadata_assets.lineage.scripts.reading import Piece, Reading
from metadata_assets.lineage.scripts.selects import return_rows
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import any_of, one_row, untraced, variable_key

_LOCK_CLAUSES = ("FOR UPDATE", "FOR READ")


def open_cursor(session: Session, statement: Span) -> None:
    if statement.word(1) in ("SYMMETRIC", "MASTER"):
        return
    key, rest = variable_key(statement[1:].after("GLOBAL"))
    query, reading = rest.cut("FOR")[1], reading_for(session, statement, [statement[1:]])
    row = _query_rows(reading, query) if query else _cursor_rows(reading, key, rest)
    if row is None:
        session.variables.values[key] = untraced(f"the cursor opened at line {statement.line}")
        return
    value = record(one_row(row))
    session.variables.values[key] = any_of([value, reading.note_references() or value])
    session.variables.unfetched[key] = statement


def _query_rows(reading: Reading, query: Span) -> Relation | None:
    if query.is_query:
        query, pieces = query.until(*_LOCK_CLAUSES), list[Piece]()
        marks = [at for at, word in enumerate(query.words) if word == "?"]
        start = 0
        for position, at in enumerate(marks):
            if (key := _bound_key(position)) in reading.session.variables.values:
                pieces += [query[start:at], ":", key]
                start = at + 1
        return reading.query(*pieces, query[start:])
    reading.session.gap(reading.session.owner, f"the dynamic SQL at line {query.line} is not traced")
    return None


def _bound_key(position: int) -> str:
    """The variable that stands for a `?` of a cursor's query."""
    return f"?{position + 1}"


def _cursor_rows(reading: Reading, key: str, arguments: Span) -> Relation | None:
    variables = reading.session.variables
    cursor = variables.cursors.get(key)
    if cursor is None or variable_key(cursor.query)[0] in variables.values:
        held = variables.values.get(variable_key(cursor.query)[0] if cursor else key, CONSTANT)
        if held.fields:
            return held.fields()
        reading.session.gap(
            reading.session.owner, f'the rows of "{key}", at line {arguments.line}, are not known'
        )
        return None
    reading.session.reread_tokens += len(cursor.query)
    if not reading.session.may_reread:
        raise NotTraced(f"the cursor at line {arguments.line} is opened too often to trace")
    given = arguments.inside().split() if arguments.word() == "(" else []
    values = dict.fromkeys(cursor.parameters, CONSTANT)
    for name, argument in zip(cursor.parameters, given, strict=False):
        is_named = argument.word(1) in ("=>", ":=")
        values[variable_key(argument)[0] if is_named else name] = reading.value(argument[2 * is_named :])
    for position, argument in enumerate(arguments.cut("USING")[1].unwrapped().split()):
        values[_bound_key(position)] = reading.value(argument)
    outer, variables.values = variables.values, variables.values | values
    try:
        return _query_rows(reading, cursor.query)
    finally:
        variables.values = outer


def fetch(session: Session, statement: Span) -> None:
    head, into = statement[1:].cut("INTO", "BULK COLLECT INTO")
    key = variable_key(head[-2:] if head.word(len(head) - 2) == "@" else head[-1:])[0]
    if not into:  # The rows go to the client.
        reading = Reading(session, statement)
        if rows := _cursor_rows(reading, key, statement[:0]):
            return_rows(reading, rows)
        return
    targets = into.until("LIMIT").split()
    session.variables.unfetched.pop(key, None)
    held = session.variables.values.get(key, CONSTANT)
    if held.fields:
        assign_row(reading_for(session, statement, targets), targets, held.fields())
    else:
        lose_track(session, targets, f'the cursor "{key}"')


def return_unfetched(session: Session) -> None:
    """A cursor that is opened and never read is there for the caller."""
    variables = session.variables
    for key, statement in variables.unfetched.items():
        if fields := variables.values.get(key, CONSTANT).fields:
            return_rows(Reading(session, statement), fields())
    variables.unfetched.clear()


def enter_loop(session: Session, header: Span) -> None:
    """Gives a loop's variables their values, and notes what its condition refers to."""
    variables = session.variables
    if header.word() not in ("FOR", "FOREACH", "FORALL"):
        note_condition(session, header[1:])
        return
    listed, source = header[1:].cut("IN", "AS")
    if source.until("SELECT", "WITH").has("CURSOR"):  # Teradata's `FOR r AS c CURSOR FOR SELECT …`.
        source = source.cut("FOR")[1]
    targets, reading = listed.until("SLICE").split(), reading_for(session, header, [])
    for key, _ in map(variable_key, targets):
        if key not in variables.values or session.rules.family not in ("postgres", "redshift"):
            variables.declare(key, CONSTANT, [])
    key, arguments = variable_key(source)
    is_range = not source.is_query and (source.has("TO", "INDICES") or ".." in source.text)
    if header.word() == "FOREACH":
        store(session, listed, opaque(reading.value(source.after("ARRAY"))))
        reading.note_references()
    elif header.word() == "FORALL" or (is_range and source.word() != "EXECUTE"):
        return
    elif row := (
        _query_rows(reading, source)
        if source.is_query or key == "execute"
        else _cursor_rows(reading, key, arguments)
    ):
        variables.unfetched.pop(key, None)
        assign_row(reading, targets, row)
    else:
        lose_track(session, targets, f"the loop at line {header.line}")


def note_condition(session: Session, condition: Span) -> None:
    """Control flow makes no edges, but the queries in a condition still refer to columns."""
    reading, words, at = Reading(session, condition), condition.words, 0
    while at < len(words):
        if words[at] == "(" and condition[at + 1 : at + 2].word() in ("SELECT", "WITH"):
            reading.query(condition.inside(at))
            at = condition.past(at)
        else:
            at += 1
    if condition.holds_query:
        reading.note_references()
