"""The match stage from end to end: clean, block, train, score, decide, cluster."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering.matching.blocking import candidate_pairs, pairs_within, random_pairs
from metadata_assets.mastering.matching.clustering import Pair, cluster, components, pair_frame
from metadata_assets.mastering.matching.comparisons import derive_comparisons
from metadata_assets.mastering.matching.conflicts import plain_conflicts
from metadata_assets.mastering.matching.features import Features, extract_features
from metadata_assets.mastering.matching.levels import Comparison
from metadata_assets.mastering.matching.linker import PairScorer, open_scorer
from metadata_assets.mastering.matching.model import Model, reusable_model
from metadata_assets.mastering.matching.results import MatchResult, build_result, settle_pairs
from metadata_assets.mastering.matching.rules import decide
from metadata_assets.mastering.matching.settings import MatchSettings
from metadata_assets.mastering.matching.training import prior_model, train

_PAIR = ("id_l", "id_r")
_FEWEST_ROWS_TO_TRAIN = 20
_MOST_TRAINING_PAIRS = 300_000
_RANDOM_PAIRS_PER_RECORD = 10
_MOST_RANDOM_PAIRS = 200_000


def match_records(
    records: pl.DataFrame,
    settings: MatchSettings,
    *,
    must_link: Sequence[tuple[str, str]] = (),
    cannot_link: Sequence[tuple[str, str]] = (),
    model: dict[str, Any] | None = None,
) -> MatchResult:
    """Cluster `records`, which hold `record_key`, `source` and the raw text of each field.

    A link that names an absent record is ignored. `model` is an earlier result's; it is used in place of
    training if it covers these fields and the records have not more than doubled.
    """
    _check_columns(records, settings)
    # Everything later goes by position in this order, so the order of the input cannot matter.
    records = records.sort("record_key")
    keys, rows = records["record_key"].cast(pl.String), records.height
    linked, separated = _positions(must_link, keys), _positions(cannot_link, keys)
    _check_links(keys, linked, separated)

    features = extract_features(records, settings)
    comparisons = derive_comparisons(features, settings.kind)
    warnings = list(features.warnings)
    stored = reusable_model(model, settings.kind, comparisons, rows) if model else None
    if model and not stored:
        warnings.append("The fields changed or the data outgrew the stored model, so a new one was trained.")
    if rows > 1 and not comparisons:
        warnings.append("No field has a usable value in two records, so there was nothing to match on.")

    decided, trained = _decide_pairs(features, comparisons, settings, stored, linked)
    groups = _linked_groups(decided, linked, rows)
    evidence = decided.filter(groups.gather(decided["id_l"]) == groups.gather(decided["id_r"]))
    labels, refused = cluster(rows, evidence, linked, separated)
    settled = settle_pairs(decided, labels, refused, linked, separated)
    return build_result(keys, labels, settled, trained.to_json(), warnings)


def _decide_pairs(
    features: Features,
    comparisons: Sequence[Comparison],
    settings: MatchSettings,
    stored: Model | None,
    linked: Sequence[Pair],
) -> tuple[pl.DataFrame, Model]:
    rows = features.table.height
    model = stored or prior_model(settings.kind, rows, comparisons)
    if not comparisons:
        nothing = pair_frame([]).with_columns(bits=0.0, score=0.0)
        return decide(nothing, settings, rows), model

    candidates = candidate_pairs(features)
    with open_scorer(features.table, comparisons) as scorer:
        # One field alone cannot show how often it is wrong.
        if not stored and rows >= _FEWEST_ROWS_TO_TRAIN and len(comparisons) > 1:
            model = train(model, comparisons, _training_pairs(scorer, candidates, model))
        scored = scorer.score(candidates, model)
        decided = decide(scored, settings, rows)
        # A chain shows only when its ends are compared, and blocking may not have paired them.
        groups = _linked_groups(decided, linked, rows).to_frame("key").with_row_index("id").cast(pl.Int32)
        unseen = pairs_within(groups).join(candidates, on=_PAIR, how="anti")
        if not unseen.is_empty():
            decided = decide(pl.concat([scored, scorer.score(unseen, model)]), settings, rows)
    return decided, model


def _training_pairs(scorer: PairScorer, candidates: pl.DataFrame, prior: Model) -> pl.DataFrame:
    rows = prior.rows
    sample = candidates.gather_every(candidates.height // _MOST_TRAINING_PAIRS + 1)
    others = random_pairs(rows, min(rows * _RANDOM_PAIRS_PER_RECORD, _MOST_RANDOM_PAIRS))
    others = others.join(candidates, on=_PAIR, how="anti")
    left_out = rows * (rows - 1) // 2 - candidates.height
    pairs = pl.concat(
        [
            sample.with_columns(is_candidate=True, pairs=candidates.height / max(sample.height, 1)),
            others.with_columns(is_candidate=False, pairs=left_out / max(others.height, 1)),
        ]
    )
    compared = scorer.score(pairs, prior).join(pairs, on=_PAIR)
    conflicts = plain_conflicts(compared.filter("is_candidate"), prior.kind, rows)
    return compared.with_columns(
        may_match=pl.col("is_candidate") & ~pl.any_horizontal(c.holds for c in conflicts)
    )


def _linked_groups(decided: pl.DataFrame, linked: Sequence[Pair], rows: int) -> pl.Series:
    merges = decided.filter(pl.col("decision") == "merge").select(_PAIR)
    return components(rows, [*merges.iter_rows(), *linked])


def _positions(links: Sequence[tuple[str, str]], keys: pl.Series) -> list[Pair]:
    named = (
        keys.to_frame("key").with_row_index().filter(pl.col("key").is_in([k for link in links for k in link]))
    )
    position = {key: index for index, key in named.iter_rows()}
    present = ((position[a], position[b]) for a, b in links if a in position and b in position and a != b)
    return sorted({(min(pair), max(pair)) for pair in present})


def _check_columns(records: pl.DataFrame, settings: MatchSettings) -> None:
    for column in ("record_key", "source", *settings.fields):
        if column not in records.columns:
            raise InputError(
                f'The records have no column "{column}". {did_you_mean(column, records.columns)}'
            )
    keys = records["record_key"]
    if keys.has_nulls():
        raise InputError("A record has no record_key. Give every record one.")
    if not (repeated := keys.filter(keys.is_duplicated())).is_empty():
        raise InputError(f'Several records have the key "{repeated.sort()[0]}". Give each its own.')


def _check_links(keys: pl.Series, linked: Sequence[Pair], separated: Sequence[Pair]) -> None:
    if not linked or not separated:
        return
    groups = components(keys.len(), linked)
    for left, right in separated:
        if groups[left] == groups[right]:
            raise InputError(
                f'"{keys[left]}" and "{keys[right]}" are separated by one decision and linked by others. '
                "Undo one of them."
            )
