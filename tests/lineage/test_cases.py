"""Runs the files in cases/: SQL beside its expected edges. The cases are model-labelled.

-- case: a title [dialect, dialect]
select ...
-- name <- t.a, transformation t.b t.c, conditional t.d      one line an output, in order; identity by default
-- (rows) <- join t.id u.id, filter t.e
-- gap: part of its reason
-- only with a schema                                        when the same text reads otherwise without one
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from metadata_assets.lineage import Schema, trace_sql

FOLDER = Path(__file__).parent / "cases"
SCHEMA = Schema(json.loads((FOLDER / "schema.json").read_text()))
EVERY_DIALECT = (
    "generic, snowflake, bigquery, postgres, redshift, databricks, spark, duckdb, tsql, mysql, oracle, "
    "trino, hive, clickhouse, teradata"
)
DIRECT = ("IDENTITY", "TRANSFORMATION", "AGGREGATION")


class Case(NamedTuple):
    sql: str
    dialect: str
    columns: list
    edges: set
    gaps: list
    holds_without_schema: bool


def expected_edges(column, sources):
    for group in filter(None, map(str.split, sources.split(","))):
        subtype = "IDENTITY" if "." in group[0] else group.pop(0).upper()
        for source in group:
            yield source.lower(), column, "DIRECT" if subtype in DIRECT else "INDIRECT", subtype


def read_cases():
    for path in sorted(FOLDER.glob("*.sql")):
        for block in path.read_text().split("-- case: ")[1:]:
            title, dialects, body = re.fullmatch(r"(.*?) \[(.*?)\]\n(.*)", block, re.S).groups()
            columns, edges = [], set()
            for name, sources in re.findall(r"^-- (.+?) <-(.*)$", body, re.M):
                column = None if name == "(rows)" else name.lower()
                columns += [column] if column else []
                edges.update(expected_edges(column, sources))
            gaps = re.findall(r"^-- gap: (.*)$", body, re.M)
            sql = re.sub(r"^-- .*$", "", body, flags=re.M)
            for dialect in (EVERY_DIALECT if dialects == "all" else dialects).split(", "):
                case = Case(sql, dialect, columns, edges, gaps, "-- only with a schema" not in body)
                yield pytest.param(case, id=f"{path.stem}: {title} ({dialect})")


def edges_of(lineage):
    return {
        (
            f"{edge.source_table}.{edge.source_column}".lower(),
            edge.target_column and edge.target_column.lower(),
            edge.type,
            edge.subtype,
        )
        for edge in lineage.edges
    }


CASES = list(read_cases())


@pytest.mark.parametrize("case", CASES)
def test_with_a_schema(case):
    lineage = trace_sql(case.sql, dialect=case.dialect, schema=SCHEMA)

    reasons = [gap.reason for gap in lineage.gaps]
    assert len(reasons) == len(case.gaps), reasons
    for reason, expected in zip(reasons, case.gaps, strict=True):
        assert expected in reason
    assert edges_of(lineage) == case.edges
    assert [name.lower() for names in lineage.tables.values() for name in names] == case.columns


@pytest.mark.parametrize("case", [case for case in CASES if case.values[0].holds_without_schema])
def test_without_a_schema_edges_are_the_same_or_there_is_a_gap(case):
    lineage = trace_sql(case.sql, dialect=case.dialect)

    if lineage.gaps:
        assert edges_of(lineage) <= case.edges
    else:
        assert edges_of(lineage) == case.edges
