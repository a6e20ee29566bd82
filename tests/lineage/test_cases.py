"""Runs the files in cases/: SQL beside its expected edges. The cases are model-labelled.

-- case: a title [dialect, dialect]
select ...
-- name <- t.a, transformation t.b t.c, conditional t.d      one line an output, in order; identity by default
-- (rows) <- join t.id u.id, filter t.e
-- gap: part of its reason
-- only with a schema                                        when the same text reads otherwise without one
"""

from pathlib import Path

import pytest

from metadata_assets.lineage import trace_sql
from tests.support.lineage_cases import read_cases, read_schema

FOLDER = Path(__file__).parent / "cases"
SCHEMA = read_schema(FOLDER)


def edges_of(lineage):
    return {
        (
            f"{edge.source_table}.{edge.source_column}".lower(),
            (edge.target_column or "(rows)").lower(),
            edge.type,
            edge.subtype,
        )
        for edge in lineage.edges
    }


@pytest.mark.parametrize("case", list(read_cases(FOLDER)))
def test_with_a_schema(case):
    lineage = trace_sql(case.sql, dialect=case.dialect, schema=SCHEMA)

    gaps = case.labels("gap: (.*)")
    columns = [name.lower() for name in case.labels("(.+?) <-.*") if name != "(rows)"]
    reasons = [gap.reason for gap in lineage.gaps]
    assert len(reasons) == len(gaps), reasons
    for reason, expected in zip(reasons, gaps, strict=True):
        assert expected in reason
    assert edges_of(lineage) == case.edges
    assert [name.lower() for names in lineage.tables.values() for name in names] == columns


@pytest.mark.parametrize("case", list(read_cases(FOLDER, without_schema=True)))
def test_without_a_schema_edges_are_the_same_or_there_is_a_gap(case):
    lineage = trace_sql(case.sql, dialect=case.dialect)

    if lineage.gaps:
        assert edges_of(lineage) <= case.edges
    else:
        assert edges_of(lineage) == case.edges
