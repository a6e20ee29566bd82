"""The rules, in packs. Each turns evidence into reasons; `policy.decide` applies sign-offs and waivers.

A change to what any rule concludes needs a new VERSION, or old verdicts would no longer replay.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from metadata_assets.gate.evidence import BREAKS, Consumer, Evidence
from metadata_assets.gate.frozen import instant
from metadata_assets.gate.signoffs import STEWARD
from metadata_assets.gate.verdict import MEND, SIGN_OFF, SUPPLY, WAIT, Obligation, Reason

VERSION = 1
_NAMED_CAUSES = 3


@dataclass(frozen=True)
class Policy:
    version: int = VERSION
    packs: tuple[str, ...] = ("schema", "logic", "evidence", "privacy", "golden", "matching", "contracts")
    warn_only: bool = False
    notice_days: int = 14
    protected_kinds: tuple[str, ...] = ()
    protected_consumers: tuple[str, ...] = ()
    """By name or label. Beside these, a consumer may declare itself protected."""


def left_referring(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    """SQL, a test or a contract still refers to something that is gone."""
    for impact in evidence.impacts:
        if impact.effect != BREAKS:
            continue
        table, cure = impact.table, impact.fix or "Mend it in this change."
        obligation = (
            _sign_off(table, impact.owner, evidence.author)
            if impact.is_outside
            else Obligation(MEND, table, cure, impact.owner)
        )
        message = f"{table} breaks: {impact.message or _because(impact.causes, evidence)}."
        if impact.is_outside and impact.fix:
            message += f" {impact.fix}"
        place = impact.file, impact.line, impact.expression
        yield Reason("ERR_SCHEMA_IMPACT", message, table, (obligation,), impact.causes, *place)


def breaks_a_consumer(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    """Owners know whether their own dashboard uses a column, so a mere "may break" asks only other owners."""
    owners = {change.id: change.owner for change in evidence.changes}
    for consumer in evidence.consumers:
        is_own = consumer.causes and all(same_person(owners.get(c), consumer.owner) for c in consumer.causes)
        if consumer.effect == BREAKS and (consumer.is_certain or not is_own):
            verb = "breaks" if consumer.is_certain else "may break"
            yield _about(consumer, "ERR_SCHEMA_IMPACT", verb, evidence)


def reaches_a_protected_consumer(evidence: Evidence, policy: Policy, _: datetime) -> Iterator[Reason]:
    names = {name.casefold() for name in policy.protected_consumers}
    for consumer in evidence.consumers:
        known_as = {consumer.name, consumer.name.rpartition(".")[2], consumer.label or ""}
        is_listed = consumer.kind in policy.protected_kinds or names & set(map(str.casefold, known_as))
        if consumer.is_protected or is_listed:
            yield _about(consumer, "ERR_PROTECTED_CONSUMER", "is protected, and its data changes", evidence)


def unknown_in_the_path(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    for gap in evidence.gaps:
        obligation = Obligation(SUPPLY, gap.table, gap.cure or "Supply what is unknown, or waive the change.")
        message = f"{gap.table} cannot be judged: {gap.reason}."
        yield Reason(gap_code(gap.kind), message, gap.table, (obligation,), gap.causes, gap.file)


def sensitive_data_spreads(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    for reach in evidence.tags:
        message = f'Data tagged "{reach.tag}" newly reaches {reach.consumer} in {reach.table}.{reach.column}.'
        yield Reason(
            "ERR_SENSITIVE_REACH", message, reach.consumer, (_sign_off(reach.consumer),), reach.causes
        )


def golden_table_needs_notice(evidence: Evidence, policy: Policy, now: datetime) -> Iterator[Reason]:
    days = policy.notice_days
    for notice in evidence.notices if days else ():
        table = notice.table
        ends = notice.opened_at and instant(notice.opened_at) + timedelta(days=days)
        if ends is None:
            state = "its consumers have not been told"
            obligation = Obligation(WAIT, table, f"Give its consumers notice, then wait {days} days.")
        elif now < ends:
            state = f"its {days} days of notice have not passed"
            obligation = Obligation(WAIT, table, f"Wait until {ends:%Y-%m-%d %H:%M} UTC.", until=ends)
        else:
            continue
        message = f"The schema of the golden table {table} changes, and {state}."
        yield Reason("ERR_NOTICE_PERIOD", message, table, (obligation,), notice.causes)


def matching_needs_two_people(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    for change in evidence.rule_changes:
        obligations = _sign_off(change.entity, change.owner, evidence.author), _sign_off(change.entity)
        message = f"The matching rules of {change.entity} change: {change.summary}. Two people must sign off."
        yield Reason("ERR_MATCHING_RULES", message, change.entity, obligations, (change.id,), change.file)


def breaks_a_contract(evidence: Evidence, _: Policy, __: datetime) -> Iterator[Reason]:
    """No sign-off excuses it, since the contract would still say otherwise once the change is made."""
    for breach in evidence.breaches:
        cause = next((change for change in evidence.changes if change.id in breach.causes), None)
        place = (cause.file, cause.line) if cause else (breach.file, None)
        code = "ERR_CONTRACT_BROKEN" if breach.table else "ERR_CONTRACT_VERSION"
        message = f"The contract {breach.contract} {breach.version} is broken: {breach.message}."
        obligation = Obligation(MEND, breach.contract, breach.cure, breach.owner)
        yield Reason(code, message, breach.contract, (obligation,), breach.causes, *place)


PACKS: dict[str, Sequence[Callable[[Evidence, Policy, datetime], Iterator[Reason]]]] = {
    "schema": (left_referring, breaks_a_consumer),
    "logic": (reaches_a_protected_consumer,),
    "evidence": (unknown_in_the_path,),
    "privacy": (sensitive_data_spreads,),
    "golden": (golden_table_needs_notice,),
    "matching": (matching_needs_two_people,),
    "contracts": (breaks_a_contract,),
}


def gap_code(kind: str) -> str:
    return f"ERR_EVIDENCE_{kind.upper()}"


def same_person(one: str | None, other: str | None) -> bool:
    """Two unknown people are not taken for one."""
    return bool(one and other and one.strip("@ ").casefold() == other.strip("@ ").casefold())


def _sign_off(subject: str, owner: str | None = None, author: str | None = None) -> Obligation:
    """A steward signs for what has no owner, and for an owner who is the author and so cannot."""
    if same_person(owner, author):
        message = f"Its owner {owner} proposes the change, so get the sign-off of a steward."
        return Obligation(SIGN_OFF, subject, message, role=STEWARD)
    message = f"Get the sign-off of {owner or 'a steward'}."
    return Obligation(SIGN_OFF, subject, message, owner, None if owner else STEWARD)


def _about(consumer: Consumer, code: str, verb: str, evidence: Evidence) -> Reason:
    who = f"{consumer.label or consumer.name} ({consumer.kind}, owner {consumer.owner or 'unknown'})"
    message = f"{who} {verb}: {_because(consumer.causes, evidence)}."
    obligation = _sign_off(consumer.name, consumer.owner, evidence.author)
    return Reason(code, message, consumer.name, (obligation,), consumer.causes, consumer.file)


def _because(causes: Sequence[str], evidence: Evidence) -> str:
    told = [change.describe() for change in evidence.changes if change.id in causes]
    more = [f"and {len(told) - _NAMED_CAUSES} more"] if len(told) > _NAMED_CAUSES else []
    return "; ".join(told[:_NAMED_CAUSES] + more) or "something that it reads changes"
