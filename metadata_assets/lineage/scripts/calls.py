"""Reading calls of procedures, and the parameters they are matched with."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from metadata_assets.lineage.scripts.object_names import name_length
from metadata_assets.lineage.scripts.spans import STRING, Span
from metadata_assets.lineage.scripts.variables import variable_key

_MODES = ("IN", "OUT", "INOUT", "VARIADIC", "NOCOPY")
_DYNAMIC = re.compile(
    r"(.*\.)?(sp_executesql|sp_msforeach\w+|sysexecsql|exec_ddl_statement)|(sys\.)?dbms_sql\..*"
)
# Procedures that engines supply and that move no data between tables.
_HARMLESS = re.compile(
    r"(sys\.)?(dbms_(output|stats|lock|application_info|session|mview)|utl_file)\..*|raise_application_error"
    r"|(.*\.)?sp_(\w*extendedproperty|refreshview|updatestats|recompile|\w*applock|addrolemember|help\w*)"
    r"|\w+\.(extend|delete|trim)|system\$(log|wait|set_return_value)\w*|bq\.\w+"
)


class Parameter(NamedTuple):
    key: str
    kind: Span
    is_output: bool


class Call(NamedTuple):
    name: str
    """In lower case. Empty for dynamic SQL."""
    arguments: Span
    into: Sequence[Span]
    """The variables that the callee may fill."""

    @property
    def is_harmless(self) -> bool:
        return bool(_HARMLESS.fullmatch(self.name))


def read_parameter(entry: Span) -> Parameter:
    key, kind = variable_key(entry.after(*_MODES))
    return Parameter(key, kind.after(*_MODES, "AS"), entry.has("OUT", "INOUT", "OUTPUT"))


def dotted(name: Span) -> str:
    return "".join(token.text for token in name.tokens)


def read_call(statement: Span, family: str, *, is_procedural: bool) -> Call | None:
    verb = statement.word()
    if verb in ("CALL", "EXEC", "EXECUTE", "PERFORM"):
        body = statement[1:].after("PROCEDURE", "FUNCTION")
    elif family in ("oracle", "generic") and is_procedural and verb.isidentifier():
        body = statement
    else:
        return None
    into = body.cut("INTO", "BULK COLLECT INTO")[1].after("STRICT").until("USING", "LIMIT").split()
    if body.word() == "@" and body.word(2) == "=":
        body = body[3:]
    name, rest = dotted(body[: name_length(body)]).lower(), body[name_length(body) :]
    if body is statement and rest and not rest.is_bracketed:
        return None
    arguments = rest.inside() if rest.word() == "(" and rest.past(0) > 1 else rest.until("WITH", "INTO")
    for entry in arguments.split():
        if entry.word(len(entry) - 1) in ("OUT", "OUTPUT"):
            into.append(entry[-3:-1])
    runs_text = (
        verb == "EXECUTE"
        and family not in ("tsql", "oracle", "teradata")
        and statement.word(1) not in ("PROCEDURE", "FUNCTION")
    )
    is_dynamic = runs_text or body.word() in ("IMMEDIATE", "(", "@", STRING) or _DYNAMIC.fullmatch(name)
    return Call("" if is_dynamic else name, arguments, into)


def match_arguments(parameters: Sequence[Parameter], arguments: Span) -> dict[str, Span]:
    matched = {}
    for position, argument in enumerate(arguments.split()):
        key, rest = variable_key(argument)
        if argument.word(len(argument) - 1) in ("OUT", "OUTPUT"):
            argument, rest = argument[:-1], rest[:-1]
        if rest.word() in ("=>", ":=") or (rest.word() == "=" and key.startswith("@")):
            matched[key] = rest[1:]
        elif position < len(parameters):
            matched[parameters[position].key] = argument
    return matched
