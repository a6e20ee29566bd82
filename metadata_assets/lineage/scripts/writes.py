"""Matching values to the columns of the tables that a statement changes."""

from collections.abc import Sequence

from metadata_assets.lineage.influence import DIRECT, IDENTITY, ON_COLUMN, Inputs, Origin, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import column_of
from metadata_assets.lineage.positions import leading_columns, respelled
from metadata_assets.lineage.relations import (
    CONSTANT,
    Column,
    Name,
    Relation,
    Value,
    combined_inputs,
    describe,
    either,
    value_of,
)
from metadata_assets.lineage.results import TableEdge
from metadata_assets.lineage.schema import Table
from metadata_assets.lineage.script_tables import Layout
from metadata_assets.lineage.scripts.reading import Reading

_FILL_LEADING_COLUMNS = ("postgres", "redshift", "generic")


class Writes:
    """A target is a relation, since T-SQL and Oracle change a table through a CTE or subquery too."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._context = reading.context
        self.rows: Inputs = {}
        self.values: dict[str, dict[str, list[Value]]] = {}

    def touch(self, target: Relation) -> str:
        """Notes that the target's rows change, and returns its table."""
        origins = (_stored_origin(value_of(item)) for item in target.items)
        table = next((origin[0] for origin in origins if origin), None)
        if table is None:
            read = {table for item in target.items for table, _ in value_of(item).inputs if table}
            table = read.pop() if len(read) == 1 else None
        if table is None:
            raise NotTraced("the statement's target is not a table")
        self._reading.session.target = table
        self.values.setdefault(table, {})
        return table

    def column(self, target: Relation, name: Name) -> Column | None:
        column = column_of(target, name, self._context)
        if column is None:
            self._context.unresolved(name.text, name.text, target.star_tables)
        else:
            self._context.usage.named.update(column.passes)
        return column

    def assign(self, column: Column | None, value: Value) -> None:
        if column and (origin := _stored_origin(column.value)):
            self.values.setdefault(origin[0], {}).setdefault(origin[1], []).append(value)
        elif column:
            self._context.gap(f'"{column.name.text}" is written, but is not a column of one table')

    def by_name(self, target: Relation, source: Relation, *, skips_others: bool = False) -> None:
        """`skips_others` lets the source have columns that the target lacks."""
        add_inputs(self.rows, source.rows)
        if skips_others and not target.unknown:
            found = [(column, column_of(source, column.name, self._context)) for column in target.columns]
            pairs = [(column, twin) for column, twin in found if twin]
            self._context.note_starred([column for pair in pairs for column in pair])
            for column, twin in pairs:
                self.assign(column, twin.value)
            return
        self._context.note_starred(source.items)
        for column in source.columns:
            self.assign(self.column(target, column.name), column.value)
        if source.unknown:
            self._context.gap(
                f"* cannot be expanded: the columns of {describe(source.unknown)} are not known"
            )

    def listed(self, columns: Sequence[Column | None], source: Relation) -> None:
        add_inputs(self.rows, source.rows)
        self._context.note_starred(source.columns)
        self._context.note_positional(source.columns)
        for column, value in zip(columns, aligned(source, len(columns), self._reading), strict=True):
            self.assign(column, value)

    def by_position(self, target: Relation, source: Relation, skipped: Sequence[Name] = ()) -> None:
        """Without a column list. `skipped` are the columns that the statement fills in another way."""
        table = self.touch(target)
        if target.unknown:
            add_inputs(self.rows, source.rows)
            self._context.note_positional(source.columns)
            if any(table for item in source.items for table, _ in value_of(item).inputs):
                self._context.gap(
                    f"values cannot be matched by position: the columns of {table} are not known"
                )
            return
        columns = [column for column in target.columns if not any(map(column.name.matches, skipped))]
        family = self._reading.rules.family
        if source.unknown or len(source.items) < len(columns):
            generated = self._reading.session.tables.layout(table).generated
            if (
                family in _FILL_LEADING_COLUMNS
                and not source.unknown
                and not (generated and family == "redshift")
            ):
                columns = columns[: len(source.items)]
            elif not source.unknown or family == "tsql":
                columns = [column for column in columns if not _is_generated(column, generated)]
        self._context.note_starred(columns)
        self._context.note_positional(columns)
        self.listed(columns, source)

    def deciding_rows(self) -> Inputs:
        """With the joins and filters that travel with the written values."""
        rows = dict(self.rows)
        for assigned in self.values.values():
            inputs = combined_inputs(value for values in assigned.values() for value in values)
            add_inputs(
                rows, {origin: bits & ~ON_COLUMN for origin, bits in inputs.items() if bits & ~ON_COLUMN}
            )
        return rows

    def finish(self) -> None:
        session = self._reading.session
        for table, assigned in self.values.items():
            columns = [Column(Name(name), either(values)) for name, values in assigned.items()]
            traced = self._reading.report(table, Relation(columns, self.rows))
            # It is read only if an edge says so.
            traced.table_edges = [edge for edge in traced.table_edges if edge != TableEdge(table, table)]
            if (layout := session.tables.layout(table)).is_complete:
                traced.tables[table] = list(layout.columns)
            session.add_to_columns(table, traced)


def aligned(source: Relation, width: int, reading: Reading) -> list[Value]:
    """One value for each of `width` positions. Around unknown columns, those at either end still match."""
    if not source.unknown and len(source.items) == width:
        return [column.value for column in source.columns]
    first, last = leading_columns(source.items), leading_columns(source.items[::-1])[::-1]
    if not source.unknown or len(source.columns) > width:
        reading.context.gap(f"{len(source.columns)} values are given for {width} columns")
        return [CONSTANT] * width
    reading.context.gap(
        f"* cannot be matched by position: the columns of {describe(source.unknown)} are not known"
    )
    between = [CONSTANT] * (width - len(first) - len(last))
    return [*(column.value for column in first), *between, *(column.value for column in last)]


def fill_new_table(reading: Reading, table: Table, relation: Relation, like: Layout | None = None) -> None:
    """Makes a table or view of a query's rows."""
    session = reading.session
    if table.relation and not table.relation.unknown:
        relation = respelled(relation, table.relation)
    traced = reading.report(table.name, relation)
    session.add(traced)
    columns = {column.name.text: column.value.declared_type for column in relation.columns}
    layout = (like or Layout({}))._replace(columns=columns, is_complete=not relation.unknown)
    session.tables.define(table.name, layout)
    session.starred_into.pop(table.name, None)
    if relation.unknown:
        session.starred_into[table.name] = relation


def _stored_origin(value: Value) -> Origin | None:
    direct = [(origin, bits & DIRECT) for origin, bits in value.inputs.items() if bits & DIRECT]
    return direct[0][0] if len(direct) == 1 and direct[0][1] == IDENTITY else None


def _is_generated(column: Column, generated: frozenset[str]) -> bool:
    return column.name.text.lower() in generated or "identity" in column.value.declared_type.lower()
