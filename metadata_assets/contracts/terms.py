"""Turns one quality entry, type option or service level of a contract into terms that can be measured."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from metadata_assets.config.document import Place
from metadata_assets.contracts.model import NONE, QUALITY, SCHEMA, Endpoint, Limit, Metric, Term
from metadata_assets.errors import did_you_mean

Entry = Mapping[str, Any]
"""As it is written in the file, with every scalar as text."""

_OPERATORS: dict[str, Callable[..., Limit]] = {
    "mustBe": lambda n: Limit(n, n),
    "mustNotBe": lambda n: Limit(n, n, is_inverted=True),
    "mustBeGreaterThan": lambda n: Limit(low=n, excludes_low=True),
    "mustBeGreaterOrEqualTo": lambda n: Limit(low=n),
    "mustBeLessThan": lambda n: Limit(high=n, excludes_high=True),
    "mustBeLessOrEqualTo": lambda n: Limit(high=n),
    "mustBeBetween": lambda *pair: Limit(min(pair), max(pair)),
    "mustNotBeBetween": lambda *pair: Limit(min(pair), max(pair), is_inverted=True),
}
# With the names that v3.0 gives under `rule`.
_METRICS = {
    **dict.fromkeys(("nullValues", "nullCheck", "nullCount", "nullPercent"), Metric.NULLS),
    **dict.fromkeys(("duplicateValues", "duplicateCount", "duplicatePercent"), Metric.DUPLICATES),
    **dict.fromkeys(("invalidValues", "validValues"), Metric.UNLISTED),
    "missingValues": Metric.MISSING,
    "rowCount": Metric.ROWS,
}
_ARGUMENTS = {
    Metric.UNLISTED: ("validValues", "pattern"),
    Metric.MISSING: ("missingValues",),
    Metric.DUPLICATES: ("properties",),
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
    **dict.fromkeys(("mo", "month", "months"), 31 * 86_400),
    **dict.fromkeys(("y", "yr", "year", "years"), 366 * 86_400),
}
_ISO_DURATION = re.compile(
    r"P(?:(?P<w>\d+)W)?(?:(?P<d>\d+)D)?(?:T(?:(?P<h>\d+)H)?(?:(?P<min>\d+)M)?(?:(?P<s>\d+)S)?)?"
)
_LARGEST_EXPONENT = 100
RANGE_OPTIONS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
LENGTH_OPTIONS = ("minLength", "maxLength")


class UnenforceableError(Exception):
    """The message says why a term cannot be checked."""


def quality_terms(
    entry: Entry, place: Place, column: str | None, column_of: Callable[[str], str]
) -> list[Term]:
    """`column` is None for an entry of a whole schema object. `column_of` finds a property's column."""
    name = entry.get("metric") or entry.get("rule")
    kind = entry.get("type") or ("sql" if entry.get("query") else "library" if name else "text")
    if kind == "custom":
        raise UnenforceableError(f"it is written for {entry.get('engine') or 'another engine'}")
    if kind not in ("library", "sql"):
        raise UnenforceableError("it is prose" if kind == "text" else f'the type "{kind}" is not known')
    blocks = str(entry.get("severity")).lower() not in ("warning", "warn", "info")
    term = Term(place, QUALITY, Metric.SQL, (column,) if column else (), blocks=blocks)
    if kind == "sql":
        if not entry.get("query"):
            raise UnenforceableError("it has no `query`")
        return [replace(term, text=entry["query"].strip().rstrip(";"), limit=_limit(entry))]
    if name not in _METRICS:
        raise UnenforceableError(
            f'the metric "{name or ""}" is not known. {did_you_mean(str(name), _METRICS)}'
        )
    unit = str(entry.get("unit") or ("percent" if name.endswith("Percent") else "rows")).lower()
    if unit not in ("rows", "percent") or (unit == "percent" and name == "rowCount"):
        raise UnenforceableError(f'{name} cannot be counted in "{unit}"')
    is_implied = name in ("nullCheck", "validValues") and _OPERATORS.keys().isdisjoint(entry)
    limit = NONE if is_implied else _of_a_count(_limit(entry), is_whole=unit == "rows")
    term = replace(term, metric=_METRICS[name], limit=limit, is_percent=unit == "percent" and limit != NONE)
    return list(_with_arguments(term, entry, column_of))


def argument_names(entry: Entry) -> tuple[str, ...]:
    """v3.0 writes them beside the rule, and later versions under `arguments`."""
    metric = _METRICS.get(entry.get("metric") or entry.get("rule") or "")
    return _ARGUMENTS.get(metric, ()) if metric else ()


def _with_arguments(term: Term, entry: Entry, column_of: Callable[[str], str]) -> Iterator[Term]:
    known = argument_names(entry)
    arguments = {key: entry[key] for key in known if key in entry} | (entry.get("arguments") or {})
    if unknown := [key for key in arguments if key not in known]:
        raise UnenforceableError(f'the argument "{unknown[0]}" is not known')
    if "properties" in arguments:
        term = replace(term, columns=tuple(column_of(str(name)) for name in listed(arguments["properties"])))
    if term.metric is Metric.ROWS:
        yield replace(term, columns=())
    elif not term.columns:
        raise UnenforceableError("it names no property")
    elif term.metric is Metric.MISSING:
        yield replace(term, values=listed(arguments.get("missingValues", [None, ""])))
    elif term.metric is not Metric.UNLISTED:
        yield term
    elif not arguments:
        raise UnenforceableError("it gives neither `validValues` nor a `pattern`")
    elif len(arguments) > 1 and term.limit != NONE:
        raise UnenforceableError("a list and a pattern cannot share one tolerance. Write two entries")
    else:
        if "validValues" in arguments:
            yield replace(term, values=listed(arguments["validValues"]))
        if "pattern" in arguments:
            yield replace(term, metric=Metric.UNMATCHED, text=pattern(arguments["pattern"]))


def range_term(options: Entry, place: Place, column: str) -> Term:
    (low, excludes_low), (high, excludes_high) = _end(options, "minimum"), _end(options, "maximum")
    return Term(
        place, SCHEMA, Metric.OUT_OF_RANGE, (column,), range=Limit(low, high, excludes_low, excludes_high)
    )


def length_term(options: Entry, place: Place, column: str) -> Term:
    low, high = (_number(options[key]) if key in options else None for key in LENGTH_OPTIONS)
    return Term(place, SCHEMA, Metric.WRONG_LENGTH, (column,), range=Limit(low, high))


def hours(value: object, unit: object) -> Decimal:
    """Reads 4 with the unit d, `4d`, and `P4D`. A month and a year are their longest."""
    text = f"{value or ''} {unit or ''}".strip()
    if (iso := _ISO_DURATION.fullmatch(text)) and any(iso.groups()):
        seconds = Decimal(sum(int(count) * _SECONDS[part] for part, count in iso.groupdict("0").items()))
    elif (plain := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]+)", text.lower())) and plain[2] in _SECONDS:
        seconds = Decimal(plain[1]) * _SECONDS[plain[2]]
    else:
        raise UnenforceableError(f'"{text}" is not a length of time. Give a `unit` of min, h, d, w or y')
    if not 1 <= seconds < 100 * _SECONDS["y"]:
        raise UnenforceableError(f'"{text}" is not a length of time that can be kept')
    return Decimal(f"{seconds / 3600:.6f}").normalize()


def listed(values: object) -> tuple[str | None, ...]:
    if not (values and isinstance(values, list) and all(v is None or isinstance(v, str) for v in values)):
        raise UnenforceableError("it needs a list of plain values")
    return tuple(values)


def pattern(text: object) -> str:
    if not (text and isinstance(text, str)):
        raise UnenforceableError("its pattern is not text. Put it in quotes")
    return text


def _limit(entry: Entry) -> Limit:
    limits = [
        make(*map(_number, entry[key] if key.endswith("Between") else [entry[key]]))
        for key, make in _OPERATORS.items()
        if entry.get(key) is not None
    ]
    if len(limits) == 2 and limits[0].high is None and limits[1].low is None:
        return replace(limits[0], high=limits[1].high, excludes_high=limits[1].excludes_high)
    if len(limits) != 1:
        raise UnenforceableError("it needs one operator, such as `mustBe` or `mustBeLessThan`")
    return limits[0]


def _of_a_count(limit: Limit, *, is_whole: bool) -> Limit:
    """One spelling for one promise: of rows, "under 1", "0" and "from 0 to 0" are all "at most 0"."""
    low, high = limit.low, limit.high
    if limit.is_inverted:
        return _of_a_count(Limit(high, excludes_low=True), is_whole=is_whole) if low == 0 else limit
    if is_whole and limit.excludes_low and isinstance(low, Decimal):
        limit = replace(limit, low=low // 1 + 1, excludes_low=False)
    if is_whole and limit.excludes_high and isinstance(high, Decimal) and high == high // 1:
        limit = replace(limit, high=high - 1, excludes_high=False)
    is_no_limit = limit.low == 0 and not limit.excludes_low and high is not None
    return replace(limit, low=None) if is_no_limit else limit


def _end(options: Entry, key: str) -> tuple[Endpoint | None, bool]:
    """`exclusiveMinimum` is a flag in v3.0, and a bound since."""
    exclusive = options.get(f"exclusive{key.title()}")
    if exclusive is None or str(exclusive).lower() in ("true", "false"):
        return (_bound(options[key]), str(exclusive).lower() == "true") if key in options else (None, False)
    if key in options:
        raise UnenforceableError(f"it has two bounds for its {key}. Keep one")
    return _bound(exclusive), True


def _bound(value: object) -> Endpoint:
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text).isoformat()
        if re.match(r"\d{4}-\d\d-\d\d", text):
            moment = datetime.fromisoformat(text)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(" ")
        return time.fromisoformat(text).isoformat() if ":" in text else _number(value)
    except (ValueError, OverflowError):
        raise UnenforceableError(f'"{text}" is not an ISO date or time') from None


def _number(value: object) -> Decimal:
    """A query may answer true or false."""
    try:
        number = Decimal({"true": "1", "false": "0"}.get(str(value).lower(), str(value)))
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise UnenforceableError(f'"{value}" is not a number')
    return number
