"""The gate's commands that need the store."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store, require
from metadata_assets.cli.gate_report import Report, ReportOption, finish
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say

ChangeArgument = Annotated[str, typer.Argument(help="The id of one change, from the gate's report.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why. It is kept as evidence.")]
DaysOption = Annotated[int, typer.Option("--days", min=1, max=365, help="For how long it holds.")]


def register(app: typer.Typer) -> None:
    for command in (runs, show, approve, waive, withdraw):
        app.command()(command)


@needs(Permission.GATE_RUNS)
def runs(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")] = 20,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the stored runs, newest first."""
    from metadata_assets.gate.catalog.runs import listed_runs

    with open_store().read() as connection:
        found = listed_runs(connection, limit)
    if output is Format.JSON:
        print_json({"runs": found})
    elif found:
        rows = [
            [
                str(run["id"]),
                f"{run['decided_at']:%Y-%m-%d %H:%M}",
                run["proposal"] or "",
                run["headline"],
            ]
            for run in found
        ]
        print_table(["Run", "UTC", "Proposal", "Verdict"], rows, text_columns=4)
    else:
        say("No run is stored yet. `assay gate` stores one whenever there is a catalog.")


@needs(Permission.GATE_RUNS)
def show(
    run: Annotated[int, typer.Argument(help="Its number in `assay gate runs`.")],
    output: ReportOption = Report.TEXT,
) -> None:
    """Print a stored run's report. As JSON, `assay gate replay` reads it."""
    from metadata_assets.gate.catalog.runs import verified_decision

    with open_store().read() as connection:
        decision = verified_decision(connection, run)
    finish(decision, output)


@needs(Permission.APPROVE)
def approve(
    change: ChangeArgument,
    reason: ReasonOption,
    owner: Annotated[list[str] | None, typer.Option(help="An owner that you sign for.")] = None,
    steward: Annotated[bool, typer.Option("--steward", help="Sign as a steward.")] = False,
    days: DaysOption = 30,
) -> None:
    """Sign off one change. The next run of the gate counts it."""
    from metadata_assets.gate.signoffs import STEWARD

    needed = Permission.ADMINISTER if owner else Permission.WAIVE if steward else Permission.APPROVE
    _sign("approval", change, reason, days, needed, owners=owner or (), roles=[STEWARD] if steward else ())


@needs(Permission.WAIVE)
def waive(change: ChangeArgument, reason: ReasonOption, days: DaysOption = 7) -> None:
    """Let one change through, whatever it causes."""
    _sign("waiver", change, reason, days, Permission.WAIVE)


@needs(Permission.DECIDE)
def withdraw(
    name: Annotated[str, typer.Argument(help="The id of a change, or the name of a proposal.")],
    reason: ReasonOption,
) -> None:
    """Say that a change will not be made: its notice closes, and drift no longer expects it."""
    from metadata_assets.gate.catalog import signoffs

    who = _signer(Permission.DECIDE, name)
    with open_store().write() as connection:
        signoffs.withdraw(connection, name, who=who, reason=reason, now=datetime.now(UTC))
    say(f"Withdrew {name}.")


def _sign(
    kind: Literal["approval", "waiver"],
    change: str,
    reason: str,
    days: int,
    needed: Permission,
    **standing: Any,
) -> None:
    from metadata_assets.gate.catalog.signoffs import sign

    who, now = _signer(needed, change), datetime.now(UTC)
    until = now + timedelta(days=days)
    with open_store().write() as connection:
        sign(connection, kind, change, who=who, reason=reason, now=now, expires_at=until, **standing)
    say(f"The {kind} of {change} by {who} holds until {until:%Y-%m-%d %H:%M} UTC. Run the gate again.")


def _signer(permission: Permission, change: str) -> str:
    from metadata_assets.gate.catalog.signoffs import changed_table

    with open_store().read() as connection:
        return require(permission, changed_table(connection, change))
