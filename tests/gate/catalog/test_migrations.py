import gzip

import pytest

from metadata_assets.errors import InputError
from metadata_assets.gate.catalog.files import File
from metadata_assets.store.database import Store
from tests.support.events import run, send, table
from tests.support.workspaces import Folder

SHOP = """
    create table orders (id int, amt int, status text, note text, unused text, email text);
    create table clients (id int, name text, fax text);
    create schema old; create table old.orders (id int, amt int); create table old.logs (id int);
    create schema older; create table older.logs (id int);
    create view everything as select * from orders;
    create view revenue as select sum(amt) as total from everything where status = 'paid';
"""
SETTINGS = """
    sources: {shop: {path: shop.duckdb, owner: sales}}
    entities: {person: {tables: [{table: shop.clients, id: id, fields: {name: name}}]}}
    consumers:
      Board pack: {kind: regulatory_report, owner: finance, reads: [shop.revenue]}
      Notes export: {owner: support, reads: [shop.orders.note]}
"""
RENAME = "alter table orders rename amt to amount;"
REVENUE = "create or replace view revenue as select sum({}) as total from everything where status = '{}';"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("shop").resolve())
    folder.sql("shop.duckdb", SHOP)
    folder.write("assay.yaml", SETTINGS)
    folder.harvest()
    return folder


@pytest.mark.parametrize(
    ("sql", "changes"),
    [
        ("alter table orders add tax int", {"column_added shop.orders tax"}),
        ("alter table orders drop unused", {"column_removed shop.orders unused"}),
        (
            'ALTER TABLE shop.main."ORDERS" DROP COLUMN IF EXISTS Unused',
            {"column_removed shop.orders unused"},
        ),
        ("alter table orders alter amt type bigint", {"type_changed shop.orders amt"}),
        ("alter table orders alter status type varchar(20)", set()),
        ("alter table orders alter amt set not null", {"nullability_changed shop.orders amt"}),
        ("alter table orders rename amt to AMT", set()),
        (RENAME + "alter table orders rename amount to amt", set()),
        (RENAME + REVENUE.format("amount", "paid"), {"column_renamed shop.orders amt amount"}),
        ("alter table orders rename to x; alter table x rename to orders", set()),
        ("begin; drop table orders; rollback", set()),
        ("alter publication feed drop table orders", set()),
        ("create temp table orders (id int); drop table orders", set()),
        ("drop table if exists nothing; drop table if exists logs", set()),
        ("use old; alter table orders drop amt", {"column_removed shop.old.orders amt"}),
        ("set search_path = 'older,old'; drop table logs", {"table_removed shop.older.logs"}),
        ("drop schema older cascade", {"table_removed shop.older.logs"}),
        ("create table t (a int); alter table t add b int", {"table_added t"}),
        (
            "create unique index i on orders (amt); comment on table orders is 'drop table orders';"
            "update orders set amt = 1; grant create table to x; create sequence s; -- drop table orders",
            set(),
        ),
    ],
)
def test_what_breaks_nothing_passes(shop, gate_of, sql, changes):
    result = gate_of(shop).run(sql)
    assert (result.changes, result.codes) == (changes, set())


@pytest.mark.parametrize(
    ("sql", "breaks"),
    [
        (RENAME, {"shop.revenue"}),
        ("alter table orders drop status", {"shop.revenue"}),
        ("alter table orders drop note", {"Notes export"}),
        ("alter table orders alter amt type text", {"shop.revenue"}),
        ("drop view everything", {"shop.revenue"}),
        ("alter table orders rename to sales", {"shop.everything", "Notes export"}),
        ("alter view revenue rename to income", {"Board pack"}),
        ("alter table clients drop name", {"hub.main.person__shop__clients"}),
        ("create or replace view everything as select id, status from orders", {"shop.revenue"}),
        ("create or replace table orders (id int, amt int, status text)", {"Notes export"}),
        (RENAME + REVENUE.format("amt", "paid"), {"shop.revenue"}),
        ("create view v as select unused from orders; alter table orders drop unused", {"v"}),
        ("begin; alter table orders drop note; commit; rollback", {"Notes export"}),
        (
            "-- +goose Up\nalter table orders drop note;\n-- +goose Down\nalter table orders add note text",
            {"Notes export"},
        ),
    ],
)
def test_a_break_is_blocked_and_named(shop, gate_of, sql, breaks):
    result = gate_of(shop).run(sql)
    assert result.breaks == breaks
    assert "ERR_SCHEMA_IMPACT" in result.codes


def test_a_view_must_be_mended_and_a_consumer_signs_off(shop, gate_of):
    verdict = gate_of(shop).run("\n\n" + RENAME, "alter table orders drop note").decision.verdict
    duties = {(duty.action, duty.subject): duty for duty in verdict.obligations}
    assert duties["mend", "shop.revenue"].message == "Replace amt with amount in shop.revenue."
    assert duties["sign_off", "Notes export"].owner == "support"
    changes = gate_of(shop).run("\n\n" + RENAME).evidence.changes
    assert [(change.file, change.line, change.owner) for change in changes] == [("1.sql", 3, "sales")]


@pytest.mark.parametrize(
    ("sql", "change"),
    [
        (REVENUE.format("amt * 2", "paid"), "logic_changed shop.revenue total"),
        (REVENUE.format("amt", "open"), "rows_changed shop.revenue"),
        ("alter table orders drop amt; alter table orders add amt int", "logic_changed shop.orders amt"),
    ],
)
def test_changed_values_need_a_protected_consumers_sign_off(shop, gate_of, sql, change):
    result = gate_of(shop).run(sql)
    assert (result.changes, result.codes) == ({change}, {"ERR_PROTECTED_CONSUMER"})


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("alter table nothing add a int", "MISSING"),
        ("create view v as select a from nothing", "MISSING"),
        ("alter table logs add a int", "AMBIGUOUS"),
        ("alter table orders drop nothing", "STALE"),
        ("alter table orders add amt int", "STALE"),
        ("create table orders (id int)", "STALE"),
        ("alter table orders frobnicate amt", "TRUNCATED"),
        ("alter table orders drop", "TRUNCATED"),
        ("call tidy_up()", "TRUNCATED"),
        ("{{ macro() }}", "TRUNCATED"),
        ("select 'open; drop table orders", "TRUNCATED"),
        ("create index i on orders (id) drop table orders", "TRUNCATED"),
        ("create or replace view revenue as select from from", "TRUNCATED"),
        (".read other.sql", "TRUNCATED"),
    ],
)
def test_what_cannot_be_applied_is_a_gap_at_its_line(shop, gate_of, sql, code):
    result = gate_of(shop).run("select 1;", f"select 1;\n{sql}")
    assert result.codes - {"ERR_PROTECTED_CONSUMER"} == {f"ERR_EVIDENCE_{code}"}
    assert [(gap.table, gap.file) for gap in result.evidence.gaps] == [("2.sql:2", "2.sql")]


def test_an_undo_file_does_not_hide_its_migration(shop, gate_of):
    up, down = b"alter table orders drop note", b"alter table orders add note text"
    assert gate_of(shop).run(File("1.down.sql", down), File("1.up.sql", up)).breaks == {"Notes export"}


def test_the_heads_settings_mend_an_entitys_mapping(shop):
    shop.write("1.sql", "alter table clients rename name to full_name")
    shop.write("head.yaml", SETTINGS.replace("{name: name}", "{full_name: name}"))

    def breaks(settings):
        report = shop.json("gate", "--ddl", "1.sql", "--head-config", settings, "--warn-only")
        return [each for each in report["impacted"] if each["effect"] == "breaks"]

    assert breaks("assay.yaml") and not breaks("head.yaml")


def test_files_are_read_in_any_encoding(tmp_path):
    for content in ("é;\r\n".encode("utf-16"), "é;\r".encode("cp1252"), gzip.compress("\ufeffé;\n".encode())):
        (tmp_path / "a.sql").write_bytes(content)
        assert File.read(tmp_path / "a.sql").text == "é;\n"
    with pytest.raises(InputError, match="cannot be read"):
        File.read(tmp_path)


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """No server of these engines runs here, so their cases follow their manuals."""
    store = Store(tmp_path_factory.mktemp("engines").resolve())
    places = {
        "mysql://m": "app.t app.u",
        "mssql://s": "app.dbo.t app.dbo.u",
        "snowflake://w": "APP.PUBLIC.T APP.PUBLIC.U",
    }
    for namespace, names in places.items():
        columns = zip(names.split(), ("a:int b:int c:text", "a:int"), strict=True)
        send(store, run(namespace, 1, outputs=[table(name, listed, namespace) for name, listed in columns]))
    return store


@pytest.mark.parametrize(
    ("dialect", "sql", "changes"),
    [
        (
            "mysql",
            "alter table `t` change a x int not null after c, modify b varchar(9), add d int first, "
            "drop key k, add index i (b), engine=InnoDB",
            "column_renamed t a x|type_changed t b|column_added t d",
        ),
        (
            "mysql",
            "rename table t to swap, u to t, swap to u",
            "column_removed t b|column_removed t c|rows_changed t|"
            "column_added u b|column_added u c|rows_changed u",
        ),
        (
            "mysql",
            "begin; alter table t drop b, rename to v; rollback",
            "table_renamed t v|column_removed v b",
        ),
        ("mysql", "use app; /*!50001 drop table u */;", "table_removed u"),
        (
            "tsql",
            "EXEC sp_rename 'dbo.t.a', 'x', 'COLUMN'\nGO\nEXEC sp_rename @newname = N'v', @objname = N'u'",
            "column_renamed t a x|table_renamed u v",
        ),
        ("tsql", "sp_rename 't.a', 'x'\nGO\nexec sp_rename 't.i', 'j', 'INDEX'", "column_renamed t a x"),
        (
            "tsql",
            "alter table [dbo].[t] drop column b, c\nalter table t add d int, e int\n"
            "alter table t drop constraint p, q",
            "column_removed t b|column_removed t c|column_added t d|column_added t e",
        ),
        (
            "tsql",
            "begin try begin tran; alter table t alter column a smallint not null; commit end try "
            "begin catch rollback; throw end catch",
            "type_changed t a",
        ),
        (
            "tsql",
            "if col_length('t', 'b') is not null alter table t drop column b\nif @@error <> 0 rollback",
            "column_removed t b",
        ),
        ("tsql", "exec('drop table u')\nselect a into u from t", "rows_changed u"),
        ("tsql", "alter schema archive transfer dbo.u", "table_renamed u u"),
        (
            "snowflake",
            "use role r; use database app; use schema public; alter table t alter column a set data type "
            "varchar, column b drop not null; alter table t drop column b, c",
            "type_changed t a|column_removed t b|column_removed t c",
        ),
        (
            "snowflake",
            "create or replace transient table n clone t; alter table n drop c; alter table t swap with n;"
            "drop table n",
            "column_removed t c|rows_changed t",
        ),
        ("snowflake", "alter table t modify column c set masking policy p; alter table t cluster by (a)", ""),
    ],
)
def test_the_forms_of_other_engines(elsewhere, gate_of, dialect, sql, changes):
    result = gate_of(elsewhere).run(sql, dialect=dialect)
    short = {
        " ".join(word.rpartition(".")[2] for word in change.lower().split()) for change in result.changes
    }
    assert (short, result.evidence.gaps) == (set(filter(None, changes.split("|"))), ())


def test_a_name_in_two_databases_needs_its_source(elsewhere, gate_of):
    assert gate_of(elsewhere).run("drop table u").codes == {"ERR_EVIDENCE_AMBIGUOUS"}
    assert gate_of(elsewhere).run("drop table u", source="mysql://m:3306").changes == {"table_removed app.u"}
    with pytest.raises(InputError, match="no source or namespace"):
        gate_of(elsewhere).run("drop table u", source="nothing")


@pytest.mark.parametrize(("verb", "after"), [("drop", "nullable"), ("set", "not null")])
def test_nullability_changes_though_events_never_told_it(folder, gate_of, verb, after):
    send(folder.store, run("load", 1, outputs=[table("shop.public.t", "a:int")]))
    [change] = gate_of(folder.store).run(f"alter table t alter a {verb} not null").evidence.changes
    assert (change.kind, change.after) == ("nullability_changed", after)
