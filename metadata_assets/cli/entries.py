"""What people enter: `assay describe` and `assay edge`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.catalog import NameArgument
from metadata_assets.cli.context import guard, needs, open_catalog, require
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say

edge_app = typer.Typer(help="Enter lineage that no SQL or event reports.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.command()(describe)
    app.add_typer(edge_app, name="edge")


@needs(Permission.READ)
def describe(
    name: NameArgument,
    owner: Annotated[
        str | None, typer.Option(help='Set the table\'s owner. "" takes your entry back.')
    ] = None,
    description: Annotated[str | None, typer.Option(help='Set the description. "" takes it back.')] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show a table, or enter its owner or a description. No harvest overwrites what you enter."""
    from metadata_assets.access.entries import enter
    from metadata_assets.catalog.export import dataset_json
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.lookup import Lookup, full_name
    from metadata_assets.governance.overview import tag_keys

    store, workspace = open_catalog()
    if owner is not None or description is not None:
        enter(guard(), name, datetime.now(UTC), owner=owner, description=description)
    with store.read() as connection:
        spot = Lookup(graph := Graph(connection)).spot(name)
        table = dataset_json(graph, spot.node, tag_keys(graph, workspace))
        names = [full_name(node) for node in (spot.node, *graph.identity.aliases(spot.node))]
    table["columns"] = [column for column in table["columns"] if spot.column in (None, column["name"])]
    if output is Format.JSON:
        print_json(table)
        return
    say(table["label"])
    facts = {"Known as": ", ".join(names), "Owner": table["owner"], "Description": table["description"]}
    for heading, text in (
        facts | {"Tags": ", ".join(table["tags"]), "Gaps": " ".join(table["gaps"])}
    ).items():
        if text:
            say(f"  {heading}: {text}")
    rows = [
        (
            c["name"],
            c["type"] or "",
            ", ".join([*c["tags"], *(f"{t}?" for t in c["may_contain"])]),
            c["description"] or "",
        )
        for c in table["columns"]
    ]
    if rows:
        say()
        print_table(("column", "type", "tags", "description"), rows, text_columns=4)


@edge_app.command()
@needs(Permission.DECIDE)
def add(source: NameArgument, target: NameArgument, output: FormatOption = Format.TEXT) -> None:
    """Say that SOURCE feeds TARGET."""
    _change_edge(source, target, output, is_added=True)


@edge_app.command()
@needs(Permission.DECIDE)
def remove(source: NameArgument, target: NameArgument, output: FormatOption = Format.TEXT) -> None:
    """Take back an edge that a person entered."""
    _change_edge(source, target, output, is_added=False)


def _change_edge(source: str, target: str, output: Format, *, is_added: bool) -> None:
    from metadata_assets.catalog.entries import Entries
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.governance.overview import tags_in

    store, workspace = open_catalog()
    with store.write() as connection:
        tags = tags_in(Graph(connection), workspace)
        feeding, fed = map(Lookup(tags.graph).spot, (source, target))
        # Without the edge, the tags that flow along it may no longer mask the target.
        unmasked = () if is_added else (tag.name for tag in tags.of(feeding))
        entries = Entries(connection, require(Permission.DECIDE, fed.node, unmasked), datetime.now(UTC))
        (entries.add_edge if is_added else entries.remove_edge)(feeding, fed)
    if output is Format.JSON:
        print_json({"added" if is_added else "removed": {"source": source, "target": target}})
    else:
        say(f"{source} {'now feeds' if is_added else 'no longer feeds'} {target}.")
