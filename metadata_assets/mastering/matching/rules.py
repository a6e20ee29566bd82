"""From levels and a probability to a decision: exact rules, plain conflicts, then thresholds."""

from collections.abc import Collection

import polars as pl

from metadata_assets.mastering.matching.clustering import PAIR
from metadata_assets.mastering.matching.conflicts import plain_conflicts
from metadata_assets.mastering.matching.features import ID_MEANINGS
from metadata_assets.mastering.matching.job import Job
from metadata_assets.mastering.matching.levels import PairLevels

SAME_SOURCE = "both records are from a source that is free of duplicates"


def waived_by_mapping(kind: str) -> list[str]:
    conflicts = plain_conflicts(PairLevels(pl.DataFrame()), kind, (), pl.lit(True))
    return [each.reason for each in conflicts if not each.doubts_mapping]


def decide(scored: pl.DataFrame, job: Job, habits: Collection[str]) -> pl.DataFrame:
    """Each pair's `score`, `method`, `decision`, `conflict` (a reason or null), `votes` and `is_mapped`.

    `votes` has a field for each possible conflict: 1 if it holds, -1 if the pair refutes it, else 0.
    """
    settings, levels = job.settings, PairLevels(scored)
    is_exact, is_mapped, score = pl.col("exact").is_not_null(), pl.col("is_mapped"), pl.col("score")
    # The user's own Splink settings have the last word on every pair that no exact rule joins.
    is_open_to_doubt = is_exact | (settings.splink is None)
    conflicts = plain_conflicts(levels, settings.kind, habits, pl.col("is_declared"))
    votes = {
        each.reason: pl.when(each.holds & is_open_to_doubt & (~is_mapped | each.doubts_mapping))
        .then(1)
        .when(each.refuted)
        .then(-1)
        .otherwise(0)
        .cast(pl.Int8)
        for each in conflicts
    }
    holds = {reason: pl.col(reason) > 0 for reason in votes}
    conflict_count = pl.sum_horizontal(holds.values())
    # The model knows nothing of conflicts, so its score is lowered into the band that the decision implies.
    doubtful = (settings.review_threshold + settings.merge_threshold) / 2
    judged = (
        _with_exact_rules(scored, levels, job)
        .with_columns(**votes)
        .with_columns(
            conflict=pl.coalesce(pl.when(held).then(pl.lit(reason)) for reason, held in holds.items()),
            score=pl.when(conflict_count == 0)
            .then(pl.when(is_exact).then(1.0).otherwise(score))
            .when(is_exact)
            .then(doubtful)
            .when(conflict_count == 1)
            .then(score.clip(upper_bound=doubtful))
            .otherwise(score.clip(upper_bound=settings.review_threshold / 2)),
        )
    )
    is_ruled_out = pl.col("shares_sole_source")
    return judged.select(
        *PAIR,
        "bits",
        "score",
        "is_mapped",
        conflict=pl.when(is_ruled_out).then(pl.lit(SAME_SOURCE)).otherwise("conflict"),
        votes=pl.struct(list(votes)),
        method=pl.col("exact").fill_null("probabilistic"),
        decision=pl.when(is_ruled_out)
        .then(pl.lit("reject"))
        .when(pl.col("conflict").is_null() & (score >= settings.merge_threshold))
        .then(pl.lit("merge"))
        .when(score >= settings.review_threshold)
        .then(pl.lit("review"))
        .otherwise(pl.lit("reject")),
    )


def _with_exact_rules(scored: pl.DataFrame, levels: PairLevels, job: Job) -> pl.DataFrame:
    """Add `exact` (the method or null), `is_mapped`, `is_declared` and `shares_sole_source`."""

    def agrees(values: pl.Series) -> pl.Expr:
        return pl.lit((values.gather(scored["id_l"]) == values.gather(scored["id_r"])).fill_null(False))

    rules = job.settings.exact_rules
    if rules is None:
        tests = {meaning: levels.at(meaning, "same") for meaning in (*ID_MEANINGS, "email")}
    else:
        table = job.features.table
        tests = {"+".join(rule): agrees(table[f"rule_{number}"]) for number, rule in enumerate(rules)}
    is_mapped = pl.col("rule").is_not_null()
    exact = pl.coalesce(
        "exact:" + pl.col("rule"),
        *(pl.when(test).then(pl.lit(f"exact:{name}")) for name, test in tests.items()),
    )
    return scored.join(job.mapped, on=PAIR, how="left", maintain_order="left").with_columns(
        exact=exact,
        is_mapped=is_mapped,
        is_declared=is_mapped if rules is None else exact.is_not_null(),
        shares_sole_source=agrees(job.sole_sources),
    )
