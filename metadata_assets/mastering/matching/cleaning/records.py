"""The cleaning that needs nothing but the record itself, and so can be kept from run to run."""

from collections.abc import Callable

import polars as pl

from metadata_assets.mastering.matching.cleaning import identifiers, places
from metadata_assets.mastering.matching.cleaning.people import mark_family_first, name_parts
from metadata_assets.mastering.matching.cleaning.text import compact, first_filled, fold, joined
from metadata_assets.mastering.matching.settings import MatchSettings

_KEPT_BY_COLUMN = ("birth_date", "email", "phone", "national_id", "tax_id", "code", "text")
_CLEANERS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "email": identifiers.email,
    "national_id": identifiers.identifier,
    "tax_id": identifiers.identifier,
    "code": identifiers.code,
    "postcode": places.postcode,
    "country": places.country,
    # Whether day or month comes first depends on the other records.
    "birth_date": lambda folded: folded,
    "latitude": lambda folded: places.degrees(folded).cast(pl.String),
    "longitude": lambda folded: places.degrees(folded).cast(pl.String),
}


def field_names(settings: MatchSettings) -> dict[str, str]:
    """Our name for each of the user's columns, so that no user text reaches SQL or a column pattern."""
    return {column: f"field_{number}" for number, column in enumerate(settings.fields)}


def clean_records(records: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Name, address and area parts, and `field_<n>` for each column that is compared on its own."""
    is_person, names = settings.kind == "person", field_names(settings)
    raw = {column: records[column] for column in settings.fields}
    if is_person:
        raw |= {column: mark_family_first(raw[column]) for column in settings.columns("name")}
    folded = pl.DataFrame({"source": records["source"]} | {names[c]: fold(raw[c]) for c in names})

    def columns(*meanings: str) -> list[str]:
        return [names[column] for column in settings.columns(*meanings)]

    def first(meaning: str) -> pl.Expr:
        return first_filled([_CLEANERS.get(meaning, compact)(pl.col(name)) for name in columns(meaning)])

    def text(*meanings: str) -> pl.Series:
        return folded.with_columns(text=joined(columns(*meanings)))["text"]

    table = folded.select(
        "source", *(first(area).alias(area) for area in ("city", "region", "country", "postcode"))
    )
    if columns("latitude") and columns("longitude"):
        north, east = (first(axis).cast(pl.Float64) for axis in ("latitude", "longitude"))
        table = table.hstack(folded.select(**places.coordinates(north, east)))
    whole_names = columns("name") if is_person else []
    if whole_names or columns("given_name", "family_name"):
        given, family = columns("given_name"), columns("family_name")
        table = table.hstack(name_parts(folded, whole=whole_names, given=given, family=family))
    if columns(*settings.organisation_meanings):
        table = table.with_columns(org_text=text(*settings.organisation_meanings))
    elif not (is_person and "given" in table.columns):
        table = table.with_columns(whole_row=text(*settings.fields.values()))
    if columns("address"):
        table = table.hstack(places.address_parts(text("address")))

    in_rules = {column for rule in settings.exact_rules or () for column in rule}
    return table.with_columns(
        _comparable(folded[names[column]], meaning).alias(names[column])
        for column, meaning in settings.fields.items()
        if meaning in _KEPT_BY_COLUMN or column in in_rules
    )


def _comparable(folded: pl.Series, meaning: str) -> pl.Series:
    if meaning == "phone":
        return identifiers.phones(folded)
    if meaning == "address":
        return places.address_parts(folded)["address"]
    return folded.to_frame("text").select(_CLEANERS.get(meaning, compact)(pl.col("text"))).to_series()
