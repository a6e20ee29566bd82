"""Writes Delta tables so that a run which changes nothing commits nothing."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
from deltalake import DeltaTable, write_deltalake

from metadata_assets.store.fence import confirm_locks

# Statistics stay in the log for good, so they cover no column that could hold a personal value.
_NO_STATISTICS = {"delta.dataSkippingNumIndexedCols": "0"}
_GOLDEN = {"delta.dataSkippingStatsColumns": "mdm_id", "delta.enableChangeDataFeed": "true"}


def read(path: Path, version: int | None = None) -> pl.DataFrame:
    return pl.DataFrame(DeltaTable(path, version=version).to_pyarrow_table(engine="datafusion"))


def read_part(
    path: Path, version: int, columns: Sequence[str] | None = None, mdm_ids: Sequence[str] | None = None
) -> pl.DataFrame:
    """Only those columns, of the rows with those ids."""
    predicate = None
    if mdm_ids is not None:
        # Anything else is no id, and so nobody's text becomes SQL.
        listed = ", ".join(f"'{each}'" for each in mdm_ids if re.fullmatch("[0-9a-f-]+", each))
        predicate = f"mdm_id in ({listed})" if listed else "false"
    found = DeltaTable(path, version=version).scan(list(columns) if columns else None, predicate)
    return pl.DataFrame(found.read_all())


def read_if_there(path: Path) -> pl.DataFrame | None:
    return read(path) if DeltaTable.is_deltatable(str(path)) else None


def has_same_rows(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """In any order."""
    return one.height == other.height and one.hash_rows().sort().equals(other.hash_rows().sort())


def replace(path: Path, rows: pl.DataFrame) -> int:
    """Makes the table hold `rows`, and returns its version."""
    current = read_if_there(path)
    if current is None or current.schema != rows.schema or not has_same_rows(current, rows):
        _overwrite(path, rows, _NO_STATISTICS)
    return DeltaTable(path).version()


def append(path: Path, rows: pl.DataFrame) -> int:
    if not DeltaTable.is_deltatable(str(path)):
        _overwrite(path, rows, _NO_STATISTICS)
    elif rows.height:
        confirm_locks()
        write_deltalake(path, rows.to_arrow(), mode="append")
    return DeltaTable(path).version()


def merge_golden(path: Path, rows: pl.DataFrame, stamp: Mapping[str, pl.Expr]) -> tuple[int, pl.DataFrame]:
    """Touches only the rows that changed, so the change feed and each row's `stamp` stay true.

    Returns the table's version and its rows.
    """
    current, stamped = read_if_there(path), rows.with_columns(**stamp)
    if current is None or current.schema != stamped.schema:
        _overwrite(path, stamped, _GOLDEN)
        return DeltaTable(path).version(), stamped
    before, after = current.select(rows.columns).hash_rows(), rows.hash_rows()
    changed, is_kept = stamped.filter(~after.is_in(before.implode())), before.is_in(after.implode())
    gone = current.filter(~is_kept).join(changed, on="mdm_id", how="anti")
    changes = pl.concat([changed.with_columns(is_gone=False), gone.with_columns(is_gone=True)])
    if len(changes):
        values = {column: f"new.{column}" for column in stamped.columns}
        confirm_locks()
        (
            DeltaTable(path)
            .merge(changes.to_arrow(), "old.mdm_id = new.mdm_id", source_alias="new", target_alias="old")
            .when_matched_delete("new.is_gone")
            .when_matched_update(values)
            .when_not_matched_insert(values)
            .execute()
        )
    return DeltaTable(path).version(), pl.concat([current.filter(is_kept), changed])


def _overwrite(path: Path, rows: pl.DataFrame, configuration: Mapping[str, str]) -> None:
    confirm_locks()
    write_deltalake(
        path, rows.to_arrow(), mode="overwrite", schema_mode="overwrite", configuration=configuration
    )
