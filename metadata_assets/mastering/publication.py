"""Certifies candidates and publishes them as Delta tables.

Ids are durable before any table shows them, so a run killed at any point is mended by running it
again. Delta is atomic for one table only, so a publication records the version of each.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.model import Entity
from metadata_assets.errors import InputError
from metadata_assets.mastering import delta
from metadata_assets.mastering.checks import CHECKS
from metadata_assets.mastering.register import register_ids
from metadata_assets.mastering.stages import Candidates
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.schema import publications


def table_path(home: Path, table: str, entity: str) -> Path:
    return home / "published" / table / entity


@dataclass(frozen=True)
class Publication:
    home: Path
    entity: str
    versions: dict[str, int]

    def read(self, table: str) -> pl.DataFrame:
        """One of golden, crosswalk, quarantine, review and match_log."""
        return delta.read(table_path(self.home, table, self.entity), self.versions[table])


def latest_publication(store: Store, entity: str) -> Publication | None:
    query = sa.select(publications.c.versions).filter_by(entity=entity).order_by(publications.c.id.desc())
    with store.read() as connection:
        versions = connection.scalar(query.limit(1))
    return Publication(store.home, entity, versions) if versions else None


def publish(store: Store, name: str, entity: Entity) -> Publication:
    def path(table: str) -> Path:
        return table_path(store.home, table, name)

    with store.lock(f"entity-{name}"):
        candidates = Candidates.load(store, name)
        if objections := [objection for check in CHECKS for objection in check(candidates, entity)]:
            raise InputError(f"{name} is not certified. {' '.join(objections)}")
        now = datetime.now(UTC)
        placed = candidates.crosswalk.drop_nulls("mdm_id")
        ids = dict(placed.select(pl.concat_str("source", "source_id", separator=":"), "mdm_id").iter_rows())
        with store.write() as connection:
            register_ids(connection, name, ids, candidates.redirects, now)

        actor, decisions = pl.lit(ledger.POLICY), candidates.pairs.with_columns(pl.col("score").round(3))
        certified = {"certified_at": pl.lit(now), "certified_by": actor}
        decided = {"decided_at": pl.lit(now), "decided_by": actor}
        versions = {
            "golden": delta.merge_golden(path("golden"), candidates.golden, certified),
            "crosswalk": delta.replace(path("crosswalk"), candidates.crosswalk),
            "quarantine": delta.replace(path("quarantine"), candidates.quarantine),
            "review": delta.replace(
                path("review"), candidates.reviews.with_columns(pl.col("score").round(3))
            ),
            "match_log": delta.append_new(path("match_log"), decisions, decided, ["left_key", "right_key"]),
        }
        publication = Publication(store.home, name, versions)
        if publication != latest_publication(store, name):
            log_hash = hashlib.sha256(
                decisions.sort("left_key", "right_key").write_csv().encode()
            ).hexdigest()
            with store.write() as connection:
                connection.execute(
                    publications.insert().values(entity=name, published_at=now, versions=versions)
                )
                details = {"entity": name, "versions": versions, "decisions_hash": log_hash}
                ledger.append(connection, "entity.certified", details, actor=ledger.POLICY, at=now)
        return publication
