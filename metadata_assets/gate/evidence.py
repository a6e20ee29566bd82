"""What is known about a proposed change. It holds no verdict and no clock, so equal knowledge hashes equally.

Everything that follows from a change lists the ids of its `causes`, which is what a waiver binds to.
"""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from metadata_assets.catalog.changes import Change
from metadata_assets.gate.frozen import digest, short_id, to_json

BREAKS, CHANGES = "breaks", "changes"
MISSING, STALE, TRUNCATED, AMBIGUOUS = "missing", "stale", "truncated", "ambiguous"


@dataclass(frozen=True)
class ProposedChange(Change):
    owner: str | None = None
    """Who owned the table before the change, so that a change cannot pick its own owner."""
    file: str | None = None
    line: int | None = None
    fingerprint: str | None = None
    """Of the new logic. It gives two different edits of one column two ids."""

    @classmethod
    def of(cls, change: Change, **details: Any) -> Self:
        return cls(**{field.name: getattr(change, field.name) for field in fields(Change)} | details)

    @cached_property
    def id(self) -> str:
        """The same in every run that proposes this change, however names are cased."""
        what = (self.kind, self.table, self.column, self.new_name, self.fingerprint or self.after)
        return short_id(*(part and part.lower() for part in what))


@dataclass(frozen=True)
class Impact:
    """A model, test or table that the change reaches. It has an entry for each place where it breaks."""

    table: str
    effect: str
    causes: tuple[str, ...] = ()
    kind: str = "model"
    message: str = ""
    """For a break: what it refers to that is gone."""
    columns: tuple[str, ...] = ()
    """Its own columns whose values change. Empty when all may."""
    owner: str | None = None
    file: str | None = None
    line: int | None = None
    expression: str | None = None
    fix: str | None = None
    is_outside: bool = False
    """Beyond the project, where this change cannot mend it. A break there needs its owner's sign-off."""


@dataclass(frozen=True)
class Consumer:
    """A dashboard, report, job or the like that the change reaches."""

    name: str
    kind: str
    effect: str
    causes: tuple[str, ...] = ()
    owner: str | None = None
    is_protected: bool = False
    is_certain: bool = False
    """Known to use the very column. Otherwise it reads the whole table, and may."""
    reads: tuple[str, ...] = ()
    """The tables and columns through which it is reached."""
    label: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Gap:
    """Something unknown in the path of the change. Gaps elsewhere are not evidence."""

    kind: str
    table: str
    reason: str
    causes: tuple[str, ...] = ()
    cure: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class TagReach:
    """A sensitive tag that reaches a consumer, and did not before."""

    tag: str
    consumer: str
    table: str
    column: str
    """With `table`, what the consumer reads."""
    causes: tuple[str, ...] = ()
    owner: str | None = None


@dataclass(frozen=True)
class Notice:
    """A golden table's schema changes. Its consumers were told at `opened_at`, or not yet."""

    table: str
    causes: tuple[str, ...] = ()
    opened_at: datetime | None = None
    consumers: tuple[str, ...] = ()


@dataclass(frozen=True)
class RuleChange:
    """The rules that match an entity's records change."""

    entity: str
    summary: str
    fingerprint: str
    """Of the new rules."""
    owner: str | None = None
    file: str | None = None

    @property
    def id(self) -> str:
        return short_id("matching", self.entity, self.fingerprint)


@dataclass(frozen=True)
class Breach:
    """A promise of a data contract that the change takes back."""

    contract: str
    version: str
    contract_hash: str
    message: str
    cure: str
    causes: tuple[str, ...] = ()
    table: str = ""
    """Empty where the change is to the contract itself, in `file`."""
    owner: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Evidence:
    changes: tuple[ProposedChange, ...] = ()
    impacts: tuple[Impact, ...] = ()
    consumers: tuple[Consumer, ...] = ()
    gaps: tuple[Gap, ...] = ()
    tags: tuple[TagReach, ...] = ()
    notices: tuple[Notice, ...] = ()
    rule_changes: tuple[RuleChange, ...] = ()
    author: str | None = None
    """Who proposes the change, and so cannot approve it."""
    breaches: tuple[Breach, ...] = ()

    @cached_property
    def hash(self) -> str:
        return digest(to_json(self))

    def merged(self, *others: "Evidence") -> "Evidence":
        """Sorted and without repeats, so that the order in which things were learnt leaves no trace."""
        everything = (self, *others)
        lists = {
            field.name: sorted(
                {item for each in everything for item in getattr(each, field.name)}, key=_order
            )
            for field in fields(self)
            if field.name != "author"
        }
        return replace(self, **{name: tuple(items) for name, items in lists.items()})  # type: ignore[arg-type]


def _order(item: object) -> tuple[str, str]:
    return getattr(item, "table", ""), str(to_json(item))
