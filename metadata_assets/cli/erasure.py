"""`assay erase` and `assay erasures`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import EntityOption, needs, open_catalog, open_store, require
from metadata_assets.cli.output import (
    Format,
    FormatOption,
    note,
    one_line,
    print_json,
    print_table,
    say,
    warn,
)
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.erasure.erase import Outcome, Preview
    from metadata_assets.erasure.history import PastErasure
    from metadata_assets.erasure.holds import HeldError
    from metadata_assets.store.database import Store

erasures_app = typer.Typer(
    help="Past erasures: list them, finish them after a restore, or search for values.", no_args_is_help=True
)
_OUT_OF_REACH = "Out of reach: the source systems, backups, and copies that were taken elsewhere."
_MOST_PLACES = 20


def register(app: typer.Typer) -> None:
    app.command()(erase)
    app.add_typer(erasures_app, name="erasures")


@needs(Permission.ERASE)
def erase(
    name: Annotated[
        str, typer.Argument(help="An mdm_id, or one of the person's records as source:source_id.")
    ],
    reason: Annotated[
        str, typer.Option(help="Kept with the erasure, such as the number of the request.")
    ] = "",
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what would be erased, and change nothing.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not ask first. An erasure cannot be undone.")
    ] = False,
    entity: EntityOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Erase a person from all that Assay keeps, and keep them out. Exits 1 if held, or if a value is left."""
    from metadata_assets.erasure import erase as erasing
    from metadata_assets.erasure.holds import HeldError

    actor, (store, workspace) = require(Permission.ERASE), open_catalog()
    if not preview:
        erasing.require_reason(reason)
    if preview or not yes:
        if entry := erasing.already_erased(store, name, entity):
            if preview:
                raise InputError(f"{name} is covered by the erasure {entry.id}. See `assay erasures list`.")
        elif not (preview or (sys.stdin.isatty() and output is Format.TEXT)):
            raise InputError(
                "An erasure cannot be undone. Look at it with --preview, then confirm with --yes."
            )
        else:
            seen = erasing.preview(store, workspace, name, entity)
            _show_preview(seen, output)
            if preview:
                raise typer.Exit(int(bool(seen.holds)))
            if not seen.holds:
                typer.confirm("Erase this person for good?", abort=True)
    try:
        _report(erasing.erase(store, workspace, name, entity, reason=reason, actor=actor), output)
    except HeldError as refusal:
        _refuse(refusal, output)


@erasures_app.command("list")
@needs(Permission.AUDIT)
def list_erasures(output: FormatOption = Format.TEXT) -> None:
    """List past erasures, with the outcome of each one's search."""
    from metadata_assets.erasure.history import past_erasures
    from metadata_assets.erasure.progress import outstanding

    store = open_store()
    past = past_erasures(store)
    if due := outstanding(store):
        warn(f"a kill or a restore has left {', '.join(due)} undone. Run `assay erasures finish`.")
    if output is Format.JSON:
        print_json({"erasures": [each.to_json() for each in past], "outstanding": due})
    elif past:
        rows = [
            (
                p.id,
                f"{p.requested_at:%Y-%m-%d %H:%M}",
                p.actor,
                p.state,
                one_line(p.reason),
                str(p.records),
            )
            for p in past
        ]
        print_table(("erasure", "requested (UTC)", "by", "state", "reason", "records"), rows, text_columns=5)
    else:
        say("Nobody has been erased.")


@erasures_app.command()
@needs(Permission.ERASE)
def finish(output: FormatOption = Format.TEXT) -> None:
    """Repeat every erasure on the files as they are now. Run it after restoring anything."""
    from metadata_assets.erasure import erase as erasing
    from metadata_assets.erasure.holds import HeldError

    try:
        _report(erasing.finish(*open_catalog(), actor=require(Permission.ERASE)), output)
    except HeldError as refusal:
        _refuse(refusal, output)


@erasures_app.command()
@needs(Permission.ERASE)
def search(
    values: Annotated[
        list[str],
        typer.Argument(help="Text to look for, in any case. With -, a value on each line of stdin."),
    ],
    output: FormatOption = Format.TEXT,
) -> None:
    """Search every file for values, as bytes and decoded. Exits 1 if one is found or a file is unread."""
    from metadata_assets.erasure.search import search_workspace
    from metadata_assets.erasure.values import Terms

    typed = sys.stdin.buffer.read().decode("utf-8-sig", "replace").splitlines() if values == ["-"] else values
    if not (wanted := sorted({text.strip() for text in typed} - {""})):
        raise InputError("There is nothing to search for. Give one or more values.")
    result = search_workspace(open_store(), Terms(anywhere=wanted))
    if output is Format.JSON:
        print_json({"values": len(wanted), **vars(result)})
    else:
        say(f"{_searched(result.files, len(wanted))}: found in {counted(len(result.found), 'place')}.")
        _show_places(result.places, result.unread)
    raise typer.Exit(int(not result.is_clean))


def catch_up_before_load(store: "Store") -> None:
    from metadata_assets.erasure.progress import outstanding

    if outstanding(store):
        from metadata_assets.config.workspace import Workspace
        from metadata_assets.erasure.erase import catch_up

        warn(*catch_up(store, Workspace.load_if_there()))


def _show_preview(seen: "Preview", output: Format) -> None:
    from metadata_assets.erasure.erase import doubts
    from metadata_assets.erasure.holds import HeldError

    parts = seen.person.parts
    if output is Format.JSON:
        print_json(
            {
                "entities": [{"entity": p.entity, "mdm_ids": p.mdm_ids, "records": p.keys} for p in parts],
                "look_alikes": seen.person.look_alikes,
                "shared_fields": seen.values.shared_fields,
                "values": seen.values.terms.count,
                **vars(seen.found),
                "datasets": seen.datasets,
                "holds": _holds_json(HeldError(seen.holds)),
            }
        )
        return
    for part in parts:
        ids = ", ".join(part.mdm_ids) or "(rejected)"
        say(f"{part.name or 'No name'}, {part.entity} {ids}: {', '.join(part.keys)}")
    searched = _searched(seen.found.files, seen.values.terms.count)
    say(f"{searched} that only they have: found in {counted(len(seen.found.found), 'place')}.")
    _show_places(seen.found.places, seen.found.unread)
    say("The Delta tables that know them lose their earlier versions, for everybody.")
    for doubt in doubts(seen):
        say(doubt)
    if seen.holds:
        say(str(HeldError(seen.holds)))


def _report(outcome: "Outcome", output: Format) -> NoReturn:
    warn(*outcome.warnings)
    if output is Format.JSON:
        print_json({"erasures": [each.to_json() for each in outcome.erasures], "warnings": outcome.warnings})
    elif outcome.erasures:
        for each in outcome.erasures:
            _show_erasure(each)
        say(f"The suppression list is in {' and '.join(map(str, outcome.lists))}. Never restore over both.")
        say(_OUT_OF_REACH)
    else:
        say("Nobody has been erased.")
    raise typer.Exit(
        int(any(past.proof and (past.proof.left or past.proof.unread) for past in outcome.erasures))
    )


def _show_erasure(past: "PastErasure") -> None:
    say(f"{past.id}: erased {counted(past.records, 'record')} from {', '.join(past.entities)}; {past.state}.")
    if not (proof := past.proof):
        say("Assay no longer has the values to search for. Give them to `assay erasures search`.")
    elif not proof.values:
        say("No value was theirs alone, so there was nothing to search for.")
    else:
        say(
            f"{_searched(proof.files, proof.values)} on {past.finished_at:%Y-%m-%d}: "
            f"found in {counted(proof.found_before, 'place')} before, and in {len(proof.left):,} after."
        )
        _show_places(proof.left, proof.unread)
        if proof.can_be_repeated:
            say("Assay cannot clear those. Clear them yourself, then run `assay erasures finish`.")


def _searched(files: int, values: int) -> str:
    return f"Searched {counted(files, 'file')} for {counted(values, 'value')}"


def _show_places(found: list[str], unread: list[str]) -> None:
    lines = [*(f"{place} cannot be read" for place in unread), *found]
    for line in lines[:_MOST_PLACES]:
        say(f"  {line}")
    if lines[_MOST_PLACES:]:
        say(f"  and {len(lines) - _MOST_PLACES:,} more, which --format json lists")


def _refuse(refusal: "HeldError", output: Format) -> NoReturn:
    note(str(refusal))
    if output is Format.JSON:
        print_json({"erasures": [], "holds": _holds_json(refusal)})
    raise typer.Exit(1)


def _holds_json(refusal: "HeldError") -> list[dict[str, Any]]:
    return [{"dataset": hold.dataset, "reason": hold.reason} for hold in refusal.holds]
