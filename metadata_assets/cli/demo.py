"""`assay demo`: the whole product on a sample company."""

import shlex
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say
from metadata_assets.cli.running import finish, run_with_progress
from metadata_assets.errors import InputError

if TYPE_CHECKING:
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.demo.summary import Summary

app = typer.Typer()
FolderOption = Annotated[Path | None, typer.Option("--dir", help="The demo's folder. Default: ./assay-demo")]


@app.callback(invoke_without_command=True)
@needs(Permission.OPERATE)
def demo(context: typer.Context, folder: FolderOption = None, output: FormatOption = Format.TEXT) -> None:
    """Write a sample company, run the whole asset graph on it, and print what it found."""
    context.obj = folder
    if context.invoked_subcommand:
        return
    workspace = _workspace(folder)
    _run_whole(workspace, output)

    from metadata_assets.demo.summary import summarise

    summary = summarise(workspace)
    if output is Format.JSON:
        print_json(asdict(summary))
    else:
        _print_summary(summary, workspace.root)


@app.command()
@needs(Permission.OPERATE)
def drift(context: typer.Context, folder: FolderOption = None, output: FormatOption = Format.TEXT) -> None:
    """Rename a ledger column, and see the check stop what depends on it. Exits 1."""
    from metadata_assets.demo.company import DRIFTED_NAME, LEDGER_COLUMN, set_ledger_drift
    from metadata_assets.mastering.publication import latest_publication
    from metadata_assets.store.database import Store

    workspace = _workspace(folder or context.obj)
    store = Store(workspace.home)
    if not all(latest_publication(store, entity) for entity in workspace.config.entities):
        _run_whole(workspace, output)
    with store.source_lock("finance"):
        set_ledger_drift(workspace, is_drifted=True)
    note(f"Someone in finance has renamed ledger.{LEDGER_COLUMN} to {DRIFTED_NAME}, and told nobody.")
    report = run_with_progress(workspace, ["+tables/finance/ledger", "group:marts"])
    try:
        finish(report, output)
    finally:
        note(
            f"\nIn {workspace.root}, see `assay drift` and `assay incidents`. `assay demo` undoes the change."
        )


def _workspace(folder: Path | None) -> "Workspace":
    from metadata_assets.demo.company import DEFAULT_FOLDER, demo_workspace, is_demo
    from metadata_assets.hub.harvesting import harvested_sources
    from metadata_assets.store.database import Store, database_url

    workspace = demo_workspace(folder or (Path() if is_demo(Path()) else Path(DEFAULT_FOLDER)))
    if database_url():
        with Store(workspace.home).read() as connection:
            if harvested_sources(connection) - workspace.config.sources.keys():
                raise InputError("ASSAY_DATABASE_URL holds another workspace's store. Unset it for the demo.")
    return workspace


def _run_whole(workspace: "Workspace", output: Format) -> None:
    from metadata_assets.demo.company import give_out_tokens, set_ledger_drift

    note(f"Fernwhistle Works, an invented company, is in {workspace.root}")
    if set_ledger_drift(workspace, is_drifted=False):
        note("The ledger's column has its name back.")
    give_out_tokens(workspace)
    report = run_with_progress(workspace)
    if not report.succeeded:
        finish(report, output)


def _print_summary(summary: "Summary", folder: Path) -> None:
    coverage = summary.traced_tables / max(summary.derived_tables, 1)
    say(f"\nHarvested {summary.tables} tables and {summary.columns} columns from {summary.sources} sources.")
    say(
        f"Traced {summary.traced_tables} of {summary.derived_tables} derived tables without a gap "
        f"({coverage:.0%} lineage coverage), in {summary.edges} column edges.\n"
    )
    print_table(
        ("entity", "records", "golden", "rejected", "to review", "precision", "recall"),
        [
            (
                entity.entity,
                *(
                    f"{n:,}"
                    for n in (entity.records, entity.golden_records, entity.rejected, entity.to_review)
                ),
                *(f"{score:.3f}" for score in (entity.precision, entity.recall)),
            )
            for entity in summary.entities
        ],
    )
    say("\nPrecision and recall are over pairs of records, against truth.csv.")
    say(f"\nRules quarantined {summary.rows_quarantined:,} of the {summary.rows_read:,} rows that they read.")
    for name, states in summary.states.items():
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        say(f"{name.capitalize()} ({sum(states.values())}): {counts or 'none'}.")
    say("\nTry next:\n")
    if not shutil.which("assay") and (activate := Path(sys.executable).with_name("activate")).exists():
        say(f"  . {shlex.quote(str(activate))}")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  assay impact finance.ledger.amount   # what a column feeds")
    say("  assay trace golden.person.email      # where a column comes from")
    say("  assay review list                    # the pairs that wait for a person")
    say("  assay findings                       # all that needs attention")
    say("  assay quarantine list                # the rows that failed a rule")
    say("  assay access explain bi-analyst      # what an analyst may do, and why")
    say("  assay audit pack --out audit.zip     # signed evidence; `assay audit verify audit.zip` checks it")
    say("  assay demo drift                     # rename a ledger column and see what stops")
    say("  assay up                             # the console, and the asset graph in Dagster's UI")
