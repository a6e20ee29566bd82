"""A person's name as given, middle and family parts, whether a source holds the parts or the whole."""

from collections.abc import Sequence

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import (
    blank_to_null,
    commoner_neighbours,
    for_distinct,
    joined,
    sound,
    without,
    words,
)
from metadata_assets.mastering.matching.cleaning.vocabulary import (
    FORMAL_NAMES,
    GENERATIONS,
    LOOK_ALIKE_NAMES,
    SURNAME_PARTICLES,
    TITLES,
)

_GIVEN, _FAMILY = pl.col("given"), pl.col("family")
_PARTICLE = rf"\b({'|'.join(SURNAME_PARTICLES)}) "
_FAMILY_AT_END = rf"(?:^| )((?:(?:{'|'.join(SURNAME_PARTICLES)}) )*\S+)$"
_SWAP_ODDS = 8
_TYPO_RARITY = 5
_FAMILIES_OF_A_REAL_NAME = 3


def mark_family_first(raw: pl.Series) -> pl.Series:
    """Chinese and Korean names start with the family and have no space, which transliteration would hide."""
    return raw.cast(pl.String).str.replace(r"^([\p{Han}\p{Hangul}])([\p{Han}\p{Hangul}]{1,2})$", "$1, $2")


def name_parts(
    folded: pl.DataFrame, *, whole: Sequence[str], given: Sequence[str], family: Sequence[str]
) -> pl.DataFrame:
    """`name_words` is every word of the name, with a space on either side of each."""
    texts = folded.with_columns(whole=joined(whole), given=joined(given), family=joined(family))
    parts = _split(texts.select("whole", "given", "family"))
    return parts.with_columns(
        given_sound=for_distinct(parts["given"], _sounds).to_series(),
        family_sound=for_distinct(parts["family"], _sounds).to_series(),
        name_pair=pl.when(_GIVEN < _FAMILY).then(_GIVEN + " " + _FAMILY).otherwise(_FAMILY + " " + _GIVEN),
    )


def person_names(parts: pl.DataFrame) -> pl.DataFrame:
    """The name parts in the order, and with the standing, that the other records suggest."""
    names = _put_in_order(parts)
    real = pl.concat([pl.Series([*FORMAL_NAMES, *LOOK_ALIKE_NAMES]), _established(names)])

    def describe(given: pl.Series) -> pl.DataFrame:
        return given.to_frame("given").select(
            given_spelling=_plain_spelling(_GIVEN),
            given_roots=_GIVEN.replace_strict(FORMAL_NAMES, default=None, return_dtype=pl.List(pl.String)),
            given_is_real=_GIVEN.is_in(real.implode()),
        )

    return names.hstack(for_distinct(names["given"], describe))


def _sounds(names: pl.Series) -> pl.DataFrame:
    return names.to_frame("name").select(sound(pl.col("name")))


def _split(texts: pl.DataFrame) -> pl.DataFrame:
    every_word = words(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True))
    whole = pl.col("whole").str.replace(rf",\s*({'|'.join([*GENERATIONS, *TITLES])})\b\.?", " ")
    family_first = whole.str.extract_groups(r"^([^,]+),(.*\w.*)$")
    after_title = whole.str.extract(r"^(?:mr|mrs|ms|miss|mx|dr|prof|herr|frau)\.? +(\S+)$")
    parts = texts.select(
        generation=every_word.list.slice(1)
        .list.eval(pl.element().replace_strict(GENERATIONS, default=None).drop_nulls())
        .list.first(),
        given=_name_words(pl.coalesce(_GIVEN, family_first.struct[1])),
        family=_name_words(pl.coalesce(_FAMILY, family_first.struct[0], after_title)),
        whole=_name_words(pl.when(after_title.is_null()).then(whole)),
    )
    whole = pl.col("whole")
    has_several_words = whole.str.contains(" ")
    # The first word is the given name even when it looks like a particle, as in "Al Smith".
    after_first = whole.str.extract(r"^\S+ (.*)$")
    parts = parts.with_columns(
        given=pl.coalesce(_GIVEN, pl.when(has_several_words | _FAMILY.is_null()).then(whole)),
        family=pl.coalesce(_FAMILY, after_first.str.extract(_FAMILY_AT_END)),
    )
    return parts.select(
        "generation",
        given=_GIVEN.str.extract(r"^(\S+)"),
        family=_FAMILY.str.replace_all("[ -]", ""),
        name_words=pl.format(
            " {} ",
            pl.concat_str("given", "whole", "family", separator=" ", ignore_nulls=True)
            .str.replace_all(_PARTICLE, "$1")
            .str.replace_all("-", " ", literal=True),
        ),
    ).with_columns(given=_GIVEN.str.replace_all("-", ""))


def _name_words(text: pl.Expr) -> pl.Expr:
    suffix = rf"([\s,])(?:{'|'.join(GENERATIONS)})\b"
    bare = text.str.replace_all("['`]", "").str.replace_all(suffix, "$1")
    return blank_to_null(without(bare.str.extract_all("[a-z0-9]+(?:-[a-z0-9]+)*"), TITLES).list.join(" "))


def _put_in_order(names: pl.DataFrame) -> pl.DataFrame:
    """Swap the parts where the rest of the data uses these words the other way round."""
    hashed = names.select(pl.when(part.is_not_null()).then(part.hash()) for part in (_GIVEN, _FAMILY))
    complete = hashed.drop_nulls()
    counts = (
        complete.group_by(word="given")
        .len("as_given")
        .join(complete.group_by(word="family").len("as_family"), on="word", how="full", coalesce=True)
    )
    first, last = (
        hashed.select(word=part)
        .join(counts, on="word", how="left", maintain_order="left")
        .drop("word")
        .fill_null(0)
        + 0.5
        for part in ("given", "family")
    )
    as_written, swapped = first["as_given"] * last["as_family"], first["as_family"] * last["as_given"]
    odds = pl.when(_FAMILY.is_null() | _GIVEN.is_null()).then(1).otherwise(_SWAP_ODDS)
    is_swapped = pl.lit(swapped) > pl.lit(as_written) * odds
    return names.with_columns(
        pl.when(is_swapped).then(other + ending).otherwise(own + ending).alias(own + ending)
        for own, other in (("given", "family"), ("family", "given"))
        for ending in ("", "_sound")
    )


def _established(names: pl.DataFrame) -> pl.Series:
    """The given names that several families use, and that are not merely slips from far commoner names."""
    slips = commoner_neighbours(names["given"]).filter(
        pl.col("neighbour_count") > _TYPO_RARITY * pl.col("count")
    )
    families = names.select(_GIVEN, _FAMILY.str.head(2)).drop_nulls().unique().group_by("given").len()
    is_established = (pl.col("len") >= _FAMILIES_OF_A_REAL_NAME) & ~_GIVEN.is_in(slips["word"].implode())
    return families.filter(is_established)["given"]


def _plain_spelling(name: pl.Expr) -> pl.Expr:
    """One spelling for Marc and Mark, or Sara and Sarah. Vowels stay, as they tell Mario from Maria."""
    doubled = {letter * 2: letter for letter in "bdfklmnprst"}
    respelled = name.str.replace_many({"ph": "f", "c": "k", "z": "s", "y": "i"})
    return respelled.str.replace_many(doubled).str.replace_all(r"\Bh", "")
