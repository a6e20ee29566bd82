"""`assay golden`."""

from typing import Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import guard, needs
from metadata_assets.cli.output import Format, FormatOption, note, one_line, print_json, print_table, say
from metadata_assets.plurals import counted

app = typer.Typer(help="Read golden records, masked to your clearance.", no_args_is_help=True)
EntityArgument = Annotated[str, typer.Argument(help="The entity's name, such as person.")]


@app.command("list")
@needs(Permission.GOLDEN)
def list_records(
    entity: EntityArgument,
    search: Annotated[str, typer.Option(help="Words that its fields must hold.")] = "",
    where: Annotated[list[str] | None, typer.Option(help="COLUMN=VALUE. May be repeated.")] = None,
    order: Annotated[str, typer.Option(help="A column. -COLUMN starts from the highest.")] = "mdm_id",
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most records to show.")] = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    output: FormatOption = Format.TEXT,
) -> None:
    """List an entity's golden records."""
    from metadata_assets.access.golden import GoldenTable, Query
    from metadata_assets.config.model import fields_among

    page = GoldenTable(guard(), entity).page(Query(search, where or (), order, limit, offset))
    if output is Format.JSON:
        print_json(page)
        return
    if records := page["records"]:
        columns = ["mdm_id", *fields_among(records[0])]
        print_table(columns, [[_cell(record[c]) for c in columns] for record in records], len(columns))
    say(f"{len(records):,} of {counted(page['total'], 'golden record')}.")
    if page["masked"]:
        note(f"Masked{', and not searched' * bool(search)}: {', '.join(page['masked'])}.")


@app.command()
@needs(Permission.GOLDEN)
def show(
    entity: EntityArgument,
    mdm_id: Annotated[str, typer.Argument(help="A retired one leads to its successor.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Show one golden record."""
    from metadata_assets.access.golden import GoldenTable

    found = GoldenTable(guard(), entity).record(mdm_id)
    if output is Format.JSON:
        print_json(found)
        return
    for column, value in found["record"].items():
        say(f"{column}: {_cell(value)}{' (masked)' * (column in found['masked'])}")


def _cell(value: Any) -> str:
    return "" if value is None else one_line(str(value))
