"""A person's name as given, middle and family parts, whether a source holds the parts or the whole."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import (
    blank_to_null,
    commoner_neighbours,
    joined,
    sound,
    without,
    words,
)
from metadata_assets.mastering.matching.cleaning.vocabulary import (
    GENERATIONS,
    LOOK_ALIKE_NAMES,
    NICKNAME_GROUPS,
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


def person_names(
    folded: pl.DataFrame, *, whole: Sequence[str], given: Sequence[str], family: Sequence[str]
) -> pl.DataFrame:
    texts = folded.with_columns(whole=joined(whole), given=joined(given), family=joined(family))
    names = _put_in_order(_split(texts.select("whole", "given", "family")))
    formal_names = _formal_names()
    return names.with_columns(
        given_spelling=_plain_spelling(_GIVEN),
        given_sound=sound(_GIVEN),
        family_sound=sound(_FAMILY),
        given_roots=_GIVEN.replace_strict(formal_names, default=None, return_dtype=pl.List(pl.String)),
        given_is_real=_GIVEN.is_in([*formal_names, *LOOK_ALIKE_NAMES]) | _is_established(names["given"]),
        name_pair=pl.when(_GIVEN < _FAMILY).then(_GIVEN + " " + _FAMILY).otherwise(_FAMILY + " " + _GIVEN),
    )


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
        name_words=words(
            pl.concat_str("given", "whole", "family", separator=" ", ignore_nulls=True).str.replace_all(
                _PARTICLE, "$1"
            )
        ).list.unique(maintain_order=True),
    ).with_columns(given=_GIVEN.str.replace_all("-", ""))


def _name_words(text: pl.Expr) -> pl.Expr:
    suffix = rf"([\s,])(?:{'|'.join(GENERATIONS)})\b"
    bare = text.str.replace_all("['`]", "").str.replace_all(suffix, "$1")
    return blank_to_null(without(bare.str.extract_all("[a-z0-9]+(?:-[a-z0-9]+)*"), TITLES).list.join(" "))


def _put_in_order(names: pl.DataFrame) -> pl.DataFrame:
    """Swap the parts where the rest of the data uses these words the other way round."""
    complete = names.drop_nulls(["given", "family"])

    def uses(word: pl.Expr, role: str) -> pl.Expr:
        counts = complete[role].value_counts()
        return word.replace_strict(counts[role], counts["count"], default=0, return_dtype=pl.Float64) + 0.5

    as_written = uses(_GIVEN, "given") * uses(_FAMILY, "family")
    swapped = uses(_GIVEN, "family") * uses(_FAMILY, "given")
    is_swapped = swapped > as_written * pl.when(_FAMILY.is_null() | _GIVEN.is_null()).then(1).otherwise(
        _SWAP_ODDS
    )
    return names.with_columns(
        given=pl.when(is_swapped).then(_FAMILY).otherwise(_GIVEN),
        family=pl.when(is_swapped).then(_GIVEN).otherwise(_FAMILY),
    )


def _is_established(given_names: pl.Series) -> pl.Expr:
    """Used by several families, and not merely a slip from a far commoner name."""
    slips = commoner_neighbours(given_names).filter(
        pl.col("neighbour_count") > _TYPO_RARITY * pl.col("count")
    )
    families = _FAMILY.drop_nulls().str.head(2).n_unique().over(_GIVEN)
    return (families >= _FAMILIES_OF_A_REAL_NAME) & ~_GIVEN.is_in(slips["word"].implode())


def _plain_spelling(name: pl.Expr) -> pl.Expr:
    """One spelling for Marc and Mark, or Sara and Sarah. Vowels stay, as they tell Mario from Maria."""
    doubled = {letter * 2: letter for letter in "bdfklmnprst"}
    respelled = name.str.replace_many({"ph": "f", "c": "k", "z": "s", "y": "i"})
    return respelled.str.replace_many(doubled).str.replace_all(r"\Bh", "")


def _formal_names() -> dict[str, list[str]]:
    formal: defaultdict[str, list[str]] = defaultdict(list)
    for group in NICKNAME_GROUPS:
        for name in group:
            formal[name].append(group[0])
    return formal
