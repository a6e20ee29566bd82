"""Birth dates as YYYYMMDD text. An impossible date is kept, because it is usually one typo from the truth."""

from datetime import date

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import spellings

# How month names begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = spellings(
    """1 jan ene gen; 2 feb fev; 3 mar maa mrz; 4 apr avr abr; 5 may mai mag mei; 6 jun juin giu;
    7 jul juil lug; 8 aug aou ago; 9 sep set; 10 oct okt ott out; 11 nov; 12 dec dez dic"""
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_STAND_INS = ("19000101", "18991230", "18991231", "00010101", "99991231", "00000000", "99999999", "17530101")
# Fixed, so that a result never depends on the day it was computed.
_LAST_SHORT_YEAR_OF_2000S = 29


def birth_dates(folded: pl.Series, sources: pl.Series, column: str) -> tuple[pl.Series, list[str]]:
    """The dates, and warnings. Whether day or month comes first is decided for each source."""
    parts = _read_parts(pl.DataFrame({"text": folded, "source": sources}))
    first, second = pl.col("first").cast(pl.Int32), pl.col("second").cast(pl.Int32)
    is_open = pl.col("is_order_open")
    parts = parts.with_columns(day_votes=_votes(first, second), month_votes=_votes(second, first))
    source_is_day_first = pl.col("day_votes") >= pl.col("month_votes")
    is_day_first = is_open & ((first > 12) | ((second <= 12) & source_is_day_first))
    month, day = pl.col("first").str.zfill(2), pl.col("second").str.zfill(2)
    parts = parts.with_columns(
        date=pl.col("year") + pl.when(is_day_first).then(day + month).otherwise(month + day)
    )

    guessed = parts.filter(is_open, first != second, pl.col("day_votes") + pl.col("month_votes") == 0)
    warnings = [
        f'Column "{column}" of source "{source}": it is unclear whether day or month comes first, so day '
        "first was assumed. Set date_order to day_first or month_first."
        for source in guessed["source"].unique().sort()
    ]
    if unread := parts.filter(pl.col("text").is_not_null(), pl.col("date").is_null()).height:
        warnings.append(f'Column "{column}": {unread} value(s) are not dates and were left out of matching.')
    return parts["date"].replace(list(_STAND_INS), None), warnings


def iso_dates(texts: pl.Series, sources: pl.Series, order: str | None) -> pl.Series:
    """YYYY-MM-DD where that is certain, and otherwise the text as it was typed.

    Without `order`, each source's own dates must show whether day or month comes first.
    """
    typed = pl.DataFrame({"typed": texts, "source": sources})
    distinct = typed.filter(~pl.col("typed").str.contains(r"^\d{4}(-\d\d-\d\d|\.0)?$")).unique()
    if distinct.is_empty():
        return texts
    folded = pl.col("typed").str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\p{M}", "")
    parts = _read_parts(distinct.with_columns(text=folded))
    first, second = (pl.col(part).cast(pl.Int32, strict=False) for part in ("first", "second"))
    is_open = pl.col("is_order_open")
    day_votes, month_votes = _votes(first, second), _votes(second, first)
    # A few slips do not make a source's order doubtful.
    shown = pl.when(day_votes > 4 * month_votes).then(True).when(month_votes > 4 * day_votes).then(False)
    is_day_first = (
        pl.when(~is_open | (second > 12) | (first == second))
        .then(False)
        .when(first > 12)
        .then(True)
        .otherwise(shown if order is None else pl.lit(order == "day_first"))
    )
    spelled = (
        pl.when(is_day_first)
        .then(pl.concat_str("year", "second", "first", separator="-"))
        .when(~is_day_first)
        .then(pl.concat_str("year", "first", "second", separator="-"))
    )
    known = parts.select("typed", "source", iso=spelled.str.to_date("%Y-%m-%d", strict=False).cast(pl.String))
    found = typed.join(known, on=["typed", "source"], how="left", maintain_order="left")
    return found["iso"].fill_null(found["typed"]).alias(texts.name)


def _votes(day: pl.Expr, month: pl.Expr) -> pl.Expr:
    """How many dates of each source can be read this way round and no other."""
    return (pl.col("is_order_open") & (day > 12) & (month <= 12)).sum().over("source")


def _read_parts(dates: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    dates = dates.with_columns(bare=text.str.replace(r"[t ]\d{1,2}:\d\d.*$|\.0$", ""))
    bare = pl.col("bare")
    month_name = bare.str.extract(f"({'|'.join(_MONTHS)})")
    numbers = bare.str.extract_all(r"\d+")
    starts_with_year = numbers.list.first().str.len_chars() == 4
    one, two = numbers.list.get(0, null_on_oob=True), numbers.list.get(1, null_on_oob=True)
    month_number = month_name.replace(_MONTHS)
    serial_day = bare.str.extract(r"^(\d{5})$").cast(pl.Int32)
    spaced = (
        pl.when(month_name.is_not_null())
        .then(
            pl.when(starts_with_year)
            .then(pl.concat_str(one, month_number, two, separator="-"))
            .otherwise(pl.concat_str(_full_year(two), month_number, one, separator="-"))
        )
        .when(bare.str.contains(r"^[0-3]\d[0-3]\d(19|20)\d\d$") & ~bare.str.contains(r"^(19|20)\d\d[01]"))
        .then(bare.str.replace(r"(..)(..)(....)", "$1-$2-$3"))
        .when(bare.str.contains(r"^\d{8}$"))
        .then(bare.str.replace(r"(....)(..)(..)", "$1-$2-$3"))
        .when(bare.str.contains(r"^\d{4}$"))
        .then(bare + "-01-01")
        .when(serial_day.is_not_null())
        .then((pl.lit(_SPREADSHEET_EPOCH) + pl.duration(days=serial_day)).cast(pl.String))
        .otherwise(bare)
    )
    dates = dates.with_columns(spaced=spaced)
    year_first = pl.col("spaced").str.extract_groups(r"^(\d{4})\D+(\d\d?)\D+(\d\d?)\D*$").struct
    year_last = pl.col("spaced").str.extract_groups(r"^(\d\d?)\D+(\d\d?)\D+(\d{4}|\d\d)\D*$").struct
    return dates.with_columns(
        year=pl.coalesce(year_first[0], _full_year(year_last[2])),
        first=pl.coalesce(year_first[1], year_last[0]),
        second=pl.coalesce(year_first[2], year_last[1]),
        is_order_open=year_last[0].is_not_null(),
    )


def _full_year(year: pl.Expr) -> pl.Expr:
    is_recent = year.cast(pl.Int32, strict=False) <= _LAST_SHORT_YEAR_OF_2000S
    century = pl.when(is_recent).then(pl.lit("20")).otherwise(pl.lit("19"))
    return pl.when(year.str.len_chars() == 2).then(century + year).otherwise(year)
