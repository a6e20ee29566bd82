"""`assay resolve` and the stewards' commands, in this process, for speed."""

import csv
import json
from contextlib import chdir

from typer.testing import CliRunner

from metadata_assets.cli import app


class Hub:
    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments, exits=0):
        """The JSON that it prints. Bad input is raised."""
        with chdir(self.folder.path):
            result = CliRunner().invoke(
                app, [*map(str, arguments), "--format", "json"], catch_exceptions=False
            )
        assert result.exit_code == exits, result.output
        return json.loads(result.stdout)

    def resolve(self, *arguments, mapping=None, exits=0, **files):
        """Each keyword is a CSV file to write and pass."""
        paths = [self.folder.write(f"{name}.csv", text) for name, text in files.items()]
        options = ["--mapping", self.folder.write("mapping.json", json.dumps(mapping))] if mapping else []
        return self.command("resolve", *paths, *arguments, *options, "--out", "out", exits=exits)

    def review(self, *arguments):
        return self.command("review", *arguments)

    def rows(self, name):
        with (self.folder.path / "out" / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    @property
    def ids(self):
        return {f"{row['source']}:{row['source_id']}": row["mdm_id"] for row in self.rows("crosswalk")}

    @property
    def clusters(self):
        ids = dict(sorted(self.ids.items()))
        return sorted(
            " ".join(key for key in ids if ids[key] == mdm_id) for mdm_id in set(ids.values()) - {""}
        )

    def golden(self, key):
        return next(row for row in self.rows("golden") if row["mdm_id"] == self.ids[key])
