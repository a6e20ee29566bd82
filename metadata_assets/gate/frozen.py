"""Frozen dataclasses as JSON and back, so that a verdict can be stored, hashed and replayed."""

import json
from dataclasses import MISSING, fields, is_dataclass
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from metadata_assets.errors import InputError, did_you_mean

Frozen = TypeVar("Frozen")
_PLAIN = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def to_json(value: Any) -> Any:
    if value is None or type(value) in _PLAIN:
        return value
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if isinstance(value, datetime):
        return instant(value).isoformat()
    return {name: to_json(getattr(value, name)) for name in _names(type(value))}  # type: ignore[arg-type]


def from_json(kind: type[Frozen], body: object, place: str = "") -> Frozen:
    """Raises InputError, naming the place, for anything that `to_json` would not have written."""
    value: Frozen = _read(kind, body, place or kind.__name__.lower())
    return value


def digest(body: object) -> str:
    """Equal to the store's `hash_value`, which a run without a store does not load."""
    return sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def short_id(*parts: object) -> str:
    """What a report prints before a change, and what a sign-off or a waiver names."""
    return digest(parts)[:12]


def instant(moment: datetime) -> datetime:
    """A time without a zone is UTC, so that it means the same on every machine."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@cache
def _names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


_hints = cache(get_type_hints)


def _read(kind: Any, body: object, place: str) -> Any:
    if isinstance(kind, UnionType):
        [wanted] = set(get_args(kind)) - {NoneType}
        return None if body is None else _read(wanted, body, place)
    if get_origin(kind) is tuple:
        if not isinstance(body, list):
            raise InputError(f"{place} must be a list.")
        return tuple(_read(get_args(kind)[0], item, f"{place}[{n}]") for n, item in enumerate(body))
    if is_dataclass(kind):
        return _read_fields(kind, body, place)
    if kind is datetime:
        try:
            return instant(datetime.fromisoformat(str(body)))
        except (ValueError, OverflowError):
            raise InputError(f"{place} must be a time such as 2030-01-31T12:00:00Z.") from None
    if type(body) is kind or (kind is float and type(body) is int):
        return body
    raise InputError(f"{place} must be {_PLAIN[kind]}.")


def _read_fields(kind: Any, body: object, place: str) -> Any:
    if not isinstance(body, dict):
        raise InputError(f"{place} must be a mapping of {', '.join(_names(kind))}.")
    for name in body:
        if name not in _names(kind):
            raise InputError(f'{place} has an unknown key "{name}". {did_you_mean(name, _names(kind))}')
    for field in fields(kind):
        if field.name not in body and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f'{place} needs "{field.name}".')
    return kind(**{name: _read(_hints(kind)[name], item, f"{place}.{name}") for name, item in body.items()})
