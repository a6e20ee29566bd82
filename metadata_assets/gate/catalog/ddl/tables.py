"""The catalog's tables as a migration changes them, and what a name in it means.

Readers know a table by its name, and PostgreSQL's views know it by identity. So a `Slot` is a name, and a
`Table` keeps its id as it moves between slots. Tables never change in place, which makes a rollback a copy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.gate.evidence import AMBIGUOUS, MISSING, STALE, TRUNCATED
from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.relations import Name

USUAL_SCHEMAS = {
    "postgres": "public",
    "redshift": "public",
    "snowflake": "public",
    "duckdb": "main",
    "tsql": "dbo",
}
TEMPORARY = "pg_temp"
ONLY_UNAPPLIED = "Give only the migrations that have not run, or harvest again with `assay run`."
new_id = count().__next__


class Doubt(Exception):
    """A statement cannot be applied. It becomes a gap of this kind."""

    def __init__(self, reason: str, kind: str = TRUNCATED, cure: str = "Write it as plain DDL.") -> None:
        super().__init__(reason)
        self.kind, self.cure = kind, cure


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Field:
    name: str
    type: str | None = None
    nullable: bool | None = None
    origins: frozenset[Spot] = frozenset()
    """The catalog's columns whose values it holds in the clear."""
    id: int = field(default_factory=new_id)


@dataclass(frozen=True)
class Table:
    kind: str
    fields: tuple[Field, ...]
    is_partial: bool = False
    sql: str | None = None
    search_path: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """What a view calls its first columns, if it lists them."""
    needs: frozenset[int] = frozenset()
    """The ids of the tables and fields that a view reads."""
    defined_at: Place | None = None
    id: int = field(default_factory=new_id)

    @property
    def is_view(self) -> bool:
        return self.kind.endswith("view")


@dataclass(frozen=True, eq=False)
class Slot:
    database: str
    schema: str
    name: str
    label: str
    is_default: bool
    """In the schema that a bare name means."""
    namespace: str | None = None
    node: Node | None = None
    rank: int = 0
    """A name means a table of a higher rank only if it can mean no other.

    1 is of another dialect, 2 of a dbt project whose warehouse is not known, 3 a file, a topic or the hub's.
    """
    is_model: bool = False
    """Of the hub, or of a dbt project whose warehouse is not known."""

    @property
    def home(self) -> tuple[str, str] | None:
        return (self.namespace, self.database.casefold()) if self.namespace else None


class Tables:
    def __init__(self, before: dict[Slot, Table], rules: Rules) -> None:
        self.before, self.now, self.rules = before, dict(before), rules
        self.database = ""
        self.search_path: tuple[str, ...] = ()
        self.binds_views = rules.family in ("postgres", "redshift")
        self._minds_case = rules.family == "postgres"
        self._has_defaults = any(slot.is_default for slot in before if not slot.rank)
        self._by_name: dict[str, list[Slot]] = defaultdict(list)
        for slot in before:
            self._by_name[slot.name.casefold()].append(slot)

    def spelled(self, name: Name) -> str:
        return (name.key or name.text) if self._minds_case else name.text

    def is_named(self, known: str, name: Name) -> bool:
        return known == self.spelled(name) if self._minds_case else known.casefold() == name.text.casefold()

    def existing(self, parts: Sequence[Name], *, is_optional: bool = False) -> Slot | None:
        """A migration tool may choose the schema, so a table that must exist is looked for in any."""
        slots = [slot for slot in self._by_name[parts[-1].text.casefold()] if slot in self.now]
        slot = self._meant(slots, parts, is_strict=is_optional)
        if slot or is_optional:
            return slot
        cure = "Harvest its database with `assay run`, or correct the name."
        raise Doubt(f"the catalog has no table {dotted(parts)} at that point", MISSING, cure)

    def require(self, parts: Sequence[Name]) -> Slot:
        slot = self.existing(parts)
        assert slot
        return slot

    def has_had(self, parts: Sequence[Name]) -> bool:
        """Whether the name has meant a table that is gone."""
        gone = [slot for slot in self._by_name[parts[-1].text.casefold()] if slot not in self.now]
        return any(self._meant([slot], parts, is_strict=False) for slot in gone)

    def slot(self, parts: Sequence[Name], beside: Slot | None = None, *, replaces: bool = False) -> Slot:
        """Where a table of this name goes, whether or not one is there. `beside` is where it comes from."""
        slots = self._by_name[parts[-1].text.casefold()]
        near = [s for s in slots if s.schema != TEMPORARY or (len(parts) > 1 and parts[-2].text == TEMPORARY)]
        near = [
            s
            for s in near
            if not s.rank and not (beside and beside.home and s.home not in (None, beside.home))
        ]
        if len(parts) == 1 and self.search_path:
            parts = [Name(self.search_path[0]), *parts]
        if found := self._meant(near, parts, is_strict=True):
            return found
        if replaces and (found := self._replaced_elsewhere(parts)):
            return found
        usual = USUAL_SCHEMAS.get(self.rules.family, "")
        database, schema, name = ["", "", *map(self.spelled, parts)][-3:]
        is_default = not schema or schema.casefold() == usual
        label = ".".join(map(self.spelled, parts))
        if beside and beside.schema.casefold() == schema.casefold():
            label, is_default = beside.label.removesuffix(beside.name) + name, beside.is_default
        database = database or (beside.database if beside else self.database)
        slots.append(
            Slot(database, schema or usual, name, label, is_default, beside.namespace if beside else None)
        )
        return slots[-1]

    def in_schema(self, parts: Sequence[Name]) -> list[Slot]:
        found = [s for s in self.now if not s.rank and self._fits(s, [*parts, Name(s.name, s.name)])]
        self._require_one_home(found, parts)
        return found

    def field(self, slot: Slot, name: Name, *, is_optional: bool = False) -> Field | None:
        table = self.now[slot]
        alike = [f for f in table.fields if f.name.casefold() == name.text.casefold()]
        exact = [f for f in alike if self.is_named(f.name, name)]
        if found := exact or ([] if is_optional else alike):
            return found[0]
        if table.is_partial:
            return self._discover(slot, self.spelled(name))
        if is_optional:
            return None
        raise Doubt(f"{slot.label} has no column {name.text} at that point", STALE, ONLY_UNAPPLIED)

    def set_fields(self, slot: Slot, fields: Iterable[Field]) -> None:
        self.now[slot] = replace(self.now[slot], fields=tuple(fields))

    def assume_nullable(self, slot: Slot, field: Field, *, nullable: bool) -> None:
        """Events do not say which columns may be null. A statement that changes it does."""
        self._revise(
            slot, lambda old: (replace(f, nullable=nullable) if f.id == field.id else f for f in old)
        )

    def _replaced_elsewhere(self, parts: Sequence[Name]) -> Slot | None:
        """A table outside the migration's databases. Were it taken for new, its readers would be missed."""
        written = dotted(parts).casefold()
        slots = [
            slot
            for slot in self._by_name[parts[-1].text.casefold()]
            if slot in self.now and slot.rank > 1 and (slot.is_model or slot.label.casefold() == written)
        ]
        found = self._meant(slots, parts, is_strict=False)
        if found and len(parts) == 1 and not all(slot.rank for slot in self.before):
            cure = "Write its schema too, or give --source."
            raise Doubt(f"{dotted(parts)} could be new, or replace {found.label}", AMBIGUOUS, cure)
        return found

    def _discover(self, slot: Slot, name: str) -> Field:
        """The catalog may not know all of a table's columns."""
        found = Field(name)
        self._revise(slot, lambda fields: (*fields, found))
        self.set_fields(slot, (*self.now[slot].fields, found))
        return found

    def _revise(self, slot: Slot, revised: Callable[[Sequence[Field]], Iterable[Field]]) -> None:
        """Corrects what the table was before the migration."""
        for origin, was in self.before.items():
            if was.id == self.now[slot].id:
                self.before[origin] = replace(was, fields=tuple(revised(was.fields)))

    def _meant(self, slots: Sequence[Slot], parts: Sequence[Name], *, is_strict: bool) -> Slot | None:
        found = [slot for slot in slots if self._fits(slot, parts)]
        found = found or [
            s for s in slots if len(parts) > 1 and s.label.casefold() == dotted(parts).casefold()
        ]
        exact = [slot for slot in found if self.is_named(slot.name, parts[-1])]
        found = exact if exact or is_strict else found
        if temporary := [slot for slot in found if slot.schema == TEMPORARY]:
            return temporary[0]
        found = [slot for slot in found if slot.rank == min(other.rank for other in found)]
        is_bare = len(parts) == 1 or not parts[-2].text
        if is_bare and self.search_path:
            in_each = ([s for s in found if s.schema.casefold() == n.casefold()] for n in self.search_path)
            found = next(filter(None, in_each), [])
        elif is_bare:
            self._require_one_home(found, parts)
            is_only_default = is_strict and self._has_defaults
            found = [s for s in found if s.is_default] or ([] if is_only_default else found)
        if len(found) > 1:
            raise _ambiguity(parts, found)
        return found[0] if found else None

    def _fits(self, slot: Slot, parts: Sequence[Name]) -> bool:
        database, schema, _ = ["", "", *(part.text.casefold() for part in parts)][-3:]
        database = database or self.database.casefold()
        # DuckDB lets `database.table` stand for a table in its default schema.
        if len(parts) == 2 and slot.is_default and self.rules.family == "duckdb":
            schema = "" if schema == slot.database.casefold() else schema
        pairs = ((database, slot.database), (schema, slot.schema))
        return all(not (written and known) or written == known.casefold() for written, known in pairs)

    def _require_one_home(self, slots: Sequence[Slot], parts: Sequence[Name]) -> None:
        if len({slot.home for slot in slots} - {None}) > 1:
            raise _ambiguity(parts, slots)


def dotted(parts: Sequence[Name]) -> str:
    return ".".join(part.text for part in parts)


def _ambiguity(parts: Sequence[Name], slots: Sequence[Slot]) -> Doubt:
    choices = sorted(f"{slot.label} ({slot.namespace})" if slot.namespace else slot.label for slot in slots)
    cure = "Write more of the name, or give --source."
    return Doubt(f"{dotted(parts)} could be {' or '.join(choices[:5])}", AMBIGUOUS, cure)
