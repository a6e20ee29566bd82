"""Brings tables into one frame of records, so that the same content gives the same records however saved."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from metadata_assets.config.model import LINK_PREFIX, REFERENCE_PREFIX, Columns, MappingTable, fields_among
from metadata_assets.mastering.matching.cleaning.dates import iso_dates
from metadata_assets.store import duck

RECORD_KEY = pl.concat_str("source", "source_id", separator=":")
KEY_SOURCE = pl.col("record_key").str.extract("^([^:]*)")
EXACT_PAIR_SCHEMA = dict.fromkeys(("left_key", "right_key", "rule"), pl.String)

NO_ID = "it has no id"
REPEATED_ID = "another record has the same id"
QUARANTINED = "quarantined"
"""How the reason begins for a record that failed a quality rule."""
IS_QUARANTINED = pl.col("rejected_because").str.starts_with(QUARANTINED).fill_null(False)
BY_REFERENCE, BY_MAPPING_TABLE, BY_QUARANTINE = "reference", "mapping_table", "kept_during_quarantine"
_UNTIDY = r"^\s|\s$|\s\s|[^\S ]|[\x00-\x08\x{200b}\x{feff}\p{M}]"


@dataclass(frozen=True)
class InputTable:
    name: str
    """Also the source of its records, unless a column says otherwise."""
    rows: pl.DataFrame
    """Text, under the hub's column names. A row in quarantine says so in `rejected_because`."""
    columns: Columns
    id_fields: Sequence[str] = ()
    """Without an id column, the fields to derive one from. Default: all."""


def take_in(table: InputTable) -> pl.DataFrame:
    rows = pl.DataFrame(
        [tidy(column) if fields_among([column.name]) else trimmed(column) for column in table.rows]
    )
    given = pl.col("source") if "source" in rows.columns else pl.lit(None, pl.String)
    rows = rows.with_columns(source=given.fill_null(table.name), table=pl.lit(table.name))
    fields = fields_among(rows.columns)
    for field, meaning in fields.items():
        if meaning == "birth_date":
            rows = rows.with_columns(iso_dates(rows[field], rows["source"], table.columns.date_order))
        elif meaning in ("latitude", "longitude"):
            rows = rows.with_columns(pl.col(field).str.replace(r"^([-+]?\d+),(\d+)$", "$1.$2"))
        elif meaning in ("postcode", "phone", "national_id", "tax_id", "code"):
            rows = rows.with_columns(whole_numbers(rows[field]))
    if "updated_at" in rows.columns:
        rows = rows.with_columns(_moments(rows["updated_at"], rows["source"], table.columns.date_order))
    ids = (
        whole_numbers(rows["source_id"])
        if "source_id" in rows.columns
        else _derived_ids(rows, [field for field in table.id_fields if field in fields] or list(fields))
    )

    targets = {f"{REFERENCE_PREFIX}{n}": to for n, to in enumerate(table.columns.references.values(), 1)}
    targets |= {f"{LINK_PREFIX}{name}": link.source for name, link in table.columns.links.items()}
    pointers = [_keys(to, rows[column]) for column, to in targets.items() if column in rows.columns]
    return rows.with_columns(*pointers, source_id=ids)


def tidy(column: pl.Series) -> pl.Series:
    """Composed accents, and single spaces between words only. Looking first is far cheaper than replacing."""
    if column.str.contains(_UNTIDY).any():
        visible = column.str.normalize("NFC").str.replace_all(r"[\x00-\x08\x{200b}\x{feff}]", "")
        column = visible.str.replace_all(r"\s+", " ").str.strip_chars()
    return column.replace("", None) if (column == "").any() else column


def trimmed(ids: pl.Series) -> pl.Series:
    """Others join on ids, so nothing inside them is touched."""
    return ids.str.strip_chars().replace("", None)


def whole_numbers(column: pl.Series) -> pl.Series:
    """A column that went through floating point comes back with `.0` on every value."""
    return column.str.strip_suffix(".0") if column.str.contains(r"^\d+\.0$").all() else column


def _keys(source: str, ids: pl.Series) -> pl.Series:
    return (f"{source}:" + whole_numbers(trimmed(ids))).alias(ids.name)


def _moments(texts: pl.Series, sources: pl.Series, order: str | None) -> pl.Series:
    """As text that sorts by time. What is no date counts as oldest."""
    with_zone = texts.str.replace(" ", "T").str.replace(r"([+-]\d\d)$", "$1:00")
    exact = with_zone.str.to_datetime("%+", strict=False, time_zone="UTC").dt.strftime(
        "%Y-%m-%d %H:%M:%S%.6f"
    )
    clock = texts.str.to_lowercase().str.extract_groups(r"(\d?\d)(:\d\d(?::[\d.]+)?) ?(am|pm)?").struct
    hour = clock[0].cast(pl.Int32)
    hour = (hour % 12 + (clock[2] == "pm").cast(pl.Int32) * 12).fill_null(hour)
    time = (" " + hour.cast(pl.String).str.zfill(2) + clock[1]).fill_null("")
    days = iso_dates(texts, sources, order).str.extract(r"^(\d{4}-\d\d-\d\d)$")
    seconds = texts.str.extract(r"^(\d{9,10})(?:\d{3}|\.\d+)?$").cast(pl.Int64)
    since_epoch = pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S")
    return exact.fill_null(since_epoch).fill_null(days + time).alias(texts.name)


def _derived_ids(rows: pl.DataFrame, fields: list[str]) -> pl.Series:
    """A hash of the fields, so it survives any order of rows and columns. Equal rows are numbered."""
    content = pl.concat_str(
        [f"{field}=" + pl.col(field) for field in fields], separator="\x1f", ignore_nulls=True
    )
    with duck.connect() as connection:
        texts = connection.from_arrow(rows.select(content=content).to_arrow())
        hashes: pl.DataFrame = texts.select("left(sha256(content), 16) as source_id").pl()
    copy = pl.int_range(1, pl.len() + 1).over("source_id")
    numbered = pl.col("source_id") + pl.when(copy > 1).then("-" + copy.cast(pl.String)).otherwise(pl.lit(""))
    return hashes.select(numbered).to_series()


def keyed(frames: Sequence[pl.DataFrame], repeated_ids: str) -> pl.DataFrame:
    """Adds `record_key`, and `rejected_because` to what cannot be matched. Exact copies are one record."""
    records = pl.concat(frames, how="diagonal").with_columns(record_key=RECORD_KEY)
    if "rejected_because" not in records.columns:
        records = records.with_columns(rejected_because=pl.lit(None, pl.String))
    is_unclear = pl.lit(False)
    if (keys := records["record_key"].drop_nulls()).hash().n_unique() < keys.len():
        content = pl.struct(pl.exclude("table")).hash()
        kept = {"keep_first": content.first(), "keep_last": content.last()}.get(repeated_ids)
        is_unclear = (content.n_unique() > 1 if kept is None else content != kept).over(
            "record_key", IS_QUARANTINED
        )
    reason = (
        pl.when(pl.col("source_id").is_null()).then(pl.lit(NO_ID)).when(is_unclear).then(pl.lit(REPEATED_ID))
    )
    return records.select(pl.exclude("rejected_because"), pl.coalesce("rejected_because", reason))


def one_per_key(records: pl.DataFrame) -> pl.DataFrame:
    """Exact copies of a record are matched once."""
    keys = records["record_key"]
    return records if keys.hash().n_unique() == keys.len() else records.filter(keys.is_first_distinct())


def exact_pairs(records: pl.DataFrame, listed: Sequence[tuple[MappingTable, pl.DataFrame]]) -> pl.DataFrame:
    """The records that a reference or a row of a mapping table says are the same."""
    pairs = [pl.DataFrame(schema=EXACT_PAIR_SCHEMA)]
    for column in records.columns:
        if column.startswith(REFERENCE_PREFIX):
            pairs.append(records.select(left_key="record_key", right_key=column, rule=pl.lit(BY_REFERENCE)))
    for mapping, rows in listed:
        keys = [_keys(source, rows[column]) for column, source in mapping.columns.items()]
        pairs += [
            pl.DataFrame({"left_key": left, "right_key": right}).with_columns(rule=pl.lit(BY_MAPPING_TABLE))
            for index, left in enumerate(keys)
            for right in keys[index + 1 :]
        ]
    return pl.concat(pairs).drop_nulls()
