"""Browsers' sessions, and the one-time links that open them. The store keeps only hashes.

A session holds no rights. It points to a token, a user or the owner, which is looked up at each request.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import sqlalchemy as sa

from metadata_assets.access.policy import Caller, workspace_owner
from metadata_assets.access.tokens import Token, find_token, hash_secret
from metadata_assets.access.users import find_user
from metadata_assets.config.server import OidcSettings
from metadata_assets.store.database import Store
from metadata_assets.store.sign_in_schema import sessions

LINK_MINUTES = 60


class Identity(NamedTuple):
    kind: Literal["owner", "token", "user"]
    key: str
    """A token's hash, or else the name."""


class Session(NamedTuple):
    caller: Caller
    token: Token | None = None


def open_session(connection: sa.Connection, identity: Identity, now: datetime, hours: float) -> str:
    return _add(connection, identity, now, timedelta(hours=hours), is_link=False)


def find_session(
    connection: sa.Connection, secret: str, oidc: OidcSettings | None, now: datetime
) -> Session | None:
    """None once it has ended, or its token has, or its user has no role left."""
    if not (identity := _find(connection, secret, now, is_link=False)):
        return None
    if identity.kind == "owner":
        return Session(workspace_owner(identity.key))
    if identity.kind == "token":
        token = find_token(connection, identity.key)
        return Session(token.holder, token) if token and token.state(now) == "active" else None
    user = find_user(connection, identity.key)
    return Session(caller) if user and (caller := user.holder(oidc)).grants else None


def end_session(connection: sa.Connection, secret: str) -> None:
    connection.execute(sessions.delete().filter_by(hash=hash_secret(secret)))


@contextmanager
def one_time_link(store: Store, identity: Identity) -> Iterator[str]:
    """Yields its code. It ends with the block, so that the log of a stopped server holds nothing of use."""
    with store.write() as connection:
        code = _add(connection, identity, datetime.now(UTC), timedelta(minutes=LINK_MINUTES), is_link=True)
    try:
        yield code
    finally:
        # A store that has gone away must not spoil the stop. The link expires by itself.
        with suppress(sa.exc.DBAPIError), store.write() as connection:
            end_session(connection, code)


def use_link(store: Store, code: str, now: datetime) -> Identity | None:
    """It reads first, so that wrong codes do not keep the store's writer busy."""
    with store.read() as connection:
        if not (identity := _find(connection, code, now, is_link=True)):
            return None
    with store.write() as connection:
        is_first = connection.execute(sessions.delete().filter_by(hash=hash_secret(code))).rowcount
    return identity if is_first else None


def _add(
    connection: sa.Connection, identity: Identity, now: datetime, lasts: timedelta, *, is_link: bool
) -> str:
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now))
    secret = secrets.token_urlsafe(32)
    row = {"hash": hash_secret(secret), "is_link": is_link, "expires_at": now + lasts}
    connection.execute(sessions.insert(), row | identity._asdict())
    return secret


def _find(connection: sa.Connection, secret: str, now: datetime, *, is_link: bool) -> Identity | None:
    query = sa.select(sessions.c.kind, sessions.c.key).filter_by(hash=hash_secret(secret), is_link=is_link)
    row = connection.execute(query.where(sessions.c.expires_at > now)).first()
    return Identity._make(row) if row else None
