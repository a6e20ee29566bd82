"""Why someone may or may not. It asks the policy what a command or route would ask."""

from datetime import datetime
from typing import Any

from metadata_assets.access.guard import Guard
from metadata_assets.access.masking import masks, table_tags
from metadata_assets.access.matching import field_tags
from metadata_assets.access.policy import Caller, Permission, Reason, Verdict, decide_for_any_subject
from metadata_assets.access.stewarding import domains_of_item
from metadata_assets.access.tokens import Token, all_tokens
from metadata_assets.access.users import all_users
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.lookup import Lookup, full_name
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.governance.overview import tags_in
from metadata_assets.mastering.entities import certified_entities

_ABOUT_VALUES = (Permission.GOLDEN, Permission.RECORDS)


def explain_access(
    asker: Guard, name: str | None, action: str | None, subject: str | None, now: datetime
) -> dict[str, Any]:
    """Of one action, or of all. Anyone may ask about themselves, which no name stands for."""
    holder, token = (asker.caller, None) if name is None else _named(asker, name, now)
    guard, state = Guard(asker.store, asker.workspace, holder), token.state(now) if token else "active"
    permissions = [_permission(action)] if action else list(Permission)
    if subject:
        asker.require(Permission.RECORDS if subject.isdecimal() else Permission.READ)
    domains, tags = _facts(guard, subject) if subject else (None, {})

    def answer(permission: Permission) -> dict[str, Any]:
        # A table is shown with some columns masked. Of one column, the question is about clear values.
        is_about_values = permission in _ABOUT_VALUES
        is_in_clear = is_about_values and len(tags) == 1
        if state != "active":
            verdict = Verdict(False, (Reason("role", False, f"The token is {state}."),))
        elif subject:
            verdict = guard.ask(permission, domains, next(iter(tags.values())) if is_in_clear else ())
        else:
            verdict = decide_for_any_subject(guard.caller, permission)
        is_shown = is_about_values and state == "active" and guard.may(permission)
        return {
            "action": permission.word,
            "meaning": permission.value + " in the clear" * is_in_clear,
            "allowed": verdict.is_allowed,
            "reasons": [reason._asdict() for reason in verdict.reasons],
            "masked": masks(guard, tags, permission) if is_shown else {},
        }

    return {
        "holder": {"name": holder.name, "grants": [grant._asdict() for grant in holder.grants]},
        "token": token and token.to_json(now),
        "subject": subject,
        "answers": list(map(answer, permissions)),
    }


def _named(asker: Guard, name: str, now: datetime) -> tuple[Caller, Token | None]:
    """A user and a token may share a name. It then means the token while that is in force."""
    if name != asker.caller.name:
        asker.require(Permission.AUDIT)
    with asker.store.read() as connection:
        tokens = {token.name: token for token in all_tokens(connection)}
        users = {user.name: user for user in all_users(connection)}
    if (token := tokens.get(name)) and (token.state(now) == "active" or name not in users):
        return token.holder, token
    if name in users:
        return users[name].holder(asker.config.server.oidc), None
    raise InputError(f'There is no token "{name}", nor such a user. {did_you_mean(name, [*tokens, *users])}')


def _permission(action: str) -> Permission:
    known = {permission.word: permission for permission in Permission}
    if action not in known:
        raise InputError(f'There is no action "{action}". {did_you_mean(action, known)}')
    return known[action]


def _facts(guard: Guard, subject: str) -> tuple[frozenset[str], dict[str, set[str]]]:
    """The domains of a review item, source, entity, table or column, and the tags of its columns."""
    if subject.isdecimal():
        return domains_of_item(guard, subject), {}
    if subject in guard.config.sources:
        return guard.domains_of(subject), {}
    entity, _, field = subject.partition(".")
    with guard.store.read() as connection:
        if entity in certified_entities(connection) and (not field or entity not in guard.config.sources):
            found = field_tags(guard, entity)
            if field and field not in found:
                raise InputError(f'{entity} has no field "{field}". {did_you_mean(field, found)}')
            return guard.domains_of(entity), {field: found[field]} if field else found
        tags = tags_in(Graph(connection), guard.workspace)
        node, column = Lookup(tags.graph).spot(subject)
        columns = [column] if column else [each.name for each in tags.graph.dataset(node).columns]
        return guard.domains_of(node), table_tags(guard, tags, full_name(node), columns)
