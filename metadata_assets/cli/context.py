"""What many commands need: the store, and who is acting.

Without ASSAY_TOKEN the caller is the workspace's owner, who may do anything.
"""

import getpass
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import wraps
from typing import TYPE_CHECKING, Annotated, ParamSpec, TypeVar

import typer
from typer.models import CommandInfo, TyperInfo

from metadata_assets.access.policy import Caller, Permission, workspace_owner
from metadata_assets.access.refusals import RefusedError, admit
from metadata_assets.cli.output import warn
from metadata_assets.errors import InputError

if TYPE_CHECKING:
    from metadata_assets.access.guard import About, Guard
    from metadata_assets.access.tokens import Token
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.governance.tags import Tags
    from metadata_assets.store.database import Store

EntityOption = Annotated[
    str | None, typer.Option("--entity", help="The entity's name, where there are several.")
]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

DECLARATION = "assay_needs"
_DECIDING = (Permission.APPROVE, Permission.DECIDE, Permission.WAIVE)
_tokens_used: list["Token"] = []
_first_opened: list[tuple["Store", int]] = []


def open_store() -> "Store":
    from sqlalchemy.exc import DBAPIError

    from metadata_assets.config.workspace import home_path
    from metadata_assets.store.database import Store

    store = Store(home_path())
    if not _first_opened:
        try:
            _first_opened.append((store, _ledger_length(store)))
        except DBAPIError:
            raise InputError("The store's ledger cannot be read. Run `assay audit verify`.") from None
    return store


def sign_decisions() -> None:
    """Called as a command ends, so that what it added to the ledger cannot be cut off unseen."""
    if not _first_opened:
        return
    from sqlalchemy.exc import DBAPIError

    store, length = _first_opened.pop()
    # A store that has gone away must not change how the command ended.
    with suppress(DBAPIError):
        if _ledger_length(store) > length:
            from metadata_assets.evidence.notary import try_to_sign

            if warning := try_to_sign(store, datetime.now(UTC)):
                warn(warning)


def open_catalog() -> tuple["Store", "Workspace | None"]:
    """The store, with what assay.yaml says of it if there is that file."""
    from metadata_assets.catalog.declarations import declare_if_changed
    from metadata_assets.config.workspace import Workspace

    store, workspace = open_store(), Workspace.load_if_there()
    if workspace:
        warn(*declare_if_changed(store, workspace))
    return store, workspace


@contextmanager
def open_tags(as_of: str | None = None) -> Iterator[tuple["Tags", "Workspace | None"]]:
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.moments import parse_moment
    from metadata_assets.governance.overview import tags_in

    moment = parse_moment(as_of, "--as-of")
    store, workspace = open_catalog()
    with store.read() as connection:
        yield tags_in(Graph(connection, moment), workspace), workspace


def needs(permission: Permission) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Every command carries this or `open_to_all`. One that decides also checks its subject."""

    def guarded(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(command)
        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with _logged(is_deciding=permission in _DECIDING):
                if _secret():
                    admit(_authenticated(open_store()), permission)
                return command(*args, **kwargs)

        setattr(run, DECLARATION, permission)
        return run

    return guarded


def open_to_all(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a command that works without a workspace. Where it does open the store, it calls `require`."""
    run = _logged()(command)
    setattr(run, DECLARATION, None)
    return run


def close_undeclared(app: typer.Typer) -> None:
    """No token may run a command that does not say what it needs, so that none is open by oversight."""
    commands: list[CommandInfo | TyperInfo] = [*app.registered_commands]
    if app.registered_callback and app.registered_callback.invoke_without_command is True:
        commands.append(app.registered_callback)
    for info in commands:
        if info.callback and not hasattr(info.callback, DECLARATION):
            info.callback = _owners_only(info.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            close_undeclared(group.typer_instance)


def guard() -> "Guard":
    from metadata_assets.access.guard import Guard
    from metadata_assets.config.workspace import Workspace

    store = open_store()
    if _secret():
        return Guard(store, Workspace.load_if_there(), _authenticated(store))
    # No setting limits the owner, so a mistake in assay.yaml need not stop them.
    return Guard(store, _workspace_if_sound(), workspace_owner(_owner()))


@contextmanager
def admitted(permission: Permission) -> Iterator["Guard"]:
    """For a command that answers many requests, one at a time. Each is checked and logged like a command."""
    try:
        with _logged():
            admit((found := guard()).caller, permission)
            yield found
    finally:
        sign_decisions()


def require(permission: Permission, about: "About" = None, tags: Iterable[str] = ()) -> str:
    """The caller's name, if they may do this to that subject and to data with those tags."""
    return guard().require(permission, about, tags) if _secret() else _owner()


def may(permission: Permission, about: "About" = None, tags: Iterable[str] = ()) -> bool:
    return not _secret() or guard().may(permission, about, tags)


def _owners_only(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if _secret():
            raise InputError("ASSAY_TOKEN: no role may run this command. Unset it to act as the owner.")
        return command(*args, **kwargs)

    return run


@contextmanager
def _logged(*, is_deciding: bool = False) -> Iterator[None]:
    """Writes the logbook as a command ends, when it holds no transaction that the write would wait for."""
    refusal = None
    try:
        yield
    except RefusedError as error:
        refusal = error
        raise InputError(f"ASSAY_TOKEN: {error}") from None
    finally:
        if _tokens_used or refusal or is_deciding:
            _write_logbook(refusal, is_deciding=is_deciding)


def _write_logbook(refusal: RefusedError | None, *, is_deciding: bool) -> None:
    from sqlalchemy.exc import DBAPIError

    from metadata_assets.access.logbook import Logbook

    try:
        logbook, now = Logbook(open_store()), datetime.now(UTC)
        for token in _tokens_used:
            logbook.note_use(token, now)
        if refusal:
            logbook.note_refusal(refusal, now)
        if is_deciding:
            logbook.note_decision()
        logbook.flush(_workspace_if_sound(), now)
    except (DBAPIError, InputError):
        warn("the store failed, so this call is missing from the access records.")
    finally:
        _tokens_used.clear()


def _authenticated(store: "Store") -> Caller:
    from metadata_assets.access.tokens import authenticate

    with store.read() as connection:
        _tokens_used.append(token := authenticate(connection, _secret().strip(), datetime.now(UTC)))
    return token.holder


def _workspace_if_sound() -> "Workspace | None":
    from metadata_assets.config.workspace import Workspace

    try:
        return Workspace.load_if_there()
    except InputError:
        return None


def _ledger_length(store: "Store") -> int:
    from metadata_assets.store import ledger

    with store.read() as connection:
        return ledger.length(connection)


def _secret() -> str:
    return os.environ.get("ASSAY_TOKEN", "")


def _owner() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "owner"
