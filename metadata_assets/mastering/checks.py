"""What must hold before golden records are published. Each check returns its objections."""

from collections.abc import Callable

import polars as pl

from metadata_assets.config.model import Rules
from metadata_assets.mastering.candidates import NO_NAME
from metadata_assets.mastering.intake import IS_QUARANTINED, REPEATED_ID
from metadata_assets.mastering.stages import Candidates
from metadata_assets.plurals import counted

# Losing this few records is never sharp, however small the source.
_FEW_RECORDS = 5


def name_present(candidates: Candidates, rules: Rules) -> list[str]:
    """Every golden record has a name, and few records were rejected for having none."""
    objections = []
    if nameless := candidates.golden["display_name"].null_count():
        objections.append(f"{nameless:,} golden records have no name.")
    rejected, total = (candidates.records["rejected_because"] == NO_NAME).sum(), candidates.records.height
    if rejected > rules.max_nameless_share * total and (rejected > _FEW_RECORDS or rejected == total):
        objections.append(
            f"{rejected:,} of {total:,} records have no name. See whether a name column arrived empty, "
            "or raise max_nameless_share."
        )
    return objections


def ids_unique(candidates: Candidates, rules: Rules) -> list[str]:
    """No two golden records share an mdm_id, and no two different records of a source share an id."""
    objections = []
    ids = candidates.golden["mdm_id"]
    if bad := (ids.is_duplicated() | ids.is_null()).sum():
        objections.append(f"{bad:,} golden records have a missing or repeated mdm_id.")
    if rules.repeated_ids == "stop":
        repeated = candidates.records.filter(rejected_because=REPEATED_ID).group_by("source")
        objections += [
            f'{count:,} different records of {source} repeat an id, such as "{example}". '
            "Name a unique column with `id`, or set `repeated_ids` to keep_first, keep_last or reject."
            for source, count, example in sorted(repeated.agg(pl.len(), pl.col("source_id").min()).rows())
        ]
    return objections


def records_accounted_for(candidates: Candidates, rules: Rules) -> list[str]:
    """Each row that was read is in a golden record, or was rejected with a reason."""
    read = candidates.rows_read
    placed = candidates.records.select("mdm_id").join(candidates.golden, on="mdm_id", how="semi").height
    rejected = candidates.quarantine["reason"].count()
    if placed + rejected != read:
        return [f"{read:,} records were read, but {placed:,} placed and {rejected:,} rejected."]
    if read and candidates.records.select(IS_QUARANTINED.all()).item():
        return [f"All {read:,} records are in quarantine. `assay quarantine list` shows why."]
    if read and not placed:
        return [f"All {read:,} records were rejected. See whether the id or name column arrived empty."]
    return []


def no_source_shrank(candidates: Candidates, rules: Rules) -> list[str]:
    """No source arrived empty, sharply smaller or with other records under its ids, unless confirmed."""
    objections = []
    leaving = candidates.records.filter(IS_QUARANTINED).join(
        candidates.id_changes["ended"], on="record_key", how="semi"
    )
    quarantined = dict(leaving["source"].value_counts().iter_rows())
    for source, (before, now, kept) in candidates.source_sizes.items():
        tolerated = max(rules.max_shrink_share * before, _FEW_RECORDS)
        if not now:
            objections.append(f"{source} has no records.")
        elif before - now > tolerated:
            objections.append(f"{source} has {now:,} records, down from {before:,}.")
        elif before - now + quarantined.get(source, 0) > tolerated:
            objections.append(
                f"{quarantined[source]:,} of the {before:,} records of {source} have gone into quarantine."
            )
        elif before - kept > tolerated:
            objections.append(
                f"Only {kept:,} of the {before:,} ids that {source} had still go with the same name. "
                "Either its rows have changed along with their ids, or `id` names no lasting id. "
                "An id that now goes with another name takes its mdm_id and decisions to that record."
            )
    cure = f"{_losses(candidates)}If that is right, run again with --confirm-shrink."
    return [] if candidates.is_shrink_confirmed else [f"{objection} {cure}" for objection in objections]


def _losses(candidates: Candidates) -> str:
    losses = []
    if candidates.ids_abandoned:
        losses.append(f"{counted(candidates.ids_abandoned, 'mdm_id')} would end with no redirect")
    if candidates.idle_decisions:
        losses.append(f"these decisions would not be in force: {', '.join(candidates.idle_decisions)}")
    return f"After this run, {', and '.join(losses)}. " if losses else ""


CHECKS: tuple[Callable[[Candidates, Rules], list[str]], ...] = (
    name_present,
    ids_unique,
    records_accounted_for,
    no_source_shrank,
)
