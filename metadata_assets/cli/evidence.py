"""`assay audit`: controls, checkpoints and packs, and checking them."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import may, needs, open_catalog, open_store, open_to_all, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say, warn
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.evidence.controls.assessment import Result
    from metadata_assets.evidence.period import Period
    from metadata_assets.evidence.verification import Verification
    from metadata_assets.store.database import Store

app = typer.Typer(help="Controls, and evidence that others can check.", no_args_is_help=True)

FirstDay = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day, in UTC.")]
LastDay = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day. Default: today.")]
_MOST_PROBLEMS = 50
_MOST_EXCEPTIONS = 3


def register(root: typer.Typer) -> None:
    root.add_typer(app, name="audit")


@app.command()
@needs(Permission.AUDIT)
def pack(
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="Where to write it.")],
    first: FirstDay = None,
    last: LastDay = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Write the signed evidence for a period; by default, since the ledger began."""
    from metadata_assets.evidence.pack.writing import pack_period, write_pack
    from metadata_assets.evidence.period import parse_day

    days = parse_day(first, "--from"), parse_day(last, "--to")
    store, workspace = _up_to_date()
    now = datetime.now(UTC)
    period = pack_period(store, *days, now)
    written = write_pack(store, workspace, out, period, now)
    problems = written.manifest["problems"]
    if output is Format.JSON:
        print_json({"path": out, **written.manifest, "files": written.files})
    else:
        say(f"Wrote {out} for {_days(period)}: {counted(len(written.files), 'file')}. Start at report.html.")
        say(_tally(written.results))
        say(f"Signer's fingerprint: {written.manifest['fingerprint']}")
        if problems:
            say("\nThe ledger or its records were altered, and the pack says so:")
            _print_problems(problems)
    raise typer.Exit(1 if problems else 0)


@app.command()
@open_to_all
def verify(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE.zip]", help="A pack. Default: this workspace's ledger.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="The signer that you expect: a public key's file, or its fingerprint.")
    ] = None,
    checkpoints: Annotated[
        list[Path] | None,
        typer.Option("--checkpoint", help="A checkpoint or pack that you kept. May be repeated."),
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Check a pack, or the live ledger. Exits 1 and names what was altered."""
    from metadata_assets.config.workspace import home_path
    from metadata_assets.evidence.pack.checking import read_checkpoint, verify_pack
    from metadata_assets.evidence.signing import expected_signer
    from metadata_assets.evidence.verification import verify_store
    from metadata_assets.store.database import Store

    signer = None if key is None else expected_signer(key)
    given = {str(path): read_checkpoint(path) for path in checkpoints or ()}
    if file:
        found = verify_pack(file, given, signer)
    else:
        require(Permission.AUDIT)
        # `open_store` would refuse a store whose ledger is gone, which is for this command to report.
        found = verify_store(Store(home_path()), given, signer)
    if output is Format.JSON:
        print_json(found.to_json())
    else:
        _print_verification(found, str(file or "The ledger"), is_signer_known=signer is not None)
    raise typer.Exit(1 if found.problems else 0)


@app.command()
@needs(Permission.AUDIT)
def checkpoint(
    out: Annotated[Path | None, typer.Option(help="Write it to this file. Default: print it.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Sign the ledger as it stands. Keep the result somewhere else, to verify against later."""
    from metadata_assets.evidence.notary import AlteredError, sign_ledger

    try:
        signed = sign_ledger(open_store(), datetime.now(UTC), thoroughly=True)
        if out:
            out.write_bytes(signed.text().encode())
    except AlteredError as error:
        note(str(error))
        raise typer.Exit(1) from None
    except OSError as error:
        raise InputError(f"{error.filename or out}: cannot be written: {error.strerror}.") from None
    if output is Format.JSON:
        print_json(signed.to_json() | {"checkpoint": signed.text()})
        return
    if not out:
        print(signed.text(), end="")
    note(f"Signed the ledger up to entry {signed.entries:,}. Signer's fingerprint: {signed.signer}")


@app.command()
@needs(Permission.AUDIT)
def controls(
    first: FirstDay = None,
    last: LastDay = None,
    record: Annotated[
        bool, typer.Option("--record", help="Count this as today's run of the controls, as `assay run` does.")
    ] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show the controls and their coverage; by default, over 30 days. Exits 1 if any is at risk."""
    from metadata_assets.evidence.controls.assessment import assess, assessment_json, coverage
    from metadata_assets.evidence.controls.control import Status
    from metadata_assets.evidence.controls.runs import run_controls
    from metadata_assets.evidence.observed import observing

    if record and (first or last):
        raise InputError(
            "--record takes no --from or --to: a run counts only for the day on which it is made."
        )
    store, workspace = _up_to_date()
    period = _recent(first, last)
    if record:
        require(Permission.OPERATE)
        results, warning = run_controls(store, workspace, period.end)
        if warning:
            warn(warning)
    else:
        with observing(store, workspace, period) as observed:
            results = assess(observed)
    for result in (result for result in results if result.error):
        warn(f"{result.control.name} could not run. {result.error}")
    at_risk = [result for result in results if result.status is Status.AT_RISK]
    if output is Format.JSON:
        print_json(assessment_json(period, results))
    else:
        say(f"Controls for {_days(period)}\n")
        rows = [(result.control.name, result.status, result.figure, result.owner) for result in results]
        print_table(("control", "status", "met", "owner"), rows, text_columns=4)
        say()
        areas = [(area.area, area.status, f"{area.passed} of {area.controls}") for area in coverage(results)]
        print_table(("knowledge area", "status", "passed"), areas, text_columns=2)
        _print_exceptions(at_risk)
        say(f"\n{_tally(results)}")
    raise typer.Exit(1 if at_risk else 0)


@app.command()
@needs(Permission.DECIDE)
def assign(
    control: Annotated[str, typer.Argument(help="A control that is at risk.")],
    to: Annotated[str | None, typer.Option(help="A person or team. Default: the control's owner.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Make an at-risk control somebody's finding. It is resolved when the control passes."""
    from metadata_assets.evidence.controls import assignment

    require(Permission.AUDIT)
    actor, (store, workspace) = require(Permission.DECIDE), _up_to_date()
    finding = assignment.assign(store, workspace, control, to=to, actor=actor, at=datetime.now(UTC))
    if output is Format.JSON:
        print_json({"finding": finding.id, "control": control, "owner": finding.owner})
    else:
        say(f"Finding {finding.id} is assigned to {finding.owner}: {finding.summary}")


@app.command()
@needs(Permission.AUDIT)
def metrics(first: FirstDay = None, last: LastDay = None, output: FormatOption = Format.TEXT) -> None:
    """Work out the daily metrics from history; by default, for the last day alone."""
    from metadata_assets.evidence.metrics import metrics_of

    store, workspace = open_catalog()
    days = _recent(first, last).days()[0 if first else -1 :]
    found = [metric for day in days for metric in metrics_of(store, workspace, day, datetime.now(UTC))]
    if output is Format.JSON:
        print_json({"metrics": [metric._asdict() for metric in found]})
    else:
        rows = [
            (str(day), name, f"{part:,} of {whole:,}" if whole else "not measured")
            for day, _, name, part, whole, _ in found
        ]
        print_table(("day", "metric", "figure"), rows, text_columns=2)


def _up_to_date() -> tuple["Store", "Workspace | None"]:
    """With the findings and incidents that are due, unless the caller may only read."""
    from metadata_assets.evidence.controls.runs import note_what_is_due

    store, workspace = open_catalog()
    if may(Permission.OPERATE):
        note_what_is_due(store, workspace, datetime.now(UTC))
    return store, workspace


def _recent(first: str | None, last: str | None) -> "Period":
    from metadata_assets.evidence.period import Period, parse_day

    return Period.recent(datetime.now(UTC), parse_day(first, "--from"), parse_day(last, "--to"))


def _days(period: "Period") -> str:
    return " to ".join(dict.fromkeys(str(moment.date()) for moment in (period.start, period.end)))


def _tally(results: Sequence["Result"]) -> str:
    from metadata_assets.evidence.controls.control import Status

    counts = Counter(result.status for result in results)
    return f"Of {len(results)} controls: {', '.join(f'{counts[status]} {status}' for status in Status)}."


def _print_exceptions(at_risk: Sequence["Result"]) -> None:
    for result in at_risk:
        say(f"\n{result.control.name}: {result.control.objective} These fall short:")
        _print_problems(result.measure.exceptions, _MOST_EXCEPTIONS)
    if at_risk:
        say(f"\nTo make one a finding: assay audit assign {at_risk[0].control.name} --to NAME")


def _print_problems(problems: Sequence[str], most: int = _MOST_PROBLEMS) -> None:
    for problem in problems[:most]:
        # A name in a zip must not be able to add a line of its own.
        say("  " + problem.replace("\n", r"\n"))
    if len(problems) > most:
        say(f"  and {len(problems) - most:,} more, which --format json lists")


def _print_verification(found: "Verification", subject: str, *, is_signer_known: bool) -> None:
    entries = found.chain.length
    if found.problems:
        say(f"{subject} does NOT verify:")
        _print_problems(found.problems)
    elif not entries and not found.files:
        say("The ledger is empty, so nothing was checked.")
    else:
        files = f"{counted(found.files, 'file')}, " if found.files else ""
        checkpoints = counted(len(found.chain.checkpoints), "checkpoint")
        say(
            f"{subject} is intact: {files}{counted(entries, 'ledger entry', 'ledger entries')}, "
            f"{counted(found.record_count, 'record')} and {checkpoints}."
        )
        if unsigned := entries - found.signed_length:
            say(
                f"No checkpoint covers the last {unsigned:,}, so a cut or a rewrite there would not show. "
                "Run `assay audit checkpoint`."
            )
    if found.signer:
        say(f"Signer's fingerprint: {found.signer}")
        for other in () if is_signer_known else found.other_signers:
            say(f"Warning: an earlier checkpoint has another signer, {other}. Ask why the key changed.")
        if found.files and not found.problems and not is_signer_known:
            say(
                "Anyone can sign a pack. Compare this with the fingerprint that you were given, or use --key."
            )
