"""`assay doctor`."""

import os
from collections import Counter
from contextlib import suppress
from typing import Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import open_to_all, require
from metadata_assets.cli.output import Format, FormatOption, print_json, say
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

_WIDEST_NAME = 30


def register(app: typer.Typer) -> None:
    app.command()(doctor)


@open_to_all
def doctor(
    timeout: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a source may take to answer.")
    ] = 30,
    output: FormatOption = Format.TEXT,
) -> None:
    """Check the settings, sources, store and extras, and change nothing. Exits 1 on a problem."""
    from metadata_assets.keeping.doctor.examination import examine

    if os.environ.get("ASSAY_TOKEN") and _can_check_tokens(timeout):
        require(Permission.OPERATE)
    checks = examine(timeout)
    counts = Counter(check.status for check in checks)
    if output is Format.JSON:
        print_json({"healthy": not counts["problem"], "checks": [check._asdict() for check in checks]})
    else:
        width = min(_WIDEST_NAME, max(len(check.name) for check in checks))
        for name, status, message in checks:
            word = status if status == "ok" else status.upper()
            say(f"{word:<7}  {name:<{width}}  " + message.replace("\n", "\n" + " " * (width + 11)))
        found = f"{counted(counts['problem'], 'problem')} and {counted(counts['warning'], 'warning')}"
        say(f"\n{found} in {counted(len(checks), 'check')}.")
    raise typer.Exit(1 if counts["problem"] else 0)


def _can_check_tokens(seconds: int) -> bool:
    """Without making or migrating a store. Where it cannot, there is nothing in one to show either."""
    from metadata_assets.config.workspace import home_path
    from metadata_assets.keeping.doctor.store import impatient_store
    from metadata_assets.store.database import RESTORING, REVISION

    with suppress(InputError):
        is_current = impatient_store(home_path(), seconds).found_revision() == REVISION
        return is_current and not (home_path() / RESTORING).exists()
    return False
