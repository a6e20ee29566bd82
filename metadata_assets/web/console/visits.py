"""One request to the console: who makes it, and what they sent."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from metadata_assets.access.guard import Guard
from metadata_assets.access.policy import Permission
from metadata_assets.access.sessions import Session, find_session
from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.graph import Graph
from metadata_assets.errors import InputError
from metadata_assets.web.access import Bearer, Declaration, door_of
from metadata_assets.web.bodies import read_body
from metadata_assets.web.console.cookies import read_cookie

_FORM_BYTES = 1_000_000


class NotSignedInError(Exception):
    """It is how everyone arrives, so it is not counted as a denial."""


@dataclass
class Visit:
    request: Request
    guard: Guard
    csrf: str = ""
    """What its forms must send back. A bearer token needs none, as no browser sends one unasked."""
    form: FormData = field(default_factory=FormData)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @contextmanager
    def graph(self, as_of: datetime | None = None) -> Iterator[Graph]:
        """Its connection is `graph.history.connection`."""
        if self.guard.workspace:
            declare_if_changed(self.guard.store, self.guard.workspace)
        with self.guard.store.read() as connection:
            yield Graph(connection, as_of)

    def text(self, name: str) -> str:
        return str(self.form.get(name, "")).strip()

    def required(self, name: str) -> str:
        if not (text := self.text(name)):
            raise InputError(f"The field {name} is empty. Go back and fill it in.")
        return text

    def number(self, name: str) -> int:
        return _whole_number(name, self.required(name))

    def numbers(self, name: str) -> list[int]:
        return [_whole_number(name, str(text)) for text in self.form.getlist(name)]

    def check_csrf(self) -> None:
        if self.csrf and not hmac.compare_digest(self.text("csrf").encode(), self.csrf.encode()):
            raise HTTPException(403, "This form is out of date, or from another site. Load its page again.")


def _whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"The field {name} must be a whole number.")
    return int(text)


class Visits(Declaration):
    """For a page."""

    permission: Permission

    def __init__(self, permission: Permission) -> None:
        self.permission = permission

    async def __call__(self, request: Request, bearer: Bearer) -> Visit:
        secret = bearer.credentials if bearer else None
        request.state.visit = visit = await run_in_threadpool(self._admit, request, secret)
        return visit

    def _admit(self, request: Request, secret: str | None) -> Visit:
        door = door_of(request)
        if secret is not None:
            return Visit(request, door.admit(secret, self.permission))
        if not (session := resume(request)):
            raise NotSignedInError
        csrf = hmac.new(read_cookie(request, "session").encode(), b"csrf", "sha256").hexdigest()
        return Visit(request, door.admit_known(session.caller, session.token, self.permission), csrf)


class Submits(Visits):
    """For a form. Its body is read only once the caller is known."""

    async def __call__(self, request: Request, bearer: Bearer) -> Visit:
        visit = await super().__call__(request, bearer)
        visit.form = await read_form(request)
        visit.check_csrf()
        return visit


def resume(request: Request) -> Session | None:
    door = door_of(request)
    with door.store.read() as connection:
        return find_session(connection, read_cookie(request, "session"), door.server.oidc, datetime.now(UTC))


async def read_form(request: Request) -> FormData:
    body = (await read_body(request, _FORM_BYTES)).decode(errors="replace")
    fields = parse_qsl(body, keep_blank_values=True)
    if any("\0" in value for _, value in fields):
        raise InputError("The form holds a NUL character. Leave it out.")
    return FormData([*fields])
