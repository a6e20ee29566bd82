"""What one step of mastering leaves for the next. All of it can be rebuilt by running the step again."""

import json
import shutil
from dataclasses import MISSING, dataclass, fields
from dataclasses import field as optional
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError
from metadata_assets.mastering.rekeying import NEW_KEYS
from metadata_assets.store.database import Store

Frames = dict[str, pl.DataFrame]


def _write(frame: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as stream:
        frame.write_parquet(stream, compression="lz4", statistics=False)


def _read(path: Path) -> pl.DataFrame:
    with path.open("rb") as stream:
        return pl.read_parquet(stream)


@dataclass(frozen=True)
class _Stage:
    step: ClassVar[str]

    @classmethod
    def folder(cls, store: Store, entity: str) -> Path:
        return store.home / "work" / entity / cls.step

    def save(self, store: Store, entity: str) -> None:
        folder = self.folder(store, entity)
        scratch = folder.with_suffix(".tmp")
        with store.entity_lock(entity):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            for field in fields(self):
                path, value = scratch / field.name, getattr(self, field.name)
                if field.type is pl.DataFrame:
                    _write(value, path)
                elif field.type is Frames:
                    path.mkdir()
                    for name, frame in value.items():
                        _write(frame, path / name)
                else:
                    path.write_text(json.dumps(value))
            shutil.rmtree(folder, ignore_errors=True)
            scratch.rename(folder)

    @classmethod
    def load(cls, store: Store, entity: str) -> Self:
        folder = cls.folder(store, entity)
        values: dict[str, Any] = {}
        with store.entity_lock(entity):
            if not folder.is_dir():
                raise InputError(f"{cls.step}/{entity} has not run yet. Run it first, or run everything.")
            for field in fields(cls):
                path = folder / field.name
                if not path.exists() and (field.default, field.default_factory) != (MISSING, MISSING):
                    continue  # An earlier release wrote this stage.
                if field.type is pl.DataFrame:
                    values[field.name] = _read(path)
                elif field.type is Frames:
                    values[field.name] = {file.name: _read(file) for file in path.iterdir()}
                else:
                    values[field.name] = json.loads(path.read_text())
        return cls(**values)


@dataclass(frozen=True)
class MatchMemory(_Stage):
    """What lets the next run score only the records that changed."""

    step: ClassVar[str] = "memory"

    model: dict[str, Any]
    frames: Frames


@dataclass(frozen=True)
class Survivors(_Stage):
    """Surviving values of earlier runs, by a digest of each cluster's records."""

    step: ClassVar[str] = "survivors"

    settings: list[Any]
    values: pl.DataFrame


@dataclass(frozen=True)
class Matched(_Stage):
    step: ClassVar[str] = "match"

    rows_read: int
    source_sizes: dict[str, list[int]]
    """For each source that this run covers, its records before, its records now, and those it has kept."""
    records: pl.DataFrame
    """Every input row, with its `cluster_key` or its `rejected_because`."""
    pairs: pl.DataFrame
    reviews: pl.DataFrame
    separated: list[list[str]]
    model: dict[str, Any]
    decisions_version: int
    warnings: list[str]
    new_keys: pl.DataFrame = optional(default_factory=NEW_KEYS.to_frame)
    """The records that are known under another key."""
    idle_decisions: list[str] = optional(default_factory=list)


@dataclass(frozen=True)
class Candidates(_Stage):
    """Golden records that wait for their checks."""

    step: ClassVar[str] = "candidates"

    version: str
    based_on: str | None
    """The version of the entity's ids that these follow from."""
    rows_read: int
    source_sizes: dict[str, list[int]]
    is_shrink_confirmed: bool
    records: pl.DataFrame
    """Every input row, with its `mdm_id` or its `rejected_because`."""
    golden: pl.DataFrame
    pairs: pl.DataFrame
    doubts: pl.DataFrame
    id_changes: Frames
    redirects: dict[str, str | None]
    model: dict[str, Any]
    decisions_version: int
    new_keys: pl.DataFrame = optional(default_factory=NEW_KEYS.to_frame)
    ids_abandoned: int = 0
    idle_decisions: list[str] = optional(default_factory=list)

    @property
    def crosswalk(self) -> pl.DataFrame:
        return self.records.select("source", "source_id", "mdm_id")

    @property
    def quarantine(self) -> pl.DataFrame:
        rejected = self.records.filter(pl.col("mdm_id").is_null())
        return rejected.select(
            "source", "source_id", pl.col("rejected_because").alias("reason"), *fields_among(rejected.columns)
        )
