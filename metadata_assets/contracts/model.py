"""A contract as Assay understands it: tables, their columns, and terms that can be measured."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

from metadata_assets.catalog.facts import Key
from metadata_assets.config.document import Place

SCHEMA, QUALITY, FRESHNESS = ASPECTS = ("schema", "quality", "freshness")
UNSETTLED = ("draft", "proposed")
RETIRED = "retired"

Endpoint = Decimal | str
"""A number, or an ISO date or time."""


@dataclass(frozen=True)
class Limit:
    """The values that are accepted: those within an interval, or with `is_inverted` those outside it."""

    low: Endpoint | None = None
    high: Endpoint | None = None
    excludes_low: bool = False
    excludes_high: bool = False
    is_inverted: bool = False

    def lies_within(self, other: "Limit") -> bool:
        """Whether the other accepts all that this accepts."""
        if self.is_inverted:
            return other.is_inverted and other._covered_by(self)
        if other.is_inverted:
            below, above = Limit(high=other.low, excludes_high=True), Limit(other.high, excludes_low=True)
            return self._covered_by(below) or self._covered_by(above)
        return self._covered_by(other)

    def _covered_by(self, other: "Limit") -> bool:
        starts = other.low is None or _precedes(other.low, self.low, other.excludes_low > self.excludes_low)
        ends = other.high is None or _precedes(
            self.high, other.high, other.excludes_high > self.excludes_high
        )
        return starts and ends

    def __str__(self) -> str:
        low, high = (
            f"{bound:,f}" if isinstance(bound, Decimal) else bound for bound in (self.low, self.high)
        )
        if self.is_inverted:
            return f"not {low}" if low == high else f"not from {low} to {high}"
        if low == high:
            return str(low)
        start = low and f"{'over' if self.excludes_low else 'at least'} {low}"
        end = high and f"{'under' if self.excludes_high else 'at most'} {high}"
        return " and ".join(filter(None, (start, end)))


def _precedes(one: Any, other: Any, is_strict: bool) -> bool:
    return type(one) is type(other) and (one < other or (one == other and not is_strict))


NONE = Limit(high=Decimal(0))


class Metric(StrEnum):
    """What a term measures."""

    NULLS = "null values"
    MISSING = "missing values"
    UNLISTED = "values that are not listed"
    UNMATCHED = "values that do not match"
    OUT_OF_RANGE = "values out of range"
    WRONG_LENGTH = "values of another length"
    DUPLICATES = "duplicates"
    ORPHANS = "values without a parent"
    ROWS = "rows"
    WRONG_TYPE = "values of another type"
    SQL = "the result of a query"
    AGE = "age in hours"


@dataclass(frozen=True)
class Term:
    """A promise about rows: the `metric` of the `columns` stays within the `limit`."""

    place: Place
    aspect: str
    metric: Metric
    columns: tuple[str, ...] = ()
    limit: Limit = NONE
    is_percent: bool = False
    blocks: bool = True
    values: tuple[str | None, ...] = ()
    """Those that are valid, or that count as missing."""
    text: str | None = None
    """A pattern, a query or a logical type."""
    range: Limit | None = None
    """Of each value, or of its length."""
    parent: str | None = None
    """The schema object that a foreign key refers to, in its `parent_columns`."""
    parent_columns: tuple[str, ...] = ()

    def describe(self) -> str:
        listed = ", ".join("null" if value is None else f'"{value}"' for value in self.values)
        parent = self.parent and f"in {self.parent}.{', '.join(self.parent_columns)}"
        detail = listed or parent or " ".join(str(self.text or self.range or "").split())
        what = f"{self.metric} ({detail})" if detail else self.metric
        if self.limit == NONE and self.metric not in (Metric.SQL, Metric.ROWS, Metric.AGE):
            return f"no {what}"
        return f"{what}: {self.limit}{' percent' * self.is_percent}"


@dataclass(frozen=True)
class Unenforced:
    """Something that a contract says and Assay does not check."""

    place: Place
    subject: str
    """The schema object or property that it is about. Empty for the whole contract."""
    term: str
    reason: str
    fingerprint: str = ""


@dataclass(frozen=True)
class Property:
    place: Place
    name: str
    column: str
    id: str | None = None
    logical_type: str | None = None
    physical_type: str | None = None
    is_required: bool = False
    is_zoned: bool = False
    format: str | None = None


@dataclass(frozen=True)
class SchemaObject:
    place: Place
    name: str
    table: str
    """Its physical name."""
    id: str | None = None
    properties: tuple[Property, ...] = ()
    keys: tuple[Key, ...] = ()
    terms: tuple[Term, ...] = ()

    def property_of(self, column: str | None) -> Property | None:
        return next((p for p in self.properties if p.column.casefold() == str(column).casefold()), None)

    def forbids_nulls(self, column: str) -> bool:
        return any(t.metric is Metric.NULLS and t.limit == NONE for t in self.terms_on(column))

    def terms_on(self, column: str) -> list[Term]:
        return [term for term in self.terms if column.casefold() in map(str.casefold, term.columns)]


@dataclass(frozen=True)
class Contract:
    id: str
    version: str
    status: str
    hash: str
    name: str | None = None
    owner: str | None = None
    product: str | None = None
    servers: tuple[str, ...] = ()
    qualifiers: tuple[str, ...] = ()
    """From its servers, the `database.schema` and `schema` that may stand before a table's name."""
    objects: tuple[SchemaObject, ...] = ()
    unenforced: tuple[Unenforced, ...] = ()

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def is_binding(self) -> bool:
        return self.status not in (*UNSETTLED, RETIRED)

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.id.casefold(), self.title.casefold())


def version_numbers(version: str) -> tuple[int, ...]:
    """Major, minor and patch at least, so that 2 is 2.0.0."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,30}", _release(version))]
    return (*numbers, *[0] * (3 - len(numbers)))


def version_order(version: str) -> tuple[object, ...]:
    """By number, and a pre-release before its release."""
    suffix = version.partition("+")[0].removeprefix(_release(version))
    return version_numbers(version), not suffix, re.sub(r"\d+", lambda n: n[0].zfill(30), suffix), version


def _release(version: str) -> str:
    # A hyphen before digits alone belongs to a date, as in 2030-01-31.
    return re.split(r"\+|(?<=\d)-?(?=[A-Za-z])", version, maxsplit=1)[0]
