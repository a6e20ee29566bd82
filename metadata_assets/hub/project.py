"""The hub's dbt project: the workspace's `dbt_project/`, plus the files that follow from assay.yaml.

The two are joined in the home folder, so nothing generated lands among the user's files.
"""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from metadata_assets.config.model import HUB, PUBLISHED_SOURCES
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_process import DbtFolder, project_files
from metadata_assets.harvest.own_tables import warehouse_path
from metadata_assets.hub.source_views import SourceView, mapping_tables, past_jinja, source_views
from metadata_assets.hub.starter import starter_project
from metadata_assets.hub.tables import SourceTable
from metadata_assets.store.database import Store

_SOURCE_CALL = re.compile(r"""\bsource\(\s*['"](\w+)['"]\s*,\s*(['"])(.+?)\2\s*\)""")
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_COMMENT = re.compile(r"\{#.*?#\}|^\s*#.*?$", re.DOTALL | re.MULTILINE)


def schema_of(source: str) -> str:
    return f"source_{source}"


@dataclass(frozen=True)
class HubProject:
    folder: DbtFolder
    manifest: dict[str, Any]
    tables: dict[tuple[str, str], SourceTable]
    """By the two names in `source(…)`."""


def hub_folder(home: Path) -> DbtFolder:
    work_dir = home / "dbt" / HUB
    return DbtFolder(work_dir / "project", work_dir / "project", work_dir)


def hub_project(workspace: Workspace, store: Store) -> HubProject | None:
    """`None` when the hub has nothing to read."""
    own = workspace.root / "dbt_project"
    files = project_files(own if (own / "dbt_project.yml").is_file() else starter_project())
    views = source_views(workspace)
    tables = {(view.table.source, view.table.slug): view.table for view in views}
    for _, _, listed in mapping_tables(workspace):
        listing = SourceTable.parse(listed.table)
        tables[listing.source, listing.slug] = listing
    for name, content in files.items():
        text = "" if name.endswith(".csv") else _COMMENT.sub("", content.decode(errors="replace"))
        if name.endswith(".sql"):
            text = " ".join(_JINJA.findall(text))
        for source, _, table in _SOURCE_CALL.findall(text):
            if source in workspace.config.sources:
                tables.setdefault((source, table), SourceTable.parse(f"{source}.{table}"))
    if not tables:
        return None

    files |= {name: text.encode() for name, text in _generated(workspace, views, tables).items()}
    folder = hub_folder(store.home)
    fingerprint = folder.fingerprint(files)
    if not (manifest := folder.saved_manifest(fingerprint)):
        with store.lock(HUB):
            manifest = folder.saved_manifest(fingerprint) or _write_and_parse(folder, files, fingerprint, own)
    return HubProject(folder, manifest, tables)


def _write_and_parse(
    folder: DbtFolder, files: dict[str, bytes], fingerprint: str, own: Path
) -> dict[str, Any]:
    folder.forget_manifest()
    shutil.rmtree(folder.project_dir, ignore_errors=True)
    for name, content in files.items():
        (folder.project_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (folder.project_dir / name).write_bytes(content)
    try:
        return folder.parse(fingerprint)
    except InputError as error:
        raise InputError(f"{own}: {error}") from None


def _generated(
    workspace: Workspace, views: list[SourceView], tables: dict[tuple[str, str], SourceTable]
) -> dict[str, str]:
    entities = list(workspace.config.entities)
    sources: list[dict[str, object]] = [
        {"name": name, "tables": [{"name": entity} for entity in entities]} for name in PUBLISHED_SOURCES
    ]
    for source in sorted({source for source, _ in tables}):
        named = [
            {"name": name, "identifier": table.slug} for (of, name), table in tables.items() if of == source
        ]
        sources.append({"name": source, "schema": schema_of(source), "tables": named})
    generated = [view for view in views if not view.is_replaced]
    models = [_view_properties(workspace, view) for view in generated]
    output = {
        "type": "duckdb",
        "path": past_jinja(str(warehouse_path(workspace.home))),
        "threads": 2,
        "config_options": {"autoinstall_known_extensions": False},
    }
    return {
        "profiles.yml": yaml.safe_dump({HUB: {"target": HUB, "outputs": {HUB: output}}}),
        "macros/assay_entities.sql": (
            f"{{% macro assay_entities() %}}{{{{ return({json.dumps(entities)}) }}}}{{% endmacro %}}"
        ),
        "models/source_views/assay.yml": yaml.safe_dump({"sources": sources, "models": models}),
        **{f"models/source_views/{view.name}.sql": view.sql() for view in generated},
    }


def _view_properties(workspace: Workspace, view: SourceView) -> dict[str, object]:
    mapping = view.mapping
    # Only a warning: matching sets such a record aside with a reason.
    has_id = {"not_null": {"name": f"{view.name}_has_ids", "config": {"severity": "warn"}}}
    columns: list[dict[str, Any]] = [
        {"name": "source", "description": "Where the record comes from."},
        *(
            {"name": name, "description": past_jinja(f"From {column}.")}
            | ({"data_tests": [has_id]} if name == "source_id" else {})
            for name, column in mapping.renames.items()
            if name != "source"
        ),
    ]
    owner = workspace.config.entities[view.entity].owner
    return {
        "name": view.name,
        "description": past_jinja(
            f"One row is a {view.entity} record of {view.table}, under the hub's names."
        ),
        "config": {"meta": {"owner": past_jinja(owner)} if owner else {}},
        "columns": columns,
    }
