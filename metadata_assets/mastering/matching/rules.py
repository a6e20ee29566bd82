"""From levels and a probability to a decision: exact rules, plain conflicts, then thresholds.

A probability cannot keep twins apart, because all they share outweighs one name. So a plain conflict is a
rule: it stops an automatic merge and hands the pair to a person.
"""

from collections.abc import Sequence

import polars as pl

from metadata_assets.mastering.matching.features import ID_MEANINGS
from metadata_assets.mastering.matching.model import Model
from metadata_assets.mastering.matching.settings import MatchSettings

# With fewer records than this, a name that only one family uses may still be a real name.
_ROWS_TO_KNOW_REAL_NAMES = 2000
# Above this share of disagreement among matches, the sources use different ids, and a difference says little.
_UNRELIABLE_ID_SHARE = 0.2
# A field is noisy when this many pairs, and this share of those with one national id, differ in it alone.
_NOISY_PAIRS = 20
_NOISY_SHARE = 0.01


class _Levels:
    """Conditions on a pair's levels that are simply false where the data has no such comparison."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def named(self, meaning: str) -> list[str]:
        return [name for name in self._names if meaning in (name, name.rpartition("_")[0])]

    def at(self, meaning: str, *labels: str) -> pl.Expr:
        tests = (pl.col(name).cast(pl.String).is_in(labels).fill_null(False) for name in self.named(meaning))
        return pl.any_horizontal(pl.lit(False), *tests)

    def known(self, meaning: str) -> pl.Expr:
        return pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in self.named(meaning)))


def decide(scored: pl.DataFrame, settings: MatchSettings, model: Model, rows: int) -> pl.DataFrame:
    """Add `method`, `decision`, `conflict` (a reason or null) and `is_checked` (names could have conflicted)."""
    levels = _Levels([name for name in model.m if name in scored.columns])
    exact = pl.coalesce(
        pl.when(levels.at(meaning, "same")).then(pl.lit(f"exact:{meaning}"))
        for meaning in (*ID_MEANINGS, "email")
    )
    if settings.kind == "person":
        conflicts = _person_conflicts(scored, levels, rows)
    else:
        conflicts = _organisation_conflicts(levels, settings.kind, model, exact.is_not_null())
    judged = scored.with_columns(
        exact=exact,
        conflict=pl.coalesce(pl.when(holds).then(pl.lit(reason)) for reason, holds in conflicts.items()),
    )
    is_exact, is_clear, score = pl.col("exact").is_not_null(), pl.col("conflict").is_null(), pl.col("score")
    judged = judged.with_columns(score=pl.when(is_exact & is_clear).then(1.0).otherwise(score))
    return judged.select(
        "id_l",
        "id_r",
        "bits",
        "score",
        "conflict",
        method=pl.col("exact").fill_null("probabilistic"),
        decision=pl.when(is_clear & (score >= settings.merge_threshold))
        .then(pl.lit("merge"))
        .when(is_exact | (score >= settings.review_threshold))
        .then(pl.lit("review"))
        .otherwise(pl.lit("reject")),
    )


def _person_conflicts(scored: pl.DataFrame, levels: _Levels, rows: int) -> dict[str, pl.Expr]:
    ids_agree = pl.any_horizontal(levels.at(meaning, "same") for meaning in ID_MEANINGS)
    ids_differ = levels.at("national_id", "differs") | levels.at("tax_id", "differs")
    given = levels.at("given_name", "another name")
    if rows < _ROWS_TO_KNOW_REAL_NAMES:
        given |= levels.at("given_name", "differs")
    family = levels.at("family_name", "differs")
    birth = levels.at("birth_date", "differs")
    no_given_name_agrees = levels.at("given_name", "differs", "another name") | ~levels.known("given_name")

    def unless_noise(conflict: pl.Expr, other: pl.Expr) -> pl.Expr:
        """Where the ids show that one person's records often differ in this field, it alone proves nothing."""
        proven = scored.filter(levels.at("national_id", "same") & ~other)
        count = proven.filter(conflict).height
        if count >= max(_NOISY_PAIRS, _NOISY_SHARE * proven.height):
            return conflict & (other | ~levels.at("national_id", "same", "typo"))
        return conflict

    return {
        "given names differ": unless_noise(given, birth)
        | (levels.at("given_name", "similar name") & ids_differ & ~ids_agree),
        "birth dates differ": unless_noise(birth, given),
        "names differ": family & no_given_name_agrees & ~(ids_agree & levels.at("birth_date", "same")),
        "generations differ": levels.at("generation", "differs"),
    }


def _organisation_conflicts(
    levels: _Levels, kind: str, model: Model, is_exact: pl.Expr
) -> dict[str, pl.Expr]:
    def reliable_id_differs(meaning: str) -> pl.Expr:
        reliable = [name for name in levels.named(meaning) if model.m[name]["differs"] < _UNRELIABLE_ID_SHARE]
        return _Levels(reliable).at(meaning, "differs")

    same_code = levels.at("code", "same")
    conflicts = {
        "names differ": is_exact & levels.at("org_name", "differs"),
        "names differ in a number or direction": levels.at("org_name", "another of a series"),
        "tax ids differ": reliable_id_differs("tax_id"),
        "codes differ": reliable_id_differs("code") & ~same_code & ~levels.at("tax_id", "same"),
    }
    if kind == "location":
        conflicts["far apart"] = levels.at("distance", "far") & ~same_code & ~levels.at("address", "same")
    return conflicts
