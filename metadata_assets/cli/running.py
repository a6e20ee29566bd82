"""`assay init`, `assay run`, `assay up` and `assay dagster`."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store
from metadata_assets.cli.mastering import RetrainOption, ShrinkOption
from metadata_assets.cli.output import Format, FormatOption, note, print_json, say, warn
from metadata_assets.cli.serving import API_PORT, LOOPBACK, is_at_a_terminal, own_identity
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.launch import RunReport


@needs(Permission.OPERATE)
def init(output: FormatOption = Format.TEXT) -> None:
    """Start a workspace for your own data."""
    from metadata_assets.config.workspace import config_path
    from metadata_assets.hub.starter import start_workspace

    made = start_workspace(config_path())
    if output is Format.JSON:
        print_json({"created": made})
    else:
        say(f"Created {' and '.join(path.name for path in made)}.")
        say(f"Name your sources in {made[0].name}, then run `assay run`.")


@needs(Permission.OPERATE)
def run(
    select: Annotated[
        list[str] | None,
        typer.Option(
            help="Assets in Dagster's syntax, such as +golden/person or group:harvest. May be repeated."
        ),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    retrain: RetrainOption = False,
    confirm_shrink: ShrinkOption = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Materialise assets through Dagster. Exits 1 when a blocking check fails."""
    from metadata_assets.config.workspace import Workspace

    selections = [*(select or ()), *(more or ())]
    workspace = Workspace.load()
    report = run_with_progress(workspace, selections, retrain=retrain, confirm_shrink=confirm_shrink)
    if workspace.config.notify:
        from metadata_assets.notify.duty import send_if_configured

        report.warnings.extend(send_if_configured(open_store(), workspace))
    finish(report, output)


@needs(Permission.OPERATE)
def up(
    host: Annotated[
        str, typer.Option(help="Dagster's UI has no login, so think before you open it up.")
    ] = LOOPBACK,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of Dagster's UI.")] = 3000,
    api_host: Annotated[str, typer.Option(help="The address of the console and API.")] = LOOPBACK,
    api_port: Annotated[int, typer.Option(min=1, max=65535, help="Their port.")] = API_PORT,
) -> None:
    """Run Dagster's UI and daemon, with the sensors and schedules, and `assay serve`, until Ctrl-C."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.services import Address, run_services

    if host not in (LOOPBACK, "::1", "localhost"):
        warn(f"Dagster's UI has no login. Whoever can reach {host}:{port} can start any job.")
    workspace = Workspace.load()
    # A team that has a provider needs no live link in its logs.
    link_for = own_identity() if is_at_a_terminal() or not workspace.config.server.oidc else None
    ui, api = Address(host, port), Address(api_host, api_port)
    raise typer.Exit(run_services(workspace, ui, api, link_for, note))


@needs(Permission.OPERATE)
def dagster(
    arguments: Annotated[
        list[str],
        typer.Argument(help="`daemon run`, `webserver`, or any command of `dagster`, with options."),
    ],
) -> None:
    """Run one of Dagster's programs on this workspace, as in a container of its own."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.services import become_dagster

    become_dagster(Workspace.load(), arguments)


def run_with_progress(workspace: "Workspace", selections: Sequence[str] = (), **flags: bool) -> "RunReport":
    started = time.monotonic()

    def show(asset: str, counts: dict[str, Any]) -> None:
        figures = ", ".join(f"{name} {value:,}" for name, value in counts.items())
        note(f"{time.monotonic() - started:4.0f}s  {asset:<44} {figures}".rstrip())

    note("Loading the asset graph")
    from metadata_assets.launch import run_assets

    return run_assets(workspace, selections, show, **flags)


def finish(report: "RunReport", output: Format) -> None:
    """Prints how the run went, and exits accordingly."""
    warn(*report.warnings)
    for error in [*report.bad_input, *report.errors]:
        note(error)
    if output is Format.JSON:
        print_json(asdict(report))
    else:
        for check in report.failed_checks:
            say(f"\nFAILED {check}\n")
        for line in report.held:
            say(line)
        held = {line.split()[0] for line in report.held}
        if others := [asset for asset in report.not_built if asset not in held]:
            say(f"Not built: {', '.join(others)}")
        say(f"Built {counted(len(report.built), 'asset')}; {counted(report.checks_passed, 'check')} passed.")
    raise typer.Exit(report.exit_code)
