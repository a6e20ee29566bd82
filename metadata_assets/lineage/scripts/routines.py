"""What a routine's body can see: its parameters, a trigger's rows, and where its own rows go."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from metadata_assets.lineage.relations import CONSTANT, Name, Value, record
from metadata_assets.lineage.script_tables import RESULT
from metadata_assets.lineage.scripts import cursors
from metadata_assets.lineage.scripts.calls import Parameter, dotted, read_parameter
from metadata_assets.lineage.scripts.column_definitions import read_definitions
from metadata_assets.lineage.scripts.declarations import declare_table_variable, record_fields
from metadata_assets.lineage.scripts.object_names import name_length, name_parts, take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.selects import output_variables, return_rows
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.steps import Block, Branch, Loop, Routine, Step
from metadata_assets.lineage.scripts.variables import Values, merged, untraced, variable_key
from metadata_assets.lineage.scripts.writes import Writes

Attempt = Callable[[Callable[[Session, Span], None], Span], None]


class Routines:
    """Every routine of the script, since a call may come before the definition."""

    def __init__(self, scripts: Sequence[tuple[str, Sequence[Step]]]) -> None:
        self.files: dict[Routine, str] = {}
        self.names: dict[Routine, str] = {}
        self._by_last_part: dict[str, list[tuple[list[str], Routine]]] = {}
        self._run_by_triggers: set[str] = set()
        waiting: list[tuple[str, str, Step]] = [(file, "", step) for file, steps in scripts for step in steps]
        while waiting:
            file, package, step = waiting.pop()
            if isinstance(step, Routine):
                self._add(file, package, step)
                package = f"{self.names[step]}."
            if isinstance(step, Branch):
                waiting += [(file, package, inner) for steps in step.alternatives for inner in steps]
            elif isinstance(step, Routine | Block | Loop):
                waiting += [(file, package, inner) for inner in step.steps]

    def _add(self, file: str, package: str, routine: Routine) -> None:
        self.files[routine] = file
        self.names[routine] = package + dotted(routine.name)
        parts = self.names[routine].lower().split(".")
        if routine.kind not in ("TRIGGER", "PACKAGE"):
            self._by_last_part.setdefault(parts[-1], []).append((parts, routine))
        for step in routine.steps if routine.kind == "TRIGGER" else ():
            if isinstance(step, Span) and step.word() == "EXECUTE":
                self._run_by_triggers.add(dotted(step[2:].until("(")).lower().rpartition(".")[2])

    def find(self, name: str) -> list[Routine]:
        written = name.split(".")[::-1]
        return [
            routine
            for parts, routine in self._by_last_part.get(written[0], ())
            if all(a == b or not a for a, b in zip(written, reversed(parts), strict=False))
        ]

    def is_run_by_trigger(self, routine: Routine) -> bool:
        """A PostgreSQL trigger function learns its table only from the trigger."""
        name = dotted(routine.name).lower().rpartition(".")[2]
        return routine.kind == "FUNCTION" and name in self._run_by_triggers


@contextmanager
def entered(
    session: Session,
    routine: Routine,
    name: str,
    arguments: Mapping[str, Value],
    ended: Values,
    attempt: Attempt,
) -> Iterator[None]:
    """Inside the routine. Afterwards `ended` holds its variables as they were at its end."""
    variables, tables = session.variables, session.tables
    outer = (
        session.routine,
        session.result,
        session.result_columns,
        session.trigger_table,
        session.is_procedural,
    )
    defaults = tables.default_schema, tables.later_schemas, tables.transition_tables
    count, before, unfetched = len(variables.declared), dict(variables.values), variables.unfetched
    variables.unfetched = {}
    session.routine, session.is_procedural = name, True
    session.result, session.result_columns = RESULT, []
    attempt(lambda session, _: _declare_header(session, routine, arguments), routine.name)
    yield
    attempt(lambda session, _: _return_rows(session, routine), routine.name)
    ended.update(variables.values)
    if routine.kind != "PACKAGE":
        variables.forget_since(count, before)
    if routine.kind == "FUNCTION" and not routine.parameters and session.rules.family == "oracle":
        key = name.rpartition(".")[2].lower()  # It is called without brackets, and so looks like a variable.
        variables.declare(key, variables.returned.get(key, CONSTANT))
    # Whether and when it runs is not known, so the variables around it may or may not have changed.
    variables.values, variables.unfetched = merged([before, variables.values]), unfetched
    session.routine, session.result, session.result_columns, session.trigger_table, session.is_procedural = (
        outer
    )
    tables.default_schema, tables.later_schemas, tables.transition_tables = defaults


def _declare_header(session: Session, routine: Routine, arguments: Mapping[str, Value]) -> None:
    variables = session.variables
    for position, entry in enumerate(routine.parameters, 1):
        key, kind, _ = read_parameter(entry)
        fields = record_fields(session, kind)
        variables.declare(key, arguments.get(key, CONSTANT), fields)
        if session.rules.family in ("postgres", "redshift"):
            variables.declare(f"${position}", variables.values[key])
        if key.startswith("@") and fields:
            declare_table_variable(session, entry[:2], kind)
    returns = routine.options.cut("RETURNS", "RETURN")[1]
    if routine.kind == "TRIGGER":
        _declare_trigger_rows(session, routine.options)
    elif returns.word() == "TRIGGER" and not session.trigger_table:
        for key in ("new", "old"):
            variables.declare(key, untraced(f"the table whose trigger runs {session.routine}"))
    elif routine.kind == "FUNCTION" or (routine.kind == "MACRO" and session.rules.family != "teradata"):
        _declare_result(session, routine, returns)
        outputs = [Name(entry.key) for entry in map(read_parameter, routine.parameters) if entry.is_output]
        if outputs and session.rules.family == "postgres":
            session.result_columns = outputs


def _declare_result(session: Session, routine: Routine, returns: Span) -> None:
    source, start = routine.name.source, routine.name.start
    is_announced = "TABLE" in source.words[max(0, start - 2) : start]  # BigQuery's `CREATE TABLE FUNCTION`.
    is_table = is_announced or returns.has("TABLE", "SETOF", "PIPELINED", "SYS_REFCURSOR", "REFCURSOR")
    is_table = is_table or any(isinstance(step, Span) and step.word() == "TABLE" for step in routine.steps)
    session.result = (
        session.tables.find_new(name_parts(routine.name, session.rules)).name if is_table else None
    )
    if returns.word() == "@":
        declare_table_variable(session, returns[:2], returns[2:])
    elif returns.starts("TABLE", "("):
        session.result_columns = [entry.name for entry in read_definitions(returns.inside(1), session.rules)]


def _declare_trigger_rows(session: Session, options: Span) -> None:
    name = options.cut("ON")[1]
    if name.word() in ("DATABASE", "SCHEMA", "ALL") or not name_length(name):
        return
    session.trigger_table = take_name(name, session.rules)[0]
    table = session.tables.find(session.trigger_table)
    renamed = [options.token(at + 1).text.lower() for at, word in options.top_level() if word == "AS"]
    if session.rules.family == "tsql" or options.has("REFERENCING"):
        session.tables.transition_tables = dict.fromkeys(("inserted", "deleted", *renamed), table)
    for key in ("new", "old", *renamed):
        session.variables.declare(key, record(table.relation) if table.relation else CONSTANT)


def _return_rows(session: Session, routine: Routine) -> None:
    cursors.return_unfetched(session)
    if session.result is None and session.result_columns:
        return_rows(Reading(session, routine.name), output_variables(session))
    returns = routine.options.cut("RETURNS")[1]
    if returns.word() == "@":
        reading = Reading(session, returns)
        return_rows(reading, reading.query("SELECT", "*", "FROM", returns[:2]))


def pass_tables(session: Session, parameters: Sequence[Parameter], given: Mapping[str, Span]) -> None:
    """A T-SQL table variable that is passed on fills the callee's parameter."""
    for key, kind, _ in parameters:
        if key in given and kind.has("READONLY") and variable_key(given[key])[0] != key:
            reading = Reading(session, given[key])
            source = session.tables.find(take_name(given[key], session.rules)[0])
            target = reading.context.read(session.tables.find([Name(key, key)]))
            writes = Writes(reading)
            writes.touch(target)
            writes.by_name(target, reading.context.read(source))
            writes.finish()
