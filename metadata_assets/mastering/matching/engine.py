"""The match stage from end to end: clean, block, train, score, decide, cluster."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from metadata_assets.mastering.matching.blocking import pairs_within
from metadata_assets.mastering.matching.clustering import PAIR, Constraints, cluster, components, pair_frame
from metadata_assets.mastering.matching.job import Link, prepare_job
from metadata_assets.mastering.matching.judging import Judge, open_judge
from metadata_assets.mastering.matching.results import MatchResult, build_result, settle_pairs
from metadata_assets.mastering.matching.rules import waived_by_mapping
from metadata_assets.mastering.matching.settings import MatchSettings


def match_records(
    records: pl.DataFrame,
    settings: MatchSettings,
    *,
    must_link: Sequence[Link] = (),
    cannot_link: Sequence[Link] = (),
    exact_pairs: pl.DataFrame | None = None,
    model: dict[str, Any] | None = None,
    previous: dict[str, pl.DataFrame] | None = None,
) -> MatchResult:
    """Cluster `records`, which hold `record_key`, `source` and the raw text of each field.

    `exact_pairs` holds `left_key, right_key, rule`. A link or pair that names an absent record is ignored.
    `model` is an earlier result's; it is used in place of training if it covers these fields and the records
    have not more than doubled. `previous` is the same result's state, and only ever saves work.
    """
    job = prepare_job(
        records, settings, must_link=must_link, cannot_link=cannot_link, exact_pairs=exact_pairs
    )
    with open_judge(job, model) as judge:
        decided = _with_pairs(judge, judge.decide_candidates(), job.mapped.select(PAIR))
        merges = decided.filter(pl.col("decision") == "merge").select(PAIR)
        groups = components(job.rows, pl.concat([merges, pair_frame(job.must_link)]))
        # A chain shows only when its ends are compared, and blocking may not have paired them.
        decided = _with_pairs(
            judge, decided, pairs_within(groups.to_frame("key").with_row_index("id").cast(pl.Int32))
        )
    evidence = decided.filter(groups.gather(decided["id_l"]) == groups.gather(decided["id_r"]))
    constraints = Constraints(
        job.must_link, job.cannot_link, job.sole_sources, waived_by_mapping(settings.kind)
    )
    labels, refused = cluster(groups, evidence, constraints)
    settled = settle_pairs(decided, labels, refused, job.must_link, job.cannot_link)
    warnings = [*job.features.warnings, *judge.warnings]
    if job.rows > 1 and not job.comparisons:
        warnings.append("No field has a usable value in two records, so there was nothing to match on.")
    return build_result(job.keys, labels, settled, judge.model.to_json(), warnings)


def _with_pairs(judge: Judge, decided: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    unseen = wanted.join(decided, on=PAIR, how="anti")
    return decided if unseen.is_empty() else pl.concat([decided, judge.decide(unseen)])
