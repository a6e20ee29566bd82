"""Copies all that cannot be rebuilt into one file, as it stood at one moment.

The store is read in one snapshot, which stops no writer. The files must agree with it, so whoever publishes
waits until they are copied. An erasure waits until the end, since it must not miss a backup in the making.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

import sqlalchemy as sa

from metadata_assets import __version__
from metadata_assets.config.model import HUB
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_artifacts import read_artifacts
from metadata_assets.hub.project import hub_folder
from metadata_assets.keeping import layout, rows
from metadata_assets.keeping.archive import Writer, chunks
from metadata_assets.keeping.layout import Manifest
from metadata_assets.keeping.locks import holding
from metadata_assets.mastering.suppression.entries import folders, list_files, load_list
from metadata_assets.quality.quarantine import LOCK as QUARANTINE_LOCK
from metadata_assets.store.database import ENTITY_LOCK, REVISION, Store, database_url
from metadata_assets.store.files import sync
from metadata_assets.store.schema import entities

_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.tmp|\.DS_Store")


def require_workspace(home: Path) -> None:
    """Opening the store would make one, and a backup of that would look like a backup."""
    store = Store.as_found(home, database_url())
    if not store.found_revision():
        raise InputError(
            f"{store.place}: there is no store to back up. Run this in the workspace's folder, "
            "with its ASSAY_HOME and ASSAY_DATABASE_URL."
        )


def back_up(
    store: Store, path: Path, *, overwrite: bool = False, tell: Callable[[str], None] = lambda _: None
) -> Manifest:
    _check_destination(store.home, path, overwrite=overwrite)
    try:
        with store.explaining("the store cannot be read"), ExitStack() as snapshot:
            snapshot.enter_context(store.lock("erasure"))
            with _new_archive(path) as writer:
                with _standing_still(store, snapshot, tell) as (connection, files):
                    taken_at = datetime.now(UTC)
                    _add_files(writer, store, files)
                tables = {
                    table.name: _add_table(writer, connection, table) for table in rows.tables(connection)
                }
                manifest = Manifest(
                    release=__version__,
                    revision=REVISION,
                    taken_at=taken_at,
                    erasure_folders=list(map(str, folders(store.home))),
                    tables=tables,
                    members=writer.members,
                )
                writer.finish(manifest)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: {error.strerror}. No backup was written. "
            "Check the free space and your rights there."
        ) from None
    return manifest


def _check_destination(home: Path, path: Path, *, overwrite: bool) -> None:
    if path.resolve().is_relative_to(home):
        raise InputError(f"{path}: a backup inside {home} would be lost with it. Give a file elsewhere.")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder. Make it, or give another file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a file. Give a name for the backup, such as assay-backup.zip.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already. Give another name, or add --overwrite.")


@contextmanager
def _new_archive(path: Path) -> Iterator[Writer]:
    # A fixed name, so that the next backup clears away what a killed one left.
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            with ZipFile(stream, "w") as archive:
                yield Writer(archive)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _standing_still(
    store: Store, snapshot: ExitStack, tell: Callable[[str], None]
) -> Iterator[tuple[sa.Connection, list[Path]]]:
    """A view of the store, which lasts as long as `snapshot`, and the files that belong to it."""
    home, has_history = store.home, _warehouse_has_history(store.home)
    kept = (*layout.KEPT, *(layout.WAREHOUSE if has_history else ()))
    locked = {"checkpoints", QUARANTINE_LOCK, *([HUB] if has_history else [])}
    with store.read() as connection:
        locked |= _entity_locks(connection, home)
    while True:
        with holding(store, sorted(locked), tell), ExitStack() as attempt:
            connection = attempt.enter_context(store.read())
            # This first query fixes the snapshot. An entity that is new since has not been stopped.
            needed = _entity_locks(connection, home)
            files = [file for name in kept for file in _files_under(home / name)]
            needed |= _entity_locks(connection, home)
            if needed <= locked:
                snapshot.push(attempt.pop_all())
                yield connection, files
                return
        locked |= needed


def _entity_locks(connection: sa.Connection, home: Path) -> set[str]:
    names = set(connection.scalars(sa.select(entities.c.name)))
    names |= {path.stem for path in (home / "records").glob("*.parquet")}
    return {f"{ENTITY_LOCK}{name}" for name in names}


def _warehouse_has_history(home: Path) -> bool:
    try:
        models = read_artifacts(hub_folder(home).target_path).nodes.values()
    except InputError:
        return True  # It may have, as just after a restore.
    return any(model.resource_type == "snapshot" or model.materialized == "incremental" for model in models)


def _files_under(path: Path) -> Iterator[Path]:
    """Follows links, since a folder may have been moved to a larger disk."""
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _files_under(child)
    elif (path.is_symlink() or path.is_file()) and not _SCRATCH.fullmatch(path.name):
        yield path


def _add_files(writer: Writer, store: Store, files: list[Path]) -> None:
    for path in files:
        name = layout.file_member(path.relative_to(store.home).as_posix())
        if not layout.is_member_name(name):
            raise InputError(f"{str(path)!r}: Assay did not write this, and cannot restore it. Move it away.")
        with path.open("rb") as stream:
            writer.add(name, chunks(stream))
    if listed := load_list(store):
        for name, content in list_files(listed).items():
            writer.add(layout.file_member(f"{layout.ERASURES}/{name}"), [content])


def _add_table(writer: Writer, connection: sa.Connection, table: sa.Table) -> layout.Table:
    count, dumped = 0, rows.dump(connection, table)

    def batches() -> Iterator[bytes]:
        nonlocal count
        for lines in dumped:
            if max(map(len, lines)) > layout.LONGEST_ROW:
                raise ValueError("it is too long for a restore to read")
            count += len(lines)
            yield b"".join(lines)

    try:
        writer.add(layout.table_member(table.name), batches())
    except (ValueError, TypeError):
        raise InputError(
            f"{table.name}: a row after the first {count:,} has a value of the wrong type, or more than "
            f"{layout.LONGEST_ROW:,} bytes. No backup was written. Mend or delete that row."
        ) from None
    finally:
        dumped.close()
    return layout.Table(columns=table.columns.keys(), rows=count)
