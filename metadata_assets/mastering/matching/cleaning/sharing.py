"""Over-shared values: a switchboard, a shared inbox, a default date. They neither join nor separate.

A count of rows cannot find them, since one person may have a thousand records. A count of owners can.
"""

from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import blank_to_null, joined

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
        shared = (
            pl.concat(pl.DataFrame({"value": column, "owner": self.identities}) for column in columns)
            .drop_nulls()
            .group_by("value", "owner")
            .len()
            .group_by("value")
            .agg(owners=pl.len(), top_share=pl.col("len").max() / pl.col("len").sum())
            .filter(pl.col("owners") > limit, (pl.col("top_share") < 0.5) | (pl.col("owners") > 3 * limit))
        )
        return [column.replace(shared["value"], None) for column in columns]


def find_owners(table: pl.DataFrame, texts: pl.DataFrame, kind: str) -> Owners:
    if kind == "person" and "given" in table.columns:
        initials = pl.concat_list(pl.col("given", "family").str.head(1)).list.drop_nulls().list.sort()
        return Owners(table.select(blank_to_null(initials.list.join(""))).to_series())
    if "org" in table.columns:
        return Owners(table["org_words"].list.first())
    whole_rows = texts.with_columns(row=joined([name for name in texts.columns if name != "id"]))["row"]
    return Owners(whole_rows, _VARIANTS_OF_A_NAMELESS_OWNER)


def without_defaults(table: pl.DataFrame, owners: Owners, kind: str) -> pl.DataFrame:
    """Drop the birth date, point on the map or head office address that many records were given."""

    def is_own(values: pl.Series, most: int) -> pl.Expr:
        return pl.lit(owners.unshared(values, most=most)[0].is_not_null())

    is_rare_date = pl.len().over("birth_date") <= _DEFAULT_DATE_SHARE * table.height
    points = table["latitude"].cast(pl.String) + "," + table["longitude"].cast(pl.String)
    kept = [
        pl.when(is_rare_date | is_own(table["birth_date"], _MOST_OWNERS)).then("birth_date"),
        pl.when(is_own(points, _MOST_OWNERS_OF_A_POINT)).then(pl.col("latitude", "longitude")),
    ]
    if "address" in table.columns and kind != "location":
        address = pl.col("address", "house_number", "street", "unit")
        kept.append(pl.when(is_own(table["address"], _MOST_OWNERS_OF_AN_ADDRESS)).then(address))
    return table.with_columns(kept)
