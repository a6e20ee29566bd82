"""`assay drift`: the schema changes that are still open, and accepting them."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import guard, may, needs, open_catalog
from metadata_assets.cli.output import Format, FormatOption, note, print_json, say, warn
from metadata_assets.plurals import counted

app = typer.Typer()


@app.callback(invoke_without_command=True)
@needs(Permission.READ)
def drift(
    context: typer.Context,
    harvest: Annotated[
        bool, typer.Option(help="First harvest the sources in assay.yaml whose schemas have changed.")
    ] = True,
    output: FormatOption = Format.TEXT,
) -> None:
    """List open schema changes. Exits 1 if any is breaking, so any scheduler can wait on it."""
    if context.invoked_subcommand:
        return
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.drift.events import judge_harmless_again
    from metadata_assets.drift.findings import open_drift

    store, workspace = open_catalog()
    unreadable: list[str] = []
    if workspace and not may(Permission.OPERATE):
        note("Nothing is harvested first, since this token may not run jobs.")
        workspace = None
    if harvest and workspace:
        from metadata_assets.hub.polling import catch_up

        unreadable, warnings = catch_up(workspace, store)
        warn(*warnings)
    if workspace:
        judge_harmless_again(store, datetime.now(UTC))
    with store.read() as connection:
        drifts = sorted(open_drift(connection), key=lambda drift: not drift.is_breaking)
        if not drifts and not unreadable and Graph(connection).first_known_at() is None:
            note("The catalog is empty, so nothing was compared. `assay run` or `assay ingest` fills it.")
    breaking = sum(drift.is_breaking for drift in drifts)

    for problem in unreadable:
        note(problem)
    if output is Format.JSON:
        print_json({"changes": [drift.to_json() for drift in drifts], "unreadable": unreadable})
    elif drifts:
        for found in drifts:
            say(
                f"{found.finding.id:>4}  {'BREAKING' if found.is_breaking else 'harmless'}  {found.explain()}"
            )
        say(f"\n{counted(len(drifts), 'open change')}, {breaking} breaking.")
        say('Restore the schema, or run: assay drift accept NAME --reason "…"')
    else:
        say("No schema change is open" + (" in the sources that could be read." if unreadable else "."))
    raise typer.Exit(1 if breaking else 2 if unreadable else 0)


@app.command()
@needs(Permission.DECIDE)
def accept(
    reason: Annotated[str, typer.Option(help="Why the change is safe. It is kept as evidence.")],
    name: Annotated[
        str | None,
        typer.Argument(help="A change's number, or a source, table or column. Default: every change."),
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Accept schema changes, which lifts their hold."""
    from metadata_assets.access.findings import accept_drift

    accepted = accept_drift(guard(), name, reason, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"accepted": [drift.to_json() for drift in accepted]})
    else:
        for drift in accepted:
            say(f"Accepted: {drift.change.describe()}.")
