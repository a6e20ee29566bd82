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
from pathlib import Path

import pytest

from metadata_assets.lineage import trace_sql
from tests.support.lineage_cases import read_cases, read_schema

FOLDER = Path(__file__).parent / "cases" / "scripts"
SCHEMA = read_schema(FOLDER)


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


@pytest.mark.parametrize("case", list(read_cases(FOLDER)))
def test_with_a_schema(case):
    lineage = trace_sql(case.sql, dialect=case.dialect, schema=SCHEMA)

    gaps = case.labels("gap in (.*?): (.*)")
    assert [gap.table.lower() for gap in lineage.gaps] == [table for table, _ in gaps], lineage.gaps
    for gap, (_, reason) in zip(lineage.gaps, gaps, strict=True):
        assert reason in gap.reason
    assert edges_of(lineage) == case.edges
    for table, columns in case.labels("columns of (.*?): (.*)"):
        assert lineage.tables[table] == columns.split()


@pytest.mark.parametrize("case", list(read_cases(FOLDER, without_schema=True)))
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
