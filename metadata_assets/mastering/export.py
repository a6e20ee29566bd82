"""Writes the CSV files of `assay resolve`, which people will open in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from metadata_assets.errors import InputError
from metadata_assets.store.database import Store
from metadata_assets.store.erasure_schema import exports
from metadata_assets.store.files import replacing

FILES = ("crosswalk.csv", "golden.csv", "review.csv", "rejected.csv", "retired.csv")
_FORMULA_START = r"[=+\-@\t\r]"
_FORMULA = f"^{_FORMULA_START}"
# Digits and punctuation can call no function and name no cell.
_NUMBER_OR_PHONE = r"^[+\-][\d\s().,/\-]*\d[)]?(?:[eE][+\-]?\d+|(?i: ?(?:x|ext\.?) ?)\d+)?(?i: \([a-z ]+\))?$"


def is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER_OR_PHONE)


def as_plain_text(rows: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe keeps a cell from running as a formula."""
    risky = [
        column.name for column in rows if column.dtype == pl.String and column.str.contains(_FORMULA).any()
    ]
    return rows.with_columns(
        pl.when(is_formula(pl.col(name))).then("'" + pl.col(name)).otherwise(name).alias(name)
        for name in risky
    )


def unescaped(column: pl.Series) -> pl.Series:
    """Without the apostrophes of `as_plain_text`."""
    return column.str.replace(f"^'({_FORMULA_START})", "$1")


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / ".assay-probe") as scratch:
            scratch.touch()
        (folder / ".assay-probe").unlink()
    except OSError as error:
        raise InputError(
            f"--out {folder}: cannot be written: {error.strerror}. Give another folder."
        ) from None


def remember_folder(store: Store, folder: Path, entity: str) -> None:
    """So that an erasure can find the files again."""
    with store.write() as connection:
        connection.execute(exports.delete().filter_by(folder=str(folder.resolve())))
        connection.execute(exports.insert().values(folder=str(folder.resolve()), entity=entity))


def written_files(store: Store) -> dict[Path, str]:
    """Those that are still where they were written, each with its entity."""
    with store.read() as connection:
        folders = connection.execute(sa.select(exports).order_by(exports.c.folder)).all()
    return {
        path: row.entity for row in folders for name in FILES if (path := Path(row.folder, name)).is_file()
    }


def write_files(folder: Path, files: Mapping[str, pl.DataFrame]) -> None:
    for name, rows in files.items():
        try:
            with replacing(folder / name) as scratch, scratch.open("wb") as stream:
                rows.write_csv(stream, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        except OSError as error:
            raise InputError(
                f"{folder / name}: cannot be written: {error}. Close it, and run again."
            ) from None
