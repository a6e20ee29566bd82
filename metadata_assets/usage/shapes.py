"""Takes the literals and comments out of a query, before anything parses it.

What is left is its shape. Queries that differ only in their values share one, and are traced once.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import MOST_CHARACTERS
from metadata_assets.lineage.parsing import tokenize

_STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_BODIES = frozenset({TokenType.HEREDOC_STRING, TokenType.RAW_STRING})
_LOOKUPS = frozenset({TokenType.L_BRACKET, TokenType.ARROW, TokenType.DARROW})
_ORDERINGS = frozenset({TokenType.GROUP_BY, TokenType.ORDER_BY})
_AFTER_ORDERINGS = frozenset(
    TokenType[name]
    for name in ("SELECT", "HAVING", "LIMIT", "OFFSET", "FETCH", "QUALIFY", "WINDOW", "SEMICOLON", "ON")
)
_BEFORE_NUMBERS = frozenset({"FIRST", "NEXT", "LIMIT", "OFFSET", "-"})
_VALUE = "_assay_value_"
# SQLGlot takes the `$1,$` of `$1,$2` for the start of a quoted text.
_PARAMETER = re.compile(r"(?<![\w$])\$\d+(?![\w$])")
_PROJECT = re.compile(
    r"(?i)\b((?:from|join|into|table|update|using|merge)\s+)([a-z]\w*(?:-\w+)+)(?=\.[a-z_`])"
)
_MONEY = re.compile(r"[$£€¥]\d+")
_EMPTY_UNIT = re.compile(r"(?i)\b((?:date_part|timestampadd) ?\( ?)''")
_LIST = re.compile(r"(?i)\b(IN ?\() ?-?(?:''|0|\?)(?: ?, ?-?(?:''|0|\?))*+ ?\)")


class Shape(NamedTuple):
    text: str
    is_whole: bool
    """If not, a quote or comment was left open, and the text ends before it."""


def shape_of(sql: str, rules: Rules) -> Shape:
    sql = sql[: MOST_CHARACTERS + 1].replace("\ufeff", " ")
    if rules.family in ("postgres", "redshift", "duckdb"):
        sql = _PARAMETER.sub(_VALUE, sql)
    elif rules.family == "bigquery":
        sql = _PROJECT.sub(r"\1`\2`", sql)  # The digits of `my-project-7` are no literal.
    tokens, problem = tokenize(sql, rules, reads_commands=True)
    text = "".join(_pieces(tokens, sql, rules)).strip(" ;")
    text = _EMPTY_UNIT.sub(r"\1'day'", text)  # SQLGlot cannot parse these without one.
    return Shape(_LIST.sub(r"\1'')", text), not problem and len(sql) <= MOST_CHARACTERS)


def _pieces(tokens: Sequence[Token], sql: str, rules: Rules) -> Iterator[str]:
    is_ordering = [False]  # For each open bracket.
    end, before, word = 0, TokenType.SEMICOLON, ""
    is_unload = [token.text.upper() for token in tokens[:2]] == ["UNLOAD", "("]
    for place, token in enumerate(tokens):
        kind = token.token_type
        # Next to a word, a quote would make a prefix of it.
        if token.start > end or (kind in _STRINGS and word[-1:].isalnum()):
            yield " "
        end = token.end + 1
        if kind is TokenType.NUMBER or (rules.family == "tsql" and _MONEY.fullmatch(token.text)):
            # In `GROUP BY 2`, and in Snowflake's `$2`, the number names a column.
            is_position = is_ordering[-1] and (before in _ORDERINGS or before is TokenType.COMMA)
            is_position |= before is TokenType.PARAMETER and rules.family == "snowflake"
            yield token.text if is_position and len(token.text) <= 3 and token.text.isdigit() else "0"
        elif kind in _STRINGS and is_unload and place == 2:  # Redshift takes the query in quotes.
            yield "'" + shape_of(token.text, rules).text.replace("'", "''") + "'"
        elif kind in _STRINGS:
            is_code = kind in _BODIES and word.upper() in ("DO", "IMMEDIATE")
            yield f"$$ {shape_of(token.text, rules).text}; $$" if is_code else _blank(before)
        elif kind is TokenType.IDENTIFIER:
            yield sql[token.start : end]
        elif token.text == _VALUE:
            yield "0" if word.upper() in _BEFORE_NUMBERS else _blank(before)
        elif kind is not TokenType.HINT:
            yield token.text
            if kind is TokenType.L_PAREN or kind is TokenType.L_BRACKET:
                is_ordering.append(False)
            elif (kind is TokenType.R_PAREN or kind is TokenType.R_BRACKET) and len(is_ordering) > 1:
                is_ordering.pop()
            elif kind in _ORDERINGS or kind in _AFTER_ORDERINGS:
                is_ordering[-1] = kind in _ORDERINGS
        before, word = kind, token.text


def _blank(before: TokenType) -> str:
    """SQLGlot cannot parse an empty interval, and would take an empty key for an object's first."""
    return "'0'" if before is TokenType.INTERVAL else "' '" if before in _LOOKUPS else "''"
