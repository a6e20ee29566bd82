"""What stands before the body of a procedure, function, trigger, package, macro, task or event."""

from typing import NamedTuple

from metadata_assets.lineage.scripts.object_names import name_length
from metadata_assets.lineage.scripts.spans import STRING, Span

_KINDS = ("PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE", "MACRO", "TASK", "EVENT")
_OTHER_KINDS = ("TABLE", "VIEW", "INDEX", "SCHEMA", "DATABASE", "TYPE", "SEQUENCE", "ROLE", "USER", "AS", ";")
_BODY_STARTS = {
    *("BEGIN", "DECLARE", "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "SET", "IF", "CALL"),
    *("RETURN", "EXECUTE", "TRUNCATE", "WHILE", "LOOP", "REPEAT"),
}


class Header(NamedTuple):
    kind: str
    name: Span
    parameters: list[Span]
    options: Span
    body: Span
    """From the body's first token to the end of the batch."""
    has_declarations: bool
    """PL/SQL declares variables between IS and BEGIN, with no DECLARE."""
    language: str

    @property
    def may_run_sql(self) -> bool:
        """Whether code in another language could touch tables. A JavaScript or Python function cannot."""
        return self.kind != "FUNCTION" or self.language.startswith("PL")


def read_header(span: Span, *, is_tsql: bool) -> Header | None:
    at = _kind_position(span, is_tsql)
    if at is None:
        return None
    kind = "PROCEDURE" if span.word(at) == "PROC" else span.word(at)
    rest = span[at + 1 :].after("BODY", "IF NOT EXISTS")
    name, rest = rest[: name_length(rest)], rest[name_length(rest) :]
    parameters = []
    if rest.word() == "(" and rest.past(0) > 1:
        parameters, rest = rest.inside().split(), rest[rest.past(0) :]
    elif is_tsql and rest.word() == "@":
        length = min(_tsql_body_position(rest), rest.find("WITH"))
        parameters, rest = rest[:length].split(), rest[length:]
    start = _tsql_body_position(rest) if is_tsql else _body_position(rest, kind)
    is_introduced = rest.word(start) in ("AS", "IS", "DO")
    body = rest[start + is_introduced :]
    options = rest.until(";") if body.word() == STRING else rest[:start]
    language = options.cut("LANGUAGE")[1][:1].text.strip("'\"").upper()
    if body.word() in ("LANGUAGE", "EXTERNAL"):
        language = body[1:2].text.upper() if body.word() == "LANGUAGE" else "EXTERNAL"
    return Header(kind, name, parameters, options, body, is_introduced, language)


def _kind_position(span: Span, is_tsql: bool) -> int | None:
    verb = span.word()
    if verb in ("PROCEDURE", "FUNCTION") and not is_tsql:
        return 0
    if verb not in ("CREATE", "REPLACE") and not (verb == "ALTER" and is_tsql):
        return None
    for at, word in span[:16].top_level():
        if word in _KINDS:
            return None if span.word(at - 1) == "PARTITION" or span.word(at + 1) == "TABLE" else at
        if (word in _OTHER_KINDS and span.word(at + 1) != "FUNCTION") or word == "INTO":
            return None
    return None


def _tsql_body_position(rest: Span) -> int:
    for at, word in rest.top_level():
        # AS also stands in `@p AS int` and `EXECUTE AS OWNER`.
        is_other_as = rest.word(at - 2) == "@" or rest.word(at - 1) in ("EXECUTE", "EXEC")
        if (word == "AS" and not is_other_as) or word in ("BEGIN", "RETURN"):
            return at
    return len(rest)


def _body_position(rest: Span, kind: str) -> int:
    statement = rest.until(";")
    is_in_events = kind == "TRIGGER"
    for at, word in statement.top_level():
        before, after = rest.word(at - 1), rest.word(at + 1)
        if is_in_events:
            is_in_events = word != "ON"
        elif word in ("AS", "IS", "DO"):
            if before not in ("EXECUTE", "NEW", "OLD", "TABLE", "ROW"):
                return at
        elif after == ":" and rest.word(at + 2) in _BODY_STARTS:
            return at
        elif word in _BODY_STARTS and after != "AS":
            # PL/SQL gives a function's type with RETURN, and PostgreSQL its settings with SET.
            is_type = word == "RETURN" and at == 0 and kind == "FUNCTION"
            is_setting = word == "SET" and (
                before == "CHARACTER" or (kind != "TRIGGER" and statement.has("AS"))
            )
            if not is_type and not is_setting:
                return at
    return len(statement)
