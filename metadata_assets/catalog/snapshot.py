"""The catalog as it stood at the end of a day, as Parquet files that any tool can query."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path

import polars as pl

from metadata_assets.catalog.graph import EDGE_FIELDS, Graph
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing

COLUMN_FIELDS = ("namespace", "table", "label", "kind", "owner", "column", "type", "description")


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    datasets: int
    columns: int
    edges: int


def write_snapshot(store: Store, day: date) -> Snapshot:
    with store.read() as connection:
        graph = Graph(connection, as_of=datetime.combine(day, time.max, UTC))
        datasets = graph.datasets()
        edges = [edge.row for edge in graph.edges() if edge.link.is_edge]
    columns = [
        (*node, dataset.label, dataset.kind, dataset.owner, column.name, column.type, column.description)
        for node, dataset in sorted(datasets.items())
        for column in dataset.columns
    ]
    folder = store.home / "snapshots" / f"day={day}"
    for name, rows, fields in (("columns", columns, COLUMN_FIELDS), ("edges", edges, EDGE_FIELDS)):
        with replacing(folder / f"{name}.parquet") as scratch:
            pl.DataFrame(rows, schema=dict.fromkeys(fields, pl.String), orient="row").write_parquet(scratch)
    return Snapshot(folder, len(datasets), len(columns), len(edges))
