"""Chooses a golden record's values from the records of its cluster."""

from collections.abc import Mapping

import polars as pl

from metadata_assets.mastering.matching import is_placeholder

# Where there is no name field at all, the kind's main field stands in for it.
_NAME_MEANINGS = ("name", "org_name", "given_name", "family_name")
_MAIN_MEANINGS = ("code", "address", "email", "national_id", "tax_id", "phone", "text")
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s.]+$"


def name_fields(fields: Mapping[str, str]) -> list[str]:
    """The fields that a golden record's display name is made from."""
    named = [meaning for meaning in _NAME_MEANINGS if meaning in fields]
    return named or [next((meaning for meaning in _MAIN_MEANINGS if meaning in fields), next(iter(fields)))]


def golden_records(members: pl.DataFrame, fields: Mapping[str, str]) -> pl.DataFrame:
    """One row a `cluster_key`. The commonest value wins, then the table listed first.

    `members` has `cluster_key`, `record_key`, `source`, `priority`, `confidence` and the fields.
    """
    golden = members.group_by("cluster_key").agg(
        record_count=pl.len().cast(pl.Int64),
        source_count=pl.col("source").n_unique().cast(pl.Int64),
        confidence=pl.col("confidence").min().round(3),
    )
    for field in fields:
        golden = golden.join(_survivors(members, field), on="cluster_key", how="left")
    return golden.select(
        "cluster_key",
        _display_name(fields).alias("display_name"),
        *fields,
        "record_count",
        "source_count",
        "confidence",
        flags=_flags(fields),
        value_sources=pl.struct(
            pl.col(f"{field}.source").alias(field) for field in fields
        ).struct.json_encode(),
    ).sort("cluster_key")


def _survivors(members: pl.DataFrame, field: str) -> pl.DataFrame:
    value = pl.col(field).str.replace_all(r"\s+", " ").str.strip_chars()
    return (
        members.lazy()
        .filter(pl.col(field).is_not_null() & ~is_placeholder(pl.col(field)))
        .select("cluster_key", "record_key", "priority", value)
        .with_columns(votes=pl.len().over("cluster_key", pl.col(field).str.to_lowercase()))
        .sort("votes", "priority", "record_key", descending=[True, False, False])
        .unique("cluster_key", keep="first", maintain_order=True)
        .select("cluster_key", field, pl.col("record_key").alias(f"{field}.source"))
        .collect()
    )


def _display_name(fields: Mapping[str, str]) -> pl.Expr:
    names = name_fields(fields)
    parts = [name for name in names if name in ("given_name", "family_name")]
    whole = [pl.col(name) for name in names if name not in parts]
    if not parts:
        return pl.coalesce(whole)
    any_part = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return pl.coalesce(pl.concat_str(parts, separator=" "), *whole, any_part)


def _flags(fields: Mapping[str, str]) -> pl.Expr:
    raised = {"SINGLE_SOURCE": pl.col("source_count") == 1}
    if "email" in fields:
        email = pl.col("email").str.to_lowercase()
        raised["EMAIL_SUSPECT"] = ~email.str.contains(_EMAIL)
        raised["DUPLICATE_SUSPECT"] = email.str.contains(_EMAIL) & email.is_duplicated()
    flags = [pl.when(condition).then(pl.lit(flag)) for flag, condition in sorted(raised.items())]
    return pl.concat_str(flags, separator=",", ignore_nulls=True).replace("", None)
