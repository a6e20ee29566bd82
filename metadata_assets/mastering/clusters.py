"""The match step: an entity's records, old decisions and stored model in; clusters out."""

from collections.abc import Sequence

import polars as pl

from metadata_assets.config.model import MappingTable, fields_among
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering import intake
from metadata_assets.mastering.decisions import all_decisions, constraints, version_of
from metadata_assets.mastering.entities import Plan, certified_entities, saved_records
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.matching import MatchSettings, match_records
from metadata_assets.mastering.stages import Matched, MatchMemory
from metadata_assets.store.database import Store

_OUTCOME = ("record_key", "rejected_because", "cluster_key", "confidence", "mdm_id")


def match_entity(
    store: Store,
    plan: Plan,
    tables: Sequence[InputTable],
    mapping_tables: Sequence[tuple[MappingTable, pl.DataFrame]] = (),
    *,
    retrain: bool = False,
) -> Matched:
    frames = [intake.take_in(table) for table in tables]
    sizes, left_out = _compared_with_last(store, plan, tables, frames)
    records = intake.keyed([*frames, *left_out], plan.rules.repeated_ids)
    usable = matchable(records)
    with store.read() as connection:
        decisions = all_decisions(connection, plan.name)
        certified = certified_entities(connection).get(plan.name)
    must_link, cannot_link = constraints(decisions, usable["record_key"])
    model = certified.model if certified and not retrain and certified.plan.kind == plan.kind else None
    memory = (
        MatchMemory.load(store, plan.name)
        if model and MatchMemory.folder(store, plan.name).exists()
        else None
    )
    pointers = intake.exact_pairs(records, mapping_tables)

    result = match_records(
        usable,
        match_settings(plan, usable),
        must_link=must_link,
        cannot_link=cannot_link,
        exact_pairs=pointers,
        model=model,
        previous=memory.frames if memory and memory.model == model else None,
    )
    MatchMemory(result.model, result.state).save(store, plan.name)
    is_placed = pl.col("rejected_because").is_null()
    return Matched(
        rows_read=sum(table.rows.height for table in tables) + sum(frame.height for frame in left_out),
        source_sizes=sizes,
        records=records.join(
            result.clusters, on="record_key", how="left", maintain_order="left"
        ).with_columns(pl.when(is_placed).then("cluster_key")),
        pairs=result.pairs,
        reviews=result.reviews,
        separated=[list(pair) for pair in cannot_link],
        model=result.model,
        decisions_version=version_of(decisions),
        warnings=[*result.warnings, *_unknown_sources(plan, records, pointers)],
    )


def matchable(records: pl.DataFrame) -> pl.DataFrame:
    usable = records.filter(
        ~pl.col("rejected_because").is_in([intake.NO_ID, intake.REPEATED_ID]).fill_null(False)
    )
    usable = usable.select("record_key", "source", *fields_among(records.columns))
    return intake.one_per_key(usable)


def match_settings(plan: Plan, records: pl.DataFrame) -> MatchSettings:
    rules, fields = plan.rules, fields_among(records.columns)
    for field in (field for rule in rules.exact_rules or () for field in rule):
        if field not in fields:
            raise InputError(
                f'exact_rules of {plan.name}: no column means "{field}". {did_you_mean(field, fields)}'
            )
    return MatchSettings(
        plan.kind,
        fields,
        rules.merge_threshold,
        rules.review_threshold,
        exact_rules=rules.exact_rules,
        duplicate_free_sources=rules.duplicate_free_sources,
        splink=plan.splink,
    )


def _compared_with_last(
    store: Store, plan: Plan, tables: Sequence[InputTable], frames: Sequence[pl.DataFrame]
) -> tuple[dict[str, list[int]], list[pl.DataFrame]]:
    """The size of each source before and now, and the records of sources that this call leaves out."""
    now = dict(pl.concat([frame["source"] for frame in frames]).value_counts().iter_rows())
    empty = {table.name for table in tables if table.rows.is_empty()}
    empty -= {table.name for table in tables if table.rows.height}
    if (last := saved_records(store, plan.name)) is None:
        return {source: [0, now.get(source, 0)] for source in [*now, *empty]}, []
    # A table that assay.yaml no longer lists is gone on purpose. A file that is not given is merely left out.
    covered_tables = empty if plan.is_from_files else {table.name for table in tables}
    is_covered = pl.col("source").is_in(list(now)) | pl.col("table").is_in(list(covered_tables))
    before = dict(last.filter(is_covered).group_by("source").len().collect().iter_rows())
    sizes = {
        source: [before.get(source, 0), now.get(source, 0)] for source in sorted({*before, *now, *empty})
    }
    if not plan.is_from_files:
        return sizes, []
    left_out = last.filter(~is_covered).drop(_OUTCOME).collect()
    if left_out.is_empty():
        return sizes, []
    # A column that only this call's sources filled is theirs to bring again, or to drop.
    theirs = last.filter(is_covered).select(pl.all().count()).collect().row(0, named=True)
    return sizes, [
        left_out.select(column.name for column in left_out if column.count() or not theirs[column.name])
    ]


def _unknown_sources(plan: Plan, records: pl.DataFrame, pointers: pl.DataFrame) -> list[str]:
    """A misspelt source would otherwise switch its setting off without a word."""
    sources = set(records["source"].unique())
    keys = pl.concat([pointers["left_key"], pointers["right_key"]])
    for source in sources if keys.len() else ():
        keys = keys.filter(~keys.str.starts_with(f"{source}:"))
    named = {*plan.rules.source_priority, *plan.rules.duplicate_free_sources, *keys.str.extract("^([^:]*)")}
    return [
        f'The settings of {plan.name} name an unknown source "{name}". {did_you_mean(name, sources)}'
        for name in sorted(named - sources)
    ]
