"""`assay resolve` on generated persons beside a plain Splink script, then again with 1,000 records added.

    python benchmarks/matching_scale.py [--rows 1000000]

Each runs in a process of its own, and is charged all the CPU of that process. Exits 1 if a target is missed.
The targets are set for a million rows; at small sizes start-up costs swamp the two ratios.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from metadata_assets.mastering.matching.scoring import PairwiseScores, pairwise_scores

HERE = Path(__file__).resolve().parent
ADDED_ROWS = 1000


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    gigabytes: float
    scores: PairwiseScores


def measure(command: list[str], folder: Path, clusters: str) -> Run:
    environment = os.environ | {"ASSAY_HOME": str(folder / "home")}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    found = pl.read_csv(folder / clusters, infer_schema=False).select(
        record_key="source_id", cluster="mdm_id"
    )
    given = pl.read_csv(folder / "people.csv", columns=["id"])
    truth = pl.read_csv(folder / "truth.csv").join(given, on="id").select(record_key="id", cluster="person")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, pairwise_scores(found, truth))


def compare(rows: int, folder: Path) -> dict[str, Run]:
    # Generated in a child, because a process inherits the peak memory of the one that starts it.
    subprocess.run(
        [sys.executable, HERE / "matching_people.py", str(rows), str(ADDED_ROWS), folder], check=True
    )
    plain = [sys.executable, str(HERE / "matching_plain_splink.py"), "people.csv", "plain.csv"]
    assay = str(Path(sys.executable).with_name("assay"))
    resolve = [assay, "resolve", "people.csv", "--mapping", "mapping.json", "--out", "out"]
    runs = {"plain Splink": measure(plain, folder, "plain.csv")}
    runs["assay resolve"] = measure(resolve, folder, "out/crosswalk.csv")
    with (folder / "people.csv").open("ab") as people:
        people.write((folder / "added.csv").read_bytes())
    runs[f"again, {ADDED_ROWS:,} added"] = measure(resolve, folder, "out/crosswalk.csv")
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with TemporaryDirectory(prefix="assay-scale-") as folder:
        runs = compare(parser.parse_args().rows, Path(folder))
    print("| Run | Precision | Recall | CPU s | Peak GB |\n|---|---|---|---|---|")
    for name, run in runs.items():
        print(
            f"| {name} | {run.scores.precision:.4f} | {run.scores.recall:.4f} "
            f"| {run.cpu_seconds:.1f} | {run.gigabytes:.2f} |"
        )
    plain, first, second = runs.values()
    precision = min(first.scores.precision, second.scores.precision)
    recall = min(first.scores.recall, second.scores.recall)
    peak = max(first.gigabytes, second.gigabytes)
    against_plain, against_first = (
        first.cpu_seconds / plain.cpu_seconds,
        second.cpu_seconds / first.cpu_seconds,
    )
    targets = [
        ("Precision at least 0.99", precision, precision >= 0.99),
        ("Recall at least 0.95", recall, recall >= 0.95),
        ("Under 4 GB", peak, peak < 4),
        ("At most 2 times the CPU of plain Splink", against_plain, against_plain <= 2),
        ("Second call at most 0.25 of the first", against_first, against_first <= 0.25),
    ]
    print("\n| Target | Measured | Outcome |\n|---|---|---|")
    for target, measured, is_met in targets:
        print(f"| {target} | {measured:.3f} | {'met' if is_met else 'missed'} |")
    return 0 if all(is_met for *_, is_met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
