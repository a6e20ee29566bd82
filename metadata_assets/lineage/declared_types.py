"""The structure inside a declared type, so that `s.*` and UNNEST can list a struct's fields.

Read as text, since a schema's types may be in any engine's spelling or in none.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache

from metadata_assets.lineage.influence import TRANSFORMATION, Inputs
from metadata_assets.lineage.relations import Column, Name, Relation, Value, combined_inputs

_ARRAY = re.compile(r"\s*(?:(?:array|list|nullable)\s*[<(](.*)[>)]|(.*)\[\d*\])\s*", re.I | re.S)
_STRUCT = re.compile(r"\s*(?:struct|row|tuple|nested)\s*[<(](.*)[>)]\s*", re.I | re.S)
_FIELD = re.compile(r"""\s*(?:"([^"]+)"|`([^`]+)`|([^\s:<(]+))[\s:]+(\S.*)""", re.S)


def typed_value(inputs: Inputs, declared_type: str) -> Value:
    fields = _fields(declared_type)
    return Value(inputs, _lazy_fields(inputs, fields) if fields else None, (), declared_type)


def _lazy_fields(inputs: Inputs, fields: Sequence[tuple[str, str]]) -> Callable[[], Relation]:
    def list_fields() -> Relation:
        part = combined_inputs([Value(inputs)], TRANSFORMATION)
        return Relation([Column(Name(name), typed_value(part, kind)) for name, kind in fields])

    return cache(list_fields)


def has_fields(declared_type: str) -> bool:
    return bool(_fields(declared_type))


def is_map(value: Value) -> bool:
    return value.declared_type.lstrip().lower().startswith("map")


def is_struct(value: Value) -> bool:
    return bool(_STRUCT.fullmatch(value.declared_type))


def holds_scalars(value: Value) -> bool:
    """Whether the value is declared to be an array whose elements have no fields."""
    element = _element(value.declared_type)
    return element != value.declared_type and not re.match(r"\s*(struct|record|row|tuple)", element, re.I)


def _element(declared_type: str) -> str:
    while match := _ARRAY.fullmatch(declared_type):
        declared_type = match[1] or match[2] or ""
    return declared_type


@cache
def _fields(declared_type: str) -> tuple[tuple[str, str], ...]:
    struct = _STRUCT.fullmatch(_element(declared_type))
    if not struct:
        return ()
    fields = [_FIELD.fullmatch(part) for part in _split(struct[1])]
    if not all(fields):
        return ()
    return tuple((field[1] or field[2] or field[3], field[4]) for field in fields if field)


def _split(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            parts.append(text[start:position])
            start = position + 1
    return [*parts, text[start:]]
