"""The access review: who holds what, and what a reviewer should question."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.access.policy import CLEARANCES, ROLES, Caller, Grant, Permission, decide_for_any_subject
from metadata_assets.access.tokens import Token, all_tokens
from metadata_assets.access.users import User, all_users
from metadata_assets.config.server import OidcSettings

_UNUSED_DAYS, _EXPIRING_DAYS, _LONG_LIVED_DAYS = 30, 14, 366


class Holding(NamedTuple):
    token: Token
    permissions: list[str]
    concerns: list[str]

    def to_json(self, now: datetime) -> dict[str, Any]:
        return self.token.to_json(now) | {"permissions": self.permissions, "concerns": self.concerns}


class Member(NamedTuple):
    user: User
    holder: Caller
    concerns: list[str]

    def to_json(self) -> dict[str, Any]:
        grants = [grant._asdict() for grant in self.holder.grants]
        held = {"grants": grants, "permissions": _permissions(self.holder), "concerns": self.concerns}
        return self.user._asdict() | held


def access_review(connection: sa.Connection, now: datetime) -> list[Holding]:
    """The tokens in force."""
    return [
        Holding(token, _permissions(token.holder), list(_concerns(token, now)))
        for token in sorted(all_tokens(connection), key=lambda token: token.name)
        if token.state(now) == "active"
    ]


def review_users(connection: sa.Connection, oidc: OidcSettings | None, now: datetime) -> list[Member]:
    """Those who have signed in, with what their groups give today."""
    members = []
    for user in all_users(connection):
        holder, idle = user.holder(oidc), (now - user.signed_in_at).days
        concerns = [f"not signed in for {idle} days"] if idle >= _UNUSED_DAYS else []
        concerns += dict.fromkeys(concern for grant in holder.grants for concern in _grant_concerns(grant))
        members.append(Member(user, holder, concerns if holder.grants else ["has no role now"]))
    return members


def _permissions(holder: Caller) -> list[str]:
    return [each.word for each in Permission if decide_for_any_subject(holder, each).is_allowed]


def _concerns(token: Token, now: datetime) -> Iterator[str]:
    if (idle := (now - (token.last_used_at or token.created_at)).days) >= _UNUSED_DAYS:
        yield f"unused for {idle} days"
    if token.expires_at is None or token.expires_at - now > timedelta(_LONG_LIVED_DAYS):
        yield "holds for over a year"
    elif token.expires_at - now < timedelta(_EXPIRING_DAYS):
        yield f"expires within {_EXPIRING_DAYS} days"
    yield from _grant_concerns(*token.holder.grants)


def _grant_concerns(grant: Grant) -> Iterator[str]:
    if role := ROLES.get(grant.role):
        if role.in_own_domain and not grant.domains:
            yield "has no domain, so decides nothing"
        if grant.clearance in CLEARANCES[CLEARANCES.index(role.clearance) + 1 :]:
            yield "cleared above its role"
