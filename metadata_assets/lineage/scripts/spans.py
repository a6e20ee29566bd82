"""A run of tokens that can be cut at its own keywords, ignoring those in brackets, strings and names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.limits import NotTraced

STRING, QUOTED_NAME = "<string>", "<name>"

_SPELLED_BY_TYPE = {
    **{kind: STRING for kind in TokenType if kind.name.endswith("STRING")},
    TokenType.IDENTIFIER: QUOTED_NAME,
    # Teradata abbreviates these.
    TokenType.SELECT: "SELECT",
    TokenType.INSERT: "INSERT",
    TokenType.UPDATE: "UPDATE",
    TokenType.DELETE: "DELETE",
}
_IGNORED = (TokenType.HINT, TokenType.HIVE_TOKEN_STREAM)  # The second marks Athena's DDL, and has no text.
_OPENER_OF = {")": "(", "]": "[", "}": "{", "END": "CASE", ">": "<"}
_LABELLED = ("BEGIN", "LOOP", "WHILE", "REPEAT", "FOR")
_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "FROM", "TABLE", "PIVOT", "UNPIVOT")
_AFTER_BRACKETED_QUERY = (")", "UNION", "EXCEPT", "INTERSECT", "MINUS", "ORDER BY", "LIMIT", "")


class TokenizedText:
    def __init__(self, sql: str, tokens: list[Token]) -> None:
        self.sql = sql
        self.tokens = [token for token in tokens if token.token_type not in _IGNORED]
        self.words = _words(self.tokens)
        """Upper case where the token could be a keyword, and lower case where it can only be a name."""
        self.closers = _closers(self.words)

    def whole(self) -> Span:
        return Span(self, 0, len(self.tokens))


def _words(tokens: list[Token]) -> list[str]:
    words: list[str] = []
    before = ""
    for at, token in enumerate(tokens):
        word = _SPELLED_BY_TYPE.get(token.token_type) or token.text.upper() or STRING
        is_marked = before in ("@", "#", ":") and tokens[at - 1].end + 1 == token.start
        is_name = before == "." or (is_marked and not (before == ":" and word in _LABELLED))
        if is_name or (word == "FROM" and words[-2:] in (["IS", "DISTINCT"], ["NOT", "DISTINCT"])):
            word = word.lower()
        words.append(before := word)
    return words


def _closers(words: list[str]) -> dict[int, int]:
    """Where each bracket or CASE expression ends. None reaches past a semicolon, so a typo stays local."""
    closers = {}
    opened: list[int] = []
    before = ""
    for at, word in enumerate(words):
        is_type = word == "<" and before in ("STRUCT", "ARRAY", "MAP", "TABLE")
        if word in ("(", "[", "{") or is_type or (word == "CASE" and before != "END"):
            opened.append(at)
        elif word == ";":
            opened.clear()
        elif opener := _OPENER_OF.get(word):
            while word == ")" and opened and words[opened[-1]] != opener:
                opened.pop()
            if opened and words[opened[-1]] == opener:
                closers[opened.pop()] = at
        before = word
    return closers


@dataclass(frozen=True, slots=True)
class Span:
    source: TokenizedText
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> Span:
        start, stop, _ = part.indices(len(self))
        return Span(self.source, self.start + start, self.start + max(start, stop))

    @property
    def tokens(self) -> list[Token]:
        return self.source.tokens[self.start : self.stop]

    @property
    def words(self) -> list[str]:
        return self.source.words[self.start : self.stop]

    @property
    def text(self) -> str:
        return self.source.sql[self.token(0).start : self.token(len(self) - 1).end + 1] if self else ""

    @property
    def line(self) -> int:
        tokens = self.source.tokens
        return tokens[min(self.start, len(tokens) - 1)].line if tokens else 1

    def token(self, at: int) -> Token:
        if not 0 <= at < len(self):
            raise NotTraced(f"the statement at line {self.line} is incomplete")
        return self.source.tokens[self.start + at]

    def word(self, at: int = 0) -> str:
        return self.source.words[self.start + at] if 0 <= at < self.stop - self.start else ""

    def touches_previous(self, at: int) -> bool:
        return 0 < at < len(self) and self.token(at - 1).end + 1 == self.token(at).start

    def starts(self, *words: str) -> bool:
        return self[: len(words)].words == list(words)

    def after(self, *phrases: str) -> Span:
        """Without any of these phrases at its start."""
        span = self
        while words := next((p.split() for p in phrases if span.starts(*p.split())), None):
            if span.word(len(words)) == "." and len(words) == 1 and words[0].isalpha():
                break  # It names a schema.
            span = span[len(words) :]
        return span

    def past(self, at: int) -> int:
        """The position after the token, or after the brackets that it opens."""
        return min(self.source.closers.get(self.start + at, self.start + at) + 1, self.stop) - self.start

    def inside(self, at: int = 0) -> Span:
        if self.word(at) != "(" or self.start + at not in self.source.closers:
            raise NotTraced(f"a bracket is missing at line {self[at:].line}")
        return self[at + 1 : self.past(at) - 1]

    @property
    def is_bracketed(self) -> bool:
        return self.word() == "(" and self.source.closers.get(self.start) == self.stop - 1

    def unwrapped(self) -> Span:
        span = self
        while span.is_bracketed:
            span = span[1:-1]
        return span

    def top_level(self) -> Iterator[tuple[int, str]]:
        words, closers, at = self.source.words, self.source.closers, self.start
        while at < self.stop:
            yield at - self.start, words[at]
            at = closers.get(at, at) + 1

    def find(self, *phrases: str) -> int:
        """The first of the phrases outside brackets; the length if there is none."""
        firsts = {phrase.partition(" ")[0] for phrase in phrases}
        for at, word in self.top_level():
            # SQLGlot makes one token of some phrases, such as ORDER BY.
            if word in phrases or (word in firsts and any(self[at:].starts(*p.split()) for p in phrases)):
                return at
        return len(self)

    def has(self, *phrases: str) -> bool:
        return self.find(*phrases) < len(self)

    def until(self, *phrases: str) -> Span:
        return self[: self.find(*phrases)]

    def cut(self, *words: str) -> tuple[Span, Span]:
        """What is before and after the first of the words."""
        at = self.find(*words)
        return self[:at], self[at + 1 :]

    def split(self, separator: str = ",") -> list[Span]:
        cuts = [-1, *(at for at, word in self.top_level() if word == separator), len(self)]
        return [self[cuts[n] + 1 : cuts[n + 1]] for n in range(len(cuts) - 1)] if self else []

    @property
    def is_query(self) -> bool:
        at = 0
        while self.word(at) == "(":
            if at and self.word(self.past(at)) not in _AFTER_BRACKETED_QUERY:
                return False  # A list or a sum that starts with a subquery.
            at += 1
        return self.word(at) in _QUERY_STARTS and self.word(at + 1) not in (",", ")", "")

    @property
    def holds_query(self) -> bool:
        return "SELECT" in self.words

    @property
    def starts_ctes(self) -> bool:
        """WITH also introduces hints and options."""
        name = self[1:].after("RECURSIVE")
        at = name.past(1) if name.word(1) == "(" else 1
        is_cte = name.word(at) == "AS" and name.word(at + 1) in ("(", "NOT", "MATERIALIZED")
        return self.word() == "WITH" and name.word() != "(" and (is_cte or name.word() == "XMLNAMESPACES")
