"""The tables a statement may read, found by names that are more or less qualified than the SQL's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from metadata_assets.errors import InputError
from metadata_assets.lineage.declared_types import has_fields, typed_value
from metadata_assets.lineage.influence import IDENTITY
from metadata_assets.lineage.relations import Column, Name, Relation, Value, shared_name

Columns = Mapping[str, object] | Iterable[str]
"""Column names in order, perhaps with their types."""

_PART = re.compile(r'"([^"]*)"|\[([^\]]*)\]|([^.`]+)')


class Table(NamedTuple):
    name: str
    relation: Relation | None = None
    """None when the columns are not known."""
    doubt: str | None = None


class TableFinder(Protocol):
    def find(self, parts: Sequence[Name]) -> Table: ...


def table_relation(table: str, columns: Mapping[str, str]) -> Relation | None:
    items = []
    # Nearly every table has no nested types, and this runs for each column of a project.
    is_nested = any(map(has_fields, set(columns.values())))
    for name, declared_type in columns.items():
        origin = (table, name)
        inputs = {origin: IDENTITY}
        value = typed_value(inputs, declared_type) if is_nested else Value(inputs, None, (), declared_type)
        items.append(Column(shared_name(name), value, (origin,)))
    return Relation(items, star_tables=[table]) if items else None


def split_name(dotted: str) -> tuple[str, ...]:
    return tuple("".join(groups) for groups in _PART.findall(dotted))


@dataclass(frozen=True, slots=True)
class _Entry:
    parts: tuple[str, ...]
    columns: dict[str, str]


class Schema:
    """Tables and their columns, indexed once for any number of statements.

    Takes `{"db.schema.table": {"column": "type"}}`, with names of one to three parts in any letter case.
    The columns may be a plain list, and databases and schemas may be nested mappings.
    """

    def __init__(self, tables: Mapping[str, Columns] | None = None) -> None:
        self._by_last_part: dict[str, list[_Entry]] = {}
        self._relations: dict[str, Relation | None] = {}
        if tables is not None and not isinstance(tables, Mapping):
            raise InputError('A schema maps tables to columns, like {"shop.orders": {"id": "int"}}.')
        for name, columns in (tables or {}).items():
            self._add(split_name(str(name)), columns)

    def _add(self, parts: tuple[str, ...], columns: object) -> None:
        if isinstance(columns, Mapping):
            if any(isinstance(inner, Mapping | list) for inner in columns.values()):
                for name, inner in columns.items():
                    self._add(parts + split_name(str(name)), inner)
                return
            typed = {str(name): str(kind or "") for name, kind in columns.items()}
        elif columns is None:
            typed = {}
        else:
            names = (
                list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [None]
            )
            if not all(isinstance(name, str) for name in names):
                raise InputError(
                    f'The columns of "{".".join(parts)}" must be names with types, like {{"id": "int"}}, '
                    'or a list of names, like ["id"].'
                )
            typed = dict.fromkeys(map(str, names), "")
        if not parts:
            raise InputError("A table in the schema has an empty name. Name it or remove it.")
        self._by_last_part.setdefault(parts[-1].lower(), []).append(_Entry(parts, typed))

    def find(self, parts: Sequence[Name]) -> Table:
        written = [part.text for part in parts]
        entries = self._best_entries(parts)
        if len(entries) != 1:
            name = ".".join(written)
            choices = ", ".join(".".join(entry.parts) for entry in entries)
            return Table(name, doubt=f'table "{name}" could be any of {choices}' if entries else None)
        entry = entries[0]
        name = ".".join([*written[: -len(entry.parts)], *entry.parts])
        if name not in self._relations:
            self._relations[name] = table_relation(name, entry.columns)
        return Table(name, self._relations[name])

    def _best_entries(self, parts: Sequence[Name]) -> list[_Entry]:
        ranked: dict[tuple[int, bool, int, int], list[_Entry]] = {}
        for entry in self._by_last_part.get(parts[-1].text.lower(), ()):
            # T-SQL's `db..table` leaves a part empty.
            pairs = [
                pair for pair in zip(reversed(parts), reversed(entry.parts), strict=False) if pair[0].text
            ]
            if all(part.text.lower() == known.lower() for part, known in pairs):
                rank = (
                    len(pairs),
                    len(entry.parts) == len(parts),
                    sum(part.key == known for part, known in pairs),
                    sum(part.text == known for part, known in pairs),
                )
                ranked.setdefault(rank, []).append(entry)
        return ranked[max(ranked)] if ranked else []
