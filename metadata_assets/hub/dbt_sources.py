"""A user's dbt project as a source, and which of its tables other sources hold."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.names import matching_tables
from metadata_assets.config.model import EntityTable
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.harvest.dbt import DbtFacts
from metadata_assets.harvest.dbt_artifacts import read_artifacts
from metadata_assets.harvest.dbt_process import DbtFolder
from metadata_assets.harvest.reader import file_stamp
from metadata_assets.harvest.sources import about_source, database_name, existing_path, source_type
from metadata_assets.hub.tables import SourceTable
from metadata_assets.lineage.dbt import parse_project
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing


class DbtSource:
    def __init__(self, workspace: Workspace, store: Store, name: str) -> None:
        self.name = name
        self._workspace, self._store = workspace, store
        self._settings = workspace.config.sources[name]
        others = [other for other in workspace.config.sources if source_type(workspace, other) != "dbt"]
        self._databases = {other: database_name(workspace, other) for other in others}

    @property
    def is_runnable(self) -> bool:
        return self._settings.project_dir is not None

    def folder(self) -> DbtFolder:
        project = existing_path(self._workspace, self._settings.project_dir or ".")
        if not (project / "dbt_project.yml").is_file():
            raise InputError(
                f"{project} has no dbt_project.yml. Point project_dir at the folder that has one."
            )
        if self._settings.profiles_dir:
            profiles = existing_path(self._workspace, self._settings.profiles_dir)
        else:
            profiles = project if (project / "profiles.yml").is_file() else Path.home() / ".dbt"
        return DbtFolder(project, profiles, self._store.home / "dbt" / self.name, self._settings.target)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keeps Assay's own readers away from the DuckDB files that dbt may write."""
        with ExitStack() as locks:
            locks.enter_context(self._store.source_lock(self.name))
            for other in sorted(self._databases):
                if source_type(self._workspace, other) == "duckdb":
                    locks.enter_context(self._store.source_lock(other))
            yield

    def manifest(self) -> dict[str, Any]:
        folder = self.folder()
        fingerprint = folder.fingerprint()
        if manifest := folder.saved_manifest(fingerprint):
            return manifest
        with self._store.source_lock(self.name):
            return folder.saved_manifest(fingerprint) or folder.parse(fingerprint)

    def fingerprint(self) -> str:
        if self.is_runnable:
            return self.folder().fingerprint()
        folder = self._artifacts()
        return file_stamp(*sorted([*folder.glob("*.json*"), *folder.glob("target/*.json*")]))

    def compile(self) -> None:
        """Lineage needs compiled SQL. It is kept apart, since a partial build overwrites dbt's own copy."""
        if self.is_runnable:
            folder = self.folder()
            with self.running(), replacing(self._artifacts() / "manifest.json") as scratch:
                folder.run("compile")
                scratch.write_bytes((folder.target_path / "manifest.json").read_bytes())

    def _artifacts(self) -> Path:
        if self.is_runnable:
            return self._store.home / "dbt" / self.name / "compiled"
        path = existing_path(self._workspace, self._settings.path or ".")
        return path if path.is_dir() else path.parent

    def holder(self, database: str | None, dbt_source: str | None) -> str | None:
        """The source in assay.yaml that holds a dbt node's table."""
        named = [
            name for name, own in self._databases.items() if own and own.lower() == (database or "").lower()
        ]
        if len(named) == 1 and not self._settings.warehouse:
            return named[0]
        if dbt_source in self._databases:
            return dbt_source
        return self._settings.warehouse

    def tables_read(self, manifest: Mapping[str, Any]) -> set[SourceTable]:
        read = [node for name, node in manifest["sources"].items() if manifest["child_map"][name]]
        return set(filter(None, map(self.source_table, read)))

    def source_table(self, node: Mapping[str, Any]) -> SourceTable | None:
        """The table behind a `sources` entry of the manifest."""
        holder = self.holder(node["database"], node["source_name"])
        return self._table(holder, node["schema"], node["identifier"]) if holder else None

    def model_table(self, name: str) -> tuple[SourceTable, str] | None:
        """The warehouse table of the model, seed or snapshot so named, and its unique id."""
        project = (
            parse_project(self.manifest(), None) if self.is_runnable else read_artifacts(self._artifacts())
        )
        stored = {
            node.unique_id.split(".", 2)[2].casefold(): node
            for node in project.nodes.values()
            if node.resource_type != "source" and node.materialized != "ephemeral"
        }
        if (node := stored.get(name.casefold())) is None:
            raise InputError(f'it has no model "{name}". {did_you_mean(name, stored)}')
        holder = self.holder(node.database, None)
        return (self._table(holder, node.schema, node.identifier), node.unique_id) if holder else None

    def _has_schemas(self, holder: str) -> bool:
        return source_type(self._workspace, holder) not in ("files", "sqlite")

    def _table(self, holder: str, schema: str | None, identifier: str) -> SourceTable:
        return SourceTable.parse(
            ".".join(filter(None, (holder, schema if self._has_schemas(holder) else None, identifier)))
        )

    def _tables_of(
        self, tables: Mapping[Node, Dataset], holder: str, schema: str | None, identifier: str
    ) -> list[Node]:
        """dbt never leaves the schema out, so its unbuilt `main.orders` is not `raw.orders`."""
        found = matching_tables(tables, str(self._table(holder, schema, identifier)))
        if not schema or not self._has_schemas(holder):
            return found
        meant = {schema.casefold(), "main", "public"}
        return [node for node in found if meant.issuperset(map(str.casefold, tables[node].location[-2:-1]))]

    def facts(self) -> DbtFacts:
        project = read_artifacts(self._artifacts())
        harvests: dict[str, dict[Node, Dataset]] = {}
        known: dict[str, tuple[Node, Dataset]] = {}
        unbuilt: dict[str, Node] = {}
        for unique_id, node in project.nodes.items():
            dbt_source = unique_id.split(".")[2] if node.resource_type == "source" else None
            if node.materialized == "ephemeral" or not (holder := self.holder(node.database, dbt_source)):
                continue
            if holder not in harvests:
                with self._store.read() as connection:
                    harvests[holder] = Graph(connection).harvested(holder)
            found = self._tables_of(harvests[holder], holder, node.schema, node.identifier)
            if len(found) == 1:
                known[unique_id] = (found[0], harvests[holder][found[0]])
            elif harvests[holder]:
                name = ".".join(filter(None, (node.database, node.schema, node.identifier)))
                unbuilt[unique_id] = Node(next(iter(harvests[holder])).namespace, name)
        return DbtFacts(self.name, project, f"dbt://{self.name}", known, unbuilt)


def with_models_as_tables(
    workspace: Workspace, store: Store
) -> tuple[Workspace, dict[SourceTable, tuple[str, str]]]:
    """Points each entity table that names a dbt model at the warehouse table that holds its rows.

    Also returns, for those tables, the dbt source and the model's unique id.
    """
    built_by: dict[SourceTable, tuple[str, str]] = {}

    def held(mapping: EntityTable) -> EntityTable:
        source, _, name = mapping.table.partition(".")
        if source_type(workspace, source) != "dbt":
            return mapping
        with about_source(workspace, source):
            if not (found := DbtSource(workspace, store, source).model_table(name)):
                raise InputError(
                    "dbt holds no rows. Add its database as a source, and name it under `warehouse`."
                )
        built_by[found[0]] = (source, found[1])
        return mapping.model_copy(update={"table": str(found[0])})

    entities = {
        name: entity.model_copy(update={"tables": tuple(map(held, entity.tables))})
        for name, entity in workspace.config.entities.items()
    }
    return replace(workspace, config=workspace.config.model_copy(update={"entities": entities})), built_by
