"""`assay token`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import guard, needs, open_store, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say

if TYPE_CHECKING:
    from metadata_assets.access.tokens import Token

app = typer.Typer(help="Tokens for the API and ASSAY_TOKEN.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="Who or what holds the token.")]
HEADINGS = ("name", "role", "clearance", "domains", "expires", "last used")
NONE_YET = "Make one with: assay token create NAME --role ROLE"


@app.command()
@needs(Permission.ADMINISTER)
def create(
    name: NameArgument,
    role: Annotated[
        str, typer.Option(help="admin, engineer, steward, analyst, auditor, producer or monitor.")
    ],
    clearance: Annotated[
        str | None, typer.Option(help="internal, confidential or restricted. Default: the role's.")
    ] = None,
    domain: Annotated[
        list[str] | None,
        typer.Option(
            help="Where a steward decides, or '*' for all. May be repeated. "
            "Default: all, unless assay.yaml has access.domains."
        ),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=36_500, help="Expire after so many days.")] = 90,
    output: FormatOption = Format.TEXT,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from metadata_assets.access.issuing import issue_token
    from metadata_assets.config.workspace import Workspace

    if role == "steward" and not domain:
        # A mistake in assay.yaml is an error here, since the file may be one that declares domains.
        Workspace.load_if_there()
    now = datetime.now(UTC)
    secret, token, notes = issue_token(guard(), name, role, clearance, domain or (), days, now)
    if output is Format.JSON:
        print_json({"token": secret} | token.to_json(now))
    else:
        say(secret)
    for each in notes:
        note(each)


@app.command("list")
@needs(Permission.AUDIT)
def list_tokens(output: FormatOption = Format.TEXT) -> None:
    """List the tokens that were given out, also those that have ended."""
    from metadata_assets.access.tokens import all_tokens

    now = datetime.now(UTC)
    with open_store().read() as connection:
        tokens = all_tokens(connection)
    if output is Format.JSON:
        print_json({"tokens": [token.to_json(now) for token in tokens]})
    elif tokens:
        print_table((*HEADINGS, "state"), [(*cells(t), t.state(now)) for t in tokens], text_columns=7)
    else:
        say(f"There are no tokens. {NONE_YET}")


@app.command()
@needs(Permission.ADMINISTER)
def revoke(name: NameArgument, output: FormatOption = Format.TEXT) -> None:
    """End a token at once, also for a running server."""
    from metadata_assets.access.tokens import revoke_token

    actor = require(Permission.ADMINISTER)
    with open_store().write() as connection:
        revoke_token(connection, name, actor=actor, at=datetime.now(UTC))
    if output is Format.JSON:
        print_json({"revoked": name})
    else:
        say(f"Revoked {name}.")


def cells(token: "Token") -> tuple[str, ...]:
    times = (f"{at:%F %R}" if at else "never" for at in (token.expires_at, token.last_used_at))
    return token.name, token.role, token.clearance, ", ".join(token.domains), *times
