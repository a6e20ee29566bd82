"""`assay codes`: reference code sets, their versions and their mappings."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import may, needs, open_catalog
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say
from metadata_assets.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from metadata_assets.store.database import Store

app = typer.Typer(no_args_is_help=True, help="Reference code sets.")

NameArgument = Annotated[str, typer.Argument(help="The code set.")]
VersionOption = Annotated[int | None, typer.Option(min=1, max=1_000_000, help="Default: the latest.")]


@app.command("list")
@needs(Permission.READ)
def list_sets(output: FormatOption = Format.TEXT) -> None:
    """List each version of each code set, and what it changed."""
    from metadata_assets.quality.code_sets import version_summaries

    with _up_to_date().read() as connection:
        found = version_summaries(connection)
    if output is Format.JSON:
        print_json({"code_sets": found})
    elif found:
        rows = [
            (
                f"{entry['name']} {entry['version']}",
                f"{entry['recorded_at']:%Y-%m-%d}",
                ", ".join(entry["mapped"]),
                ", ".join(f"{len(items):,} {word}" for word, items in entry["changes"].items() if items),
                f"{entry['codes']:,}",
            )
            for entry in found
        ]
        print_table(("version", "recorded", "mappings", "changes", "codes"), rows, text_columns=4)
    else:
        say("There are no code sets. Add one under `quality.code_sets` in assay.yaml.")


@app.command()
@needs(Permission.READ)
def show(name: NameArgument, version: VersionOption = None, output: FormatOption = Format.TEXT) -> None:
    """Show the codes, and what each source calls them."""
    from metadata_assets.quality.code_sets import find_code_set

    with _up_to_date(name).read() as connection:
        code_set = find_code_set(connection, name, version)
    if output is Format.JSON:
        print_json(code_set.to_json())
        return
    say(f"{name}, version {code_set.version}, recorded {code_set.recorded_at:%Y-%m-%d}")
    headings = ("code", "label", *code_set.mappings)
    theirs = [code_set.local_codes(source) for source in code_set.mappings]
    rows = [
        (code, label or "", *(", ".join(local.get(code, ())) for local in theirs))
        for code, label in code_set.codes.items()
    ]
    print_table(headings, rows, text_columns=len(headings))


@app.command()
@needs(Permission.READ)
def translate(
    name: NameArgument,
    value: Annotated[str, typer.Argument(help="A code.")],
    source: Annotated[str | None, typer.Option("--from", help="The source or table that uses it.")] = None,
    target: Annotated[str | None, typer.Option("--to", help="Default: the set's own code.")] = None,
    version: VersionOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Print what one source calls another's code. Exits 1 if it has no code for it."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.quality.code_sets import find_code_set

    with _up_to_date(name).read() as connection:
        code_set = find_code_set(connection, name, version)
    workspace = Workspace.load_if_there()
    sources = {
        *(workspace.config.sources if workspace else ()),
        *(m.split(".")[0] for m in code_set.mappings),
    }
    for given in filter(None, (source, target)):
        if given.partition(".")[0] not in sources:
            raise InputError(f'There is no source "{given}". {did_you_mean(given, sources)}')
    codes = code_set.translate(value, source, target)
    if output is Format.JSON:
        print_json({"code_set": name, "version": code_set.version, "codes": codes})
    else:
        say("\n".join(codes) or f"{target} has no code for it.")
    raise typer.Exit(0 if codes else 1)


def _up_to_date(name: str | None = None) -> "Store":
    from metadata_assets.quality.code_sets import record_code_sets

    store, workspace = open_catalog()
    if workspace and may(Permission.OPERATE):
        names = [known for known in workspace.config.quality.code_sets if name in (None, known)]
        record_code_sets(workspace, store, names, datetime.now(UTC))
    return store
