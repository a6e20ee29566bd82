import pytest

from metadata_assets.catalog.changes import compare
from metadata_assets.catalog.facts import Column
from metadata_assets.catalog.types import is_widening, same_type


def columns(text):
    return [Column(*column.split(":")) for column in text.split()]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("id:int amt:int day:date", "id:int total:int day:date", ["t.amt was renamed to total"]),
        ("id:int amt:int", "id:int amount:int", ["t.amt was renamed to amount"]),
        ("id:int fax:text", "id:int nickname:text", ["t.fax was removed", "t.nickname was added"]),
        ("id:int a:int z:int", "id:int b:date z:int", ["t.a was removed", "t.b was added"]),
        ("a:int b:int c:int", "x:int y:int c:int", ["t.a was renamed to x", "t.b was renamed to y"]),
        ("a:int b:text", "b:text a:integer", []),
        ("a:int", "a:text", ["t.a changed from int to text"]),
    ],
)
def test_compare(before, after, expected):
    assert [change.describe() for change in compare("t", columns(before), columns(after))] == expected


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("INT4", "integer", "same"),
        ("character varying(20)", "VARCHAR(20)", "same"),
        ("timestamp with time zone", "TIMESTAMPTZ", "same"),
        ("int", "bigint", "wider"),
        ("varchar(20)", "text", "wider"),
        ("numeric(10,2)", "numeric(14, 4)", "wider"),
        ("int", "numeric(12,2)", "wider"),
        ("TIMESTAMP", "TIMESTAMP(6) WITHOUT TIME ZONE", "same"),
        ("INTEGER[]", "BIGINT[]", "wider"),
        ("ENUM('a')", "ENUM('a', 'b')", "wider"),
        ("STRUCT(a INT, b INT)", "STRUCT(a INT)", "narrower"),
        ("bigint", "int", "narrower"),
        ("numeric(10,2)", "numeric(10,4)", "narrower"),
        ("int", "text", "narrower"),
        ("timestamp", "date", "narrower"),
        ("int", "int[]", "narrower"),
    ],
)
def test_types_are_compared_by_meaning(before, after, verdict):
    assert verdict == (
        "same" if same_type(before, after) else "wider" if is_widening(before, after) else "narrower"
    )
