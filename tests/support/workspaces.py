"""A workspace on disk, driven the way a user would drive it."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb

from metadata_assets.config.workspace import Workspace
from metadata_assets.hub.harvesting import harvest_source
from metadata_assets.hub.tracing import trace_source
from metadata_assets.store.database import Store

ASSAY = str(Path(sys.executable).with_name("assay"))


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def sql(self, database, statements):
        with duckdb.connect(self.path / database) as connection:
            return connection.execute(statements).fetchall()

    @property
    def workspace(self):
        return Workspace.load(self.path / "assay.yaml", self.path / ".assay")

    @property
    def store(self):
        return Store(self.path / ".assay")

    def harvest(self, *sources):
        """Harvest and lineage without Dagster. Returns the tables by label."""
        workspace, store, found = self.workspace, self.store, {}
        for source in sources or workspace.config.sources:
            found |= {d.label: d for d in harvest_source(workspace, store, source).values()}
            trace_source(workspace, store, source)
        return found

    def assay(self, *arguments, exits=0):
        result = subprocess.run(
            [ASSAY, *arguments], cwd=self.path, capture_output=True, text=True, timeout=900
        )
        assert result.returncode == exits, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def json(self, *arguments, exits=0):
        return json.loads(self.assay(*arguments, "--format", "json", exits=exits).stdout)
