"""MERGE. Its ON is a join, and the conditions of its WHEN clauses are filters."""

from functools import partial

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.influence import JOIN, add_inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.names import column_of, resolve
from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, UnknownColumns, without
from metadata_assets.lineage.scope import Scope, Source
from metadata_assets.lineage.scripts.changes import Change, insert_rows, joined
from metadata_assets.lineage.scripts.inserts import values_rows
from metadata_assets.lineage.scripts.object_names import column_list
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.spans import Span


def merge(reading: Reading, statement: Span) -> Relation | None:
    change = Change(reading, statement)
    head, rest = change.body.after("WITH SCHEMA EVOLUTION", "INTO", "ONLY").cut("USING")
    before_hints, hints = head.cut("WITH")  # T-SQL puts them before the alias here.
    own = reading.sources(before_hints, hints[hints.past(0) :])
    target = own.sources[0]
    change.writes.touch(target.relation)
    pairing, *clauses = change.without_output(rest, ";")[0].split("WHEN")
    removes_duplicates = pairing.has("REMOVE DUPLICATES")  # Redshift's short form replaces whole rows.
    pairing = pairing.until("REMOVE DUPLICATES")
    if not clauses and not removes_duplicates:
        raise NotTraced(f"the MERGE at line {statement.line} has no WHEN clause")

    # The source may be a join with conditions of its own.
    at = max((at for at, word in pairing.top_level() if word in ("ON", "USING")), default=len(pairing))
    source = reading.sources(pairing[:at])
    both, rows = joined(own, source), change.writes.rows
    add_inputs(rows, both.rows)
    if pairing.word(at) == "USING":
        for name in column_list(pairing.inside(at + 1), reading.rules):
            for side in (source, own):
                key = both.overrides[name.text.lower()] = resolve([name], side)
                add_inputs(rows, key.value.inputs, JOIN)
    else:
        reading.condition(pairing[at + 1 :], both, JOIN, rows)

    if removes_duplicates:
        insert_rows(change.writes, target.relation, [], Relation(source.star))
    # Inserts go first: they see the source alone, and so show which columns it has.
    for clause in sorted(clauses, key=lambda clause: not clause.has("INSERT")):
        when, action = clause.cut("THEN")
        scope = own if when.has("BY SOURCE") else source if when.word() == "NOT" else both
        # Engines differ on whether the missing side may be named; it is null if so.
        change.where(when.cut("AND")[1], _preferring(scope, both))
        _act(change, action, target, Relation(source.star), _preferring(scope, both))
    return change.finish(target, both)


def _preferring(scope: Scope, both: Scope) -> Scope:
    """The scope, in which the other side of the merge can still be named with a qualifier."""
    wider = joined(scope, scope.sibling())
    for source in both.sources:
        if source not in scope.sources:
            make = partial(_column_of, source.relation, scope.context)
            qualified = Relation([UnknownColumns("the other side", make, CONSTANT, is_unlikely=True)])
            wider.sources.append(Source(source.path, qualified, (), source.is_aliased))
    return wider


def _column_of(relation: Relation, context: Context, name: Name) -> Column:
    column = column_of(relation, name, context)
    if column is None:
        context.unresolved(name.text, name.text, tuple(dict.fromkeys(context.usage.tables)))
    return column or Column(name, CONSTANT)


def _act(change: Change, action: Span, target: Source, source: Relation, scope: Scope) -> None:
    verb, (action, removal) = action.word(), action[1:].cut("DELETE")
    action, condition = action.cut("WHERE")
    change.where(condition, scope)
    change.where(removal[1:], scope)  # Oracle's `UPDATE … DELETE WHERE`.
    if verb in ("DELETE", "DO", "ERROR", "NOP") or action.word() == "DEFAULT":
        return
    if verb not in ("INSERT", "UPDATE"):
        raise NotTraced(f"a WHEN clause of MERGE at line {action.line} is not understood")
    writes, rules = change.writes, change.reading.rules
    listed = action[: action.past(0)] if action.word() == "(" else action[:0]
    rest = action[len(listed) :].after("SET", "ALL", "OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE")
    is_whole_row = rest.words in ([], ["ROW"], ["BY", "POSITION"]) or (
        rest.word() == "*" and rules.family == "duckdb"
    )
    if listed and not rest and rules.family == "teradata":  # `INSERT (s.a, s.b)` lists values.
        insert_rows(writes, target.relation, [], change.reading.row(listed, scope))
    elif is_whole_row:
        insert_rows(writes, target.relation, column_list(listed[1:-1], rules), source)
    elif rest.word() == "*" or rest.starts("BY", "NAME"):
        left_out = column_list(rest.inside(2), rules) if rest.word(1) == "EXCEPT" else []
        kept = Relation(without(target.relation.items, left_out), star_tables=target.relation.star_tables)
        writes.by_name(kept, Relation(without(source.items, left_out)), skips_others=True)
    elif verb == "UPDATE":
        change.set_columns(action.after("SET"), target, scope)
    else:
        values = values_rows(change.reading, rest.after("VALUES"), scope)
        insert_rows(writes, target.relation, column_list(listed[1:-1], rules), values)
