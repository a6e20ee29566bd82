"""Reads files of lineage cases: SQL beside comment lines that give its expected edges."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from metadata_assets.lineage import Schema

EVERY_DIALECT = (
    "generic, snowflake, bigquery, postgres, redshift, databricks, spark, duckdb, tsql, mysql, oracle, "
    "trino, hive, clickhouse, teradata"
)
DIRECT = ("IDENTITY", "TRANSFORMATION", "AGGREGATION")


class Case(NamedTuple):
    text: str
    dialect: str

    @property
    def sql(self) -> str:
        return re.sub(r"^-- .*$", "", self.text, flags=re.M)

    @property
    def edges(self) -> set[tuple[str, str, str, str]]:
        """Source, target, type and subtype, with the names in lower case."""
        edges = set()
        for target, sources in self.labels(r"(.+?) <-(.*)"):
            for group in filter(None, map(str.split, sources.split(","))):
                subtype = "IDENTITY" if "." in group[0] else group.pop(0).upper()
                kind = "DIRECT" if subtype in DIRECT else "INDIRECT"
                edges.update((source.lower(), target.lower(), kind, subtype) for source in group)
        return edges

    def labels(self, pattern: str) -> list:
        """The pattern's groups, for each comment line that it matches."""
        return re.findall(rf"^-- {pattern}$", self.text, re.M)


def read_schema(folder: Path) -> Schema:
    return Schema(json.loads((folder / "schema.json").read_text()))


def read_cases(folder: Path, *, without_schema: bool = False) -> Iterator[object]:
    """A pytest parameter for each case in each of its dialects."""
    for path in sorted(folder.glob("*.sql")):
        for block in path.read_text().split("-- case: ")[1:]:
            heading, _, text = block.partition("\n")
            title, _, dialects = heading.removesuffix("]").rpartition(" [")
            if without_schema and "-- only with a schema" in text:
                continue
            for dialect in (EVERY_DIALECT if dialects == "all" else dialects).split(", "):
                yield pytest.param(Case(text, dialect), id=f"{path.stem}: {title} ({dialect})")
