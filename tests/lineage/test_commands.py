import gzip
import json

import pytest
from typer.testing import CliRunner

from metadata_assets.cli.lineage import app
from metadata_assets.errors import InputError

VIEW = "create view v as\nselect café as k, 1 as one -- a comment\nfrom t where b > 0;\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False).stdout


def test_text_ends_with_coverage_and_each_gap(tmp_path):
    (tmp_path / "one.sql").write_text(VIEW, encoding="utf-8")
    (tmp_path / "two.sql").write_text("create view w as select gone from v")

    assert run("sql", "one.sql", "two.sql", "--dialect", "postgres").splitlines() == [
        "v",
        "  k      <- t.café (identity)",
        "  one",
        "  (rows) <- t.b (filter)",
        "",
        "w",
        "  gone",
        "",
        "Coverage: 1 of 2 tables without a gap. Edges: 2.",
        'Gap in w: two.sql: column "gone" is not in v',
    ]


@pytest.mark.parametrize(("name", "text"), [("s.json", '{"t": {"on": "int"}}'), ("s.YML", "t:\n  on: int\n")])
def test_json_output_with_a_schema_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)

    printed = run("sql", "-", "--schema", name, "--format", "json", stdin="select * from t")

    edge = {"source_table": "t", "source_column": "on", "target_table": "result", "target_column": "on"}
    assert json.loads(printed) == {
        "tables": {"result": ["on"]},
        "edges": [{**edge, "type": "DIRECT", "subtype": "IDENTITY"}],
        "gaps": [],
    }


@pytest.mark.parametrize(
    "content",
    [
        *(VIEW.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        VIEW.replace("\n", "\r").encode(),
        VIEW.replace(" ", "\u00a0").encode(),
        gzip.compress(VIEW.encode()),
    ],
    ids=["byte order mark", "UTF-16", "Windows-1252", "carriage returns", "no-break spaces", "gzip"],
)
def test_sql_files_as_editors_save_them(tmp_path, content):
    (tmp_path / "v.sql").write_bytes(content)

    edges = json.loads(run("sql", "v.sql", "--format", "json"))["edges"]

    assert [edge["source_column"] for edge in edges] == ["café", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.json", b'{"t":\n {', r"s.json:2:3: not valid JSON"),
        ("s.yaml", b"t: [a\nu: b", r"s.yaml:2:2: not valid YAML"),
        ("s.json", b'{"t": "a"}', r's.json: The columns of "t"'),
        ("s.json", b"\x00\x01", r"s.json: not text"),
        ("s.yaml", b"\n", r"s.yaml: the file is empty"),
        ("other.json", b"", r"s.json: cannot be read"),
    ],
)
def test_a_bad_schema_file_is_named_with_the_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=message):
        run("sql", "-", "--schema", name.replace("other", "s"), stdin="select 1")


def test_dbt_counts_models(tmp_path):
    nodes = {
        f"model.p.{name}": {"resource_type": "model", "name": name, "compiled_code": sql}
        for name, sql in (("a", "select n from s.numbers"), ("b", None))
    }
    (tmp_path / "manifest.json").write_text(json.dumps({"nodes": nodes}))

    coverage, gap = run("dbt", ".", "--no-cache").splitlines()[-2:]

    assert coverage == "Coverage: 1 of 2 models without a gap. Edges: 1."
    assert gap.startswith("Gap in model.p.b: the model is not compiled")


def test_dbt_keeps_its_cache_in_the_home_folder_unless_told_not_to(tmp_path, monkeypatch):
    node = {"resource_type": "model", "name": "a", "compiled_code": 'select "é\\" as n from s.numbers'}
    (tmp_path / "manifest.json").write_text(json.dumps({"nodes": {"model.p.a": node}}))
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))

    fresh = run("dbt", ".", "--format", "json", "--no-cache")

    assert json.loads(fresh)["edges"][0]["source_column"] == "é\\"
    assert not (tmp_path / "home").exists()
    assert [run("dbt", ".", "--format", "json") for _ in range(2)] == [fresh, fresh]
    assert len(list((tmp_path / "home" / "cache" / "lineage").iterdir())) == 1
    assert (tmp_path / "home" / ".gitignore").read_text() == "*\n"
