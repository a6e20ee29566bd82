"""Splitting SQL into statements and parsing each alone, so that a bad one does not lose the others."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.create_headers import read_header
from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import MAX_CHARACTERS, MAX_NESTING, MAX_STRUCT_NESTING, MAX_TOKENS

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
_ROUTINES = {"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE"}
_BLOCKS = {"BEGIN", "IF", "WHILE", "FOR", "LOOP"}
_BATCH_ENDS = {
    "tsql": re.compile(r"^[ \t]*go(?:[ \t]+\d+)?[ \t]*;?[ \t\r]*$", re.I | re.M),
    "oracle": re.compile(r"^/[ \t\r]*$", re.M),
}
# The compiled parser recurses on the C stack, where overflow ends the process. A long statement gets its own.
_TOKENS_SAFE_ON_ANY_STACK = 4_000
_STACK_BYTES_PER_TOKEN = 1_024

_is_parsing: ContextVar[bool] = ContextVar("is_parsing", default=False)
_stack_size_lock = threading.Lock()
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
    sql, batch_ends = _with_batches_ended(sql.replace("\ufeff", " "), rules)
    tokens, problem = _tokenize(sql, rules)
    is_in_block = False
    for statement, end in _split(tokens, sql):
        if problem and end is None:
            yield Statement(None, problem, statement)
            return
        if statement and not is_in_block:
            # A block's semicolons end inner statements, which would be misread as the script's own.
            is_in_block = _opens_block(statement, rules)
            if is_in_block:
                yield Statement(
                    None, f"the procedural code from line {statement[0].line} is not traced", statement
                )
            else:
                yield _parse_safely(statement, sql, rules)
        is_in_block = is_in_block and end not in batch_ends


def _with_batches_ended(sql: str, rules: Rules) -> tuple[str, set[int]]:
    """Turns `GO` and `/` lines into semicolons, and says where they were."""
    pattern = _BATCH_ENDS.get(rules.family)
    if pattern is None:
        return sql, set()
    return pattern.sub(lambda line: ";".ljust(len(line[0])), sql), {
        line.start() for line in pattern.finditer(sql)
    }


def _tokenize(sql: str, rules: Rules) -> tuple[list[Token], str]:
    """The tokens up to the first that cannot be read, and what was wrong with that one."""
    tokenizer = rules.dialect.tokenizer()
    try:
        return tokenizer.tokenize(sql), ""
    except TokenError:
        tokens = list(tokenizer.tokens)
        line = tokens[-1].line if tokens else 1
        return tokens, f"cannot read the SQL from line {line} on; a quote or comment may be left open"


def _split(tokens: list[Token], sql: str) -> Iterator[tuple[list[Token], int | None]]:
    """Each statement, with the offset of the semicolon that ends it."""
    semicolon = TokenType.SEMICOLON
    start = 0
    for end in [at for at, token in enumerate(tokens) if token.token_type is semicolon] if ";" in sql else []:
        yield tokens[start:end], tokens[end].start
        start = end + 1
    yield tokens[start:], None


def _opens_block(tokens: Sequence[Token], rules: Rules) -> bool:
    words = [token.text.upper() for token in tokens[:5]]
    if words[0] in ("CREATE", "ALTER", "REPLACE") and _ROUTINES.intersection(words[1:4]):
        has_begin = any(token.token_type is TokenType.BEGIN for token in tokens)
        return has_begin or rules.family in _BATCH_ENDS
    is_transaction = len(words) == 1 or words[1] in ("TRANSACTION", "TRAN", "WORK", "ISOLATION")
    return words[0] in _BLOCKS and not is_transaction


def _parse_safely(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    if len(tokens) > MAX_TOKENS:
        return Statement(None, f"the statement has more than {MAX_TOKENS:,} tokens", tokens)
    if len(tokens) > 3 * MAX_STRUCT_NESTING and _is_too_deep(tokens):
        return Statement(
            None,
            f"the statement is nested more than {MAX_NESTING} deep, or {MAX_STRUCT_NESTING} in structs",
            tokens,
        )
    if len(tokens) <= _TOKENS_SAFE_ON_ANY_STACK:
        return _parse_statement(tokens, sql, rules)
    with ThreadPoolExecutor(1) as pool:
        with _stack_size_lock:
            megabytes = 16 + len(tokens) * _STACK_BYTES_PER_TOKEN // 2**20
            usual = threading.stack_size(megabytes * 2**20)
            try:
                parsed = pool.submit(_parse_statement, tokens, sql, rules)
            finally:
                threading.stack_size(usual)
        return parsed.result()


def _parse_statement(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    statement = _parse(tokens, sql, rules)
    is_unread = statement.tree is None or isinstance(statement.tree, exp.Command)
    if is_unread and (header := read_header(tokens)) and header.query:
        query = _parse(header.query, sql, rules)
        return Statement(query.tree and header.around(query.tree), query.problem, tokens)
    return statement


def _parse(tokens: list[Token], sql: str, rules: Rules) -> Statement:
    quiet = _is_parsing.set(True)
    # Some nestings make the parser backtrack exponentially; a cap on the nodes it builds cuts that short.
    parser = rules.dialect.parser(max_nodes=50_000 + 5 * len(tokens))
    try:
        return Statement(parser.parse(tokens, sql)[0], tokens=tokens)
    except ParseError as error:
        return Statement(None, _describe(error, tokens), tokens)
    except RecursionError:
        return Statement(None, "the statement is nested too deeply to parse", tokens)
    except (
        Exception
    ) as error:  # On malformed input the parser also fails with IndexError, TypeError and more.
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
            if len(chains) - 1 + chain > MAX_NESTING or len(structs) > MAX_STRUCT_NESTING:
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
