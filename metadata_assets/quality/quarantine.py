"""The Delta table of failed rows. One row of it is one source row that fails one rule.

Sources are never written to, so a row is known by a keyed hash of its values. Mending it makes it another
row, and so does breaking it again after a release.
"""

import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa
from deltalake import DeltaTable, write_deltalake

from metadata_assets.config.model import Config
from metadata_assets.mastering.delta import has_same_rows
from metadata_assets.mastering.suppression.screening import screen_row_values
from metadata_assets.quality.binding import Check
from metadata_assets.quality.findings import KIND
from metadata_assets.quality.scan import Scan
from metadata_assets.store import duck
from metadata_assets.store.bulk import read_frame
from metadata_assets.store.database import Store
from metadata_assets.store.delta_paths import table_path
from metadata_assets.store.quality_schema import quarantined_tables, releases
from metadata_assets.store.schema import findings

LOCK = "quarantine"
ENTRY = ["row_id", "rule", "column_name"]
SCHEMA = pl.Schema(
    {
        "table_name": pl.String(),
        "row_id": pl.String(),
        "rule": pl.String(),
        "column_name": pl.String(),
        "run_id": pl.String(),
        "quarantined_at": pl.Datetime("us", "UTC"),
        "copies": pl.Int64(),
        "row_values": pl.String(),
    }
)
# Statistics stay in the log for good, so they cover no column that could hold a personal value.
_SETTINGS = {"delta.dataSkippingStatsColumns": "table_name,row_id"}
_ID_DIGITS = 20


class Sorted(NamedTuple):
    """The rows of a scan that failed a rule which quarantines."""

    held: pl.DataFrame
    """`ENTRY`, `copies` and `row_values`."""
    released: dict[Check, int]
    rows_passed: int
    rows_quarantined: int
    rows_released: int


def quarantine_path(home: Path) -> Path:
    return table_path(home, "quality", "quarantine")


def stored_entries(store: Store, table: str | None = None) -> pl.DataFrame:
    """As of each table's last scan. That includes rows that have been released since."""
    if not DeltaTable.is_deltatable(str(path := quarantine_path(store.home))):
        return SCHEMA.to_frame()
    rows = pl.scan_delta(DeltaTable(path))
    return (rows.filter(table_name=table) if table else rows).collect()


def standing_releases(connection: sa.Connection, table: str | None = None) -> pl.DataFrame:
    names = ("table_name", *ENTRY)
    query = sa.select(*releases.c[names]).filter_by(recalled_at=None).distinct()
    return read_frame(
        connection, query.filter_by(table_name=table) if table else query, dict.fromkeys(names, pl.String)
    )


def sort_rows(store: Store, table: str, scan: Scan, kept: Sequence[Check]) -> Sorted:
    lines = pl.DataFrame({"copies": scan.copies}).with_row_index("line")
    failures = [
        lines.filter(scan.failures(check)).select(
            "line", check=pl.lit(n), rule=pl.lit(check.name), column_name=pl.lit(check.column or "")
        )
        for n, check in enumerate(kept)
    ]
    if not any(frame.height for frame in failures):
        return Sorted(SCHEMA.to_frame().select(*ENTRY, "copies", "row_values"), {}, scan.rows_read, 0, 0)
    row_values = scan.values.to_struct("row_values").struct.json_encode()
    lines = lines.with_columns(row_values, row_id=_row_ids(_id_key(store, table), row_values))
    entries = pl.concat(failures).join(lines, on="line")
    with store.read() as connection:
        let_out = standing_releases(connection, table)
    held, released = entries.join(let_out, on=ENTRY, how="anti"), entries.join(let_out, on=ENTRY, how="semi")
    passed = lines.join(held, on="line", how="anti")
    return Sorted(
        held.select(*ENTRY, "copies", "row_values"),
        {kept[n]: copies for n, copies in released.group_by("check").agg(pl.sum("copies")).rows()},
        rows_passed=int(passed["copies"].sum()),
        rows_quarantined=int(held.unique("line")["copies"].sum()),
        rows_released=int(passed.join(released, on="line", how="semi")["copies"].sum()),
    )


def replace_entries(
    store: Store,
    config: Config,
    table: str,
    held: pl.DataFrame | None,
    *,
    unknown: Collection[str],
    run_id: str,
    at: datetime,
) -> None:
    """Rows stay for the rules in `unknown`, which could not be run. Each keeps the run that found it."""
    with store.lock(LOCK):
        before = stored_entries(store, table)
        found = (before.clear() if held is None else held).select(*ENTRY, "copies", "row_values")
        first = before.select(*ENTRY, "run_id", "quarantined_at").unique(ENTRY)
        found = found.join(first, on=ENTRY, how="left").with_columns(
            pl.col("run_id").fill_null(run_id),
            pl.col("quarantined_at").fill_null(at.astimezone(UTC)),
            table_name=pl.lit(table),
        )
        staying = before.filter(pl.col("rule").is_in(list(unknown))).join(found, on=ENTRY, how="anti")
        rows = pl.concat([found.select(SCHEMA.names()), staying])
        rows = rows.with_columns(screen_row_values(store, config, table, rows["row_values"]))
        if has_same_rows(rows, before):
            return
        with store.write() as connection:
            note_change(connection, table)
        write_deltalake(
            quarantine_path(store.home),
            rows.to_arrow(),
            mode="overwrite",
            predicate=f"table_name = {duck.literal(table)}",
            configuration=_SETTINGS,
        )


def tables_ever_quarantined(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(quarantined_tables.c.table_name)))


def note_change(connection: sa.Connection, table: str) -> None:
    connection.execute(
        quarantined_tables.update().filter_by(table_name=table).values(changed_at=datetime.now(UTC))
    )


def changed_at(connection: sa.Connection, table: str) -> datetime | None:
    """When rows last went in or out, or a hold was lifted. An older copy of the table is out of step."""
    moments = (
        sa.select(quarantined_tables.c.changed_at).filter_by(table_name=table),
        sa.select(sa.func.max(findings.c.closed_at)).filter_by(kind=KIND, subject=table, severity="error"),
    )
    return max(filter(None, (connection.scalar(query) for query in moments)), default=None)


def _id_key(store: Store, table: str) -> str:
    with store.write() as connection:
        key: str | None = connection.scalar(
            sa.select(quarantined_tables.c.id_key).filter_by(table_name=table)
        )
        if not key:
            row = {
                "table_name": table,
                "id_key": (key := secrets.token_hex(32)),
                "changed_at": datetime.now(UTC),
            }
            connection.execute(quarantined_tables.insert().values(row))
    return key


def _row_ids(key: str, row_values: pl.Series) -> pl.Series:
    with duck.connect() as connection:
        texts = connection.from_arrow(row_values.to_frame().to_arrow())
        ids: pl.DataFrame = texts.select(f"left(sha256('{key}' || row_values), {_ID_DIGITS})").pl()
    return ids.to_series()
