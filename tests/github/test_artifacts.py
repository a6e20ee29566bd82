import struct
import zipfile

import pytest

from metadata_assets.github import archives
from metadata_assets.github.archives import read_archive
from metadata_assets.github.failures import Unusable
from metadata_assets.store.github_schema import runs
from tests.support.github import FORK
from tests.support.github_app import WITHOUT_AMOUNT, manifest, on_both_stores, project, zipped
from tests.support.loopback import Answer

LIMIT = 100_000


@on_both_stores
def test_waiting_ends_in_failure_and_a_late_artifact_still_counts(store, app, github):
    github.upload("main", project(), "push", "main")
    github.open(1, "one")
    app.settle()
    app.settle(minutes=59)
    assert github.check("one")["status"] == "in_progress"
    app.settle(minutes=1)
    assert app.conclusion() == "failure"
    assert "ERR_EVIDENCE_MISSING" in app.summary() and "head commit" in app.summary()
    github.upload("one", project())
    app.settle()
    assert app.conclusion() == "success"


@pytest.mark.parametrize("upload", [{"archive": None}, {"archive": b"", "expired": True}])
def test_a_finished_run_without_the_artifact_fails_at_once(app, github, upload):
    github.upload("main", event="push", branch="main", **upload)
    github.open(1, "one")
    app.settle()
    assert app.conclusion() == "failure"
    assert "ERR_EVIDENCE_MISSING" in app.summary() and "base commit" in app.summary()


def test_only_trusted_runs_speak_for_a_commit(app, github):
    app.propose()
    no_dashboard = project(dashboard_owner=None)
    github.upload("main", no_dashboard, "pull_request", "main", FORK)
    github.upload("main", no_dashboard, "push", "main", FORK)
    github.upload("main", no_dashboard, "pull_request", "main")
    github.upload("main", no_dashboard, "pull_request_target", "main")
    github.upload("main", no_dashboard, "push", "topic")
    github.upload("main", no_dashboard, "merge_group", "gh-readonly-queue/main/other/pr-1-a")
    github.upload("main", no_dashboard, "push", "main", workflow=".github/workflows/other.yml")
    github.upload("tip of main", no_dashboard, "push", "main")
    github.upload("one", project(), origin=FORK)
    app.settle()
    [run] = app.rows(runs)
    assert [run.base_artifact_id, run.head_artifact_id] == [each["id"] for each in github.artifacts[:2]]
    assert app.conclusion() == "failure"


def test_of_a_runs_attempts_the_last_is_read_whatever_its_id(app, github):
    app.propose()
    github.upload("one", project(), created_at="2000-01-01T00:00:00Z", workflow_run=github.runs[-1])
    app.settle()
    assert app.conclusion() == "failure"


@pytest.mark.parametrize("claims", [{}, {"size_in_bytes": 10}])
def test_an_oversized_artifact_fails_whatever_size_it_claims(app, github, storage, claims):
    app.configure(max_artifact_mb=0.01)
    app.propose()
    github.upload(
        "one", zipped({"manifest.json": manifest(), "x": bytes(10_000)}, zipfile.ZIP_STORED), **claims
    )
    app.settle()
    assert app.conclusion() == "failure"
    assert "ERR_EVIDENCE_TRUNCATED" in app.summary()
    assert len(storage.calls) == 1 + len(claims)


@pytest.mark.parametrize(
    "answer", [Answer(project(WITHOUT_AMOUNT)), Answer(b"", 503)], ids=["altered", "503"]
)
def test_a_bad_download_is_tried_again_and_its_address_stays_secret(app, storage, caplog, answer):
    caplog.set_level("INFO")
    app.propose()
    storage.before("GET", lambda _: answer)
    app.settle()
    assert app.conclusion() is None
    app.settle(seconds=5)
    assert app.conclusion() == "failure"
    assert "sesame" not in caplog.text


def understated(archive, size):
    """The directory says that the file is this small."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


def encrypted(archive):
    at = archive.rindex(b"PK\x01\x02") + 8
    return archive[:at] + b"\x01" + archive[at + 1 :]


BOMB = zipped({"manifest.json": b" " * 10_000_000})
HOSTILE = {
    "empty": (b"", "truncated"),
    "not a zip": (b"<html>", "truncated"),
    "cut short": (project()[:-30], "truncated"),
    "a bomb": (BOMB, "truncated"),
    "a bomb that understates its size": (understated(BOMB, 100), "truncated"),
    "a bomb as catalog": (
        zipped({"manifest.json": manifest(), "catalog.json": bytes(LIMIT + 1)}),
        "truncated",
    ),
    "bzip2": (zipped({"manifest.json": manifest()}, zipfile.ZIP_BZIP2), "truncated"),
    "encrypted": (encrypted(project()), "truncated"),
    "too many files": (zipped({"manifest.json": manifest()} | {str(n): "" for n in range(50)}), "truncated"),
    "half a manifest": (zipped({"manifest.json": '{"nodes": {'}), "truncated"),
    "nested without end": (zipped({"manifest.json": "[" * 90_000}), "truncated"),
    "no manifest": (zipped({"run_results.json": {}}), "missing"),
    "another kind of manifest": (zipped({"manifest.json": {"icons": []}}), "missing"),
    "two manifests": (zipped({"a/manifest.json": manifest(), "b/manifest.json": manifest()}), "ambiguous"),
}


@pytest.mark.parametrize(("archive", "kind"), HOSTILE.values(), ids=HOSTILE)
def test_an_unfit_archive_is_refused(archive, kind, monkeypatch):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 50)
    with pytest.raises(Unusable) as refusal:
        read_archive([archive], None, LIMIT)
    assert refusal.value.kind == kind


def test_damage_anywhere_is_refused_or_harmless():
    archive = project()
    for at in range(len(archive)):
        try:
            read = read_archive([archive[:at], bytes([archive[at] ^ 0xFF]), archive[at + 1 :]], None, LIMIT)
        except Unusable:
            continue
        assert read.nodes["model.shop.orders"].compiled_sql == "select id, amount, region from db.raw.sales"


def test_the_nearest_manifest_is_read_with_its_catalog_and_nothing_is_unpacked(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setattr("tempfile.tempdir", str(work))
    catalog = {"nodes": {"model.shop.orders": {"columns": {"id": {"type": "uuid"}}}}}
    files = {"target/manifest.json": manifest(), "target/catalog.json": catalog, "a/b/manifest.json": "?"}
    read = read_archive([zipped(files | {"../out": "x", str(tmp_path / "absolute"): "x"})], None, LIMIT)
    assert [column.type for column in read.nodes["model.shop.orders"].columns] == ["uuid"]
    assert list(tmp_path.rglob("*")) == [work]
