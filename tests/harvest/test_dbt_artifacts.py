import gzip
import json

import pytest

from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_artifacts import read_artifacts

MANIFEST = json.dumps({"nodes": {"model.shop.a": {"resource_type": "model", "name": "a"}}})
CATALOG = json.dumps({"nodes": {"model.shop.a": {"columns": {"id": {"type": "int", "index": 1}}}}})


@pytest.mark.parametrize("folder", [".", "target"])
@pytest.mark.parametrize(
    ("suffix", "encode"),
    [
        ("", str.encode),
        ("", lambda text: text.encode("utf-8-sig")),
        ("", lambda text: text.encode("utf-16")),
        (".gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_artifacts_are_found_and_read(tmp_path, folder, suffix, encode):
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / f"manifest.json{suffix}").write_bytes(encode(MANIFEST))
    (tmp_path / folder / f"catalog.json{suffix}").write_bytes(encode(CATALOG))

    [node] = read_artifacts(tmp_path).nodes.values()

    assert [(column.name, column.type) for column in node.columns] == [("id", "int")]


def test_the_catalog_is_optional_and_the_manifest_may_be_named(tmp_path):
    (tmp_path / "manifest.json").write_text(MANIFEST)

    assert read_artifacts(tmp_path / "manifest.json").nodes["model.shop.a"].columns == ()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no manifest.json here or in target/. Run `dbt compile`"),
        ({"manifest.json": b'{"nodes":\n'}, "manifest.json:2:1: not valid JSON"),
        ({"manifest.json": b'{"a": "\xe9"}'}, "byte 7 is not utf-8"),
        ({"manifest.json.gz": gzip.compress(MANIFEST.encode())[:30]}, "damaged or cut short"),
        ({"manifest.json": MANIFEST.encode(), "catalog.json": b"[]"}, "catalog.json is not a dbt catalog"),
    ],
)
def test_bad_artifacts_name_the_file_and_the_cure(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=message) as raised:
        read_artifacts(tmp_path)
    assert str(tmp_path) in str(raised.value)


def test_a_missing_folder(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        read_artifacts(tmp_path / "absent")
