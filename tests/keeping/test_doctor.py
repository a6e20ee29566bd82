import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from metadata_assets import extras
from metadata_assets.errors import InputError
from metadata_assets.keeping.doctor import sources, store
from metadata_assets.store.database import Store, prepare_home
from tests.support.backups import snapshot
from tests.support.evidence import assay
from tests.support.postgres import PASSWORD, free_port


def examine(hub, *options):
    """What is not ok, by name."""
    result = assay(hub.folder, "doctor", "--format", "json", *options)
    report = json.loads(result.stdout)
    is_sick = any(check["status"] == "problem" for check in report["checks"])
    assert (result.exit_code, report["healthy"]) == (int(is_sick), not is_sick)
    found = {check["name"]: check["message"] for check in report["checks"] if check["status"] != "ok"}
    return {name: message for name, message in found.items() if name != "disk"}


def in_store(home, sql):
    with closing(sqlite3.connect(home / "store.sqlite")) as connection:
        connection.executescript(sql)


def test_an_empty_folder_is_healthy_and_stays_empty(new, monkeypatch):
    monkeypatch.setenv("ASSAY_TOKEN", "assay_guess")
    assert examine(new) == {}
    assert "`assay init`" in assay(new.folder, "doctor").stdout
    assert list(new.folder.path.iterdir()) == []


def test_a_whole_workspace_is_healthy_and_stays_as_it_was(new, stored):
    new.command("restore", stored)
    before = snapshot(new.folder.path)
    with new.folder.store.lock("entity-person"):
        checks = {check["name"]: check["message"] for check in new.command("doctor")["checks"]}
    assert "entity-person" in checks["locks"]
    assert checks["publications"].startswith("Entities: 2.")
    assert snapshot(new.folder.path) == before


@pytest.mark.slow
def test_each_harm_to_the_home_is_named_with_its_cure(new, stored, tmp_path):
    new.command("restore", stored)
    whole = shutil.move(home := new.folder.path / ".assay", tmp_path / "whole")
    shutil.rmtree(new.folder.path / ".assay-erasures")

    def scribble():
        with (home / "store.sqlite").open("r+b") as stream:
            stream.seek(-4096, os.SEEK_END)
            stream.write(b"\xff" * 4096)

    def cut_short(pattern):
        for path in home.glob(pattern):
            path.write_text("cut")

    harms = [
        ("store", "assay restore", scribble),
        ("store", "restore a backup", lambda: cut_short("store.sqlite")),
        ("store", "there is no store", (home / "store.sqlite").unlink),
        ("store", "assay_outbox is missing", lambda: in_store(home, "drop table assay_outbox")),
        ("store", "refers to one", lambda: in_store(home, "delete from assay_nodes where id = 1")),
        (
            "ledger",
            "assay audit verify",
            lambda: in_store(home, "delete from assay_ledger where sequence = 2"),
        ),
        ("signing key", "another signer", (home / "signing-key.pem").unlink),
        ("signing key", "chmod 600", lambda: (home / "signing-key.pem").chmod(0o644)),
        ("publications", "published/golden/vendor", lambda: cut_short("published/golden/vendor/*.parquet")),
        ("publications", "published/review/person", lambda: shutil.rmtree(home / "published/review")),
        ("publications", "records/vendor.parquet", lambda: cut_short("records/vendor.parquet")),
        ("erasures", "Put it back", lambda: shutil.rmtree(home / "erasures")),
        ("erasures", "assay erasures finish", lambda: in_store(home, "delete from assay_erasures")),
    ]
    for name, cure, harm in harms:
        shutil.copytree(whole, home)
        harm()
        found = examine(new)
        assert list(found) == [name] and cure in found[name]
        shutil.rmtree(home)


def test_an_older_store_is_not_migrated(new):
    prepare_home(home := new.folder.path / ".assay")
    (old := Store.as_found(home, None)).migrate("0003")
    assert "revision 0003" in examine(new)["store"]
    assert old.found_revision() == "0003"


@pytest.mark.slow
def test_a_writer_that_does_not_end_is_named(store, new, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(store.home))
    assert examine(new) == {}
    with store.write():
        assert "could not be written within 1 s" in examine(new, "--timeout", "1")["locks"]


def test_a_full_disk_is_a_problem(new, monkeypatch):
    monkeypatch.setattr(store, "free_bytes", lambda _: 10**6)
    assert "Make room" in json.dumps(new.command("doctor", exits=1))


def test_a_database_gains_no_table_and_loses_no_secret(new, new_postgres, monkeypatch):
    monkeypatch.setenv("ASSAY_DATABASE_URL", (database := new_postgres()).url)
    assert examine(new) == {}
    assert database.execute("select 1 from pg_tables where schemaname = 'public'") == []
    monkeypatch.setenv("ASSAY_DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/a")
    assert "that the server is up" in (message := examine(new)["store"]) and "hunter2" not in message


def test_a_mistake_in_the_settings_stops_no_other_check(new):
    new.folder.write("assay.yaml", "sorces: {}")
    new.folder.write(".assay/store.sqlite", "not a database")
    found = examine(new)
    assert list(found) == ["settings", "store"] and "assay.yaml:1" in found["settings"]


def test_every_source_is_read_and_each_fault_named(new, new_postgres, monkeypatch):
    (database := new_postgres()).execute("create table orders (id int)")
    monkeypatch.setenv("DB_USER", "secret-name")
    new.folder.sql("shop.duckdb", "create table people (id int, name text)")
    new.folder.write("target/manifest.json", "{")
    new.folder.write("project/dbt_project.yml", "name: a")
    settings = {
        "sources": {
            "erp": {"url": database.url_without_password},
            "stranger": {"url": database.url_without_password.replace("//assay", "//${DB_USER}")},
            "unset": {"url": "postgresql://me:${NOT_SET}@127.0.0.1/db"},
            "shop": {"path": "shop.duckdb"},
            "lost": {"path": "shoq.duckdb"},
            "artifacts": {"path": "target"},
            "project": {"project_dir": "project", "profiles_dir": "project"},
        },
        "entities": {"person": {"tables": [{"table": "shop.people", "id": "id", "fields": {"nam": "name"}}]}},
        "governance": {"glossary": "terms.yaml"},
    }
    new.folder.write("assay.yaml", json.dumps(settings))
    before, found = snapshot(new.folder.path), examine(new)
    expected = {
        "governance.glossary": "does not exist",
        "variable NOT_SET": "sources.unset.url needs it",
        "source stranger": "authentication failed",
        "source unset": "NOT_SET",
        "source shop": 'Did you mean "name"?',
        "source lost": 'Did you mean "shop.duckdb"?',
        "source artifacts": "not valid JSON",
        "source project": "profiles.yml does not exist",
    }
    assert found.keys() == expected.keys()
    assert [name for name in expected if expected[name] not in found[name]] == []
    assert PASSWORD not in str(found) and "secret-name" not in str(found)
    assert snapshot(new.folder.path) == before and not (new.folder.path / ".assay").exists()


def test_a_dbt_project_without_its_database_is_said_to_be_unguarded(folder):
    folder.write("project/dbt_project.yml", "{name: p, profile: p}")
    folder.write("project/profiles.yml", "p: {}")
    folder.write("assay.yaml", "sources: {models: {project_dir: project}}")
    [check] = sources.check_sources(folder.workspace, 30)
    assert (check.status, "Add its database" in check.message) == ("warning", True)


def test_sources_are_asked_together_and_late_ones_are_left(folder, monkeypatch):
    names = [f"late{number}" for number in range(sources._AT_ONCE + 1)]
    folder.write("a.csv", "id\n1\n")
    folder.write(
        "assay.yaml", json.dumps({"sources": {name: {"path": "a.csv"} for name in ["a", "b", *names, "z"]}})
    )
    together, end, harvest = threading.Barrier(2, timeout=30), threading.Event(), sources._harvest
    tables = harvest(folder.workspace, "a")

    def slowly(_, source):
        if source in ("a", "b"):
            together.wait()
        elif source in names:
            end.wait()
        return tables

    monkeypatch.setattr(sources, "_harvest", slowly)
    try:
        checks = sources.check_sources(folder.workspace, 1)
    finally:
        end.set()
    assert [check.status for check in checks] == ["ok", "ok", *["problem"] * len(names), "ok"]
    assert "No answer in 1 s" in checks[2].message


def test_variables_and_extras_that_the_settings_need(new, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "mysql", ("no_such_driver",))
    monkeypatch.setitem(extras.EXTRAS, "atlas", ("no_such_client",))
    monkeypatch.setenv("HOOK", "json://127.0.0.1/very-secret")
    monkeypatch.setenv("ASSAY_DEBEZIUM_SECRET", "too short")
    settings = f"""
        sources: {{erp: {{url: "mariadb://me@127.0.0.1:{free_port()}/erp"}}}}
        publish:
          om: {{type: openmetadata, url: "http://127.0.0.1:1", token_env: OM_TOKEN}}
          atlas: {{type: atlas, url: "http://127.0.0.1:1", token_env: HOOK}}
        notify: {{fallback: "${{HOOK}}", routes: {{finance: "${{FINANCE_HOOK}}"}}}}
        entities: {{person: {{tables: [{{table: erp.a, fields: {{n: name, app_env: text}}}}]}}}}
        governance: {{mask_key_env: MY_KEY}}
        github: {{app_id: 1, installations: [1]}}
        """
    new.folder.write("assay.yaml", settings)
    found = examine(new)
    variables = [f"variable {name}" for name in ("OM_TOKEN", "FINANCE_HOOK", "MY_KEY")]
    secrets = ["Debezium's secret", "the GitHub App's secrets"]
    assert found.keys() == {*variables, *secrets, "extra atlas", "extra mysql", "source erp"}
    assert "pip install" in found["extra mysql"] and "[mysql]" in found["extra mysql"]
    assert "very-secret" not in assay(new.folder, "doctor").stdout


def test_a_token_needs_the_right_to_operate(new, monkeypatch):
    monkeypatch.setenv(
        "ASSAY_TOKEN", assay(new.folder, "token", "create", "a", "--role", "analyst").stdout.strip()
    )
    with pytest.raises(InputError, match="may not run"):
        new.command("doctor")
