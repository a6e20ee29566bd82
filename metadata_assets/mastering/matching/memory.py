"""What a large run keeps for the next, and which records that next run must look at again.

A record has changed if anything that its scores rest on has: its text, but also how common its values are or
whether they are now shared by too many. So its finished features are compared, not its text.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from metadata_assets.mastering.matching.clustering import PAIR, pair_frame
from metadata_assets.mastering.matching.judging import Judge
from metadata_assets.mastering.matching.model import Model
from metadata_assets.mastering.matching.reuse import cleaning_digest, table_sizes
from metadata_assets.mastering.matching.settings import digest
from metadata_assets.mastering.matching.size import is_large, steady_rows


@dataclass(frozen=True)
class Outcome:
    groups: pl.Series
    """For each record, the smallest record that links connect it to, whether or not they were taken."""
    labels: pl.Series
    """For each record, the smallest record of its cluster."""
    pairs: pl.DataFrame
    """The pairs worth reporting, before the stewards' decisions are applied to them."""


class Memory:
    def __init__(self, judge: Judge, previous: dict[str, pl.DataFrame] | None) -> None:
        self._judge, self._job = judge, judge.job
        self._previous = previous or {}
        earlier_ids = self._job.cleaned.earlier_ids
        self.is_usable = earlier_ids is not None and self._previous["run"]["scoring"].item() == self._digest(
            judge.model
        )
        self._earlier_ids = pl.Series(dtype=pl.Int32) if earlier_ids is None else earlier_ids

    def changed_records(self) -> pl.Series:
        """Those that are new or differ, that a changed link names, or whose group has lost a record."""
        earlier = self._previous["records"]
        is_changed = earlier["signature"].gather(self._earlier_ids).ne_missing(self._judge.signatures)
        bereft = earlier["group"].filter(self._present_ids.is_null())
        is_changed |= earlier["group"].gather(self._earlier_ids).is_in(bereft.implode()).fill_null(False)
        before, now = self._renumbered(self._previous["links"]), self._links
        differing = pl.concat([before, now]).unique(keep="none")
        return is_changed.scatter(pl.concat(differing.select(PAIR).get_columns()).drop_nulls().unique(), True)

    def earlier_outcome(self) -> Outcome:
        """In today's positions. A record that is new, or whose group lost its first record, is alone."""
        own = pl.int_range(self._job.rows, dtype=pl.Int32, eager=True)
        groups, labels = (
            self._present_ids.gather(self._previous["records"][name].gather(self._earlier_ids)).fill_null(own)
            for name in ("group", "label")
        )
        return Outcome(groups, labels, self._renumbered(self._previous["pairs"]).drop_nulls(PAIR))

    def next_state(self, model: Model, outcome: Outcome) -> dict[str, pl.DataFrame]:
        job = self._job
        if not is_large(job.rows) or job.settings.splink is not None:
            return {}
        records = {
            "record_key": job.keys,
            "raw_hash": job.cleaned.raw_hashes,
            "signature": self._judge.signatures,
            "group": outcome.groups,
            "label": outcome.labels,
        }
        state = {
            "records": pl.DataFrame(records),
            "cleaned": job.cleaned.table,
            "pairs": outcome.pairs,
            "links": self._links,
        }
        run = {
            "cleaning": cleaning_digest(job.settings),
            "scoring": self._digest(model),
            "sizes": table_sizes(state),
        }
        return state | {"run": pl.DataFrame([run])}

    def _digest(self, model: Model) -> str:
        """Of all that scores and clusters rest on, besides the records and links."""
        job, settings = self._job, self._job.settings
        choices = [
            settings.merge_threshold,
            settings.review_threshold,
            sorted(settings.duplicate_free_sources),
        ]
        usable = [name for name in job.features.table.columns if job.features.has(name)]
        return digest(
            [
                model.to_json(),
                job.comparisons,
                usable,
                steady_rows(job.rows),
                settings.exact_rules is None,
                choices,
            ]
        )

    @cached_property
    def _links(self) -> pl.DataFrame:
        job = self._job
        return pl.concat(
            [
                pair_frame(job.must_link).with_columns(kind=pl.lit("linked")),
                pair_frame(job.cannot_link).with_columns(kind=pl.lit("separated")),
                job.mapped.select(*PAIR, kind="mapped by " + pl.col("rule")),
            ]
        )

    @cached_property
    def _present_ids(self) -> pl.Series:
        """For each record of the earlier run, its position now, or null if it has gone."""
        known = self._earlier_ids.is_not_null()
        unknown = pl.repeat(None, self._previous["records"].height, dtype=pl.Int32, eager=True)
        return unknown.scatter(self._earlier_ids.filter(known), known.arg_true().cast(pl.Int32))

    def _renumbered(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.with_columns(self._present_ids.gather(pairs[side]).alias(side) for side in PAIR)
