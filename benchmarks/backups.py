"""Times a backup and a restore of a large store, beside SQLite's own dump and load of it.

With ASSAY_DATABASE_URL naming an empty database, the last restore goes there.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ASSAY = str(Path(sys.executable).with_name("assay"))
FILL = """
import sqlite3, sys, uuid
rows = ((f"crm:{n}", str(uuid.uuid4())) for n in range(int(sys.argv[1])))
with sqlite3.connect(".assay/store.sqlite") as store:
    store.executemany(
        "insert into assay_memberships values ('person', ?, '2026-01-01 00:00:00.000000', null, ?, null)",
        rows,
    )
"""
DUMP = """
import gzip, sqlite3
with gzip.open("dump.gz", "wt", 6) as dump:
    dump.writelines(f"{line}\\n" for line in sqlite3.connect(".assay/store.sqlite").iterdump())
"""
LOAD = """
import gzip, sqlite3
sqlite3.connect("loaded.sqlite").executescript(gzip.open("dump.gz", "rt").read())
"""


def measure(folder: str, *command: str, **variables: str) -> tuple[float, float]:
    """CPU seconds, and the most megabytes in memory."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ASSAY_")}
    process = subprocess.Popen(command, cwd=folder, env=environment | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[1]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [100_000, 1_000_000]
    for size in sizes:
        # A database takes one workspace.
        url = os.environ.get("ASSAY_DATABASE_URL", "") if size == sizes[-1] else ""
        with tempfile.TemporaryDirectory() as folder:
            measure(folder, ASSAY, "token", "list")
            measure(folder, sys.executable, "-c", FILL, str(size))
            for name, plain, variables in (
                ("backup", DUMP, {}),
                ("restore", LOAD, {"ASSAY_HOME": "restored", "ASSAY_DATABASE_URL": url}),
            ):
                floor, _ = measure(folder, sys.executable, "-c", plain)
                took, peak = measure(folder, ASSAY, name, "backup.zip", **variables)
                print(f"{name} of {size:,} rows: {took:.1f} CPU s, {took / floor:.1f} x plain, {peak:.0f} MB")


if __name__ == "__main__":
    main()
