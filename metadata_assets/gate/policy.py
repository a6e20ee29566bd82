"""The policy: a pure function of evidence, sign-offs, settings and a given time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.frozen import instant
from metadata_assets.gate.rules import PACKS, VERSION, Policy, same_person
from metadata_assets.gate.signoffs import Approval, Waiver
from metadata_assets.gate.verdict import BLOCKED, PASS, SIGN_OFF, WAIVED, Obligation, Reason, Verdict

__all__ = ["Policy", "decide"]


def decide(
    evidence: Evidence,
    approvals: Sequence[Approval],
    waivers: Sequence[Waiver],
    policy: Policy,
    now: datetime,
) -> Verdict:
    if policy.version != VERSION:
        raise InputError(
            f"The policy is version {policy.version}, and this Assay has version {VERSION}. "
            "Use the release that made the verdict."
        )
    for pack in policy.packs:
        if pack not in PACKS:
            raise InputError(f'There is no policy pack "{pack}". {did_you_mean(pack, PACKS)}')
    now = instant(now)
    given = sorted(
        (approval for approval in approvals if _counts(approval, evidence, now)),
        key=lambda approval: (instant(approval.at), approval.who),
    )
    waived = {w.change: w for w in waivers if now < instant(w.expires_at) and w.reason.strip()}
    reasons = [
        _settle(reason, given, waived)
        for pack, rules in PACKS.items()
        if pack in policy.packs
        for rule in rules
        for reason in rule(evidence, policy, now)
    ]
    standing = tuple(reason for reason in reasons if not reason.settled)
    settled = tuple(reason for reason in reasons if reason.settled)
    verdict = BLOCKED if standing and not policy.warn_only else PASS
    return Verdict(verdict, standing, settled, evidence.hash, policy.version)


def _counts(approval: Approval, evidence: Evidence, now: datetime) -> bool:
    return (
        instant(approval.at) <= now
        and approval.evidence_hash in (None, evidence.hash)
        and not same_person(approval.who, evidence.author)
    )


def _settle(reason: Reason, approvals: Sequence[Approval], waivers: dict[str, Waiver]) -> Reason:
    causes = [cause for cause in reason.causes if cause not in waivers]
    if reason.causes and not causes:
        used = [waivers[cause] for cause in reason.causes]
        notes = [
            f"until {instant(waiver.expires_at):%Y-%m-%d %H:%M} UTC ({waiver.reason})" for waiver in used
        ]
        return replace(reason, settled=f"{WAIVED} {', '.join(dict.fromkeys(notes))}")
    signers = _different_people([_signers(each, causes, approvals) for each in reason.obligations])
    obligations = tuple(replace(o, met_by=who) for o, who in zip(reason.obligations, signers, strict=True))
    settled = f"signed off by {' and '.join(filter(None, signers))}" if all(signers) else None
    return replace(reason, obligations=obligations, settled=settled)


def _signers(obligation: Obligation, causes: Sequence[str], approvals: Sequence[Approval]) -> list[str]:
    """Those who may meet the obligation and have signed for each of its causes."""
    signed: dict[str, set[str | None]] = {}
    for approval in approvals if obligation.action == SIGN_OFF else ():
        speaks_for = (approval.who, *approval.owners)
        if obligation.role in approval.roles or any(same_person(obligation.owner, o) for o in speaks_for):
            signed.setdefault(approval.who, set()).add(approval.change)
    return [who for who, changes in signed.items() if None in changes or (causes and changes >= {*causes})]


def _different_people(candidates: Sequence[Sequence[str]]) -> list[str | None]:
    """One signer for as many obligations as possible. Nobody is two pairs of eyes."""
    if not candidates:
        return []
    first, *rest = candidates
    options = [
        [who, *_different_people([[w for w in others if not same_person(w, who)] for others in rest])]
        for who in (*first, None)
    ]
    return max(options, key=lambda option: sum(map(bool, option)))
