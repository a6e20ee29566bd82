"""`assay review`: the stewards' queue and decisions."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import EntityOption, guard, needs
from metadata_assets.cli.output import Format, FormatOption, print_json, say
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.access.stewarding import Desk
    from metadata_assets.mastering.decisions import Decision

app = typer.Typer(
    help="Decide doubtful matches. The next resolve or run applies each decision.", no_args_is_help=True
)
Item = Annotated[str, typer.Argument(help="The item's number in `assay review list`.")]
Record = Annotated[str, typer.Argument(help="A record as source:source_id.")]
Reason = Annotated[str | None, typer.Option(help="Kept with the decision.")]


@app.command("list")
@needs(Permission.RECORDS)
def list_items(
    entity: EntityOption = None,
    assignee: Annotated[str | None, typer.Option(help="Only this steward's items.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the pairs of clusters that wait for a person."""
    from metadata_assets.access.matching import review_items
    from metadata_assets.mastering.scores import rounded_down

    items = review_items(guard(), datetime.now(UTC), entity, assignee)
    if output is Format.JSON:
        print_json({"items": items})
        return
    for item in items:
        score = "" if item["score"] is None else f"{rounded_down(item['score'])}, "
        due = "OVERDUE since" if item["is_overdue"] else "due"
        sides = (f"{item[f'{side}_name'] or 'No name'} ({item[f'{side}_key']})" for side in ("left", "right"))
        say(f"{item['id']:>5}  {' and '.join(sides)}")
        say(f"       {score}{item['reason']}; {item['assignee']}, {due} {item['due_at']:%Y-%m-%d %H:%M} UTC")
        if not item["may_decide"]:
            say(f"       In {item['domain']}, and not yours to decide.")
    say(f"{counted(len(items), 'item')} to review." + " `assay explain A B` shows why." * bool(items))


@app.command()
@needs(Permission.DECIDE)
def approve(item: Item, reason: Reason = None, output: FormatOption = Format.TEXT) -> None:
    """Say that an item's two clusters are the same."""
    _report(_desk(reason).settle(item, is_match=True), output)


@app.command()
@needs(Permission.DECIDE)
def reject(item: Item, reason: Reason = None, output: FormatOption = Format.TEXT) -> None:
    """Say that an item's two clusters are different."""
    _report(_desk(reason).settle(item, is_match=False), output)


@app.command()
@needs(Permission.DECIDE)
def link(
    a: Record,
    b: Record,
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Keep two records together, whatever their score."""
    _report(_desk(reason).decide_pair("link", a, b, entity), output)


@app.command()
@needs(Permission.DECIDE)
def separate(
    a: Record,
    b: Record,
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Keep two records apart, even through a third or an exact rule."""
    _report(_desk(reason).decide_pair("separate", a, b, entity), output)


@app.command(context_settings={"ignore_unknown_options": True})
@needs(Permission.DECIDE)
def override(
    record: Annotated[str, typer.Argument(help="An mdm_id, or one of its records as source:source_id.")],
    field: Annotated[str, typer.Argument(help="A field of golden.csv, such as email.")],
    value: Annotated[str, typer.Argument(help='The right value, or "" for none.')],
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Set a golden record's field, whatever its sources say."""
    _report(_desk(reason).override(record, field, value, entity), output)


@app.command()
@needs(Permission.DECIDE)
def undo(
    decision: Annotated[str, typer.Argument(help="A decision such as D7, or the number of a decided item.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Take a decision back. Undoing a merge restores the old ids."""
    undone = _desk().undo(decision)
    if output is Format.JSON:
        print_json({"undone": undone.label})
    else:
        say(f"Undone: {undone.describe()}. The next resolve or run applies that.")


@app.command()
@needs(Permission.DECIDE)
def assign(
    item: Item,
    steward: Annotated[str, typer.Argument(help="Who should decide it.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Hand an item to a steward."""
    _desk().assign(item, steward)
    if output is Format.JSON:
        print_json({"id": int(item), "assignee": steward})
    else:
        say(f"Item {item} is with {steward}.")


@app.command()
@needs(Permission.RECORDS)
def decisions(entity: EntityOption = None, output: FormatOption = Format.TEXT) -> None:
    """List every decision that stewards have made."""
    from metadata_assets.access import matching

    made = matching.decisions(guard(), entity)
    if output is Format.JSON:
        print_json({"decisions": [decision.to_json() for decision in made]})
        return
    for decision in made:
        remarks = [decision.note, decision.undone_by and f"undone by {decision.undone_by}"]
        remarks += ["not in force, as its records have left"] if decision.is_idle else []
        say(f"{decision.decided_at:%Y-%m-%d}  {'; '.join(filter(None, [decision.describe(), *remarks]))}")
    say(f"{counted(len(made), 'decision')}.")


def _desk(reason: str | None = None) -> "Desk":
    from metadata_assets.access.stewarding import Desk

    return Desk(guard(), datetime.now(UTC), reason)


def _report(decision: "Decision", output: Format) -> None:
    if output is Format.JSON:
        print_json(decision.to_json())
    else:
        say(f"{decision.describe()}. The next resolve or run applies it.")
