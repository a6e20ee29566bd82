"""Compares column types by meaning, so that two spellings of one type are no change."""

import math
import re
from typing import NamedTuple

_INTEGER_DIGITS = {
    **dict.fromkeys(("tinyint", "int1"), 3),
    **dict.fromkeys(("smallint", "int2", "short", "smallserial"), 5),
    **dict.fromkeys(("int", "integer", "int4", "serial"), 10),
    **dict.fromkeys(("bigint", "int8", "int64", "long", "bigserial"), 19),
    "hugeint": 39,
}
_FLOAT_BYTES = {
    "real": 4,
    "float4": 4,
    "float": 4,
    "float8": 8,
    "float64": 8,
    "double": 8,
    "double precision": 8,
}
_TEXT = {
    "text",
    "string",
    "varchar",
    "character varying",
    "nvarchar",
    "varchar2",
    "char",
    "character",
    "clob",
}
_DECIMAL = {"decimal", "numeric", "number"}
_MICROSECONDS = 6
_SYNONYMS = {
    "bool": "boolean",
    "bytea": "blob",
    "datetime": "timestamp",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
}


class _Meaning(NamedTuple):
    family: str
    size: float = math.inf  # Characters, digits before the point, or bytes.
    scale: float = 0


def _meaning(spelling: str) -> _Meaning:
    spelling = spelling.lower()
    numbers = [int(n) for group in re.findall(r"\(([\d\s,]+)\)", spelling) for n in re.findall(r"\d+", group)]
    name = " ".join(re.sub(r"\([\d\s,]+\)", " ", spelling).split())
    if name in _INTEGER_DIGITS:
        return _Meaning("integer", _INTEGER_DIGITS[name])
    if name in _FLOAT_BYTES:
        return _Meaning("float", _FLOAT_BYTES[name])
    if name in _DECIMAL:
        if not numbers:
            return _Meaning("decimal", math.inf, math.inf)
        scale = numbers[1] if len(numbers) > 1 else 0
        return _Meaning("decimal", numbers[0] - scale, scale)
    family = "text" if name in _TEXT else _SYNONYMS.get(name, name)
    if family.startswith("timestamp"):
        return _Meaning(family, numbers[0] if numbers else _MICROSECONDS)
    return _Meaning(family, numbers[0] if numbers else math.inf)


def same_type(before: str | None, after: str | None) -> bool:
    """An unknown type contradicts nothing."""
    return not before or not after or _meaning(before) == _meaning(after)


def is_widening(before: str | None, after: str | None) -> bool:
    """Whether the new type holds every old value and is read in the same way."""
    if not before or not after:
        return True
    if before.endswith("[]") and after.endswith("[]"):
        return is_widening(before[:-2], after[:-2])
    if re.match(r"(?i)(enum|struct)\(", before) and after.startswith(f"{before[:-1]}, "):
        return True  # It has gained a value or a field.
    old, new = _meaning(before), _meaning(after)
    same_family = old.family == new.family or (old.family, new.family) == ("integer", "decimal")
    return same_family and new.size >= old.size and new.scale >= old.scale


def type_family(spelling: str | None) -> str:
    """Such as "integer", "decimal", "text" or "timestamp"."""
    return _meaning(spelling or "").family
