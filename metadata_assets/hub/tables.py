"""The source tables that the hub or a dbt project reads, and the hub's copies of them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.names import find_table, matching_tables
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.findings import Drift, open_drift
from metadata_assets.harvest.sources import about_source, table_reader
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing
from metadata_assets.store.hashing import hash_text
from metadata_assets.store.schema import landings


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
        """Its open changes. They hold it back while any is breaking."""
        drifts = [d for d in open_drift(connection) if d.change.table.startswith(f"{self.source}.")]
        if not drifts:
            return []
        tables = Graph(connection).harvested(self.source)
        dropped = {d.change.table for d in drifts} - {dataset.label for dataset in tables.values()}
        tables |= {Node("", label): Dataset(label, "table", ()) for label in dropped}
        labels = {tables[node].label for node in matching_tables(tables, str(self))}
        return [drift for drift in drifts if drift.change.table in labels]

    def breaking_drift(self, store: Store) -> list[Drift]:
        with store.read() as connection:
            return [drift for drift in self.drift(connection) if drift.is_breaking]


def land(workspace: Workspace, store: Store, table: SourceTable, dataset: Dataset) -> int:
    """Replaces the hub's copy of the table, and returns its number of rows."""
    path = table.copy_path(store.home)
    with about_source(workspace, table.source), store.lock(f"source-{table.source}"):
        reader = table_reader(workspace, table.source)
        # Taken first: a write between the two then shows as a change, instead of being missed.
        fingerprint = reader.data_fingerprint(dataset)
        with replacing(path) as scratch:
            reader.land(dataset, scratch)
        rows: int = pq.read_metadata(path).num_rows
        with store.write() as connection:
            connection.execute(landings.delete().filter_by(table_name=str(table)))
            row = {"landed_at": datetime.now(UTC), "fingerprint": fingerprint, "row_count": rows}
            connection.execute(landings.insert().values(table_name=str(table), **row))
    return rows
