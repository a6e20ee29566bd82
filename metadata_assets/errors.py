"""Errors a user can mend. The command line prints them without a traceback and exits with 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage or input. The message names the file, the place and the cure."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    if not by_folded:
        return "There are none to choose from."
    names = sorted(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."
