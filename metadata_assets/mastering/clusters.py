"""The match step: an entity's records, old decisions and stored model in; clusters out."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from metadata_assets.config.model import MappingTable, fields_among
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering import intake
from metadata_assets.mastering.continuity import compare_with_last, rekeyed
from metadata_assets.mastering.decisions import all_decisions, constraints, idle, under_new_keys, version_of
from metadata_assets.mastering.entities import Plan, certified_entities, saved_records
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.matching import MatchSettings, match_records
from metadata_assets.mastering.register import last_ids
from metadata_assets.mastering.stages import Frames, Matched, MatchMemory
from metadata_assets.store.database import Store


def match_entity(
    store: Store,
    plan: Plan,
    tables: Sequence[InputTable],
    mapping_tables: Sequence[tuple[MappingTable, pl.DataFrame]] = (),
    *,
    retrain: bool = False,
) -> Matched:
    frames = [intake.take_in(table) for table in tables]
    sizes, left_out = compare_with_last(store, plan, tables, frames)
    new_keys = rekeyed(store, plan, frames, sizes)
    renamed = dict(new_keys.select("old_key", "new_key").iter_rows())
    recognised = dict(sorted(new_keys["source"].value_counts().iter_rows()))
    for source, count in recognised.items():
        sizes[source][2] += count
    records = intake.keyed([*frames, *left_out], plan.rules.repeated_ids)
    usable = matchable(records)
    with store.read() as connection:
        decisions = [under_new_keys(made, renamed) for made in all_decisions(connection, plan.name)]
        certified = certified_entities(connection).get(plan.name)
    must_link, cannot_link = constraints(decisions, usable["record_key"])
    model = certified.model if certified and not retrain and certified.plan.kind == plan.kind else None
    quarantined = records.filter(intake.IS_QUARANTINED)["record_key"].drop_nulls()
    pointers = intake.exact_pairs(records.filter(~intake.IS_QUARANTINED), mapping_tables)
    companions = _kept_together(
        store, plan.name, quarantined.filter(~quarantined.is_in(usable["record_key"].implode()))
    )

    result = match_records(
        usable,
        match_settings(plan, usable),
        must_link=must_link,
        cannot_link=cannot_link,
        exact_pairs=pl.concat([pointers, companions]),
        model=model,
        previous=remembered(store, plan.name, model),
        work=MatchMemory.folder(store, plan.name).parent,
    )
    MatchMemory(result.model, result.state).save(store, plan.name)
    is_placed = pl.col("rejected_because").is_null()
    unused = idle(decisions, pl.concat([usable["record_key"], quarantined]))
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
        warnings=[
            *result.warnings,
            *_unknown_sources(plan, records, pointers),
            *_undated(tables, frames),
            *(
                f"{source} has new keys. {count:,} of its {sizes[source][0]:,} records were recognised by "
                "their values, and keep their mdm_ids and decisions."
                for source, count in recognised.items()
            ),
            *_idle(unused),
        ],
        new_keys=new_keys,
        idle_decisions=unused,
    )


def _kept_together(store: Store, entity: str, away: pl.Series) -> pl.DataFrame:
    """Pairs that hold a golden record together while one of its records is in quarantine.

    That record may have been all that linked the others. They would get new ids, to be retired on its return.
    """
    if away.is_empty() or (last := saved_records(store, entity)) is None:
        return pl.DataFrame(schema=intake.EXACT_PAIR_SCHEMA)
    with store.read() as connection:
        ids = last_ids(connection, entity, away.unique().to_list())
    staying = last.filter(pl.col("mdm_id").is_in(ids), ~pl.col("record_key").is_in(away.implode()))
    key = pl.col("record_key")
    pairs = staying.select(
        left_key=key.min().over("mdm_id"), right_key=key, rule=pl.lit(intake.BY_QUARANTINE)
    )
    return pairs.filter(pl.col("left_key") != pl.col("right_key")).unique().collect()


def remembered(store: Store, entity: str, model: dict[str, Any] | None) -> Frames | None:
    """What the last match left behind, if it used this model."""
    if not model or not MatchMemory.folder(store, entity).exists():
        return None
    memory = MatchMemory.load(store, entity)
    return memory.frames if memory.model == model else None


def matchable(records: pl.DataFrame) -> pl.DataFrame:
    usable = records.filter(
        ~pl.col("rejected_because").is_in([intake.NO_ID, intake.REPEATED_ID]).fill_null(False),
        ~intake.IS_QUARANTINED,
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
        spark=rules.spark if rules.engine == "spark" else None,
    )


def _unknown_sources(plan: Plan, records: pl.DataFrame, pointers: pl.DataFrame) -> list[str]:
    """A misspelt source would otherwise switch its setting off without a word."""
    sources = set(records["source"].unique())
    keys = pl.concat([pointers["left_key"], pointers["right_key"]])
    for source in sources if keys.len() else ():
        keys = keys.filter(~keys.str.starts_with(f"{source}:"))
    pointed_at = keys.to_frame("record_key").select(intake.KEY_SOURCE).to_series()
    named = {*plan.rules.source_priority, *plan.rules.duplicate_free_sources, *pointed_at}
    return [
        f'The settings of {plan.name} name an unknown source "{name}". {did_you_mean(name, sources)}'
        for name in sorted(named - sources)
    ]


def _undated(tables: Sequence[InputTable], frames: Sequence[pl.DataFrame]) -> list[str]:
    return [
        f"{table.name}: {lost:,} values of {table.columns.updated_at} are not clearly dates, "
        "and count as oldest. If day and month could be either way round, set date_order."
        for table, frame in zip(tables, frames, strict=True)
        if "updated_at" in frame.columns
        and (lost := table.rows["updated_at"].count() - frame["updated_at"].count())
    ]


def _idle(labels: Sequence[str]) -> list[str]:
    listed = ", ".join(labels)
    return [f"These decisions name records that have left their source: {listed}."] if labels else []
