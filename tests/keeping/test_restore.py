import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from datetime import UTC, datetime
from zipfile import ZIP_BZIP2, ZipFile, ZipInfo

import pytest
import sqlalchemy as sa

from metadata_assets.errors import InputError
from metadata_assets.keeping import backup, layout, restore, rows, staging
from metadata_assets.mastering.suppression.keys import Key
from metadata_assets.store import schema
from metadata_assets.store.database import REVISION, VERSION_TABLE, Store, prepare_home
from metadata_assets.store.pooled import PooledStore
from tests.support.backups import all_rows, altered, snapshot
from tests.support.erasure import CRM, HR, MAPPING, files_holding
from tests.support.evidence import assay, decide
from tests.support.hub import Hub
from tests.support.workspaces import Folder

NODES, RECORDS = "store/assay_nodes.jsonl", "home/records/person.parquet"
AWKWARD_JSON = {"z": [1e-320, 2**70, 1.0, None], "a": "\x00é😀\ud800"}


@pytest.mark.slow
def test_a_workspace_moves_to_postgresql_and_back(stored, tmp_path, new_postgres, monkeypatch):
    first, second, third = (Hub(Folder(tmp_path.resolve() / name)) for name in "abc")
    first.command("restore", stored)
    with first.folder.store.write() as connection:
        for name, value in {"object": AWKWARD_JSON, "null": None, "text": "5"}.items():
            connection.execute(schema.metadata.tables["assay_commitments"].insert(), _commitment(name, value))
        moment = datetime(2, 3, 4, 5, 6, 7, 8, UTC)
        measured = {"node_id": 1, "name": "\\N\t'\"%s", "measured_at": moment, "value": 0.1 + 0.2}
        connection.execute(schema.measurements.insert(), [measured, measured | {"value": float("inf")}])
    held, exported = all_rows(first.folder.store), assay(first.folder, "export").stdout
    first.command("backup", tmp_path / "a.zip")

    monkeypatch.setenv("ASSAY_DATABASE_URL", new_postgres().url)
    second.command("restore", tmp_path / "a.zip")
    assert not (second.folder.path / ".assay/store.sqlite").exists()
    store = second.folder.store
    assert all_rows(store) == held
    assert assay(second.folder, "export").stdout == exported
    assert second.command("audit", "verify")["intact"]
    second.command("backup", tmp_path / "b.zip")
    with store.write() as connection:
        counted = [(t, t.autoincrement_column) for t in rows.tables(connection)]
        for table, column in [(table, column) for table, column in counted if column is not None]:
            following = sa.func.nextval(sa.func.pg_get_serial_sequence(table.name, column.name))
            highest = connection.scalar(sa.select(sa.func.max(column))) or 0
            assert connection.scalar(sa.select(following)) == highest + 1, table.name
    with pytest.raises(InputError, match="that database has a workspace already"):
        third.command("restore", tmp_path / "b.zip")

    monkeypatch.delenv("ASSAY_DATABASE_URL")
    third.command("restore", tmp_path / "b.zip")
    assert all_rows(third.folder.store) == held
    assert assay(third.folder, "export").stdout == exported


def _commitment(name, terms):
    return {"kind": "test", "name": name, "terms": terms}


def test_a_restored_workspace_needs_nothing_of_the_old_one(hub, new):
    token = assay(hub.folder, "token", "create", "me", "--role", "admin").stdout.strip()
    hub.command("audit", "checkpoint")
    hub.command("backup", new.folder.path / "b.zip")
    ids, held, old = hub.ids, all_rows(hub.folder.store), snapshot(hub.folder.path / ".assay")
    shutil.rmtree(hub.folder.path)
    new.command("token", "list")  # An empty store is in nobody's way.

    assert "no suppression list" in new.command("restore", "b.zip")["warnings"][0]
    restored = snapshot(home := new.folder.path / ".assay")
    assert {name.partition("/")[0] for name in old.keys() - restored.keys()} == {"work"}
    # The store is written anew, so it has the same rows, whatever its bytes are.
    del restored["store.sqlite"]
    assert restored == {name: old[name] for name in restored}
    assert all_rows(new.folder.store) == held
    assert (home / "signing-key.pem").stat().st_mode & 0o777 == 0o600
    os.environ["ASSAY_TOKEN"] = token
    new.resolve(hr=HR, crm=CRM, mapping=MAPPING)
    assert new.ids == ids


def test_a_backup_of_an_older_revision_is_migrated(new, tmp_path, monkeypatch):
    prepare_home(home := tmp_path / "old")
    (old := Store.as_found(home, None)).migrate("0008")
    decide(old, 2)
    with old.write() as connection:
        connection.exec_driver_sql(
            "insert into assay_tokens values ('hash', 'me', 'admin', '2026-01-02 03:04:05', null, null)"
        )
    monkeypatch.setattr(backup, "REVISION", "0008")
    monkeypatch.setattr(backup, "load_list", lambda _: None)
    backup.back_up(old, tmp_path / "b.zip")
    assert new.command("restore", tmp_path / "b.zip")["revision"] == "0008"
    restored = Store.as_found(new.folder.path / ".assay", None)
    assert restored.found_revision() == REVISION
    assert all_rows(restored)["assay_ledger"] == all_rows(old)["assay_ledger"]
    assert "('domains', [])" in all_rows(restored)["assay_tokens"][0]


@pytest.mark.parametrize(
    "where",
    [
        "another folder",
        *(pytest.param(w, marks=pytest.mark.slow) for w in ("the same home", "another machine")),
    ],
)
def test_somebody_erased_since_does_not_come_back(hub, new, tmp_path, monkeypatch, where):
    hub.command("backup", file := tmp_path / "b.zip")
    others = {key: mdm_id for key, mdm_id in hub.ids.items() if key not in ("hr:1", "crm:7")}
    hub.command("erase", "hr:1", "--reason", "Asked", "--yes")
    shutil.rmtree(hub.folder.path / ".assay")
    if where == "another machine":
        monkeypatch.setenv(
            "ASSAY_ERASURES", str(shutil.move(hub.folder.path / ".assay-erasures", tmp_path / "list"))
        )
    target = hub if where == "the same home" else new

    outcome = target.command("restore", file)
    assert (len(outcome["erased_again"]), outcome["warnings"]) == (1, [])
    assert files_holding(target.folder.path) == set()
    assert target.command("audit", "verify")["intact"]
    target.resolve(hr=HR, crm=CRM, mapping=MAPPING)
    assert target.ids == others | {"hr:1": "", "crm:7": ""}


@pytest.mark.slow
def test_a_legal_hold_cannot_bring_somebody_back(hub, new, tmp_path):
    hub.command("backup", tmp_path / "b.zip")
    hub.command("erase", "hr:1", "--reason", "Asked", "--yes")
    new.folder.write("assay.yaml", "datasets: {golden.person: {legal_hold: A dispute}}")
    with pytest.raises(InputError, match=r"erased since\. A legal hold"):
        new.command("restore", tmp_path / "b.zip")
    assert [path.name for path in new.folder.path.iterdir()] == ["assay.yaml"]


def test_the_list_of_another_workspace_is_not_mixed_in(new, stored):
    with ZipFile(stored) as archive:
        entry = json.loads(archive.read(next(name for name in archive.namelist() if "/E-" in name)))
    new.folder.write(".assay-erasures/key", (key := Key(bytes(32))).secret.hex())
    new.folder.write(".assay-erasures/E-1.json", json.dumps(entry | {"id": "E-1", "key": key.fingerprint}))
    with pytest.raises(InputError, match="suppression list of another workspace"):
        new.command("restore", stored)


def test_data_is_never_overwritten(new, stored):
    for name in ("records/person.parquet", "signing-key.pem", "store.sqlite"):
        path = new.folder.write(f".assay/{name}", "somebody's only copy")
        with pytest.raises(InputError, match=rf"has data already \({name.partition('/')[0]}\)"):
            new.command("restore", stored)
        assert snapshot(new.folder.path) == {f".assay/{name}": b"somebody's only copy"}
        path.unlink()
    decide(new.folder.store)
    with pytest.raises(InputError, match=r"has data already \(store.sqlite\)"):
        new.command("restore", stored)


def test_a_workspace_in_use_is_refused_even_if_it_is_empty(new, stored):
    with new.folder.store.lock("services"), pytest.raises(InputError, match=r"in use.*services"):
        new.command("restore", stored)
    server = PooledStore(new.folder.path / ".assay")
    with pytest.raises(InputError, match=r"in use.*serving"):
        new.command("restore", stored)
    assert not any(map(len, (all_rows(server) | {VERSION_TABLE: []}).values()))


def _entry(name, mode=stat.S_IFREG, method=0):
    entry = ZipInfo(name)
    entry.external_attr, entry.compress_type = (mode | 0o644) << 16, method
    return entry


ODD_BACKUPS = {
    "a path upwards": ({"members": {"home/records/../../../x": b"x"}}, "does not belong"),
    "an absolute path": ({"members": {"/tmp/x": b"x"}}, "does not belong"),
    "an absolute path within": ({"members": {"home//tmp/x": b"x"}}, "does not belong"),
    "a backslash": ({"members": {"home/records/..\\x": b"x"}}, "does not belong"),
    "code for Dagster": ({"members": {"home/dagster/dagster.yaml": b"x"}}, "does not belong"),
    "a stowaway": ({"members": {"home/records/x": b"x"}, "listed": False}, "does not belong"),
    "a link": ({"extra": [(_entry("home/records/x", stat.S_IFLNK), "/etc")]}, "is a link"),
    "a twin": ({"extra": [(RECORDS, "x")]}, "twice"),
    "a file as a folder": ({"members": {f"{RECORDS}/x": b"x"}}, "in the place of another"),
    "a lost file": ({"members": {RECORDS: None}, "listed": False}, "lacks"),
    "a lost table": ({"members": {NODES: None}}, "lacks"),
    "a bomb": ({"members": {RECORDS: bytes(10**7)}, "listed": False}, "another size"),
    "another key": ({"members": {"home/signing-key.pem": bytes(119)}, "listed": False}, "match its hash"),
    "an endless row": ({"members": {NODES: b" " * 3 * 2**20}}, "a row of more than"),
    "a row that is no JSON": ({"members": {NODES: b"[1,"}}, "does not fit"),
    "a row of other width": ({"members": {NODES: b"[1]"}}, "does not fit"),
    "a row twice": ({"members": {NODES: b'[1,"a","b"]\n' * 2}}, "does not fit"),
    "too few rows": ({"members": {NODES: b""}}, "has 0 rows"),
    "no tables": ({"tables": {}}, "not those of revision"),
    "no date": ({"taken_at": None}, "no valid taken_at"),
    "a newer format": ({"format": layout.FORMAT + 1, "tables": 0}, "newer release.*Upgrade Assay"),
    "a newer revision": ({"revision": "9999"}, "newer release.*Upgrade Assay"),
}


@pytest.mark.parametrize("case", ODD_BACKUPS)
def test_an_odd_backup_is_refused_and_nothing_is_left(new, stored, tmp_path, monkeypatch, case):
    changes, refusal = ODD_BACKUPS[case]
    monkeypatch.setattr(layout, "LONGEST_ROW", 2**20)
    with pytest.raises(InputError, match=refusal):
        new.command("restore", altered(stored, tmp_path / "odd.zip", **changes))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "odd.zip"]


def test_what_is_no_whole_backup_is_refused(new, stored, tmp_path):
    whole, path = stored.read_bytes(), tmp_path / "b.zip"
    with ZipFile(tmp_path / "bzip.zip", "w") as archive:
        archive.writestr(_entry("manifest.json", method=ZIP_BZIP2), "{}")
    others = [
        (tmp_path / "bzip.zip").read_bytes(),
        stored.with_name("workspace.zip").read_bytes(),
        b"",
        b"text",
    ]
    for content in [*others, *(whole[:cut] for cut in (100, len(whole) // 2, -30, -1)), whole[200:]]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"not a backup|damaged"):
            new.command("restore", path)
    for path in (tmp_path, tmp_path / "missing.zip"):
        with pytest.raises(InputError, match=r"not a backup|cannot be read"):
            new.command("restore", path)
    assert list(new.folder.path.iterdir()) == []


def test_a_backup_too_large_for_the_disk_is_not_begun(new, stored, monkeypatch):
    monkeypatch.setattr(restore, "free_bytes", lambda _: 1000)
    with pytest.raises(InputError, match="Make room"):
        new.command("restore", stored)
    assert list(new.folder.path.iterdir()) == []


@pytest.mark.parametrize(("module", "step"), [(staging, "_unpack_store"), (restore, "_move_store")])
def test_a_disk_that_fills_leaves_no_data(new, stored, monkeypatch, module, step):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Nothing was restored"):
        patch.setattr(module, step, fill)
        new.command("restore", stored)
    assert [name for name in snapshot(new.folder.path) if "erasures/" not in name] in (
        [],
        [".assay/.gitignore"],
    )
    new.command("restore", stored)


def test_what_postgresql_cannot_take_leaves_its_database_empty(new, tmp_path, new_postgres, monkeypatch):
    store = Store(tmp_path / "old")
    with store.write() as connection:
        connection.execute(schema.nodes.insert().values(namespace="a", name="b\x00"))
    backup.back_up(store, tmp_path / "b.zip")
    monkeypatch.setenv("ASSAY_DATABASE_URL", (database := new_postgres()).url)
    with pytest.raises(InputError, match="assay_nodes has a value"):
        new.command("restore", tmp_path / "b.zip")
    assert database.execute("select 1 from pg_tables where schemaname = 'public'") == []
    assert list(new.folder.path.iterdir()) == []


KILLED = """
import os, signal, sys
from pathlib import Path
from metadata_assets.keeping import restore, staging
module, step = {"restore": restore, "staging": staging}[sys.argv[1]], sys.argv[2]
original = getattr(module, step)
def die(*arguments):
    if sys.argv[3] == "after":
        original(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(module, step, die)
restore.restore(Path(sys.argv[4]), Path(".assay").resolve(), None)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "point"),
    [
        ("sqlite", "staging _unpack_store after"),
        ("sqlite", "restore _move_store before"),
        ("postgresql", "restore _move_store before"),
        ("postgresql", "restore _move_store after"),
    ],
)
def test_a_killed_restore_is_never_used_and_the_next_one_ends_it(
    new, stored, request, monkeypatch, backend, point
):
    if backend == "postgresql":
        monkeypatch.setenv("ASSAY_DATABASE_URL", request.getfixturevalue("new_postgres")().url)
    killed = subprocess.run([sys.executable, "-c", KILLED, *point.split(), stored], cwd=new.folder.path)
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(InputError, match="did not finish"):
        new.command("export")
    assert "did not finish" in json.dumps(new.command("doctor", exits=1))
    if point == "restore _move_store after":
        with pytest.raises(InputError, match="had arrived whole"):
            new.command("restore", stored)
    else:
        new.command("restore", stored)
    assert new.command("doctor")["healthy"]
    assert new.command("audit", "verify")["entries"] > 10


def test_the_history_of_the_hubs_snapshots_is_kept_without_its_views(folder, new):
    store = folder.store
    folder.sql(".assay/hub.duckdb", "create table history as select 7; create view v as from history")
    node = {"resource_type": "model", "name": "history", "config": {"materialized": "table"}}
    for kind, files in (("model", []), ("snapshot", ["hub.duckdb"])):
        manifest = {
            "metadata": {"adapter_type": "duckdb"},
            "nodes": {f"{kind}.a.b": node | {"resource_type": kind}},
        }
        folder.write(".assay/dbt/hub/target/manifest.json", json.dumps(manifest))
        assert backup.back_up(store, folder.path / "b.zip", overwrite=True).files == files
    new.command("restore", folder.path / "b.zip")
    assert new.folder.sql(".assay/hub.duckdb", "show tables") == [("history",)]
