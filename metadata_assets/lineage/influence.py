"""The ways one column can influence another, as bits, so that many paths merge with a single OR."""

from functools import cache

Origin = tuple[str, str]
"""A table and one of its columns. An empty column stands for those of its columns that are not known."""
Inputs = dict[Origin, int]

ROW_COUNT: Origin = ("", "")
"""What `count(*)` reads. It makes no edge."""

_IDENTITY, _TRANSFORMATION, _AGGREGATION, _CLEAR, _HASHED, _COUNTED = (1 << bit for bit in range(6))
WINDOW, CONDITIONAL, JOIN, FILTER, GROUP_BY, SORT = (1 << bit for bit in range(6, 12))
# DISTINCT, UNNEST and the like let a column decide the rows without a clause that says so.
# These make an edge only for a column that would otherwise have none.
IMPLIED_JOIN, IMPLIED_FILTER, IMPLIED_GROUP_BY = (1 << bit for bit in range(12, 15))
# Marks those whose rows were later aggregated: they alter values of other outputs, not only repeat them.
AGGREGATED_SINCE = 1 << 15

IDENTITY = _IDENTITY | _CLEAR
TRANSFORMATION = _TRANSFORMATION | _CLEAR
AGGREGATION = _AGGREGATION | _CLEAR
HASH = _TRANSFORMATION | _HASHED
HASH_AGGREGATION = _AGGREGATION | _HASHED
COUNT = _AGGREGATION | _COUNTED

_STRENGTH = _IDENTITY | _TRANSFORMATION | _AGGREGATION
_MASKING = _CLEAR | _HASHED | _COUNTED
DIRECT = _STRENGTH | _MASKING
ON_COLUMN = DIRECT | WINDOW | CONDITIONAL
IMPLIED = IMPLIED_JOIN | IMPLIED_FILTER | IMPLIED_GROUP_BY | AGGREGATED_SINCE

_INDIRECT_WORDS = {
    WINDOW: "WINDOW",
    CONDITIONAL: "CONDITIONAL",
    JOIN | IMPLIED_JOIN: "JOIN",
    FILTER | IMPLIED_FILTER: "FILTER",
    GROUP_BY | IMPLIED_GROUP_BY: "GROUP_BY",
    SORT: "SORT",
}


@cache
def compose(outer: int, inner: int) -> int:
    """The influence of an input that reaches a value by `inner`, when that value is used by `outer`.

    As in OpenLineage, the indirect step nearest the output names the edge.
    """
    result = inner & ~ON_COLUMN
    if inner & ON_COLUMN:
        result |= outer & ~DIRECT
    if outer & DIRECT:
        result |= inner & (WINDOW | CONDITIONAL)
        if inner & DIRECT:
            result |= 1 << (((outer | inner) & _STRENGTH).bit_length() - 1)
            result |= outer & (_HASHED | _COUNTED) | (inner & _MASKING if outer & _CLEAR else 0)
    return result


def add_inputs(into: Inputs, inputs: Inputs, use: int = IDENTITY) -> None:
    if use != IDENTITY:
        for origin, bits in inputs.items():
            into[origin] = into.get(origin, 0) | compose(use, bits)
    elif into:
        for origin, bits in inputs.items():
            into[origin] = into.get(origin, 0) | bits
    else:
        into.update(inputs)


@cache
def edge_kinds(bits: int) -> tuple[tuple[str, str], ...]:
    """OpenLineage's type and subtype for each edge the bits stand for, with the strongest direct one."""
    kinds = [("INDIRECT", word) for mask, word in _INDIRECT_WORDS.items() if bits & mask]
    if bits & _STRENGTH:
        strength = (bits & _STRENGTH).bit_length() - 1
        kinds.insert(0, ("DIRECT", ("IDENTITY", "TRANSFORMATION", "AGGREGATION")[strength]))
    return tuple(kinds)


@cache
def hashes_and_counts(all_bits: int) -> tuple[bool, bool]:
    if all_bits & _CLEAR:
        return False, False
    return bool(all_bits & _HASHED), bool(all_bits & _COUNTED)
