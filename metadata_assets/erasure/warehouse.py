"""Takes people out of `hub.duckdb`. It is mended and not deleted, since dbt may keep history there."""

import duckdb
import polars as pl

from metadata_assets.config.model import HUB, PUBLISHED_SOURCES
from metadata_assets.erasure.target import Target
from metadata_assets.errors import InputError
from metadata_assets.harvest.own_tables import warehouse_path
from metadata_assets.mastering.suppression.parquet_copies import readable
from metadata_assets.store import duck

_POSITION = "assay row"


def purge_warehouse(target: Target) -> None:
    path = warehouse_path(target.store.home)
    fresh = path.with_name(f"{HUB}.erasing.duckdb")
    with target.store.lock(HUB):
        if not path.exists():
            return
        for leftover in path.parent.glob(f"{fresh.name}*"):
            leftover.unlink()
        try:
            with duck.connect(path) as connection:
                for schema, name in connection.sql(
                    "select schema_name, table_name from duckdb_tables()"
                ).fetchall():
                    _purge_table(target, connection, schema, name)
                # Deleted rows, and every earlier build, stay in free blocks. A copy has none.
                connection.execute(f"attach {duck.literal(fresh)} as fresh")
                connection.execute(f"copy from database {HUB} to fresh; detach fresh; checkpoint")
        except duckdb.Error as error:
            raise InputError(
                f"{path} cannot be rewritten. Close any program that has it open, then run "
                f"`assay erasures finish`. ({str(error).splitlines()[0]})"
            ) from None
        fresh.replace(path)


def _purge_table(target: Target, connection: duckdb.DuckDBPyConnection, schema: str, name: str) -> None:
    table = duck.quoted(schema, name)
    relation = connection.sql(f"from {table}")
    if "rowid" in map(str.lower, relation.columns):
        return  # It hides DuckDB's own, so no row can be picked safely. The search still reads the table.
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    cells = [f"rowid as {duck.quoted(_POSITION)}", *map(readable, types, types.values())]
    rows = pl.DataFrame(connection.sql(f"select {', '.join(cells)} from {table}").pl())
    positions, rows = rows[_POSITION], rows.drop(_POSITION)
    if rows.is_empty():
        return
    is_theirs = pl.repeat(False, rows.height, eager=True)
    for entity in target.entities:
        # Records of two entities can have one key, so a key counts only where the table is not another's.
        if schema not in PUBLISHED_SOURCES or name == entity:
            is_theirs |= target.has_row(entity, rows)
    changes: dict[int, dict[str, str | None]] = {}
    for edit in target.screen.mentions.edits(rows):
        changes.setdefault(edit.row, {})[edit.column] = edit.text if types[edit.column] == "VARCHAR" else None
    doomed = positions.filter(is_theirs).to_list()
    for row, texts in changes.items():
        if is_theirs[row]:
            continue
        settings = ", ".join(f"{duck.quoted(column)} = ?" for column in texts)
        try:
            connection.execute(
                f"update {table} set {settings} where rowid = ?", [*texts.values(), positions[row]]
            )
        except duckdb.ConstraintException:
            doomed.append(positions[row])
    if doomed:
        connection.execute(f"delete from {table} where rowid in (select unnest(?))", [doomed])
