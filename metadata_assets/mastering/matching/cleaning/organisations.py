"""Names of companies, units and places as words weighted by rarity.

Two such names agree when they share their rare words, whatever the order and the common words around them.
"""

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import (
    blank_to_null,
    commoner_neighbours,
    respell,
    without,
    words,
)
from metadata_assets.mastering.matching.cleaning.vocabulary import (
    FILLER_WORDS,
    INSTITUTION_WORDS,
    LEGAL_FORMS,
    MARKER_WORDS,
    ORGANISATION_SPELLINGS,
    SUBUNIT_WORDS,
    UNIT_WORDS,
)
from metadata_assets.mastering.matching.size import steady

_WORDS, _WORD = pl.col("words"), pl.col("word")
_SHORTEST_WORD_TO_MEND = 5
_MOST_USES_OF_A_TYPO = 2
_LONGEST_NAME_WITH_MARKERS = 5
# A few rows say little about rarity, so they count as part of a larger list.
_UNSEEN_NAMES = 20
_LEAST_RARITY = 1.0001
_LARGEST_OUTSIDER_SHARE = 0.1


def organisation_names(folded: pl.Series, kind: str) -> pl.DataFrame:
    dotted_initials = r"\b([a-z])\.([a-z])\b(?:\.([a-z])\b)?(?:\.([a-z])\b)?"
    text = pl.col("text").str.replace_all(dotted_initials, "$1$2$3$4")
    text = text.str.replace_all(r"\b([a-z]) ?[&/] ?([a-z])\b", "$1$2")
    text = text.str.replace_all(rf",\s*({'|'.join(LEGAL_FORMS)})\b", " $1")
    texts = folded.to_frame("text").select(text)
    names = (
        texts.select(words=_spelled(pl.col("text")), org_institution=pl.lit(None, pl.String))
        if kind == "location"
        else _without_whereabouts(texts, kind)
    )
    telling = _telling(_WORDS)
    names = names.with_columns(
        words=pl.when(telling.list.len() > 0).then(telling).otherwise(_WORDS).list.unique(maintain_order=True)
    )
    is_marker = pl.element().str.contains(r"^\d+[a-z]?$") | pl.element().is_in(MARKER_WORDS)
    is_last_letter = (pl.element().str.len_chars() == 1) & (pl.int_range(pl.len()) == pl.len() - 1)
    markers = _WORDS.list.eval(pl.element().filter(is_marker | is_last_letter))
    names = names.with_columns(
        org=blank_to_null(_WORDS.list.join("")),
        org_initials=pl.when(_WORDS.list.len() > 1).then(
            _WORDS.list.eval(pl.element().str.head(1)).list.join("")
        ),
        org_markers=pl.when(_WORDS.list.len() <= _LONGEST_NAME_WITH_MARKERS, markers.list.len() > 0).then(
            markers
        ),
    )
    return names.drop("words").hstack(_weighted_words(names))


def _spelled(text: pl.Expr) -> pl.Expr:
    return respell(words(text.str.replace_all(r"\b0+(\d)", "$1")), ORGANISATION_SPELLINGS)


def _telling(tokens: pl.Expr) -> pl.Expr:
    return without(tokens, [*FILLER_WORDS, *LEGAL_FORMS, *UNIT_WORDS])


def _without_whereabouts(texts: pl.DataFrame, kind: str) -> pl.DataFrame:
    """The words of "Acme Inc., Springfield, USA" up to the institution, and any unit named after it.

    "Sales, Berlin" names no institution and stays whole. So do the units of the list's own company.
    """

    def mentions(listed: tuple[str, ...]) -> pl.Expr:
        return _WORDS.list.eval(pl.element().is_in(listed)).list.any()

    parts = texts.with_row_index("row").with_columns(pl.col("text").str.split(",")).explode("text")
    parts = parts.with_columns(words=_spelled(pl.col("text"))).with_columns(
        name=_telling(_WORDS).list.join("")
    )
    is_institution = mentions((*INSTITUTION_WORDS, *LEGAL_FORMS)).any().over("name") & (pl.col("name") != "")
    parts = parts.with_columns(is_institution=is_institution, is_unit=mentions(SUBUNIT_WORDS))
    is_anchor = pl.col("is_institution")
    if kind != "vendor":
        is_anchor &= pl.col("row").n_unique().over("name") <= _LARGEST_OUTSIDER_SHARE * texts.height
    parts = parts.with_columns(is_anchor=is_anchor)
    is_after_anchor = pl.col("is_anchor").cum_sum().over("row") > 0
    kept = parts.filter(~is_after_anchor | pl.col("is_institution") | pl.col("is_unit"))
    return (
        kept.group_by("row", maintain_order=True)
        .agg(_WORDS.explode().drop_nulls(), org_institution=pl.col("name").filter("is_anchor").last())
        .drop("row")
    )


def _weighted_words(names: pl.DataFrame) -> pl.DataFrame:
    """Words, rarest first, with weights that sum to 1."""
    rows = names.select("org", word=_WORDS).with_row_index("row")
    uses = rows.explode("word").drop_nulls()
    uses = uses.with_columns(_WORD.replace(_typos(uses["word"]))).unique(["row", "word"])
    total = steady(pl.lit(names["org"].n_unique() + _UNSEEN_NAMES), names.height)
    # Rounding must not leave a word that nearly every name has with no weight at all.
    rarity = (total / steady(pl.col("org").n_unique().over("word"), names.height)).clip(
        lower_bound=_LEAST_RARITY
    )
    weight = rarity.log() ** 2
    weighted = (
        uses.with_columns(weight=weight)
        .sort("row", "weight", "word", descending=[False, True, False])
        .group_by("row")
        .agg(org_words=_WORD, org_weights=(pl.col("weight") / pl.col("weight").sum()).round(6))
    )
    return rows.select("row").join(weighted, on="row", how="left", maintain_order="left").drop("row")


def _typos(uses: pl.Series) -> dict[str, str]:
    long_words = uses.filter(uses.str.contains(f"^[a-z]{{{_SHORTEST_WORD_TO_MEND},}}$"))
    rare = commoner_neighbours(long_words).filter(pl.col("count") <= _MOST_USES_OF_A_TYPO)
    return dict(rare.select("word", "neighbour").iter_rows())
