"""Walking a script's steps. Every path is taken, and a variable then holds what any of them left in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from metadata_assets.lineage.dialects import Rules
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.parsing import guarded
from metadata_assets.lineage.relations import CONSTANT, Value
from metadata_assets.lineage.results import Lineage
from metadata_assets.lineage.script_tables import ScriptTables
from metadata_assets.lineage.scripts import cursors
from metadata_assets.lineage.scripts.alters import sp_rename
from metadata_assets.lineage.scripts.assignments import lose_track, store
from metadata_assets.lineage.scripts.blocks import read_script
from metadata_assets.lineage.scripts.calls import Call, dotted, match_arguments, read_call, read_parameter
from metadata_assets.lineage.scripts.declarations import declare
from metadata_assets.lineage.scripts.dispatch import check_is_alone, trace_statement
from metadata_assets.lineage.scripts.object_names import take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.routines import Routines, entered, pass_tables
from metadata_assets.lineage.scripts.selects import keep_returned
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.steps import Block, Branch, Declaration, Loop, Routine, Step, Unreadable
from metadata_assets.lineage.scripts.variables import Values, merged, untraced

MOST_LOOP_PASSES = 12
MOST_CALL_DEPTH = 12


def trace_script(files: Sequence[tuple[str, str]], rules: Rules, tables: ScriptTables) -> Lineage:
    scripts = [(file, read_script(sql, rules)) for file, sql in files]
    session = Session(rules, tables)
    runner = _Runner(session, Routines(scripts))
    for session.file, steps in scripts:
        runner.run(steps)
    session.lineage.drop_repeats()
    return session.lineage


class _Runner:
    def __init__(self, session: Session, routines: Routines) -> None:
        self._session = session
        self._variables = session.variables
        self._routines = routines
        self._running: list[Routine] = []
        self._carried: dict[Loop, Values] | None = None
        """What each loop's last pass left for its next, while an outermost loop is being read."""
        self._is_settled = True
        self._rereading = 0

    def run(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Span():
                    self._attempt(self._statement, step)
                case Declaration():
                    self._attempt(declare, step.span)
                case Unreadable():
                    self._unreadable(step)
                case Block():
                    with self._declarations():
                        self.run(step.steps)
                case Branch():
                    self._branch(step)
                case Loop():
                    self._loop(step)
                case Routine() if not self._routines.is_run_by_trigger(step):
                    self._routine(step, {})

    def _attempt(self, trace: Callable[[Session, Span], None], span: Span) -> None:
        session = self._session
        session.start_statement()
        session.reread_tokens += len(span) if self._rereading else 0
        try:
            guarded(trace, session, span)
        except NotTraced as problem:
            session.gap(session.target or session.owner, str(problem))
            for key in session.being_assigned:
                self._variables.values[key] = untraced(f"the statement at line {span.line}")

    def _unreadable(self, step: Unreadable) -> None:
        session, span = self._session, step.span
        table = session.owner
        if span and (
            name := span.until("(", "AS", "SELECT").cut("TABLE", "VIEW", "INTO")[1].after("IF NOT EXISTS")
        ):
            with suppress(NotTraced):
                table = session.tables.find(take_name(name, session.rules)[0]).name
        session.gap(table, step.reason)

    def _statement(self, session: Session, statement: Span) -> None:
        call = read_call(statement, session.rules.family, is_procedural=session.is_procedural)
        is_own_call = (
            call and statement.word() not in ("EXEC", "EXECUTE", "CALL") and self._routines.find(call.name)
        )
        if not is_own_call and trace_statement(session, statement):
            return
        if call:
            self._call(call, statement)
        elif (
            self._running
            and self._running[-1].kind in ("FUNCTION", "MACRO")
            and len(self._running[-1].steps) == 1
        ):
            reading = Reading(session, statement)  # The body is one expression.
            keep_returned(session, reading.value(statement))
            reading.note_references()
        else:
            first = statement.token(0)
            raise NotTraced(
                f'line {first.line} is not a SQL statement that is known: it starts with "{first.text}"'
            )

    @contextmanager
    def _declarations(self) -> Iterator[None]:
        session, variables = self._session, self._variables
        count, before, was_procedural = len(variables.declared), dict(variables.values), session.is_procedural
        session.is_procedural = True
        yield
        session.is_procedural = was_procedural
        variables.forget_since(count, before)

    def _branch(self, branch: Branch) -> None:
        session, variables = self._session, self._variables
        for condition in branch.conditions:
            self._attempt(cursors.note_condition, condition)
        before, outcomes, was_conditional = variables.values, [], session.is_conditional
        session.is_conditional = True
        for alternative in branch.alternatives:
            variables.values = dict(before)
            self.run(alternative)
            outcomes.append(variables.values)
        session.is_conditional = was_conditional
        variables.values = merged(outcomes)

    def _loop(self, loop: Loop) -> None:
        """Only an outermost loop is repeated, with the loops inside it, so that nesting does not multiply."""
        if self._carried is not None:
            self._pass(loop, self._carried)
            return
        session = self._session
        carried = self._carried = {}
        earlier, made, values = session.lineage, session.tables.made, self._variables.values
        for count in range(MOST_LOOP_PASSES):
            session.lineage = Lineage(tables=dict(earlier.tables))
            session.tables.made, self._variables.values = dict(made), dict(values)
            self._is_settled = True
            self._rereading += bool(count)
            self._pass(loop, carried)
            self._rereading -= bool(count)
            if self._is_settled or not session.may_reread:
                break
        earlier.extend(session.lineage)
        session.lineage, self._carried = earlier, None
        if not self._is_settled:
            session.gap(
                session.owner, f"the variables of the loop at line {loop.header.line} are not fully traced"
            )

    def _pass(self, loop: Loop, carried: dict[Loop, Values]) -> None:
        variables = self._variables
        start = merged([variables.values, carried.get(loop, {})])
        variables.values = dict(start)
        with self._declarations():
            if loop.header:
                self._attempt(cursors.enter_loop, loop.header)
            self.run(loop.steps)
        variables.values = carried[loop] = merged([start, variables.values])
        if any(value.inputs != start.get(key, CONSTANT).inputs for key, value in variables.values.items()):
            self._is_settled = False

    def _routine(self, routine: Routine, arguments: Mapping[str, Value]) -> Values:
        """Reads the body with these values for its parameters, and returns the variables at its end."""
        session = self._session
        self._running.append(routine)
        ended: Values = {}
        file, session.file = session.file, self._routines.files[routine]
        with entered(session, routine, self._routines.names[routine], arguments, ended, self._attempt):
            # Its own block's variables must last until it has returned its cursors.
            for step in routine.steps:
                self.run(step.steps if isinstance(step, Block) else [step])
        session.file = file
        self._running.pop()
        return ended

    def _call(self, call: Call, statement: Span) -> None:
        session = self._session
        if call.name.rpartition(".")[2] == "sp_rename":
            sp_rename(session, call.arguments)
        elif routines := self._routines.find(call.name):
            for routine in routines:
                self._follow(routine, call, statement)
        elif call.is_harmless:
            check_is_alone(statement)
        else:
            what = f'the procedure "{call.name}" called' if call.name else "the dynamic SQL"
            lose_track(session, call.into, f"{what} at line {statement.line}")
            missing = ": its definition was not given" if call.name else ""
            raise NotTraced(f"{what} at line {statement.line} is not traced{missing}")

    def _follow(self, routine: Routine, call: Call, statement: Span) -> None:
        """A routine was traced where it was defined. It is read again only if table data goes in or out."""
        session, reading = self._session, Reading(self._session, statement)
        parameters = [read_parameter(entry) for entry in routine.parameters]
        given = match_arguments(parameters, call.arguments)
        values = {key: reading.value(argument) for key, argument in given.items()}
        reading.note_references()
        pass_tables(session, parameters, given)
        outputs = [entry.key for entry in parameters if entry.is_output and entry.key in given]
        if not (
            outputs
            or any(value.inputs for value in values.values())
            or self._routines.is_run_by_trigger(routine)
        ):
            return
        if routine in self._running or len(self._running) > MOST_CALL_DEPTH or not session.may_reread:
            lose_track(session, [given[key] for key in outputs], f"the call at line {statement.line}")
            raise NotTraced(
                f"the values passed to {dotted(routine.name)} at line {statement.line} are not followed"
            )
        self._rereading += 1
        try:
            ended = self._routine(routine, values)
        finally:
            self._rereading -= 1
        for key in outputs:
            store(session, given[key], ended.get(key, CONSTANT))
