"""Times `assay lineage dbt` beside only parsing and beside dbt-colibri, in whole-process CPU seconds.

The commands take turns, round after round, and a ratio is the median over the rounds, so a busy machine
affects both sides alike. Five copies of Tuva are measured too if ASSAY_REFERENCE_DATA holds dbt/tuva.
Exits with 1 when a target is missed.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).parent
ASSAY = Path(sys.executable).with_name("assay")
# On later versions of SQLGlot it loses the edges of unions, and so does less work.
COLIBRI_PACKAGES = ("dbt-colibri==0.3.7", "sqlglot[c]==30.12.*")
# Its command would also ask PyPI for updates and write an HTML report, which are not lineage.
COLIBRI = """
import json, sys
from dbt_colibri.lineage_extractor.extractor import DbtColumnLineageExtractor
extractor = DbtColumnLineageExtractor(f"{sys.argv[1]}/manifest.json", f"{sys.argv[1]}/catalog.json")
print(json.dumps(extractor.extract_project_lineage()))
"""

Command = list[str | Path]


class Run(NamedTuple):
    seconds: float
    megabytes: float


def run(command: Command, output: Path, home: Path) -> Run:
    """A child's peak memory starts from its parent's, so this process holds nothing large."""
    environment = {**os.environ, "ASSAY_HOME": str(home), "DO_NOT_TRACK": "1"}
    with output.open("wb") as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            stderr.seek(0)
            sys.exit(f"{command[0]} failed:\n{stderr.read().decode()[-2000:]}")
    return Run(
        usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)
    )


def take_turns(commands: dict[str, Command], rounds: int, work: Path) -> dict[str, list[Run]]:
    """Each round starts with an empty cache. A command's output is left in `work`, under its name."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(rounds):
        shutil.rmtree(work / "home", ignore_errors=True)
        for name, command in commands.items():
            runs[name].append(run(command, work / name, work / "home"))
    for name, results in runs.items():
        seconds, megabytes = median(r.seconds for r in results), max(r.megabytes for r in results)
        print(f"  {name:28} {seconds:6.2f} s {megabytes:5.0f} MB", flush=True)
    return runs


def ratio(these: list[Run], those: list[Run]) -> float:
    return median(this.seconds / that.seconds for this, that in zip(these, those, strict=True))


def verdict(claim: str, target: str, is_met: bool) -> bool:
    print(f"  {claim} ({target}: {'met' if is_met else 'MISSED'})", flush=True)
    return is_met


def project(work: Path, kind: str, count: int, *source: Path) -> Path:
    folder = work / f"{kind}-{count}"
    if not folder.exists():
        script = HERE / "lineage_projects.py"
        subprocess.run([sys.executable, script, kind, str(count), folder, *source], check=True)
    return folder


def lineage(folder: Path, *options: str) -> Command:
    return [ASSAY, "lineage", "dbt", folder, "--format", "json", *options]


def compare(title: str, folder: Path, colibri: Path | None, rounds: int, work: Path) -> list[bool]:
    print(title)
    baseline: Command = [sys.executable, HERE / "lineage_baseline.py", folder]
    commands = {
        "parse only": baseline,
        "parse only, tuned": [*baseline, "--tuned"],
        "assay --no-cache": lineage(folder, "--no-cache"),
        "assay, filling the cache": lineage(folder),
        "assay, from the cache": lineage(folder),
    }
    plain, tuned, cold, filling, warm = take_turns(commands, rounds, work).values()
    outputs = {(work / name).read_bytes() for name in commands if name.startswith("assay")}
    is_whole = len(outputs) == 1 and outputs.pop().rstrip().endswith(b'"gaps": []}')
    peak = max(result.megabytes for result in cold + filling + warm)
    verdicts = [
        verdict("the same output with and without the cache, and no gap", "required", is_whole),
        *(
            verdict(f"{ratio(cold, floor):.2f} times {name}", "at most 2", ratio(cold, floor) <= 2)
            for name, floor in (("parsing", plain), ("tuned parsing", tuned))
        ),
        verdict(f"{peak:.0f} MB", "under 500", peak < 500),
    ]
    if colibri:
        [[rival]] = take_turns({"dbt-colibri": [colibri, "-c", COLIBRI, folder]}, 1, work).values()
        times = rival.seconds / median(result.seconds for result in cold)
        verdicts.append(verdict(f"{times:.1f} times faster than dbt-colibri", "at least 5", times >= 5))
    return verdicts


def growth_with_models(rounds: int, work: Path) -> bool:
    print("Ten times the models")
    counts = (15, 500, 5_000)
    commands = {f"{n:,} models": lineage(project(work, "generated", n), "--no-cache") for n in counts}
    runs = take_turns(commands, rounds, work).values()
    # The smallest project measures starting up, which would otherwise flatter the ratio.
    start, small, large = (median(result.seconds for result in results) for results in runs)
    times = 10 * ((large - start) / (counts[2] - counts[0])) / ((small - start) / (counts[1] - counts[0]))
    return verdict(f"{times:.1f} times the cost, after starting up", "at most 13", times <= 13)


def growth_with_ctes() -> bool:
    from metadata_assets.lineage import trace_sql

    def seconds(length: int) -> float:
        step = "c{1} as (select l.id, l.a + r.a as a from c{0} l join c{0} r on l.id = r.id)"
        steps = ", ".join(step.format(number, number + 1) for number in range(length))
        started = time.process_time()
        traced = trace_sql(f"with c0 as (select id, a from t), {steps} select a from c{length}")
        if traced.gaps:
            sys.exit(json.dumps(traced.gaps))
        return time.process_time() - started

    print("A chain of CTEs that each join the last one twice")
    rounds = [(seconds(20), seconds(200)) for _ in range(15)]
    times = median(long / short for short, long in rounds)
    claim = f"200 take {median(long for _, long in rounds) * 1000:.0f} ms, {times:.1f} times as long as 20"
    return verdict(claim, "at most 13", times <= 13)


def install_colibri(work: Path) -> Path | None:
    python = work / "colibri" / "bin" / "python"
    try:
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True, capture_output=True)
        subprocess.run([python, "-m", "pip", "install", *COLIBRI_PACKAGES], check=True, capture_output=True)
    except subprocess.CalledProcessError as error:
        print(f"dbt-colibri is skipped, as it could not be installed: {error.stderr.decode()[-300:]}")
        return None
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--colibri", type=Path, help=f"a Python that has {' and '.join(COLIBRI_PACKAGES)}")
    parser.add_argument("--no-colibri", action="store_true", help="neither install nor time dbt-colibri")
    options = parser.parse_args()
    package = find_spec("metadata_assets")
    for location in (package and package.submodule_search_locations) or ():
        compileall.compile_dir(location, quiet=2)  # As installing a wheel does.

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        colibri = None if options.no_colibri else options.colibri or install_colibri(work)
        if options.no_colibri:
            print("dbt-colibri is skipped, as asked.")
        projects = {"1,500 generated models": project(work, "generated", 1_500)}
        data = os.environ.get("ASSAY_REFERENCE_DATA")
        if data and (tuva := Path(data, "dbt", "tuva")).is_dir():
            projects["Five copies of Tuva"] = project(work, "copies", 5, tuva)
        else:
            print("Tuva is skipped: ASSAY_REFERENCE_DATA does not name a folder with dbt/tuva.")
        verdicts = [
            is_met
            for title, artifacts in projects.items()
            for is_met in compare(title, artifacts, colibri, options.rounds, work)
        ]
        verdicts += [growth_with_models(min(options.rounds, 3), work), growth_with_ctes()]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
