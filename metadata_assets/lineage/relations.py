"""What a query yields: columns whose values are already expressed in columns of real tables.

Each CTE is reduced to this form once, which keeps long chains linear. A struct's fields are a relation too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from metadata_assets.lineage.influence import IDENTITY, TRANSFORMATION, Inputs, Origin, add_inputs

if TYPE_CHECKING:
    from sqlglot import exp


@dataclass(slots=True, unsafe_hash=True, init=False)
class Name:
    """Never changed once built."""

    text: str
    key: str | None
    """The engine's form of the name. None matches any letter case, as names from a schema do."""
    folded: str = field(repr=False, compare=False)

    def __init__(self, text: str, key: str | None = None) -> None:
        self.text = text
        self.key = key
        self.folded = text.lower()

    def matches(self, other: Name) -> bool:
        if self.key is None or other.key is None:
            return self.folded == other.folded
        return self.key == other.key


shared_name = lru_cache(maxsize=50_000)(Name)
"""For the names that a project repeats in table after table."""


@dataclass(slots=True, eq=False)
class Value:
    """Never changed once built, so values are shared freely."""

    inputs: Inputs
    fields: Callable[[], Relation] | None = None
    """The fields of a struct, or of an array's elements. Lazy, as nesting can double them at each step."""
    makers: tuple[exp.Expr, ...] = ()
    declared_type: str = ""


CONSTANT = Value({})


@dataclass(slots=True, eq=False)
class Column:
    name: Name
    value: Value
    passes: tuple[Origin, ...] = ()
    """The real columns this one stands for without having named them. Naming it names them."""


@dataclass(slots=True, eq=False)
class UnknownColumns:
    """A run of columns that cannot be listed, though each can be traced once something names it."""

    label: str
    make: Callable[[Name], Column]
    whole: Value
    is_unlikely: bool = False
    """A bare name belongs here only if it fits nowhere else, as with the fields of an aliased element."""
    doubt: str | None = None
    """The gap to record when one of these is named."""
    hidden: frozenset[str] = frozenset()
    seen: dict[str, Column] = field(default_factory=dict)

    def column(self, name: Name) -> Column:
        key = name.key or name.folded
        if key not in self.seen:
            self.seen[key] = self.make(name)
        return self.seen[key]

    def surely_has(self, name: Name) -> bool:
        return (name.key or name.folded) in self.seen

    def without(self, names: Iterable[Name]) -> UnknownColumns:
        return replace(self, hidden=self.hidden | {name.folded for name in names})


Item = Column | UnknownColumns


class Relation:
    __slots__ = ("_by_name", "_namesakes", "_passes", "items", "rows", "star_tables", "unknown")

    def __init__(
        self, items: Sequence[Item], rows: Inputs | None = None, star_tables: Iterable[str] = ()
    ) -> None:
        self.items = items
        self.rows: Inputs = rows or {}
        self.star_tables = tuple(dict.fromkeys(star_tables)) if star_tables else ()
        self.unknown = [item for item in items if type(item) is UnknownColumns]
        self._by_name: dict[str, Column] | None = None
        self._namesakes: dict[str, list[Column]] | None = None
        self._passes: frozenset[Origin] | None = None

    @property
    def columns(self) -> list[Column]:
        if not self.unknown:
            return list(self.items)  # type: ignore[arg-type]
        return [item for item in self.items if isinstance(item, Column)]

    @property
    def passes(self) -> frozenset[Origin]:
        """The real columns that a `*` over this reaches."""
        if self._passes is None:
            self._passes = frozenset([origin for column in self.columns for origin in column.passes])
        return self._passes

    def starred(self) -> Relation:
        """The output of `SELECT *`, which shares the work of indexing these columns."""
        twin = Relation(())
        twin.items, twin.unknown, twin.star_tables = self.items, self.unknown, self.star_tables
        twin._by_name, twin._namesakes = self._by_name or self._index(), self._namesakes
        twin._passes = self.passes
        return twin

    def find(self, name: Name) -> Column | None:
        column = (self._by_name or self._index()).get(name.folded)
        if column is None:
            return None
        if self._namesakes and len(namesakes := self._namesakes[name.folded]) > 1:
            exact = [each for each in namesakes if (each.name.key or each.name.text) == name.key]
            return next((each for each in exact + namesakes if each.name.matches(name)), None)
        key = column.name.key
        return column if key is None or key == name.key or name.key is None else None

    def may_hold(self, name: Name) -> list[UnknownColumns]:
        return [run for run in self.unknown if name.folded not in run.hidden]

    def _index(self) -> dict[str, Column]:
        if self._by_name is None:
            columns = self.columns
            by_name = {column.name.folded: column for column in columns}
            if len(by_name) < len(columns):
                namesakes: dict[str, list[Column]] = {}
                for column in columns:
                    namesakes.setdefault(column.name.folded, []).append(column)
                self._namesakes = namesakes
            self._by_name = by_name
        return self._by_name


def unknown_table(table: str) -> Relation:
    def make(name: Name) -> Column:
        origin = (table, name.text)
        return Column(name, Value({origin: IDENTITY}), (origin,))

    return Relation([UnknownColumns(table, make, Value({(table, ""): IDENTITY}))], star_tables=[table])


def unknown_parts(
    label: str, whole: Value, *, is_unlikely: bool = False, doubt: str | None = None
) -> UnknownColumns:
    """Columns of any name that all come out of one value, as the fields of an undeclared struct do."""
    part = opaque(whole)
    return UnknownColumns(label, lambda name: Column(name, part), part, is_unlikely, doubt)


def value_of(item: Item) -> Value:
    return item.value if isinstance(item, Column) else item.whole


def without(items: Iterable[Item], names: Sequence[Name]) -> list[Item]:
    folded = {name.folded for name in names}
    return [
        item.without(names) if isinstance(item, UnknownColumns) else item
        for item in items
        if isinstance(item, UnknownColumns)
        or item.name.folded not in folded
        or not any(item.name.matches(name) for name in names)
    ]


def combined_inputs(values: Iterable[Value], use: int = IDENTITY) -> Inputs:
    inputs: Inputs = {}
    for value in values:
        add_inputs(inputs, value.inputs, use)
    return inputs


def opaque(value: Value) -> Value:
    """Something computed from the value, with no structure left to follow."""
    return Value(combined_inputs([value], TRANSFORMATION), makers=value.makers)


def record(fields: Relation) -> Value:
    """A struct or a whole row."""
    return Value(combined_inputs(map(value_of, fields.items), TRANSFORMATION), lambda: fields)


def derived(value: Value, use: int, extra: Inputs | None = None) -> Value:
    """The value after a step that keeps its fields apart, such as ARRAY_AGG or an array index."""
    inputs = dict(extra or {})
    add_inputs(inputs, value.inputs, use)
    fields = value.fields
    if fields is None:
        return Value(inputs, makers=value.makers)
    derive_fields = cache(lambda: Relation([_derived_item(item, use, extra) for item in fields().items]))
    return Value(inputs, derive_fields, value.makers)


def _derived_item(item: Item, use: int, extra: Inputs | None) -> Item:
    def derive(column: Column) -> Column:
        return Column(column.name, derived(column.value, use, extra), column.passes)

    if isinstance(item, Column):
        return derive(item)
    whole = derived(item.whole, use, extra)
    return replace(item, make=lambda name: derive(item.column(name)), whole=whole, seen={})


def either(values: Sequence[Value]) -> Value:
    """A value that is any one of these, as in a union."""
    if len(values) == 1:
        return values[0]
    first = values[0]
    inputs, makers, has_fields = first.inputs.copy(), [*first.makers], first.fields
    for value in values[1:]:
        add_inputs(inputs, value.inputs)
        makers += value.makers
        has_fields = has_fields or value.fields
    if len(makers) > 32:  # A CTE united with itself would otherwise double them at every step.
        makers = list({id(maker): maker for maker in makers}.values())
    return Value(inputs, _lazy_fields(values) if has_fields else None, tuple(makers), first.declared_type)


def either_column(columns: Sequence[Column]) -> Column:
    passes: tuple[Origin, ...] = ()
    values = []
    for column in columns:
        passes += column.passes
        values.append(column.value)
    return Column(columns[0].name, either(values), tuple(dict.fromkeys(passes)) if passes else ())


def _lazy_fields(values: Sequence[Value]) -> Callable[[], Relation]:
    return cache(lambda: _either_fields(values))


def _either_fields(values: Sequence[Value]) -> Relation:
    structs = [value.fields() for value in values if value.fields]
    plain = [opaque(value) for value in values if not value.fields]
    first = structs[0]
    if any(struct.unknown or len(struct.items) != len(first.items) for struct in structs):
        return merge_by_name([*structs, *(Relation([unknown_parts("a struct", value)]) for value in plain)])
    merged = []
    for position, column in enumerate(first.columns):
        twins = [struct.find(column.name) or struct.columns[position] for struct in structs]
        merged.append(either_column([*twins, *(Column(column.name, value) for value in plain)]))
    return Relation(merged)


def merge_by_name(relations: Sequence[Relation]) -> Relation:
    """Every column of any relation, fed by its namesakes in the others."""

    def merge(name: Name) -> Column:
        found = [column for relation in relations if (column := relation.find(name))]
        unlisted = [relation for relation in relations if not relation.find(name)]
        runs = list({id(run.seen): run for side in unlisted for run in side.may_hold(name)}.values())
        is_only_place = len(runs) == 1 and not found
        for run in runs:
            # A side need not have the column at all. Unless it surely does, it adds its unknown whole: a gap.
            is_sure = is_only_place or run.surely_has(name)
            found.append(run.column(name) if is_sure else Column(name, run.whole))
        return either_column(found) if found else Column(name, CONSTANT)

    names: dict[str, Name] = {}
    for relation in relations:
        for column in relation.columns:
            names.setdefault(column.name.key or column.name.text, column.name)
    items: list[Item] = []
    taken: dict[str, list[Name]] = {}
    for name in names.values():
        namesakes = taken.setdefault(name.folded, [])
        if not any(name.matches(other) for other in namesakes):
            namesakes.append(name)
            items.append(merge(name))
    if runs := [run for relation in relations for run in relation.unknown]:
        doubt = next((run.doubt for run in runs if run.doubt), None)
        if any(len(relation.unknown) > 1 for relation in relations):
            doubt = f"it could come from any of {describe(runs)}"
        items.append(UnknownColumns(runs[0].label, merge, either([run.whole for run in runs]), doubt=doubt))
    return Relation(items)


def describe(runs: Iterable[UnknownColumns]) -> str:
    return ", ".join(dict.fromkeys(run.label for run in runs))
