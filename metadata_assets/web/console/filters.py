"""How templates write addresses, times and figures."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from metadata_assets.mastering.scores import rounded_down
from metadata_assets.plurals import counted

_TONES = {
    "good": "passed pass healthy kept active reviewed resolved repaired proven complete succeeded approved",
    "warn": "warning warn at_risk lapsed overdue unfinished changes held stale risky",
    "bad": "failed fail error blocked block breached broken breaking breaks revoked values_left not_reviewed",
    "info": "open running info",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_UNITS = ((2 * 86_400, 86_400, "days"), (3600, 3600, "h"), (60, 60, "min"))


def url(path: str, /, *parts: object, **query: object) -> str:
    """Users' names go in `query`, as one with a slash cannot be a part of a path."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    path = "/".join([path, *(quote(str(part), safe="") for part in parts)])
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def tone(state: object) -> str:
    return _TONE_OF.get(str(state).lower().replace(" ", "_"), "plain")


def number(value: float | None) -> str:
    return "not measured" if value is None else f"{value:,}"


def share(numerator: float | None, denominator: float | None) -> str:
    """Rounded down, so that 100% is never a rounding."""
    if numerator is None or not denominator:
        return "not measured"
    return f"{int(numerator * 1000 / denominator) / 10:g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "not measured"
    for least, size, unit in _UNITS:
        if seconds >= least:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if text else ""


def ago(text: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(text)).total_seconds()
    if abs(seconds) < 60:
        return "just now"
    return f"{duration(seconds)} ago" if seconds > 0 else f"in {duration(-seconds)}"


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (tone, number, share, duration, moment, ago, counted, rounded_down)
}
