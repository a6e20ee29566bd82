"""Large SQL is traced, and absurd SQL is a gap. A failure here may hang or end the process."""

import random
from pathlib import Path

import pytest

from metadata_assets.lineage import trace_sql

SCHEMA = {"t": ["id", "a"]}


def chain(step, first="select id, a from t", length=200):
    ctes = [f"c{n} as ({step.format(last=f'c{n - 1}')})" for n in range(1, length + 1)]
    return f"with c0 as ({first}), {', '.join(ctes)} select a from c{length}"


LARGE = {
    "joining the last CTE twice": chain(
        "select l.id, l.a + r.a as a from {last} l join {last} r on l.id = r.id"
    ),
    "a union of the last CTE with itself": chain("select * from {last} union all select * from {last}"),
    "a struct of the last struct twice": chain("select struct(a as l, a as r) as a from {last}"),
    "two thousand CTEs": chain("select * from {last}", length=2000),
    "a long sum": f"select {' + '.join(['a'] * 5000)} as a from t",
    "a long union": " union all ".join(["select a from t"] * 2000),
    "ninety subqueries": "select * from (" * 90 + "select a from t" + ")" * 90,
}
ABSURD = {
    "parentheses": ("select " + "(" * 5000 + "a" + ")" * 5000, "nested more than 100"),
    "CASE": ("select " + "case when a then " * 500 + "1" + " end" * 500, "nested more than 100"),
    "subscripts": ("select a" + "[1]" * 5000, "nested more than 100"),
    "structs": ("select " + "struct(" * 40 + "a" + ")" * 40, "12 in structs"),
    "NOT": ("select " + "not " * 20_000 + "a", "nested too deeply"),
    "nested joins": ("select 1 from t " + "join t " * 20_000 + "on true " * 20_000, "nested too deeply"),
    "joins without conditions": ("select 1 from t " + "join t " * 40, "too long to parse"),
    "columns that double": (chain("select * from {last} l, {last} r"), "more than 20,000 columns"),
    "length": ("select 1" + " " * 5_000_000, "longer than 5,000,000 characters"),
}


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["with a schema", "without"])
@pytest.mark.parametrize("title", LARGE)
def test_large_sql_is_traced(title, schema):
    lineage = trace_sql(LARGE[title], dialect="duckdb", schema=schema)

    assert lineage.gaps == []
    assert [edge[:4] for edge in lineage.edges if edge.target_column] == [("t", "a", "result", "a")]


def test_unknown_columns_do_not_double_along_a_chain():
    lineage = trace_sql(chain("select * from {last} l, {last} r", first="select * from t"))

    assert [edge[:4] for edge in lineage.edges] == [("t", "a", "result", "a")]


@pytest.mark.parametrize("title", ABSURD)
def test_absurd_sql_is_a_gap(title):
    sql, reason = ABSURD[title]

    [gap] = trace_sql(sql, dialect="duckdb", schema=SCHEMA).gaps

    assert reason in gap.reason


def test_mangled_sql_always_gives_a_table_or_a_gap():
    texts = [path.read_text() for path in sorted((Path(__file__).parent / "cases").glob("*.sql"))]
    lines = [
        line.split()
        for text in texts
        for line in text.splitlines()
        if line.startswith(("select", "with", "create"))
    ]
    chance = random.Random(0)
    for _ in range(3000):
        words = list(chance.choice(lines))
        at = chance.randrange(1, len(words))
        words[at : at + chance.randrange(3)] = chance.sample(chance.choice(lines), chance.randrange(3))
        sql = " ".join(words)

        lineage = trace_sql(
            sql, dialect=chance.choice(["duckdb", "bigquery", "snowflake", "tsql", "clickhouse"])
        )

        assert lineage.tables or lineage.gaps or sql.startswith("create"), sql
        assert all(isinstance(column.expression, str) for column in lineage.columns), sql
