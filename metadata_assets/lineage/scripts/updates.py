"""UPDATE and DELETE."""

from metadata_assets.lineage.influence import FILTER, SORT, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.relations import Relation
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.scripts.changes import Change, joined
from metadata_assets.lineage.scripts.object_names import name_length, take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.spans import Span

_ROW_CLAUSES = ("WHERE", "ORDER BY", "LIMIT")


def update(reading: Reading, statement: Span) -> Relation | None:
    change = Change(reading, statement)
    head, rest = change.body.cut("SET")
    head, early_sources = head.until("ON CLUSTER").cut("FROM")  # Teradata's FROM comes before SET.
    assignments, rest = change.without_output(rest, "FROM", *_ROW_CLAUSES)
    sources = early_sources or rest.until(*_ROW_CLAUSES)[1:]
    return update_rows(change, head, sources, assignments, rest)


def update_rows(change: Change, head: Span, sources: Span, assignments: Span, rest: Span) -> Relation | None:
    target, scope = _target_among(change.reading, head, sources)
    _add_implied_tables(change, scope)
    is_join = head.has(",", "JOIN", "STRAIGHT_JOIN")
    if not is_join:
        change.writes.touch(target.relation)
    _choose_rows(change, rest, scope)
    change.set_columns(assignments, None if is_join else target, scope)
    if not change.writes.values:
        change.writes.touch(target.relation)
    return change.finish(target, scope)


def delete(reading: Reading, statement: Span) -> Relation | None:
    change = Change(reading, statement)
    body = change.body.after("FROM", "ONLY")
    body = body[:-1] if body.word(len(body) - 1) == "ALL" else body
    head, rest = change.without_output(body, "FROM", "USING", *_ROW_CLAUSES)
    return delete_rows(change, head.until("ON CLUSTER", "IN PARTITION"), rest.until(*_ROW_CLAUSES)[1:], rest)


def delete_rows(change: Change, head: Span, sources: Span, rest: Span) -> Relation | None:
    heads = [name[:-2] if name.word(len(name) - 1) == "*" else name for name in head.split()]
    if not heads:
        raise NotTraced(f"the DELETE at line {head.line} names no table")
    if len(heads) > 1 and not sources:  # Teradata deletes from the first of the tables.
        heads, sources = heads[:1], head[len(heads[0]) + 1 :]
    target, scope = _target_among(change.reading, heads[0], sources)
    change.writes.touch(target.relation)
    _add_implied_tables(change, scope)
    for other in heads[1:]:
        if source := scope.find_source(take_name(other, change.reading.rules)[0]):
            change.writes.touch(source.relation)
    _choose_rows(change, rest, scope)
    return change.finish(target, scope)


def _target_among(reading: Reading, head: Span, sources: Span) -> tuple[Source, Scope]:
    """The changed table and everything in reach. The head may only point at one of the other sources."""
    is_name_alone = head.word() != "(" and head[name_length(head) :].word() in ("", "WITH")
    if head.word() != "(" and not (is_name_alone and sources):
        reading.session.target = reading.session.tables.find(take_name(head, reading.rules)[0]).name
    if not sources:
        scope = reading.sources(head)
        return scope.sources[0], scope
    others = reading.sources(sources)
    if is_name_alone and (meant := _source_meant(reading, head, others)):
        return meant, others
    own = reading.sources(head)
    return own.sources[0], joined(own, others)


def _source_meant(reading: Reading, head: Span, others: Scope) -> Source | None:
    parts = take_name(head, reading.rules)[0]
    named = [source for source in others.sources if source.answers_to(parts)]
    if aliased := [source for source in named if source.is_aliased]:
        return aliased[0]
    cte = others.find_cte(parts[0]) if len(parts) == 1 else None
    relation = cte or reading.session.tables.find(parts).relation
    if same := [source for source in named if source.relation is relation]:
        return same[0]
    if named and len(parts) == 1 and reading.rules.family in ("tsql", "mysql", "teradata"):
        return named[0]
    # In T-SQL the table's name also means its only appearance under an alias. Elsewhere that is a self-join.
    same = [source for source in others.sources if source.relation is relation]
    return same[0] if len(same) == 1 and reading.rules.family == "tsql" else None


def _add_implied_tables(change: Change, scope: Scope) -> None:
    """Teradata joins any table that a column is qualified with, though no FROM lists it."""
    reading, clauses = change.reading, change.body[change.body.find("SET", "WHERE") :]
    at = 0
    while reading.rules.family == "teradata" and at < len(clauses):
        if clauses.word(at) == "(" and clauses[at:].is_query:
            at = clauses.past(at)
        elif clauses.word(at + 1) == "." and clauses.word(at - 1) != ":":
            parts, rest = take_name(clauses[at:], reading.rules)
            is_variable = parts[0].text.lower() in reading.session.variables.values
            if not (is_variable or rest.word() == "(" or scope.find_source(parts[:-1])):
                table = reading.context.read(reading.session.tables.find(parts[:-1]))
                scope.add(Source(tuple(parts[:-1]), table))
            at = len(clauses) - len(rest)
        else:
            at += 1


def _choose_rows(change: Change, rest: Span, scope: Scope) -> None:
    rows = change.writes.rows
    add_inputs(rows, scope.rows)
    change.where(rest.cut("WHERE")[1].until(*_ROW_CLAUSES), scope)
    for key in rest.cut("ORDER BY")[1].until("LIMIT").split():
        change.reading.condition(key.until("ASC", "DESC", "NULLS"), scope, SORT, rows)
    for count in rest.cut("LIMIT")[1].split():
        add_inputs(rows, change.reading.value(count).inputs, FILTER)
