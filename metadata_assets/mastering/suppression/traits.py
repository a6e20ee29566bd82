"""What a record says about who it is, cleaned as for matching, and whether two such are one person.

Hashes can only be equal or not, so the rules forgive spelling, order and nicknames, but hardly a typo.
"""

from collections.abc import Collection, Mapping, Set
from typing import Final

import polars as pl

from metadata_assets.config.model import fields_among
from metadata_assets.mastering.intake import RECORD_KEY
from metadata_assets.mastering.matching import MatchSettings
from metadata_assets.mastering.matching.cleaning.dates import birth_dates
from metadata_assets.mastering.matching.cleaning.records import clean_records, field_names
from metadata_assets.mastering.matching.cleaning.text import compact, words
from metadata_assets.mastering.matching.cleaning.vocabulary import FORMAL_NAMES
from metadata_assets.mastering.survivorship import NAME_MEANINGS

Traits = Mapping[str, Set[str]]

OFFICIAL_IDS: Final = ("national_id", "tax_id")
CONTACTS: Final = ("email", "phone")
ANCHORS: Final = ("id", "name", *OFFICIAL_IDS, *CONTACTS)
"""A record that agrees in none of these is somebody else's."""
_LONGEST_GIVEN_NAME: Final = 16


def trait_texts(records: pl.DataFrame, kind: str, *, anchors_only: bool = False) -> pl.DataFrame:
    """`row`, `trait` and `text`, for records under the hub's column names."""
    values = {"id": [records.select(RECORD_KEY).to_series()]}
    fields = fields_among(records.columns)
    if fields := {
        name: m for name, m in fields.items() if not anchors_only or m in (*ANCHORS, *NAME_MEANINGS)
    }:
        settings = MatchSettings(kind, fields)
        cleaned = clean_records(records, settings)
        for column, name in field_names(settings).items():
            if (meaning := fields[column]) in (*OFFICIAL_IDS, *CONTACTS):
                values.setdefault(meaning, []).append(cleaned[name])
            elif meaning == "birth_date":
                values.setdefault(meaning, []).append(_birthdays(cleaned[name], records["source"]))
        parts = _of_name_and_place(cleaned.columns)
        wanted = {trait: part for trait, part in parts.items() if not anchors_only or trait in ANCHORS}
        values |= {part.name: [part] for part in cleaned.select(**wanted)}
    return pl.concat([_texts(trait, part) for trait, parts in values.items() for part in parts])


def id_texts(record_keys: pl.Series) -> pl.Series:
    """As `trait_texts` spells the trait `id`."""
    return "id=" + record_keys


def _texts(trait: str, values: pl.Series) -> pl.DataFrame:
    texts = values.to_frame("text").with_row_index("row")
    texts = texts.explode("text") if values.dtype == pl.List else texts
    return texts.select("row", trait=pl.lit(trait), text=f"{trait}=" + pl.col("text")).drop_nulls()


def _of_name_and_place(columns: Collection[str]) -> dict[str, pl.Expr]:
    traits = {part: pl.col(part) for part in ("address", "postcode") if part in columns}
    if "given" in columns:
        given = pl.when(pl.col("given").str.len_chars() > 1).then("given")
        traits |= {
            "name": pl.col("name_pair"),
            "word": pl.col("name_words").str.extract_all(r"\w\w+"),
            "given": given.replace_strict(
                FORMAL_NAMES, default=pl.concat_list(given), return_dtype=pl.List(pl.String)
            ),
            "near_given": _within_one_letter(given),
            "initial": pl.col("given").str.head(1),
            "generation": pl.when(given.is_not_null()).then(
                pl.col("generation").cast(pl.String).fill_null("")
            ),
        }
    elif "org_text" in columns:
        traits |= {"name": compact(pl.col("org_text")), "word": words(pl.col("org_text"))}
    return traits


def _within_one_letter(name: pl.Expr) -> pl.Expr:
    """The name, and the name less each letter. Names that are one typo apart share one of these."""
    shortened = (name.str.head(n) + name.str.slice(n + 1) for n in range(_LONGEST_GIVEN_NAME))
    return pl.concat_list(name, *shortened).list.unique()


def _birthdays(folded: pl.Series, sources: pl.Series) -> pl.Series:
    """Day and month in no order, since a short file may not show which comes first."""
    date = pl.col("date").str
    one, other = date.slice(4, 2), date.slice(6, 2)
    unordered = date.head(4) + pl.when(one < other).then(one + other).otherwise(other + one)
    return birth_dates(folded, sources, "")[0].to_frame("date").select(unordered).to_series()


def is_same_person(record: Traits, person: Traits, shared: Set[str]) -> bool:
    """`shared` are the person's traits that somebody else was known to have, such as a home phone."""

    def common(trait: str) -> Set[str]:
        return record.get(trait, frozenset()) & person.get(trait, frozenset())

    def agrees(*traits: str) -> bool:
        return any(map(common, traits))

    def owns(*traits: str) -> bool:
        return any(common(trait) - shared for trait in traits)

    def differs(*traits: str) -> bool:
        return any(record.get(trait) and person.get(trait) and not common(trait) for trait in traits)

    # An id that now goes with a wholly different person was given out again.
    if agrees("id") and (not differs("word") or agrees(*OFFICIAL_IDS, *CONTACTS, "birth_date", "address")):
        return True
    # One letter alone is no typo: Maria may be Mario's wife, and use his e-mail address.
    is_misspelt = agrees("near_given") and owns("email") and agrees("birth_date")
    has_other_given_name = differs("given", "initial") and not agrees("given", "name") and not is_misspelt
    if owns(*OFFICIAL_IDS):
        return not (has_other_given_name and differs("birth_date"))
    is_other_generation = differs("generation") and not agrees("birth_date")
    if has_other_given_name or is_other_generation or differs(*OFFICIAL_IDS, "birth_date"):
        return False
    if owns(*CONTACTS):
        return not differs("word")
    if not agrees("name"):
        return False
    if agrees("birth_date"):
        return agrees(*CONTACTS, "address", "postcode") or not differs(*CONTACTS, "address", "postcode")
    return agrees(*CONTACTS, "address") and not differs("email")
