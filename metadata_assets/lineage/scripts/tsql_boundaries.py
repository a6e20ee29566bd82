"""Where a T-SQL statement ends. Semicolons are optional, so it ends where a reserved word starts the next."""

from metadata_assets.lineage.scripts.spans import Span

_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_STARTS = {
    *_WRITES,
    *("SELECT", "SET", "DECLARE", "IF", "ELSE", "WHILE", "BEGIN", "END", "RETURN", "EXEC", "EXECUTE"),
    *("PRINT", "RAISERROR", "THROW", "CREATE", "ALTER", "DROP", "TRUNCATE", "OPEN", "CLOSE", "FETCH"),
    *("DEALLOCATE", "COMMIT", "ROLLBACK", "SAVE", "USE", "GOTO", "BREAK", "CONTINUE", "WAITFOR", "GRANT"),
    *("REVOKE", "DENY", "DBCC", "BULK", "CHECKPOINT", "BACKUP", "RESTORE", "UPDATE STATISTICS"),
}
_BEFORE_SELECT = ("UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR")
# What a statement must still come to, though the same word could start another.
_AWAITED = {"WITH": ("SELECT", *_WRITES), "INSERT": ("SELECT", "EXEC", "EXECUTE"), "UPDATE": ("SET",)}


def statement_length(span: Span) -> int:
    verb = span.word()
    awaited = _AWAITED.get(verb, ())
    is_in_privileges = verb in ("GRANT", "REVOKE", "DENY")
    for at, word in span.top_level():
        if word == ";":
            return at
        before = span.word(at - 1)
        if at == 0 or is_in_privileges:
            is_in_privileges = is_in_privileges and word not in ("TO", "FROM")
        elif word in awaited or (word in _WRITES and before == "THEN"):
            awaited = _AWAITED.get(word, ()) if before != "THEN" or word == "UPDATE" else ()
        elif word == "VALUES" or (word == "(" and verb == "INSERT" and span[at:].is_query):
            awaited = ()
        elif word == "WITH" and span[at:].starts_ctes:
            if before not in ("AS", "FOR"):
                return at
            awaited = ("SELECT",)
        elif (word in _STARTS and not _continues(span, at)) or _is_label(span, at):
            return at
    return len(span)


def _is_label(span: Span, at: int) -> bool:
    return span.word(at + 1) == ":" and span.touches_previous(at + 1) and span.word(at).isidentifier()


def _continues(span: Span, at: int) -> bool:
    verb, before, word, after = span.word(), span.word(at - 1), span.word(at), span.word(at + 1)
    is_definition = verb in ("CREATE", "ALTER")
    match word:
        case "SELECT":
            return before in _BEFORE_SELECT and not (before == "ALL" and verb == "ALTER")
        case "INSERT":
            return before == "BULK"
        case "UPDATE" | "DELETE":
            is_action = is_definition and before == "ON" and after in ("CASCADE", "SET", "NO")
            return is_action or before == "FOR" or after == "("
        case "MERGE":
            return after in ("JOIN", "RANGE")
        case "SET":
            return is_definition and (after == "(" or before in ("UPDATE", "DELETE"))
        case "FETCH":
            return before in ("ROW", "ROWS")
        case "IF":
            return (
                verb in ("DROP", "ALTER", "CREATE")
                and span.word(at + 1 + (after == "NOT")) == "EXISTS"
                and (span.word(at + 2 + (after == "NOT")) != "(")
            )
        case "ALTER" | "DROP":
            return before == "OR" or (
                verb == "ALTER" and after in ("COLUMN", "CONSTRAINT", "MEMBER", "PERIOD")
            )
    return False
