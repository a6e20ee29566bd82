"""`assay tag` and `assay glossary`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.catalog import AsOfOption, NameArgument
from metadata_assets.cli.context import guard, needs, open_catalog, open_tags, require
from metadata_assets.cli.masking import mask_app
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_rows, say
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.access.entries import TagVerb

tag_app = typer.Typer(help="Tag columns, and see where tags flow.", no_args_is_help=True)
glossary_app = typer.Typer(help="Read the glossary.", no_args_is_help=True)

TagArgument = Annotated[str, typer.Argument(help="PII, PCI-DSS, Restricted-Financial, or one of your own.")]
ReasonOption = Annotated[str, typer.Option(help="Why. It goes into the ledger.")]


def register(app: typer.Typer) -> None:
    app.add_typer(tag_app, name="tag")
    app.add_typer(mask_app, name="mask")
    app.add_typer(glossary_app, name="glossary")


@tag_app.command()
@needs(Permission.DECIDE)
def add(name: NameArgument, tag: TagArgument, output: FormatOption = Format.TEXT) -> None:
    """Tag a column or table. The tag flows to every copy, also to those made earlier."""
    _decide("add", name, tag, "", output)


@tag_app.command()
@needs(Permission.DECIDE)
def remove(
    name: NameArgument, tag: TagArgument, reason: ReasonOption = "", output: FormatOption = Format.TEXT
) -> None:
    """Take back a wrong tag, whoever put it there, and with it every copy's."""
    _decide("remove", name, tag, reason, output)


@tag_app.command()
@needs(Permission.DECIDE)
def stop(
    name: NameArgument, tag: TagArgument, reason: ReasonOption, output: FormatOption = Format.TEXT
) -> None:
    """Say that a column does not hold what its inputs are tagged for."""
    _decide("stop", name, tag, reason, output)


@tag_app.command()
@needs(Permission.DECIDE)
def resume(name: NameArgument, tag: TagArgument, output: FormatOption = Format.TEXT) -> None:
    """Undo a stop, or the removal of a tag that a source reports."""
    _decide("resume", name, tag, "", output)


def _decide(verb: "TagVerb", name: str, tag: str, reason: str, output: Format) -> None:
    from metadata_assets.access.entries import decide_tag, told
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.governance.overview import tags_in, tags_json

    store, workspace = open_catalog()
    decision = decide_tag(guard(), verb, name, tag, reason, datetime.now(UTC))
    with store.read() as connection:
        after = tags_json(tags_in(Graph(connection), workspace), decision.spot)
    if output is Format.JSON:
        print_json(after)
        return
    say(told(verb, after["label"], decision.name))
    for held in after["tags"]:
        if held["name"] == decision.name and held["standing"] != "own":
            say(f"It still comes from {held['path'][0]['label']}.")


@tag_app.command()
@needs(Permission.READ)
def show(name: NameArgument, as_of: AsOfOption = None, output: FormatOption = Format.TEXT) -> None:
    """Show the tags of a column, or of a table's columns, and the path that each came by."""
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.governance.overview import spots_of, tags_json

    with open_tags(as_of) as (tags, _):
        spot = Lookup(tags.graph).spot(name)
        found = [
            tags_json(tags, each) for each in ([spot] if spot.column else spots_of(tags.graph, [spot.node]))
        ]
    if output is Format.JSON:
        print_json(found[0] | ({} if spot.column else {"columns": found[1:]}))
        return
    noted = [each for each in found if each["tags"] or each["exemptions"]]
    for each in noted:
        say("\n".join([each["label"], *_explained(each)]))
    if not noted:
        say(f"{found[0]['label']} has no tags.")


def _explained(spot: dict[str, Any]) -> Iterator[str]:
    for tag in spot["tags"]:
        yield f"  {tag['name']}: {tag['standing']}, put there by {tag['witness'].rstrip(':')}"
        if tag["path"][1:]:
            yield "    " + " → ".join(step["label"] for step in tag["path"])
        if tag["kept"]:
            yield f"    Kept: {tag['kept']}."
    for entry in spot["exemptions"]:
        yield f"  {entry['name']}: {entry['kind']} by {entry['by']}. {entry['reason']}".rstrip()


@tag_app.command("list")
@needs(Permission.READ)
def list_tags(
    tag: Annotated[str | None, typer.Argument(help="Default: every tag.")] = None,
    as_of: AsOfOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the tables and columns that have a tag."""
    from metadata_assets.governance.overview import spot_json, spots_of

    with open_tags(as_of) as (tags, _):
        found = [
            spot_json(tags, spot) | {"tag": held.name, "standing": held.standing}
            for spot in spots_of(tags.graph, tags.graph.tables())
            for held in tags.of(spot)
            if tag is None or tags.vocabulary.is_same(held.name, tag)
        ]
    print_rows(
        "tagged",
        found,
        ("label", "tag", "standing"),
        "Nothing is tagged so. Try `assay tag suggest`.",
        output,
    )


@tag_app.command()
@needs(Permission.READ)
def suggest(
    table: Annotated[str | None, typer.Argument(help="Default: every table.")] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Also look at the first rows of sources.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Suggest tags from column names, and from values where that is allowed. It applies none."""
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.governance.overview import spot_json
    from metadata_assets.governance.sampling import Sampler
    from metadata_assets.governance.suggestions import suggestions

    if sample:
        require(Permission.RECORDS)
    with open_tags() as (tags, workspace):
        sampler = Sampler(tags.graph, workspace, note) if sample else None
        found = [
            spot_json(tags, spot) | {"tag": tag, "reason": reason}
            for node in ([Lookup(tags.graph).table(table)] if table else tags.graph.tables())
            for spot, tag, reason in suggestions(tags, node, sampler.rows(node) if sampler else ())
        ]
    print_rows("suggestions", found, ("label", "tag", "reason"), "There is nothing to suggest.", output)
    if found and output is Format.TEXT:
        note("None was applied. Accept one with `assay tag add NAME.COLUMN TAG`.")


@glossary_app.command("show")
@needs(Permission.READ)
def show_terms(
    term: Annotated[str | None, typer.Argument(help="A term or a synonym. Default: all.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show terms with their definitions and columns."""
    from metadata_assets.governance.glossary import read_glossary
    from metadata_assets.governance.overview import spot_json

    with open_tags() as (tags, workspace):
        terms = read_glossary(tags.graph, workspace).terms
        found = [
            {key: value for key, value in vars(each).items() if key != "spots"}
            | {"columns": [spot_json(tags, spot) for spot in each.spots]}
            for each in terms
            if term is None or term.casefold() in map(str.casefold, (each.name, *each.synonyms))
        ]
    if term and not found:
        raise InputError(f'no term "{term}". {did_you_mean(term, (each.name for each in terms))}')
    if output is Format.JSON:
        print_json({"terms": found})
        return
    for each in found:
        say(f"{each['name']}: {each['definition'].strip()}")
        parts = {
            "Owner": each["owner"],
            "Also called": ", ".join(each["synonyms"]),
            "Tags": ", ".join(each["tags"]),
            "Columns": ", ".join(column["label"] for column in each["columns"]),
        }
        for heading in filter(parts.get, parts):
            say(f"  {heading}: {parts[heading]}")
    if not found:
        say("There are no terms. Write them in glossary.yaml.")


@glossary_app.command()
@needs(Permission.READ)
def check(output: FormatOption = Format.TEXT) -> None:
    """Exit 1 if a term is linked to a column that the catalog does not have."""
    from metadata_assets.governance.glossary import read_glossary

    with open_tags() as (tags, workspace):
        glossary = read_glossary(tags.graph, workspace)
    if output is Format.JSON:
        print_json({"terms": len(glossary.terms), "problems": glossary.warnings})
    else:
        say("\n".join(glossary.warnings) or f"{counted(len(glossary.terms), 'term')}, and no broken link.")
    raise typer.Exit(1 if glossary.warnings else 0)
