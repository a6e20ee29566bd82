"""What many commands need: the store, and who is acting."""

import getpass
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from metadata_assets.store.database import Store

EntityOption = Annotated[
    str | None, typer.Option("--entity", help="The entity's name, where there are several.")
]


def open_store() -> "Store":
    from metadata_assets.config.workspace import home_path
    from metadata_assets.store.database import Store

    return Store(home_path())


def acting_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "owner"
