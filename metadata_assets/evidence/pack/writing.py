"""Writes a pack from one view of the store, so that its ledger, records and figures belong together."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from metadata_assets import __version__
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.evidence.chain import Chain
from metadata_assets.evidence.checkpoints import Checkpoint
from metadata_assets.evidence.comparison import MALFORMED
from metadata_assets.evidence.controls.assessment import Result, assess, assessment_json
from metadata_assets.evidence.controls.attendance import attendance
from metadata_assets.evidence.notary import try_to_sign
from metadata_assets.evidence.observed import Observed, observing
from metadata_assets.evidence.pack import layout
from metadata_assets.evidence.pack.report import render_report
from metadata_assets.evidence.pack.tables import tables_of
from metadata_assets.evidence.period import Period
from metadata_assets.evidence.registers import CONTROL_RUNS, moment
from metadata_assets.evidence.signing import fingerprint, public_pem, signing_key
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing


@dataclass(frozen=True)
class Pack:
    manifest: dict[str, Any]
    results: list[Result]
    files: list[str]


def pack_period(store: Store, first: date | None, last: date | None, now: datetime) -> Period:
    """From the day of the ledger's first entry until now, where no days are given."""
    last = last or now.date()
    with store.read() as connection, closing(ledger.rows(connection)) as rows:
        try:
            began = moment(next(Chain([]).follow(rows))["at"]).date()
        except (StopIteration, *MALFORMED):
            began = last
    return Period.of(first or min(began, last, now.date()), last, now)


def write_pack(store: Store, workspace: Workspace | None, path: Path, period: Period, now: datetime) -> Pack:
    """An altered ledger is packed as it is, and the pack says so: that is evidence too."""
    if path.is_dir():
        raise InputError(f"--out {path}: is a folder. Name a file, such as {path / 'audit.zip'}.")
    key = signing_key(store)
    try_to_sign(store, now)
    with observing(store, workspace, period) as observed:
        results, manifest = assess(observed), _manifest(observed, key, now)
        try:
            with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
                sums = "".join(
                    f"{_add(archive, name, chunks, now)}  {name}\n"
                    for name, chunks in _contents(observed, results, manifest, key, now)
                ).encode()
                _add(archive, layout.SUMS, [sums], now)
                _add(archive, layout.SIGNATURE, [key.sign(sums)], now)
                if reason := layout.oversize({each.filename: each.file_size for each in archive.infolist()}):
                    raise InputError(f"The pack would be too large: {reason}. Give a shorter period.")
        except OSError as error:
            raise InputError(f"--out {path}: cannot be written: {error.strerror}. Give another.") from None
    return Pack(manifest, results, archive.namelist())


def _manifest(observed: Observed, key: Ed25519PrivateKey, now: datetime) -> dict[str, Any]:
    verification = observed.verification
    return {
        "format": layout.FORMAT,
        "assay": __version__,
        "made_at": now.isoformat(),
        "period": observed.period.to_json(),
        "fingerprint": fingerprint(key.public_key()),
        "ledger": {"entries": verification.chain.length, "head": verification.chain.head},
        "problems": verification.problems,
    }


def _contents(
    observed: Observed,
    results: Sequence[Result],
    manifest: dict[str, Any],
    key: Ed25519PrivateKey,
    now: datetime,
) -> Iterator[tuple[str, Iterable[bytes]]]:
    days = attendance(observed.records[CONTROL_RUNS], observed.period)
    tables, chain = tables_of(observed, results, days), observed.verification.chain
    report = render_report(observed, results, days, tables, manifest)
    yield "report.html", [report.encode(errors="backslashreplace")]
    yield "README.txt", [files(__package__).joinpath("README.txt").read_bytes()]
    yield layout.MANIFEST, [_json(manifest)]
    yield "controls.json", [_json(assessment_json(observed.period, results))]
    yield from ((name, [table.csv()]) for name, table in tables.items())
    reports = [report.to_json() for report in observed.reports]
    yield "lineage.json", [_json({"as_of": observed.period.end.isoformat(), "reports": reports})]
    yield from ((register.file, [_json(found)]) for register, found in observed.records.items())
    yield layout.LEDGER, _ledger_lines(observed.connection)
    # A checkpoint would vouch for what was altered.
    if not manifest["problems"]:
        yield layout.CHECKPOINT, [Checkpoint.sign(chain.length, chain.head, now, key).text().encode()]
    yield layout.SIGNER, [public_pem(key.public_key())]


def _ledger_lines(connection: sa.Connection) -> Iterator[bytes]:
    return (f"{row.entry}\n".encode() for row in ledger.rows(connection))


def _json(document: object) -> bytes:
    return json.dumps(document, indent=1).encode() + b"\n"


def _add(archive: ZipFile, name: str, chunks: Iterable[bytes], now: datetime) -> str:
    """Returns the file's hash."""
    member, digest = ZipInfo(name, now.timetuple()[:6]), hashlib.sha256()
    member.compress_type, member.external_attr = ZIP_DEFLATED, 0o100644 << 16
    with archive.open(member, "w", force_zip64=name == layout.LEDGER) as stream:
        for chunk in chunks:
            digest.update(chunk)
            stream.write(chunk)
    return digest.hexdigest()
