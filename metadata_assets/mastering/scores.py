"""How a score is written for a person."""

from math import floor


def rounded_down(score: float, digits: int = 2) -> str:
    """So that a score below a threshold never reads as that threshold."""
    return f"{floor(round(score * 10**digits, 6)) / 10**digits:.{digits}f}"
