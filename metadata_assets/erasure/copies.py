"""Takes people out of Assay's plain files: saved records, steps in between, landed tables and exports."""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.model import HUB
from metadata_assets.erasure.target import Target
from metadata_assets.hub.tables import SourceTable
from metadata_assets.mastering import export
from metadata_assets.mastering.entities import amend_saved_records, saved_records
from metadata_assets.mastering.suppression.parquet_copies import screen_copy
from metadata_assets.mastering.suppression.screening import edited
from metadata_assets.store.database import SOURCE_LOCK, Store
from metadata_assets.store.files import SCRATCH_PATTERN, replacing
from metadata_assets.store.schema import landings

_SCANS = "quality"


def purge_records(target: Target, entity: str, kind: str) -> None:
    """Call this under the entity's lock."""
    if (saved := saved_records(target.store, entity)) is not None:
        records = saved.collect()
        kept = target.screen.without_mentions(records.filter(~target.has_record(kind, records)))
        if not kept.equals(records):
            amend_saved_records(target.store, entity, kept)


def purge_work(store: Store) -> None:
    """All of it is rebuilt by the next run, and much of it is cleaned beyond what a search would know."""
    work = store.home / "work"
    scans = list((work / _SCANS).glob("*/"))
    for folder in sorted(set(work.glob("*/")) - {work / _SCANS}):
        with store.entity_lock(folder.name):
            shutil.rmtree(folder)
    # A scan holds its source's lock and clears up after itself. What outlasts every lock was left by a kill.
    for name in (HUB, *(path.stem for path in (store.home / "locks").glob(f"{SOURCE_LOCK}*.lock"))):
        with store.lock(name):
            pass
    for folder in scans:
        shutil.rmtree(folder, ignore_errors=True)


def remove_scratch(folder: Path) -> None:
    """What killed writers left. Call this under the lock that writers of the folder take."""
    for path in folder.glob(SCRATCH_PATTERN):
        path.unlink(missing_ok=True)


def remove_record_scratch(store: Store, entities: Iterable[str]) -> None:
    with ExitStack() as locks:
        for entity in sorted(entities):
            locks.enter_context(store.entity_lock(entity))
        remove_scratch(store.home / "records")


def landed_tables(store: Store) -> dict[Path, SourceTable]:
    with store.read() as connection:
        tables = map(SourceTable.parse, connection.scalars(sa.select(landings.c.table_name)))
        return {table.copy_path(store.home): table for table in tables}


def purge_landed(target: Target) -> None:
    store = target.store
    for folder in sorted((store.home / "landed").glob("*/")):
        with store.source_lock(folder.name):
            tables = landed_tables(store)
            for path in sorted(folder.iterdir()):
                if path.is_dir():
                    shutil.rmtree(path)
                elif path in tables:
                    screen_copy(target.screen, target.config, str(tables[path]), path)
                else:
                    path.unlink()  # Left by a killed run. The next one lands it anew.


def purge_exports(target: Target) -> None:
    """A file that is no longer as Assay wrote it is left for the search to judge."""
    for path, entity in export.written_files(target.store).items():
        try:
            remove_scratch(path.parent)
            _purge_export(target, entity, path)
        except (OSError, ValueError, pl.exceptions.PolarsError):
            continue


def _purge_export(target: Target, entity: str, path: Path) -> None:
    if path.name == "retired.csv":
        return
    with path.open("rb") as stream:
        rows = pl.read_csv(stream, infer_schema=False)
    is_theirs = target.has_row(entity, pl.DataFrame([export.unescaped(column) for column in rows]))
    edits = target.screen.mentions.edits(rows)
    if is_theirs.any() or edits:
        with replacing(path) as scratch, scratch.open("wb") as stream:
            pl.DataFrame([edited(column, edits) for column in rows]).filter(~is_theirs).write_csv(stream)
