import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from metadata_assets.assets.instance import SETTINGS

ROOT = Path(__file__).parents[1]


def test_help_loads_no_heavy_library():
    script = "import sys, metadata_assets.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"dagster", "sqlalchemy", "polars", "duckdb", "sqlglot", "pydantic"} & set(loaded.split())


def test_a_checkout_and_assay_up_give_dagster_the_same_settings():
    assert yaml.safe_load((ROOT / "dagster.yaml").read_text()) == SETTINGS


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_writes_nothing_into_it(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    installed = sorted(site.glob("**/*"))

    script = f"import metadata_assets.cli as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    demo = subprocess.run(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert demo.returncode == 0, demo.stderr
    assert b"100% lineage coverage" in demo.stdout
    assert sorted(site.glob("**/*")) == installed
