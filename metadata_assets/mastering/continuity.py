"""Holds this run's sources against the last certified ones."""

from collections.abc import Sequence

import polars as pl

from metadata_assets.config.model import fields_among
from metadata_assets.mastering.entities import Plan, certified_entities, saved_records
from metadata_assets.mastering.inference import plain_heading
from metadata_assets.mastering.intake import RECORD_KEY, InputTable
from metadata_assets.mastering.register import current_ids
from metadata_assets.mastering.rekeying import NEW_KEYS, new_keys
from metadata_assets.mastering.survivorship import display_name
from metadata_assets.store.database import Store

_OUTCOME = ("record_key", "rejected_because", "cluster_key", "confidence", "mdm_id")


def compare_with_last(
    store: Store, plan: Plan, tables: Sequence[InputTable], frames: Sequence[pl.DataFrame]
) -> tuple[dict[str, list[int]], list[pl.DataFrame]]:
    """For each source: its records before, its records now, and how many of the former it still has.

    Also returns the records of the sources that this call leaves out.
    """
    last = saved_records(store, plan.name)
    if not tables and last is not None:
        return {}, [last.drop(_OUTCOME).collect()]
    now = pl.concat([_named(frame.lazy()).collect() for frame in frames])
    given = {source for frame in frames for source in frame["source"].unique()}
    empty = {table.name for table in tables} - {table.name for table in tables if table.rows.height}
    # A table that assay.yaml no longer lists is gone on purpose. A file that is not given is merely left out.
    covered_tables = empty if plan.is_from_files else {table.name for table in tables}
    is_covered = pl.col("source").is_in(list(given)) | pl.col("table").is_in(list(covered_tables))
    before = now.clear() if last is None else _named(last.filter(is_covered)).collect()

    counts = [dict(rows["source"].value_counts().iter_rows()) for rows in (before, now, _kept(before, now))]
    sizes = {
        source: [count.get(source, 0) for count in counts] for source in sorted({*counts[0], *given, *empty})
    }
    if (
        last is None
        or not plan.is_from_files
        or (left_out := last.filter(~is_covered).drop(_OUTCOME).collect()).is_empty()
    ):
        return sizes, []
    # A column that only this call's sources filled is theirs to bring again, or to drop.
    theirs = last.filter(is_covered).select(pl.all().count()).collect().row(0, named=True)
    return sizes, [left_out.select(c.name for c in left_out if c.count() or not theirs[c.name])]


def rekeyed(
    store: Store, plan: Plan, frames: Sequence[pl.DataFrame], sizes: dict[str, list[int]]
) -> pl.DataFrame:
    """The old and new keys of the rows that can be recognised, in sources whose `id` names another column.

    Under the same column, a new key is a new record: it may be a namesake of one that left.
    """
    found, last = [NEW_KEYS.to_frame()], saved_records(store, plan.name)
    for source, (before, now, kept) in sizes.items():
        if last is None or not now or kept * 2 >= before:
            continue
        own = pl.col("source") == source
        old = last.filter(own).collect()
        rows = pl.concat([frame.filter(own) for frame in frames], how="diagonal")
        pairs = new_keys(old, rows.with_columns(record_key=RECORD_KEY))
        with store.read() as connection:
            certified = certified_entities(connection).get(plan.name)
            was, named = _id_columns(certified.plan, old) if certified else set(), _id_columns(plan, rows)
            if not (was and named and was.isdisjoint(named)):
                # A run that was killed may have registered the new column and its keys, and no records.
                carried = current_ids(connection, plan.name).join(
                    old.select("mdm_id", old_key="record_key"), "mdm_id"
                )
                pairs = pairs.join(carried.rename({"record_key": "new_key"}), ["old_key", "new_key"], "semi")
        found.append(pairs)
    return pl.concat(found)


def _id_columns(plan: Plan, rows: pl.DataFrame) -> set[str]:
    """They are known only for files. A derived id has the empty name."""
    readings = (plan.readings[table] for table in rows["table"].unique() if table in plan.readings)
    return {plain_heading(reading["columns"]["id"] or "").replace(" ", "") for reading in readings}


def _named(records: pl.LazyFrame) -> pl.LazyFrame:
    fields = fields_among(records.collect_schema())
    key = pl.struct("source", "source_id").hash()
    return records.drop_nulls("source_id").select("source", key=key, name=display_name(fields))


def _kept(before: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """An id that now goes with a wholly different name, as a row number would, is not the same record."""
    both = before.join(now.select("key", name_now="name").unique("key"), on="key")
    is_renamed = (pl.col("name") != pl.col("name_now")).fill_null(False)
    old, new = (pl.col(name).str.to_lowercase().str.extract_all(r"\w+") for name in ("name", "name_now"))
    return pl.concat(
        [
            both.filter(~is_renamed),
            both.filter(is_renamed).filter(old.list.set_intersection(new).list.len() > 0),
        ]
    )
