"""The overview, findings, quality and evidence pages, over HTTP."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from metadata_assets.store import ledger, schema
from metadata_assets.store.findings import raise_finding
from tests.support.api import bearer, in_thread, token
from tests.support.quality import Rules
from tests.support.tasks import finished

ODD = '<b>x</b>/"é?#'
PAGES = [
    *("/", "/findings", "/findings/incidents", "/evidence", "/evidence/ledger", "/evidence/pack"),
    *("/quality", "/quality/reconciliation", "/quality/quarantine", "/quality/released"),
]
SHOP = f"""
    create table people (id int, email text, age int, "{ODD.replace('"', '""')}" text);
    insert into people values (1, 'ada@x.example', 30, 'a'), (2, 'bo@x.example', 7, '{ODD}');
    create table orders as select * from (values (1, 1200.5), (2, -3)) as t (id, amount);
    create view paid as select id, amount from orders where amount > 0;
    create view unclear as select * from query('select 1 as one');
    create view totals as select sum(amount) as amount from paid;
"""
RULES = {
    "adult": {"kind": "range", "table": "shop.people", "column": "age", "min": 18, "severity": "block"},
    "positive": {"kind": "range", "table": "shop.orders", "column": "amount", "min": 0, "owner": ODD},
    "has_id": {"kind": "not_null", "table": "shop.orders", "column": "id"},
    "adds_up": {
        "kind": "reconciliation",
        "table": "shop.paid",
        "against": "shop.orders",
        "totals": {"amount": "amount"},
    },
}


@pytest.fixture
def shop(folder):
    rules = Rules(folder)
    folder.sql("shop.duckdb", SHOP)
    rules.declare({"shop": {"path": "shop.duckdb", "owner": "shop-team"}}, RULES)
    folder.harvest()
    rules.command("tag", "add", "shop.people.email", "PII")
    rules.run()
    return rules


@pytest.fixture
def api(folder):
    with in_thread(folder.path / ".assay") as client:
        yield client


def twin(api, path, headers=None, **query):
    """Also draws the page, which must keep users' text as text."""
    page = api.get(path, params=query, headers=headers)
    assert page.status_code == 200, page.text
    assert "<b>x" not in page.text
    return api.get(path, params=query | {"format": "json"}, headers=headers).json()


def as_role(folder, role, **grant):
    return bearer(token(folder.store, role, **grant))


def ids_by_rule(api):
    return {row["details"]["rule"]: row["id"] for row in twin(api, "/findings")["findings"]["rows"]}


def test_an_empty_page_names_the_command_that_fills_it(store, api):
    for path in PAGES:
        twin(api, path)
        # The caller's token is in the ledger already.
        assert ">assay " in api.get(path).text or path == "/evidence/ledger", path
    assert twin(api, "/")["runs"]["median_seconds"] is None
    assert "/quality/run" not in api.get("/quality").text
    assert api.post("/quality/run").status_code == 400
    for path in ("/findings/7", f"/findings/{10**30}", "/findings/incidents/7", "/quality/rule?name=x"):
        assert api.get(path).status_code == 404


def test_a_mistyped_address_is_a_page_only_for_a_browser(store, api):
    as_browser = {"Accept": "text/html"}
    page = api.get("/findngs", headers=as_browser)
    assert page.status_code == 404
    assert "There is no page at this address." in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert api.get("/findngs").json() == {"detail": "Not Found"}
    assert api.get("/api/v1/findngs", headers=as_browser).json() == {"detail": "Not Found"}


def test_what_reaches_furthest_comes_first_and_every_page_draws(store, shop, api):
    overview = twin(api, "/")
    first = overview["attention"]["first"]
    assert [gap["table"] for gap in overview["lineage"]["first_gaps"]] == ["shop.unclear"]
    assert (overview["lineage"]["traced"], overview["lineage"]["derived"]) == (2, 3)
    assert overview["incidents"]["newest"]["cause"]["subject"] == "shop.people"
    ranked = [(row["details"]["rule"], row["blast_radius"]["tables"]) for row in first]
    assert ranked == [("positive", 2), ("adds_up", 1), ("adult", 0)]
    reached = twin(api, f"/findings/{first[0]['id']}")["reached"]["rows"]
    assert [row["table"] for row in reached] == ["shop.paid", "shop.totals"]
    incident = twin(api, f"/findings/incidents/{first[2]['incident']}")["incident"]
    assert (incident["state"], incident["cause"]["subject"]) == ("open", "shop.people")
    assert twin(api, "/findings", owner=ODD)["findings"]["total"] == 1
    assert twin(api, "/findings", severity="error", subject="PEOPLE")["findings"]["total"] == 1
    assert twin(api, "/findings", min_age_days=1)["findings"]["total"] == 0
    assert twin(api, "/evidence/ledger", q="Finding.Opened")["entries"]["total"] == 3
    assert twin(api, "/evidence/ledger", q="%")["entries"]["total"] == 0
    for path in PAGES:
        twin(api, path)


def test_the_overview_counts_the_runs_that_dagster_keeps(store, folder, api, monkeypatch):
    from dagster._core.storage.runs.schema import RunsTable, RunStorageSqlMetadata

    (history := store.home / "dagster" / "history").mkdir(parents=True)
    is_shared = store.engine.dialect.name == "postgresql"
    engine = store.engine if is_shared else sa.create_engine(f"sqlite:///{history / 'runs.db'}")
    RunStorageSqlMetadata.create_all(engine)
    now, day = datetime.now(UTC).timestamp(), 86_400
    runs = [
        ("SUCCESS", now - 2 * day - 10, now - 2 * day),
        ("SUCCESS", now - 2 * day - 30, now - 2 * day),
        ("FAILURE", None, now - day),
        ("STARTED", now, None),
        ("QUEUED", None, None),
        ("SUCCESS", now - 40 * day - 5, now - 40 * day),
    ]
    with engine.begin() as connection:
        for number, (status, start, end) in enumerate(runs):
            values = {"status": status, "start_time": start, "end_time": end}
            connection.execute(RunsTable.insert().values(run_id=f"r{number}", pipeline_name="all", **values))
    engine.dispose()

    shown = twin(api, "/")["runs"]
    assert [shown[key] for key in ("total", "ended", "succeeded", "median_seconds")] == [4, 3, 2, 20]
    assert len(shown["days"]) == 30
    assert [(day["succeeded"], day["failed"]) for day in shown["days"][-3:]] == [(2, 0), (0, 1), (0, 0)]
    assert "Dagster" not in api.get("/").text
    monkeypatch.setenv("ASSAY_DAGSTER_URL", "https://dagster.example/")
    assert 'href="https://dagster.example/runs/r3"' in api.get("/").text


def test_a_step_of_a_reported_run_is_not_counted_again(folder, api):
    now = datetime.now(UTC)
    with folder.store.write() as connection:
        for name, state, parent in [
            ("dag", "COMPLETE", None),
            ("step", "FAIL", "dag"),
            (ODD, "ABORT", "lost"),
        ]:
            job = {"job_namespace": "airflow", "job_name": name, "state": state, "parent_id": parent}
            times = {"event_time": now, "started_at": now - timedelta(seconds=90)}
            connection.execute(schema.runs.insert().values(id=name, **job, **times))
    shown = twin(api, "/")["runs"]
    assert [shown[key] for key in ("kind", "ended", "succeeded", "median_seconds")] == ["reported", 2, 1, 90]
    assert shown["days"][-1] == {"day": str(now.date()), "succeeded": 1, "failed": 1}
    assert sorted((run["state"], run["seconds"]) for run in shown["latest"]) == [
        ("failed", 90),
        ("succeeded", 90),
    ]


def test_hub_targets_show_their_counts_to_those_who_may_read_matching_data(folder, api):
    Rules(folder).resolve(a="id,name,email\n1,Ada Quill,ada@x.example\n2,Bo Inkwick,\n")
    [figures] = twin(api, "/")["targets"].values()
    counts = {figure["name"]: (figure["numerator"], figure["denominator"]) for figure in figures}
    assert counts["duplicate_rate"] == (0, 2)
    assert counts["cross_domain_coverage"] == (0, 0)
    assert twin(api, "/", as_role(folder, "analyst"))["targets"] is None


def test_findings_are_assigned_and_accepted_only_in_the_stewards_domain(shop, folder, api):
    ids = ids_by_rule(api)
    outsider, steward = (as_role(folder, "steward", domains=[name]) for name in ("erp", "shop"))
    assign = {"id": [ids["adult"], ids["adds_up"]], "action": "assign", "text": ODD}
    assert not any(row["may_decide"] for row in twin(api, "/findings", outsider)["findings"]["rows"])
    assert api.post("/findings/decide", data=assign, headers=outsider).status_code == 403
    for mistake in ({"id": []}, {"id": "x"}, {"text": " "}, {"action": "drop"}, {"id": [ids["adult"], 99]}):
        assert api.post("/findings/decide", data=assign | mistake).status_code == 400
    assert twin(api, "/findings", owner=ODD)["findings"]["total"] == 1

    assert api.post("/findings/decide", data=assign, headers=steward).status_code == 303
    assert twin(api, "/findings", owner=ODD)["findings"]["total"] == 3
    accept = {"id": ids["adult"], "action": "accept", "text": ODD}
    assert [api.post("/findings/decide", data=accept).status_code for _ in "12"] == [303, 400]
    assert twin(api, f"/findings/{ids['adult']}")["finding"]["reason"] == ODD
    assert [row["state"] for row in twin(api, "/findings/incidents")["incidents"]["rows"]] == ["accepted"]


def test_a_finding_of_audit_data_is_hidden_from_an_analyst(folder, api):
    with folder.store.write() as connection:
        said = {"subject": "s", "severity": "error", "owner": None, "summary": "Hidden", "details": {}}
        number = raise_finding(connection, kind="control", at=datetime.now(UTC), **said)
    analyst = as_role(folder, "analyst")
    for path in ("/", "/findings", "/findings/incidents", "/findings/incidents/1", f"/findings/{number}"):
        assert "Hidden" in api.get(path).text
        assert "Hidden" not in api.get(path, headers=analyst).text


def test_quarantined_rows_are_masked_and_a_release_counts_at_the_next_run(shop, folder, api):
    [row] = twin(api, "/quality/quarantine", table="shop.people")["held"]["rows"]
    assert row["values"]["email"] == "bo@x.example"
    auditor = as_role(folder, "auditor")
    for output in ("html", "json"):
        masked = api.get(
            "/quality/quarantine", params={"table": "shop.people", "format": output}, headers=auditor
        )
        assert row["id"][:8] in masked.text
        assert "bo@x.example" not in masked.text

    release = {"id": row["id"], "table": "shop.people", "reason": ODD}
    outsider = as_role(folder, "steward", domains=["erp"])
    assert api.post("/quality/release", data=release, headers=outsider).status_code == 403
    assert api.post("/quality/release", data=release | {"id": []}).status_code == 400
    assert api.post("/quality/release", data=release).status_code == 303
    assert twin(api, "/quality/quarantine")["tables"] == {"shop.orders": 1}
    assert [each["reason"] for each in twin(api, "/quality/released")["releases"]["rows"]] == [ODD]

    task = finished(api, api.post("/quality/run", data={"table": "shop.people"}))
    assert task["outcome"]["summary"] == "1 of 1 check passed."
    [result] = twin(api, "/quality", table="shop.people")["results"]["rows"]
    assert result["trend"] == {"last": ["failed", "passed"], "passed": 1, "of": 2}
    assert twin(api, "/quality/rule", name="adult", table="shop.people", column="age")["passed"] == 1
    assert api.post("/quality/recall", data=release).status_code == 303
    assert twin(api, "/quality/released")["releases"]["total"] == 0


def test_a_reconciliation_shows_both_sides_and_a_control_at_risk_becomes_a_finding(shop, api):
    assert "/quality/run" in api.get("/quality/reconciliation").text
    [result] = twin(api, "/quality/reconciliation")["results"]["rows"]
    sides = [(each["here"], each["there"], each["difference"]) for each in result["compared"]]
    assert sides == [("1", "2", "-1"), ("1,200.5", "1,197.5", "3.0")]

    assert api.post("/evidence/assign", data={"control": "tables_owned"}).status_code == 400
    assert api.post("/evidence/assign", data={"control": "totals_reconciled", "to": ODD}).status_code == 303
    controls = {each["control"]: each for each in twin(api, "/evidence", area="Data Quality")["controls"]}
    assert controls.keys() == {"checks_passed", "totals_reconciled"}
    assert controls["totals_reconciled"]["finding"]["owner"] == ODD
    past = twin(api, "/evidence", to="2020-01-31")
    assert (past["statuses"]["at risk"], past["may_assign"]) == (0, False)
    swapped = api.post("/evidence/pack", data={"from": "2020-02-01", "to": "2020-01-01"})
    assert swapped.status_code == 400
    assert "The first day, 2020-02-01, is after the last" in swapped.text


def test_the_ledger_is_paged_and_an_edited_entry_is_named(folder, api):
    with folder.store.write() as connection:
        for _ in range(60):
            ledger.append(connection, "noted", {"what": [ODD], ODD: ODD}, actor=ODD, at=datetime.now(UTC))
    assert twin(api, "/evidence/ledger")["verification"]["intact"]
    older = twin(api, "/evidence/ledger", q=ODD, page=2)["entries"]
    assert (older["total"], len(older["rows"])) == (60, 10)
    with closing(sqlite3.connect(folder.store.home / "store.sqlite")) as database, database:
        database.execute(f"update {schema.ledger.name} set entry = 'x' where sequence = 40")
    assert "Ledger entry 40 was edited." in twin(api, "/evidence/ledger")["verification"]["problems"]
    assert "does not verify" in api.get("/evidence/ledger").text


@pytest.mark.slow
def test_an_auditor_downloads_a_pack_that_verifies(shop, folder, api, browser):
    page = browser(api.base_url, token(folder.store, "auditor"))
    page.get_by_role("link", name="Evidence").click()
    page.get_by_role("link", name="Download a pack").click()
    page.get_by_label("From").fill("2024-01-01")
    page.get_by_role("button", name="Make the pack").click()
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("link", name="Download assay-evidence-2024-01-01").click(timeout=120_000)
    download.value.save_as(folder.path / "pack.zip")

    verified = folder.json("audit", "verify", "pack.zip")
    assert verified["intact"]
    assert verified["records"] >= 3
    assert verified["fingerprint"] in page.inner_text("main")


@pytest.mark.slow
def test_a_steward_accepts_a_finding_and_releases_a_row(shop, folder, api, browser):
    number = ids_by_rule(api)["positive"]
    page = browser(api.base_url.join("/findings"), token(folder.store, "steward", domains=["shop"]))
    page.get_by_label(f"Finding {number}").check()
    page.get_by_label("What to do").select_option("accept")
    page.get_by_label("The owner, or the reason").fill("It is a refund.")
    page.keyboard.press("Enter")
    page.get_by_text("Accepted 1 finding.").wait_for()
    assert ids_by_rule(api).keys() == {"adult", "adds_up"}

    for name in ("Quality", "Quarantine", "shop.people 1"):
        page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("checkbox").check()
    page.get_by_label("Why these rows may pass").fill("The age is a typing mistake.")
    page.get_by_role("button", name="Release the ticked").click()
    page.get_by_text("Released 1 row.").wait_for()
    assert shop.run()["adult"].status == "passed"
