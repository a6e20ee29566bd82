"""Runs dbt on a project, keeping everything it writes inside Assay's home."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from metadata_assets.errors import InputError
from metadata_assets.store.files import replacing
from metadata_assets.store.hashing import hash_value

_PROJECT_SUFFIXES = {".sql", ".yml", ".yaml", ".py", ".md", ".csv", ".jinja"}
_NOT_PROJECT_FOLDERS = {"target", "logs", "venv", "node_modules", "__pycache__"}


def installed_program(name: str) -> str:
    """Ours, even when its environment is not on PATH."""
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name) or name


def project_files(folder: Path) -> dict[str, bytes]:
    files = {}
    for parent, folders, names in os.walk(folder):
        is_top = Path(parent) == folder
        folders[:] = [
            f for f in folders if not f.startswith(".") and not (is_top and f in _NOT_PROJECT_FOLDERS)
        ]
        for name in names:
            path = Path(parent, name)
            if path.suffix in _PROJECT_SUFFIXES and not name.startswith(".") and path.is_file():
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


@dataclass(frozen=True)
class DbtFolder:
    project_dir: Path
    profiles_dir: Path
    work_dir: Path
    target: str | None = None

    @property
    def target_path(self) -> Path:
        return self.work_dir / "target"

    def fingerprint(self, files: dict[str, bytes] | None = None) -> str:
        files = dict(project_files(self.project_dir) if files is None else files)
        if (profile := self.profiles_dir / "profiles.yml").is_file():
            files.setdefault("profiles.yml", profile.read_bytes())
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return hash_value([digests, str(self.project_dir), self.target, version("dbt-core")])

    def saved_manifest(self, fingerprint: str) -> dict[str, Any] | None:
        try:
            saved = json.loads((self.work_dir / "parsed.json").read_bytes())
        except FileNotFoundError:
            return None
        return saved["manifest"] if saved["fingerprint"] == fingerprint else None

    def forget_manifest(self) -> None:
        (self.work_dir / "parsed.json").unlink(missing_ok=True)

    def parse(self, fingerprint: str) -> dict[str, Any]:
        """Parsing takes seconds and every process needs the result, so it is saved."""
        self.run("parse")
        manifest: dict[str, Any] = json.loads((self.target_path / "manifest.json").read_bytes())
        with replacing(self.work_dir / "parsed.json") as scratch:
            scratch.write_text(json.dumps({"fingerprint": fingerprint, "manifest": manifest}))
        return manifest

    def run(self, *arguments: str) -> None:
        environment = os.environ | {
            "DBT_PROJECT_DIR": str(self.project_dir),
            "DBT_PROFILES_DIR": str(self.profiles_dir),
            "DBT_TARGET_PATH": str(self.target_path),
            "DBT_LOG_PATH": str(self.target_path),
            "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
        }
        target = ["--target", self.target] if self.target else []
        command = [installed_program("dbt"), "--quiet", "--no-use-colors", *arguments, *target]
        result = subprocess.run(
            command, env=environment, cwd=self.project_dir, capture_output=True, text=True
        )
        if result.returncode:
            raise InputError(f"`dbt {arguments[0]}` failed:\n{(result.stdout or result.stderr).strip()}")
