"""`assay review`: the stewards' queue and decisions."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.cli.context import EntityOption, acting_user, open_store
from metadata_assets.cli.output import Format, FormatOption, counted, print_json, say
from metadata_assets.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from metadata_assets.mastering.decisions import Decision, Kind, Steward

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
    _report(_decide_pair("link", a, b, entity, reason), output)


@app.command()
def separate(
    a: Record,
    b: Record,
    entity: EntityOption = None,
    reason: Reason = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Keep two records apart, even through a third or an exact rule."""
    _report(_decide_pair("separate", a, b, entity, reason), output)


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
    from metadata_assets.config.model import fields_among
    from metadata_assets.mastering.decisions import decide
    from metadata_assets.mastering.lookup import look_up
    from metadata_assets.mastering.survivorship import name_fields

    store = open_store()
    subject = look_up(store, record, entity)
    fields = fields_among(subject.records.columns)
    if subject.mdm_id is None:
        raise InputError(
            f"{record} was rejected and has no golden record. Link it to one, or mend its source."
        )
    if field not in fields:
        raise InputError(
            f'{subject.certified.plan.name} has no field "{field}". {did_you_mean(field, fields)}'
        )
    if not value.strip() and field in name_fields(fields):
        raise InputError(f"A golden record needs its {field}. Give a value.")
    details = {"mdm_id": subject.mdm_id, "field": field, "value": value.strip() or None}
    with store.write() as connection:
        decision = decide(connection, subject.certified.plan.name, "override", details, _steward(reason))
    _report(decision, output)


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

    with open_store().read() as connection:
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


def _decide_pair(kind: "Kind", left: str, right: str, entity: str | None, reason: str | None) -> "Decision":
    from metadata_assets.mastering.decisions import decide
    from metadata_assets.mastering.entities import find_records
    from metadata_assets.mastering.queue import close_items_about

    store = open_store()
    certified, _ = find_records(store, [left, right], entity)
    with store.write() as connection:
        decision = decide(
            connection, certified.plan.name, kind, {"left": [left], "right": [right]}, _steward(reason)
        )
        close_items_about(connection, decision)
    return decision


def _report(decision: "Decision", output: Format) -> None:
    if output is Format.JSON:
        print_json(asdict(decision) | {"id": decision.label})
    else:
        say(f"{decision.describe()}. The next resolve or run applies it.")
