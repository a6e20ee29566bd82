"""A call's inputs, checked and cleaned. From here on a record is its position in the order of keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering.matching.clustering import PAIR, Pair, components, pair_frame
from metadata_assets.mastering.matching.comparisons import derive_comparisons
from metadata_assets.mastering.matching.features import Features, extract_features
from metadata_assets.mastering.matching.levels import Comparison
from metadata_assets.mastering.matching.linker import with_frequencies
from metadata_assets.mastering.matching.reuse import Cleaned, clean_changed
from metadata_assets.mastering.matching.settings import MatchSettings

Link = tuple[str, str]
_LINK = {"left_key": pl.String, "right_key": pl.String}


@dataclass(frozen=True)
class Job:
    settings: MatchSettings
    records: pl.DataFrame
    cleaned: Cleaned
    features: Features
    comparisons: list[Comparison]
    must_link: list[Pair]
    cannot_link: list[Pair]
    mapped: pl.DataFrame
    """`id_l, id_r, rule`: the pairs that the user's mappings and references join."""
    sole_sources: pl.Series
    """For each record, a number for its source if that is free of duplicates, else null."""

    @property
    def keys(self) -> pl.Series:
        return self.records["record_key"]

    @property
    def rows(self) -> int:
        return self.records.height


def prepare_job(
    records: pl.DataFrame,
    settings: MatchSettings,
    *,
    must_link: Sequence[Link] = (),
    cannot_link: Sequence[Link] = (),
    exact_pairs: pl.DataFrame | None = None,
    previous: dict[str, pl.DataFrame] | None = None,
) -> Job:
    _check_columns(records, settings)
    # Everything later goes by position in this order, so the order of the input cannot matter.
    records = records.with_columns(pl.col("record_key", "source").cast(pl.String))
    if not records["record_key"].is_sorted():
        records = records.sort("record_key")
    keys = records["record_key"]
    _check_keys(keys)
    linked, separated = (
        _positions(pl.DataFrame(list(links), _LINK, orient="row"), keys).unique().sort(PAIR).rows()
        for links in (must_link, cannot_link)
    )
    _check_links(keys, linked, separated)
    mapped = pl.DataFrame(schema={**_LINK, "rule": pl.String}) if exact_pairs is None else exact_pairs
    mapped = _positions(mapped.select(pl.col(*_LINK, "rule").cast(pl.String)), keys)
    numbers = {source: number for number, source in enumerate(sorted(set(settings.duplicate_free_sources)))}
    cleaned = clean_changed(records, settings, previous)
    features = extract_features(records, settings, cleaned.table)
    comparisons = derive_comparisons(features, settings.kind)
    return Job(
        settings,
        records,
        cleaned,
        replace(features, table=with_frequencies(features.table, comparisons)),
        comparisons,
        linked,
        separated,
        mapped.group_by(PAIR).agg(pl.col("rule").min().fill_null("mapping")),
        records["source"].replace_strict(numbers, default=None, return_dtype=pl.Int32)
        if numbers
        else pl.repeat(None, records.height, dtype=pl.Int32, eager=True),
    )


def _positions(links: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    """The links between two present records, with `id_l < id_r` in place of the keys."""
    if links.is_empty():
        keys = keys.clear()
    named = keys.to_frame("key").with_row_index("id").cast({"id": pl.Int32})
    named = named.filter(pl.col("key").is_in(pl.concat(links.select(*_LINK).get_columns()).implode()))
    for side in _LINK:
        links = links.join(named, left_on=side, right_on="key").drop(side).rename({"id": side})
    ordered = links.filter(pl.col("left_key") != pl.col("right_key"))
    return ordered.with_columns(id_l=pl.min_horizontal(*_LINK), id_r=pl.max_horizontal(*_LINK)).drop(*_LINK)


def _check_columns(records: pl.DataFrame, settings: MatchSettings) -> None:
    for column in ("record_key", "source", *settings.fields):
        if column not in records.columns:
            raise InputError(
                f'The records have no column "{column}". {did_you_mean(column, records.columns)}'
            )


def _check_keys(keys: pl.Series) -> None:
    if keys.has_nulls():
        raise InputError("A record has no record_key. Give every record one.")
    if not (repeated := keys.filter(keys == keys.shift())).is_empty():
        raise InputError(f'Several records have the key "{repeated[0]}". Give each its own.')


def _check_links(keys: pl.Series, linked: Sequence[Pair], separated: Sequence[Pair]) -> None:
    if not linked or not separated:
        return
    groups = components(keys.len(), pair_frame(linked))
    for left, right in separated:
        if groups[left] == groups[right]:
            raise InputError(
                f'"{keys[left]}" and "{keys[right]}" are separated by one decision and linked by others. '
                "Undo one of them."
            )
