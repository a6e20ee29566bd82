"""What a script's result says beside its edges: references, table edges, expressions and files."""

import pytest

from metadata_assets.lineage import trace_sql
from metadata_assets.lineage.statements import trace_files

SCHEMA = {"t": ["id", "a", "b"], "o": ["k", "m", "n"]}


def references(sql, dialect="tsql"):
    return {
        f"{r.source_table}.{r.source_column}": (r.target_table, "positional" if r.is_positional else "named")
        for r in trace_sql(sql, dialect=dialect, schema=SCHEMA).references
    }


def test_listed_and_assigned_columns_are_referred_to():
    found = references("insert into o (k) select a from t; update o set m = 1 where n = 2")

    assert found == dict.fromkeys(["o.k", "t.a", "o.m", "o.n"], ("o", "named"))


def test_an_insert_without_a_list_refers_to_every_column_by_position():
    found = references("insert into o select * from t")

    assert found == dict.fromkeys(["o.k", "o.m", "o.n", "t.id", "t.a", "t.b"], ("o", "positional"))


def test_what_reaches_no_table_is_referred_to_by_its_routine():
    sql = "create proc dbo.p as if exists (select 1 from t where a = 1) select @v = max(b) from t"

    assert references(sql) == dict.fromkeys(["t.a", "t.b"], ("dbo.p", "named"))
    assert trace_sql(sql, dialect="tsql", schema=SCHEMA).edges == []


@pytest.mark.parametrize(
    ("sql", "table"),
    [
        ("insert into o (gone) values (1)", "o"),
        ("update o set gone = 1", "o"),
        ("update o set m = t.gone from t", "t"),
        ("delete from o where gone = 1", "o"),
        ("merge into o using t on k = id when not matched then insert (k) values (t.gone)", "t"),
        ("insert into o (k) values (1) on conflict (k) do update set m = excluded.gone", "o"),
        ("alter table t rename column gone to c", "t"),
        ("do $$ declare v int; begin select gone into v from t; end $$", "t"),
    ],
)
def test_a_missing_column_is_unresolved(sql, table):
    [entry] = trace_sql(sql, dialect="postgres", schema=SCHEMA).unresolved

    assert (entry.column, entry.source_tables) == ("gone", (table,))


def test_table_edges_follow_variables_and_leave_out_an_unread_target():
    lineage = trace_sql("select @v = a from t update o set m = @v", dialect="tsql", schema=SCHEMA)

    assert lineage.table_edges == [("t", "o")]


def test_an_unmatched_insert_keeps_its_table_edge():
    assert trace_sql("insert into x select * from y").table_edges == [("y", "x")]


def test_the_columns_of_an_unknown_target_add_up_under_one_spelling():
    lineage = trace_sql("insert into x (Id, a) select 1, 2; update X set ID = 3, b = 4", dialect="snowflake")

    assert lineage.tables == {"x": ["Id", "a", "b"]}


def test_an_expression_shows_its_variables_as_written():
    [column] = trace_sql(
        "select @v = a from t update o set m = @v + n", dialect="tsql", schema=SCHEMA
    ).columns

    assert column.expression == "@v + n"


def test_a_call_finds_its_procedure_in_a_later_file_and_a_gap_names_that_file():
    files = [
        ("run.sql", "select @a = a from t exec keep @a"),
        ("keep.sql", "create proc keep @v int as insert o (k) values (@v) exec ('x')"),
    ]

    lineage = trace_files(files, dialect="tsql", schema=SCHEMA, default_database=None, default_schema=None)

    assert [edge[:4] for edge in lineage.edges] == [("t", "a", "o", "k")]
    assert lineage.gaps == [("keep", "keep.sql: the dynamic SQL at line 1 is not traced")]
