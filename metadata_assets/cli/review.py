"""`assay review`: the stewards' queue and decisions."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.cli.context import EntityOption, acting_user, open_store
from metadata_assets.cli.output import Format, FormatOption, counted, print_json, say

if TYPE_CHECKING:
    from metadata_assets.mastering.decisions import Decision, Steward

app = typer.Typer(
    help="Decide doubtful matches. The next resolve or run applies each decision.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Item = Annotated[str, typer.Argument(help="The item's number in `assay review list`.")]
Record = Annotated[str, typer.Argument(help="A record as source:source_id.")]
Reason = Annotated[str | None, typer.Option(help="Kept with the decision.")]


@app.command("list")
def list_items(
    entity: EntityOption = None,
    assignee: Annotated[str | None, typer.Option(help="Only this steward's items.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the pairs of clusters that wait for a person."""
    from metadata_assets.mastering import queue
    from metadata_assets.mastering.entities import chosen_entities

    store, now = open_store(), datetime.now(UTC)
    if entity:
        chosen_entities(store, entity)
    with store.read() as connection:
        waiting = queue.open_items(connection, entity)
    waiting = queue.with_names(store, waiting.filter(assignee=assignee) if assignee else waiting)
    items = [item | {"is_overdue": item["due_at"] < now} for item in waiting.iter_rows(named=True)]
    if output is Format.JSON:
        print_json({"items": items})
        return
    for item in items:
        score = "" if item["score"] is None else f"{item['score']:.2f}, "
        due = "OVERDUE since" if item["is_overdue"] else "due"
        sides = (f"{item[f'{side}_name'] or 'No name'} ({item[f'{side}_key']})" for side in ("left", "right"))
        say(f"{item['id']:>5}  {' and '.join(sides)}")
        say(f"       {score}{item['reason']}; {item['assignee']}, {due} {item['due_at']:%Y-%m-%d %H:%M} UTC")
    say(f"{counted(len(items), 'item')} to review." + " `assay explain A B` shows why." * bool(items))


@app.command()
def approve(item: Item, reason: Reason = None, output: FormatOption = Format.TEXT) -> None:
    """Say that an item's two clusters are the same."""
    from metadata_assets.mastering.queue import settle

    _report(settle(open_store(), item, is_match=True, steward=_steward(reason)), output)


@app.command()
def reject(item: Item, reason: Reason = None, output: FormatOption = Format.TEXT) -> None:
    """Say that an item's two clusters are different."""
    from metadata_assets.mastering.queue import settle

    _report(settle(open_store(), item, is_match=False, steward=_steward(reason)), output)


@app.command()
def link(
    a: Record,
    b: Record,
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Keep two records together, whatever their score."""
    from metadata_assets.mastering.stewardship import decide_pair

    _report(decide_pair(open_store(), "link", a, b, entity, _steward(reason)), output)


@app.command()
def separate(
    a: Record,
    b: Record,
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Keep two records apart, even through a third or an exact rule."""
    from metadata_assets.mastering.stewardship import decide_pair

    _report(decide_pair(open_store(), "separate", a, b, entity, _steward(reason)), output)


@app.command(context_settings={"ignore_unknown_options": True})
def override(
    record: Annotated[str, typer.Argument(help="An mdm_id, or one of its records as source:source_id.")],
    field: Annotated[str, typer.Argument(help="A field of golden.csv, such as email.")],
    value: Annotated[str, typer.Argument(help='The right value, or "" for none.')],
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Set a golden record's field, whatever its sources say."""
    from metadata_assets.mastering.stewardship import override_field

    _report(override_field(open_store(), record, field, value, entity, _steward(reason)), output)


@app.command()
def undo(
    decision: Annotated[str, typer.Argument(help="A decision such as D7, or the number of a decided item.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Take a decision back. Undoing a merge restores the old ids."""
    from metadata_assets.mastering import decisions as deciding

    with open_store().write() as connection:
        undone = deciding.undo(connection, decision, _steward(None))
    if output is Format.JSON:
        print_json({"undone": undone.label})
    else:
        say(f"Undone: {undone.describe()}. The next resolve or run applies that.")


@app.command()
def assign(
    item: Item,
    steward: Annotated[str, typer.Argument(help="Who should decide it.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Hand an item to a steward."""
    from metadata_assets.mastering import queue

    with open_store().write() as connection:
        queue.assign(connection, item, steward, _steward(None))
    if output is Format.JSON:
        print_json({"id": int(item), "assignee": steward})
    else:
        say(f"Item {item} is with {steward}.")


@app.command()
def decisions(entity: EntityOption = None, output: FormatOption = Format.TEXT) -> None:
    """List every decision that stewards have made."""
    from metadata_assets.mastering.decisions import all_decisions
    from metadata_assets.mastering.entities import chosen_entities

    store = open_store()
    if entity:
        chosen_entities(store, entity)
    with store.read() as connection:
        made = all_decisions(connection, entity)
    if output is Format.JSON:
        print_json({"decisions": [asdict(decision) | {"id": decision.label} for decision in made]})
        return
    for decision in made:
        remarks = [decision.note, decision.undone_by and f"undone by {decision.undone_by}"]
        say(f"{decision.decided_at:%Y-%m-%d}  {'; '.join(filter(None, [decision.describe(), *remarks]))}")
    say(f"{counted(len(made), 'decision')}.")


def _steward(reason: str | None) -> "Steward":
    from metadata_assets.mastering.decisions import Steward

    return Steward(acting_user(), datetime.now(UTC), reason)


def _report(decision: "Decision", output: Format) -> None:
    if output is Format.JSON:
        print_json(asdict(decision) | {"id": decision.label})
    else:
        say(f"{decision.describe()}. The next resolve or run applies it.")
