"""What INSERT, UPDATE, DELETE and MERGE have in common: SET lists, conditions and returned rows."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from metadata_assets.lineage.influence import FILTER, ON_COLUMN, TRANSFORMATION, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import resolve
from metadata_assets.lineage.projections import project
from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, Value, combined_inputs, opaque
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.scripts.assignments import assign_row, split_assignment
from metadata_assets.lineage.scripts.object_names import column_list, take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import variable_key
from metadata_assets.lineage.scripts.writes import Writes, aligned

_MODIFIERS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "ONLY", "PERCENT")
_CONFLICT_RULES = ("OR REPLACE", "OR IGNORE", "OR ABORT", "OR FAIL", "OR ROLLBACK", "OR UPDATE")
_ACTION_NAMES = ("$action", "merge_action")
_TRAILERS = ("LOG ERRORS", "LOGGING ERRORS", "LOGGING ALL", "OPTION (", "ASSERT_ROWS_MODIFIED")


class Change:
    """One statement that changes rows."""

    def __init__(self, reading: Reading, statement: Span) -> None:
        self.reading = reading
        self.writes = Writes(reading)
        body = statement[1:].until(*_TRAILERS)
        if body.word() == "TOP":
            body = body[body.past(1) :]
        if reading.rules.family == "clickhouse" and statement.word() != "INSERT":
            body = body.until("SETTINGS")
        body = body.after(*_MODIFIERS, *_CONFLICT_RULES)
        self._outputs: list[Span] = []
        self.body, returning = body.cut(
            "RETURNING", *(["RETURN"] if reading.rules.family == "oracle" else [])
        )
        self._outputs += [returning] if returning else []

    def without_output(self, span: Span, *ends: str) -> tuple[Span, Span]:
        """What stands before and after T-SQL's OUTPUT clauses, which run up to the first of `ends`."""
        at = span.find("OUTPUT") if self.reading.rules.family in ("tsql", "generic") else len(span)
        if at >= span.find(*ends) or span.word(at + 1) in ("=", ",", "") or span.word(at - 1) in ("=", ","):
            at = span.find(*ends)
            return span[:at], span[at:]
        clauses = span[at + 1 :].until(*ends)
        self._outputs += clauses.split("OUTPUT")
        return span[:at], span[at + 1 + len(clauses) :]

    def where(self, condition: Span, scope: Scope) -> None:
        if condition.starts("CURRENT", "OF"):
            row = self.reading.session.variables.values.get(variable_key(condition[2:])[0], CONSTANT)
            add_inputs(self.writes.rows, {origin: bits & ~ON_COLUMN for origin, bits in row.inputs.items()})
        else:
            self.reading.condition(condition, scope, FILTER, self.writes.rows)

    def set_columns(
        self,
        assignments: Span,
        target: Source | None,
        scope: Scope,
        value_of: Callable[[Span, Scope], Value] | None = None,
    ) -> None:
        """Without a target, as in MySQL's UPDATE of a join, each name says which table it is in."""
        reading, writes = self.reading, self.writes
        if not assignments:
            raise NotTraced(f"a SET list is missing at line {assignments.line}")
        for entry in assignments.split():
            left, right, is_compound = split_assignment(entry)
            if left.word() == "@":
                self._set_variable(left, right, target, scope)
            elif left.words == ["ROW"] and target:
                writes.by_position(target.relation, reading.row(right, scope))
            elif left.word() == "(":
                columns = [self._column(name, target, scope)[0] for name in left.inside().split()]
                values = aligned(reading.row(right, scope), len(columns), reading)
                for column, value in zip(columns, values, strict=True):
                    writes.assign(column, value)
            else:
                if not right and left.has("("):  # T-SQL's `doc.modify(…)` and `text.WRITE(…)`.
                    left, right, is_compound = left.until("("), left[left.find("(") :], True
                column, is_part = self._column(left, target, scope)
                value = (value_of or reading.value)(right, scope)
                if is_compound and column:
                    value = Value(combined_inputs([column.value, value], TRANSFORMATION), makers=value.makers)
                writes.assign(column, opaque(value) if is_part else value)

    def _set_variable(self, left: Span, right: Span, target: Source | None, scope: Scope) -> None:
        """T-SQL's `@v = expression` and `@v = column = expression`."""
        if right.has("="):
            self.set_columns(right, target, scope)
        value = self.reading.value(right.until("=", "+") if right.has("=") else right, scope)
        self.reading.session.variables.values[variable_key(left)[0]] = value

    def _column(self, span: Span, target: Source | None, scope: Scope) -> tuple[Column | None, bool]:
        """The column that is assigned to, and whether only a field or element of it is."""
        parts, subscript = take_name(span, self.reading.rules)
        for length in range(len(parts) - 1, 0, -1):
            if source := scope.find_source(parts[:length]):
                column = self.writes.column(source.relation, parts[length])
                return column, bool(subscript) or length + 1 < len(parts)
        if target is None:
            column = resolve(parts[:1], scope)
            return column if column.value.inputs else None, False
        # Some engines allow the table's name here though it has an alias.
        is_table = len(parts) > 1 and any(
            table.lower().rpartition(".")[2] == parts[-2].text.lower()
            for table in target.relation.star_tables
        )
        column = self.writes.column(target.relation, parts[-1 if is_table else 0])
        return column, bool(subscript) or (len(parts) > 1 and not is_table)

    def finish(self, target: Source, scope: Scope) -> Relation | None:
        """Records the change, and returns the rows of its RETURNING or OUTPUT clause."""
        self.writes.finish()
        returned = None
        for clause in self._outputs:
            listed, into = clause.cut("INTO", "BULK COLLECT INTO")
            relation = self._output(listed, target, scope)
            if not into:
                returned = relation
            elif self.reading.rules.family == "tsql" or into.has("("):
                self._output_into_table(into, relation)
            else:
                assign_row(self.reading, into.after("STRICT").split(), relation)
        return returned

    def _output(self, listed: Span, target: Source, scope: Scope) -> Relation:
        # Not the changed table again under each name, or its columns would be ambiguous.
        versions = self.reading.scope.child()
        names = (
            ("inserted", "deleted")
            if self.reading.rules.family == "tsql"
            else ("old", "new", "inserted", "deleted")
        )
        for name in names:
            versions.sources.append(Source((Name(name),), target.relation, is_aliased=True))
            self.reading.binder.note_source(Name(name), target.relation)
        inner = versions.child()
        inner.sources, inner.star, inner.overrides = scope.sources, scope.star, scope.overrides
        inner.overrides = {
            **inner.overrides,
            **{name: Column(Name(name), CONSTANT) for name in _ACTION_NAMES},
        }
        select = self.reading.parse("SELECT", listed, has_tables=True)
        if not isinstance(select, exp.Select):
            raise NotTraced(f"the returned columns at line {listed.line} are not understood")
        output = project(select, inner)
        return Relation(output.items, self.writes.deciding_rows(), output.star_tables)

    def _output_into_table(self, into: Span, relation: Relation) -> None:
        parts, listed = take_name(into, self.reading.rules)
        target = self.reading.context.read(self.reading.session.tables.find(parts))
        writes = Writes(self.reading)
        insert_rows(
            writes, target, column_list(listed.inside(), self.reading.rules) if listed else [], relation
        )
        writes.finish()


def insert_rows(writes: Writes, target: Relation, names: Sequence[Name], source: Relation) -> None:
    writes.touch(target)
    if names:
        writes.listed([writes.column(target, name) for name in names], source)
    else:
        writes.by_position(target, source)


def joined(first: Scope, second: Scope) -> Scope:
    """The sources of both scopes, side by side."""
    both = first.sibling()
    both.sources, both.star = [*first.sources, *second.sources], [*first.star, *second.star]
    both.overrides = first.overrides | second.overrides
    add_inputs(both.rows, first.rows)
    add_inputs(both.rows, second.rows)
    return both
