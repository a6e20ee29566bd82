"""Statements that put values into variables: DECLARE, SET and `:=`, and the rows of SELECT INTO and FETCH."""

from collections.abc import Sequence

from metadata_assets.lineage.influence import TRANSFORMATION
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.relations import (
    CONSTANT,
    Name,
    Relation,
    Value,
    combined_inputs,
    record,
)
from metadata_assets.lineage.scripts.object_names import column_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import any_of, one_row, untraced, variable_key, with_fields
from metadata_assets.lineage.scripts.writes import Writes, aligned

_COMPOUND_OPERATORS = ("+", "-", "*", "/", "%", "&", "|", "^", "||")


def split_assignment(span: Span) -> tuple[Span, Span, bool]:
    """The two sides, and whether it is like `+=`."""
    left, right = span.cut("=", ":=")
    is_compound = left.word(len(left) - 1) in _COMPOUND_OPERATORS
    return left[:-1] if is_compound else left, right, is_compound


def assign(session: Session, span: Span, mark: str = "") -> None:
    """`mark` is what a use of the variable starts with, where its assignment has nothing."""
    left, right, is_compound = split_assignment(span)
    targets = left.inside().split() if left.word() == "(" else [left]
    reading = reading_for(session, span, targets, mark)
    key = mark + variable_key(left)[0]
    if not session.variables.may_carry_data(right):
        for target in targets:
            if not is_compound:
                store(session, target, CONSTANT, mark)
    elif left.word() == "(" or (right.is_query and session.variables.fields.get(key) == []):
        assign_row(reading, targets, reading.row(right), mark)
    else:
        value = reading.value(right)
        value = any_of([value, reading.note_references() or value])
        store(session, left, compounded(session, left, value) if is_compound else value, mark)


def reading_for(session: Session, statement: Span, targets: Sequence[Span], mark: str = "") -> Reading:
    """A reading of what will fill these variables. Should it fail, they hold something unknown."""
    reading = Reading(session, statement)
    reading.binder.being_assigned = session.being_assigned = [mark + variable_key(t)[0] for t in targets]
    return reading


def compounded(session: Session, target: Span, value: Value) -> Value:
    old = session.variables.values.get(variable_key(target)[0], CONSTANT)
    return Value(combined_inputs([old, value], TRANSFORMATION))


def assign_row(reading: Reading, targets: Sequence[Span], relation: Relation, mark: str = "") -> None:
    """Puts a row into one record, or into one variable for each column."""
    session, row = reading.session, one_row(relation)
    key, path = variable_key(targets[0]) if targets else ("", None)
    fields = None if path else session.variables.fields.get(key)
    reading.context.note_starred(relation.columns)
    if len(targets) != 1 or (fields is None and len(row.items) == 1 and not row.unknown):
        # PL/pgSQL drops the columns that have no variable.
        values = aligned(row if row.unknown else Relation(row.items[: len(targets)]), len(targets), reading)
        reading.context.note_positional(relation.columns)
    else:
        values = [record(row)]
    doubt = reading.note_references()
    for target, value in zip(targets, values, strict=True):
        store(session, target, any_of([value, doubt or value]), mark)


def store(session: Session, target: Span, value: Value, mark: str = "") -> None:
    variables = session.variables
    key, path = variable_key(target)
    key = mark + key
    if key not in variables.values and path.word() == "." and variable_key(path[1:])[0] in variables.values:
        key, path = variable_key(path[1:])  # It was qualified by its package or block.
    is_element = path.word() in ("(", "[")
    path = path[path.past(0) :] if is_element else path
    old = variables.values.get(key, CONSTANT)
    if path.word() == ".":
        name = column_name(path[1:], session.rules)
        if key == "new" and session.trigger_table:
            _write_new_row(session, target, name, value)
        variables.set_field(key, name, value)
    else:
        variables.values[key] = with_fields(value, variables.fields.get(key))
    if is_element or len(path) > 2:
        # Which element or nested field it was is not followed, so the old contents stay too.
        variables.values[key] = any_of([old, variables.values[key]])


def _write_new_row(session: Session, statement: Span, name: Name, value: Value) -> None:
    reading = Reading(session, statement)
    writes = Writes(reading)
    table = reading.context.read(session.tables.find(session.trigger_table))
    writes.touch(table)
    writes.assign(writes.column(table, name), value)
    writes.finish()


def lose_track(session: Session, targets: Sequence[Span], what: str) -> None:
    for target in targets:
        if not target:
            raise NotTraced(f"a variable is missing at line {target.line}")
        store(session, target, untraced(what))
