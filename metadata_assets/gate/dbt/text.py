"""Looking for names in SQL that may hold Jinja, where no parser can help."""

import re
from typing import NamedTuple

_COMMENT = r"--[^\n]*|/\*.*?\*/|\{#.*?#\}"
_STRING = r"'[^']*'|\$\$.*?\$\$"
_TOKEN = re.compile(rf"""{_COMMENT}|({_STRING}|"[^"]*"|`[^`]*`|\w+|[^\w\s'"`/-]+|\S)""", re.S)
_NAME = re.compile(rf"""{_COMMENT}|{_STRING}|"([^"]*)"|`([^`]*)`|([\w$]++)(?!\s*\()|\w+""", re.S)
_COMMENTS = re.compile(rf"{_STRING}|({_COMMENT})", re.S)
_LONGEST_EXPRESSION = 160


class Excerpt(NamedTuple):
    line: int | None = None
    expression: str | None = None


def reads_alike(one: str, other: str) -> bool:
    """Whether only spacing and comments differ. Engines disagree on what a backslash does to a quote."""
    if "\\" in one or "\\" in other:
        return one == other
    return one == other or tokens(one) == tokens(other)


def tokens(sql: str) -> tuple[str, ...]:
    return tuple(filter(None, _TOKEN.findall(sql)))


def names_in(sql: str) -> set[str]:
    """In lower case, what may be a column: no function, and nothing in a string or a comment."""
    return {"".join(found).lower() for found in _NAME.findall(sql)} - {""}


def without_comments(code: str) -> str:
    """With its lines where they were."""
    return _COMMENTS.sub(lambda found: "\n" * found[0].count("\n") if found[1] else found[0], code)


def word(name: str) -> str:
    return rf"""(?<![\w$])["`]?{re.escape(name)}(?![\w$])["`]?"""


def find_use(name: str, raw_code: str, compiled_sql: str | None, written: str | None = None) -> Excerpt:
    """Where a file uses a column, which it may qualify as `written`. What only a macro writes has no line."""
    patterns = [rf"(?<!\bas ){word(each)}(?!\s*\()" for each in (written or name, name)]
    if found := _find(patterns, raw_code):
        return found
    return (_find(patterns, compiled_sql or "") or Excerpt())._replace(line=None)


def find_definition(name: str, raw_code: str) -> int | None:
    return (_find([rf"\bas[ \t]+{word(name)}", word(name)], raw_code) or Excerpt()).line


def _find(patterns: list[str], code: str) -> Excerpt | None:
    code = without_comments(code)
    for pattern in patterns:
        if found := re.search(pattern, code, re.I):
            start = max(code.rfind("\n", 0, found.start()) + 1, found.start() - _LONGEST_EXPRESSION // 2)
            line = code[start : start + _LONGEST_EXPRESSION].partition("\n")[0]
            return Excerpt(code.count("\n", 0, found.start()) + 1, line.strip(" \t\r,"))
    return None
