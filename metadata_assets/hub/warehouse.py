"""`hub.duckdb`, where dbt builds. Only the holder of the hub lock opens it."""

from collections.abc import Collection, Iterable

import duckdb
import polars as pl

from metadata_assets.catalog.facts import Column, Node
from metadata_assets.config.model import HUB, PUBLISHED_SOURCES, MappingTable
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.own_tables import hub_node, warehouse_path
from metadata_assets.hub.project import schema_of
from metadata_assets.hub.source_views import source_views
from metadata_assets.hub.tables import SourceTable
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.store import duck
from metadata_assets.store.database import Store


def _connect(store: Store) -> duckdb.DuckDBPyConnection:
    path = warehouse_path(store.home)
    try:
        return duck.connect(path)
    except duckdb.IOException as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be opened. Close any program that has it open. ({reason})") from None


def load_inputs(store: Store, tables: Iterable[SourceTable], entities: Iterable[str]) -> None:
    """Gives dbt its sources: a view of each landed table, and each entity as last published."""
    with store.lock(HUB), _connect(store) as connection:
        for table in tables:
            if (path := table.copy_path(store.home)).exists():
                schema = schema_of(table.source)
                connection.execute(f"create schema if not exists {duck.quoted(schema)}")
                connection.execute(
                    f"create or replace view {duck.quoted(schema, table.slug)} as from {duck.parquet(path)}"
                )
        for publication in filter(None, (latest_publication(store, entity) for entity in entities)):
            for schema in PUBLISHED_SOURCES:
                connection.execute(f"create schema if not exists {schema}")
                connection.register("published", publication.read(schema))
                connection.execute(
                    f"create or replace table {duck.quoted(schema, publication.entity)} as from published"
                )


def freeze_views(store: Store, models: Collection[Node]) -> None:
    """Turns those that are views into tables of their present rows, until dbt builds them again."""
    with store.lock(HUB), _connect(store) as connection:
        views = connection.sql("select schema_name, view_name from duckdb_views() where not internal")
        for schema, name in views.fetchall():
            if hub_node(store.home, name, schema) not in models:
                continue
            view, frozen = duck.quoted(schema, name), duck.quoted(schema, f"{name}__frozen")
            try:
                connection.execute(f"create or replace table {frozen} as from {view}")
            except (duckdb.BinderException, duckdb.CatalogException, duckdb.ConversionException):
                continue  # It cannot be read as it is, so it has no rows to keep.
            connection.execute(
                f"begin; drop view {view}; alter table {frozen} rename to {duck.quoted(name)}; commit"
            )


def describe(
    store: Store, relations: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], tuple[list[Column], int]]:
    """The columns and number of rows of each schema and table that can be read."""
    described = {}
    with store.lock(HUB), _connect(store) as connection:
        for relation in relations:
            try:
                rows = connection.sql(f"from {duck.quoted(*relation)}")
                [(count,)] = rows.count("*").fetchall()
            except duckdb.Error:
                continue  # Not built yet, or a view over something that has changed.
            columns = [Column(name, str(kind)) for name, kind in zip(rows.columns, rows.types, strict=True)]
            described[relation] = (columns, count)
    return described


def read_entity(workspace: Workspace, store: Store, entity: str) -> list[InputTable]:
    """The rows of each of the entity's source views, as text."""
    tables = []
    with store.lock(HUB), _connect(store) as connection:
        for view in source_views(workspace):
            if view.entity != entity:
                continue
            try:
                rows = connection.sql(f"from {duck.quoted(view.name)}")
                wanted = dict.fromkeys(["source", "source_id", *view.mapping.renames])
                present = [name for name in wanted if name in map(str.lower, rows.columns)]
                if absent := [name for name in view.mapping.renames if name not in (*present, "source")]:
                    raise InputError(f"The dbt model {view.name} lacks {', '.join(absent)}. Add it there.")
                tables.append(InputTable(str(view.table), _as_text(rows, present), view.mapping))
            except duckdb.Error as error:
                reason = str(error).splitlines()[0]
                raise InputError(f"hub/{view.name} cannot be read. Build it first. ({reason})") from None
    return tables


def read_mapping_table(store: Store, listed: MappingTable) -> pl.DataFrame:
    table = SourceTable.parse(listed.table)
    if not (path := table.copy_path(store.home)).exists():
        raise InputError(f"The hub has no copy of {table} yet. Run its asset first, or run everything.")
    with duck.connect() as connection:
        return _as_text(connection.sql(f"from {duck.parquet(path)}"), listed.columns)


def _as_text(rows: duckdb.DuckDBPyRelation, columns: Iterable[str]) -> pl.DataFrame:
    casts = [f"{duck.quoted(name)}::varchar as {duck.quoted(name)}" for name in columns]
    return pl.DataFrame(rows.select(", ".join(casts)).pl())
