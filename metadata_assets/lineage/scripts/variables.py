"""What each variable holds at one point of a script, expressed in columns of real tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from metadata_assets.lineage.influence import IDENTITY, IMPLIED
from metadata_assets.lineage.relations import (
    CONSTANT,
    Column,
    Name,
    Relation,
    Value,
    combined_inputs,
    derived,
    either,
    record,
    unknown_parts,
    value_of,
)
from metadata_assets.lineage.scripts.spans import Span

Values = dict[str, Value]


class Cursor(NamedTuple):
    parameters: Sequence[str]
    query: Span


class Variables:
    """Keys are in lower case. They keep a leading `@` or `$`, which is part of the name, but not a `:`."""

    def __init__(self) -> None:
        self.values: Values = {}
        self.fields: dict[str, Sequence[Name]] = {}
        """The declared fields of each record variable or record type; empty when a query decides them."""
        self.cursors: dict[str, Cursor] = {}
        self.unfetched: dict[str, Span] = {}
        """Cursors that were opened and never read, which is how a procedure returns rows."""
        self.declared: list[str] = []
        self.returned: Values = {}
        """What each function of the script returns, beside what its arguments bring."""

    def declare(self, key: str, value: Value = CONSTANT, fields: Sequence[Name] | None = None) -> None:
        self.declared.append(key)
        self.values[key] = with_fields(value, fields)
        self.fields.pop(key, None)
        if fields is not None:
            self.fields[key] = fields
            if fields and not value.inputs:
                self.values[key] = record(Relation([Column(name, CONSTANT) for name in fields]))

    def forget_since(self, count: int, before: Mapping[str, Value]) -> None:
        """Ends the declarations made since there were `count`, and uncovers what they hid."""
        for key in self.declared[count:]:
            if key in before:
                self.values[key] = before[key]
            else:
                self.values.pop(key, None)
        del self.declared[count:]

    def set_field(self, key: str, name: Name, value: Value) -> None:
        old = self.values.get(key, CONSTANT)
        fields = old.fields() if old.fields else Relation([unknown_parts(key, old)])
        items = list(fields.items)
        if replaced := fields.find(name):
            items[items.index(replaced)] = Column(replaced.name, value)
        else:
            items.append(Column(name, value))
        self.values[key] = record(Relation(items))

    def may_carry_data(self, span: Span) -> bool:
        """Whether an expression with no table in reach could hold anything read from one."""
        if span.holds_query:
            return True
        names = {token.text.lower() for token in span.tokens} if self.values or self.returned else ()
        held = (self.values.get(mark + name, CONSTANT) for name in names for mark in ("", "@", "$"))
        return any(value.inputs for value in held) or any(name in self.returned for name in names)


def variable_key(span: Span) -> tuple[str, Span]:
    """The variable at the start of the span, and what follows it."""
    span = span.after(":")
    length = 1 + (span.word() in ("@", "$")) + (span.word(1) == "@" == span.word())
    return "".join(token.text for token in span[:length].tokens).lower(), span[length:]


def merged(outcomes: Sequence[Mapping[str, Value]]) -> Values:
    """The variables after any one of several paths."""
    values = dict(outcomes[0])
    for outcome in outcomes[1:]:
        for key, value in outcome.items():
            if values.setdefault(key, value) is not value:
                values[key] = any_of([values[key], value])
    return values


def any_of(values: Iterable[Value]) -> Value:
    distinct = list(dict.fromkeys(values))
    return either([value for value in distinct if value.inputs] or distinct[:1])


def with_fields(value: Value, names: Sequence[Name] | None) -> Value:
    """A record takes the names of its variable's fields, by position."""
    if not names or value.fields is None:
        return value
    given = value.fields()
    if given.unknown or len(given.items) != len(names):
        return value
    fields = Relation([Column(name, column.value) for name, column in zip(names, given.columns, strict=True)])
    return Value(value.inputs, lambda: fields, value.makers)


def untraced(what: str) -> Value:
    """A value whose sources are not known. Any table that it reaches gets a gap."""
    return Value({(what, ""): IDENTITY})


def one_row(relation: Relation) -> Relation:
    """A row taken out of a query. What chose the row travels with each of its values."""
    reached = combined_inputs(map(value_of, relation.items))
    rows = {origin: bits & ~IMPLIED if origin in reached else bits for origin, bits in relation.rows.items()}
    fields = derived(
        record(relation), IDENTITY, {origin: bits for origin, bits in rows.items() if bits}
    ).fields
    return fields() if fields else relation
