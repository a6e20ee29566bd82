"""Files on their way to golden records: received, read for suggestions, then resolved as confirmed."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from metadata_assets.access import domains
from metadata_assets.access.guard import Guard
from metadata_assets.access.policy import Permission
from metadata_assets.config.model import Columns, FileMapping
from metadata_assets.erasure.progress import outstanding
from metadata_assets.errors import InputError
from metadata_assets.governance.vocabulary import PII
from metadata_assets.mastering import resolve
from metadata_assets.mastering.entities import Certified, certified_entities
from metadata_assets.mastering.file_input import Sheet, read_files, suggest_columns
from metadata_assets.mastering.lookalikes import Lookalike, lookalikes, source_sizes
from metadata_assets.mastering.publication import NotCertifiedError
from metadata_assets.plurals import counted
from metadata_assets.store import ledger
from metadata_assets.store.files import replacing
from metadata_assets.web.console.exports import write_entity
from metadata_assets.web.console.filters import url
from metadata_assets.web.console.scratch import new_folder, own_folder, scratch_lock
from metadata_assets.web.console.tasks import Outcome, Work

# No entity can have a hyphen in its name.
PATH = "/master/add-files"
_KIND, _DRAFT = "upload", "draft.json"
_SAMPLES, _SAMPLE_LENGTH = 3, 60


@dataclass(frozen=True)
class Choice:
    """Where the files go."""

    sources: Sequence[str]
    name: str | None = None
    kind: str | None = None


class Upload:
    def __init__(self, guard: Guard, upload_id: str) -> None:
        self.id, self.page = upload_id, url(PATH, upload_id)
        self._store, self._folder = guard.store, own_folder(guard, _KIND, upload_id)

    @classmethod
    def keep(cls, guard: Guard, files: Sequence[tuple[str, bytes]]) -> "Upload":
        with scratch_lock(guard.store):
            upload_id, folder = new_folder(guard, _KIND)
            (folder / "files").mkdir()
            for name, content in files:
                (folder / "files" / name).write_bytes(content)
        return cls(guard, upload_id)

    @property
    def files(self) -> list[Path]:
        return sorted(self._folder.glob("files/*"))

    def arguments(self, choice: Choice) -> list[str]:
        return [f"{source}={path}" for source, path in zip(choice.sources, self.files, strict=True)]

    def draft(self) -> dict[str, Any]:
        if not (self._folder / _DRAFT).exists():
            raise InputError("These files have not been read. Upload them again.")
        return dict(json.loads((self._folder / _DRAFT).read_text()))

    def save_draft(self, draft: dict[str, Any]) -> None:
        with scratch_lock(self._store):
            if self._folder.is_dir():
                with replacing(self._folder / _DRAFT) as scratch:
                    scratch.write_text(json.dumps(draft))

    def discard(self) -> None:
        with scratch_lock(self._store):
            shutil.rmtree(self._folder, ignore_errors=True)

    def without_paths(self, message: object) -> str:
        return str(message).replace(f"{self._folder / 'files'}/", "")


def require_sources(guard: Guard, sources: Iterable[str]) -> None:
    """A file replaces its source's records, so each must be theirs. A match can confirm a guess at PII."""
    for source in sorted(sources):
        guard.require(Permission.DECIDE, domains.of_sources(guard.config, [source]), [PII])


def suggest(work: Work, upload_id: str, choice: Choice) -> Outcome:
    upload = Upload(work.guard, upload_id)
    work.tell(f"Reading {', '.join(path.name for path in upload.files)}")
    try:
        upload.save_draft(_draft(work.guard, upload, choice))
    except InputError as error:
        return Outcome(upload.without_paths(error), [("Upload again", PATH)], is_success=False)
    return Outcome("The files are read.", [("Confirm the meanings", upload.page)], leads_on=True)


def run(
    work: Work, upload_id: str, choice: Choice, confirmed: Sequence[Columns], may_shrink: bool
) -> Outcome:
    guard, upload = work.guard, Upload(work.guard, upload_id)
    request = resolve.Request(
        upload.arguments(choice),
        out=None,
        kind=choice.kind,
        name=choice.name,
        is_shrink_confirmed=may_shrink,
        confirmed=confirmed,
        require_sources=partial(require_sources, guard),
    )
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in upload.files]
    work.tell("Matching the records and certifying golden ones")
    try:
        with _loading(guard):
            found = resolve.resolve(guard.store, request)
    except InputError as error:
        return Outcome(upload.without_paths(error), [("Back to the meanings", upload.page)], is_success=False)
    with guard.store.write() as connection:
        details = {"entity": found.entity, "file_hashes": hashes, "is_shrink_confirmed": may_shrink}
        ledger.append(connection, "files.uploaded", details, actor=guard.caller.name, at=datetime.now(UTC))
    upload.discard()
    summary = (
        f"{counted(found.records, 'record')}: {found.placed:,} placed in "
        f"{counted(found.golden_records, 'golden record')}, {found.rejected:,} rejected."
    )
    if found.sources_left_out:
        summary += f" Kept from earlier files: {', '.join(found.sources_left_out)}."
    links = [("See the golden records", url("/master", found.entity))]
    if found.to_review:
        links.insert(0, (f"Review {counted(found.to_review, 'pair')}", url("/review", entity=found.entity)))
    return Outcome(summary, links, write_entity(work, found.entity), found.warnings)


def apply_decisions(work: Work, entity: str) -> Outcome:
    work.tell("Matching the records and certifying golden ones")
    with _loading(work.guard):
        resolve.apply_decisions(work.guard.store, entity)
    links = [("See the golden records", url("/master", entity))]
    return Outcome(f"The golden records of {entity} now follow every decision.", links)


@contextmanager
def _loading(guard: Guard) -> Iterator[None]:
    # Finishing an erasure would delete the upload, and is not a steward's to do.
    if outstanding(guard.store):
        raise InputError("An erasure is unfinished. An admin must run `assay erasures finish` first.")
    try:
        yield
    except NotCertifiedError as refusal:
        raise InputError(f"{refusal} Nothing was changed.") from None


def _may_replace(guard: Guard, source: str) -> bool:
    return guard.ask(Permission.DECIDE, domains.of_sources(guard.config, [source]), [PII]).is_allowed


def _resembled(
    guard: Guard, known: dict[str, Certified], sheets: Sequence[Sheet], choice: Choice
) -> list[Lookalike]:
    """Only sources that the caller may replace, since a likeness confirms a guess at what they hold."""
    given = {sheet.source for sheet in sheets}
    for name, certified in known.items():
        plan = certified.plan
        is_elsewhere = choice.name is None and any(
            given & other.plan.readings.keys() - plan.readings.keys() for other in known.values()
        )
        if plan.is_from_files and choice.name in (None, name) and not is_elsewhere:
            theirs = {source: last for source, last in plan.readings.items() if _may_replace(guard, source)}
            if found := lookalikes(guard.store, replace(plan, readings=theirs), sheets):
                return found
    return []


def _draft(guard: Guard, upload: Upload, choice: Choice) -> dict[str, Any]:
    sheets = read_files(upload.arguments(choice))
    with guard.store.read() as connection:
        known = certified_entities(connection)
    sources, likenesses = dict(zip(upload.files, choice.sources, strict=True)), []
    for each in _resembled(guard, known, sheets, choice):
        # Once a person has named the sources, they stay.
        if choice.name is None and each.source not in sources.values():
            sources[each.sheet.path] = each.source
            likenesses.append(f"{each} So that source is suggested. Give it another name to keep both.")
        else:
            likenesses.append(f"{each} To replace them and not add to them, make its source {each.source}.")
    sheets = [replace(sheet, source=sources[sheet.path]) for sheet in sheets]
    name, kind = resolve.name_and_kind(known, sheets, choice.name, choice.kind)
    if name in guard.config.entities or (name in known and not known[name].plan.is_from_files):
        name = f"{name}_files"
    plan = resolve.plan_for(
        guard.store, resolve.Request((), None, kind=kind, name=name), FileMapping(), sheets
    )
    suggested, warnings = suggest_columns(sheets, plan)
    return {
        "entity": name,
        "kind": kind,
        "files": [
            {"name": path.name, "source": source, "is_known": source in plan.readings}
            for path, source in sources.items()
        ],
        "sources": [
            {"name": source, "records": size}
            for source, size in source_sizes(guard.store, name).items()
            if _may_replace(guard, source)
        ],
        "sheets": [
            {
                "title": str(sheet),
                "rows": sheet.rows.height,
                "suggested": columns.model_dump(mode="json"),
                "columns": [
                    {
                        "name": values.name,
                        "filled": values.count(),
                        "samples": [
                            text[:_SAMPLE_LENGTH]
                            for text in values.drop_nulls().unique(maintain_order=True).head(_SAMPLES)
                        ],
                    }
                    for values in sheet.rows
                ],
            }
            for sheet, columns in zip(sheets, suggested, strict=True)
        ],
        "warnings": [*likenesses, *warnings],
    }
