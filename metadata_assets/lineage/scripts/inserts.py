"""INSERT and REPLACE, into one table or several."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from metadata_assets.lineage.influence import FILTER, JOIN, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.positions import UNNAMED, leading_columns
from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, UnknownColumns, Value, either
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.script_tables import RESULT
from metadata_assets.lineage.scripts.changes import Change, insert_rows, joined
from metadata_assets.lineage.scripts.object_names import column_list, column_name, take_name
from metadata_assets.lineage.scripts.reading import Ctes, Piece, Reading
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import STRING, Span

NestedChanges = Callable[[Reading, Span], Sequence[Piece]]

_SOURCE_STARTS = ("SELECT", "VALUES", "VALUE", "FROM", "TABLE", "SET", "EXEC", "EXECUTE", "FORMAT")
_HAVE_PARTITION_COLUMNS = ("hive", "spark", "generic", "trino")
_BY_CLAUSES = ("GROUP BY", "ORDER BY", "SORT BY", "CLUSTER BY", "DISTRIBUTE BY")
_EXCLUDED = "excluded"


def insert(session: Session, statement: Span, ctes: Ctes, nested: NestedChanges) -> Relation | None:
    body = statement[1:].after("OVERWRITE")
    if body.word() in ("ALL", "FIRST", "WHEN") and body.has("INTO"):
        _insert_conditionally(session, body, ctes)
        return None
    return _Insert(Reading(session, statement, ctes), statement).trace(nested)


def insert_from(session: Session, statement: Span, ctes: Ctes) -> None:
    """Hive's `FROM source INSERT … SELECT … INSERT … SELECT …`."""
    shared, *branches = statement.split("INSERT")

    def with_source(reading: Reading, query: Span) -> Sequence[Piece]:
        at = query.find("LATERAL", "WHERE", "HAVING", "LIMIT", "WINDOW", *_BY_CLAUSES)
        return query[:at], shared, query[at:]

    for branch in branches:
        whole = Span(branch.source, branch.start - 1, branch.stop)
        _Insert(Reading(session, whole, ctes), whole).trace(with_source)


class _Insert:
    def __init__(self, reading: Reading, statement: Span) -> None:
        self._reading = reading
        self._rules = reading.rules
        self._change = Change(reading, statement)
        self._writes = self._change.writes
        self._names: list[Name] = []
        self._static: list[Name] = []
        self._dynamic: list[Name] = []
        self._query: exp.Expr | None = None

    def trace(self, pieces_of: NestedChanges) -> Relation | None:
        reading, writes = self._reading, self._writes
        body = self._change.body.after("OVERWRITE", "INTO", "TABLE", "LOCAL")
        if body.word() == "DIRECTORY" and body.word(1) in (STRING, "USING"):
            relation = reading.query(*pieces_of(reading, body[_source_position(body) :]))
            reading.session.add_to_columns(RESULT, reading.report(RESULT, relation))
            return None
        if body.word() == "FUNCTION" and body.word(2) == "(":
            raise NotTraced(f"the INSERT at line {body.line} writes to a table function")
        target, rest = self._target(body)
        scope = reading.scope.child()
        scope.add(target)
        options, source = self._change.without_output(rest, "SELECT", "VALUES", "EXEC", "EXECUTE", "DEFAULT")
        if len(options) + len(source) == len(rest):
            at = _source_position(rest)
            options, source = rest[:at], rest[at:]
        is_short_form = not source and self._rules.family == "teradata" and options.is_bracketed
        if is_short_form:  # `INSERT t (1, 2)` lists values.
            options, source = options[:0], options
        self._read_options(options, target, scope)
        at = source.find("ON CONFLICT (", "ON CONFLICT ON", "ON CONFLICT DO", "ON DUPLICATE KEY")
        source, upsert = source[:at], source[at:]
        is_literal = source.word() in ("VALUES", "VALUE", "SET")
        source, row_alias = source.cut("AS") if is_literal else (source, source[:0])

        if source.word() == "SET":
            self._change.set_columns(source[1:], target, scope)
        elif not (options.has("DEFAULT") or source.word() in ("DEFAULT", "FORMAT")):
            relation = reading.row(source) if is_short_form else self._rows(source, pieces_of)
            self._fill(target.relation, relation, is_by_name=options.has("BY NAME"))
        if upsert:
            self._upsert(upsert, target, scope, row_alias)
        writes.touch(target.relation)
        return self._change.finish(target, scope)

    def _target(self, body: Span) -> tuple[Source, Span]:
        reading = self._reading
        if body.word() == "(":  # Oracle inserts through a subquery.
            target, rest = reading.sources(body[: body.past(0)]).sources[0], body[body.past(0) :]
        else:
            parts, rest = take_name(body, self._rules)
            cte = (
                reading.scope.find_cte(parts[0]) if len(parts) == 1 and self._rules.family == "tsql" else None
            )
            target = Source(tuple(parts), cte or reading.context.read(reading.session.tables.find(parts)))
        self._writes.touch(target.relation)
        if rest.word() == "AS" and not rest[1:].is_query:
            target, rest = (
                Source((column_name(rest[1:], self._rules),), target.relation, is_aliased=True),
                rest[2:],
            )
        elif self._rules.family == "oracle" and rest.word() not in ("(", "PARTITION") and not rest.is_query:
            target, rest = (
                Source((column_name(rest, self._rules),), target.relation, is_aliased=True),
                rest[1:],
            )
        return target, rest

    def _read_options(self, options: Span, target: Source, scope: Scope) -> None:
        options, replaced = options.cut("REPLACE")
        for at, word in options.top_level():
            before = options.word(at - 1)
            if word != "(" or before in ("WITH", "SUBPARTITION", "OPTIONS", "FOR"):
                continue
            if before != "PARTITION":
                self._names = self._column_list(options.inside(at), target.relation)
            elif self._rules.family in _HAVE_PARTITION_COLUMNS:
                for entry in options.inside(at).split():
                    (self._static if entry.has("=") else self._dynamic).append(
                        column_name(entry, self._rules)
                    )
        if replaced.word() == "WHERE":
            self._reading.binder.note_source(target.path[-1], target.relation)
            self._change.where(replaced[1:], scope)

    def _column_list(self, listed: Span, target: Relation) -> list[Name]:
        if listed.word() != "*":
            return column_list(listed, self._rules)
        left_out = column_list(listed[2:].unwrapped(), self._rules)  # ClickHouse's `* EXCEPT (…)`.
        known = [] if target.unknown else target.columns
        return [column.name for column in known if not any(map(column.name.matches, left_out))]

    def _rows(self, source: Span, pieces_of: NestedChanges) -> Relation:
        reading = self._reading
        if source.word() in ("EXEC", "EXECUTE"):
            raise NotTraced(f"the rows that the EXEC at line {source.line} returns are not traced")
        if source.word() in ("VALUES", "VALUE") and not source.has("UNION", "SELECT", "ORDER BY", "LIMIT"):
            return values_rows(reading, source[1:])
        if source.unwrapped().word() == "TABLE":
            return reading.query(source)
        self._query = reading.parse(*pieces_of(reading, source))
        return reading.context.trace_query(self._query, reading.scope)

    def _fill(self, target: Relation, source: Relation, *, is_by_name: bool) -> None:
        writes = self._writes
        for name in self._static:
            writes.assign(writes.column(target, name), CONSTANT)
        dynamic = [name for name in self._dynamic if not any(map(name.matches, self._names))]
        if is_by_name:
            writes.by_name(target, source)
        elif not source.items:
            return
        elif self._names:
            insert_rows(writes, target, [*self._names, *dynamic], source)
        elif dynamic and len(leading_columns(source.items[::-1])) >= len(dynamic):
            # Dynamic partitions come last, so they match even in a table whose other columns are not known.
            insert_rows(writes, target, dynamic, Relation(source.items[-len(dynamic) :]))
            others = Relation(source.items[: -len(dynamic)], source.rows)
            writes.by_position(target, others, [*self._static, *dynamic])
        else:
            writes.by_position(target, source, self._static)

    def _upsert(self, clause: Span, target: Source, scope: Scope, row_alias: Span) -> None:
        reading, writes = self._reading, self._writes
        proposed = self._proposed_row(target, row_alias)
        scope = joined(scope, reading.scope.child())
        reading.binder.note_source(target.path[-1], target.relation)
        for name in [Name(_EXCLUDED), *([column_name(row_alias, self._rules)] if row_alias else [])]:
            scope.sources.append(Source((name,), proposed, star=(), is_aliased=True))
            reading.binder.note_source(name, None)
        if clause.word(1) == "DUPLICATE":
            if isinstance(self._query, exp.Select) and self._query.args.get("from_"):
                scope = joined(scope, reading.sources_of(self._query))
            self._change.set_columns(clause.cut("UPDATE")[1], target, scope, self._mysql_value)
            return
        keys, action = clause[2:].cut("DO")
        for key in keys.inside().split() if keys.word() == "(" else ():
            reading.condition(key, scope, JOIN, writes.rows)
            if len(key) == 1:
                add_inputs(
                    writes.rows, proposed.unknown[0].column(column_name(key, self._rules)).value.inputs, JOIN
                )
        self._change.where(keys.cut("WHERE")[1], scope)
        if action.word() == "UPDATE":
            assignments, condition = action[2:].cut("WHERE")
            self._change.set_columns(assignments, target, scope)
            self._change.where(condition, scope)

    def _proposed_row(self, target: Source, row_alias: Span) -> Relation:
        """The row that would have been inserted. A bare name means the table's column, not one of these."""
        written = {
            name.lower(): either(list(values))
            for name, values in self._writes.values[self._writes.touch(target.relation)].items()
        }
        renamed = column_list(row_alias.inside(1), self._rules) if len(row_alias) > 1 else []
        columns = [Column(name, value) for name, value in zip(renamed, written.values(), strict=False)]

        def make(name: Name) -> Column:
            self._writes.column(target.relation, name)
            return Column(name, written.get(name.text.lower(), CONSTANT))

        return Relation([*columns, UnknownColumns(_EXCLUDED, make, CONSTANT, is_unlikely=True)])

    def _mysql_value(self, span: Span, scope: Scope) -> Value:
        """`VALUES(a)` is the proposed row's `a`."""
        holder = exp.Paren(this=self._reading.expression(span, has_tables=True))
        for call in list(holder.find_all(exp.Anonymous)):
            if call.name.upper() in ("VALUES", "VALUE") and call.expressions:
                call.replace(exp.column(call.expressions[0].unnest().name, table=_EXCLUDED))
        return self._reading.value_of(holder.this, scope)


def _source_position(rest: Span) -> int:
    for at, word in rest.top_level():
        is_option = rest.word(at - 1) in ("SYSTEM", "USER", "ROW", "PARTITION")
        is_query = (word == "(" and rest[at:].is_query) or (word == "WITH" and rest.word(at + 1) != "(")
        if is_query or (word in _SOURCE_STARTS and not is_option):
            return at
    return len(rest)


def values_rows(reading: Reading, rows: Span, scope: Scope | None = None) -> Relation:
    is_constant = scope is None and not reading.session.variables.may_carry_data(rows)
    # A dump's thousands of rows need not be parsed.
    listed = [reading.row(row, scope) for row in ([rows.until(",")] if is_constant else rows.split())]
    if len(listed) == 1:
        return listed[0]
    if not listed or any(row.unknown or len(row.items) != len(listed[0].items) for row in listed):
        raise NotTraced(f"the rows of VALUES at line {rows.line} differ in length")
    by_position = zip(*(row.columns for row in listed), strict=True)
    values = [either([column.value for column in columns]) for columns in by_position]
    return Relation([Column(Name(f"{UNNAMED}{at}"), value) for at, value in enumerate(values)])


def _insert_conditionally(session: Session, body: Span, ctes: Ctes) -> None:
    """INSERT ALL and INSERT FIRST. With FIRST, a row reaches a table only by failing the earlier WHENs."""
    is_first, body = body.word() == "FIRST", body.after("ALL", "FIRST")
    query_at = next(
        (
            at
            for at, word in body.top_level()
            if word in ("SELECT", "WITH")
            or (word == "(" and body[at:].is_query and body.past(at) == len(body))
        ),
        len(body),
    )
    clauses, query = body[:query_at], body[query_at:]
    cuts = [at for at, word in clauses.top_level() if word in ("WHEN", "ELSE", "INTO")]
    seen: list[Span] = []
    deciding: list[Span] = []
    for start, stop in zip(cuts, [*cuts[1:], len(clauses)], strict=True):
        clause = clauses[start:stop]
        if clause.word() == "WHEN":
            seen = [*seen, clause[1:].until("THEN")]
            deciding = seen if is_first else seen[-1:]
        elif clause.word() == "ELSE":
            deciding = seen
        else:
            _insert_branch(Reading(session, body, ctes), clause, deciding, query)


def _insert_branch(reading: Reading, clause: Span, conditions: Sequence[Span], query: Span) -> None:
    change = Change(reading, clause)
    parts, rest = take_name(change.body, reading.rules)
    target = reading.context.read(reading.session.tables.find(parts))
    change.writes.touch(target)
    source = reading.query(query)
    scope = reading.scope.child()
    scope.add(Source((), source))
    for condition in conditions:
        reading.condition(condition, scope, FILTER, change.writes.rows)
    listed, values = rest.cut("VALUES")
    listed = listed[listed.find("(") :]
    if values:
        source = Relation(values_rows(reading, values, scope).items, source.rows)
    insert_rows(change.writes, target, column_list(listed.inside(), reading.rules) if listed else [], source)
    change.writes.finish()
