"""Bearer tokens. One is random enough that a plain hash protects it."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.access.policy import CLEARANCES, ROLES, Caller, Clearance, Grant
from metadata_assets.access.refusals import EXPIRED, REVOKED, UnknownCallerError
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.store import ledger
from metadata_assets.store.hashing import hash_text
from metadata_assets.store.server_schema import tokens


class Token(NamedTuple):
    hash: str
    name: str
    role: str
    clearance: Clearance
    domains: list[str]
    created_at: datetime
    created_by: str | None
    expires_at: datetime | None
    revoked_at: datetime | None
    last_used_at: datetime | None

    @property
    def holder(self) -> Caller:
        return Caller(self.name, (Grant(self.role, self.clearance, tuple(self.domains)),))

    def state(self, now: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now else "active"

    def to_json(self, now: datetime) -> dict[str, Any]:
        shown = {key: value for key, value in self._asdict().items() if key != "hash"}
        return shown | {"state": self.state(now)}


_ALL = sa.select(*tokens.c[Token._fields])
_BY_HASH = _ALL.where(tokens.c.hash == sa.bindparam("hash"))


def all_tokens(connection: sa.Connection) -> list[Token]:
    return [Token._make(row) for row in connection.execute(_ALL.order_by(tokens.c.created_at))]


def find_token(connection: sa.Connection, token_hash: str) -> Token | None:
    row = connection.execute(_BY_HASH, {"hash": token_hash}).first()
    return Token._make(row) if row else None


def hash_secret(secret: str) -> str:
    """Assay gives out only ASCII. Other text may have no bytes to hash, and matches nothing."""
    return hash_text(secret) if secret.isascii() else ""


def token_named(connection: sa.Connection, name: str) -> Token:
    """The newest, since a name is free again once its token has ended."""
    known = {token.name: token for token in all_tokens(connection)}
    if name not in known:
        raise InputError(f'There is no token "{name}". {did_you_mean(name, known)}')
    return known[name]


def grant_of(role: str, clearance: str | None = None, domains: Sequence[str] = ()) -> Grant:
    """From a user's words."""
    if role not in ROLES:
        raise InputError(f'--role: there is no role "{role}". {did_you_mean(role, ROLES)}')
    level = next((known for known in CLEARANCES if known == clearance), ROLES[role].clearance)
    if clearance not in (None, level):
        raise InputError(
            f'--clearance: there is no clearance "{clearance}". {did_you_mean(clearance or "", CLEARANCES)}'
        )
    if domains and not ROLES[role].in_own_domain:
        raise InputError(f"--domain limits what a steward decides, and would not limit the role {role}.")
    if not all(domain.strip() and domain.isprintable() for domain in domains):
        raise InputError("--domain needs the name of a source or of one of `access.domains`, or '*'.")
    return Grant(role, level, tuple(dict.fromkeys(domain.strip() for domain in domains)))


def create_token(
    connection: sa.Connection,
    name: str,
    role: str,
    *,
    clearance: str | None = None,
    domains: Sequence[str] = (),
    expires_at: datetime | None,
    actor: str,
    at: datetime,
) -> str:
    grant = grant_of(role, clearance, domains)._asdict()
    if not re.fullmatch(r"\w[\w .@+/:-]{0,99}", name):
        raise InputError("A token's name is up to 100 letters, digits, spaces and . @ + / : - _")
    if name == ledger.POLICY:
        raise InputError(f'In the ledger, "{name}" stands for Assay itself. Choose another name.')
    if name in _active_by_name(connection, at):
        raise InputError(f'A token "{name}" is in use. Choose another name, or revoke that one first.')
    secret = f"assay_{secrets.token_urlsafe(32)}"
    made = {"created_at": at, "created_by": actor, "expires_at": expires_at}
    connection.execute(tokens.insert(), {"hash": hash_secret(secret), "name": name, **grant, **made})
    entry = {"token": name, **grant, "expires_at": expires_at and expires_at.isoformat()}
    ledger.append(connection, "token.created", entry, actor=actor, at=at)
    return secret


def revoke_token(connection: sa.Connection, name: str, *, actor: str, at: datetime) -> None:
    if name not in (active := _active_by_name(connection, at)):
        raise InputError(f'No token "{name}" is in use. {did_you_mean(name, active)}')
    connection.execute(tokens.update().filter_by(hash=active[name].hash).values(revoked_at=at))
    ledger.append(connection, "token.revoked", {"token": name}, actor=actor, at=at)


def authenticate(connection: sa.Connection, secret: str, now: datetime) -> Token:
    cure = "Make one with `assay token create`."
    if not (token := find_token(connection, hash_secret(secret))):
        raise UnknownCallerError(f"The token is not known. {cure}")
    if (state := token.state(now)) != "active":
        why = REVOKED if token.revoked_at else EXPIRED
        raise UnknownCallerError(f"The token is {state}. {cure}", token.name, why)
    return token


def _active_by_name(connection: sa.Connection, now: datetime) -> dict[str, Token]:
    return {token.name: token for token in all_tokens(connection) if token.state(now) == "active"}
