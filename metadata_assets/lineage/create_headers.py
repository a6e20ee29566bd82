"""Reading `CREATE … VIEW name (columns) … AS query` from its tokens.

Engines surround the query with options that SQLGlot does not all know, and none of them affects lineage.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

_QUERY_STARTS = {TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN, TokenType.VALUES, TokenType.FROM}
_NOT_COLUMNS = {"CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "INDEX", "KEY", "LIKE"}
_TRAILER_WORDS = {"CHECK", "LOCAL", "CASCADED", "READ", "NO", "DATA"}


class Header(NamedTuple):
    kind: str
    table: exp.Table
    columns: list[exp.Expr]
    is_recursive: bool
    query: list[Token]
    """Empty if there is none."""

    def around(self, query: exp.Expr) -> exp.Create:
        if self.is_recursive:
            alias = exp.TableAlias(
                this=self.table.this.copy(), columns=[name.copy() for name in self.columns]
            )
            ctes = exp.With(expressions=[exp.CTE(this=query, alias=alias)], recursive=True)
            query = exp.select("*").from_(exp.Table(this=self.table.this.copy()))
            query.set("with_", ctes)
        target = exp.Schema(this=self.table, expressions=self.columns)
        return exp.Create(this=target, kind=self.kind, expression=query)


def read_header(tokens: Sequence[Token]) -> Header | None:
    words = [token.text.upper() for token in tokens[:40]]
    at = next((at for at, word in enumerate(words) if word in ("VIEW", "TABLE", "INTO", "(", "AS")), None)
    if words[0] not in ("CREATE", "REPLACE", "INSERT", "MERGE") or at is None or words[at] in ("(", "AS"):
        return None
    kind, is_recursive = words[at], "RECURSIVE" in words[:at]
    at += 4 if words[at + 1 : at + 4] == ["IF", "NOT", "EXISTS"] else 1
    parts: list[exp.Expr] = []
    while at < len(tokens) and (not parts or tokens[at].token_type is TokenType.DOT):
        at += bool(parts)
        parts += [_identifier(token) for token in tokens[at : at + 1]]
        at += 1
    if not parts:
        return None
    table = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
    columns, query = _columns_and_query(tokens[at:])
    is_whole_name = at < len(tokens) and tokens[at].token_type is not TokenType.DASH
    # A table's declared columns do not line up with the query in the same way in every engine.
    is_plain = (kind == "VIEW" and "TO" not in words[at : at + 1]) or (kind == "TABLE" and not columns)
    return Header(kind, table, columns, is_recursive, query if is_whole_name and is_plain else [])


def _identifier(token: Token) -> exp.Expr:
    return exp.Identifier(this=token.text, quoted=token.token_type is TokenType.IDENTIFIER)


def _columns_and_query(tokens: Sequence[Token]) -> tuple[list[exp.Expr], list[Token]]:
    columns = []
    is_in_list = bool(tokens) and tokens[0].token_type is TokenType.L_PAREN
    depth, start = 0, None
    for at, token in enumerate(tokens[:-1]):
        kind, following = token.token_type, tokens[at + 1]
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        is_in_list = is_in_list and depth > 0
        if is_in_list and depth == 1 and (at == 0 or kind is TokenType.COMMA):
            if following.token_type is TokenType.IDENTIFIER or following.text.upper() not in _NOT_COLUMNS:
                columns.append(_identifier(following))
        elif depth == 0 and start is None:
            start = at + 1 if kind is TokenType.ALIAS and following.token_type in _QUERY_STARTS else None
        elif (
            depth == 0 and at != start and kind is TokenType.WITH and following.text.upper() in _TRAILER_WORDS
        ):
            return columns, list(tokens[start:at])
    return columns, list(tokens[start:]) if start else []
