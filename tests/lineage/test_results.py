"""What a result says beside its edges: names, expressions, references and gaps."""

import pytest

from metadata_assets.errors import InputError
from metadata_assets.lineage import Edge, Gap, Schema, trace_sql

SCHEMA = {"t": ["id", "a", "b"], "u": ["id", "x", "y"]}


def sources(sql, **options):
    return [f"{edge.source_table}.{edge.source_column}" for edge in trace_sql(sql, **options).edges]


def references(sql):
    return {
        f"{r.source_table}.{r.source_column}": " ".join(
            word for word in ("dead", "star", "positional") if getattr(r, f"is_{word}")
        )
        for r in trace_sql(sql, schema=SCHEMA).references
    }


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("t", {}, "t.a"),
        ('"My Db".s.t', {}, "My Db.s.t.a"),
        ("t", {"default_database": "d", "default_schema": "s"}, "d.s.t.a"),
        ("other.t", {"default_database": "d", "default_schema": "s"}, "d.other.t.a"),
        ("t", {"default_database": "d", "dialect": "mysql"}, "d.t.a"),
        ("other.t", {"default_database": "d", "dialect": "mysql"}, "other.t.a"),
        ("d..t", {"default_schema": "dbo", "dialect": "tsql"}, "d.dbo.t.a"),
        ("linked.d.s.t", {"dialect": "tsql"}, "linked.d.s.t.a"),
        ("#t", {"default_schema": "dbo", "dialect": "tsql"}, "#t.a"),
        ("`my-project.s.t`", {"dialect": "bigquery"}, "my-project.s.t.a"),
        ("d.s.t", {"schema": {"D.S.T": {"A": "int"}}, "dialect": "postgres"}, "D.S.T.A"),
        ("d.s.t", {"schema": {"T": {"A": None}}}, "d.s.T.A"),
        ("t", {"schema": {"d.s.t": ["a"]}}, "d.s.t.a"),
        ("s.t", {"schema": {"d": {"s": {"t": {"A": "int"}}}}}, "d.s.t.A"),
        ("other.t", {"schema": {"s.t": ["A"]}}, "other.t.a"),
        ('"T"', {"schema": {"t": ["a"], "T": ["A"]}, "dialect": "postgres"}, "T.A"),
        ("T", {"schema": {"t": ["A", "a"], "T": ["A"]}, "dialect": "postgres"}, "t.a"),
    ],
)
def test_how_a_source_is_named(table, options, expected):
    assert sources(f"select a from {table}", **options) == [expected]


def test_a_table_has_one_spelling_throughout():
    assert sources("select a from Orders union all select A from ORDERS") == ["Orders.a"]


def test_a_table_that_fits_two_in_the_schema_is_a_gap():
    lineage = trace_sql("select a from t", schema={"one.t": ["a"], "two.t": ["a"]})

    assert lineage.gaps == [Gap("result", 'table "t" could be any of one.t, two.t')]


def test_a_prepared_schema_is_not_changed_by_a_script():
    schema = Schema(SCHEMA)
    trace_sql("create table t as select x from u", schema=schema)

    assert trace_sql("select * from t", schema=schema).tables == {"result": ["id", "a", "b"]}


def test_a_view_in_the_schema_is_spelled_as_there():
    schema = {"S.T": ["A"], "S.V": ["K", "MAX(A)"]}
    lineage = trace_sql(
        "create view s.v as select a as k, max(a) from s.t", dialect="snowflake", schema=schema
    )

    assert lineage.tables == {"S.V": ["K", "MAX(A)"]}
    assert lineage.table_edges == [("S.T", "S.V")]


def test_a_new_table_is_not_its_namesake_in_another_schema():
    sql = "create view t as select a as k from raw.t; select * from t"

    lineage = trace_sql(sql, schema={"raw.t": ["a"]})

    assert [edge[:4] for edge in lineage.edges] == [("raw.t", "a", "t", "k"), ("t", "k", "result", "k")]


def test_the_expression_is_the_last_that_computes_the_column():
    sql = """
        with c as (select a + b as k, id, a from t)
        select k as renamed, id, upper(a) as loud from c union all select x * 2, id, y from u"""

    columns = trace_sql(sql, schema=SCHEMA).columns

    assert [column.expression for column in columns] == ["a + b | x * 2", "id", "UPPER(a) | y"]


@pytest.mark.parametrize(
    ("expression", "hashes", "counts"),
    [
        ("a", False, False),
        ("md5(a || b)", True, False),
        ("upper(sha2(a, 256))", True, False),
        ("hash(a)", True, False),
        ("max(md5(a))", True, False),
        ("case when b > 0 then md5(a) end", True, False),
        ("md5(a) || b", False, False),
        ("coalesce(md5(a), a)", False, False),
        ("count(distinct a)", False, True),
        ("count(*) + 1", False, True),
        ("count(a) + max(a)", False, False),
        ("1", False, False),
    ],
)
def test_hashing_and_counting_hold_only_when_nothing_passes_in_the_clear(expression, hashes, counts):
    [column] = trace_sql(f"select k from (select {expression} as k from t)", dialect="snowflake").columns

    assert (column.hashes, column.counts) == (hashes, counts)


def test_a_column_that_reaches_no_output_is_still_referred_to():
    assert references("select a from (select a, b + 1 as unused from t) d") == {"t.a": "", "t.b": ""}


def test_a_column_is_starred_until_something_names_it():
    assert references("with c as (select * from t) select a from c") == {
        "t.a": "",
        "t.b": "star",
        "t.id": "star",
    }


def test_a_star_in_a_union_is_positional():
    found = references("select * from t union all select 1, x, y from u")

    assert found["t.b"] == "star positional"


def test_references_of_a_dead_cte_are_marked():
    sql = "with c as (select x from u), d as (select c.x, t.a, t.b, gone from c, t) select a from t"
    lineage = trace_sql(sql, schema=SCHEMA)

    assert references(sql) == {"t.a": "", "t.b": "dead", "u.x": "dead"}
    assert [(entry.column, entry.is_dead) for entry in lineage.unresolved] == [("gone", True)]
    assert lineage.gaps == []
    assert lineage.table_edges == [("t", "result")]


def test_an_unresolved_name_says_where_it_was_looked_for():
    [entry] = trace_sql("with c as (select * from t) select c.gone from c, u", schema=SCHEMA).unresolved

    assert entry == ("result", "c.gone", "gone", ("t",), False)


def test_later_statements_see_the_tables_of_earlier_ones():
    sql = """
        use s;
        create table raw (id int, name text);
        create temporary table tmp as select name as n from raw;
        create view o as select * from TMP"""

    lineage = trace_sql(sql, dialect="spark")

    assert lineage.gaps == []
    assert [edge[:4] for edge in lineage.edges] == [
        ("s.raw", "name", "s.tmp", "n"),
        ("s.tmp", "n", "s.o", "n"),
    ]


def test_select_into_keeps_the_mark_of_a_temporary_table():
    lineage = trace_sql("select a into #t from t; select * from #t", dialect="tsql")

    assert [edge[:4] for edge in lineage.edges] == [("t", "a", "#t", "a"), ("#t", "a", "result", "a")]


@pytest.mark.parametrize(
    ("statement", "table", "reason"),
    [
        ("insert into o select a from t", "o", "the columns of o are not known"),
        ("update o set a = 1 +", "o", "cannot parse line 1"),
        ("merge into o using t on o.a = t.a", "o", "no WHEN clause"),
        ("create table o clone t", "o", "the columns of t are not known"),
        ("create view s.o as select a +", "s.o", "cannot parse line 1"),
        ("selec a", "result", "not a SQL statement"),
        ("execute immediate 'select 1'", "result", "dynamic SQL"),
    ],
)
def test_a_statement_that_is_not_traced_is_a_gap_and_loses_no_other(statement, table, reason):
    lineage = trace_sql(f"{statement};\nselect x from u", dialect="snowflake")

    [gap] = lineage.gaps
    assert gap.table == table
    assert reason in gap.reason
    assert lineage.edges == [Edge("u", "x", "result", "x", "DIRECT", "IDENTITY")]


def test_an_open_quote_loses_only_what_follows_it():
    lineage = trace_sql("select a from t;\ncreate view w as select 'oops from u")

    assert [edge.source_column for edge in lineage.edges] == ["a"]
    assert [(gap.table, "from line 2" in gap.reason) for gap in lineage.gaps] == [("w", True)]


def test_an_unknown_dialect_offers_the_nearest():
    with pytest.raises(InputError, match='Did you mean "snowflake"'):
        trace_sql("select 1", dialect="snowflak")


@pytest.mark.parametrize("schema", [["t"], {"t": "a, b"}, {"t": 3}, {"t": [{"name": "a"}]}])
def test_a_malformed_schema_shows_the_right_form(schema):
    with pytest.raises(InputError, match='"id": "int"'):
        Schema(schema)
