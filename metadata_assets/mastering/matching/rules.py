"""From levels and a probability to a decision: exact rules, plain conflicts, then thresholds."""

import polars as pl

from metadata_assets.mastering.matching.conflicts import plain_conflicts
from metadata_assets.mastering.matching.features import ID_MEANINGS
from metadata_assets.mastering.matching.levels import PairLevels
from metadata_assets.mastering.matching.settings import MatchSettings


def decide(scored: pl.DataFrame, settings: MatchSettings, rows: int) -> pl.DataFrame:
    """Each pair's `score`, `method`, `decision`, `conflict` (a reason or null) and `votes`.

    `votes` has a field for each possible conflict: 1 if it holds, -1 if the pair refutes it, else 0.
    """
    levels = PairLevels(scored)
    conflicts = plain_conflicts(scored, settings.kind, rows)
    judged = scored.with_columns(
        exact=pl.coalesce(
            pl.when(levels.at(meaning, "same")).then(pl.lit(f"exact:{meaning}"))
            for meaning in (*ID_MEANINGS, "email")
        ),
        conflict=pl.coalesce(pl.when(each.holds).then(pl.lit(each.reason)) for each in conflicts),
        votes=pl.struct(
            pl.when(each.holds)
            .then(1)
            .when(each.refuted)
            .then(-1)
            .otherwise(0)
            .cast(pl.Int8)
            .alias(each.reason)
            for each in conflicts
        ),
    )
    is_exact, score = pl.col("exact").is_not_null(), pl.col("score")
    conflict_count = pl.sum_horizontal(each.holds for each in conflicts)
    # The model knows nothing of conflicts, so its score is lowered into the band that the decision implies.
    doubtful = (settings.review_threshold + settings.merge_threshold) / 2
    judged = judged.with_columns(
        score=pl.when(conflict_count == 0)
        .then(pl.when(is_exact).then(1.0).otherwise(score))
        .when(is_exact)
        .then(doubtful)
        .when(conflict_count == 1)
        .then(score.clip(upper_bound=doubtful))
        .otherwise(score.clip(upper_bound=settings.review_threshold / 2))
    )
    return judged.select(
        "id_l",
        "id_r",
        "bits",
        "score",
        "conflict",
        "votes",
        method=pl.col("exact").fill_null("probabilistic"),
        decision=pl.when(pl.col("conflict").is_null() & (score >= settings.merge_threshold))
        .then(pl.lit("merge"))
        .when(score >= settings.review_threshold)
        .then(pl.lit("review"))
        .otherwise(pl.lit("reject")),
    )
