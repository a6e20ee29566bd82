"""`assay notify`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say, warn
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.notify.sender import Delivery, Sender

app = typer.Typer()


@app.callback(invoke_without_command=True)
@needs(Permission.OPERATE)
def notify(
    context: typer.Context,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the messages, and record nothing.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try what has failed now, without its pause.")
    ] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Send the notifications that are due. Exits 1 when one is failing or has no route."""
    if context.invoked_subcommand:
        if dry_run or retry:
            raise InputError(f"--dry-run and --retry do not apply to `notify {context.invoked_subcommand}`.")
        return
    from metadata_assets.notify.duty import Duty
    from metadata_assets.notify.status import troubles

    with _sender(records=not dry_run, ignores_pauses=retry) as sender:
        try:
            Duty(sender.store, is_alone=True).look(sender.workspace, datetime.now(UTC))
        except InputError as error:  # A mistake in a contract must not keep back what is known already.
            warn(f"findings may be out of date. {error}")
        deliveries = sender.rehearse()[0] if dry_run else sender.send_due()
        warnings = troubles(sender)
    _finish(deliveries, warnings, output, is_dry=dry_run)


@app.command()
@needs(Permission.OPERATE)
def status(output: FormatOption = Format.TEXT) -> None:
    """Show what is waiting. Exits 1 when something is failing or has no route."""
    from metadata_assets.notify.status import backlogs, unresolved

    with _sender(records=False) as sender:
        found, warnings = backlogs(sender.rehearse()[1], sender.routes), unresolved(sender)
    warn(*warnings)
    if output is Format.JSON:
        print_json({"waiting": list(map(asdict, found)), "warnings": warnings})
    elif found:
        rows = [
            (
                one.owner,
                one.address or "no route",
                f"{one.since:%Y-%m-%d %H:%M}",
                f"{one.next_attempt_at:%Y-%m-%d %H:%M}" if one.next_attempt_at else "",
                "yes" * one.has_digest,
                f"{len(one.findings):,}",
                f"{one.attempts:,}",
            )
            for one in found
        ]
        headings = ("owner", "address", "since (UTC)", "next attempt", "digest", "findings", "attempts")
        print_table(headings, rows, text_columns=5)
        for trouble in filter(None, (one.trouble for one in found)):
            say(trouble)
    elif not warnings:
        say("Nothing is waiting.")
    raise typer.Exit(int(bool(warnings) or any(one.trouble for one in found)))


@app.command()
@needs(Permission.OPERATE)
def test(
    owner: Annotated[str, typer.Argument(help="Any name without a route of its own leads to the fallback.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Send a test message to each address of an owner, a pager too. Exits 1 when one fails."""
    from metadata_assets.notify import transport
    from metadata_assets.notify.sender import Delivery
    from metadata_assets.notify.wording import about_nothing

    with _sender(records=False) as sender:
        addresses, deliveries = sender.routes.of(owner, "error"), []
    if not addresses:
        hint = did_you_mean(owner, sender.settings.routes)
        raise InputError(f'notify has no route for "{owner}", and no fallback. {hint}')
    for address in addresses:
        message = about_nothing(address.place, sender.console)
        failure = transport.send(address, message, sender.settings.timeout_seconds)
        deliveries.append(Delivery(address, message, failure))
    _finish(deliveries, [], output, is_dry=False)


@contextmanager
def _sender(*, records: bool, ignores_pauses: bool = False) -> Iterator["Sender"]:
    from metadata_assets.catalog.declarations import declare_if_changed
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.notify.sender import Sender
    from metadata_assets.store.rehearsal import rehearsal

    workspace = Workspace.load_if_there()
    if not workspace or not (settings := workspace.config.notify):
        raise InputError(
            'Notifications are off. Add a section to assay.yaml, as in `notify: {fallback: "${ALERTS_URL}"}`.'
        )
    with nullcontext(open_store()) if records else rehearsal(open_store()) as store:
        warn(*declare_if_changed(store, workspace))
        yield Sender(store, workspace, settings, ignores_pauses=ignores_pauses)


def _finish(deliveries: list["Delivery"], warnings: list[str], output: Format, *, is_dry: bool) -> None:
    warn(*warnings)
    if output is Format.JSON:
        messages = [
            {"address": address.place, **asdict(message), "failure": failure}
            for address, message, failure in deliveries
        ]
        print_json({"dry_run": is_dry, "messages": messages, "warnings": warnings})
    else:
        for address, message, failure in deliveries:
            say(f"{address.place}: {message.title}" + (f". FAILED: {failure}." if failure else ""))
            for line in (*message.lines, message.link) if is_dry else ():
                say(f"  {line}")
        number = sum(not delivery.failure for delivery in deliveries)
        say(f"{'Would send' if is_dry else 'Sent'} {counted(number, 'message')}.")
    raise typer.Exit(int(bool(warnings) or any(delivery.failure for delivery in deliveries)))
