"""Builds a whole workspace from a backup in a folder that nobody reads, always on SQLite.

All that can go wrong with the backup goes wrong here, and a person who was erased since is gone from it
before any reader, or PostgreSQL's log, could see them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import sqlalchemy as sa

from metadata_assets.config.workspace import Workspace
from metadata_assets.erasure.copies import landed_tables
from metadata_assets.erasure.erase import finish
from metadata_assets.erasure.holds import HeldError
from metadata_assets.erasure.progress import outstanding
from metadata_assets.errors import InputError
from metadata_assets.evidence.notary import try_to_sign
from metadata_assets.evidence.verification import verify_store
from metadata_assets.harvest.own_tables import warehouse_path
from metadata_assets.keeping import layout, rows
from metadata_assets.keeping.archive import Backup
from metadata_assets.mastering.suppression.entries import (
    OUTSIDE_VARIABLE,
    SuppressionList,
    folders,
    list_in,
    save_list,
)
from metadata_assets.store import duck, ledger
from metadata_assets.store.database import Store, prepare_home
from metadata_assets.store.erasure_schema import erasures


@dataclass(frozen=True)
class Staged:
    store: Store
    erased_again: list[str]
    warnings: list[str]


def stage(backup: Backup, folder: Path, home: Path, workspace: Workspace | None) -> Staged:
    """`home` is where it will go. Nothing is written there."""
    prepare_home(folder)
    store = Store.as_found(folder, None)
    _unpack_files(backup, folder)
    with store.explaining("the store cannot be written"):
        _unpack_store(backup, store)
        warnings = [
            f"The ledger in this backup does not verify: {p}" for p in verify_store(store).problems[:1]
        ]
        _drop_views(backup, warehouse_path(folder))
        warnings += _gather_erasures(backup, folder, home)
        erased_again = _erase_again(store, workspace)
    has_key = layout.SIGNING_KEY in backup.manifest.files
    if erased_again and has_key and (warning := try_to_sign(store, datetime.now(UTC))):
        warnings.append(warning)
    if not has_key and (folder / layout.CHECKPOINTS).exists():
        warnings.append("The backup holds no signing key. Set ASSAY_SIGNING_KEY to the file that has it.")
    return Staged(store, erased_again, warnings)


def _unpack_files(backup: Backup, folder: Path) -> None:
    for name in backup.manifest.files:
        path, is_secret = folder / name, name.partition("/")[0] in (*layout.SECRET, layout.ERASURES)
        try:
            path.parent.mkdir(0o700 if is_secret else 0o777, parents=True, exist_ok=True)
            path.touch(0o600 if is_secret else 0o666, exist_ok=False)
        except (FileExistsError, NotADirectoryError):
            raise backup.damaged(f"{name} is in the place of another file") from None
        with path.open("wb") as stream:
            stream.writelines(backup.chunks(layout.file_member(name)))


def _unpack_store(backup: Backup, store: Store) -> None:
    """At the backup's own revision, so that its rows meet the same migrations as a store's would."""
    manifest = backup.manifest
    store.migrate(manifest.revision)
    with store.write() as connection:
        tables = rows.tables(connection)
        if odd := {table.name for table in tables} ^ manifest.tables.keys():
            raise backup.damaged(f"its tables are not those of revision {manifest.revision}: see {min(odd)}")
        for table in tables:
            listed, name = manifest.tables[table.name], layout.table_member(table.name)
            if sorted(listed.columns) != sorted(table.columns.keys()):
                raise backup.damaged(f"{name} has other columns than in revision {manifest.revision}")
            try:
                count = rows.load(connection, table, listed.columns, backup.lines(name))
            except sa.exc.OperationalError:
                raise  # The disk's fault, not the backup's.
            except (ValueError, TypeError, OverflowError, RecursionError, sa.exc.StatementError):
                raise backup.damaged(f"{name} has a row that does not fit its table") from None
            if count != listed.rows:
                raise backup.damaged(f"{name} has {count:,} rows of {listed.rows:,}")
    store.migrate()


def _drop_views(backup: Backup, path: Path) -> None:
    """They read the old home's files. The next run makes them anew."""
    if not path.exists():
        return
    try:
        with duck.connect(path) as connection:
            views = connection.sql("select schema_name, view_name from duckdb_views() where not internal")
            for view in views.fetchall():
                connection.execute(f"drop view {duck.quoted(*view)}")
    except duckdb.Error as error:
        raise InputError(f"{backup.path}: its {path.name} cannot be opened: {error}") from None


def _gather_erasures(backup: Backup, folder: Path, home: Path) -> list[str]:
    """Adds to the backup's suppression list what the new home's and the old home's have heard since."""
    own, warnings = folders(home), []
    gathered = list_in([folder / layout.ERASURES])
    old = [Path(place) for place in backup.manifest.erasure_folders if Path(place) not in own]
    # An old home that is still there, and has no list, has erased nobody.
    is_found = any((place.parent / "locks").is_dir() for place in old if place.name == layout.ERASURES)
    for places in (own, old):
        if not (listed := list_in(places)):
            continue
        if not gathered or listed.key == gathered.key:
            gathered, is_found = _joined(listed, gathered), True
        elif places is own:
            raise InputError(
                f"{_either(own)} holds the suppression list of another workspace. "
                f"Restore into another ASSAY_HOME, or set {OUTSIDE_VARIABLE} to this workspace's list."
            )
    if gathered:
        save_list(folder, gathered)
    if not is_found:
        warnings.append(
            f"There is no suppression list in {_either([own[1], *old[-1:]])}. If anybody was erased after "
            f"{backup.manifest.taken_at:%Y-%m-%d %H:%M} UTC, they are back: "
            f"set {OUTSIDE_VARIABLE} to the list and run `assay erasures finish`."
        )
    return warnings


def _joined(one: SuppressionList, other: SuppressionList | None) -> SuppressionList:
    entries = {entry.id: entry for entry in (*one.entries, *(other.entries if other else ()))}
    return SuppressionList(one.key, list(entries.values()))


def _either(places: Iterable[Path]) -> str:
    return " or ".join(map(str, places))


def _erase_again(store: Store, workspace: Workspace | None) -> list[str]:
    """Those that came after the backup, or were unfinished in it. Returns the ones that are done."""
    if not (due := outstanding(store)):
        return []
    if not workspace and landed_tables(store):
        raise InputError(
            f"The backup holds somebody who was erased since ({due[0]}), and only assay.yaml says which "
            "rows of the sources are theirs. Run this beside that file, or set ASSAY_CONFIG."
        )
    with store.read() as connection:
        known: set[str] = set(connection.scalars(sa.select(erasures.c.id)))
    try:
        finish(store, workspace, actor=ledger.POLICY, only=due)
    except HeldError as refusal:
        # One that was held when the backup was taken brings nobody back.
        if set(outstanding(store)) - known:
            raise InputError(
                f"The backup holds somebody who was erased since. {refusal} "
                "If it was lifted, restore beside today's assay.yaml."
            ) from None
    return sorted(set(due).difference(outstanding(store)))
