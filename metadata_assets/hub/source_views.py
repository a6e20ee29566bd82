"""The dbt views that rename a domain table's columns to the hub's names."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from metadata_assets.catalog.facts import Dataset
from metadata_assets.catalog.names import find_column
from metadata_assets.config.document import Place
from metadata_assets.config.model import EntityTable, MappingTable
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.tables import SourceTable
from metadata_assets.store.duck import literal, quoted


def past_jinja(text: str) -> str:
    """Text that comes out of dbt's templating as it went in."""
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if re.search(r"[{}]", text) else text


@dataclass(frozen=True)
class SourceView:
    entity: str
    index: int
    mapping: EntityTable
    is_replaced: bool
    """The workspace has its own model of this name."""

    @property
    def table(self) -> SourceTable:
        return SourceTable.parse(self.mapping.table)

    @property
    def name(self) -> str:
        return _view_name(self.entity, self.table)

    def sql(self) -> str:
        def text(column: str) -> str:
            return f"cast(domain.{past_jinja(quoted(column))} as varchar)"

        mapping = self.mapping
        columns = [f"{text(column)} as {quoted(name)}" for name, column in mapping.renames.items()]
        if not mapping.source:
            columns.insert(0, f"{past_jinja(literal(str(self.table)))} as source")
        return (
            "{{ config(materialized='view') }}\n\nselect\n    "
            + ",\n    ".join(columns)
            + f"\nfrom {{{{ source('{self.table.source}', '{self.table.slug}') }}}} as domain\n"
        )


def _view_name(entity: str, table: SourceTable) -> str:
    return f"{entity}__{table.source}__{table.slug}"


def source_views(workspace: Workspace) -> list[SourceView]:
    own_models = {path.stem for path in (workspace.root / "dbt_project" / "models").glob("**/*.sql")}
    return [
        SourceView(name, index, mapping, _view_name(name, SourceTable.parse(mapping.table)) in own_models)
        for name, entity in workspace.config.entities.items()
        for index, mapping in enumerate(entity.tables)
    ]


def mapping_tables(workspace: Workspace) -> list[tuple[str, int, MappingTable]]:
    entities = workspace.config.entities.items()
    return [
        (name, index, listed)
        for name, entity in entities
        for index, listed in enumerate(entity.mapping_tables)
    ]


def require_mapped_columns(workspace: Workspace, table: SourceTable, dataset: Dataset) -> None:
    mistakes = []
    for column, place in _columns_named(workspace, table):
        try:
            find_column(dataset, column)
        except InputError as error:
            mistakes.append(f"{workspace.document.where(*place)}: {error}")
    if mistakes:
        raise InputError("\n".join(mistakes))


def _columns_named(workspace: Workspace, table: SourceTable) -> Iterator[tuple[str, Place]]:
    """Those that an entity reads from the table, each with its place in assay.yaml."""
    for view in source_views(workspace):
        if view.table == table and not view.is_replaced:
            for column in view.mapping.columns_read:
                setting = view.mapping.setting_of(column)
                yield column, ("entities", view.entity, "tables", view.index, *setting)
    for entity, index, listed in mapping_tables(workspace):
        if SourceTable.parse(listed.table) == table:
            for column in listed.columns:
                yield column, ("entities", entity, "mapping_tables", index, "columns", column)


def where_named(workspace: Workspace, table: SourceTable) -> str:
    """The place to look when a table cannot be found."""
    for view in source_views(workspace):
        if view.table == table:
            return workspace.document.where("entities", view.entity, "tables", view.index, "table")
    for entity, index, listed in mapping_tables(workspace):
        if SourceTable.parse(listed.table) == table:
            return workspace.document.where("entities", entity, "mapping_tables", index, "table")
    for name, rule in workspace.config.quality.rules.items():
        if rule.table and SourceTable.parse(rule.table) == table:
            return workspace.document.where("quality", "rules", name, "table")
    return f"a dbt source of {table.source}"
