"""Parquet that is read as text."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from metadata_assets.errors import InputError
from metadata_assets.harvest.sheets import read_sheets

NOON = datetime(2020, 1, 2, 12, tzinfo=UTC)
TYPES = {
    "whole float": (pa.array([3.0]), "3"),
    "unmarked text": (pa.array(["Zoë".encode()]), "Zoë"),
    "bytes": (pa.array([b"\xff\x00"]), "ff00"),
    "duration": (pa.array([timedelta(hours=1)]), "1:00:00"),
    "date": (pa.array([NOON.date()]), "2020-01-02"),
    "time": (pa.array([time(1, 2)]), "01:02:00"),
    "fixed offset": (pa.array([NOON], pa.timestamp("ms", "+05:30")), "2020-01-02 12:00:00.000+00:00"),
    "wide decimal": (pa.array([Decimal("1.50")], pa.decimal256(60, 2)), "1.50"),
    "json": (pa.array(['{"a":1}'], pa.json_()), '{"a":1}'),
    "category": (pa.array(["gold"]).dictionary_encode(), "gold"),
    "dates": (pa.array([[date(2020, 1, 2), None]]), '["2020-01-02", null]'),
    "struct": (pa.array([{"n": Decimal("1.5"), "raw": b"\xff"}]), '{"n": 1.5, "raw": "ff"}'),
}


def test_every_type_becomes_text_and_a_missing_value_stays_missing(tmp_path):
    columns = {n: pa.concat_arrays([array, pa.nulls(1, array.type)]) for n, (array, _) in TYPES.items()}
    pq.write_table(pa.table({"id": [1, 2], **columns}), path := tmp_path / "a.parquet")
    filled, missing = read_sheets(path)[""].to_dicts()
    assert filled == {"id": "1", **{name: text for name, (_, text) in TYPES.items()}}
    assert missing == {"id": "2", **dict.fromkeys(TYPES)}


def test_what_duckdb_exports(tmp_path):
    key = "123e4567-e89b-12d3-a456-426614174000"
    query = f"select '{key}'::uuid, 'infinity'::date, '-infinity'::timestamp, '{{}}'::json"
    duckdb.sql(query).write_parquet(str(path := tmp_path / "a.parquet"))
    assert read_sheets(path)[""].rows() == [(key, "infinity", "-infinity", "{}")]


def test_columns_of_one_name_are_both_kept(tmp_path):
    pq.write_table(pa.table([[1], [2]], ["a", "a"]), path := tmp_path / "a.parquet")
    assert read_sheets(path)[""].to_dicts() == [{"a": "1", "a_2": "2"}]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "is empty. It needs at least one column"),
        ({"born": pa.array([2**30], pa.date32())}, 'the column "born" holds a value.*Export it as text'),
    ],
)
def test_refusals(tmp_path, columns, message):
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match=rf"a\.parquet.*{message}"):
        read_sheets(path)
