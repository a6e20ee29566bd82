"""Search that sets accents aside. The word becomes a pattern, which is cheaper than folding every value."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from anyascii import anyascii

_LATIN = (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))


@cache
def _plain_letters() -> dict[str, str]:
    letters = {letter: anyascii(letter).lower() for letter in map(chr, _LATIN) if letter.islower()}
    return {letter: plain for letter, plain in letters.items() if plain.isalpha()}


def any_accents(word: str) -> str:
    """A pattern for lower-case text, in which `muller` and `müller` find each other."""
    accented: dict[str, str] = defaultdict(str)
    for letter, plain in _plain_letters().items():
        accented[plain] += letter

    def pattern(letters: str) -> str:
        if len(letters) > 1:
            return f"(?:{''.join(map(pattern, letters))}|[{accented[letters]}])"
        # A dotted capital I keeps its dot as a mark when it is lowered.
        return rf"[\x{{{ord(letters):x}}}{accented[letters]}]" + r"\x{307}?" * (letters == "i")

    plain = unicodedata.normalize("NFC", word).translate({ord(a): b for a, b in _plain_letters().items()})
    loose = "".join(map(pattern, re.findall(r"(?s)ss|ae|oe|th|.", plain.replace("i\u0307", "i"))))
    return loose + "|" + "".join(rf"\x{{{ord(letter):x}}}" for letter in word)
