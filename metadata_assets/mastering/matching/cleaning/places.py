"""Addresses, postcodes and coordinates."""

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import (
    blank_to_null,
    compact,
    for_distinct,
    respell,
    without,
    words,
)
from metadata_assets.mastering.matching.cleaning.vocabulary import ADDRESS_SPELLINGS, COUNTRIES, STREET_WORDS

_UNIT = r"\bunit (\w+)"


def address_parts(folded: pl.Series) -> pl.DataFrame:
    """`street` has no "road" or "north", which sources add and drop freely."""
    return for_distinct(folded, _address_parts)


def _address_parts(folded: pl.Series) -> pl.DataFrame:
    text = pl.col("text")
    spelled = text.str.replace_all("#", " unit ").str.replace_all(r"(\d)(?:st|nd|rd|th)\b", "$1")
    spelled = spelled.str.replace_all(r"(\w)(?:strasse|str)\b", "$1 st")
    standard = folded.to_frame("text").select(
        text=respell(words(spelled), ADDRESS_SPELLINGS).list.join(" ").str.replace_all("(unit )+", "unit ")
    )
    building = text.str.replace_all(_UNIT, "")
    street_words = without(words(building.str.replace(r"\b\d+[a-z]?\b", "")), STREET_WORDS)
    return standard.select(
        address=compact(text),
        house_number=building.str.extract(r"\b(\d+[a-z]?)\b"),
        street=blank_to_null(street_words.list.join("")),
        unit=text.str.extract(_UNIT),
    )


def postcode(folded: pl.Expr) -> pl.Expr:
    value = compact(folded.str.replace(r"^(\d{5})-\d{4}$|^(\d+)\.0$", "$1$2"))
    return blank_to_null(value.str.strip_chars_start("0")).replace("99999", None)


def country(folded: pl.Expr) -> pl.Expr:
    return compact(folded).replace(COUNTRIES)


def coordinates(north: pl.Expr, east: pl.Expr) -> dict[str, pl.Expr]:
    is_real = (north.abs() <= 90) & (east.abs() <= 180) & ((north != 0) | (east != 0))
    return {"latitude": pl.when(is_real).then(north), "longitude": pl.when(is_real).then(east)}


def degrees(folded: pl.Expr) -> pl.Expr:
    """Decimal degrees with a point or a comma, or degrees, minutes and seconds."""
    text = folded.str.replace_all(",", ".")
    numbers = text.str.extract_all(r"\d+(?:\.\d+)?").cast(pl.List(pl.Float64))
    minutes, seconds = (numbers.list.get(index, null_on_oob=True).fill_null(0) for index in (1, 2))
    sign = pl.when(text.str.contains(r"^-|^[sw]|[sw]$")).then(-1).otherwise(1)
    written_out = sign * (numbers.list.first() + minutes / 60 + seconds / 3600)
    return pl.coalesce(text.cast(pl.Float64, strict=False), written_out)
