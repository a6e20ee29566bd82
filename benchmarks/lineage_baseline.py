"""The least that lineage could cost: loading a dbt project's artifacts and parsing each model.

python benchmarks/lineage_baseline.py FOLDER [--tuned]

Tuned, it has the engine's shortcuts: a paused garbage collector, and no parsing of inlined ephemeral models.
"""

import gc
import json
import sys
from pathlib import Path


def main() -> None:
    folder, is_tuned = Path(sys.argv[1]), "--tuned" in sys.argv
    if is_tuned:
        gc.disable()
    import sqlglot

    manifest, _ = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("manifest", "catalog"))
    dialect = sqlglot.Dialect.get_or_raise(manifest["metadata"]["adapter_type"])
    if is_tuned:
        gc.freeze()
    for node in manifest["nodes"].values():
        if node["resource_type"] not in ("model", "snapshot"):
            continue
        sql = node["compiled_code"]
        for cte in node.get("extra_ctes", ()) if is_tuned else ():
            sql = sql.replace(cte["sql"], " ephemeral as (select 1)", 1)
        dialect.parse(sql)
        if is_tuned:
            gc.collect(0)
    if is_tuned:
        gc.freeze()


if __name__ == "__main__":
    main()
