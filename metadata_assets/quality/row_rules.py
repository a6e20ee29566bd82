"""Each kind of row rule as SQL that is true for the rows that fail it.

A missing value fails `not_null` and no other rule, so that one fault is counted once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from metadata_assets.config.bounds import as_number, comparison
from metadata_assets.quality.binding import Check
from metadata_assets.quality.custom_sql import condition_sql
from metadata_assets.quality.databases.base import NUMERIC, Database, SqlColumn, text_list
from metadata_assets.quality.places import Place
from metadata_assets.quality.verdicts import bounds_in_words


class Failing(NamedTuple):
    sql: str
    fault: str
    """What is wrong with such a row, in words."""
    join: str = ""


@dataclass(frozen=True)
class Context:
    database: Database
    place: Place
    check: Check
    alias: str
    """A name that is this rule's alone within the scan."""
    now: datetime
    codes: Sequence[str] = ()
    foreign_keys: pl.DataFrame | None = None
    """Those of a table in another source."""

    @property
    def columns(self) -> list[SqlColumn]:
        return [self.database.column(self.place.dataset, name) for name in self.check.columns]


def failing(context: Context) -> Failing:
    return _KINDS[context.check.rule.kind](context)


def referenced_columns(check: Check) -> tuple[str, ...]:
    return check.rule.referenced_columns or check.columns


def distinct_keys(database: Database, place: Place, keys: Sequence[str]) -> str:
    present = " and ".join(f"{key} is not null" for key in keys)
    return f"select distinct {_numbered(keys)} from {database.relation(place.dataset)} where {present}"


def _not_null(context: Context) -> Failing:
    [column] = context.columns
    return Failing(f"{context.database.value(column)} is null", f"{column.name} is missing")


def _unique(context: Context) -> Failing:
    database, fault = context.database, f"another row has the same {context.check.column}"
    keys = [database.key(column) for column in context.columns]
    if not database.is_columnar:
        return Failing(f"{_present(context)} and count(*) over (partition by {', '.join(keys)}) > 1", fault)
    # Reading the key's columns once more is far cheaper than a window, which carries whole rows along.
    relation = database.relation(context.place.dataset)
    repeated = f"select {_numbered(keys)} from {relation} group by all having count(*) > 1"
    return Failing(f"{context.alias}_0 is not null", fault, _join(context, keys, repeated))


def _range(context: Context) -> Failing:
    database, [column], bounds = context.database, context.columns, context.check.rule.bounds
    within = [
        f"{database.number(column)} {operator} {database.number_literal(column, bound)}"
        if isinstance(bound, Decimal)
        else f"{database.time(column.dated())} {operator} {database.time_literal(bound)}"
        for operator, bound in filter(None, (comparison(*item, context.now) for item in bounds.items()))
    ]
    return _unless(context, " and ".join(within), f"{column.name} is not {bounds_in_words(bounds)}")


def _pattern(context: Context) -> Failing:
    database, [column] = context.database, context.columns
    matches = database.matches(database.text(column), str(context.check.rule.pattern))
    return _unless(context, matches, f"{column.name} does not match its pattern")


def _code_set(context: Context) -> Failing:
    database, [column] = context.database, context.columns
    if column.family in NUMERIC:
        numbers = [number for code in context.codes if (number := as_number(code)) is not None]
        listed = ", ".join(database.number_literal(column, number) for number in numbers)
        is_known = f"{database.number(column)} in ({listed or 'null'})"
    else:
        is_known = f"{database.exact_text(column)} in ({text_list(context.codes)})"
    return _unless(
        context, is_known, f"{column.name} is not in {context.check.rule.code_set or 'its values'}"
    )


def _foreign_key(context: Context) -> Failing:
    database, own, other = context.database, context.columns, context.check.other
    assert other
    if context.foreign_keys is None:
        theirs = [database.column(other.dataset, name) for name in referenced_columns(context.check)]
        is_alike = [column.family for column in own] == [column.family for column in theirs]
        key = database.key if is_alike else database.exact_text
        known = distinct_keys(database, other, list(map(key, theirs)))
    else:
        key, known = database.exact_text, database.bring(context.foreign_keys)
    return Failing(
        f"{_present(context)} and {context.alias}_0 is null",
        f"{context.check.column} is not in {other.label}",
        _join(context, list(map(key, own)), known),
    )


def _condition(context: Context) -> Failing:
    condition = condition_sql(context.database, context.place, str(context.check.rule.condition))
    return Failing(f"not {condition}", "its condition is false")


def _present(context: Context) -> str:
    return " and ".join(f"{context.database.value(column)} is not null" for column in context.columns)


def _unless(context: Context, is_sound: str, fault: str) -> Failing:
    """What cannot be read as a number or a time makes `is_sound` null, and fails."""
    return Failing(f"({is_sound}) is not true and {_present(context)}", fault)


def _numbered(keys: Sequence[str]) -> str:
    return ", ".join(f"{key} as k{n}" for n, key in enumerate(keys))


def _join(context: Context, keys: Sequence[str], query: str) -> str:
    """The query returns each key once at most, as k0, k1 and so on."""
    alias = context.alias
    renamed = ", ".join(f"k{n} as {alias}_{n}" for n in range(len(keys)))
    equal = " and ".join(f"{key} = {alias}_{n}" for n, key in enumerate(keys))
    return f" left join (select {renamed} from ({query}) as keys) as {alias} on {equal}"


_KINDS: dict[str, Callable[[Context], Failing]] = {
    "not_null": _not_null,
    "unique": _unique,
    "range": _range,
    "pattern": _pattern,
    "code_set": _code_set,
    "foreign_key": _foreign_key,
    "sql": _condition,
}
