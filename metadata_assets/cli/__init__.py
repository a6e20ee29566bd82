"""The `assay` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from metadata_assets import __version__
from metadata_assets.cli import (
    access,
    backups,
    catalog,
    contracts,
    demo,
    doctor,
    drift,
    entries,
    erasure,
    events,
    evidence,
    gate,
    governance,
    lineage,
    mastering,
    mcp,
    monitoring,
    notify,
    probes,
    publish,
    quality,
    reliability,
    review,
    running,
    serving,
    usage,
)
from metadata_assets.cli.context import close_undeclared, sign_decisions
from metadata_assets.cli.outages import outage
from metadata_assets.errors import InputError

app = typer.Typer(
    help="What a change will break, where a column came from, and which record is the true one.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Every group under it inherits this.
    # Its tracebacks show local variables, which may hold secrets.
    pretty_exceptions_enable=False,
)
_COMMANDS: list[Callable[..., None]] = [
    *(running.init, running.run, running.up),
    *(mastering.resolve, mastering.explain, mastering.evaluate, mastering.scorecard),
]
for command in _COMMANDS:
    app.command()(command)
app.command(context_settings={"allow_interspersed_args": False})(running.dagster)
for module in (serving, mcp, monitoring, events, catalog, usage, entries, probes, governance, gate):
    module.register(app)
for module in (quality, contracts, reliability, access, evidence, erasure, publish, backups, doctor):
    module.register(app)
app.add_typer(review.app, name="review")
app.add_typer(notify.app, name="notify")
app.add_typer(demo.app, name="demo")
app.add_typer(drift.app, name="drift")
app.add_typer(lineage.app, name="lineage")
close_undeclared(app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"assay {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name must not crash a terminal that lacks its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        gate.run_if_plain(sys.argv[1:])
        app(prog_name="assay")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not (message := outage(error)):
            raise
        print(message, file=sys.stderr)
        sys.exit(2)
    finally:
        sign_decisions()
