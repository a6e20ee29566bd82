"""Splitting SQL into statements and parsing each alone, so that one bad statement does not lose the others."""

import logging
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import MAX_CHARACTERS, MAX_NESTING

_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_ROUTINES = {"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE"}
_BLOCKS = {"BEGIN", "IF", "WHILE", "FOR", "LOOP"}

_is_parsing: ContextVar[bool] = ContextVar("is_parsing", default=False)
# SQLGlot logs a warning for syntax it skips. Here that becomes a gap, so it need not be said twice.
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


class Statement(NamedTuple):
    tree: exp.Expr | None
    problem: str = ""
    tokens: Sequence[Token] = ()


def parse_statements(sql: str, rules: Rules) -> Iterator[Statement]:
    if len(sql) > MAX_CHARACTERS:
        yield Statement(None, f"the SQL is longer than {MAX_CHARACTERS:,} characters")
        return
    sql = sql.removeprefix("\ufeff")
    try:
        tokens = rules.dialect.tokenize(sql)
    except TokenError as error:
        yield Statement(
            None, f"cannot read the SQL; is a quote or comment left open? {error.__cause__ or error}"
        )
        return
    for statement in _split(tokens, sql, rules):
        if _opens_block(statement):
            # Its semicolons end inner statements, which would be misread as the script's own.
            reason = f"procedural code, from line {statement[0].line} on, is not traced"
            yield Statement(None, reason, statement)
            return
        yield _parse(statement, sql, rules)


def _split(tokens: list[Token], sql: str, rules: Rules) -> Iterator[list[Token]]:
    semicolon = TokenType.SEMICOLON
    ends = [at for at, token in enumerate(tokens) if token.token_type is semicolon] if ";" in sql else []
    start = 0
    for end in [*ends, len(tokens)]:
        if end > start:
            yield tokens[start:end]
        start = end + 1


def _opens_block(tokens: Sequence[Token]) -> bool:
    words = [token.text.upper() for token in tokens[:5]]
    if words[0] in ("CREATE", "ALTER", "REPLACE") and _ROUTINES.intersection(words[1:4]):
        return any(token.token_type is TokenType.BEGIN or token.text.upper() == "IS" for token in tokens)
    is_transaction = len(words) == 1 or words[1] in ("TRANSACTION", "TRAN", "WORK", "ISOLATION")
    return words[0] in _BLOCKS and not is_transaction


def _parse(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    if len(tokens) > MAX_NESTING and _is_too_deep(tokens):
        return Statement(None, f"the statement is nested more than {MAX_NESTING} levels deep", tokens)
    quiet = _is_parsing.set(True)
    try:
        return Statement(rules.dialect.parser().parse(tokens, sql)[0], tokens=tokens)
    except ParseError as error:
        return Statement(None, _describe(error, tokens), tokens)
    except (
        Exception
    ) as error:  # On malformed input the parser also fails with IndexError, TypeError and more.
        return Statement(None, f"cannot parse the statement at line {tokens[0].line}: {error}", tokens)
    finally:
        _is_parsing.reset(quiet)


def _is_too_deep(tokens: Sequence[Token]) -> bool:
    """Checked first, because the compiled parser recurses on the C stack and would crash the process."""
    depth = 0
    for token in tokens:
        kind = token.token_type
        if kind in _OPENERS:
            depth += 1
            if depth > MAX_NESTING:
                return True
        elif kind in _CLOSERS and depth:
            depth -= 1
    return False


def _describe(error: ParseError, tokens: Sequence[Token]) -> str:
    if not error.errors:
        return f"cannot parse the statement at line {tokens[0].line}: {error}"
    first = error.errors[0]
    problem = str(first["description"]).partition(" but got <")[0].partition(" for <class")[0]
    return f'cannot parse line {first["line"]}, column {first["col"]}, near "{first["highlight"]}": {problem}'
