"""`assay quality`: how the rules stand, running them, and their history."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli import code_sets, quarantine
from metadata_assets.cli.context import needs, open_catalog, open_store
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say, warn
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.quality.history import Accounting
    from metadata_assets.quality.results import Result

quality_app = typer.Typer()
_MARKS = {"passed": ".", "failed": "x", "not_measured": "-", "error": "!"}
_MARKS_SHOWN = 30


def register(app: typer.Typer) -> None:
    app.add_typer(quality_app, name="quality")
    app.add_typer(quarantine.app, name="quarantine")
    app.add_typer(code_sets.app, name="codes")


@quality_app.callback(invoke_without_command=True)
@needs(Permission.READ)
def quality(context: typer.Context, output: FormatOption = Format.TEXT) -> None:
    """Show the last result of each quality rule and test. Exits 1 while a blocking rule fails."""
    if context.invoked_subcommand:
        return
    from metadata_assets.quality.findings import holding
    from metadata_assets.quality.history import latest_scans
    from metadata_assets.quality.overview import standing

    store, workspace = open_catalog()
    with store.read() as connection:
        results = standing(connection, workspace, datetime.now(UTC))
        tables = {result.table for result in results if result.origin == "assay"}
        scans = [scan for scan in latest_scans(connection) if scan.table in tables]
        is_blocked = bool(holding(connection))
    _report(results, scans, output)
    raise typer.Exit(int(is_blocked))


@quality_app.command()
@needs(Permission.OPERATE)
def run(
    tables: Annotated[
        list[str] | None, typer.Argument(help="Default: every table that a rule covers.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Run the rules of assay.yaml now, without Dagster. Exits 1 if a blocking one fails."""
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.hub.rules_now import run_rules_now

    ran = run_rules_now(Workspace.load(), open_store(), tables or [], run_id=str(uuid.uuid4()))
    warn(*ran.warnings)
    _report(ran.results, ran.scans, output)
    has_errors = any(result.status == "error" for result in ran.results)
    raise typer.Exit(1 if ran.is_blocked else 2 if has_errors else 0)


@quality_app.command()
@needs(Permission.READ)
def history(
    table: Annotated[str | None, typer.Argument(help="Default: every table.")] = None,
    rule: Annotated[str | None, typer.Option(help="List each result of this rule or test.")] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The first day, in UTC.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show how rules, dbt tests and OpenLineage assertions have fared."""
    from metadata_assets.catalog.moments import parse_moment
    from metadata_assets.quality import history

    since, until = parse_moment(first, "--from"), parse_moment(last, "--to")
    since = since and datetime.combine(since, time.min, UTC)
    if since and until and since > until:
        raise InputError("--from is later than --to. Swap them.")
    with open_catalog()[0].read() as connection:
        results = history.history(connection, table=table, rule=rule, since=since, until=until)
        scans = history.scans(connection, table, since, until)
    if output is Format.JSON:
        print_json({"results": [r.to_json() for r in results], "scans": [s._asdict() for s in scans]})
    elif not results:
        say("No such result is recorded. `assay quality` lists the rules, and `assay run` runs them.")
    elif rule:
        rows = [(f"{r.measured_at:%Y-%m-%d %H:%M}", r.place, _verdict(r), r.summary) for r in results]
        print_table(("UTC", "where", "result", "found"), rows, text_columns=4)
    else:
        trends = [_trend(series) for series in history.trends(results)]
        print_table(("where", "rule", "from", "oldest to newest", "passed"), trends, text_columns=4)
        say("\n  . passed   x failed   - not measured   ! could not be run")


def _report(results: Sequence["Result"], scans: Sequence["Accounting"], output: Format) -> None:
    if output is Format.JSON:
        print_json({"results": [r.to_json() for r in results], "scans": [s._asdict() for s in scans]})
        return
    if not results:
        say("No rule applies, so nothing was measured. Add some under `quality.rules` in assay.yaml.")
        return
    rows = [(_verdict(r), r.table, r.rule, f"{_about(r)}{r.summary}") for r in results]
    print_table(("result", "table", "rule", "found"), rows, text_columns=4)
    if scans:
        say()
        counts = [(s.table, *(f"{number:,}" for number in s[3:])) for s in scans]
        print_table(("table", "read", "= passed", "+ quarantined", "released"), counts)
    statuses: list[str] = [result.status for result in results]
    others = [(statuses.count(s), s.replace("error", "could not be run")) for s in list(_MARKS)[1:]]
    told = "".join(f", {count:,} {status.replace('_', ' ')}" for count, status in others if count)
    say(f"\n{statuses.count('passed'):,} of {counted(len(results), 'check')} passed{told}.")


def _verdict(result: "Result") -> str:
    word = result.status.replace("_", " ")
    return word.upper() if result.is_fault and result.severity == "block" else word


def _about(result: "Result") -> str:
    return f"{result.column}: " if result.column and result.column not in result.summary else ""


def _trend(series: Sequence["Result"]) -> tuple[str, ...]:
    last, marks = series[-1], "".join(_MARKS[result.status] for result in series)
    passed = f"{marks.count(_MARKS['passed']):,} of {len(series):,}"
    return last.place, last.rule, last.origin, marks[-_MARKS_SHOWN:], passed
