"""The files in which traced dbt models are kept between runs.

One small file an entry, renamed into place, so processes need no locks. The cache is only ever a shortcut: a
file that cannot be read, fails its checksum or cannot be written just means that the model is traced again.
"""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from metadata_assets import __version__, lineage

MOST_BYTES = 100_000_000
_MOST_ENTRY_BYTES = 50_000_000
_BLOCK_BYTES = 4096
_SUFFIX = ".lineage"


class LineageCache:
    """Pass one to `trace_project`. The entries used longest ago make room for new ones."""

    def __init__(self, folder: Path | None = None, *, max_bytes: int = MOST_BYTES) -> None:
        # Not `config.workspace.home_path`, whose imports would take longer than a cached run.
        home = Path(os.environ.get("ASSAY_HOME") or ".assay").expanduser().absolute()
        self._home = None if folder else home
        self.folder = folder or home / "cache" / "lineage"
        self._max_bytes = max_bytes
        self._room: int | None = None
        self._is_writable = True

    def get(self, key: str) -> bytes | None:
        name = _file_name(key)
        path = self.folder / name
        unpacker = zlib.decompressobj()
        try:
            content = unpacker.decompress(path.read_bytes(), _MOST_ENTRY_BYTES + len(name))
        except (OSError, zlib.error):
            return None
        # The end of the stream holds its checksum, and the start says which entry it is.
        if not unpacker.eof or not content.startswith(name.encode()):
            return None
        with suppress(OSError):
            os.utime(path)
        return content[len(name) :]

    def put(self, key: str, entry: bytes) -> None:
        if not self._is_writable or len(entry) >= _MOST_ENTRY_BYTES:
            return
        name = _file_name(key)
        content = zlib.compress(name.encode() + entry, 1)
        size = _on_disk(len(content))
        if size > self._max_bytes // 5:
            return
        draft = self.folder / f"{os.urandom(8).hex()}.draft{_SUFFIX}"
        try:
            if self._room is None or self._room < size:
                self._room = self._make_room()
            self._room -= size
            draft.write_bytes(content)
            draft.replace(self.folder / name)
        except OSError:
            self._is_writable = False
            with suppress(OSError):
                draft.unlink()

    def _make_room(self) -> int:
        """Trims the folder to four fifths of its limit. Returns what may be written before the next look."""
        is_new_home = self._home and not any(self._home.glob("*"))
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._home and is_new_home:
            # The store does this only for a home that it finds empty.
            (self._home / ".gitignore").write_text("*\n")
        files = []
        with os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Another process may be trimming too.
                    if entry.name.endswith(_SUFFIX) and entry.is_file():
                        status = entry.stat()
                        files.append((status.st_mtime_ns, _on_disk(status.st_size), entry.name))
        room = self._max_bytes // 5
        excess = sum(size for _, size, _ in files) + room - self._max_bytes
        for _, size, name in sorted(files):
            if excess <= 0:
                break
            (self.folder / name).unlink(missing_ok=True)
            excess -= size
        return room


@cache
def engine_version() -> str:
    """Changes with any line of the engine, and with SQLGlot's version or Python's."""
    digest = sha256(f"{__version__} {_sqlglot_version()} {sys.version_info[:2]}".encode())
    package = Path(lineage.__file__).parent
    for path in sorted(package.rglob("*.py")):
        digest.update(path.relative_to(package).as_posix().encode() + b"\0" + path.read_bytes() + b"\0")
    return digest.hexdigest()


def _sqlglot_version() -> str:
    """Read from beside the package: importing it, or `importlib.metadata`, would slow a cached run."""
    spec = find_spec("sqlglot")
    with suppress(OSError):
        return Path(str(spec and spec.origin)).with_name("_version.py").read_text()
    from importlib.metadata import version

    return version("sqlglot")


def _file_name(key: str) -> str:
    return sha256(f"{engine_version()} {key}".encode()).hexdigest()[:40] + _SUFFIX


def _on_disk(size: int) -> int:
    return (size // _BLOCK_BYTES + 1) * _BLOCK_BYTES
