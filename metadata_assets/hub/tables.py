"""The source tables that the hub or a dbt project reads, and the hub's copies of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.names import find_table, matching_tables
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.findings import Drift, open_drift
from metadata_assets.harvest.sources import about_source, table_reader
from metadata_assets.hub.breaks import fed_by
from metadata_assets.mastering.suppression.parquet_copies import screen_copy
from metadata_assets.mastering.suppression.screening import Screen
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing
from metadata_assets.store.hashing import hash_text
from metadata_assets.store.schema import landings

_UNDER_DRIFT = " under drift "


class Landing(NamedTuple):
    at: datetime
    fingerprint: str
    drift_ids: frozenset[int]
    """The breaking changes that were open when the copy was made."""


@dataclass(frozen=True, order=True)
class SourceTable:
    source: str
    name: str

    @classmethod
    def parse(cls, reference: str) -> "SourceTable":
        """`crm.contacts` and `crm.public.contacts` are one table."""
        source, _, name = reference.partition(".")
        return cls(source, re.sub(r"^(main|public)\.", "", name))

    def __str__(self) -> str:
        return f"{self.source}.{self.name}"

    @property
    def slug(self) -> str:
        """A name that is safe in Dagster, dbt, SQL and any file system, and is this table's alone."""
        if re.fullmatch(r"[a-z0-9]+([._][a-z0-9]+)*", self.name):
            return self.name.replace(".", "__")
        return f"{re.sub(r'[^a-z0-9]+', '_', self.name.lower())[:60].strip('_')}_{hash_text(self.name)[:6]}"

    def copy_path(self, home: Path) -> Path:
        return home / "landed" / self.source / f"{self.slug}.parquet"

    def find(self, connection: sa.Connection) -> tuple[Node, Dataset]:
        datasets = Graph(connection).harvested(self.source)
        node = find_table(datasets, str(self))
        return node, datasets[node]

    def drift(self, connection: sa.Connection) -> list[Drift]:
        return drift_by_table(Graph(connection), [self], open_drift(connection))[self]

    def breaking_drift(self, store: Store) -> list[Drift]:
        with store.read() as connection:
            return [drift for drift in self.drift(connection) if drift.is_breaking]

    def last_landing(self, store: Store) -> Landing | None:
        with store.read() as connection:
            row = connection.execute(sa.select(landings).filter_by(table_name=str(self))).first()
        # A restore brings back the row without the copy.
        if not row or not self.copy_path(store.home).exists():
            return None
        fingerprint, *ids = row.fingerprint.split(_UNDER_DRIFT)
        return Landing(row.landed_at, fingerprint, frozenset(map(int, ids)))

    def has_outdated_copy(self, store: Store) -> bool:
        """Whether it was copied under a change that has been restored or accepted since."""
        if not (landing := self.last_landing(store)) or not landing.drift_ids:
            return False
        return not landing.drift_ids <= {drift.finding.id for drift in self.breaking_drift(store)}


def drift_by_table(
    graph: Graph, tables: Iterable[SourceTable], drifts: Sequence[Drift]
) -> dict[SourceTable, list[Drift]]:
    """Each table's own changes, under any of its names, and the breaking ones upstream that feed it."""
    if not drifts:
        return {table: [] for table in tables}
    canonical, harvested = graph.identity.canonical, cache(graph.harvested)
    reached = [fed_by(graph, d) | ({canonical(d.node)} if d.node else set()) for d in drifts]

    def concerning(table: SourceTable) -> list[Drift]:
        # By label too: the table may be gone, or its database may have moved.
        known = harvested(table.source)
        labels = {drift.change.table for drift in drifts if drift.change.table.startswith(f"{table.source}.")}
        dropped = labels - {dataset.label for dataset in known.values()}
        known = known | {Node("", label): Dataset(label, "table", ()) for label in dropped}
        meant = matching_tables(known, str(table))
        return [
            drift
            for drift, nodes in zip(drifts, reached, strict=True)
            if any(known[node].label == drift.change.table or canonical(node) in nodes for node in meant)
        ]

    return {table: concerning(table) for table in tables}


def data_fingerprint(workspace: Workspace, store: Store, table: SourceTable, dataset: Dataset) -> str:
    with about_source(workspace, table.source), store.source_lock(table.source):
        return table_reader(workspace, table.source).data_fingerprint(dataset)


def land(
    workspace: Workspace, store: Store, table: SourceTable, dataset: Dataset, fingerprint: str | None = None
) -> int:
    """Replaces the hub's copy of the table, less anyone erased, and returns its number of rows."""
    path = table.copy_path(store.home)
    with about_source(workspace, table.source), store.source_lock(table.source):
        reader = table_reader(workspace, table.source)
        # Taken first: a write between the two then shows as a change, instead of being missed.
        drift_ids = [str(drift.finding.id) for drift in table.breaking_drift(store)]
        fingerprint = _UNDER_DRIFT.join([fingerprint or reader.data_fingerprint(dataset), *drift_ids])
        with replacing(path) as scratch:
            reader.land(dataset, scratch)
            if screen := Screen.load(store):
                screen_copy(screen, workspace.config, str(table), scratch)
        rows: int = pq.read_metadata(path).num_rows
        with store.write() as connection:
            connection.execute(landings.delete().filter_by(table_name=str(table)))
            row = {"landed_at": datetime.now(UTC), "fingerprint": fingerprint, "row_count": rows}
            connection.execute(landings.insert().values(table_name=str(table), **row))
    return rows
