"""Chooses a golden record's values from the records of its cluster."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from metadata_assets.mastering.matching import is_placeholder

REVISION = 3
"""Raise it when other values would win, so that those of earlier runs are not reused."""
SOURCE_KEYS_JOINED_BY = "; "
NAME_MEANINGS = ("name", "org_name", "given_name", "family_name")
# Where there is no name field at all, the first of these that there is stands in for it.
_MAIN_MEANINGS = ("code", "address", "email", "national_id", "tax_id", "phone", "text")
_STAND_IN = (
    r"(?i)^(?:[0 +()./-]{5,}|(?:1900-01-01|1899-12-3[01]|1753-01-01|0001-01-01|9999-12-31)|"
    r"(?:no[._-]?e?mail|none|unknown|n/?a|null)@.*)$"
)
_ROWS = 1 << 32
# Only letters that have a case: in other scripts one character can be a whole name.
_INITIALS = r"^\p{Cased}(?:[ .-]+\p{Cased})*\.?$"
_INITIALS_AND_SURNAME = r"^(?:\p{Cased}[ .-]+)+(?:(?:van|von|de[lnr]?|d[aiu]|l[ae]) )*\S+$"
_HAS_INITIAL = r"(?:^|[ ,])\p{Cased}(?:[ .]|$)"
_TITLE = r"^(?:dr|mr|mrs|ms|miss|mx|prof)\b\.? *"
_EMAIL = r"^[^@\s,;]+@(?:[^@\s,;.]+\.)+[^@\s,;.]{2,}$"


def name_fields(fields: Mapping[str, str]) -> list[str]:
    """The fields that a golden record's display name is made from."""
    named = [meaning for meaning in NAME_MEANINGS if meaning in fields]
    return named or [next((meaning for meaning in _MAIN_MEANINGS if meaning in fields), next(iter(fields)))]


def surviving_values(
    members: pl.DataFrame, columns: Sequence[str], rules: Mapping[str, str], kind: str
) -> pl.DataFrame:
    """One row a `cluster_key`: each column's value, and in `COLUMN.source` the record that it came from.

    `members` also has `record_key`, `source`, `priority`, `confidence` and perhaps `updated_at`. Under every
    rule a tie goes to the source of higher priority, and then to the smallest record key.
    """
    members = members.sort("cluster_key", "priority", "record_key").with_row_index("row")
    members = members.with_columns(cluster=pl.col("cluster_key").rle_id().set_sorted())
    golden = members.group_by("cluster", maintain_order=True).agg(
        pl.col("cluster_key").first(),
        record_count=pl.len().cast(pl.Int64),
        source_count=pl.col("priority").n_unique().cast(pl.Int64),
        confidence=pl.col("confidence").min().round(3),
        source_keys=pl.col("record_key").str.join(SOURCE_KEYS_JOINED_BY),
    )
    for column in columns:
        rule = rules.get(column) or rules.get(re.sub(r"_\d+$", "", column)) or rules.get("default")
        winners = _winners(members, column, rule or "most_frequent", kind)
        rows = golden.select("cluster").join(winners, on="cluster", how="left", maintain_order="left")["row"]
        golden = golden.with_columns(
            members[column].gather(rows), members["record_key"].gather(rows).alias(f"{column}.source")
        )
    return golden.drop("cluster")


def says_nothing(value: pl.Expr) -> pl.Expr:
    return is_placeholder(value) | value.str.contains(_STAND_IN)


def _winners(members: pl.DataFrame, column: str, rule: str, kind: str) -> pl.DataFrame:
    usable = members.lazy().filter(~says_nothing(pl.col(column)))
    if rule == "most_frequent":
        merit = pl.len().over(pl.col(column).str.to_lowercase().hash() ^ pl.col("cluster").hash())
        may_be_shortened = kind == "person" and column in ("given_name", "name")
        if may_be_shortened and members[column].str.contains(_HAS_INITIAL).any():
            usable = usable.join(_votes_of_initials(usable, column), on="row", how="left")
            merit += pl.col("votes").fill_null(0)
    elif rule == "most_recent" and "updated_at" in members.columns:
        merit = pl.col("updated_at").rank("dense").fill_null(0)
    else:
        merit = pl.lit(0)
    if column.startswith("email"):
        merit = merit.cast(pl.Int64) + pl.col(column).str.contains(_EMAIL).cast(pl.Int64) * members.height
    # One number to minimise: the merit in the high bits, and the row, which is in order of priority, below.
    rank = pl.col("row").cast(pl.Int64) - merit.cast(pl.Int64) * _ROWS
    best = usable.select("cluster", rank=rank).group_by("cluster").agg(pl.col("rank").min())
    return best.select("cluster", row=pl.col("rank") % _ROWS).collect()


def _votes_of_initials(usable: pl.LazyFrame, column: str) -> pl.LazyFrame:
    """An initial also counts for each name that it could stand for, which therefore always beats it."""
    shortened = usable.filter(pl.col(column).str.contains(_HAS_INITIAL))
    name = _plain(pl.col(column))
    if column == "name":
        name = name.str.replace(r"^([^,]*), *(.*)$", "$2 $1").str.replace(_TITLE, "")
        is_short, last_word = name.str.contains(_INITIALS_AND_SURNAME), name.str.extract(r"(\w+)\W*$")
    else:
        is_short, last_word = name.str.contains(_INITIALS), pl.lit("")
    names = usable.join(shortened, on="cluster", how="semi").select(
        "row", "cluster", is_short=is_short, short_form=name.str.head(1) + last_word
    )
    votes = pl.col("is_short").sum().over("cluster", "short_form")
    return names.select("row", votes=pl.when(~pl.col("is_short")).then(votes))


def _plain(name: pl.Expr) -> pl.Expr:
    return name.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()


def name_spells_out_initial() -> pl.Expr:
    """Whether `given_name` is only an initial, and `name` has the word that it stands for."""
    is_initial = pl.col("given_name").str.contains(_INITIALS)
    name, given, family = (_plain(pl.when(is_initial).then(c)) for c in ("name", "given_name", "family_name"))
    name = name.str.replace(r"^([^,]*), *(.*)$", "$2 $1").str.replace(_TITLE, "")
    first_word = name.str.extract(r"^(\w{2,}) ?\W")
    return first_word.str.starts_with(given.str.head(1)) & (first_word != family)


def display_name(fields: Mapping[str, str]) -> pl.Expr:
    names = name_fields(fields)
    parts = [name for name in names if name in ("given_name", "family_name")]
    whole = [pl.col(name) for name in names if name not in parts]
    if not parts:
        return pl.coalesce(whole)
    any_part = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return pl.coalesce(pl.concat_str(parts, separator=" "), *whole, any_part)


def sound_email() -> pl.Expr:
    return pl.when(pl.col("email").str.contains(_EMAIL)).then(pl.col("email").str.to_lowercase())


def flags(fields: Mapping[str, str]) -> pl.Expr:
    raised = {"SINGLE_SOURCE": pl.col("source_count") == 1}
    if "email" in fields:
        raised["EMAIL_SUSPECT"] = ~pl.col("email").str.contains(_EMAIL)
        raised["DUPLICATE_SUSPECT"] = sound_email().is_not_null() & sound_email().is_duplicated()
    words = [pl.when(condition).then(pl.lit(flag)) for flag, condition in sorted(raised.items())]
    return pl.concat_str(words, separator=",", ignore_nulls=True).replace("", None)
