"""Reading the dotted name of a table, routine or column from tokens."""

from sqlglot import exp

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.schema import split_name
from metadata_assets.lineage.scripts.spans import QUOTED_NAME, STRING, Span

_MARKS = ("#", "@", "$", "&", ":")
_NAME_STARTS = (*_MARKS, "{", QUOTED_NAME, STRING)
_NAME_CALLS = ("IDENTIFIER", "TABLE")


def name_length(span: Span) -> int:
    if span.word() in _NAME_CALLS and span.word(1) == "(":
        return span.past(1)
    at = 0
    while at < len(span):
        while span.word(at) in _MARKS:
            at += 1
        at = span.past(at) if span.word(at) == "{" else at + 1
        is_joined = span.touches_previous(at)
        if span.word(at) == ".":
            at += 2 if span.word(at + 1) == "." else 1
        elif is_joined and span.word(at) in ("-", "@") and span.touches_previous(at + 1):
            at += 1
        elif not (is_joined and span.word(at - 1)[:1].isdigit() and span.word(at)[:1].isalnum()):
            break  # Otherwise this is the rest of a BigQuery project's name, like `shop-1.sales`.
    return min(at, len(span))


def take_name(span: Span, rules: Rules) -> tuple[list[Name], Span]:
    """The name at the start of the span, and what follows it."""
    length = name_length(span)
    return name_parts(span[:length], rules), span[length:]


def name_parts(span: Span, rules: Rules) -> list[Name]:
    if span.word() in _NAME_CALLS and span.word(1) == "(":
        if span.inside(1).words != [STRING]:
            raise NotTraced(f"the table at line {span.line} is named as the statement runs")
        return names_in(span.token(2).text, rules)
    if not span or not (span.word()[0].isalnum() or span.word()[0] == "_" or span.word() in _NAME_STARTS):
        raise NotTraced(f"a name is missing at line {span.line}")
    parts = [("", False)]
    for token, word in zip(span.tokens, span.words, strict=True):
        is_quoted = word == QUOTED_NAME
        pieces = [token.text] if is_quoted and rules.family != "bigquery" else token.text.split(".")
        if word not in ("$", "{", "}"):
            parts[-1] = (parts[-1][0] + pieces[0], is_quoted or parts[-1][1])
            parts += [(piece, is_quoted) for piece in pieces[1:]]
    return [_name(text, is_quoted, rules) for text, is_quoted in parts]


def names_in(dotted: str, rules: Rules) -> list[Name]:
    """The parts of a name that was given as a string."""
    if not (parts := split_name(dotted)):
        raise NotTraced("a name given as a string is empty")
    return [_name(part, f'"{part}"' in dotted, rules) for part in parts]


def column_name(span: Span, rules: Rules) -> Name:
    return _name(span.token(0).text, span.word() == QUOTED_NAME, rules)


def column_list(span: Span, rules: Rules) -> list[Name]:
    """The names in `a, t.b`."""
    return [take_name(entry, rules)[0][-1] for entry in span.split()]


def _name(text: str, is_quoted: bool, rules: Rules) -> Name:
    return Name(text, rules.key(exp.Identifier(this=text, quoted=is_quoted))) if text else Name("")
