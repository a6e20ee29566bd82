"""`assay gate`. Without a catalog or settings it loads neither of their libraries."""

from __future__ import annotations

import gc
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from metadata_assets.access.policy import Permission
from metadata_assets.cli import gate_catalog
from metadata_assets.cli.context import open_store, open_to_all, require
from metadata_assets.cli.gate_report import Report, ReportOption, finish
from metadata_assets.cli.output import note
from metadata_assets.errors import InputError

if TYPE_CHECKING:
    from metadata_assets.config.gate import GateSettings
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.gate.catalog.session import CatalogGate
    from metadata_assets.gate.decision import Decision
    from metadata_assets.gate.evidence import Evidence


_NAMES = ("gate", "check-schema-blast-radius")


def _one_file_to_an_option(arguments: list[str]) -> list[str]:
    """Lets a shell's `--ddl *.sql` through, as an option takes only one value."""
    spread: list[str] = []
    is_listing = False
    for argument in arguments:
        if argument.startswith("-"):
            is_listing = argument.partition("=")[0] == "--ddl"
        elif is_listing and spread[-1] != "--ddl":
            spread.append("--ddl")
        spread.append(argument)
    return spread


class _Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] in self.commands:
            self.callback = None  # That is the gate itself.
        return super().parse_args(ctx, _one_file_to_an_option(args))


class _Alias(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _one_file_to_an_option(args))


app = typer.Typer(cls=_Group)


def register(parent: typer.Typer) -> None:
    gate_catalog.register(app)
    parent.add_typer(app, name=_NAMES[0])
    parent.command(_NAMES[1], cls=_Alias, help="Another name for `assay gate`.")(gate)


def run_if_plain(arguments: list[str]) -> None:
    """Runs the usual call and exits. Typer would load Pydantic to read it, which slows a warm gate."""
    words = iter(arguments)
    if next(words, None) not in _NAMES:
        return
    options: dict[str, Any] = {}
    for word in words:
        name = word.removeprefix("--").replace("-", "_")
        if word in ("--warn-only", "--no-cache"):
            options[name] = True
        elif (value := next(words, "-")).startswith("-"):
            return
        elif word in ("--base", "--head", "--save", "--signoffs"):
            options[name] = Path(value)
        elif word == "--format" and value in tuple(Report):
            options["output"] = Report(value)
        else:
            return
    try:
        gate(**options)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or flushing at exit fails again.
        sys.exit(1)
    sys.exit(0)


@app.callback(invoke_without_command=True)
@open_to_all
def gate(
    base: Annotated[Path | None, typer.Option(help="dbt's artifacts before the change.")] = None,
    head: Annotated[Path | None, typer.Option(help="dbt's artifacts after it, compiled.")] = None,
    ddl: Annotated[
        list[Path] | None, typer.Option(help="Migrations, in order, to check against the catalog.")
    ] = None,
    dialect: Annotated[str | None, typer.Option(help="Of the migrations. Default: their database's.")] = None,
    source: Annotated[str | None, typer.Option(help="The source that the migrations run on.")] = None,
    head_config: Annotated[Path | None, typer.Option(help="The assay.yaml that the change proposes.")] = None,
    proposal: Annotated[str | None, typer.Option(help="A lasting name for the change, in the store.")] = None,
    author: Annotated[
        str | None, typer.Option(help="Who proposes the change, and cannot sign it off.")
    ] = None,
    signed_off_by: Annotated[list[str] | None, typer.Option(help="An owner who has approved it.")] = None,
    steward: Annotated[list[str] | None, typer.Option(help="A steward who has approved it.")] = None,
    signoffs: Annotated[Path | None, typer.Option(help="A YAML file of approvals and waivers.")] = None,
    warn_only: Annotated[bool, typer.Option("--warn-only", help="Report, and never block.")] = False,
    save: Annotated[Path | None, typer.Option(help="Also write the JSON report here, for replay.")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")] = False,
    output: ReportOption = Report.TEXT,
) -> None:
    """Say what a change would break. Exits with 1 if it is blocked."""
    if bool(base) != bool(head) or not (base or ddl or head_config):
        raise InputError("Give --base and --head, two folders that each hold a manifest.json, or --ddl FILE.")
    from dataclasses import replace

    from metadata_assets.gate.catalog.files import File
    from metadata_assets.gate.decision import Decision
    from metadata_assets.gate.evidence import Evidence
    from metadata_assets.gate.files import read_signoffs
    from metadata_assets.gate.settings import policy_of
    from metadata_assets.gate.signoffs import STEWARD, Approval

    approvals, waivers = read_signoffs(signoffs) if signoffs else ([], [])
    workspace = _workspace()
    settings = workspace.config.gate if workspace else None
    has_contracts = workspace and workspace.config.contracts.files
    catalog = _catalog(workspace, is_needed=bool(ddl or head_config or has_contracts))
    parts: list[Evidence] = [catalog.contract_evidence(head_config)] if catalog else []
    if catalog and head_config:  # First, so that the other evidence knows which mappings the head mends.
        parts.append(catalog.rule_evidence(File.read(head_config), catalog.beside(head_config)))
    if base and head:
        parts.append(_compare(base, head, settings, catalog, no_cache=no_cache))
    if catalog and ddl:
        parts.append(catalog.ddl_evidence(list(map(File.read, ddl)), dialect, source))
    evidence = Evidence(author=author).merged(*parts)

    if catalog:
        stored_approvals, stored_waivers = catalog.signoffs(evidence)
        approvals, waivers = approvals + stored_approvals, waivers + stored_waivers
    now = datetime.now(UTC)
    approvals += [Approval(who, now) for who in signed_off_by or ()]
    approvals += [Approval(who, now, roles=(STEWARD,)) for who in steward or ()]
    policy = replace(policy_of(settings), warn_only=True) if warn_only else policy_of(settings)
    decision = Decision.make(evidence, approvals, waivers, policy, now)
    if save:
        _save(decision, save)
    if catalog and (run := catalog.record(decision, proposal)):
        note(f"Stored as run {run}.")
    finish(decision, output)


@app.command()
@open_to_all
def replay(
    file: Annotated[Path, typer.Argument(help="A JSON report of the gate.")],
    output: ReportOption = Report.TEXT,
) -> None:
    """Decide again from a report's frozen evidence, and check that the verdict is the same."""
    from metadata_assets.gate.files import replay_report

    decision = replay_report(file)
    note(f"The verdict of {decision.decided_at:%Y-%m-%d %H:%M} UTC is reproduced.")
    finish(decision, output)


def _workspace() -> Workspace | None:
    if not (os.environ.get("ASSAY_CONFIG") or Path("assay.yaml").exists()):
        return None
    from metadata_assets.config.workspace import Workspace

    return Workspace.load()


def _catalog(workspace: Workspace | None, *, is_needed: bool) -> CatalogGate | None:
    home = Path(os.environ.get("ASSAY_HOME") or ".assay").expanduser()
    has_store = os.environ.get("ASSAY_DATABASE_URL") or (home / "store.sqlite").is_file()
    if not (has_store or is_needed):
        return None
    from metadata_assets.gate.catalog.session import CatalogGate

    if has_store:
        require(Permission.OPERATE)  # The run is stored, and may announce its changes.
    return CatalogGate(open_store() if has_store else None, workspace)


def _compare(
    base: Path, head: Path, settings: GateSettings | None, catalog: CatalogGate | None, *, no_cache: bool
) -> Evidence:
    from metadata_assets.gate.files import seed_headers
    from metadata_assets.gate.gather import gather
    from metadata_assets.gate.settings import sensitive_tags_of
    from metadata_assets.harvest.dbt_artifacts import read_artifacts
    from metadata_assets.harvest.lineage_cache import LineageCache
    from metadata_assets.lineage.collector import paused_collector

    with paused_collector():
        before, after = read_artifacts(base), read_artifacts(head)
        gc.freeze()  # These live until the process ends, and looking through them for garbage is slow.
        return gather(
            before,
            after,
            outside=[outside] if (outside := catalog and catalog.outside()) else [],
            cache=None if no_cache else LineageCache(),
            sensitive_tags=sensitive_tags_of(settings),
            seed_columns=seed_headers(before, after, [base, head]),
        )


def _save(decision: Decision, path: Path) -> None:
    from metadata_assets.gate.reports import as_json

    try:
        path.write_text(json.dumps(as_json(decision)))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Give --save another file.") from error
