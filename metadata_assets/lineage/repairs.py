"""Syntax that SQLGlot rejects, changed into tokens of the same lineage for a second try.

Unlike a rewrite, a repair runs only after a parse has failed, so other statements never pay for it.
"""

from collections.abc import Callable
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.rewrites import instead_of, word_of

JOIN_ALIAS_MARK = "\0"
"""Starts the name in a USING list that is really the `j` of `USING (…) AS j`."""

_LONGEST_LIST = 1_000

_Repaired = tuple[list[Token], int] | None
"""What replaces the tokens from one place on, and the place where it ends."""
_Repair = Callable[[list[Token], list[str], int], _Repaired]


def repaired(tokens: list[Token], family: str) -> list[Token] | None:
    """None when there is nothing to repair."""
    if not (repairs := _REPAIRS.get(family)):
        return None
    words = list(map(word_of, tokens))
    result: list[Token] = []
    at, is_changed = 0, False
    while at < len(tokens):
        change = repairs[words[at]](tokens, words, at) if words[at] in repairs else None
        is_changed = is_changed or change is not None
        replacement, at = change or ([tokens[at]], at + 1)
        result += replacement
    return result if is_changed else None


def _list_after(words: list[str], at: int) -> list[int]:
    """The places of the words from `at` on that no inner bracket holds, up to the one that ends the list."""
    depth, places = 0, []
    for place in range(at, min(len(words), at + _LONGEST_LIST)):
        word = words[place]
        if not depth:
            places.append(place)
            if word in (")", "|>"):
                return places
        depth += (word in ("(", "[")) - (word in (")", "]"))
    return [*places, len(words)] if len(words) <= at + _LONGEST_LIST else []


def _arguments(words: list[str], at: int) -> list[int]:
    """As `_list_after`, for the bracket that follows the word at `at`; empty if there is none."""
    places = _list_after(words, at + 2) if words[at + 1 : at + 2] == ["("] else []
    return places if places and words[places[-1] : places[-1] + 1] == [")"] else []


def _using(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    if words[at + 1 : at + 2] in (["<"], [">"]):  # ORDER BY a USING >
        return [], at + 2
    places = _arguments(words, at)
    if not places or words[places[-1] + 1 : places[-1] + 2] != ["as"] or places[-1] + 2 >= len(words):
        return None
    if not all(words[place] == "," for place in places[1:-1:2]) or words[at + 2] == "select":
        return None  # The derived table of a MERGE or DELETE.
    close, alias = places[-1], tokens[places[-1] + 2]
    marked = instead_of(alias, alias.token_type, JOIN_ALIAS_MARK + alias.text)
    return [*tokens[at:close], instead_of(alias, TokenType.COMMA, ","), marked, tokens[close]], close + 3


def _culture(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    """`PARSE(a AS date USING 'en-US')` is a cast."""
    places = _arguments(words, at)
    if not places:
        return None
    close = places[-1]
    end = close - 2 if words[close - 2 : close] == ["using", "'"] else close
    cast = instead_of(tokens[at], TokenType.VAR, words[at].replace("parse", "cast"))
    return [cast, *tokens[at + 1 : end], tokens[close]], close + 1


def _xml_cast(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    return ([instead_of(tokens[at], TokenType.VAR, "CAST")], at + 1) if _arguments(words, at) else None


def _xml_call(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    """Leaves only the values in `XMLQUERY('…' PASSING a AS "x" RETURNING CONTENT)` and its kin."""
    places = _arguments(words, at)
    if not places:
        return None
    kept, is_value = tokens[at : at + 2], True
    for place, end in pairwise(places):
        word = words[place]
        if word in (",", "passing"):
            kept.append(instead_of(tokens[place], TokenType.COMMA, ","))
            is_value = True
        elif word in ("as", "returning"):
            is_value = False
        elif is_value:
            is_mode = place == at + 2 and word in ("content", "document")
            is_manner = words[place] == "by" or words[place - 1] == "by"  # BY VALUE
            kept += [] if is_mode or is_manner else tokens[place:end]
    return [*kept, tokens[places[-1]]], places[-1] + 1


def _not_equal(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    return (
        ([instead_of(tokens[at], TokenType.NEQ, "<>")], at + 2) if words[at + 1 : at + 2] == ["="] else None
    )


def _pipe_operator(tokens: list[Token], words: list[str], at: int) -> _Repaired:
    """`|> DROP`, `|> RENAME` and `|> SET` are a star with EXCEPT, RENAME and REPLACE."""
    modifier = _STAR_MODIFIERS.get(words[at + 1]) if at + 2 < len(words) else None
    places = _list_after(words, at + 2) if modifier else []
    if not modifier or not places:
        return None

    def made(kind: TokenType, text: str) -> Token:
        return instead_of(tokens[at + 1], kind, text)

    listed = tokens[at + 2 : places[-1]]
    if modifier is TokenType.REPLACE:
        listed, start = [], at + 2
        for end in [*(place for place in places[:-1] if words[place] == ","), places[-1]]:
            if words[start + 1 : start + 2] != ["="]:
                return None
            listed += [*tokens[start + 2 : end], made(TokenType.ALIAS, "AS"), tokens[start]]
            listed += tokens[end : min(end + 1, places[-1])]
            start = end + 1
    star = [made(TokenType.SELECT, "SELECT"), made(TokenType.STAR, "*"), made(modifier, modifier.name)]
    bracketed = [made(TokenType.L_PAREN, "("), *listed, made(TokenType.R_PAREN, ")")]
    return [tokens[at], *star, *bracketed], places[-1]


_STAR_MODIFIERS = {"drop": TokenType.EXCEPT, "rename": TokenType.RENAME, "set": TokenType.REPLACE}
_XML = dict.fromkeys(("xmlquery", "xmlexists", "xmlserialize", "xmlparse"), _xml_call)
_REPAIRS: dict[str, dict[str, _Repair]] = {
    "bigquery": {"|>": _pipe_operator},
    "generic": {"using": _using},
    "oracle": {"^": _not_equal, "xmlcast": _xml_cast, **_XML},
    "postgres": {"using": _using, **_XML},
    "spark": {"|>": _pipe_operator},
    "teradata": {"^": _not_equal},
    "tsql": {"parse": _culture, "try_parse": _culture},
}
