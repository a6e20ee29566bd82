"""Certifies candidates and publishes them as Delta tables.

Ids are durable before any table shows them, so a run killed at any point is mended by running it
again. Delta is atomic for one table only, so a publication records the version of each.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import sqlalchemy as sa
from deltalake.exceptions import DeltaError

from metadata_assets.errors import InputError
from metadata_assets.mastering import delta
from metadata_assets.mastering.checks import CHECKS
from metadata_assets.mastering.decisions import all_decisions, carry_over
from metadata_assets.mastering.entities import (
    Certified,
    Plan,
    certified_entities,
    remember_entity,
    save_records,
)
from metadata_assets.mastering.match_log import new_entries
from metadata_assets.mastering.queue import open_items, sync_queue
from metadata_assets.mastering.register import IdChanges, register_ids, retired_ids, supersede_keys, survivor
from metadata_assets.mastering.stages import Candidates
from metadata_assets.mastering.suppression.screening import Screen
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.delta_paths import table_path
from metadata_assets.store.schema import publications


@dataclass(frozen=True)
class Publication:
    home: Path
    entity: str
    versions: dict[str, int]
    decisions_version: int
    """How far the stewards' decisions have been applied."""

    def read(
        self, table: str, columns: Sequence[str] | None = None, mdm_ids: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """One of golden, crosswalk, retired, quarantine, review and match_log, or only a part of it."""
        path = table_path(self.home, table, self.entity)
        try:
            if columns is None and mdm_ids is None:
                return delta.read(path, self.versions[table])
            return delta.read_part(path, self.versions[table], columns, mdm_ids)
        except (DeltaError, OSError):
            raise InputError(
                f"{path} cannot be read at version {self.versions[table]}, as after a restore. "
                "Run `assay erasures finish` if anybody was erased, and then run the entity again."
            ) from None


def latest_publication(store: Store, entity: str) -> Publication | None:
    query = sa.select(publications).filter_by(entity=entity).order_by(publications.c.id.desc())
    with store.read() as connection:
        row = connection.execute(query.limit(1)).first()
    return Publication(store.home, entity, row.versions, row.decisions_version) if row else None


class NotCertifiedError(Exception):
    """A check said no. Nothing was changed."""

    def __init__(self, entity: str, objections: dict[str, list[str]]) -> None:
        super().__init__(
            f"{entity} is not certified. {' '.join(o for found in objections.values() for o in found)}"
        )
        self.objections = objections


def publish(store: Store, plan: Plan, candidates: Candidates) -> tuple[Publication, dict[str, pl.DataFrame]]:
    """Also returns the tables as published, but for the match log."""
    if objections := {check.__name__: found for check in CHECKS if (found := check(candidates, plan.rules))}:
        raise NotCertifiedError(plan.name, objections)

    def path(table: str) -> Path:
        return table_path(store.home, table, plan.name)

    with store.entity_lock(plan.name):
        if (screen := Screen.load(store)) and screen.is_erased(candidates.records, plan.kind).any():
            raise InputError(
                f"These {plan.name} records include somebody who was erased. "
                "Run `assay erasures finish`, then run the entity from its match."
            )
        now = datetime.now(UTC)
        with store.write() as connection:
            _register(connection, plan, candidates, now)
            applied = candidates.decisions_version + _follow_new_keys(connection, plan, candidates, now)
            sync_queue(connection, plan, candidates.doubts, now)
            decisions, retired = all_decisions(connection, plan.name), retired_ids(connection, plan.name)
            waiting = open_items(connection, plan.name)
        save_records(store, plan.name, candidates.records, candidates.version)

        redirects = [(mdm_id, "RETIRED", survivor(mdm_id, retired)) for mdm_id in sorted(retired)]
        tables = {
            "crosswalk": candidates.crosswalk,
            "retired": pl.DataFrame(
                redirects, dict.fromkeys(("mdm_id", "status", "merged_into"), pl.String), orient="row"
            ),
            "quarantine": candidates.quarantine,
            "review": waiting,
        }
        versions = {name: delta.replace(path(name), rows) for name, rows in tables.items()}
        certified = {"certified_at": pl.lit(now), "certified_by": pl.lit(ledger.POLICY)}
        versions["golden"], tables["golden"] = delta.merge_golden(
            path("golden"), candidates.golden, certified
        )
        entries = new_entries(delta.read_if_there(path("match_log")), candidates.pairs, decisions, now)
        versions["match_log"] = delta.append(path("match_log"), entries)

        publication = Publication(store.home, plan.name, versions, applied)
        if publication != latest_publication(store, plan.name):
            _record(store, publication, entries, now)
        return publication, tables


def _register(connection: sa.Connection, plan: Plan, candidates: Candidates, now: datetime) -> None:
    certified = certified_entities(connection).get(plan.name)
    version = certified.version if certified else None
    if version == candidates.version:
        return
    if version != candidates.based_on:
        raise InputError(
            f"{plan.name} was certified again since these candidates were made. Run it from its match."
        )
    ids, begun, ended = (candidates.id_changes[name] for name in ("ids", "begun", "ended"))
    changes = IdChanges(ids, begun, ended, candidates.redirects)
    register_ids(connection, plan.name, changes, now)
    if candidates.new_keys.height:
        supersede_keys(connection, plan.name, changes, candidates.new_keys, now)
    remember_entity(connection, Certified(plan, candidates.version, candidates.model))


def _follow_new_keys(connection: sa.Connection, plan: Plan, candidates: Candidates, now: datetime) -> int:
    """Returns by how much the version of the decisions has grown. The candidates follow these already."""
    if not (new_keys := dict(candidates.new_keys.select("old_key", "new_key").iter_rows())):
        return 0
    return carry_over(connection, plan.name, new_keys, now)


def record_publication(connection: sa.Connection, publication: Publication, at: datetime) -> None:
    row = {name: getattr(publication, name) for name in ("entity", "versions", "decisions_version")}
    connection.execute(publications.insert().values(**row, published_at=at))


def _record(store: Store, publication: Publication, entries: pl.DataFrame, now: datetime) -> None:
    decided = entries.select("left_key", "right_key", "score", "method", "decision").write_csv()
    with store.write() as connection:
        record_publication(connection, publication, now)
        details = {
            "entity": publication.entity,
            "versions": publication.versions,
            "log_entries": entries.height,
            "log_hash": hashlib.sha256(decided.encode()).hexdigest(),
        }
        ledger.append(connection, "entity.certified", details, actor=ledger.POLICY, at=now)
