"""Reads a dbt project out of an artifact, which a stranger may have made. Nothing is unpacked to disk."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from metadata_assets.errors import InputError
from metadata_assets.gate.evidence import AMBIGUOUS, MISSING, TRUNCATED
from metadata_assets.github.failures import Unavailable, Unusable
from metadata_assets.lineage.dbt import DbtProject, parse_project

MOST_ENTRIES = 100_000
_ENTRY_MARK = b"PK\x01\x02"
_CURE = "Upload only manifest.json and catalog.json"


def read_archive(chunks: Iterable[bytes], digest: str | None, limit: int) -> DbtProject:
    """`limit` bounds the archive, and each file that is read from it, in bytes."""
    with TemporaryFile() as file:
        _save(chunks, file, digest, limit)
        try:
            with ZipFile(file) as archive:
                manifest = _manifest(archive.infolist())
                beside = str(PurePosixPath(manifest.filename).with_name("catalog.json"))
                catalogs = [archive.getinfo(beside)] if beside in archive.namelist() else []
                documents = [_load(archive, entry, limit) for entry in (manifest, *catalogs)]
        except (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError, zlib.error):
            raise Unusable(TRUNCATED, "it is not a sound zip archive. Run the workflow again.") from None
    try:
        return parse_project(*documents)
    except InputError as error:
        raise Unusable(MISSING, str(error)) from None


def too_large(what: str, limit: int) -> Unusable:
    cure = f"{_CURE}, or raise github.max_artifact_mb."
    return Unusable(TRUNCATED, f"{what} is larger than {limit / 1e6:g} MB. {cure}")


def _save(chunks: Iterable[bytes], file: IO[bytes], digest: str | None, limit: int) -> None:
    hashed, entries = hashlib.sha256(), 0
    for chunk in chunks:
        file.write(chunk)
        hashed.update(chunk)
        if file.tell() > limit:
            raise too_large("it", limit)
        # Counted here because opening an archive loads its whole directory.
        if (entries := entries + chunk.count(_ENTRY_MARK)) > MOST_ENTRIES:
            raise Unusable(TRUNCATED, f"it holds more than {MOST_ENTRIES:,} files. {_CURE}.")
    if digest and digest != f"sha256:{hashed.hexdigest()}":
        raise Unavailable("A downloaded artifact does not have the digest that GitHub gives for it.")


def _manifest(entries: list[ZipInfo]) -> ZipInfo:
    """The one nearest the top, since packages and saved state may bring their own."""
    found = [entry for entry in entries if entry.filename.rpartition("/")[2] == "manifest.json"]
    if not found:
        raise Unusable(MISSING, "it holds no manifest.json. Upload the one that `dbt compile` writes.")
    depth = min(entry.filename.count("/") for entry in found)
    nearest, *others = [entry for entry in found if entry.filename.count("/") == depth]
    if others:
        raise Unusable(AMBIGUOUS, f"it holds {len(others) + 1} files named manifest.json. Upload one.")
    return nearest


def _load(archive: ZipFile, entry: ZipInfo, limit: int) -> Any:
    name = entry.filename.rpartition("/")[2]
    if entry.file_size > limit:
        raise too_large(f"its {name}", limit)
    # Python inflates the other methods without a bound.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile
    with archive.open(entry) as member:
        content = member.read(entry.file_size + 1)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise Unusable(TRUNCATED, f"its {name} is not valid JSON. Run the workflow again.") from None
