"""From the ids that somebody typed to everything that is one person's, now and in the past."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.model import fields_among
from metadata_assets.erasure.delta_files import rows_ever
from metadata_assets.errors import InputError
from metadata_assets.mastering.decisions import all_decisions
from metadata_assets.mastering.entities import Plan
from metadata_assets.mastering.intake import RECORD_KEY
from metadata_assets.mastering.queue import open_items
from metadata_assets.mastering.register import retired_ids, survivor
from metadata_assets.mastering.suppression.keys import Key
from metadata_assets.mastering.suppression.screening import hashed_traits, rows_with_any
from metadata_assets.mastering.suppression.traits import CONTACTS, OFFICIAL_IDS, Traits, is_same_person
from metadata_assets.mastering.survivorship import display_name
from metadata_assets.store.database import Store
from metadata_assets.store.delta_paths import table_path
from metadata_assets.store.schema import identities, memberships

Saved = Mapping[str, tuple[Plan, pl.DataFrame]]
_TEXT = {"source": pl.String, "source_id": pl.String}


@dataclass(frozen=True)
class Part:
    """A person as one entity knows them."""

    entity: str
    mdm_ids: list[str]
    """With the retired ids that redirect to theirs."""
    keys: list[str]
    """With the records that have left their source."""
    is_theirs: pl.Series
    """For each of the entity's saved records."""
    values: pl.DataFrame
    """Their records, earlier values and overrides, under the hub's column names."""

    @property
    def name(self) -> str | None:
        if not (fields := fields_among(self.values.columns)):
            return None
        return next(iter(self.values.select(display_name(fields)).to_series().drop_nulls()), None)


@dataclass(frozen=True)
class Person:
    kind: str
    parts: list[Part]
    traits: dict[str, frozenset[str]]
    shared: frozenset[str]
    look_alikes: list[str]
    """Records that may be theirs, but are in another golden record. They are left alone."""


def entity_of(store: Store, saved: Saved, name: str, chosen: str | None) -> str:
    with store.read() as connection:
        of_id = connection.scalar(sa.select(identities.c.entity).filter_by(mdm_id=name))
        having = [
            entity
            for entity, (_, records) in saved.items()
            if chosen in (None, entity)
            and (
                entity == of_id
                or name in records["record_key"]
                or _last_id(connection, entity, name)
                or _rejected_ever(store, entity, [name]).height
            )
        ]
    if not having:
        raise InputError(
            f'{chosen or "Assay"} has no record or mdm_id "{name}". '
            "Write a record as source:source_id, as in the crosswalk."
        )
    if len(having) > 1:
        raise InputError(f"Several entities have {name}: {', '.join(having)}. Name one with --entity.")
    return having[0]


def find_person(store: Store, key: Key, saved: Saved, entity: str, name: str) -> Person:
    plan, records = saved[entity]
    named = _part(store, entity, records, [name])
    traits = _traits(key, [named], plan.kind)
    near = _near(key, records, plan.kind, traits, named)
    placed = {row: found for row, found in near.items() if records["mdm_id"][row]}
    common = (found.get(trait, ()) for found in placed.values() for trait in (*CONTACTS, *OFFICIAL_IDS))
    shared = frozenset().union(*traits.values()) & frozenset().union(*common)
    alike = [row for row, found in near.items() if is_same_person(found, traits, shared)]

    # Matching has judged the other golden records of this entity. It never saw these.
    unjudged = {entity: [row for row in alike if row not in placed]}
    for other, (its_plan, its_records) in saved.items():
        if other != entity and its_plan.kind == plan.kind:
            its_near = _near(key, its_records, plan.kind, traits)
            unjudged[other] = [
                row for row, found in its_near.items() if is_same_person(found, traits, shared)
            ]
    parts = [
        _part(store, each, saved[each][1], [name] if each == entity else (), rows)
        for each, rows in unjudged.items()
        if rows or each == entity
    ]
    look_alikes = {records["record_key"][row] for row in alike if row in placed} | _in_review(store, parts[0])
    return Person(plan.kind, parts, _traits(key, parts, plan.kind), shared, sorted(look_alikes))


def _traits(key: Key, parts: Sequence[Part], kind: str) -> dict[str, frozenset[str]]:
    found = [traits for part in parts for traits in hashed_traits(key, part.values, kind)]
    names = sorted({trait for traits in found for trait in traits})
    return {name: frozenset().union(*(traits.get(name, ()) for traits in found)) for name in names}


def _near(
    key: Key, records: pl.DataFrame, kind: str, traits: dict[str, frozenset[str]], own: Part | None = None
) -> dict[int, Traits]:
    """The traits of the records that have something in common with them, by position."""
    found = rows_with_any(key, records, kind, [traits]).to_list() if records.height else []
    rows = [row for row in found if not (own and own.is_theirs[row])]
    return dict(zip(rows, hashed_traits(key, records[rows], kind), strict=True)) if rows else {}


def _part(
    store: Store, entity: str, records: pl.DataFrame, names: Sequence[str], rows: Sequence[int] = ()
) -> Part:
    named_keys = {name for name in names if ":" in name}
    is_named = records["record_key"].is_in(named_keys).fill_null(False)
    is_named = is_named.scatter(list(rows), True) if rows else is_named
    seeds = records.filter(is_named)
    with store.read() as connection:
        retired = retired_ids(connection, entity)
        # A record that has left its source, or is in quarantine, goes by the id that it last had.
        last = (_last_id(connection, entity, key) for key in named_keys)
        given = {*seeds["mdm_id"], *last, *(set(names) - named_keys)}
        live = {survivor(mdm_id, retired) for mdm_id in given if mdm_id}
        mdm_ids = live | {mdm_id for mdm_id in retired if survivor(mdm_id, retired) in live}
        is_theirs = is_named | records.select(
            pl.col("mdm_id").is_in(live) | pl.col("cluster_key").is_in(seeds["cluster_key"].implode())
        ).to_series().fill_null(False)
        ever = sa.select(memberships.c.record_key).filter_by(entity=entity).distinct()
        members: list[str] = list(connection.scalars(ever.where(memberships.c.mdm_id.in_(mdm_ids))))
        former = {key for key in members if _last_id(connection, entity, key) in mdm_ids}
        overrides = [
            {decision.details["field"]: decision.details["value"]}
            for decision in all_decisions(connection, entity)
            if decision.kind == "override" and decision.details["mdm_id"] in mdm_ids
        ]
    keys = named_keys | former | set(records.filter(is_theirs)["record_key"].drop_nulls())
    # A record of theirs that failed a rule today is theirs still.
    is_theirs |= records["record_key"].is_in(keys).fill_null(False)
    frames = [
        pl.DataFrame([key.split(":", 1) for key in keys], _TEXT, orient="row"),
        records.filter(is_theirs),
        _rejected_ever(store, entity, keys),
        *(pl.DataFrame([row], dict.fromkeys(row, pl.String)) for row in overrides),
        *_golden_ever(store, entity, mdm_ids, keys),
    ]
    values = pl.concat(frames, how="diagonal_relaxed")
    values = values.select(pl.col("source", "source_id", *fields_among(values.columns)).cast(pl.String))
    return Part(entity, sorted(mdm_ids), sorted(keys), is_theirs, values.unique(maintain_order=True))


def _last_id(connection: sa.Connection, entity: str, key: str) -> str | None:
    query = sa.select(memberships.c.mdm_id).filter_by(entity=entity, record_key=key)
    return connection.scalar(query.order_by(memberships.c.valid_from.desc()).limit(1))


def _rejected_ever(store: Store, entity: str, keys: Collection[str]) -> pl.DataFrame:
    return rows_ever(table_path(store.home, "quarantine", entity), RECORD_KEY.is_in(list(keys)))


def _golden_ever(
    store: Store, entity: str, mdm_ids: Collection[str], keys: Collection[str]
) -> list[pl.DataFrame]:
    """A value that came in by a merge since undone is somebody else's, and is left out."""
    frames = []
    rows = rows_ever(table_path(store.home, "golden", entity), pl.col("mdm_id").is_in(list(mdm_ids)))
    for row in rows.iter_rows(named=True):
        sources = json.loads(row["value_sources"] or "{}")
        if own := {field: row[field] for field, source in sources.items() if source in keys}:
            frames.append(pl.DataFrame([own], dict.fromkeys(own, pl.String)))
    return frames


def _in_review(store: Store, part: Part) -> set[str]:
    with store.read() as connection:
        pairs = open_items(connection, part.entity).select("left_key", "right_key").rows()
    return {key for pair in pairs if not set(pair).isdisjoint(part.keys) for key in pair} - set(part.keys)
