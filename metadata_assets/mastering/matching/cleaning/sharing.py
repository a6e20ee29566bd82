"""Over-shared values: a switchboard, a shared inbox, a default date. They neither join nor separate.

A count of rows cannot find them, since one person may have a thousand records. A count of owners can.
"""

from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import blank_to_null

_MOST_OWNERS = 4
_MOST_OWNERS_OF_AN_ADDRESS = 8
_MOST_OWNERS_OF_A_POINT = 20
_DEFAULT_DATE_SHARE = 0.02
# Without a name, every variant of a record looks like another owner.
_VARIANTS_OF_A_NAMELESS_OWNER = 5


@dataclass(frozen=True)
class Owners:
    """A rough identity for each record, coarse enough that typos seldom make a new one."""

    identities: pl.Series
    variants: int = 1

    def unshared(self, *columns: pl.Series, most: int = _MOST_OWNERS) -> list[pl.Series]:
        """The columns, less the values that more than `most` owners use and no owner dominates."""
        limit = most * self.variants
        uses = pl.concat(
            pl.DataFrame({"value": column, "owner": self.identities}) for column in columns
        ).drop_nulls()
        hashes = uses["value"].hash().alias("hash")
        frequent = hashes.value_counts().filter(pl.col("count") > limit)["hash"]
        shared = (
            uses.filter(hashes.is_in(frequent.implode()))
            .group_by("value", "owner")
            .len()
            .group_by("value")
            .agg(owners=pl.len(), top=pl.col("len").max(), total=pl.col("len").sum())
            .filter(
                pl.col("owners") > limit,
                (2 * pl.col("top") < pl.col("total")) | (pl.col("owners") > 3 * limit),
            )
        )
        if shared.is_empty():
            return list(columns)
        return [column.replace(shared["value"], None) for column in columns]


def find_owners(table: pl.DataFrame, cleaned: pl.DataFrame, kind: str) -> Owners:
    if kind == "person" and "given" in table.columns:
        one, other = (pl.col(part).str.head(1).fill_null("") for part in ("given", "family"))
        initials = pl.when(one < other).then(one + other).otherwise(other + one)
        return Owners(table.select(blank_to_null(initials)).to_series())
    if "org" in table.columns:
        return Owners(table["org_words"].list.first())
    return Owners(cleaned["whole_row"], _VARIANTS_OF_A_NAMELESS_OWNER)


def without_defaults(table: pl.DataFrame, owners: Owners, kind: str) -> pl.DataFrame:
    """Drop the birth date, point on the map or head office address that many records were given."""

    def is_own(values: pl.Series, most: int) -> pl.Expr:
        return pl.lit(owners.unshared(values, most=most)[0].is_not_null())

    dates = table["birth_date"]
    common = dates.value_counts().filter(pl.col("count") > _DEFAULT_DATE_SHARE * table.height).drop_nulls()
    kept = []
    if not common.is_empty():
        is_rare = ~pl.col("birth_date").is_in(common["birth_date"].implode())
        kept.append(pl.when(is_rare | is_own(dates, _MOST_OWNERS)).then("birth_date"))
    if "latitude" in table.columns:
        points = table["latitude"].cast(pl.String) + "," + table["longitude"].cast(pl.String)
        kept.append(pl.when(is_own(points, _MOST_OWNERS_OF_A_POINT)).then(pl.col("latitude", "longitude")))
    if "address" in table.columns and kind != "location":
        address = pl.col("address", "house_number", "street", "unit")
        kept.append(pl.when(is_own(table["address"], _MOST_OWNERS_OF_AN_ADDRESS)).then(address))
    return table.with_columns(kept)
