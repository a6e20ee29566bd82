"""Recognises a source's rows when `id` names another column.

A wrong guess would give one person another's id and decisions, so only equal values count, and only where
most of the source is recognised. Whatever is left over is a record that left and one that came.
"""

import polars as pl

from metadata_assets.config.model import fields_among
from metadata_assets.mastering.survivorship import display_name

NEW_KEYS = pl.Schema(dict.fromkeys(("source", "old_key", "new_key"), pl.String))


def new_keys(before: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """For the records of one source, each with its `record_key`; those before also with `cluster_key`."""
    before, now = (rows.drop_nulls("record_key").unique("record_key") for rows in (before, now))
    shared = {
        field: meaning
        for field, meaning in fields_among(before.columns).items()
        if field in now.columns and before[field].count() and now[field].count()
    }
    if not shared:
        return NEW_KEYS.to_frame()
    values = pl.struct(list(shared)).struct.json_encode()
    old = before.select(
        "source", "cluster_key", old_key="record_key", values=values, name=display_name(shared)
    )
    new = now.select(new_key="record_key", values=values)
    # If a key has passed to another row, nothing that names it can be trusted.
    staying = old.join(new, left_on="old_key", right_on="new_key")
    if (staying["values"] != staying["values_right"]).any():
        return NEW_KEYS.to_frame()
    old = old.join(staying, on="old_key", how="anti")
    new = new.join(staying, left_on="new_key", right_on="old_key", how="anti")

    # Equal rows can be paired in any order, provided that they were one thing and are as many as before.
    copies = {"copy": pl.int_range(pl.len()).over("values"), "copies": pl.len().over("values")}
    is_clear = pl.col("name").is_not_null() & (pl.col("cluster_key").n_unique().over("values") == 1)
    found = (
        old.filter(is_clear)
        .sort("old_key")
        .with_columns(**copies)
        .join(new.sort("new_key").with_columns(**copies), on=["values", *copies])
    )
    return found.select(NEW_KEYS.names()) if found.height * 2 > old.height else NEW_KEYS.to_frame()
