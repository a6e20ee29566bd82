"""Why two records got their score, field by field."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from metadata_assets.errors import InputError
from metadata_assets.mastering.matching.cleaning.text import fold
from metadata_assets.mastering.matching.clustering import pair_frame
from metadata_assets.mastering.matching.job import Job, Link, prepare_job
from metadata_assets.mastering.matching.judging import Judge, open_judge
from metadata_assets.mastering.matching.own_splink import prior_bits
from metadata_assets.mastering.matching.rules import SAME_SOURCE
from metadata_assets.mastering.matching.settings import MatchSettings

# Other labels read well as they are.
_IN_PLAIN_WORDS = {
    None: "not compared: missing, a placeholder or shared by too many",
    "differs": "different",
    "differs too": "different, as a narrower place already shows",
    "implied": "same, as a narrower place already shows",
    "same building": "agrees, as the address already shows",
    "typo": "a typo apart",
    "two typos": "two typos apart",
    "initial": "one is the other's initial",
    "nickname": "a nickname or another spelling",
    "acronym": "one is the other's acronym",
    "sibling": "sister names, each with a word of its own",
    "subunit": "one names a part of the other",
    "contained": "one contains the other",
    "nearly all words": "nearly all words shared",
    "most words": "most words shared",
    "many words": "many words shared",
    "some words": "some words shared",
    "common words": "only common words shared",
    "far": "more than 50 km apart",
}
_NAME_PARTS = {"given_name": "given", "family_name": "family"}


class Weight(NamedTuple):
    field: str
    agreement: str
    bits: float


@dataclass(frozen=True)
class FieldEvidence:
    field: str
    left: str | None
    right: str | None
    agreement: str
    bits: float
    """What this field adds to the log2 odds of a match."""


@dataclass(frozen=True)
class Explanation:
    score: float
    decision: str
    """The pair's own. Clustering or a steward may still overrule it."""
    method: str
    prior_bits: float
    """The log2 odds before any field is seen. With the fields' bits it makes the model's probability."""
    conflicts: list[str]
    fields: list[FieldEvidence]


def explain_pairs(
    records: pl.DataFrame,
    settings: MatchSettings,
    model: dict[str, Any] | None,
    keys: Sequence[Link],
    *,
    exact_pairs: pl.DataFrame | None = None,
    previous: dict[str, pl.DataFrame] | None = None,
) -> list[Explanation]:
    """Explain any pairs of `records`. All records are needed, because a rare value counts for more.

    `previous`, the state of the last run, saves cleaning them again.
    """
    job = prepare_job(records, settings, exact_pairs=exact_pairs, previous=previous)
    positions = [(_position(job, left), _position(job, right)) for left, right in keys]
    for left_key, right_key in keys:
        if left_key == right_key:
            raise InputError(f'Both keys are "{left_key}". Name two different records.')
    with open_judge(job, model) as judge:
        return [_explain(judge, left, right) for left, right in positions]


def weigh_pairs(
    records: pl.DataFrame,
    settings: MatchSettings,
    model: dict[str, Any] | None,
    keys: Link,
    further: Sequence[Link] = (),
    previous: dict[str, pl.DataFrame] | None = None,
) -> dict[Link, tuple[float, list[Weight]]]:
    """The prior and the fields' weights alone. A decision takes far longer, as it scores all candidates.

    Of the `further` pairs, those that cost next to nothing more.
    """
    job = prepare_job(records, settings, previous=previous)
    first = _position(job, keys[0]), _position(job, keys[1])
    with open_judge(job, model) as judge:
        if judge.own and judge.model.splink:
            prior, fields = _weigh(judge, *first)
            return {keys: (prior, [Weight(each.field, each.agreement, each.bits) for each in fields])}
        named = job.keys.to_frame("key").with_row_index()
        wanted = pl.Series([key for pair in (keys, *further) for key in pair])
        at = {key: index for index, key in named.filter(pl.col("key").is_in(wanted.implode())).iter_rows()}
        pairs = {
            (left, right): (min(at[left], at[right]), max(at[left], at[right]))
            for left, right in (keys, *further)
            if left in at and right in at
        }
        scored = judge.scorer.score(pair_frame(sorted(set(pairs.values()))), judge.model, itemised=True)
        rows = {(row["id_l"], row["id_r"]): row for row in scored.iter_rows(named=True)}
        return {link: (_prior(judge), _weights(job, rows[pair])) for link, pair in pairs.items()}


def _prior(judge: Judge) -> float:
    rate = judge.model.match_rate(judge.job.rows)
    return math.log2(rate / (1 - rate))


def _weights(job: Job, scored: dict[str, Any]) -> list[Weight]:
    return [
        Weight(
            " / ".join(job.features.origins.get(name, [name])),
            _IN_PLAIN_WORDS.get(scored[name], scored[name]),
            scored[f"bits_{name}"],
        )
        for name in (comparison.name for comparison in job.comparisons)
    ]


def _weigh(judge: Judge, left: int, right: int) -> tuple[float, list[FieldEvidence]]:
    pair = pair_frame([(min(left, right), max(left, right))])
    if judge.own and judge.model.splink:
        prior = prior_bits(judge.model.splink)
        fields = [FieldEvidence(*item) for item in judge.own.itemise(pair, judge.model.splink)]
    else:
        prior, fields = _prior(judge), list(_evidence(judge, pair))
    if left > right:
        fields = [replace(each, left=each.right, right=each.left) for each in fields]
    return prior, fields


def _explain(judge: Judge, left: int, right: int) -> Explanation:
    decided = judge.decide(pair_frame([(min(left, right), max(left, right))])).row(0, named=True)
    prior, fields = _weigh(judge, left, right)
    conflicts = [reason for reason, vote in decided["votes"].items() if vote > 0]
    if decided["conflict"] == SAME_SOURCE:
        conflicts.append(SAME_SOURCE)
    return Explanation(decided["score"], decided["decision"], decided["method"], prior, conflicts, fields)


def _position(job: Job, key: str) -> int:
    position = job.keys.index_of(key)
    if position is None:
        raise InputError(f'No record has the key "{key}".')
    return position


def _evidence(judge: Judge, pair: pl.DataFrame) -> Iterator[FieldEvidence]:
    job = judge.job
    scored = judge.scorer.score(pair, judge.model, itemised=True).row(0, named=True)
    for comparison, (field, agreement, bits) in zip(job.comparisons, _weights(job, scored), strict=True):
        left, right = (_readable(job, comparison.name, record) for record in pair.row(0))
        yield FieldEvidence(field, left, right, agreement, bits)


def _readable(job: Job, comparison: str, record: int) -> str | None:
    """The value that was compared. Where cleaning squeezes out the spaces, the text before that step."""
    cleaned, settings = job.features.table.row(record, named=True), job.settings

    def folded(columns: list[str]) -> list[str]:
        return (
            fold(pl.concat(job.records[c].slice(record, 1).cast(pl.String) for c in columns))
            .drop_nulls()
            .to_list()
        )

    feature = {**_NAME_PARTS, "org_name": "org", "distance": "latitude"}.get(comparison, comparison)
    if (value := cleaned[feature]) is None:
        return None
    if comparison == "birth_date":
        return f"{value[:4]}-{value[4:6]}-{value[6:]}"
    if comparison == "distance":
        return f"{value:.5f}, {cleaned['longitude']:.5f}"
    if f"{comparison}s" in cleaned:
        return ", ".join(cleaned[f"{comparison}s"])
    if comparison == "org_name":
        return " ".join(folded(settings.columns(*settings.organisation_meanings)))
    if comparison == "address":
        return " ".join(folded(settings.columns("address")))
    if comparison in ("city", "region", "postcode"):
        return folded(settings.columns(comparison))[0]
    if comparison.startswith("text_"):
        return folded(job.features.origins[comparison])[0]
    return str(value)
