"""The one decision: may this caller do this, to data with these tags, in these domains?

It is pure, and says no unless one grant allows the whole request. Every command loads this module, so it
imports only the standard library.
"""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Literal, NamedTuple, get_args

Clearance = Literal["internal", "confidential", "restricted"]
CLEARANCES: tuple[Clearance, ...] = get_args(Clearance)
"""From the lowest to the highest."""
EVERY_DOMAIN = "*"


class Permission(Enum):
    SEND = "send events"
    READ = "read the catalog"
    GOLDEN = "read golden records"
    RECORDS = "read source rows and matching data"
    GATE_RUNS = "read the gate's stored runs"
    AUDIT = "read the ledger and the evidence"
    MONITOR = "read the server's metrics"
    APPROVE = "approve a change in their own name"
    DECIDE = "make decisions"
    WAIVE = "waive a change or sign it as a steward"
    OPERATE = "run jobs, checks or the server"
    MEND = "handle rejected messages"
    ERASE = "erase people"
    ADMINISTER = "manage access or sign for others"

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", "-")


class Role(NamedTuple):
    permissions: frozenset[Permission]
    clearance: Clearance
    """What a grant gets unless it names another."""
    in_own_domain: frozenset[Permission] = frozenset()
    """Those of its permissions that hold only in the grant's domains."""


_GOLDEN = frozenset({Permission.READ, Permission.GOLDEN})
_RECORDS = _GOLDEN | {Permission.RECORDS, Permission.GATE_RUNS}
_STEWARDING = frozenset({Permission.DECIDE, Permission.WAIVE})
_RUNNING = frozenset({Permission.SEND, Permission.OPERATE, Permission.MEND})
_OVERSEEING = frozenset({Permission.AUDIT, Permission.MONITOR})
ROLES = {
    "admin": Role(frozenset(Permission), "restricted"),
    "engineer": Role(
        _RECORDS | _RUNNING | _OVERSEEING | {Permission.APPROVE, Permission.DECIDE}, "confidential"
    ),
    "steward": Role(_RECORDS | _STEWARDING | {Permission.APPROVE}, "confidential", _STEWARDING),
    "analyst": Role(_GOLDEN | {Permission.APPROVE}, "internal"),
    "auditor": Role(_RECORDS | _OVERSEEING, "internal"),
    "producer": Role(frozenset({Permission.SEND}), "internal"),
    "monitor": Role(frozenset({Permission.MONITOR}), "internal"),
}


class Grant(NamedTuple):
    role: str
    clearance: Clearance = "internal"
    domains: tuple[str, ...] = ()


class Caller(NamedTuple):
    name: str
    grants: tuple[Grant, ...]
    """A token has one. A person in several groups has one for each, and they never add up."""


class Request(NamedTuple):
    permission: Permission
    domains: frozenset[str] | None = frozenset()
    """Those of its subject, of which one must be the caller's. `None` stands for any subject."""
    tags: Mapping[str, Clearance] = {}
    """The sensitive tags of the data, each with the clearance that it takes."""


class Reason(NamedTuple):
    about: Literal["role", "domain", "clearance"]
    is_met: bool
    text: str


class Verdict(NamedTuple):
    is_allowed: bool
    reasons: tuple[Reason, ...]

    @property
    def objection(self) -> str:
        return " ".join(reason.text for reason in self.reasons if not reason.is_met)


def decide(caller: Caller, request: Request) -> Verdict:
    refusals: list[Reason] = []
    for grant in caller.grants:
        reasons = tuple(_reasons(caller.name, grant, request))
        if all(reason.is_met for reason in reasons):
            return Verdict(True, reasons)
        refusals += reasons
    return Verdict(False, tuple(refusals) or (Reason("role", False, f"{caller.name} has no role."),))


def decide_for_any_subject(caller: Caller, permission: Permission) -> Verdict:
    """Whether they may do it anywhere, as is asked before the subject is known."""
    return decide(caller, Request(permission, domains=None))


def depends_on_domain(caller: Caller, permission: Permission) -> bool:
    """If not, nobody need look up the subject's domains."""
    return any(
        (role := ROLES.get(grant.role))
        and permission in role.in_own_domain
        and EVERY_DOMAIN not in grant.domains
        for grant in caller.grants
    )


def workspace_owner(name: str) -> Caller:
    """Whoever works without a token, and may do anything."""
    return Caller(name, (Grant("admin", "restricted"),))


def _reasons(name: str, grant: Grant, request: Request) -> Iterator[Reason]:
    role, action = ROLES.get(grant.role), request.permission.value
    if role is None or request.permission not in role.permissions:
        yield Reason("role", False, f"The role {grant.role} may not {action}.")
        return
    is_bound = request.permission in role.in_own_domain
    yield Reason("role", True, f"The role {grant.role} may {action}{' in its own domains' * is_bound}.")
    if is_bound:
        yield _domain_reason(name, grant, request.domains)
    for tag, needed in sorted(request.tags.items()):
        is_met = grant.clearance in CLEARANCES[CLEARANCES.index(needed) :]
        text = f"{tag} takes the clearance {needed}, and {name} has {grant.clearance}."
        yield Reason("clearance", is_met, text)


def _domain_reason(name: str, grant: Grant, domains: frozenset[str] | None) -> Reason:
    if EVERY_DOMAIN in grant.domains:
        return Reason("domain", True, f"{name} holds every domain.")
    if not grant.domains:
        return Reason("domain", False, f"{name} holds no domain. A token gets one with --domain.")
    held = f"{name} holds {', '.join(grant.domains)}"
    if domains is None:
        return Reason("domain", True, f"{held}.")
    if not domains:
        return Reason(
            "domain", False, f"{held}, and this is in no domain. `access.domains` can put it in one."
        )
    is_met = not set(map(str.casefold, domains)).isdisjoint(map(str.casefold, grant.domains))
    return Reason("domain", is_met, f"{held}, and this is in the domain {' and '.join(sorted(domains))}.")
