"""`assay publish`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, say, warn
from metadata_assets.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from metadata_assets.publish.sync import Outcome

_LISTED = 20
_PLANNED = {"added": "to add", "updated": "to update", "removed": "to remove"}


def register(app: typer.Typer) -> None:
    app.command()(publish)


@needs(Permission.OPERATE)
def publish(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[TARGET]...", help="Names under `publish`. Default: all.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the changes. Nothing is sent or recorded.")
    ] = False,
    allow_removals: Annotated[
        bool, typer.Option("--allow-removals", help="Remove more than max_removed_share, this once.")
    ] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Go over unchanged items too, as after a target's restore.")
    ] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Send other catalogs what has changed in this one. Exits 1 if one is left out of date."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.publish import running

    workspace, store, actor = Workspace.load(), open_store(), require(Permission.OPERATE)
    configured, place = workspace.config.publish, workspace.document.where("publish")
    if not configured:
        raise InputError(
            f"{place}: there are no targets yet. Add one, as in "
            "`publish: {marquez: {type: openlineage, url: 'http://marquez:5000'}}`."
        )
    for name in targets or ():
        if name not in configured:
            raise InputError(f'{place}: no target "{name}". {did_you_mean(name, configured)}')

    options = {"dry_run": dry_run, "allow_removals": allow_removals, "resend": resend}
    outcomes, reports = [], []
    for name in dict.fromkeys(targets or configured):
        outcome = running.publish(store, workspace, name, actor=actor, **options)
        problem = running.trouble(name, outcome)
        outcomes.append(outcome)
        reports.append({"name": name, "type": configured[name].type, "problem": problem} | _json(outcome))
        if output is Format.TEXT:
            _show(name, outcome, dry_run=dry_run)
        warn(*(f"{name}: {warning}" for warning in outcome.warnings))
        if problem:
            note(problem)
    if output is Format.JSON:
        print_json({"dry_run": dry_run, "targets": reports})
    if any(outcome.is_bad_input for outcome in outcomes):
        raise typer.Exit(2)
    raise typer.Exit(0 if all(outcome.is_complete for outcome in outcomes) else 1)


def _json(outcome: "Outcome") -> dict[str, Any]:
    changes = [
        {
            "action": step.change.action,
            "kind": step.change.item.ref.kind,
            "name": step.change.label,
            "status": step.status,
            "reason": step.reason,
        }
        for step in outcome.steps
    ]
    return {**outcome.counts, "changes": changes, "warnings": outcome.warnings}


def _show(name: str, outcome: "Outcome", *, dry_run: bool) -> None:
    words = _PLANNED if dry_run else {}
    figures = [f"{count:,} {words.get(word, word)}" for word, count in outcome.counts.items() if count]
    say(f"{name}: {', '.join(figures) or 'nothing sent'}")
    steps = [step for step in outcome.steps if dry_run or step.status in ("failed", "held")]
    for step in steps if dry_run else steps[:_LISTED]:
        remark = (
            "" if step.status == "planned" else f"  ({': '.join(filter(None, (step.status, step.reason)))})"
        )
        say(f"  {step.change.action:<6}  {step.change.item.ref.kind:<14}  {step.change.label}{remark}")
    if not dry_run and len(steps) > _LISTED:
        say(f"  and {len(steps) - _LISTED:,} more, which --format json lists")
