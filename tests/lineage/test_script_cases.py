"""Runs the files in cases/scripts/: scripts beside their expected edges. The cases are model-labelled.

-- case: a title [dialect, dialect]
insert into o ...
-- o.k <- t.a, transformation t.b t.c       one line a written column; identity by default
-- o (rows) <- join t.id u.id, filter t.e
-- gap in o: part of its reason
-- columns of o: k m n
-- only with a schema                       when the same text reads otherwise without one
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from metadata_assets.lineage import Schema, trace_sql

FOLDER = Path(__file__).parent / "cases" / "scripts"
SCHEMA = Schema(json.loads((FOLDER / "schema.json").read_text()))
EVERY_DIALECT = (
    "generic, snowflake, bigquery, postgres, redshift, databricks, spark, duckdb, tsql, mysql, oracle, "
    "trino, hive, clickhouse, teradata"
)
DIRECT = ("IDENTITY", "TRANSFORMATION", "AGGREGATION")


class Case(NamedTuple):
    sql: str
    dialect: str
    edges: set
    gaps: list
    columns: dict
    holds_without_schema: bool


def expected_edges(body):
    for target, sources in re.findall(r"^-- (.+?) <-(.*)$", body, re.M):
        for group in filter(None, map(str.split, sources.split(","))):
            subtype = "IDENTITY" if "." in group[0] else group.pop(0).upper()
            for source in group:
                yield source, target, "DIRECT" if subtype in DIRECT else "INDIRECT", subtype


def read_cases():
    for path in sorted(FOLDER.glob("*.sql")):
        for block in path.read_text().split("-- case: ")[1:]:
            title, dialects, body = re.fullmatch(r"(.*?) \[(.*?)\]\n(.*)", block, re.S).groups()
            gaps = re.findall(r"^-- gap in (.*?): (.*)$", body, re.M)
            columns = dict(re.findall(r"^-- columns of (.*?): (.*)$", body, re.M))
            sql, edges = re.sub(r"^-- .*$", "", body, flags=re.M), set(expected_edges(body))
            for dialect in (EVERY_DIALECT if dialects == "all" else dialects).split(", "):
                case = Case(sql, dialect, edges, gaps, columns, "-- only with a schema" not in body)
                yield pytest.param(case, id=f"{path.stem}: {title} ({dialect})")


def edges_of(lineage):
    return {
        (
            f"{edge.source_table}.{edge.source_column}".lower(),
            (edge.target_table + (f".{edge.target_column}" if edge.target_column else " (rows)")).lower(),
            edge.type,
            edge.subtype,
        )
        for edge in lineage.edges
    }


CASES = list(read_cases())


@pytest.mark.parametrize("case", CASES)
def test_with_a_schema(case):
    lineage = trace_sql(case.sql, dialect=case.dialect, schema=SCHEMA)

    assert [gap.table.lower() for gap in lineage.gaps] == [table for table, _ in case.gaps], lineage.gaps
    for gap, (_, reason) in zip(lineage.gaps, case.gaps, strict=True):
        assert reason in gap.reason
    assert edges_of(lineage) == case.edges
    for table, columns in case.columns.items():
        assert lineage.tables[table] == columns.split()


@pytest.mark.parametrize("case", [case for case in CASES if case.values[0].holds_without_schema])
def test_without_a_schema_edges_are_the_same_or_there_is_a_gap(case):
    lineage = trace_sql(case.sql, dialect=case.dialect)

    if lineage.gaps:
        assert edges_of(lineage) <= case.edges
    else:
        assert edges_of(lineage) == case.edges


def test_the_reference_cases(reference_data):
    cases = [json.loads(line) for line in (reference_data / "lineage-cases.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        lineage = trace_sql(case["sql"], dialect=case["dialect"], schema=case["schema"])
        pairs = {edge[:2] for edge in edges_of(lineage) if not edge[1].endswith("(rows)")}
        if case.get("end_to_end"):
            pairs = {(first, last) for first, middle in pairs for start, last in pairs if start == middle}

        assert (pairs, lineage.gaps) == ({tuple(pair) for pair in case["edges"]}, []), case["id"]
