"""The inbox of findings, and the incidents that the blocking ones make."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import guard, may, needs, open_catalog
from metadata_assets.cli.output import Format, FormatOption, one_line, print_json, print_table, say, warn
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.reliability.incidents import Incident, Mean
    from metadata_assets.store.database import Store

app = typer.Typer()
Numbers = Annotated[list[int], typer.Argument(metavar="ID...", help="As `assay findings` lists them.")]


@app.callback(invoke_without_command=True)
@needs(Permission.READ)
def findings(
    context: typer.Context,
    state: Annotated[
        Literal["open", "accepted", "resolved", "all"], typer.Option(help="Only these.")
    ] = "open",
    kind: Annotated[list[str] | None, typer.Option(help="Such as drift. May be repeated.")] = None,
    severity: Annotated[Literal["error", "warning", "info"] | None, typer.Option(help="Only these.")] = None,
    owner: Annotated[str | None, typer.Option(help='"nobody" for those without one.')] = None,
    subject: Annotated[str | None, typer.Option(help="A part of its subject's name.")] = None,
    min_age_days: Annotated[float, typer.Option(min=0, help="Only those open for this long.")] = 0,
    output: FormatOption = Format.TEXT,
) -> None:
    """List everything that needs attention, oldest first."""
    if context.invoked_subcommand:
        return
    from metadata_assets.catalog.freshness import span
    from metadata_assets.reliability.inbox import Filters, kinds_seen, search_findings

    filters, (store, _) = Filters(state, kind or (), severity, owner, subject, min_age_days), caught_up()
    with store.read() as connection:
        items = search_findings(connection, guard(), filters, datetime.now(UTC))
        seen = kinds_seen(connection, guard()) if kind else set()
    # A slip of the pen must not look like an all-clear.
    for unseen in sorted(set(filters.kinds) - seen) if seen else ():
        warn(f'no finding has had the kind "{unseen}". {did_you_mean(unseen, seen)}')
    if output is Format.JSON:
        print_json({"findings": [item.to_json() for item in items]})
    elif items:
        rows = [
            (str(f.id), f.severity, f.state, span(item.age), f.owner or "nobody", f.kind, one_line(f.summary))
            for item in items
            for f in [item.finding]
        ]
        print_table(("ID", "Severity", "State", "Age", "Owner", "Kind", "Summary"), rows, text_columns=7)
    else:
        say("Nothing is open." if filters == Filters() else "No finding matches.")


@app.command()
@needs(Permission.DECIDE)
def assign(
    numbers: Numbers,
    to: Annotated[str, typer.Option(help="The person or team.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Give open findings, and their incident, an owner."""
    from metadata_assets.reliability import inbox

    assigned = inbox.assign(guard(), numbers, to, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"assigned": [finding.id for finding in assigned], "owner": to.strip()})
    else:
        say(f"Assigned {counted(len(assigned), 'finding')} to {to.strip()}.")


@app.command()
@needs(Permission.DECIDE)
def accept(
    numbers: Numbers,
    reason: Annotated[str, typer.Option(help="Why it may stay as it is.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Close findings without mending them. One returns if it gets graver, or goes away and comes back."""
    from metadata_assets.reliability import inbox

    accepted = inbox.accept(guard(), numbers, reason, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"accepted": [finding.id for finding in accepted]})
    else:
        for finding in accepted:
            say(f"Accepted {finding.id}: {one_line(finding.summary)}")


@needs(Permission.READ)
def incidents(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show only this one.")] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Also those that are closed.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """List blocking findings by their probable cause, with the time to detect and to repair."""
    from metadata_assets.reliability.inbox import visible_incidents
    from metadata_assets.reliability.incidents import find_incident, mean

    with caught_up()[0].read() as connection:
        known = visible_incidents(connection, guard())
        shown = [one for one in known if show_all or one.state == "open"]
        shown = shown if number is None else [find_incident(connection, known, number)]
    detect, repair = mean([one.time_to_detect for one in known]), mean([one.time_to_repair for one in known])
    if output is Format.JSON:
        means = {"mean_time_to_detect": detect.to_json(), "mean_time_to_repair": repair.to_json()}
        print_json({"incidents": [incident.to_json() for incident in shown], **means})
        return
    for incident in shown:
        _print_incident(incident, most=None if number else 5)
    if not shown:
        say("No incident is open." if known else "There has been no incident.")
    if known and number is None:
        bound = "at most " * any(incident.is_upper_bound for incident in known)
        say(f"Mean time to detect: {bound}{_mean_text(detect)}. Mean time to repair: {_mean_text(repair)}.")


def caught_up() -> tuple["Store", "Workspace | None"]:
    """The store, with what has fallen due since anything last ran, unless the caller may change nothing."""
    from metadata_assets.reliability.watch import catch_up

    store, workspace = open_catalog()
    try:
        if may(Permission.OPERATE):
            catch_up(store, workspace, datetime.now(UTC))
    except InputError as error:  # A mistake in the glossary must not hide the inbox.
        warn(f"findings may be out of date. {error}")
    return store, workspace


def _print_incident(incident: "Incident", most: int | None) -> None:
    from metadata_assets.catalog.freshness import span

    cause, detect, repair = incident.cause, incident.time_to_detect, incident.time_to_repair
    where = "" if cause.subject in cause.summary else f"{cause.subject}: "
    to_detect = "not measured" if detect is None else f"{'at most ' * incident.is_upper_bound}{span(detect)}"
    to_repair = "not repaired" if repair is None else span(repair)
    say(f"Incident {incident.id}, {incident.state}, owned by {incident.owner or 'nobody'}")
    say(f"  Probable cause: {where}{one_line(cause.summary)}")
    say(f"  Detected at {incident.detected_at:%Y-%m-%d %H:%M} UTC")
    say(f"  Time to detect: {to_detect}. Time to repair: {to_repair}")
    for finding in incident.findings[:most]:
        say(f"  {finding.id:>4}  {finding.state:<8}  {finding.kind}: {one_line(finding.summary)}")
    if most and len(incident.findings) > most:
        say(f"  And {len(incident.findings) - most:,} more: `assay incidents {incident.id}`.")
    say()


def _mean_text(mean: "Mean") -> str:
    from metadata_assets.catalog.freshness import span

    value = "not measured" if mean.value is None else span(mean.value)
    return f"{value} ({mean.measured} of {counted(mean.of, 'incident')})"
