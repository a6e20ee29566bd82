"""Scores a crosswalk against a user's own labels: true clusters, or pairs marked as match or not."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from metadata_assets.errors import InputError
from metadata_assets.harvest.sheets import read_sheets
from metadata_assets.mastering.inference import plain_heading
from metadata_assets.mastering.intake import RECORD_KEY, trimmed
from metadata_assets.mastering.matching.scoring import PairwiseScores, pairwise_scores

_YES, _NO = ("1", "true", "yes", "y", "match"), ("0", "false", "no", "n", "distinct", "non-match")
_SIDE = r"\b(left|right|[lrab12])\b"
_CLUSTER = r"cluster|entity|group|tru(e|th)|label"
_SHAPES = "Give the columns `id, cluster`, or `source, source_id, cluster`, or `left, right, is_match`."


@dataclass(frozen=True)
class Evaluation:
    precision: float
    recall: float
    f1: float
    labels_used: int
    labels_unknown: int
    """Labels of records that the crosswalk does not have."""


def read_table(path: Path) -> pl.DataFrame:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    rows = next(iter(read_sheets(path).values()))
    return pl.DataFrame([trimmed(column) for column in rows])


def predicted_clusters(crosswalk: pl.DataFrame) -> pl.DataFrame:
    """A rejected record is a cluster of its own, and so counts against recall."""
    cluster = pl.col("mdm_id").fill_null(RECORD_KEY)
    found = crosswalk.select("source_id", record_key=RECORD_KEY, cluster=cluster)
    return found.drop_nulls("record_key").unique("record_key")


def evaluate(crosswalk: pl.DataFrame, path: Path) -> Evaluation:
    labels = read_table(path)
    found = predicted_clusters(crosswalk)
    headings = [plain_heading(column) for column in labels.columns]
    if "source" in headings and labels.width == 3:
        source = labels.columns[headings.index("source")]
        record, cluster = (column for column in labels.columns if column != source)
        labels = labels.select(
            pl.concat_str(source, record, separator=":").alias("record"), pl.col(cluster).alias("cluster")
        )
    elif labels.width == 2:
        if len({re.sub(_SIDE, "", heading).strip() for heading in headings}) == 1:
            raise InputError(f"{path} lists pairs without saying which match. {_SHAPES}")
        is_cluster = [bool(re.search(_CLUSTER, heading)) for heading in headings]
        labels = labels.select(labels.columns[::-1]) if is_cluster == [True, False] else labels
    if labels.width not in (2, 3):
        raise InputError(f"{path} has {labels.width} columns. {_SHAPES}")

    keys = [_record_keys(column, found, path) for column in labels.get_columns()[:-1]]
    known = pl.DataFrame(
        {**dict(zip("ab", keys, strict=False)), "label": labels.get_columns()[-1]}
    ).drop_nulls()
    if known.is_empty():
        raise InputError(f"{path} names no record that the crosswalk has. {_SHAPES}")
    if labels.width == 2:
        if (twice := known.unique().filter(pl.col("a").is_duplicated())).height:
            raise InputError(f"{path}: {twice['a'].sort()[0]} is in two clusters. Keep one.")
        scores = pairwise_scores(found, known.select(record_key="a", cluster="label").unique("record_key"))
    else:
        scores = _pair_scores(known, dict(found.select("record_key", "cluster").iter_rows()), path)
    return Evaluation(scores.precision, scores.recall, scores.f1, known.height, labels.height - known.height)


def _record_keys(names: pl.Series, found: pl.DataFrame, path: Path) -> pl.Series:
    """A label may name a record in full, or by an id that only one source has."""
    shared = found.filter(pl.col("source_id").is_duplicated())["source_id"]
    if (unclear := names.filter(names.is_in(shared.implode()))).len():
        raise InputError(f'{path}: several sources have the id "{unclear[0]}". Write it as source:source_id.')
    spellings = pl.concat(
        [found.select(name=column, key="record_key") for column in ("record_key", "source_id")]
    )
    return names.to_frame("name").join(
        spellings.unique("name", keep="first"), on="name", how="left", maintain_order="left"
    )["key"]


def _pair_scores(pairs: pl.DataFrame, clusters: dict[str, str], path: Path) -> PairwiseScores:
    words = pairs["label"].str.to_lowercase()
    if (odd := words.filter(~words.is_in([*_YES, *_NO]))).len():
        raise InputError(f'{path}: "{odd[0]}" is neither yes nor no. {_SHAPES}')
    is_true = words.is_in(_YES)
    is_found = pairs["a"].replace_strict(clusters) == pairs["b"].replace_strict(clusters)
    return PairwiseScores.of(int((is_true & is_found).sum()), int(is_found.sum()), int(is_true.sum()))
