"""Reading a script into steps. The procedural languages barely clash, so all but T-SQL share a grammar."""

from collections.abc import Collection

from metadata_assets.lineage.dialects import Rules, rules_for
from metadata_assets.lineage.limits import MOST_CHARACTERS, MOST_NESTING
from metadata_assets.lineage.parsing import tokenize
from metadata_assets.lineage.scripts.client_commands import without_client_commands
from metadata_assets.lineage.scripts.routine_headers import Header, read_header
from metadata_assets.lineage.scripts.spans import STRING, Span, TokenizedText
from metadata_assets.lineage.scripts.steps import Block, Branch, Declaration, Loop, Routine, Step, Unreadable
from metadata_assets.lineage.scripts.tsql_boundaries import statement_length

_AFTER_BEGIN_OF_TRANSACTION = {
    *("", ";", "TRAN", "TRANSACTION", "WORK", "ISOLATION", "DISTRIBUTED", "DEFERRED", "IMMEDIATE"),
    *("EXCLUSIVE", "READ", "NAME", "DIALOG", "CONVERSATION"),
}
_BRANCH_ENDS = ("ELSIF", "ELSEIF", "ELSE", "END")
_HANDLED_CONDITIONS = ("NOT FOUND", "SQLSTATE VALUE", "SQLSTATE")
_SQL_LANGUAGES = ("", "SQL", "PLPGSQL")


class _TooDeep(Exception):
    pass


def read_script(sql: str, rules: Rules) -> list[Step]:
    if len(sql) > MOST_CHARACTERS:
        return [Unreadable(f"the SQL is longer than {MOST_CHARACTERS:,} characters")]
    sql, batch_ends = without_client_commands(sql.replace("\ufeff", " "), rules.family)
    has_dollar_quotes = rules.family == "generic" and "$$" in sql
    whole, unread = _tokenized(sql, rules_for("postgres") if has_dollar_quotes else rules, 1)
    ends = [at for at, token in enumerate(whole.tokens) if token.start in batch_ends] if batch_ends else []
    steps: list[Step] = []
    for start, stop in zip([0, *ends], [*ends, len(whole)], strict=True):
        reader = _Reader(whole[start:stop], rules, 0)
        try:
            reader.read_into(steps, ())
        except (_TooDeep, RecursionError):
            steps.append(Unreadable(f"the blocks at line {reader.rest.line} are nested too deeply"))
    return steps + unread


def _tokenized(sql: str, rules: Rules, first_line: int) -> tuple[Span, list[Step]]:
    """The statements that can be read whole, and the one that cannot."""
    tokens, problem = tokenize(sql, rules, first_line=first_line, reads_commands=True)
    whole = TokenizedText(sql, tokens).whole()
    if not problem:
        return whole, []
    end = max((at + 1 for at, word in enumerate(whole.words) if word == ";"), default=0)
    return whole[:end], [Unreadable(problem, whole[end:])]


def quoted_sql(literal: Span, rules: Rules) -> Span:
    """The statement inside a string."""
    return _inside_string(literal, rules)[0].until(";")


def _inside_string(literal: Span, rules: Rules) -> tuple[Span, list[Step]]:
    token = literal.token(0)
    return _tokenized(token.text, rules, token.line - literal[:1].text.count("\n"))


class _Reader:
    def __init__(self, span: Span, rules: Rules, depth: int) -> None:
        self.rest = span
        self._rules = rules
        self._depth = depth
        self._is_tsql = rules.family == "tsql" or (rules.family == "generic" and _looks_like_tsql(span))

    def read_into(self, steps: list[Step], ends: Collection[str]) -> list[Step]:
        while self.rest and not self._is_at(ends):
            if not self._skip(";"):
                steps += self._step()
        return steps

    def _is_at(self, ends: Collection[str]) -> bool:
        return self.rest.word() in ends and self.rest.word(1) != ":="

    def _steps(self, *ends: str) -> list[Step]:
        return self.read_into([], ends)

    def _take(self, length: int) -> Span:
        taken, self.rest = self.rest[:length], self.rest[length:]
        return taken

    def _skip(self, *words: str) -> bool:
        return self.rest.starts(*words) and bool(self._take(len(words)))

    def _through(self, *words: str) -> Span:
        """What stands before the next of the words, which is passed over."""
        taken = self._take(self.rest.find(*words, ";"))
        self._take(1)
        return taken

    def _statement(self) -> Span:
        return self._take(max(1, statement_length(self.rest) if self._is_tsql else self.rest.find(";")))

    def _step(self) -> list[Step]:
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise _TooDeep
        self._skip_labels()
        steps = self._tsql_step() if self._is_tsql else self._standard_step()
        self._depth -= 1
        return steps

    def _skip_labels(self) -> None:
        while True:
            if self.rest.starts("<", "<"):
                self._take(5)
            elif self.rest.word(1) == ":" and self.rest.word(2).upper() == self.rest.word(2) != "=":
                self._take(2)
            else:
                return

    def _opens_block(self) -> bool:
        return self.rest.word() == "BEGIN" and self.rest.word(1) not in _AFTER_BEGIN_OF_TRANSACTION

    def _tsql_step(self) -> list[Step]:
        word = self.rest.word()
        if self._opens_block() or self.rest.starts("BEGIN", ";"):
            opening = self._take(1)
            is_catch = self._skip("CATCH")
            self._skip("TRY")
            if self._skip("ATOMIC", "WITH"):
                self._take(self.rest.past(0))
            steps = self._steps("END")
            steps += self._end(opening, "TRY", "CATCH")
            return [Branch([], [steps, []])] if is_catch else steps
        if word == "WHILE":
            return [Loop(self._statement(), self._step())]
        if word == "IF":
            conditions: list[Span] = []
            alternatives: list[list[Step]] = []
            while True:
                conditions.append(self._statement()[1:])
                alternatives.append(self._step())
                self.rest = self.rest.after(";")
                has_else = self._skip("ELSE")
                if not has_else or self.rest.word() != "IF":
                    return [Branch(conditions, [*alternatives, self._step() if has_else else []])]
        if header := read_header(self.rest, is_tsql=True):
            self.rest = header.body
            return [_routine(header, self._steps())]
        return [self._statement()] if self.rest else []

    def _standard_step(self) -> list[Step]:
        rest, word = self.rest, self.rest.word()
        if rest.word(1) == ":=":
            return [self._statement()]
        if self._opens_block():
            return [self._block([])]
        if word == "DECLARE":
            return self._declare()
        is_expression = rest.past(0) > 1
        if word in ("IF", "CASE") and not is_expression and rest[1:].until(";").has("THEN"):
            return self._branch()
        if word in ("LOOP", "REPEAT") or (word in ("WHILE", "FOR", "FOREACH") and self._has_loop_body()):
            return self._loop()
        if word == "FORALL":
            header_length = rest.find("INSERT", "UPDATE", "DELETE", "MERGE", "EXECUTE", ";")
            return [Loop(self._take(header_length), [self._statement()])]
        if header := read_header(rest, is_tsql=False):
            return self._routine(header)
        statement = self._statement()
        if (body := _anonymous_block(statement, self._rules.family)) is not None:
            return self._quoted_body(body)
        return [statement] if statement else []

    def _has_loop_body(self) -> bool:
        return self.rest.word(self.rest.find("LOOP", "DO", ";")) in ("LOOP", "DO")

    def _end(self, opening: Span, *closing_words: str) -> list[Step]:
        if not self._skip("END"):
            return [Unreadable(f"the {opening.word()} at line {opening.line} has no END")]
        if self.rest.word() in closing_words:
            self._take(1)
        if not self._is_tsql and self.rest.word(1) in (";", "") and self.rest.word() not in (";", "END"):
            self._take(1)  # Its label.
        return []

    def _block(self, steps: list[Step]) -> Block:
        opening = self.rest
        self._skip("BEGIN")
        self.rest = self.rest.after("NOT ATOMIC", "ATOMIC")
        steps += self._steps("END", "EXCEPTION")
        if self._skip("EXCEPTION"):
            handlers: list[list[Step]] = [[]]
            while self._skip("WHEN"):
                self._through("THEN")
                handlers.append(self._steps("WHEN", "END"))
            steps.append(Branch([], handlers))
        return Block(steps + self._end(opening))

    def _declare(self) -> list[Step]:
        family, statement = self._rules.family, self.rest.until(";")
        if statement.word(2) == "HANDLER":
            self._through("FOR")
            while True:
                length = len(self.rest) - len(self.rest.after(*_HANDLED_CONDITIONS))
                self._take(length + (self.rest.word() != "NOT"))
                if not self._skip(","):
                    return [Branch([], [self._step(), []])]
        is_postgres = family in ("postgres", "redshift")
        is_section = family in ("oracle", "snowflake") or (is_postgres and self._depth > 1)
        if family == "generic" and self.rest.source.words[self.rest.start - 1] != "BEGIN":
            ahead = self.rest[1:]
            is_section = ahead.word(ahead.find("BEGIN", "DECLARE", "SET", "END")) == "BEGIN"
        return [self._block(self._declarations())] if is_section else [self._statement()]

    def _declarations(self) -> list[Step]:
        steps: list[Step] = []
        while (rest := self.rest.after(";", "DECLARE")) and rest.word() not in ("BEGIN", "END"):
            self.rest = rest
            if rest.word() in ("PROCEDURE", "FUNCTION") or rest.starts("<", "<"):
                self._skip_labels()
                steps += self._step() if rest.word() != "<" else []
            else:
                steps.append(Declaration(self._statement()))
        self.rest = rest
        return steps

    def _branch(self) -> list[Step]:
        opening = self._take(1)
        is_case = opening.word() == "CASE"
        ends = ("WHEN", "ELSE", "END") if is_case else _BRANCH_ENDS
        conditions = [self._through("WHEN")] if is_case else []
        alternatives: list[list[Step]] = []
        while not alternatives or any(self._skip(word) for word in ends[:-2]):
            conditions.append(self._through("THEN"))
            alternatives.append(self._steps(*ends))
        alternatives.append(self._steps("END") if self._skip("ELSE") else [])
        return [Branch(conditions, alternatives), *self._end(opening, "IF", "CASE")]

    def _loop(self) -> list[Step]:
        opening = self.rest
        header = self._take(1)[:0] if opening.word() in ("LOOP", "REPEAT") else self._through("LOOP", "DO")
        steps = self._steps("END", "UNTIL")
        if self.rest.word() == "UNTIL":
            header = self._take(self.rest.find("END", ";"))
        return [Loop(header, steps), *self._end(opening, "LOOP", "WHILE", "FOR", "REPEAT")]

    def _routine(self, header: Header) -> list[Step]:
        self.rest = header.body
        word = self.rest.word()
        if word in (";", ""):
            return []  # Only announced, or implemented elsewhere.
        if word == STRING or header.language not in _SQL_LANGUAGES:
            self._statement()
            if header.language in _SQL_LANGUAGES:
                return [_routine(header, self._quoted_body(header.body))]
            reason = f"the {header.language.lower()} code at line {header.name.line} is not traced"
            return [_routine(header, [Unreadable(reason)] if header.may_run_sql else [])]
        if header.kind == "MACRO" and word == "(" and self._rules.family == "teradata":
            return [_routine(header, self._macro_body())]
        is_plsql = header.has_declarations and self._rules.family in ("oracle", "generic")
        is_statement = self.rest.is_query or word in ("RETURN", "INSERT", "UPDATE", "DELETE", "MERGE")
        if word == "DECLARE" or (is_plsql and not is_statement):
            return [_routine(header, [self._block(self._declarations())])]
        return [_routine(header, self._step())]

    def _macro_body(self) -> list[Step]:
        self._take(1)
        steps = self._steps(")")
        self._take(1)
        return steps

    def _quoted_body(self, literal: Span) -> list[Step]:
        body, unread = _inside_string(literal, self._rules)
        while body.word() == "#":  # PL/pgSQL's `#variable_conflict use_column` and its kin.
            body = body[3:]
        return _Reader(body, self._rules, self._depth).read_into([], ()) + unread


def _routine(header: Header, steps: Collection[Step]) -> Routine:
    return Routine(header.kind, header.name, header.parameters, header.options, list(steps))


def _anonymous_block(statement: Span, family: str) -> Span | None:
    """The literal in PostgreSQL's `DO $$…$$`, or in Snowflake's `EXECUTE IMMEDIATE $$…$$` around a block."""
    literal = statement[statement.find(STRING) :]
    if statement.word() == "DO" and literal:
        language = statement.cut("LANGUAGE")[1][:1].text.strip("'").upper()
        return literal if language in _SQL_LANGUAGES else None
    if family == "snowflake" and statement.words == ["EXECUTE", "IMMEDIATE", STRING]:
        words = literal.token(0).text.upper().replace(";", " ").split()
        return literal if "BEGIN" in words and "END" in words else None
    return None


def _looks_like_tsql(span: Span) -> bool:
    words = span.words
    return any(
        words[at - 1] in ("DECLARE", "NOCOUNT") for at, word in enumerate(words) if word in ("@", "ON")
    )
