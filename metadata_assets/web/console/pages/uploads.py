"""From uploaded files to golden records. Open to whoever may decide in the files' sources."""

import re
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from metadata_assets.access.policy import EVERY_DOMAIN, Permission
from metadata_assets.config.model import KINDS, MEANINGS, Columns
from metadata_assets.errors import InputError
from metadata_assets.web.access import Bearer
from metadata_assets.web.bodies import read_body
from metadata_assets.web.console import tasks, uploads
from metadata_assets.web.console.rendering import render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.uploads import Choice, Upload
from metadata_assets.web.console.visits import Submits, Visit, Visits

MOST_MEGABYTES, MOST_FILES = 50, 10
ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq")
_ROLES = ("id", "source", "updated_at")
_LONGEST_NAME = 200


class SendsFiles(Visits):
    """For a form with files. Its body is read only once the caller is known, and stays in memory."""

    async def __call__(self, request: Request, bearer: Bearer) -> Visit:
        visit = await super().__call__(request, bearer)
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            raise InputError("Send the files as multipart/form-data, in the field `files`.")
        body = await read_body(request, MOST_MEGABYTES * 1_000_000)

        async def stream() -> AsyncGenerator[bytes]:
            yield body

        parser = MultiPartParser(request.headers, stream(), max_files=MOST_FILES, max_fields=10)
        parser.spool_max_size = len(body)
        try:
            visit.form = await parser.parse()
        except MultiPartException as error:
            raise InputError(f"The upload cannot be read: {error.message}") from None
        visit.check_csrf()
        return visit


router = console_router(uploads.PATH)
Steward = Annotated[Visit, Depends(Visits(Permission.DECIDE))]


@router.get("")
def form(visit: Steward) -> Response:
    document = {"endings": ENDINGS, "most_megabytes": MOST_MEGABYTES, "most_files": MOST_FILES}
    return render(visit.request, "master/upload.html", document)


@router.post("")
def receive(visit: Annotated[Visit, Depends(SendsFiles(Permission.DECIDE))]) -> Response:
    sent = [part for part in visit.form.getlist("files") if isinstance(part, UploadFile) and part.filename]
    files = [(_file_name(part.filename or ""), part.file.read()) for part in sent]
    if not files:
        raise InputError("No file arrived. Go back and choose one.")
    if len({name.casefold() for name, _ in files}) < len(files):
        raise InputError("Two of the files have the same name. Rename one.")
    upload = Upload.keep(visit.guard, files)
    sources = [re.sub("[:=]", "_", path.stem).strip() for path in upload.files]
    return tasks.start(visit, "Reading your files", uploads.suggest, upload.id, Choice(sources))


@router.get("/{upload}")
def meanings(visit: Steward, upload: str) -> Response:
    draft = Upload(visit.guard, upload).draft()
    for sheet in draft["sheets"]:
        suggested = sheet["suggested"]
        uses = {suggested[role]: role for role in _ROLES} | suggested["fields"]
        for column in sheet["columns"]:
            column["use"] = uses.get(column["name"], "")
    held = {domain for grant in visit.guard.caller.grants for domain in grant.domains}
    is_bound = EVERY_DOMAIN not in held and not visit.guard.may(Permission.DECIDE)
    choices = {"kinds": KINDS, "meanings": MEANINGS, "own_domains": sorted(held) if is_bound else []}
    return render(visit.request, "master/meanings.html", draft | choices)


@router.post("/{upload}")
def confirm(visit: Annotated[Visit, Depends(Submits(Permission.DECIDE))], upload: str) -> Response:
    draft = Upload(visit.guard, upload).draft()
    choice = _choice(visit, len(draft["files"]))
    if visit.text("action") == "suggest":
        return tasks.start(visit, "Reading your files", uploads.suggest, upload, choice)
    uploads.require_sources(visit.guard, choice.sources)
    confirmed = [_confirmed(visit, number, sheet) for number, sheet in enumerate(draft["sheets"])]
    if not any(columns.fields for columns in confirmed):
        raise InputError("No column has a meaning. Go back and choose at least a name.")
    may_shrink = bool(visit.text("may_shrink"))
    return tasks.start(visit, f"Mastering {choice.name}", uploads.run, upload, choice, confirmed, may_shrink)


def _file_name(sent: str) -> str:
    name = re.split(r"[/\\]", sent)[-1]
    if Path(name).suffix.lower() not in ENDINGS:
        raise InputError(
            f"{name} is not a CSV, Excel or Parquet file. Its name must end in {', '.join(ENDINGS)}."
        )
    if not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
        raise InputError("A file's name is too long, or holds a control character. Rename it.")
    return name


def _choice(visit: Visit, files: int) -> Choice:
    name, kind = visit.required("entity"), visit.required("kind")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
        raise InputError("An entity's name is up to 60 lower-case letters, digits and _, from a letter on.")
    if name in visit.guard.config.entities:
        raise InputError(f"{name} is mastered from the sources in assay.yaml. Give these files another name.")
    if kind not in KINDS:
        raise InputError(f"The kind must be one of {', '.join(KINDS)}.")
    sources = [visit.required(f"source-{number}") for number in range(files)]
    if any(set(source) & set(":=") or len(source.encode()) > _LONGEST_NAME for source in sources):
        raise InputError(f"A source's name holds no : or =, and at most {_LONGEST_NAME} characters.")
    return Choice(sources, name, kind)


def _confirmed(visit: Visit, number: int, sheet: dict[str, Any]) -> Columns:
    """What the page does not ask about, such as references, stays as it was last read."""
    uses = {column["name"]: visit.text(f"use-{number}-{n}") for n, column in enumerate(sheet["columns"])}
    if unknown := set(uses.values()) - {"", *_ROLES, *MEANINGS}:
        raise InputError(f'"{min(unknown)}" is not a meaning. Choose from: {", ".join(MEANINGS)}.')
    chosen = sheet["suggested"].copy()
    for role in _ROLES:
        if len(columns := [column for column, use in uses.items() if use == role]) > 1:
            raise InputError(f"{sheet['title']}: {' and '.join(columns)} are both the {role}. Choose one.")
        chosen[role] = next(iter(columns), None)
    # Columns of one meaning are numbered in their order, which must not change from file to file.
    ordered = dict.fromkeys([*sheet["suggested"]["fields"], *uses])
    chosen["fields"] = {column: uses[column] for column in ordered if uses[column] in MEANINGS}
    order = visit.text(f"dates-{number}")
    return Columns.model_validate(
        chosen | {"date_order": order if order in ("day_first", "month_first") else None}
    )
