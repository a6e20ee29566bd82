"""The tables whose rows Assay can reach, and a read-only connection to each."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.model import HUB, PUBLISHED_SOURCES
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.duckdb_file import duckdb_naming
from metadata_assets.harvest.own_tables import published_node, warehouse_path
from metadata_assets.harvest.sources import about_source, existing_path, source_type, source_url, table_reader
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.quality.databases.base import Database
from metadata_assets.quality.databases.duck import DuckDb, Files
from metadata_assets.quality.databases.postgres import Postgres
from metadata_assets.quality.databases.sqlite import Sqlite
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class Place:
    node: Node
    source: str = field(compare=False)
    """One of assay.yaml, or hub, golden or crosswalk."""
    dataset: Dataset = field(compare=False)
    neighbours: Mapping[Node, Dataset] = field(compare=False, repr=False)
    """Every table of its source."""

    @property
    def label(self) -> str:
        return self.dataset.label


def all_places(graph: Graph, workspace: Workspace) -> dict[Node, Place]:
    config = workspace.config
    tables = {name: graph.harvested(name) for name in config.sources if source_type(workspace, name) != "dbt"}
    for kind in PUBLISHED_SOURCES:
        nodes = (published_node(workspace.home, kind, name) for name in config.entities)
        tables[kind] = {node: graph.dataset(node) for node in nodes if graph.exists(node)}
    namespace = duckdb_naming(warehouse_path(workspace.home)).namespace
    tables[HUB] = {
        node: replace(graph.dataset(node), location=tuple(node.name.split(".", 2)[1:]))
        for node in graph.history.nodes()
        if node.namespace == namespace and graph.exists(node) and graph.dataset(node).kind != "ephemeral"
    }
    canonical = graph.identity.canonical
    return {
        canonical(node): Place(canonical(node), source, dataset, found)
        for source, found in reversed(tables.items())
        for node, dataset in found.items()
    }


@contextmanager
def opened(workspace: Workspace, store: Store, place: Place) -> Iterator[Database]:
    (scratch := store.home / "work" / "quality").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(store.lock(HUB) if place.source == HUB else store.source_lock(place.source))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
        if place.source in workspace.config.sources:
            with about_source(workspace, place.source):
                database = _of_source(workspace, place.source, folder)
        elif place.source == HUB:
            database = _attached(workspace, warehouse_path(workspace.home), folder)
        else:
            database = _published(workspace, store, folder)
        yield stack.enter_context(closing(database))


def _of_source(workspace: Workspace, name: str, folder: Path) -> Database:
    source, timeout = workspace.config.sources[name], workspace.config.quality.timeout_seconds
    url = source_url(source.url) if source.url else None
    kind = url.get_backend_name() if url else source_type(workspace, name)
    if url and kind == "postgresql":
        return Postgres(url, timeout)
    if kind in ("sqlite", "duckdb"):
        path = existing_path(workspace, (url.database if url else source.path) or ".")
        return Sqlite(path, timeout) if kind == "sqlite" else _attached(workspace, path, folder)
    reader, root = table_reader(workspace, name), workspace.resolve(source.path or ".")

    def as_parquet(table: Dataset) -> Path:
        if table.kind == "parquet" and (path := root / table.location[0]).is_file():
            return path
        with about_source(workspace, name):
            reader.land(table, path := folder / f"{uuid.uuid4().hex}.parquet")
        return path

    files = Files(folder, timeout, as_parquet)
    if source.path:
        files.allow(root if root.is_dir() else root.parent)
    return files


def _attached(workspace: Workspace, path: Path, folder: Path) -> DuckDb:
    database = DuckDb(folder, workspace.config.quality.timeout_seconds)
    database.attach(path)
    return database


def _published(workspace: Workspace, store: Store, folder: Path) -> Files:
    def as_parquet(table: Dataset) -> Path:
        kind, _, entity = table.label.partition(".")
        if not (publication := latest_publication(store, entity)):
            raise InputError(f"{table.label} has not been published. Run `assay run`.")
        with (path := folder / f"{entity}.parquet").open("wb") as stream:
            publication.read(kind).write_parquet(stream)
        return path

    return Files(folder, workspace.config.quality.timeout_seconds, as_parquet)
