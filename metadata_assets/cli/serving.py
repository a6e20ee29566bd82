"""`assay serve`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, require
from metadata_assets.cli.output import note

if TYPE_CHECKING:
    from metadata_assets.access.sessions import Identity

LOOPBACK = "127.0.0.1"
API_PORT = 5080


def register(app: typer.Typer) -> None:
    app.command()(serve)


@needs(Permission.OPERATE)
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = API_PORT,
) -> None:
    """Serve the console, and the API that takes OpenLineage and Debezium messages, until Ctrl-C."""
    from metadata_assets.web import server

    server.serve(host, port, own_identity() if is_at_a_terminal() else None, note)


def is_at_a_terminal() -> bool:
    """Not so in a log, nor under `assay up`, which gives the server no input and prints the link itself."""
    return os.isatty(0) and os.isatty(2)


def own_identity() -> "Identity":
    """A link gives no more than whoever started the server has."""
    from metadata_assets.access.sessions import Identity
    from metadata_assets.access.tokens import hash_secret

    if secret := os.environ.get("ASSAY_TOKEN"):
        return Identity("token", hash_secret(secret.strip()))
    return Identity("owner", require(Permission.OPERATE))
