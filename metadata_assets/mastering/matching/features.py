"""Records as comparable features. From here on columns have our names, so no user text reaches SQL."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.cleaning import identifiers, places
from metadata_assets.mastering.matching.cleaning.dates import birth_dates
from metadata_assets.mastering.matching.cleaning.organisations import organisation_names
from metadata_assets.mastering.matching.cleaning.people import mark_family_first, person_names
from metadata_assets.mastering.matching.cleaning.sharing import Owners, find_owners, without_defaults
from metadata_assets.mastering.matching.cleaning.text import compact, first_filled, fold, joined
from metadata_assets.mastering.matching.settings import MatchSettings

ID_MEANINGS = ("national_id", "tax_id", "code")
_LARGEST_PRIVATE_DOMAIN = 30
_PLACES_OF_A_WIDESPREAD_NAME = 3


@dataclass(frozen=True)
class Features:
    table: pl.DataFrame
    """One row a record; `id` is the row number."""
    warnings: list[str]
    origins: dict[str, list[str]]
    """The user's columns behind each numbered feature."""

    def has(self, column: str) -> bool:
        """Whether at least two records can be compared on this feature."""
        return column in self.table.columns and self.table[column].count() > 1

    def numbered(self, meaning: str) -> list[str]:
        """The usable features of a meaning whose columns are compared separately."""
        return [name for name in self.table.columns if name.rpartition("_")[0] == meaning and self.has(name)]


def extract_features(records: pl.DataFrame, settings: MatchSettings) -> Features:
    is_person = settings.kind == "person"
    raw = {column: records[column] for column in settings.fields}
    if is_person:
        raw |= {column: mark_family_first(raw[column]) for column in settings.columns("name")}
    aliases = {column: f"field_{number}" for number, column in enumerate(settings.fields)}
    folded = pl.DataFrame(
        {"id": pl.int_range(records.height, dtype=pl.Int32, eager=True)}
        | {alias: fold(raw[column]) for column, alias in aliases.items()}
    )

    def columns(*meanings: str) -> list[str]:
        return [aliases[column] for column in settings.columns(*meanings)]

    def first(meaning: str, clean: Callable[[pl.Expr], pl.Expr] = compact) -> pl.Expr:
        return first_filled([clean(pl.col(column)) for column in columns(meaning)])

    def text(*meanings: str) -> pl.Series:
        return folded.with_columns(text=joined(columns(*meanings)))["text"]

    table = folded.select(
        "id",
        city=first("city"),
        region=first("region"),
        country=first("country", places.country),
        postcode=first("postcode", places.postcode),
        **places.coordinates(first("latitude", _as_is), first("longitude", _as_is)),
    )
    whole_names = columns("name") if is_person else []
    if whole_names or columns("given_name", "family_name"):
        given, family = columns("given_name"), columns("family_name")
        table = table.hstack(person_names(folded, whole=whole_names, given=given, family=family))
    organisation_meanings = ("org_name",) if is_person else ("org_name", "name")
    if columns(*organisation_meanings):
        table = table.hstack(organisation_names(text(*organisation_meanings), settings.kind))
    if columns("address"):
        table = table.hstack(places.address_parts(text("address")))

    warnings: list[str] = []
    dates = []
    for column in settings.columns("birth_date"):
        values, doubts = birth_dates(folded[aliases[column]], records["source"], column)
        dates.append(pl.lit(values))
        warnings += doubts
    table = table.with_columns(birth_date=first_filled(dates))

    owners = find_owners(table, folded, settings.kind)
    table = without_defaults(table, owners, settings.kind)
    emails = [folded.select(identifiers.email(pl.col(column))).to_series() for column in columns("email")]
    table = _with_contacts(table, "email", emails, owners)
    table = _with_contacts(table, "phone", [identifiers.phones(folded[c]) for c in columns("phone")], owners)
    origins = {f"text_{number}": [column] for number, column in enumerate(settings.columns("text"))}
    for meaning in ID_MEANINGS:
        cleaned = {c: comparable(folded[aliases[c]], meaning) for c in settings.columns(meaning)}
        for number, (pooled, values) in enumerate(_pool_alternatives(cleaned)):
            table = table.with_columns(owners.unshared(values)[0].alias(f"{meaning}_{number}"))
            origins[f"{meaning}_{number}"] = pooled
    table = table.with_columns(
        folded.select(compact(pl.col(column))).to_series().alias(f"text_{number}")
        for number, column in enumerate(columns("text"))
    )
    for number, rule in enumerate(settings.exact_rules or ()):
        parts = [
            birth_dates(folded[aliases[c]], records["source"], c)[0]
            if settings.fields[c] == "birth_date"
            else comparable(folded[aliases[c]], settings.fields[c])
            for c in rule
        ]
        key = pl.select(pl.concat_str(map(pl.lit, parts), separator="\t")).to_series()
        table = table.with_columns(owners.unshared(key)[0].alias(f"rule_{number}"))
    return Features(_with_widespread_names(_with_private_domains(table)), warnings, origins)


def comparable(folded: pl.Series, meaning: str) -> pl.Series:
    if meaning == "phone":
        return identifiers.phones(folded)
    if meaning == "address":
        return places.address_parts(folded)["address"]
    cleaners = {
        "email": identifiers.email,
        "national_id": identifiers.identifier,
        "tax_id": identifiers.identifier,
        "code": identifiers.code,
        "postcode": places.postcode,
        "country": places.country,
    }
    return folded.to_frame("text").select(cleaners.get(meaning, compact)(pl.col("text"))).to_series()


def _as_is(text: pl.Expr) -> pl.Expr:
    return text


def _with_contacts(table: pl.DataFrame, name: str, columns: list[pl.Series], owners: Owners) -> pl.DataFrame:
    """Add the first value as `name` and all as `name`s: one source's home phone is another's mobile."""
    if not columns:
        return table
    values = pl.concat_list([pl.lit(column) for column in owners.unshared(*columns)]).list.drop_nulls()
    return table.with_columns(values.list.first().alias(name), values.alias(f"{name}s"))


def _with_private_domains(table: pl.DataFrame) -> pl.DataFrame:
    if "email" not in table.columns:
        return table
    domain = pl.col("email").str.extract("@(.*)")
    largest = min(_LARGEST_PRIVATE_DOMAIN, max(table.height // 20, 1))
    return table.with_columns(email_is_private=pl.col("email").n_unique().over(domain) <= largest)


def _with_widespread_names(table: pl.DataFrame) -> pl.DataFrame:
    """Mark the names of chains and of common places, which say little alone."""
    if "org" not in table.columns:
        return table
    places_seen = [
        pl.col("latitude").round(0) * 1000 + pl.col("longitude").round(0),
        pl.col("city").str.head(3),
    ]
    if "house_number" in table.columns:
        places_seen.append(pl.col("house_number"))
    spread = pl.max_horizontal(place.drop_nulls().n_unique().over("org") for place in places_seen)
    return table.with_columns(org_is_widespread=spread >= _PLACES_OF_A_WIDESPREAD_NAME)


def _pool_alternatives(columns: dict[str, pl.Series]) -> list[tuple[list[str], pl.Series]]:
    """Columns never filled together are one id under several names; the others are different ids."""
    pools: list[tuple[list[str], pl.Series]] = []
    for name, column in columns.items():
        for number, (names, pool) in enumerate(pools):
            if not (pool.is_not_null() & column.is_not_null()).any():
                pools[number] = ([*names, name], pool.fill_null(column))
                break
        else:
            pools.append(([name], column))
    return pools
