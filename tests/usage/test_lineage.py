from datetime import timedelta

import pytest

from metadata_assets.config.usage import LogSettings
from metadata_assets.usage import gaps
from metadata_assets.usage.reading import forget_log
from metadata_assets.usage.sources import read_files_of
from tests.support.usage import NOW, SECRET, START, edges, files_holding, gaps_of, reading, tables, write_csv

VIEW = {"person.name > named_orders.name", "orders.amount > named_orders.amount"}


def test_statements_that_write_one_table_add_up_across_exports(folder, log):
    log("create table t as select a1 as x from a", "insert into t (x) select b1 from b")
    log(
        "merge into t using c on t.k = c.k when matched then update set x = c.c1",
        "update t set y = d.d1 from d where d.k = t.k",
        "update t set z = x + 1 where k = 5",
        "delete from t where k = 6",
    )
    assert edges(folder.store) == {"a.a1 > t.x", "b.b1 > t.x", "c.c1 > t.x", "d.d1 > t.y", "t.x > t.z"}
    assert [reading(folder.store, f"t.{column}").queries for column in "ky"] == [4, 0]


def test_a_newer_create_replaces_an_older(folder, log):
    log("create or replace table t as select x from a", "insert into t (x) select x from c")
    log("create or replace table t as select x from b")
    assert edges(folder.store) == {"b.x > t.x", "c.x > t.x"}


@pytest.mark.parametrize("order", [1, -1])
def test_temporary_hops_collapse_and_sessions_keep_their_own(folder, log, order):
    def job(session, source, target):
        statements = [
            f"create temporary table tmp as select v from {source}",
            "create temp table tmp2 as select * from tmp",
            f"insert into {target} (w) select * from tmp2",
        ]
        return [{"QUERY_TEXT": sql, "SESSION_ID": session} for sql in statements]

    report = log(*[*job(1, "a", "x"), *job(2, "b", "y")][::order])
    assert edges(folder.store) == {"a.v > x.w", "b.v > y.w"}
    assert (tables(folder.store), report.gaps) == ({"a", "b", "x", "y"}, {})

    log({"QUERY_TEXT": "insert into z (w) select v from tmp2", "SESSION_ID": 3})
    assert (gaps_of(folder.store, "z"), "tmp2" in tables(folder.store)) == ([gaps.LOST_HOP], False)


@pytest.mark.parametrize(
    "statements",
    [
        ["create table s as select v from a", "insert into t (v) select * from s", "drop table s"],
        ["create table s as select v from a; insert into t (v) select * from s; drop table s"],
        ["create temp table s (v int); insert into s select v from a; insert into t (v) select v from s"],
        ["create temp table s (v int)", "insert into s select v from a", "create table t as select * from s"],
        ["drop table if exists t", "create table t as select v from a"],
        ["drop table if exists t; create table t as select v from a"],
        [
            "create table t_new as select v from a",
            "alter table t rename to t_old",
            "alter table t_new rename to t",
            "drop table t_old",
        ],
    ],
)
def test_staging_tables_leave_no_node(folder, log, statements):
    log(*statements)
    assert (edges(folder.store), tables(folder.store)) == ({"a.v > t.v"}, {"a", "t"})


def test_a_temporary_table_may_hide_the_table_that_it_copies(folder, shop):
    shop(
        "create temp table orders as select id, amount * 2 as twice from shop.main.orders",
        "insert into revenue select * from orders",
    )
    assert edges(folder.store) - VIEW == {"orders.id > revenue.customer_id", "orders.amount > revenue.total"}


def test_a_harvest_decides_which_tables_exist(folder, shop):
    before = tables(folder.store)
    shop(
        "create table stage as select customer_id, sum(amount) as s from orders group by 1",
        "insert into revenue select * from stage",
        "create or replace view named_orders as select note as name from orders",
    )
    assert tables(folder.store) == before
    assert edges(folder.store) - VIEW == {
        "orders.customer_id > revenue.customer_id",
        "orders.amount > revenue.total",
    }


def test_dbt_reads_but_makes_no_lineage_and_no_nodes(folder, log):
    log(
        '/* {"app": "dbt", "node_id": "model.m"} */ create table m as select x from a',
        "create table n__dbt_tmp as select x from a",
        "insert into n (x) select x from n__dbt_tmp",
        'alter table n rename to "n__dbt_backup"',
    )
    assert (edges(folder.store), tables(folder.store)) == (set(), {"a"})
    assert reading(folder.store, "a.x").queries == 2


def test_what_names_no_table_is_neither_usage_nor_a_gap(folder, log):
    report = log(
        *("select 1", "begin", "show tables", "use schema x", "select * from information_schema.tables"),
        *("insert into a values (1)", "grant select on a to b", "select $1 from @stage/file.csv"),
        "create procedure p() returns int language sql as $$ select x from a $$",
    )
    assert (report.without_tables, report.gaps, tables(folder.store)) == (9, {}, set())


def test_what_is_not_understood_is_a_counted_gap(folder, shop):
    report = shop(
        "insert into revenue select id, amount from orders where note = 'cut",
        "select id from customers where (",
        "call refresh(1)",
        "select nothing from dates",
        {"QUERY_TEXT": "<REDACTED>"},
    )
    assert report.gaps == dict.fromkeys(
        [gaps.CUT_OFF, gaps.UNPARSED, gaps.DYNAMIC, gaps.UNKNOWN_COLUMN, gaps.HIDDEN], 1
    )
    assert gaps_of(folder.store, "revenue") == [gaps.CUT_OFF]
    email = reading(folder.store, "customers.email")
    assert (email.queries, email.uncertain) == (0, 1)


def test_what_the_log_has_not_shown_for_long_ages_out(folder, log):
    def on(day, sql):
        return log({"QUERY_TEXT": sql, "START_TIME": START + timedelta(day)})

    on(0, "insert into t (x) select x from a")
    on(100, "insert into t (x) select x from b")
    assert edges(folder.store) == {"a.x > t.x", "b.x > t.x"}
    on(101, "select x from b")
    assert (edges(folder.store), tables(folder.store)) == ({"b.x > t.x"}, {"b", "t"})
    assert on(0, "insert into t (x) select x from a").too_old == 1


def test_a_forgotten_log_can_be_read_again(folder, log, read):
    log("insert into t (x) select x from a")
    forget_log(folder.store, "snowflake://default")
    assert (edges(folder.store), tables(folder.store)) == (set(), set())
    assert read(folder.path / "log.csv").new == 1


def test_a_name_in_a_gap_is_not_taken_for_its_reason(folder, shop):
    report = shop("select email, nested from customers", "select * from elsewhere.nested_events")
    assert report.gaps == {gaps.UNKNOWN_COLUMN: 1, gaps.UNTRACED: 1}
    assert reading(folder.store, "customers.email").queries == 1
    assert shop(f"select {'(' * 200}id{')' * 200} from orders").gaps == {gaps.UNPARSED: 1}


def test_where_failures_are_not_told_a_mistake_makes_no_lineage(folder, shop):
    statements = [
        "insert into revenue select id, missing from orders",
        "insert into revenue select ( from orders",
    ]
    report = shop(*({"QUERY_TEXT": sql, "EXECUTION_STATUS": ""} for sql in statements))
    assert (report.tables_with_lineage, report.gaps) == (0, {gaps.UNKNOWN_COLUMN: 1, gaps.UNPARSED: 1})


def test_taking_a_source_out_closes_the_lineage_of_its_queries(folder, shop):
    shop("insert into revenue select id, amount from orders")
    folder.write("other.csv", "a,b\n")
    folder.write("assay.yaml", "sources: {other: {path: other.csv}}")
    folder.harvest()
    assert edges(folder.store) == set()


def test_columns_that_a_pivot_names_after_literals_are_a_gap(folder, log):
    log("create table t as select * from (select k, m, v from a) pivot (sum(v) for m in ('jan', 'feb'))")
    assert (edges(folder.store), gaps_of(folder.store, "t")) == ({"a.k > t.k"}, [gaps.UNTRACED])


@pytest.fixture
def run(folder, shop):
    """Reads queries in any dialect against the harvested shop, from a log that tells nothing else."""

    def read(dialect, *queries):
        rows = [query if isinstance(query, dict) else {"sql": query} for query in queries]
        path, settings = write_csv(folder.path / "own.csv", rows), LogSettings(dialect=dialect)
        return read_files_of(folder.workspace, folder.store, "shop", [path], settings, NOW)

    return read


def test_a_name_that_is_given_as_a_value_is_a_gap(folder, run):
    report = run(
        "snowflake",
        "insert into identifier('revenue') select id, amount from orders",
        "create table identifier('t') as select id from orders",
        "select id from table('orders')",
    )
    assert (report.gaps, reading(folder.store, "orders.note").uncertain) == ({gaps.UNPARSED: 3}, 2)


def test_reads_in_unusual_places_are_not_lost(folder, run):
    run("redshift", f"unload ('select email from customers where ''{SECRET}'' = id') to 's3://{SECRET}'")
    run("postgres", "with gone as (delete from dates returning day) select * from gone")
    run("mysql", "select @last := id from orders", "select id, note into @a, @b from orders")
    run("tsql", "select @last = total from revenue")
    assert [reading(folder.store, name).queries for name in ("customers.email", "dates.day")] == [1, 1]
    total = reading(folder.store, "revenue.total")
    assert (reading(folder.store, "orders.id").queries, total.queries + total.uncertain) == (2, 1)
    assert files_holding(folder.store.home, SECRET) == []


def test_a_wildcard_may_read_each_of_its_tables(folder, run):
    run("bigquery", "insert into revenue (total) select amount from `shop.main.ord*`")
    assert [reading(folder.store, name).uncertain for name in ("orders.amount", "customers.id")] == [1, 0]
    assert gaps_of(folder.store, "revenue") == [gaps.UNTRACED]


def test_bigquerys_own_tables_are_no_nodes(folder, read):
    rows = [{"sql": f"select x from p.{name}"} for name in ("d.__TABLES__", "_5e1a.anon7f")]
    report = read(write_csv(folder.path / "log.csv", rows), dialect="bigquery")
    assert (report.without_tables, tables(folder.store)) == (2, set())


@pytest.mark.parametrize(("dialect", "value"), [("sqlite", SECRET), ("postgres", f"{SECRET}@x.example")])
def test_a_text_in_double_quotes_is_not_kept_as_a_column(folder, read, dialect, value):
    rows = [{"sql": f'insert into t (x) select x from a where y = "{value}"'}]
    assert read(write_csv(folder.path / "log.csv", rows), dialect=dialect).gaps == {gaps.UNTRACED: 1}
    assert (edges(folder.store), files_holding(folder.store.home, SECRET)) == ({"a.x > t.x"}, [])


def test_an_alias_that_is_a_text_is_a_gap_and_no_column(folder, read):
    rows = [{"sql": f"create table t as select k, v as '{SECRET}' from a"}]
    read(write_csv(folder.path / "log.csv", rows), dialect="mysql")
    assert gaps_of(folder.store, "t") == [gaps.UNTRACED]
    assert (edges(folder.store), files_holding(folder.store.home, SECRET)) == ({"a.k > t.k"}, [])


def test_running_counts_that_are_cut_off_keep_their_own_tables(folder, run):
    calls = {"orders": 3, "customers": 40}
    run(
        "postgres",
        *({"sql": f"select id from {name} where a = 'cut", "calls": n} for name, n in calls.items()),
    )
    assert {name: reading(folder.store, f"{name}.id").uncertain for name in calls} == calls
