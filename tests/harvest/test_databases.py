import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from metadata_assets.catalog.facts import Key
from metadata_assets.catalog.graph import Graph
from metadata_assets.errors import InputError
from metadata_assets.harvest.sources import table_reader
from metadata_assets.hub.tables import SourceTable, land

TABLES = """
    create table clients (id integer primary key, email varchar(80) not null unique);
    create table "Order ""Lines" (
        id integer, client integer references clients (id), "net; total" numeric(9, 2));
    create view spend as
        select c.email, sum(o."net; total") as total, count(o.id) + 1
        from clients c join "Order ""Lines" o on o.client = c.id group by c.email;
    insert into clients values (1, 'a@x.example');
    insert into "Order ""Lines" values (1, 1, 10.25);
"""
COMMENTS = "comment on table clients is 'Who buys'; comment on column clients.email is 'Work address'"


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def database(request, folder):
    def on_sqlite(sql):
        with closing(sqlite3.connect(folder.path / "shop.sqlite")) as connection:
            connection.executescript(sql)

    if request.param == "postgresql":
        server = request.getfixturevalue("new_postgres")()
        folder.write("assay.yaml", f"sources: {{shop: {{url: '{server.url_without_password}'}}}}")
        folder.execute = server.execute
    else:
        folder.write("assay.yaml", f"sources: {{shop: {{path: shop.{request.param}}}}}")
        folder.execute = (
            on_sqlite if request.param == "sqlite" else lambda sql: folder.sql("shop.duckdb", sql)
        )
    folder.engine = request.param
    folder.execute(TABLES)
    return folder


def landed(folder, name):
    dataset, table = folder.harvest()[f"shop.{name}"], SourceTable("shop", name)
    land(folder.workspace, folder.store, table, dataset)
    return pl.read_parquet(table.copy_path(folder.store.home))


def test_tables_views_columns_keys_and_comments(database):
    if has_comments := database.engine != "sqlite":
        database.execute(COMMENTS)
    found = database.harvest()
    clients, lines, spend = found["shop.clients"], found['shop.Order "Lines'], found["shop.spend"]
    assert len(found) == 3
    assert (clients.columns[0].type, clients.columns[1].nullable) == ("INTEGER", False)
    assert set(clients.keys) == {Key("primary", ("id",)), Key("unique", ("email",))}
    assert lines.keys == (Key("foreign", ("client",), "clients"),)
    assert spend.kind == "view"
    assert "net; total" in spend.sql
    if has_comments:
        assert (clients.description, clients.columns[1].description) == ("Who buys", "Work address")


def test_views_get_column_lineage(database):
    unnamed = database.harvest()["shop.spend"].columns[2].name
    with database.store.read() as connection:
        links = [edge.link for edge in Graph(connection).edges()]
        assert {link.source for link in links} <= Graph(connection).harvested("shop").keys()
    assert {(link.source_column, link.target_column) for link in links if link.type == "DIRECT"} == {
        ("email", "email"),
        ("net; total", "total"),
        ("id", unnamed),
    }


def test_fingerprints_change_only_with_what_they_cover(database):
    clients = database.harvest()["shop.clients"]

    def fingerprints():
        reader = table_reader(database.workspace, "shop")
        return reader.schema_fingerprint(), reader.data_fingerprint(clients), reader.data_stamp(clients)

    first = fingerprints()
    assert fingerprints()[:2] == first[:2]
    database.execute("insert into clients values (2, 'b@x.example')")
    second = fingerprints()
    assert [before == now for before, now in zip(first, second, strict=True)] == [True, False, False]
    database.execute("create table more (a integer)")
    assert [before == now for before, now in zip(second, fingerprints(), strict=True)][:2] == [False, True]


def test_rows_are_landed_with_their_types(database):
    assert landed(database, 'Order "Lines').rows() == [(1, 1, Decimal("10.25"))]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_value_that_does_not_fit_its_declared_type_is_kept_as_text(database):
    database.execute("""
        create table odd (a integer, b integer, c date, d date);
        insert into odd values (1, 1.5, '2020-02-03', '2020-02-03 10:00'), (2, 2, null, null);
    """)
    assert landed(database, "odd").rows() == [
        (1, "1.5", date(2020, 2, 3), "2020-02-03 10:00"),
        (2, "2", None, None),
    ]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_postgres_schemas_and_unusual_types(database):
    database.execute("""
        create schema raw;
        create table raw.odd as select 1.123456789012::numeric as n, '{"a": 1}'::jsonb as j, array[1, 2] as l,
            '\\x00ff'::bytea as b, true as t, point(1, 2) as p;
        create materialized view raw.m as select n, email from raw.odd, clients;
        create table raw.nothing (a int);
    """)
    assert landed(database, "raw.odd").rows() == [
        (Decimal("1.123456789012"), '{"a": 1}', "[1, 2]", b"\x00\xff", True, "(1,2)")
    ]
    assert landed(database, "raw.nothing").schema == {"a": pl.Int64}
    traced = database.json("trace", "raw.m.email")
    assert ([node["label"] for node in traced["nodes"]], traced["gaps"]) == (["shop.clients"], [])


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_postgres_values_are_copied_as_the_server_writes_them(database):
    database.execute("""
        create table odd as select '0044-03-15 BC'::date as d, '1 year 2 mons'::interval as i,
            '"s"'::jsonb as j, '2020-01-02 03:04:05+00'::timestamptz as t, '<a/>'::xml as x
    """)
    moment = datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert landed(database, "odd").rows() == [("0044-03-15 BC", "1 year 2 mons", '"s"', moment, "<a/>")]
    assert database.harvest()["shop.odd"].columns[-1].type == "XML"


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_duckdb_huge_integers_and_views_over_files(database):
    path = database.write("x.csv", "a,b\n1,2\n")
    database.execute(f"""
        create table big as select 123456789012345678901234567::hugeint as n;
        create view over_file as from read_csv('{path}');
    """)
    assert landed(database, "big").rows() == [(123456789012345678901234567,)]
    path.write_text("a,c\n1,2\n")
    assert [column.name for column in database.harvest()["shop.over_file"].columns] == ["a", "c"]


def test_an_unreachable_source_retracts_nothing(database, monkeypatch):
    database.harvest()
    monkeypatch.setenv("PG_PASSWORD", "wrong-hunter2")
    for path in database.path.glob("shop.*"):
        path.write_text("This is not a database." * 100)
    with pytest.raises(InputError, match=r"assay.yaml:1: source shop: .*cannot be read") as raised:
        database.harvest()
    assert "hunter2" not in str(raised.value)
    with database.store.read() as connection:
        assert len(Graph(connection).harvested("shop")) == 3


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            "url: 'postgresql://a:${NOT_SET_ANYWHERE}@127.0.0.1/db'",
            "needs the environment variable NOT_SET_ANYWHERE",
        ),
        ("url: 'nosuchdb://127.0.0.1/db'", "Install its SQLAlchemy driver"),
        ("path: ~nobody_at_all/a.csv", "does not exist"),
        ("url: just words", "not a database URL"),
        ("path: asay.yaml", 'does not exist. Did you mean "assay.yaml"'),
    ],
)
def test_a_source_that_cannot_be_opened_says_why(folder, settings, expected):
    folder.write("assay.yaml", f"sources:\n  shop:\n    {settings}")
    with pytest.raises(InputError, match=f"assay.yaml:2: source shop: .*{expected}"):
        folder.harvest()


def test_a_source_taken_out_of_the_settings_is_closed(folder):
    folder.write("a.csv", "x\n1")
    folder.write("assay.yaml", "sources: {old: {path: a.csv}}")
    folder.harvest()
    folder.write("assay.yaml", "sources: {new: {path: a.csv}}")
    folder.harvest()
    with folder.store.read() as connection:
        assert Graph(connection).witnesses() == {"harvest:new"}
