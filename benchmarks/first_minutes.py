"""Times what a newcomer waits for, beside the least that each could cost on the same machine."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ASSAY = str(Path(sys.executable).with_name("assay"))
LOAD_LIBRARIES = "import dagster, dagster_dbt, dbt.cli.main, deltalake, duckdb, polars, splink"


def seconds(command: list[str], repeats: int) -> float:
    """The best wall time, each run in an empty folder."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    for name, repeats, baseline, target in (
        ("--help", 5, "import typer", 0.5),
        ("demo", 1, LOAD_LIBRARIES, 60),
    ):
        floor, took = seconds([sys.executable, "-c", baseline], 3), seconds([ASSAY, name], repeats)
        verdict = "met" if took < target else "MISSED"
        print(
            f"assay {name}: {took:.2f} s, {took / floor:.1f} times `{baseline}` (under {target} s: {verdict})"
        )


if __name__ == "__main__":
    main()
