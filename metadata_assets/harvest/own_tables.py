"""Where the hub's own tables are, and the names by which the catalog knows them."""

from pathlib import Path

from metadata_assets.catalog.facts import Node
from metadata_assets.config.model import HUB
from metadata_assets.harvest.duckdb_file import duckdb_naming
from metadata_assets.store.delta_paths import table_path


def warehouse_path(home: Path) -> Path:
    return home / f"{HUB}.duckdb"


def hub_node(home: Path, model: str, schema: str = "main") -> Node:
    return duckdb_naming(warehouse_path(home)).node(schema, model)


def published_node(home: Path, table: str, entity: str) -> Node:
    return Node("file", str(table_path(home, table, entity)))
