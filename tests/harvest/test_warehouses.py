"""Snowflake, BigQuery and Databricks: the vendors' drivers against stand-ins."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from openlineage.common.provider.snowflake import fix_account_name

from metadata_assets import extras
from metadata_assets.catalog.facts import Key, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.refreshes import last_refresh
from metadata_assets.drift.findings import open_drift
from metadata_assets.errors import InputError
from metadata_assets.harvest.looks import look_at
from metadata_assets.harvest.sources import database_name, table_reader
from metadata_assets.hub import polling
from metadata_assets.hub.tables import SourceTable, land
from metadata_assets.hub.tracing import trace_source
from tests.support.loopback import Answer
from tests.support.warehouses.base import SECRET, Relation
from tests.support.warehouses.bigquery import BigQuery
from tests.support.warehouses.databricks import Databricks
from tests.support.warehouses.snowflake import Snowflake

MOMENT = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
ROW = (1, 7, Decimal("10.25"), MOMENT, b"\x00\xff", [{"sku": "a"}])
ODD = {"snowflake": 'Net "due"; it\'s', "bigquery": "Net due-%", "databricks": "Net `due`; it's"}
TYPES = {
    "snowflake": ("NUMBER(38,0)", "VARCHAR(80)", "NUMBER(9,2)", "TIMESTAMP_LTZ(9)", "BINARY", "ARRAY"),
    "bigquery": ("INT64", "STRING(80)", "NUMERIC(9, 2)", "TIMESTAMP", "BYTES", "ARRAY<STRUCT<sku STRING>>"),
    "databricks": (
        "bigint",
        "varchar(80)",
        "decimal(9,2)",
        "timestamp",
        "binary",
        "array<struct<sku:string>>",
    ),
}
SPEND = {
    "snowflake": """create or replace secure view SPEND(EMAIL, SKU) comment = 'x' as
        select c.email, f.value:sku::string from clients c join orders o on o.client = c.id,
        lateral flatten(input => o.items) f""",
    "bigquery": """select c.email, item.sku from `acme-prod.sales.clients` c
        join sales.orders o on o.client = c.id, unnest(o.items) as item""",
    "databricks": """select c.email, item.sku from main.sales.`clients` c join orders o on o.client = c.id
        lateral view explode(o.items) listed as item""",
}
EMAILS = {
    "snowflake": "create materialized view emails as select email from clients",
    "bigquery": "CREATE MATERIALIZED VIEW `acme-prod.sales.emails` OPTIONS(enable_refresh=true) "
    "AS SELECT email FROM `acme-prod.sales.clients`;",
    "databricks": "select email from sales.clients",
}
STAND_INS = {"snowflake": Snowflake, "bigquery": BigQuery, "databricks": Databricks}


def only(*dialects):
    return pytest.mark.parametrize("warehouse", dialects, indirect=True)


@pytest.fixture(params=STAND_INS)
def warehouse(request, folder, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SNOWFLAKE_", "GOOGLE_", "BIGQUERY_", "DATABRICKS_")) or "_proxy" in name.lower():
            monkeypatch.delenv(name)
    monkeypatch.setenv("SNOWFLAKE_HOME", str(folder.path))
    monkeypatch.setenv("SECRET", SECRET)
    dialect = request.param
    with STAND_INS[dialect]().running() as server:
        server.cased = cased = str.upper if dialect == "snowflake" else str
        integer, text, *others = TYPES[dialect]
        names = [*map(cased, ("id", "client")), ODD[dialect], *map(cased, ("at", "scan", "items"))]
        sales, clients, key, email = map(cased, ("sales", "clients", "id", "email"))
        server.relations = [
            Relation(
                sales,
                clients,
                {key: f"{integer}!", email: text},
                comments={None: 'Who "buys"\nhere', email: "Work address"},
                primary=(key,),
                rows=[(n, f"{n}@x.example") for n in range(450)],
            ),
            Relation(
                sales,
                cased("orders"),
                dict(zip(names, (integer, integer, *others), strict=True)),
                primary=(names[1], key),
                foreign={names[1]: clients},
                rows=[ROW],
            ),
            Relation(sales, cased("spend"), {email: text, cased("sku"): text}, "view", SPEND[dialect]),
            Relation(sales, cased("emails"), {email: text}, "materialized", EMAILS[dialect]),
            Relation(cased("eu_hr"), cased("staff"), {key: integer}),
        ]

        def configure(url=None, **settings):
            folder.write(
                "assay.yaml", json.dumps({"sources": {"wh": {"url": url or server.address(), **settings}}})
            )

        server.configure = configure
        configure()
        yield server


def private_key():
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*forms).decode()


def harvested(folder):
    return {label.lower(): table for label, table in folder.harvest().items()}


def reader(folder):
    return table_reader(folder.workspace, "wh")


def drift(folder):
    with folder.store.read() as connection:
        return [(found.change.kind, found.change.table.lower()) for found in open_drift(connection)]


def lineage(folder):
    traced = trace_source(folder.workspace, folder.store, "wh").derivations
    return {label.lower(): derivation for label, derivation in traced.items()}


def test_tables_types_keys_comments_and_lineage(warehouse, folder):
    found, cased = harvested(folder), warehouse.cased
    assert {label: table.kind for label, table in found.items()} == {
        "wh.sales.clients": "table",
        "wh.sales.orders": "table",
        "wh.sales.spend": "view",
        "wh.sales.emails": "materialized_view",
        "wh.eu_hr.staff": "table",
    }
    clients, orders = found["wh.sales.clients"], found["wh.sales.orders"]
    assert tuple(c.type for c in (*clients.columns, *orders.columns[2:])) == TYPES[warehouse.dialect]
    assert [(c.nullable, c.description) for c in clients.columns] == [(False, None), (True, "Work address")]
    assert (clients.description, orders.columns[2].name) == ('Who "buys"\nhere', ODD[warehouse.dialect])
    assert orders.keys == (
        Key("foreign", (cased("client"),), cased("clients")),
        Key("primary", (cased("client"), cased("id"))),
    )

    traced, database = lineage(folder), warehouse.database
    assert [derivation.gaps for derivation in traced.values()] == [(), ()]
    assert {
        label: {(k.source.name, k.source_column, k.target_column) for k in found.links if k.type == "DIRECT"}
        for label, found in traced.items()
    } == {
        "wh.sales.emails": {(email := (cased(f"{database}.sales.clients"), cased("email"), cased("email")))},
        "wh.sales.spend": {email, (cased(f"{database}.sales.orders"), cased("items"), cased("sku"))},
    }

    as_dbt_says = {
        "snowflake": Node("snowflake://ACME-PROD", "analytics.sales.clients"),
        "bigquery": Node("bigquery", "acme-prod.sales.clients"),
        "databricks": Node("databricks://127.0.0.1", "main.sales.Clients"),
    }[warehouse.dialect]
    with folder.store.read() as connection:
        graph = Graph(connection)
        assert graph.harvested("wh")[graph.identity.canonical(as_dbt_says)].label == clients.label
    assert database_name(folder.workspace, "wh") == database


def test_the_number_of_queries_does_not_grow_with_the_tables(warehouse, folder):
    counts, kinds = [], warehouse.relations[:3]
    for copies in (1, 100):
        warehouse.relations = [replace(r, name=f"{r.name}_{n}") for n in range(copies) for r in kinds]
        warehouse.statements.clear()
        found = reader(folder).harvest()
        assert (len(found), sum(len(table.columns) for table in found.values())) == (3 * copies, 10 * copies)
        counts.append(len(warehouse.statements))
    assert counts == [{"snowflake": 7, "bigquery": 3, "databricks": 4}[warehouse.dialect]] * 2


@pytest.mark.slow
def test_rows_are_landed_and_sampled(warehouse, folder):
    found = harvested(folder)

    def landed(name):
        table = SourceTable("wh", name)
        land(folder.workspace, folder.store, table, found[str(table)])
        return pl.read_parquet(table.copy_path(folder.store.home))

    [(*plain, at, scan, items)] = landed("sales.orders").rows()
    assert (*plain, at.replace(tzinfo=UTC), scan, json.loads(items)) == ROW
    assert landed("sales.clients").rows() == warehouse.relations[0].rows
    assert landed("sales.emails").shape == (0, 1)
    emails = [row[warehouse.cased("email")] for row in reader(folder).sample(found["wh.sales.clients"], 2)]
    assert emails == ["0@x.example", "1@x.example"]


@pytest.mark.slow
def test_freshness_goes_by_the_warehouses_own_times_and_scans_nothing_untouched(warehouse, folder):
    [(node, table)] = [item for item in reader(folder).harvest().items() if item[1].description]
    clients, now = warehouse.relations[0], datetime(2026, 6, 1, tzinfo=UTC)

    def look(days):
        warehouse.statements.clear()
        look_at(folder.store, reader(folder), node, table, at := now + timedelta(days))
        with folder.store.read() as connection:
            return last_refresh(Graph(connection), node, at)

    assert look(0) == look(1) == (clients.changed_at, "first look")
    assert not [sql for sql in warehouse.statements if "count(*)" in sql]
    clients.rows[0], clients.changed_at = (0, "new@x.example"), now + timedelta(1.5)
    assert look(2) == (clients.changed_at, "changed rows")


@pytest.mark.slow
def test_a_view_is_hashed_since_its_rows_change_elsewhere(warehouse, folder):
    view, rows = harvested(folder)["wh.sales.spend"], warehouse.relations[2].rows
    rows.append(("a", "b"))
    before = reader(folder).data_fingerprint(view)
    rows[0] = ("b", "a")
    assert reader(folder).data_fingerprint(view) != before
    assert reader(folder).data_stamp(view) is None


@pytest.mark.slow
def test_a_hidden_schema_is_an_error_until_it_is_excluded(warehouse, folder):
    folder.harvest()
    warehouse.hidden.add(schema := warehouse.cased("eu_hr"))
    with pytest.raises(InputError, match=rf'source wh: no longer shows .* add "{schema}\.\*" to `exclude`'):
        folder.harvest()
    with folder.store.read() as connection:
        assert len(Graph(connection).harvested("wh")) == 5
    warehouse.configure(schemas=["sales", "eu_hr"])
    with pytest.raises(InputError, match='shows this user no schema "eu_hr"'):
        folder.harvest()
    warehouse.configure(exclude=["eu_*.*"])
    assert (len(folder.harvest()), drift(folder)) == (4, [])
    del warehouse.relations[3]
    warehouse.configure(schemas=["sales"])
    assert harvested(folder)["wh.sales.orders"].keys
    assert drift(folder) == [("table_removed", "wh.sales.emails")]


@pytest.mark.slow
@only("bigquery")
def test_a_dataset_that_is_not_found_was_dropped(warehouse, folder):
    folder.harvest()
    warehouse.relations.pop()
    folder.harvest()
    assert drift(folder) == [("table_removed", "wh.eu_hr.staff")]


@pytest.mark.slow
@only("snowflake")
def test_others_views_and_dynamic_tables_are_traced_and_the_unreadable_are_gaps(warehouse, folder):
    view = warehouse.relations[2]
    dynamic = (
        "create dynamic table LIVE(EMAIL) target_lag = '1 minute' warehouse = XS as select email from clients"
    )
    view.is_owned = False
    warehouse.relations += [
        Relation("SALES", "LIVE", {"EMAIL": "VARCHAR(80)"}, "dynamic", dynamic),
        replace(view, name="SECURE", sql=None),
        replace(view, name="TORN", sql=view.sql[:-12]),
        replace(view, name="CUT", sql="select 'x' as email"),
    ]
    folder.harvest()
    traced = {label.rpartition(".")[2]: found for label, found in lineage(folder).items()}
    assert {name for name, found in traced.items() if found.gaps} == {"secure", "torn", "cut"}
    assert {link.source_column for link in traced["live"].links if link.is_edge} == {"EMAIL"}


def test_a_refused_login_does_not_show_the_secret(warehouse, folder, monkeypatch):
    monkeypatch.setenv("SECRET", "wrong-hunter2")
    with pytest.raises(InputError, match=r"assay.yaml:1: source wh: cannot be read: .*\*\*\*") as raised:
        folder.harvest()
    assert "hunter2" not in str(raised.value)


def test_a_query_that_takes_too_long_names_the_setting(warehouse, folder):
    warehouse.configure(timeout_seconds=1)
    pattern, answer = {
        "snowflake": ("query-request", Answer(Snowflake.failure("000630", "Statement reached its timeout."))),
        "bigquery": ("POST .*/queries", BigQuery.failure(499, "Job execution was cancelled: Job timed out")),
        "databricks": ("statements(/s)?$", Answer({"statement_id": "s", "status": {"state": "RUNNING"}})),
    }[warehouse.dialect]
    warehouse.before(pattern, lambda _: answer, times=100)
    with pytest.raises(InputError, match=r"stopped after 1 seconds. Raise the source's timeout_seconds"):
        folder.harvest()
    if warehouse.dialect == "bigquery":
        assert int(warehouse.seen(pattern)[0].json["jobTimeoutMs"]) == 1000
    if warehouse.dialect == "databricks":
        assert warehouse.seen("cancel")


@only("snowflake")
def test_snowflake_signs_in_with_a_key_and_without_telemetry(warehouse, folder):
    url = f"{warehouse.address().replace(':${SECRET}', '')}&role=READER&warehouse=XS&private_key_file=key.p8"
    warehouse.configure(url, timeout_seconds=45)
    with pytest.raises(InputError, match=r"cannot be read: .*key"):
        folder.harvest()
    key = folder.write("key.p8", private_key())
    key.chmod(0o600)
    reader(folder).harvest()
    [login] = warehouse.seen("login-request")
    sent = Snowflake.body(login)["data"]
    assert sent["AUTHENTICATOR"] == "SNOWFLAKE_JWT"
    assert (login.query["roleName"], login.query["warehouse"]) == ("READER", "XS")
    assert os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"
    assert str(sent["SESSION_PARAMETERS"]["CLIENT_TELEMETRY_ENABLED"]).lower() == "false"
    assert int(sent["SESSION_PARAMETERS"]["STATEMENT_TIMEOUT_IN_SECONDS"]) == 45


@only("bigquery")
def test_bigquery_signs_in_with_a_key_file_and_bills_another_project(warehouse, folder):
    account = {
        "private_key": private_key(),
        "client_email": "a@x.example",
        "token_uri": f"{warehouse.url}/token",
    }
    options = f"credentials_path=key.json&api_endpoint={warehouse.url}&billing_project_id=payer"
    warehouse.configure(f"bigquery://acme-prod/eu_hr?{options}&maximum_bytes_billed=1000")
    for text in ("hunter2", "[]", "{}", json.dumps(account | {"private_key": "hunter2"})):
        folder.write("key.json", text)
        with pytest.raises(InputError, match=r"key file, in JSON\. It holds something else\.$"):
            folder.harvest()
    folder.write("key.json", json.dumps(account))
    assert list(folder.harvest()) == ["wh.eu_hr.staff"]
    sent = {(call.path, call.json["maximumBytesBilled"]) for call in warehouse.seen("POST .*/queries")}
    assert sent == {("/bigquery/v2/projects/payer/queries", "1000")}


@only("databricks")
def test_databricks_signs_in_as_a_service_principal(warehouse, folder):
    warehouse.configure(warehouse.address().replace("token:", "robot:") + "&schema=EU_HR")
    assert list(folder.harvest()) == ["wh.eu_hr.staff"]


@only("databricks")
def test_a_part_of_an_answer_is_no_answer(warehouse, folder):
    clients = harvested(folder)["wh.sales.clients"]
    for answer, expected in (
        (Answer([]), "only a part of an answer"),
        (Answer({}, 403), r"storage \(Forbidden\)\.$"),
    ):
        warehouse.before("GET /storage/1", lambda _, answer=answer: answer)
        with pytest.raises(InputError, match=expected):
            reader(folder).land(clients, folder.path / "copy.parquet")


@pytest.mark.slow
@only("bigquery")
def test_a_billed_warehouse_is_polled_once_an_hour(warehouse, folder, monkeypatch):
    folder.harvest()
    table, memories = SourceTable("wh", "sales.clients"), ({}, {})

    def requests_at(seconds):
        nonlocal memories
        monkeypatch.setattr(polling, "time", type("Clock", (), {"time": lambda: seconds}))
        warehouse.calls.clear()
        schema = polling.poll_schema(folder.workspace, folder.store, "wh", memories[0])
        memories = schema.memory, polling.poll_data(folder.workspace, folder.store, table, memories[1]).memory
        return len(warehouse.calls), bool(schema.run_key)

    assert requests_at(3600)[0]
    warehouse.relations[0].columns["phone"] = "STRING"
    assert requests_at(7199) == (0, False)
    assert requests_at(7200)[1]
    warehouse.configure(poll_seconds=5)
    assert requests_at(7205)[0]


@pytest.mark.parametrize("account", ["acme-prod", "xy123", "xy123.eu-west-1", "xy123.east-us-2.azure"])
def test_snowflakes_namespace_is_the_one_that_dbt_ol_sends(folder, account):
    folder.write("assay.yaml", f"""sources: {{wh: {{url: 'snowflake://a@{account}/"Mixed"'}}}}""")
    assert reader(folder).naming().node("S", "T") == (f"snowflake://{fix_account_name(account)}", "Mixed.S.T")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("snowflake://a:b@acme?host=127.0.0.1", "names no database. Write it as snowflake://"),
        ("bigquery://", "names no project"),
        (
            "bigquery://t:x@p?api_endpoint=http://127.0.0.1:1&credential_path=k",
            'Did you mean "credentials_path"',
        ),
        ("databricks://token:x@127.0.0.1:1", "names no catalog"),
        ("databricks://127.0.0.1:1?catalog=c", "names no token"),
        (
            "databricks://token:x@127.0.0.1:1?catalog=c&http_path=/sql/protocolv1/o/1/2",
            "names no SQL warehouse",
        ),
        ("databricks://token:x@127.0.0.2:1?catalog=c&protocol=http", "only by https"),
    ],
)
def test_a_url_that_lacks_something_says_what(folder, url, expected):
    folder.write("assay.yaml", f"sources: {{wh: {{url: '{url}'}}}}")
    with pytest.raises(InputError, match=f"assay.yaml:1: source wh: .*{expected}"):
        folder.harvest()


@pytest.mark.parametrize("extra", ["snowflake", "bigquery", "databricks", "mysql"])
def test_a_missing_driver_names_the_install_command(folder, monkeypatch, extra):
    monkeypatch.setitem(extras.EXTRAS, extra, ("not_installed",))
    folder.write("assay.yaml", f"sources: {{wh: {{url: '{extra}://a:b@127.0.0.1/c'}}}}")
    with pytest.raises(InputError, match=rf"source wh: .*pip install .*\[{extra}\]"):
        folder.harvest()


@only("snowflake")
def test_a_list_that_snowflake_finds_too_long_is_read_in_parts(warehouse, folder):
    warehouse.relations = [
        Relation(schema, name, {"ID": "NUMBER(38,0)"}, primary=("ID",)) for schema in "ABC" for name in "VWXY"
    ]
    whole = reader(folder).harvest()
    warehouse.most_rows = 4
    assert reader(folder).harvest() == whole
    assert [table.keys for table in whole.values()] == [(Key("primary", ("ID",)),)] * 12
    warehouse.relations.append(Relation("B", "Z", {"ID": "NUMBER(38,0)"}))
    with pytest.raises(InputError, match=r'B has more tables .* Add "B.\*" to `exclude`'):
        folder.harvest()


@only("databricks")
def test_the_tables_behind_a_materialized_view_are_left_out(warehouse, folder):
    pipeline = "96ea77da_1b2c_4d3e_8f40_0123456789ab"
    names = ("event_log_2026", f"event_log_{pipeline}", f"__materialization_mat_{pipeline}_emails_1")
    warehouse.relations = [Relation("sales", name, {"id": "bigint"}) for name in names]
    assert list(harvested(folder)) == ["wh.sales.event_log_2026"]
