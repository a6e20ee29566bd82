"""What one step of mastering leaves for the next. All of it can be rebuilt by running the step again."""

import json
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from metadata_assets.errors import InputError
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class _Stage:
    step: ClassVar[str]

    @classmethod
    def folder(cls, store: Store, entity: str) -> Path:
        return store.home / "work" / entity / cls.step

    def save(self, store: Store, entity: str) -> None:
        folder = self.folder(store, entity)
        scratch = folder.with_suffix(".tmp")
        with store.lock(f"entity-{entity}"):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            for name, value in vars(self).items():
                if isinstance(value, pl.DataFrame):
                    value.write_parquet(scratch / f"{name}.parquet")
                else:
                    (scratch / f"{name}.json").write_text(json.dumps(value))
            shutil.rmtree(folder, ignore_errors=True)
            scratch.rename(folder)

    @classmethod
    def load(cls, store: Store, entity: str) -> Self:
        folder = cls.folder(store, entity)
        values: dict[str, Any] = {}
        with store.lock(f"entity-{entity}"):
            if not folder.is_dir():
                raise InputError(f"{cls.step}/{entity} has not run yet. Run it first, or run everything.")
            for field in fields(cls):
                if field.type is pl.DataFrame:
                    with (folder / f"{field.name}.parquet").open("rb") as stream:
                        values[field.name] = pl.read_parquet(stream)
                else:
                    values[field.name] = json.loads((folder / f"{field.name}.json").read_text())
        return cls(**values)


@dataclass(frozen=True)
class Matched(_Stage):
    step: ClassVar[str] = "match"

    rows_read: dict[str, int]
    """By table."""
    records: pl.DataFrame
    """Every input row, with its `cluster_key` or its `rejected_because`."""
    pairs: pl.DataFrame
    reviews: pl.DataFrame
    warnings: list[str]


@dataclass(frozen=True)
class Candidates(_Stage):
    """Golden records that wait for their checks."""

    step: ClassVar[str] = "candidates"

    rows_read: dict[str, int]
    golden: pl.DataFrame
    crosswalk: pl.DataFrame
    quarantine: pl.DataFrame
    pairs: pl.DataFrame
    reviews: pl.DataFrame
    redirects: dict[str, str | None]
