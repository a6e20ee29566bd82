"""The one vocabulary of change, and the comparison of two versions of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from metadata_assets.catalog.facts import Column
from metadata_assets.catalog.types import is_widening, same_type

_LIKELY_RENAME = 0.7


@dataclass(frozen=True)
class Change:
    kind: str
    table: str
    column: str | None = None
    new_name: str | None = None
    before: str | None = None
    after: str | None = None
    confidence: float | None = None

    @property
    def can_break(self) -> bool:
        """Whether a reader of the table or column may stop working."""
        if self.kind == "type_changed":
            return not is_widening(self.before, self.after)
        return self.kind in ("table_removed", "column_removed", "column_renamed")

    def describe(self) -> str:
        subject = f"{self.table}.{self.column}" if self.column else self.table
        match self.kind:
            case "column_renamed":
                return f"{subject} was renamed to {self.new_name}"
            case "type_changed" | "nullability_changed":
                return f"{subject} changed from {self.before} to {self.after}"
            case _:
                return f"{subject} was {self.kind.rpartition('_')[2]}"


def compare(table: str, before: Sequence[Column] | None, after: Sequence[Column] | None) -> list[Change]:
    """`None` stands for a table that does not exist."""
    if before is None or after is None:
        if before is after:
            return []
        return [Change("table_added" if before is None else "table_removed", table)]
    old, new = {c.name: c for c in before}, {c.name: c for c in after}
    renames = _renames(before, after)
    changes = []
    for name, column in old.items():
        if name in new:
            changes += _redefinitions(table, column, new[name])
        elif name in renames:
            new_name, confidence = renames[name]
            changes.append(Change("column_renamed", table, name, new_name, confidence=confidence))
        else:
            changes.append(Change("column_removed", table, name))
    taken = {new_name for new_name, _ in renames.values()}
    return changes + [Change("column_added", table, name) for name in new if name not in old.keys() | taken]


def undo(
    change: Change, columns: Sequence[Column] | None, original: Sequence[Column] | None
) -> Sequence[Column] | None:
    """`columns` as they would be without a change that can break. `original` is the table just before it."""
    if columns is None or original is None:
        return original
    position, was = next((i, column) for i, column in enumerate(original) if column.name == change.column)
    if change.kind == "column_removed":
        return [*columns[:position], was, *columns[position:]]
    if change.kind == "column_renamed":
        return [was if column.name == change.new_name else column for column in columns]
    return [replace(column, type=was.type) if column.name == change.column else column for column in columns]


def _redefinitions(table: str, old: Column, new: Column) -> list[Change]:
    changes = []
    if not same_type(old.type, new.type):
        changes.append(Change("type_changed", table, old.name, before=old.type, after=new.type))
    if {old.nullable, new.nullable} == {True, False}:
        before, after = ("nullable" if column.nullable else "not null" for column in (old, new))
        changes.append(Change("nullability_changed", table, old.name, before=before, after=after))
    return changes


def _renames(before: Sequence[Column], after: Sequence[Column]) -> dict[str, tuple[str, float]]:
    kept = {c.name for c in before} & {c.name for c in after}
    arrivals = _places(after, kept)
    scored = [
        (_rename_confidence(gone, come, gone_place == come_place, come_place[2]), gone.name, come.name)
        for gone, gone_place in _places(before, kept)
        for come, come_place in arrivals
        if same_type(gone.type, come.type)
    ]
    renames: dict[str, tuple[str, float]] = {}
    for confidence, old, new in sorted(scored, reverse=True):
        if confidence >= _LIKELY_RENAME and old not in renames and all(new != n for n, _ in renames.values()):
            renames[old] = (new, round(confidence, 2))
    return renames


def _places(columns: Sequence[Column], kept: set[str]) -> list[tuple[Column, tuple[str | None, int, bool]]]:
    """Each column that is not kept: the kept column before it, its distance from that, and if it trails."""
    last_kept = max((i for i, column in enumerate(columns) if column.name in kept), default=-1)
    places = []
    anchor, distance = None, 0
    for index, column in enumerate(columns):
        anchor, distance = (column.name, 0) if column.name in kept else (anchor, distance + 1)
        if distance:
            places.append((column, (anchor, distance, index > last_kept)))
    return places


def _rename_confidence(gone: Column, come: Column, same_place: bool, trails: bool) -> float:
    likeness = SequenceMatcher(None, gone.name.casefold(), come.name.casefold()).ratio()
    if not same_place:
        return likeness * 0.8
    # Databases add columns at the end, so only there does the same place prove little.
    return 0.4 + likeness * 0.59 if trails else 0.7 + likeness * 0.29
