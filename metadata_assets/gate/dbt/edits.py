"""The changes that were made to one node itself, as opposed to those that reach it from above."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from metadata_assets.catalog.changes import CERTAIN, Change, compare
from metadata_assets.catalog.facts import Column
from metadata_assets.catalog.types import same_type, type_family
from metadata_assets.gate.dbt.code import changed_settings
from metadata_assets.gate.dbt.incremental import blocks_of
from metadata_assets.gate.dbt.pairing import Pair
from metadata_assets.gate.dbt.text import find_definition, reads_alike
from metadata_assets.gate.dbt.versions import Reading
from metadata_assets.gate.evidence import ProposedChange
from metadata_assets.gate.frozen import digest
from metadata_assets.lineage.dbt import DbtNode
from metadata_assets.lineage.logic import ColumnLogic, Logic

_NUMBERS = ("integer", "decimal", "float")


def proposed(
    change: Change, before: DbtNode | None, after: DbtNode, fingerprint: str | None = None
) -> ProposedChange:
    name = change.new_name or change.column
    line = find_definition(name, after.raw_code) if change.column and name else None
    is_gone = change.kind == "column_removed"
    owner = (before or after).owner
    return ProposedChange.of(
        change, owner=owner, file=after.path, line=None if is_gone else line, fingerprint=fingerprint
    )


def whole_change(before: DbtNode | None, after: DbtNode, kind: str = "logic_changed") -> ProposedChange:
    """For an edit that cannot be pinned to a column."""
    content = after.raw_code or after.compiled_sql or after.checksum
    return proposed(Change(kind, after.unique_id), before, after, digest([content, after.identifier])[:24])


class Move(NamedTuple):
    change: ProposedChange
    frees_the_name: bool
    """Nothing is built under the old name any more."""


def move_of(old: DbtNode, new: DbtNode, pair: Pair) -> Move | None:
    key, former_id = new.unique_id, pair.former_ids.get(new.unique_id)
    was_stored = old.materialized != "ephemeral"
    if key in pair.removed or (was_stored and new.materialized == "ephemeral"):
        return Move(proposed(Change("table_removed", former_id or key), old, new), True)
    has_other_name = old.identifier.lower() != new.identifier.lower() and not pair.aliases_are_local
    has_other_place = old.placement != new.placement and (old.database, old.schema) != (
        new.database,
        new.schema,
    )
    # A source that points elsewhere has other rows, and leaves its old table alone.
    is_moved = was_stored and new.resource_type != "source" and (has_other_name or has_other_place)
    if not (former_id or is_moved):
        return None
    name = ".".join(filter(None, [*(new.placement if has_other_place else ()), new.identifier]))
    change = Change("table_renamed", former_id or key, new_name=key if former_id else name)
    return Move(proposed(change, old, new), is_moved)


def logic_changes(
    before: Reading,
    after: Reading,
    old: Logic,
    new: Logic,
    settled: Collection[str],
    built: Mapping[str, str],
) -> Iterator[ProposedChange]:
    """`settled` are the columns whose coming or going is explained. `built` are types from a built head."""
    table, nodes = after.node.unique_id, (before.node, after.node)
    come = [name for name in after.columns if name not in before.columns and name not in settled]
    for name, spelled in before.columns.items():
        was = old.columns[name]
        if name in after.columns:
            now = new.columns[name]
            types = _types(was, now, before.shape.columns[spelled], built.get(name))
            if types:
                yield proposed(
                    Change("type_changed", table, spelled, before=types[0], after=types[1]), *nodes
                )
            if was.fingerprint != now.fingerprint and not _is_only_recast(was, now, is_retyped=bool(types)):
                change = Change("logic_changed", table, spelled, before=was.expression, after=now.expression)
                yield proposed(change, *nodes, now.fingerprint)
        elif name in settled:
            continue
        elif twin := next((each for each in come if new.columns[each].fingerprint == was.fingerprint), None):
            come.remove(twin)
            yield proposed(
                Change("column_renamed", table, spelled, after.columns[twin], confidence=CERTAIN), *nodes
            )
        else:
            yield proposed(Change("column_removed", table, spelled), *nodes)
    for name in come:
        yield proposed(
            Change("column_added", table, after.columns[name]), *nodes, new.columns[name].fingerprint
        )
    yield from _row_changes(before.node, after.node, old, new)


def _is_only_recast(was: ColumnLogic, now: ColumnLogic, *, is_retyped: bool) -> bool:
    if was.uncast and now.uncast:
        return was.uncast == now.uncast and (is_retyped or same_type(was.type, now.type))
    return is_retyped and (was.uncast or was.fingerprint) == (now.uncast or now.fingerprint)


def _types(was: ColumnLogic, now: ColumnLogic, stored: str, built: str | None) -> tuple[str, str] | None:
    if was.fingerprint == now.fingerprint:
        return None
    if now.fields and not set(was.fields) <= set(now.fields):
        return f"struct({', '.join(was.fields)})", f"struct({', '.join(now.fields)})"
    if was.uncast and now.uncast:
        return None if same_type(was.type, now.type) else (was.type, now.type)
    if stored and built and not same_type(stored, built):
        return stored, built
    old = was.type or stored
    return (old, now.type) if is_other_sort(old, now.type) else None


def is_other_sort(one: str | None, other: str | None) -> bool:
    """A cast and a catalog spell one type differently: Snowflake stores an `int` as `NUMBER`."""
    return bool(one and other and _sort_of(one) != _sort_of(other))


def _sort_of(spelling: str) -> str:
    family = type_family(spelling)
    return "number" if family in _NUMBERS else "timestamp" if family.startswith("timestamp") else family


def _row_changes(before: DbtNode, after: DbtNode, old: Logic, new: Logic) -> Iterator[ProposedChange]:
    was = [text for key, text in old.clauses.items() if key not in new.clauses]
    now = [text for key, text in new.clauses.items() if key not in old.clauses]
    settings = changed_settings(before, after)
    blocks = [" ".join(" ".join(code.split()) for code, _ in blocks_of(node)) for node in (before, after)]
    if old.rows == new.rows:
        was, now = ([], []) if reads_alike(*blocks) else ([blocks[0]], [blocks[1]])
    was += [f"{key}={before.config.get(key)}" for key in settings]
    now += [f"{key}={after.config.get(key)}" for key in settings]
    if old.rows != new.rows or now:
        change = Change(
            "rows_changed", after.unique_id, before="; ".join(was) or None, after="; ".join(now) or None
        )
        yield proposed(change, before, after, digest([new.rows, now])[:24])


def stored_changes(
    before: DbtNode, after: DbtNode, old: Mapping[str, str], new: Mapping[str, str]
) -> list[ProposedChange]:
    """Between two lists of columns and their types, of a table whose SQL is not there to compare."""
    spellings = {name.lower(): name for name in old}
    sides = [
        [Column(spellings.get(n.lower(), n), kind or None) for n, kind in side.items()] for side in (old, new)
    ]
    return [proposed(change, before, after) for change in compare(after.unique_id, *sides)]


def declared_changes(before: DbtNode, after: DbtNode) -> list[ProposedChange]:
    """Types and constraints in YAML. A model's are mere documentation unless its contract is enforced."""
    if after.resource_type != "seed" and (
        before.declared == after.declared or not (after.resource_type == "source" or before.contract_enforced)
    ):
        return []
    old, new = _declared(before), _declared(after)
    shared = [name for name in old if name in new]
    sides = [old[name] for name in shared], [replace(new[name], name=old[name].name) for name in shared]
    return [proposed(change, before, after) for change in compare(after.unique_id, *sides)]


def _declared(node: DbtNode) -> dict[str, Column]:
    if node.resource_type == "seed":
        types = node.config.get("column_types")
        return (
            {name.lower(): Column(name, str(kind)) for name, kind in types.items()}
            if isinstance(types, dict)
            else {}
        )
    return {
        column.name.lower(): Column(
            column.name, column.type, {"not_null", "primary_key"}.isdisjoint(column.constraints)
        )
        for column in node.declared
    }
