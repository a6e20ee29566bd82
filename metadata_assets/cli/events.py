"""`assay ingest` and `assay events`."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, say
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.ingest.intake import Intake, Outcome
    from metadata_assets.ingest.rejections import Kept
    from metadata_assets.store.database import Store

_REJECTIONS_SHOWN = 20
IdsArgument = Annotated[list[str] | None, typer.Argument(help="As `assay events rejected` lists them.")]
AllOption = Annotated[bool, typer.Option("--all", help="Every rejected message.")]

events_app = typer.Typer(help="Messages that were not understood.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.command()(ingest)
    app.add_typer(events_app, name="events")


@needs(Permission.SEND)
def ingest(
    files: Annotated[
        list[Path], typer.Argument(help="JSON, a JSON array or JSON Lines; - is standard input.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if any message is rejected.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Record OpenLineage events and Debezium messages from files."""
    from metadata_assets.ingest.files import ingest_files
    from metadata_assets.store.pooled import PooledStore

    store = PooledStore(open_store().home, cache_megabytes=64)
    try:
        intake = _intake(store)
        has_rejected = _report(ingest_files(intake, files), output)
        intake.expire()
    finally:
        store.engine.dispose()
    raise typer.Exit(int(strict and has_rejected))


@events_app.command()
@needs(Permission.MEND)
def rejected(output: FormatOption = Format.TEXT) -> None:
    """List the messages that were not understood, each with the reason."""
    _, _, kept = _open(None, is_all=True)
    if output is Format.JSON:
        print_json({"rejected": [one._asdict() for one in kept]})
        return
    for one in kept:
        say(f"{one.id}  {one.received_at:%F %R}  {one.place}: {one.reason}")
    if not kept:
        say("No rejected message is kept.")


@events_app.command()
@needs(Permission.MEND)
def show(
    kept_id: Annotated[str, typer.Argument(metavar="ID", help="As `assay events rejected` lists it.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Print what was kept of a rejected message."""
    _, _, (kept,) = _open([kept_id], is_all=False)
    if output is Format.JSON:
        print_json(kept._asdict())
    else:
        note(f"{kept.place}: {kept.reason}")
        (say if kept.body else note)(kept.body or "Its text was not kept, since it may hold row values.")


@events_app.command()
@needs(Permission.MEND)
def replay(
    ids: IdsArgument = None,
    is_all: AllOption = False,
    mended: Annotated[Path | None, typer.Option(help="A file to record in their place.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Try rejected messages again. Exits 1 if any is still rejected."""
    from metadata_assets.ingest import files

    store, actor, kept = _open(ids, is_all=is_all)
    raise typer.Exit(int(_report(files.replay(store, _intake(store), kept, mended, actor), output)))


@events_app.command()
@needs(Permission.MEND)
def discard(ids: IdsArgument = None, is_all: AllOption = False, output: FormatOption = Format.TEXT) -> None:
    """Delete rejected messages."""
    from metadata_assets.ingest.rejections import remove

    store, actor, kept = _open(ids, is_all=is_all)
    with store.write() as connection:
        remove(connection, [one.id for one in kept], "discarded", actor=actor, at=datetime.now(UTC))
    if output is Format.JSON:
        print_json({"discarded": [one.id for one in kept]})
    else:
        say(f"Discarded {counted(len(kept), 'message')}.")


def _open(ids: list[str] | None, *, is_all: bool) -> tuple["Store", str, list["Kept"]]:
    from metadata_assets.ingest.rejections import kept_messages

    if bool(ids) == is_all:
        raise InputError("Give either ids from `assay events rejected`, or --all.")
    store = open_store()
    actor = require(Permission.MEND)
    with store.read() as connection:
        return store, actor, kept_messages(connection, ids or ())


def _intake(store: "Store") -> "Intake":
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.ingest.intake import Intake

    workspace = Workspace.load_if_there()
    return Intake(store, lambda: workspace)


def _report(outcomes: Iterable["Outcome"], output: Format) -> bool:
    """Whether any was rejected."""
    from metadata_assets.ingest.intake import counts

    def told() -> Iterator["Outcome"]:
        shown = 0
        for outcome in outcomes:
            if outcome.reason and (shown := shown + 1) <= _REJECTIONS_SHOWN:
                note(f"{outcome.place}: {outcome.reason}")
            yield outcome

    found = counts(told())
    if found["rejected"]:
        note("`assay events rejected` lists what was not understood.")
    if output is Format.JSON:
        print_json(found)
    else:
        accepted, duplicates, refused = found.values()
        say(f"{accepted:,} accepted, {counted(duplicates, 'duplicate')}, {refused:,} rejected.")
    return bool(found["rejected"])
