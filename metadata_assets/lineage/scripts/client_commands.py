"""Lines meant for a client program, not the engine: GO, DELIMITER, and those of SQL*Plus, BTEQ and psql.

They are blanked in place, so every token keeps its line.
"""

import re

_BATCH_ENDS = {
    "tsql": re.compile(r"go(\s+\d+)?\s*;?\s*(--.*)?", re.I),
    "oracle": re.compile("/"),
    "generic": re.compile("go|/", re.I),
}
_DELIMITER = re.compile(r"delimiter\s+(\S+)", re.I)
_SQL_PLUS = (
    r"@|(prompt|rem|remark|spool|whenever|show)(\s(?!\s*:=)|$)|set\s+(?!transaction|role|constraint)\w+\s+[^=]+$"
    # With a semicolon, these are more likely to declare a PL/SQL variable.
    r"|(define|undefine|accept|pause|column|col|ttitle|btitle|connect|conn|disconnect|variable|var|print|host"
    r"|clear|start|timing)(\s(?!\s*:=)[^;]*)?$|(exit|quit)(\s+(?!when)\w+)?$"
)
_SQL_PLUS_CALL = re.compile(r"exec(ute)?\s+(?!immediate)[^;]*[\w)]$", re.I)
_HIVE_NAMESPACE = re.compile(r"(?<=\$\{)(hiveconf|hivevar|env|system):", re.I)
_MYSQL_VERSIONED = re.compile(r"/\*!\d{5}(.*?)\*/|/\*!\d{5}.*", re.S)
_COMMANDS = {
    "oracle": re.compile(_SQL_PLUS, re.I),
    "teradata": re.compile(r"\.[a-z]", re.I),
    "tsql": re.compile(r":(setvar|r|connect|on\s+error|out|error)\s", re.I),
    "snowflake": re.compile(r"![a-z]", re.I),
    "hive": re.compile(r"![a-z]|dfs\s", re.I),
    "mysql": re.compile(r"(source|\\\.)\s", re.I),
    **dict.fromkeys(("postgres", "redshift"), re.compile(r"\\")),
    **dict.fromkeys(("duckdb", "sqlite"), re.compile(r"\.[a-z]", re.I)),
}
_COPY_FROM_SCRIPT = re.compile(r"copy\s.*\sfrom\s+stdin\b.*;", re.I)
_PSQL_SEND = re.compile(r"\\g(set|exec|x)?\b[^'\"]*$")


def without_client_commands(sql: str, family: str) -> tuple[str, set[int]]:
    """The SQL alone, and the offsets of the semicolons that now stand for the ends of batches."""
    batch_end, command = _BATCH_ENDS.get(family), _COMMANDS.get(family)
    if family in ("hive", "spark"):
        sql = _HIVE_NAMESPACE.sub("", sql)
    elif family == "mysql":  # The engine runs these comments, and a dump keeps its views in them.
        sql = _MYSQL_VERSIONED.sub(lambda found: found[0] if found[1] is None else f"{'':8}{found[1]}  ", sql)
    lines: list[str] = []
    batch_ends = set()
    offset, delimiter = 0, ";"
    is_between_statements, is_data, is_comment = True, False, False
    for line in sql.split("\n"):
        bare, blank = line.strip(), " " * len(line)
        if is_comment or (bare.startswith("/*") and is_between_statements and not bare.endswith(";")):
            is_comment = "*/" not in bare
            is_between_statements = is_between_statements and (is_comment or bare.endswith(("*/", ";")))
        elif is_data:
            line, is_data = blank, bare != "\\."
        elif (
            batch_end
            and batch_end.fullmatch(bare)
            and (bare != "/" or is_between_statements or line[0] == "/")
        ):
            line, is_between_statements = ";" + blank[1:], True
            batch_ends.add(offset)
        elif is_between_statements and (chosen := _DELIMITER.fullmatch(bare)):
            line, delimiter = blank, chosen[1]
        elif is_between_statements and command and command.match(bare):
            line = blank
        elif delimiter != ";" and (code := line.partition("-- ")[0].rstrip()).endswith(delimiter):
            at = len(code) - len(delimiter)
            line, is_between_statements = line[:at] + ";" + blank[at + 1 :], True
            batch_ends.add(offset + at)
        elif bare and not bare.startswith("--"):
            if family == "postgres" and (send := _PSQL_SEND.search(line)):
                line = line[: send.start()] + ";" + blank[send.start() + 1 :]
            elif family == "oracle" and is_between_statements and _SQL_PLUS_CALL.match(bare):
                line += ";" * (bare.count("(") == bare.count(")"))
            is_between_statements = line.partition("--")[0].rstrip().endswith(";")
            is_data = family == "postgres" and bool(_COPY_FROM_SCRIPT.fullmatch(bare))
        lines.append(line)
        offset += len(line) + 1
    return "\n".join(lines), batch_ends
