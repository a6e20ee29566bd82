"""Syntax that SQLGlot rejects or misreads, rewritten as tokens that have the same lineage.

Its compiled parser cannot be extended, but its tokenizer can. New tokens keep the places of the old.
"""

import re
from collections.abc import Callable

from sqlglot import Dialect
from sqlglot.tokenizer_core import Token, TokenType

Rewrite = Callable[[list[Token], str, Dialect], list[Token]]

# All reserved in Teradata, so none of them can be a column.
_TYPES = (
    "byteint|smallint|int|integer|bigint|decimal|dec|numeric|number|float|real|double precision|date|time"
    "|timestamp|char|character|varchar|byte|varbyte"
)
_CONVERSION = rf"(?:{_TYPES})(?: \( \d+(?: , \d+)? \))?(?: character set \w+)?|format '"
_ATTRIBUTE = rf"(?:{_CONVERSION}|title '|named \S+|(?:not )?(?:casespecific|cs)|uppercase|uc)"
_PHRASE = re.compile(rf"\( {_ATTRIBUTE}(?: ,? ?{_ATTRIBUTE})* \)")
_LONGEST_PHRASE = 30
_ENDS_A_VALUE = {
    *(TokenType.VAR, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.STRING, TokenType.NUMBER),
    *(TokenType.END, TokenType.NULL, TokenType.CURRENT_DATE, TokenType.CURRENT_TIMESTAMP),
}
_WINDOW_CALL = re.compile(r"\bwindow\s*[(.]", re.I)


def install_rewrites(dialect: Dialect, family: str) -> None:
    """Changes this one instance, so other users of SQLGlot in the process see no difference."""
    if family not in _REWRITES:
        return
    rewrite = _REWRITES[family]

    class RewritingTokenizer(dialect.tokenizer_class):  # type: ignore[name-defined,misc]
        def tokenize(self, sql: str) -> list[Token]:
            return rewrite(super().tokenize(sql), sql, dialect)

    dialect.tokenizer_class = RewritingTokenizer


def instead_of(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.end)


def _spark(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    """`GROUP BY window(ts, '1 hour')` calls a function; it does not start a WINDOW clause."""
    for at, token in enumerate(tokens[:-1] if _WINDOW_CALL.search(sql) else ()):
        if token.token_type is TokenType.WINDOW and tokens[at + 1].text in ("(", "."):
            tokens[at] = instead_of(token, TokenType.VAR, token.text)
    return tokens


def _teradata(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    rewritten: list[Token] = []
    at = 0
    while at < len(tokens):
        token, end = tokens[at], at
        if rewritten and rewritten[-1].token_type in _ENDS_A_VALUE:
            while length := _phrase_length(tokens, end, dialect):
                end += length
        if end > at:
            rewritten += _as_cast_and_alias(tokens[at:end])
        elif token.token_type is TokenType.WHEN and rewritten and word_of(rewritten[-1]) == "reset":
            # What restarts a window influences it as one more sort key would.
            rewritten[-1] = instead_of(rewritten[-1], TokenType.COMMA, ",")
        else:
            rewritten.append(token)
        at = max(end, at + 1)
    return rewritten


def _phrase_length(tokens: list[Token], at: int, dialect: Dialect) -> int:
    """The number of tokens in a phrase such as `(DECIMAL(9, 2), NAMED net)`; 0 if none starts here."""
    if at >= len(tokens) or tokens[at].token_type is not TokenType.L_PAREN:
        return 0
    depth, words = 0, []
    for token in tokens[at : at + _LONGEST_PHRASE]:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        words.append(word_of(token))
        if not depth:
            break
    # DATE and TIME also mean now, which a function may be given.
    name = word_of(tokens[at - 1]).upper()
    is_function = name in dialect.parser_class.FUNCTIONS or name.startswith("TD_") or name == "PERIOD"
    is_call = is_function and words[1:2] in (["date"], ["time"])
    return len(words) if _PHRASE.fullmatch(" ".join(words)) and not is_call else 0


def _as_cast_and_alias(phrases: list[Token]) -> list[Token]:
    words = list(map(word_of, phrases))
    tokens = []
    if re.search(rf" (?:{_CONVERSION})(?= )", re.sub(r"named \S+", "", " ".join(words))):
        is_type = re.fullmatch(_TYPES, words[1]) and phrases[1].token_type is not TokenType.VAR
        kind = phrases[1] if is_type else instead_of(phrases[1], TokenType.VARCHAR, "VARCHAR")
        tokens += [instead_of(phrases[0], TokenType.DCOLON, "::"), kind]
    if "named" in words:
        at = words.index("named")
        tokens += [instead_of(phrases[at], TokenType.ALIAS, "AS"), phrases[at + 1]]
    return tokens


def word_of(token: Token) -> str:
    """Strings and quoted names stand for their kind, so that their text is never taken for a keyword."""
    if token.token_type is TokenType.STRING:
        return "'"
    return '"' if token.token_type is TokenType.IDENTIFIER else token.text.lower()


_REWRITES: dict[str, Rewrite] = {"spark": _spark, "teradata": _teradata}
