"""What the policy says, and what would satisfy it."""

from dataclasses import dataclass
from datetime import datetime

PASS, BLOCKED = "pass", "blocked"
MEND, SIGN_OFF, WAIT, SUPPLY = "mend", "sign_off", "wait", "supply"
WAIVED = "waived"
"""How `Reason.settled` begins when waivers settled it."""


@dataclass(frozen=True)
class Obligation:
    action: str
    subject: str
    message: str
    owner: str | None = None
    role: str | None = None
    """A sign-off names the `owner` or the `role` that must give it."""
    until: datetime | None = None
    met_by: str | None = None


@dataclass(frozen=True)
class Reason:
    code: str
    message: str
    subject: str
    obligations: tuple[Obligation, ...]
    causes: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    expression: str | None = None
    settled: str | None = None
    """How it was signed off or waived."""


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reasons: tuple[Reason, ...]
    """Those that stand. In warn-only mode a pass may have some."""
    settled: tuple[Reason, ...]
    evidence_hash: str
    policy_version: int

    @property
    def is_blocked(self) -> bool:
        return self.verdict == BLOCKED

    @property
    def obligations(self) -> list[Obligation]:
        """What is still to do."""
        every = (obligation for reason in self.reasons for obligation in reason.obligations)
        return list(dict.fromkeys(obligation for obligation in every if not obligation.met_by))
