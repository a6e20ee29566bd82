"""Steps that every meaning shares."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl
from anyascii import anyascii

_PLACEHOLDER = (
    r"(?i)^[\W_]*(?:n[./ ]?a|n/[dk]|nan|nat|nil|null|none|undefined|unknown|unk|unspecified|missing"
    r"|blank|empty|tb[acd]|xx+|not[ _-]?(?:available|applicable|known|provided|given|set|specified|stated)"
    r"|no[ _-]?(?:data|value|name|e-?mail|phone|address)|value!|ref!|redacted|withheld)?[\W_]*$|^\\N$"
)
_CAPITALISED_NAMES = ("Na", "Nan", "Nat", "Nil", "Blank")
_LONGEST_WORD = 20


def is_placeholder(column: pl.Expr) -> pl.Expr:
    """True for null, blank and "n/a"-like text. Capitalised "Nat" or "Blank" is somebody's name."""
    text = column.cast(pl.String)
    return (text.str.contains(_PLACEHOLDER) & ~text.is_in(_CAPITALISED_NAMES)).fill_null(True)


def blank_to_null(text: pl.Expr) -> pl.Expr:
    return text.replace("", None)


def map_distinct(values: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Run Python once for each distinct value, not once for each row."""
    distinct = values.drop_nulls().unique()
    if distinct.is_empty():
        return values
    converted = pl.Series([convert(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def for_distinct(values: pl.Series, derive: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The columns that `derive` makes of the values, worked out once for each distinct one."""
    distinct = values.unique()
    known = distinct.to_frame("value").with_row_index()
    found = values.to_frame("value").join(
        known, on="value", how="left", nulls_equal=True, maintain_order="left"
    )
    return derive(distinct)[found["index"]]


def fold(values: pl.Series) -> pl.Series:
    """Lower-case ASCII in any script, with placeholders as null."""
    text = pl.col("text")
    kept = values.cast(pl.String).to_frame("text").select(pl.when(~is_placeholder(text)).then(text))["text"]
    foreign = kept.filter(kept.str.contains(r"[^\x00-\x7f]")).unique()
    if not foreign.is_empty():
        kept = kept.replace(foreign, pl.Series([anyascii(value) for value in foreign]))
    return kept.str.to_lowercase().str.strip_chars()


def words(text: pl.Expr) -> pl.Expr:
    """The words of folded text. An apostrophe does not end a word."""
    return text.str.replace_all("['`]", "").str.extract_all("[a-z0-9]+")


def respell(tokens: pl.Expr, spellings: Mapping[str, str]) -> pl.Expr:
    return tokens.list.eval(pl.element().replace(dict(spellings)))


def without(tokens: pl.Expr, unwanted: Sequence[str]) -> pl.Expr:
    return tokens.list.eval(pl.element().filter(~pl.element().is_in(list(unwanted))))


def compact(text: pl.Expr) -> pl.Expr:
    """Letters and digits only, so spacing and punctuation never count as a difference."""
    return blank_to_null(text.str.replace_all("[^a-z0-9]", ""))


def joined(columns: Sequence[str]) -> pl.Expr:
    if not columns:
        return pl.lit(None, pl.String)
    return blank_to_null(pl.concat_str(columns, separator=" ", ignore_nulls=True))


def first_filled(values: Sequence[pl.Expr]) -> pl.Expr:
    return pl.coalesce(*values, pl.lit(None, pl.String))


def sound(word: pl.Expr) -> pl.Expr:
    """A phonetic key: the first letter, then consonant classes in the manner of Soundex, uncut."""
    spelled = word.str.replace_many(["ph", "ck", "sch", "kn", "wr"], ["f", "k", "s", "n", "r"])
    classes = spelled.str.slice(1).str.replace_all("[hw]", "")
    for digit, letters in enumerate(("bfpv", "cgjkqsxz", "dt", "l", "mn", "r")):
        classes = classes.str.replace_all(f"[{letters}]+", str(digit))
    return spelled.str.head(1).replace({"c": "k", "z": "s"}) + classes.str.replace_all("[aeiouy]", "")


def commoner_neighbours(uses: pl.Series) -> pl.DataFrame:
    """`word, count, neighbour, neighbour_count` for each word that is one slip from a commoner word.

    Neighbours are found by deleting a letter from both, so no two words are ever compared.
    """
    word, cut = pl.col("word"), pl.col("cut")
    variants = (
        uses.drop_nulls()
        .alias("word")
        .value_counts()
        .filter(word.str.len_chars() <= _LONGEST_WORD)
        .with_columns(cut=pl.int_ranges(1, word.str.len_chars() + 1))
        .explode("cut")
        .with_columns(variant=word.str.head(cut) + word.str.slice(cut + 1))
        .sort("count", "word", descending=[True, False])
    )
    return (
        variants.select(
            "word",
            "count",
            neighbour=word.first().over("variant"),
            neighbour_count=pl.col("count").first().over("variant"),
        )
        .filter(pl.col("neighbour") != word)
        .sort("neighbour_count", "neighbour", descending=[True, False])
        .unique("word", keep="first")
    )


def spellings(table: str) -> dict[str, str]:
    """Read "standard variant variant; ..." into variant to standard."""
    groups = (group.split() for group in table.split(";"))
    return {variant: group[0] for group in groups for variant in group[1:]}
