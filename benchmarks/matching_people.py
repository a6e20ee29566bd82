"""Untidy persons with known truth, seeded and generated a column at a time.

People live in households that share a family name, an address, a landline and sometimes an inbox. Some are
twins, and some are named after a parent. Names are as skewed as real ones, and e-mail addresses are built
from them. There is no national id. The nicknames are those that the engine knows.

    python benchmarks/matching_people.py ROWS FURTHER_ROWS DIR
"""

import json
import random
import sys
from datetime import date
from itertools import accumulate
from pathlib import Path

import polars as pl

from metadata_assets.mastering.matching.cleaning.vocabulary import NICKNAME_GROUPS

MEANINGS = {
    "first_name": "given_name",
    "surname": "family_name",
    "dob": "birth_date",
    "email": "email",
    "phone": "phone",
    "address": "address",
    "city": "city",
    "postcode": "postcode",
}
_STARTS = "b br c ch d f g gr h j k l m n p r s sh st t v w"
_VOWELS = "a e i o u ar el in or"
_ENDINGS = "son ley ton man er ez ski ford ini berg wood ov"
_PROVIDERS = (
    ["gmail.example"] * 5 + ["outlook.example"] * 2 + ["yahoo.example", "web.example", "icloud.example"]
)
_STREET_TYPES = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr"}


class _Dice:
    """Each call is a new random column, fixed by the seed and by the row's value of `by`."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def uniform(self, by: str) -> pl.Expr:
        salt = self._random.getrandbits(40)
        return (pl.col(by).cast(pl.UInt64) + salt).hash(salt).hash(1) / 2.0**64

    def chance(self, by: str, share: float) -> pl.Expr:
        return self.uniform(by) < share

    def below(self, by: str, limit: int) -> pl.Expr:
        return (self.uniform(by) * limit).cast(pl.Int64)

    def pick(self, by: str, values: list[str]) -> pl.Expr:
        return pl.lit(pl.Series(values)).gather(self.below(by, len(values)))

    def rank(self, by: str, count: int, flatness: int) -> pl.Expr:
        """Zipf's law: low ranks are drawn far more often."""
        weights = pl.Series(list(accumulate(1 / (rank + flatness) for rank in range(count))))
        return pl.lit(weights / weights[-1]).search_sorted(self.uniform(by))

    def words(self, count: int, endings: str = _ENDINGS) -> pl.Series:
        starts, vowels, ends, choose = _STARTS.split(), _VOWELS.split(), endings.split(), self._random.choice
        found: dict[str, None] = {}
        while len(found) < count:
            stem = "".join(choose(starts) + choose(vowels) for _ in range(choose([1, 2])))
            found[(stem + choose(ends)).title()] = None
        return pl.Series(list(found))

    def typo(self, column: str, share: float, alphabet: str = "abcdefghiklmnoprstuvwy") -> pl.Expr:
        """A character dropped, replaced or swapped with the next."""
        text, how = pl.col(column), self.below("row", 3)
        at = 1 + (self.uniform("row") * (text.str.len_chars().cast(pl.Int64) - 2)).cast(pl.Int64)
        here, following = text.str.slice(at, 1), text.str.slice(at + 1, 1)
        middle = pl.when(how == 0).then(following).when(how == 1).then(following + here)
        replaced = self.pick("row", list(alphabet)) + following
        slipped = text.str.head(at) + middle.otherwise(replaced) + text.str.slice(at + 2)
        return pl.when(self.chance("row", share)).then(slipped).otherwise(text).alias(column)


def generate_people(rows: int, seed: int = 1) -> pl.DataFrame:
    """`id`, `person` (the truth) and the columns of MEANINGS, in no telling order."""
    dice = _Dice(seed)
    persons = _persons(dice, _homes(dice, rows // 2 + 10))
    copies = 1 + dice.chance("person", 0.3).cast(pl.Int64) * (1 + dice.rank("person", 4, 1))
    records = (
        persons.with_columns(copy=pl.int_ranges(copies)).explode("copy").head(rows).with_row_index("row")
    )
    untidy = _recorded(dice, records).sort(dice.uniform("row"))
    return untidy.select(pl.format("p{}", pl.int_range(pl.len())).alias("id"), "person", *MEANINGS)


def write_people(rows: int, further_rows: int, folder: Path) -> None:
    """people.csv, truth.csv, mapping.json, and added.csv with the further rows and no header."""
    people = generate_people(rows + further_rows)
    people.select("id", "person").write_csv(folder / "truth.csv")
    people.drop("person").head(rows).write_csv(folder / "people.csv")
    people.drop("person").slice(rows).write_csv(folder / "added.csv", include_header=False)
    mapping = {"entity": "person", "id": "id", "fields": MEANINGS}
    (folder / "mapping.json").write_text(json.dumps(mapping), encoding="utf-8")


def _homes(dice: _Dice, count: int) -> pl.DataFrame:
    town = dice.rank("home", 2000, 3)
    homes = pl.DataFrame({"home": pl.int_range(count, eager=True)})
    return homes.with_columns(
        home_surname=pl.lit(dice.words(60_000)).gather(dice.rank("home", 60_000, 12)),
        street=pl.format(
            "{} {}",
            dice.rank("home", 400, 20) + 1,
            pl.lit(dice.words(20_000)).gather(dice.rank("home", 20_000, 30)),
        ),
        street_type=dice.pick("home", list(_STREET_TYPES)),
        city=pl.lit(dice.words(2000)).gather(town),
        postcode=(10_000 + town * 40 + dice.below("home", 40)).cast(pl.String),
        landline=2_000_000_000 + dice.below("home", 7_000_000_000),
        head_born=dice.below("home", 50 * 365),
        has_twins=dice.chance("home", 0.05),
        has_inbox=dice.chance("home", 0.05),
        member=pl.int_ranges(1 + dice.rank("home", 5, 1)),
    )


def _persons(dice: _Dice, homes: pl.DataFrame) -> pl.DataFrame:
    groups = random.Random(0).sample(NICKNAME_GROUPS, len(NICKNAME_GROUPS))
    invented = dice.words(4000, "a o ia en is el").to_list()
    formal = pl.Series([group[0].title() for group in groups] + invented)
    familiar = pl.Series([group[-1].title() for group in groups] + invented)
    member, born = pl.col("member"), pl.col("head_born")
    is_twin = pl.col("has_twins") & member.is_in([2, 3])
    persons = homes.explode("member").with_row_index("person")
    persons = persons.with_columns(
        name=dice.rank("person", formal.len(), 10),
        surname=pl.when(dice.chance("person", 0.15))
        .then(pl.col("home_surname").shift(7, fill_value="Lee"))
        .otherwise("home_surname"),
        days=pl.when(member < 2)
        .then(born + dice.below("person", 8 * 365))
        .otherwise(born + 22 * 365 + pl.when(is_twin).then(2000).otherwise(dice.below("person", 12 * 365))),
    )
    is_junior = (member == 2) & dice.chance("person", 0.05)
    name = pl.when(is_junior).then(pl.col("name").shift(2)).otherwise("name")
    persons = persons.with_columns(
        first_name=pl.lit(formal).gather(name), nickname=pl.lit(familiar).gather(name)
    )
    persons = persons.with_columns(
        dob=(pl.lit(date(1935, 1, 1)) + pl.duration(days="days")).cast(pl.String),
        email=_mailbox(dice, "person"),
        other_email=_mailbox(dice, "person"),
        mobile=2_000_000_000 + dice.below("person", 7_000_000_000),
    )
    # A provider gives an address out once; latecomers add a number.
    unique = (
        pl.when(pl.col(column).is_first_distinct() & ~pl.col(column).is_in(taken))
        .then(column)
        .otherwise(pl.col(column).str.replace("@", pl.format("{}@", 100 + dice.below("person", 9900))))
        for column, taken in (("email", pl.lit([""])), ("other_email", pl.col("email").implode()))
    )
    inbox = pl.col("email").first().over("home")
    return persons.with_columns(unique).with_columns(
        email=pl.when("has_inbox").then(inbox).otherwise("email")
    )


def _mailbox(dice: _Dice, by: str) -> pl.Expr:
    given = pl.when(dice.chance(by, 0.25)).then(pl.col("first_name").str.head(1)).otherwise("first_name")
    number = pl.when(dice.chance(by, 0.4)).then(dice.below(by, 100).cast(pl.String)).otherwise(pl.lit(""))
    address = pl.format(
        "{}{}{}{}@{}", given, dice.pick(by, [".", ".", "", "_"]), "surname", number, dice.pick(by, _PROVIDERS)
    )
    return address.str.to_lowercase()


def _recorded(dice: _Dice, records: pl.DataFrame) -> pl.DataFrame:
    """What a clerk made of each person on one occasion."""

    def sometimes(share: float, changed: pl.Expr, column: str) -> pl.Expr:
        return pl.when(dice.chance("row", share)).then(changed).otherwise(column).alias(column)

    has_moved = dice.chance("row", 0.05)
    elsewhere = dice.below("row", records.height)
    place = pl.col("street", "street_type", "city", "postcode")
    records = records.with_columns(
        pl.when(has_moved).then(place.gather(elsewhere)).otherwise(place),
        sometimes(0.08, pl.col("nickname"), "first_name"),
        sometimes(0.01, pl.col("surname").gather(dice.below("row", records.height)), "surname"),
        sometimes(0.1, pl.col("other_email"), "email"),
        phone=pl.when(dice.chance("row", 0.3)).then("landline").otherwise("mobile").cast(pl.String),
    )
    records = records.with_columns(
        sometimes(0.02, pl.col("first_name").str.head(1) + ".", "first_name"),
        sometimes(0.03, pl.col("dob").str.head(9) + dice.pick("row", list("12345678")), "dob"),
        address=pl.col("street")
        + " "
        + sometimes(0.4, pl.col("street_type").replace(_STREET_TYPES), "street_type"),
    )
    records = records.with_columns(
        *(dice.typo(column, 0.05) for column in ("first_name", "surname", "address")),
        *(dice.typo(column, 0.02) for column in ("email", "city")),
        *(dice.typo(column, 0.02, "0123456789") for column in ("phone", "postcode")),
    )
    is_swapped = dice.chance("row", 0.01)
    records = records.with_columns(
        sometimes(0.3, pl.col("phone").str.replace(r"(...)(...)(.*)", "($1) $2-$3"), "phone"),
        sometimes(0.005, pl.lit("info@company.example"), "email"),
        sometimes(0.005, pl.lit("1900-01-01"), "dob"),
        first_name=pl.when(is_swapped).then("surname").otherwise("first_name"),
        surname=pl.when(is_swapped).then("first_name").otherwise("surname"),
    )
    records = records.with_columns(
        sometimes(0.05, pl.col(column).str.to_uppercase(), column)
        for column in ("first_name", "surname", "email")
    )
    missing = {
        "first_name": 0.01,
        "dob": 0.08,
        "email": 0.25,
        "phone": 0.3,
        "address": 0.08,
        "city": 0.05,
        "postcode": 0.1,
    }
    return records.with_columns(sometimes(share, pl.lit(None), column) for column, share in missing.items())


if __name__ == "__main__":
    write_people(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
