"""Pairwise accuracy on labelled public sets, with one configuration, no labels and default thresholds.

    ASSAY_REFERENCE_DATA=DIR python benchmarks/matching_accuracy.py [SET ...]

DIR/matching/SET holds records.csv, truth.csv and mapping.json. Exits 1 if a target is missed.
"""

import json
import os
import sys
import time
from pathlib import Path

import polars as pl

from metadata_assets.mastering.matching import MatchSettings, match_records
from metadata_assets.mastering.matching.scoring import PairwiseScores, pairwise_scores

F1_TARGETS = {
    "fake_1000": 0.96,
    "febrl3": 0.998,
    "historical_50k": 0.92,
    "chicago_sites": 0.91,
    "restaurants": 0.93,
    "affiliations": 0.65,
}
PRECISION_TARGETS = {"historical_50k": 0.97}


def load_set(folder: Path) -> tuple[pl.DataFrame, MatchSettings, pl.DataFrame]:
    """The records, their settings and the truth."""
    mapping = json.loads((folder / "mapping.json").read_text(encoding="utf-8"))
    records = pl.read_csv(folder / "records.csv", infer_schema=False).select(
        *mapping["fields"],
        record_key=mapping["id"],
        source=pl.col(mapping["source"]) if "source" in mapping else pl.lit(folder.name),
    )
    truth = pl.read_csv(folder / "truth.csv", infer_schema=False, new_columns=["record_key", "cluster"])
    return records, MatchSettings(mapping["entity"], mapping["fields"]), truth


def meets_target(name: str, scores: PairwiseScores) -> bool:
    return scores.f1 >= F1_TARGETS.get(name, 0) and scores.precision >= PRECISION_TARGETS.get(name, 0)


def main(names: list[str]) -> int:
    root = os.environ.get("ASSAY_REFERENCE_DATA")
    if not root:
        print("Skipped: set ASSAY_REFERENCE_DATA to the folder that holds matching/.", file=sys.stderr)
        return 0
    print("| Set | Rows | Precision | Recall | F1 | Target | Reviews | CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    all_met = True
    for name in names or F1_TARGETS:
        records, settings, truth = load_set(Path(root) / "matching" / name)
        started = time.process_time()
        result = match_records(records, settings)
        seconds = time.process_time() - started
        scores = pairwise_scores(result.clusters.rename({"cluster_key": "cluster"}), truth)
        is_met = meets_target(name, scores)
        all_met &= is_met
        target = f"{F1_TARGETS[name]}, {'met' if is_met else 'missed'}" if name in F1_TARGETS else "none"
        print(
            f"| {name} | {records.height:,} | {scores.precision:.4f} | {scores.recall:.4f} | {scores.f1:.4f} "
            f"| {target} | {result.reviews.height:,} | {seconds:.1f} |",
            flush=True,
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
