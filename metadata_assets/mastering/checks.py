"""What must hold before golden records are published. Each check returns its objections."""

from collections.abc import Callable

import polars as pl

from metadata_assets.config.model import Entity
from metadata_assets.mastering.candidates import NO_NAME
from metadata_assets.mastering.stages import Candidates


def name_present(candidates: Candidates, entity: Entity) -> list[str]:
    """Every golden record has a name, and too many records were not rejected for having none."""
    objections = []
    if nameless := candidates.golden["display_name"].null_count():
        objections.append(f"{nameless:,} golden records have no name.")
    rejected, total = (candidates.quarantine["reason"] == NO_NAME).sum(), candidates.crosswalk.height
    if rejected > entity.max_nameless_share * total:
        objections.append(
            f"{rejected:,} of {total:,} records have no name. See whether a name column arrived empty, "
            "or raise max_nameless_share."
        )
    return objections


def ids_unique(candidates: Candidates, entity: Entity) -> list[str]:
    """No two golden records share an mdm_id, and no two records of a source share an id."""
    objections = []
    ids = candidates.golden["mdm_id"]
    if bad := (ids.is_duplicated() | ids.is_null()).sum():
        objections.append(f"{bad:,} golden records have a missing or repeated mdm_id.")
    keys = candidates.crosswalk.select("source", "source_id").drop_nulls()
    repeated = keys.filter(keys.is_duplicated()).group_by("source").len().sort("source")
    objections += [
        f"{count:,} records of {source} repeat an id. Under `id`, name a column that is unique."
        for source, count in repeated.iter_rows()
    ]
    return objections


def records_accounted_for(candidates: Candidates, entity: Entity) -> list[str]:
    """Every table had rows, and each row is in a golden record or was rejected with a reason."""
    objections = [
        f"{table} has no rows. Fill it, or take it out of the entity."
        for table, rows in candidates.rows_read.items()
        if not rows
    ]
    read = sum(candidates.rows_read.values())
    placed = candidates.crosswalk.join(candidates.golden, on="mdm_id", how="semi").height
    rejected = candidates.quarantine.filter(pl.col("reason").is_not_null()).height
    if placed + rejected != read:
        objections.append(f"{read:,} records were read, but {placed:,} placed and {rejected:,} rejected.")
    elif read and not placed:
        objections.append(f"All {read:,} records were rejected. See whether the id column arrived empty.")
    return objections


CHECKS: tuple[Callable[[Candidates, Entity], list[str]], ...] = (
    name_present,
    ids_unique,
    records_accounted_for,
)
