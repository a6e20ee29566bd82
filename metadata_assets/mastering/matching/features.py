"""Cleaned records as comparable features: the steps that weigh each value against all the others."""

from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.cleaning.dates import birth_dates
from metadata_assets.mastering.matching.cleaning.organisations import organisation_names
from metadata_assets.mastering.matching.cleaning.people import person_names
from metadata_assets.mastering.matching.cleaning.records import clean_records, field_names
from metadata_assets.mastering.matching.cleaning.sharing import Owners, find_owners, without_defaults
from metadata_assets.mastering.matching.cleaning.text import first_filled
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

    def pooled(self, contact: str) -> str:
        """The column with all of a record's e-mail addresses or phones: a list, if there are several."""
        return f"{contact}s" if f"{contact}s" in self.table.columns else contact

    def numbered(self, meaning: str) -> list[str]:
        """The usable features of a meaning whose columns are compared separately."""
        return [name for name in self.table.columns if name.rpartition("_")[0] == meaning and self.has(name)]


def extract_features(
    records: pl.DataFrame, settings: MatchSettings, cleaned: pl.DataFrame | None = None
) -> Features:
    """`cleaned` is the outcome of `clean_records`, where the caller already has it."""
    cleaned = clean_records(records, settings) if cleaned is None else cleaned
    table = cleaned.drop("source", "org_text", "whole_row", pl.selectors.starts_with("field_"), strict=False)
    table = table.with_columns(id=pl.int_range(cleaned.height, dtype=pl.Int32))
    if "given" in table.columns:
        table = person_names(table)
    if "org_text" in cleaned.columns:
        table = table.hstack(organisation_names(cleaned["org_text"], settings.kind))

    values = {c: cleaned[name] for c, name in field_names(settings).items() if name in cleaned.columns}
    warnings: list[str] = []
    for column in settings.columns("birth_date"):
        values[column], doubts = _dates(values[column], cleaned["source"], column)
        warnings += doubts

    def of(meaning: str) -> dict[str, pl.Series]:
        return {column: values[column] for column in settings.columns(meaning)}

    table = table.with_columns(birth_date=first_filled([pl.lit(each) for each in of("birth_date").values()]))
    owners = find_owners(table, cleaned, settings.kind)
    table = without_defaults(table, owners, settings.kind)
    for contact in ("email", "phone"):
        table = _with_contacts(table, contact, list(of(contact).values()), owners)

    numbered, origins = {}, {}
    for meaning in ID_MEANINGS:
        for number, (columns, pool) in enumerate(_pool_alternatives(of(meaning))):
            numbered[f"{meaning}_{number}"] = owners.unshared(pool)[0]
            origins[f"{meaning}_{number}"] = columns
    for number, (column, text) in enumerate(of("text").items()):
        numbered[f"text_{number}"], origins[f"text_{number}"] = text, [column]
    for number, rule in enumerate(settings.exact_rules or ()):
        key = pl.concat_str((pl.lit(values[column]) for column in rule), separator="\t")
        numbered[f"rule_{number}"] = owners.unshared(pl.select(key).to_series())[0]
    table = table.with_columns(**numbered)
    return Features(_with_widespread_names(_with_private_domains(table)), warnings, origins)


def _dates(folded: pl.Series, sources: pl.Series, column: str) -> tuple[pl.Series, list[str]]:
    written = pl.DataFrame({"text": folded, "source": sources})
    distinct = written.unique()
    dates, warnings = birth_dates(distinct["text"], distinct["source"], column)
    read = distinct.with_columns(date=dates)
    found = written.join(read, on=written.columns, how="left", nulls_equal=True, maintain_order="left")
    return found["date"], warnings


def _with_contacts(table: pl.DataFrame, name: str, columns: list[pl.Series], owners: Owners) -> pl.DataFrame:
    """Add the first value as `name`, and several as `name`s: one source's home phone is another's mobile."""
    if not columns:
        return table
    own = [pl.lit(column) for column in owners.unshared(*columns)]
    table = table.with_columns(first_filled(own).alias(name))
    return (
        table.with_columns(pl.concat_list(own).list.drop_nulls().alias(f"{name}s")) if len(own) > 1 else table
    )


def _with_private_domains(table: pl.DataFrame) -> pl.DataFrame:
    if "email" not in table.columns:
        return table
    domain = pl.col("email").str.split_exact("@", 1).struct[1]
    addresses = table.select(domain=domain.hash(), email=pl.col("email").hash())
    largest = min(_LARGEST_PRIVATE_DOMAIN, max(table.height // 20, 1))
    is_private = pl.col("email").n_unique().over("domain") <= largest
    return table.hstack(addresses.select(email_is_private=is_private))


def _with_widespread_names(table: pl.DataFrame) -> pl.DataFrame:
    """Mark the names of chains and of common places, which say little alone."""
    if "org" not in table.columns:
        return table
    places_seen = [pl.col("city").str.head(3)]
    if "latitude" in table.columns:
        places_seen.append(pl.col("latitude").round(0) * 1000 + pl.col("longitude").round(0))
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
