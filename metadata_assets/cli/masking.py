"""`assay mask`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store, open_tags, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_rows, say, warn
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.plurals import counted

mask_app = typer.Typer(help="Generate masking from tags.", no_args_is_help=True)

NamesArgument = Annotated[list[str] | None, typer.Argument(help="Sources or tables. Default: all.")]
ReaderOption = Annotated[list[str] | None, typer.Option(help="A PostgreSQL role that may read the views.")]
_NOTHING = "No column needs a mask. `assay tag suggest` finds columns to tag."


@mask_app.command()
@needs(Permission.READ)
def show(names: NamesArgument = None, output: FormatOption = Format.TEXT) -> None:
    """List the columns that get a mask, and why."""
    from metadata_assets.catalog.facts import Spot
    from metadata_assets.governance.masking.plan import plan
    from metadata_assets.governance.overview import spot_json

    with open_tags() as (tags, _):
        found = [
            spot_json(tags, Spot(table.node, column.name))
            | {"mask": column.mask, "because": ", ".join(f"{t.name} ({t.standing})" for t in column.tags)}
            for table in plan(tags, names or ())
            for column in table.masked
        ]
    print_rows("masks", found, ("label", "mask", "because"), _NOTHING, output)


@mask_app.command()
@needs(Permission.READ)
def sql(
    dialect: Annotated[Literal["duckdb", "postgres", "snowflake", "databricks"], typer.Option()],
    names: NamesArgument = None,
    reader: ReaderOption = None,
    unmasked: Annotated[
        list[str] | None, typer.Option(help="A Snowflake role or Databricks group that sees clear values.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Print masked views or masking policies. The key is never in them."""
    from metadata_assets.governance.masking.plan import plan
    from metadata_assets.governance.masking.sql import MaskingSql

    with open_tags() as (tags, _):
        tables = plan(tags, names or ())
    if tables and not names and not (tables := [t for t in tables if t.node.namespace.startswith(dialect)]):
        raise InputError(f"No table with a mask is known to be in {dialect}. Name the source or the tables.")
    statements = MaskingSql(dialect, reader or (), unmasked or ()).statements(tables)
    for table in tables if dialect == "databricks" else ():
        if table.is_view:
            warn(f"{table.label} is left out, as Databricks masks tables only. Mask what it reads.")
    if output is Format.JSON:
        print_json({"dialect": dialect, "statements": statements})
    elif statements:
        say(";\n".join(statements) + ";")
    else:
        note(_NOTHING)


@mask_app.command()
@needs(Permission.OPERATE)
def apply(
    source: Annotated[str, typer.Argument(help="A DuckDB or PostgreSQL source of assay.yaml.")],
    reader: ReaderOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Create or refresh the masked views in a source."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.governance.masking.apply import apply_masks
    from metadata_assets.governance.masking.plan import VIEW_SCHEMA, plan
    from metadata_assets.store import ledger

    workspace, store = Workspace.load(), open_store()
    if source not in workspace.config.sources:
        raise InputError(f'no source "{source}". {did_you_mean(source, workspace.config.sources)}')
    with open_tags() as (tags, _):
        if not tags.graph.harvested(source):
            raise InputError(f"{source} has not been harvested yet. Run `assay run`.")
        tables = plan(tags, [source])
    with store.source_lock(source):
        apply_masks(workspace, source, tables, reader or ())
    views = {
        f"{VIEW_SCHEMA.format(schema=t.path[-2])}.{t.path[-1]}": {c.name: c.mask for c in t.masked}
        for t in tables
    }
    details = {"source": source, "views": views, "readers": reader or []}
    actor = require(Permission.OPERATE)
    with store.write() as connection:
        ledger.append(connection, "mask.applied", details, actor=actor, at=datetime.now(UTC))
    if output is Format.JSON:
        print_json(details)
    else:
        say("\n".join(f"{view} masks {counted(len(m), 'column')}." for view, m in views.items()) or _NOTHING)
