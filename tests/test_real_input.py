"""`assay init` and a few lines of settings, on data that is not ours."""

from datetime import UTC, datetime

import polars as pl
import pytest

from metadata_assets.evidence.controls.measures import jobs_succeeded
from metadata_assets.evidence.notary import Kept
from metadata_assets.evidence.observed import Observed
from metadata_assets.evidence.period import Period
from metadata_assets.mastering.entities import saved_records
from metadata_assets.mastering.matching.scoring import pairwise_scores
from metadata_assets.mastering.publication import latest_publication

pytestmark = pytest.mark.slow


def test_a_dbt_project_a_live_postgres_and_febrl3(folder, reference_data, new_postgres):
    febrl, erp = reference_data / "matching/febrl3", new_postgres()
    erp.execute("create table t (a int primary key, b text); create view v as select b from t where a > 0")
    folder.assay("init")
    folder.write(
        "assay.yaml",
        f"""
        sources:
          quickbooks: {{path: '{reference_data / "dbt/fivetran_quickbooks"}'}}
          erp: {{url: '{erp.url_without_password}'}}
          febrl: {{path: '{febrl / "records.csv"}'}}
        entities:
          person:
            tables:
              - table: febrl.records
                id: id
                fields: {{given_name: given_name, surname: family_name, address: address, address_2: address,
                  suburb: city, postcode: postcode, state: region, date_of_birth: birth_date,
                  soc_sec_id: national_id}}
        """,
    )
    built = folder.json("run")["built"]
    assert built["lineage/quickbooks"]["edges"] > 1000
    assert built["lineage/quickbooks"]["gaps"] == 0
    assert built["lineage/erp"] == {"traced": 1, "edges": 2, "consumers": 0, "gaps": 0}

    crosswalk = latest_publication(folder.store, "person").read("crosswalk")
    found = crosswalk.select(record_key="source_id", cluster=pl.col("mdm_id").fill_null(pl.col("source_id")))
    truth = pl.read_csv(febrl / "truth.csv", new_columns=["record_key", "cluster"], infer_schema=False)
    assert pairwise_scores(found, truth).f1 > 0.99


def test_everything_in_postgres_and_no_secret_on_disk(folder, new_postgres, monkeypatch):
    state, erp = new_postgres(), new_postgres()
    monkeypatch.setenv("ASSAY_DATABASE_URL", state.url)
    erp.execute("""
        create schema hr;
        create table hr.staff as select * from (values (1, 'Ada Quillfoot', 'a@x.example'),
            (2, 'Quillfoot, Ada', 'A@x.example'), (3, 'Bo Inkwick', null)) as rows (id, "Full Name", mail)
    """)
    folder.write(
        "assay.yaml",
        f"""
        sources: {{erp: {{url: '{erp.url_without_password}'}}}}
        entities:
          person: {{tables: [{{table: erp.staff, id: id, fields: {{Full Name: name, mail: email}}}}]}}
        """,
    )
    assert folder.json("run")["built"]["golden/person"]["rows"] == 2
    assert state.execute("select status from runs") == [("SUCCESS",)]
    assert state.execute("select count(*) from assay_memberships") == [(3,)]
    files = [path for path in folder.path.glob("**/*") if path.is_file()]
    assert [
        path for path in files if path.suffix in (".sqlite", ".db") or b"s3cret" in path.read_bytes()
    ] == []
    assert state.execute("select count(*) from event_logs where strpos(event, 's3cret') > 0") == [(0,)]


def test_a_users_own_dbt_project_runs_behind_the_drift_checks(folder):
    folder.sql(
        "shop.duckdb",
        """
        create schema raw;
        create table raw.orders as select 1 as id, 10 as amount, 'x' as unused;
        create table raw.clients as select 1 as id;
        """,
    )
    folder.write("assay.yaml", "sources: {shop: {path: shop.duckdb}, models: {project_dir: analytics}}")
    folder.write("analytics/dbt_project.yml", "{name: analytics, profile: p}")
    folder.write(
        "analytics/profiles.yml", "p: {target: t, outputs: {t: {type: duckdb, path: ../shop.duckdb}}}"
    )
    folder.write(
        "analytics/models/s.yml",
        """
        sources:
          - name: raw
            tables: [{name: orders, columns: [{name: amount, data_tests: [not_null]}]}, {name: clients}]
        models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]
        """,
    )
    folder.write(
        "analytics/models/last_order.sql",
        "{{ config(materialized='table') }} select max(id) as id from {{ source('raw', 'orders') }}",
    )
    folder.write("analytics/models/orders.sql", "select id, amount from {{ source('raw', 'orders') }}")
    folder.write("analytics/models/revenue.sql", "select sum(amount) as total from {{ ref('orders') }}")
    folder.write("analytics/models/orders/clients.sql", "select * from {{ source('raw', 'clients') }}")
    project = sorted(folder.path.glob("analytics/**/*"))
    report = folder.json("run")
    assert (report["not_built"], report["warnings"]) == ([], [])
    assert folder.sql("shop.duckdb", "from revenue") == [(10,)]
    assert sorted(folder.path.glob("analytics/**/*")) == project
    folder.harvest("shop")
    assert {
        (r["origin"], r["table"], r["column"], r["status"]) for r in folder.json("quality")["results"]
    } == {
        ("dbt", "shop.raw.orders", "amount", "passed"),
        ("dbt", "shop.orders", "id", "passed"),
    }

    folder.sql("shop.duckdb", "alter table raw.orders drop unused")
    folder.assay("drift")
    folder.sql(
        "shop.duckdb", "alter table raw.orders rename amount to amt; insert into raw.orders values (2, 5)"
    )
    report = folder.json("run", exits=1)
    assert (report["not_built"], report["errors"]) == (["dbt/models/orders", "dbt/models/revenue"], [])
    assert folder.sql("shop.duckdb", "from last_order") == [(2,)]


def test_a_dbt_project_gains_its_warehouse_breaks_and_is_mended(folder):
    def write_model(column):
        folder.write(
            "analytics/models/orders.sql", f"select id, {column} from {{{{ source('raw', 'orders') }}}}"
        )
        folder.write(
            "analytics/models/paid.sql", f"{ephemeral} select id, {column} from {{{{ ref('orders') }}}}"
        )
        tests = f"[{{name: {column}, data_tests: [not_null]}}]"
        folder.write("analytics/models/m.yml", f"models: [{{name: orders, columns: {tests}}}]")

    def signs(kind):
        traced = folder.json("trace", "models.total")
        return [
            s["summary"] for n in (traced["start"], *traced["nodes"]) for s in n["signs"] if s["kind"] == kind
        ]

    def failed_jobs():
        with folder.store.read() as connection:
            observed = Observed(folder.store, connection, None, Period.recent(datetime.now(UTC)), Kept())
            return sorted(job.partition("/")[0] for job in jobs_succeeded(observed).exceptions)

    ephemeral = "{{ config(materialized='ephemeral') }}"
    folder.sql("shop.duckdb", "create schema raw; create table raw.orders as select 1 as id, 10 as amount")
    folder.write("analytics/dbt_project.yml", "{name: analytics, profile: p}")
    folder.write(
        "analytics/profiles.yml", "p: {target: t, outputs: {t: {type: duckdb, path: ../shop.duckdb}}}"
    )
    folder.write("analytics/models/total.sql", "select count(id) as n from {{ ref('paid') }}")
    folder.write("analytics/models/s.yml", "sources: [{name: raw, tables: [{name: orders}]}]")
    write_model("amount")
    folder.write("assay.yaml", "sources: {models: {project_dir: analytics}}")
    folder.assay("run")
    folder.assay("tag", "add", "models.orders.amount", "PII")

    folder.write("assay.yaml", "sources: {shop: {path: shop.duckdb}, models: {project_dir: analytics}}")
    folder.assay("run")
    assert (signs("changed"), signs("failed"), failed_jobs()) == ([], [], [])
    assert "PII" in folder.assay("tag", "show", "models.orders.amount").stdout

    folder.sql("shop.duckdb", "alter table raw.orders rename amount to amt")
    folder.assay("drift", exits=1)
    folder.assay("drift", "accept", "--reason", "It will be mended")
    folder.assay("run", exits=1)
    assert (signs("failed"), failed_jobs()) == (
        ["the last run of models.orders failed"],
        ["assay", "dagster"],
    )

    write_model("amt")
    folder.assay("run")
    folder.harvest("shop")
    assert (signs("failed"), failed_jobs()) == ([], [])
    assert [(r["column"], r["status"]) for r in folder.json("quality")["results"]] == [("amt", "passed")]


def test_a_dbt_model_a_replaced_view_and_a_mapping_table_feed_an_entity(folder):
    folder.sql(
        "erp.duckdb",
        """
        create table raw as select * from (values (1, 'Toolroom'), (2, 'Payroll')) as rows (no, title);
        create table centres as select * from (values ('C7', 'Overheads North')) as rows (code, title);
        create table charged_to as select 2 as department, 'C7' as centre;
        """,
    )
    folder.write("analytics/dbt_project.yml", "{name: analytics, profile: p}")
    folder.write(
        "analytics/profiles.yml", "p: {target: t, outputs: {t: {type: duckdb, path: ../erp.duckdb}}}"
    )
    folder.write("analytics/models/departments.sql", "select no, title from raw")
    folder.assay("init")
    folder.write(
        "dbt_project/models/org_unit__erp__centres.sql",
        "select code as source_id, upper(title) as org_name from {{ source('erp', 'centres') }}",
    )
    folder.write(
        "assay.yaml",
        """
        sources: {erp: {path: erp.duckdb}, models: {project_dir: analytics}}
        entities:
          org_unit:
            tables:
              - {table: models.departments, id: no, fields: {title: org_name}}
              - {table: erp.centres, id: code, fields: {title: org_name}}
            mapping_tables:
              - {table: erp.charged_to, columns: {department: erp.departments, centre: erp.centres}}
        """,
    )
    assert folder.json("run")["not_built"] == []
    golden = latest_publication(folder.store, "org_unit").read("golden")
    assert sorted(golden["source_keys"]) == ["erp.departments:1", "erp.departments:2; erp.centres:C7"]
    assert "OVERHEADS NORTH" in saved_records(folder.store, "org_unit").collect()["org_name"]

    folder.sql("erp.duckdb", "delete from centres")
    select = ["--select", "tables/erp/centres+"]
    assert "erp.centres has no records" in folder.json("run", *select, exits=1)["failed_checks"][0]
    assert folder.json("run", *select, "--confirm-shrink")["built"]["golden/org_unit"]["rows"] == 2

    folder.sql("erp.duckdb", "alter table charged_to drop centre")
    assert "erp.charged_to.centre was removed" in folder.assay("drift", exits=1).stdout


def test_a_hub_model_needs_no_entity(folder):
    folder.assay("init")
    folder.write("orders.csv", "id\n1\n")
    folder.write("assay.yaml", "sources: {shop: {path: orders.csv}}")
    folder.write(
        "dbt_project/models/m.sql", "-- Was source('shop', 'old').\nfrom {{ source('shop', 'orders') }}"
    )
    assert folder.json("run")["built"]["hub/m"] == {"rows": 1}
