"""Splitting SQL into statements and parsing each alone, so that a bad one does not lose the others."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import (
    MOST_CHARACTERS,
    MOST_NESTING,
    MOST_STRUCT_NESTING,
    MOST_TOKENS,
    NotTraced,
)
from metadata_assets.lineage.repairs import repaired

_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE, TokenType.PIPE_GT}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
# The parser tries each of these as a type first, which doubles its work at every level.
_CONSTRUCTORS = {
    TokenType.STRUCT,
    TokenType.OBJECT,
    TokenType.NESTED,
    TokenType.MAP,
    TokenType.ARRAY,
    TokenType.LIST,
}
# The compiled parser recurses on the C stack, where overflow ends the process. A long statement gets its own.
_TOKENS_SAFE_ON_ANY_STACK = 4_000
_STACK_BYTES_PER_TOKEN = 1_024

_Traced = TypeVar("_Traced")
_is_parsing: ContextVar[bool] = ContextVar("is_parsing", default=False)
_stack_size_lock = threading.Lock()
# SQLGlot logs a warning for syntax it skips. Here that becomes a gap, so it need not be said twice.
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


class Statement(NamedTuple):
    tree: exp.Expr | None
    problem: str = ""
    tokens: Sequence[Token] = ()


def parse_statements(sql: str, rules: Rules) -> Iterator[Statement]:
    if len(sql) > MOST_CHARACTERS:
        yield Statement(None, f"the SQL is longer than {MOST_CHARACTERS:,} characters")
        return
    sql = sql.replace("\ufeff", " ")
    tokens, problem = tokenize(sql, rules)
    for statement, is_last in _split(tokens, sql):
        if problem and is_last:
            yield Statement(None, problem, statement)
        elif statement:
            yield parse_tokens(statement, sql, rules)


def guarded(trace: Callable[..., _Traced], *arguments: object) -> _Traced:
    """Runs a tracer on a tree that may be malformed, since SQLGlot accepts much that no engine would."""
    try:
        return trace(*arguments)
    except RecursionError as error:
        raise NotTraced("the statement is nested too deeply to trace") from error
    except (AttributeError, LookupError, TypeError, ValueError, SqlglotError) as error:
        raise NotTraced(f"the statement has a form that is not understood ({error!r})") from error


def tokenize(
    sql: str, rules: Rules, *, first_line: int = 1, reads_commands: bool = False
) -> tuple[list[Token], str]:
    """The tokens up to the first that cannot be read, and what was wrong with that one."""
    tokenizer = rules.dialect.tokenizer()
    if reads_commands:
        # SQLGlot makes one string of whatever follows CALL, FETCH and the like, and has no public switch.
        tokenizer._core.commands = set()
    try:
        tokens, is_whole = tokenizer.tokenize(sql), True
    except TokenError:
        tokens, is_whole = list(tokenizer.tokens), False
    for token in tokens if first_line > 1 else ():
        token.line += first_line - 1
    if is_whole:
        return tokens, ""
    line = tokens[-1].line if tokens else first_line
    return tokens, f"cannot read the SQL from line {line} on; a quote or comment may be left open"


def _split(tokens: list[Token], sql: str) -> Iterator[tuple[list[Token], bool]]:
    """Each statement, and whether it runs to the end of the text."""
    semicolon = TokenType.SEMICOLON
    start = 0
    for end in [at for at, token in enumerate(tokens) if token.token_type is semicolon] if ";" in sql else []:
        yield tokens[start:end], False
        start = end + 1
    yield tokens[start:], True


def parse_tokens(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    if len(tokens) > MOST_TOKENS:
        return Statement(None, f"the statement has more than {MOST_TOKENS:,} tokens", tokens)
    if len(tokens) > 3 * MOST_STRUCT_NESTING and _is_too_deep(tokens):
        return Statement(
            None,
            f"the statement is nested more than {MOST_NESTING} deep, or {MOST_STRUCT_NESTING} in structs",
            tokens,
        )
    if len(tokens) <= _TOKENS_SAFE_ON_ANY_STACK:
        return _parse(tokens, sql, rules)
    with ThreadPoolExecutor(1) as pool:
        with _stack_size_lock:
            megabytes = 16 + len(tokens) * _STACK_BYTES_PER_TOKEN // 2**20
            usual = threading.stack_size(megabytes * 2**20)
            try:
                parsed = pool.submit(_parse, tokens, sql, rules)
            finally:
                threading.stack_size(usual)
        return parsed.result()


def _parse(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    statement = _parse_once(tokens, sql, rules)
    if statement.problem and (changed := repaired(tokens, rules.family)):
        return _parse_once(changed, sql, rules)._replace(tokens=tokens)
    return statement


def _parse_once(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    quiet = _is_parsing.set(True)
    # Some nestings make the parser backtrack exponentially; a cap on the nodes it builds cuts that short.
    parser = rules.dialect.parser(max_nodes=50_000 + 5 * len(tokens))
    try:
        return Statement(parser.parse(tokens, sql)[0], tokens=tokens)
    except ParseError as error:
        return Statement(None, _describe(error, tokens), tokens)
    except RecursionError:
        return Statement(None, "the statement is nested too deeply to parse", tokens)
    except Exception as error:  # On malformed input it also fails with IndexError, TypeError and more.
        return Statement(None, f"cannot parse the statement at line {tokens[0].line}: {error}", tokens)
    finally:
        _is_parsing.reset(quiet)


def _is_too_deep(tokens: Sequence[Token]) -> bool:
    """A chain of subscripts or pipe operators counts too, as it takes quadratic time to parse."""
    chains = [0]  # For each open bracket, the length of the chain that has been read inside it.
    structs: list[int] = []  # The depths at which a constructor is open.
    previous = None
    for token in tokens:
        kind = token.token_type
        if kind in _OPENERS:
            if kind is TokenType.L_BRACKET and previous is not TokenType.R_BRACKET:
                chains[-1] = 0
            chains[-1] += kind in (TokenType.L_BRACKET, TokenType.PIPE_GT)
            chain = chains[-1]
            if kind is not TokenType.PIPE_GT:
                chains.append(0)
                structs += [len(chains)] * (previous in _CONSTRUCTORS)
            if len(chains) - 1 + chain > MOST_NESTING or len(structs) > MOST_STRUCT_NESTING:
                return True
        elif kind in _CLOSERS and len(chains) > 1:
            if structs[-1:] == [len(chains)]:
                structs.pop()
            chains.pop()
        previous = kind
    return False


def _describe(error: ParseError, tokens: Sequence[Token]) -> str:
    if "AST nodes" in str(error)[:40]:
        return "the statement is nested in a way that takes too long to parse"
    if not error.errors:
        return f"cannot parse the statement at line {tokens[0].line}: {error}"
    first = error.errors[0]
    problem = str(first["description"]).partition(" but got <")[0].partition(" for <class")[0]
    return f'cannot parse line {first["line"]}, column {first["col"]}, near "{first["highlight"]}": {problem}'
