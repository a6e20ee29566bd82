"""The two ways to be refused. Each says how the refusal is counted."""

from metadata_assets.access.policy import Caller, Permission, decide_for_any_subject
from metadata_assets.errors import InputError

STRANGER = "(unknown)"
"""All callers who cannot be named. No token can have this name."""
NO_TOKEN, REVOKED, EXPIRED = "no valid token", "revoked token", "expired token"


class RefusedError(InputError):
    def __init__(self, message: str, who: str, why: str) -> None:
        super().__init__(message)
        self.who, self.why = who, why


class UnknownCallerError(RefusedError):
    """The token or signature is missing, was never given out, or no longer holds."""

    def __init__(self, message: str, who: str = STRANGER, why: str = NO_TOKEN) -> None:
        super().__init__(message, who, why)


class NotAllowedError(RefusedError):
    """The caller is known, and the policy said no."""

    def __init__(self, message: str, who: str, permission: Permission) -> None:
        super().__init__(message, who, permission.word)


def admit(caller: Caller, permission: Permission) -> None:
    """The check at the door of a command or route, before its subject is known."""
    verdict = decide_for_any_subject(caller, permission)
    if not verdict.is_allowed:
        raise NotAllowedError(verdict.objection, caller.name, permission)
