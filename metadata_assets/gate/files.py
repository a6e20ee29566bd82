"""The files that the gate reads beside dbt's artifacts: sign-offs, saved reports and seeds."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from metadata_assets.errors import InputError
from metadata_assets.gate.catalog.files import File
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.frozen import from_json
from metadata_assets.gate.signoffs import Approval, Waiver
from metadata_assets.lineage.dbt import DbtNode, DbtProject

_SAVE_AGAIN = "Use a report that `assay gate --save` or `--format json` wrote."
_HASHED_SEED_BYTES = 2**21
"""dbt gives a seed of over 1 MiB no checksum of its content."""


@dataclass(frozen=True)
class _Signoffs:
    approvals: tuple[Approval, ...] | None = None
    waivers: tuple[Waiver, ...] | None = None


def read_signoffs(path: Path) -> tuple[list[Approval], list[Waiver]]:
    from metadata_assets.config.document import read_document  # YAML is slow to import, and seldom needed.

    document = read_document(path)
    for repeat in document.repeated_keys:
        raise InputError(f"{path}:{repeat.line}: {repeat.message}")
    signoffs = from_json(_Signoffs, document.data or {}, f"{path}: signoffs")
    approvals, waivers = list(signoffs.approvals or ()), list(signoffs.waivers or ())
    for number, approval in enumerate(approvals):
        if not (approval.change or approval.evidence_hash):
            raise InputError(
                f"{document.where('approvals', number)}: this would approve every change for ever. "
                'Give it the "change" or the "evidence_hash" from the report.'
            )
    for number, waiver in enumerate(waivers):
        if not waiver.reason.strip():
            raise InputError(f"{document.where('waivers', number)}: a waiver needs a reason.")
    return approvals, waivers


def replay_report(path: Path) -> Decision:
    """The decision in a report, once deciding again has given the same."""
    content = File.read(path).content
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}. {_SAVE_AGAIN}") from error
    is_report = isinstance(body, dict) and "decision" in body
    try:
        saved = from_json(Decision, body["decision"] if is_report else body)
        verdict = saved.replayed().verdict
    except (InputError, OverflowError) as error:
        raise InputError(f"{path}: {error} {_SAVE_AGAIN}") from error
    if verdict.evidence_hash != saved.verdict.evidence_hash:
        raise InputError(f"{path}: the evidence does not match its hash, so it was altered. {_SAVE_AGAIN}")
    if verdict != saved.verdict or (is_report and body.get("verdict") != verdict.verdict):
        raise InputError(
            f"{path}: its verdict does not follow from its evidence, so it was altered. {_SAVE_AGAIN}"
        )
    return saved


def seed_headers(base: DbtProject, head: DbtProject, folders: Sequence[Path]) -> dict[str, list[str]]:
    """By checksum, the columns of the seeds that differ, if their files lie near the artifacts."""
    roots = [root for folder in folders for root in (folder.absolute(), *folder.absolute().parents[:2])]
    seeds = [{key: n for key, n in side.nodes.items() if n.resource_type == "seed"} for side in (base, head)]
    return {
        seed.checksum: header
        for these, those in (seeds, seeds[::-1])
        for key, seed in these.items()
        if seed.checksum and (key not in those or those[key].checksum != seed.checksum)
        for header in _headers(seed, [*roots, Path.cwd()])
    }


def _headers(seed: DbtNode, roots: Sequence[Path]) -> Iterator[list[str]]:
    for path in (root / (seed.path or "").replace("\\", "/") for root in roots):
        with suppress(OSError, ValueError):
            if not path.is_file() or path.stat().st_size > _HASHED_SEED_BYTES:
                continue
            content = path.read_bytes()
            text = content.decode()
            forms = (text, text.strip(), text.replace("\r\n", "\n").strip())
            if seed.checksum in {sha256(form.encode()).hexdigest() for form in forms}:
                yield from header_in(content, seed)


def header_in(content: bytes, seed: DbtNode) -> Iterator[list[str]]:
    """Nothing if the file has none that can be read."""
    with suppress(ValueError, TypeError, csv.Error):
        first_line = content.decode("utf-8-sig").strip().splitlines()[:1]
        yield from csv.reader(first_line, delimiter=seed.config.get("delimiter") or ",")
