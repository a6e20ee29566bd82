"""Statements that change what a name means: ALTER, RENAME, DROP, USE and the search path."""

from collections.abc import Sequence

from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.relations import Column, Name, Relation
from metadata_assets.lineage.schema import Table
from metadata_assets.lineage.scripts.changes import Change
from metadata_assets.lineage.scripts.column_definitions import is_constraint, read_definition
from metadata_assets.lineage.scripts.creates import compute_columns, copy_table, create
from metadata_assets.lineage.scripts.object_names import column_name, names_in, take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import STRING, Span
from metadata_assets.lineage.scripts.updates import delete_rows, update_rows
from metadata_assets.lineage.scripts.writes import Writes, fill_new_table

_KIND_WORDS = ("MATERIALIZED", "EXTERNAL", "DYNAMIC", "ICEBERG", "FOREIGN", "TEMPORARY", "SNAPSHOT")
_VERBS = ("ADD", "DROP", "RENAME", "CHANGE", "MODIFY", "ALTER", "SET", "UNSET", "ENABLE", "DISABLE", "OWNER")
_NOT_COLUMNS = (
    *(
        "PARTITION",
        "SUBPARTITION",
        "PRIMARY",
        "FOREIGN",
        "ROW ACCESS",
        "SEARCH OPTIMIZATION",
        "CLUSTERING KEY",
    ),
    *("DEFAULT", "STATISTICS", "SYSTEM VERSIONING", "FEATURE", "ALL", "UNUSED", "DATA METRIC", "RANGE"),
)
# Elsewhere a bare new name is in the session's schema, as any other bare name is.
_RENAME_WITHIN_SCHEMA = (
    "postgres",
    "redshift",
    "duckdb",
    "oracle",
    "bigquery",
    "tsql",
    "spark",
    "sqlite",
    "generic",
)


def alter(session: Session, statement: Span) -> None:
    body = statement[1:].after(*_KIND_WORDS)
    if body.word() == "SESSION" and (schema := body.cut("CURRENT_SCHEMA")[1]):
        session.tables.default_schema = schema.token(1).text
    if body.word() in ("SCHEMA", "DATABASE") and body.has("SWAP", "RENAME", "TRANSFER"):
        raise NotTraced(f"the tables that the ALTER {body.word()} at line {body.line} moves are not traced")
    if body.word() not in ("TABLE", "VIEW"):
        return
    if body.word() == "VIEW" and body.has("AS"):
        create(session, statement)
        return
    parts, actions = take_name(body[1:].after("IF EXISTS", "ONLY"), session.rules)
    actions = actions[3:] if actions.starts("ON", "CLUSTER") else actions.after("WITH CHECK", "WITH NOCHECK")
    table = session.tables.find(parts)
    session.target = table.name
    if actions.word() in ("UPDATE", "DELETE"):  # ClickHouse's mutations.
        change, head = (
            Change(Reading(session, statement), actions),
            body[1 : len(body) - len(actions)].until("ON"),
        )
        if actions.word() == "UPDATE":
            update_rows(change, head, head[:0], change.body.until("WHERE", "IN PARTITION"), change.body)
        else:
            delete_rows(change, head, head[:0], change.body)
    elif actions.starts("MODIFY", "QUERY"):
        reading = Reading(session, statement)
        fill_new_table(reading, table, reading.query(actions[2:]))
    elif not _move_rows(session, parts, actions):
        verb = ""
        for action in actions.split():
            # `ADD a int, b int` does not repeat its verb.
            verb, action = (action.word(), action[1:]) if action.word() in _VERBS else (verb, action)
            _alter_columns(session, parts, verb, action)


def _move_rows(session: Session, parts: Sequence[Name], action: Span) -> bool:
    """Traces the action if it moves rows between two tables."""
    tables, rules, verb = session.tables, session.rules, action.word()
    if action.starts("SET", "SCHEMA"):
        rename_table(session, action, parts, [*parts[:-2], *take_name(action[2:], rules)[0], parts[-1]])
        return True
    if action.starts("SWAP", "WITH"):
        swap(session, action, parts, take_name(action[2:], rules)[0])
        return True
    other = action.cut("TO" if verb in ("SWITCH", "MOVE") else "FROM" if verb != "EXCHANGE" else "WITH")[1]
    is_move = verb in ("SWITCH", "APPEND", "EXCHANGE") or (verb == "MOVE" and other.word() == "TABLE")
    if not other or not (is_move or (verb in ("ATTACH", "REPLACE") and rules.family == "clickhouse")):
        return False
    pair = [tables.find(parts), tables.find(take_name(other.after("TABLE"), rules)[0])]
    directions = [pair] if verb in ("SWITCH", "MOVE") else [pair[::-1]]
    for source, target in [*directions, *([pair] if verb == "EXCHANGE" and rules.family != "hive" else [])]:
        reading = Reading(session, action)
        writes, stored = Writes(reading), reading.context.read(target)
        writes.touch(stored)
        writes.by_name(stored, reading.context.read(source), skips_others=True)
        writes.finish()
    return True


def _alter_columns(session: Session, parts: Sequence[Name], verb: str, action: Span) -> None:
    rules = session.rules
    is_column = action.word() in ("COLUMN", "COLUMNS")
    action = action.after("COLUMN", "COLUMNS", "IF NOT EXISTS", "IF EXISTS")
    is_other = (
        is_constraint(action)
        or action.after(*_NOT_COLUMNS) != action
        or action.word() in ("INDEX", "KEY", "PROJECTION")
    )
    if action.starts("REPLACE", "COLUMNS"):
        table = session.tables.find(parts)
        layout = session.tables.layout(table)
        kept = list(layout.columns.items())[len(layout.columns) - layout.partition_count :]
        listed = [read_definition(entry, rules) for entry in action.inside(2).split()]
        columns = {entry.name.text: entry.declared_type for entry in listed} | dict(kept)
        session.tables.define(table.name, layout._replace(columns=columns))
    elif not action or (is_other and not is_column):
        return
    elif verb == "RENAME" and action.word(1) == "TO" and action.word() != "TO":
        rename_column(session, action, parts, column_name(action, rules), column_name(action[2:], rules))
    elif verb == "RENAME" and not is_column:
        rename_table(session, action, parts, take_name(action.after("TO", "AS"), rules)[0])
    elif verb == "CHANGE":
        rename_column(session, action, parts, column_name(action, rules), column_name(action[1:], rules))
        _place_column(session, parts, action[1:], is_new=False)
    elif verb in ("ADD", "DROP", "MODIFY", "ALTER"):
        for entry in action.inside().split() if action.word() == "(" else [action]:
            if verb == "DROP" and entry.word(1) != ".":
                _drop_column(session, parts, column_name(entry, rules))
            elif entry.word(1) != "." and not (action.word() == "(" and is_constraint(entry)):
                _place_column(session, parts, entry, is_new=verb == "ADD")


def _place_column(session: Session, parts: Sequence[Name], entry: Span, *, is_new: bool) -> None:
    table, definition = session.tables.find(parts), read_definition(entry, session.rules)
    layout = session.tables.layout(table)
    columns = list(layout.columns.items())
    old = next((pair for pair in columns if definition.name.matches(Name(pair[0]))), None)
    is_first, after = entry[1:].has("FIRST"), entry[1:].cut("AFTER")[1]
    if not (is_first or after if old else is_new):
        return
    if old:
        columns.remove(old)
    names = [name.lower() for name, _ in columns]
    at = 0 if is_first else len(columns) - layout.partition_count
    if after and after.token(0).text.lower() in names:
        at = names.index(after.token(0).text.lower()) + 1
    columns.insert(at, old or (definition.name.text, definition.declared_type))
    generated = layout.generated | ({definition.name.text.lower()} if definition.is_generated else set())
    _redefine(session, table, dict(columns), generated)
    compute_columns(session, table.name, [definition])


def _drop_column(session: Session, parts: Sequence[Name], name: Name) -> None:
    table = session.tables.find(parts)
    layout = session.tables.layout(table)
    kept = {column: kind for column, kind in layout.columns.items() if not name.matches(Name(column))}
    _redefine(session, table, kept, layout.generated)


def _redefine(session: Session, table: Table, columns: dict[str, str], generated: frozenset[str]) -> None:
    layout = session.tables.layout(table)._replace(columns=columns, generated=generated)
    session.tables.define(table.name, layout)
    if table.name in session.lineage.tables and layout.is_complete:
        session.lineage.tables[table.name] = list(columns)


def rename_column(session: Session, statement: Span, parts: Sequence[Name], old: Name, new: Name) -> None:
    if old.matches(new):
        return
    table, reading = session.tables.find(parts), Reading(session, statement)
    column = Writes(reading).column(reading.context.read(table), old)
    layout = session.tables.layout(table)
    columns = {new.text if old.matches(Name(name)) else name: kind for name, kind in layout.columns.items()}
    traced = reading.report(table.name, Relation([Column(new, column.value)] if column else []))
    session.add_to_columns(table.name, traced)
    generated = frozenset(new.text.lower() if name == old.text.lower() else name for name in layout.generated)
    _redefine(session, table, columns, generated)


def rename_table(session: Session, statement: Span, old: Sequence[Name], new: Sequence[Name]) -> None:
    source = session.tables.find(old)
    if len(new) == 1 and session.rules.family in _RENAME_WITHIN_SCHEMA:
        new = [*(Name(part) for part in source.name.split(".")[:-1]), *new]
    target = session.tables.find_new(new)
    session.target = target.name
    if target.name != source.name:
        copy_table(Reading(session, statement), source, target)
        session.tables.drop(source.name)


def swap(session: Session, statement: Span, first: Sequence[Name], second: Sequence[Name]) -> None:
    one, other = session.tables.find(first), session.tables.find(second)
    layouts = session.tables.layout(one), session.tables.layout(other)
    copy_table(Reading(session, statement), other, one)
    copy_table(Reading(session, statement), one, other)
    session.tables.define(one.name, layouts[1])
    session.tables.define(other.name, layouts[0])


def rename(session: Session, statement: Span) -> None:
    """`RENAME TABLE a TO b, c TO d`, and ClickHouse's `EXCHANGE TABLES a AND b`."""
    body = statement[1:].after("TABLES", "TABLE", "VIEW", "OBJECT", ":", "::")
    if body.word() == "USER":
        return
    for pair in body.split():
        old, rest = take_name(pair, session.rules)
        if rest.word() not in ("TO", "AS", "AND"):
            raise NotTraced(f"this {statement.word()} statement, at line {statement.line}, is not traced")
        (swap if rest.word() == "AND" else rename_table)(
            session, pair, old, take_name(rest[1:], session.rules)[0]
        )


def sp_rename(session: Session, arguments: Span) -> None:
    literals = [entry[-1:] for entry in arguments.split()]
    if len(literals) < 2 or any(e.word(len(e) - 2) == "@" for e in arguments.split()):
        raise NotTraced(f"sp_rename, at line {arguments.line}, is given names as the statement runs")
    old, new = (names_in(literal.token(0).text, session.rules) for literal in literals[:2])
    kind = literals[2].token(0).text.upper() if len(literals) > 2 else ""
    owner = session.tables.find(old[:-1]).relation if len(old) > 1 else None
    if kind == "COLUMN" or (not kind and owner and owner.find(old[-1])):
        rename_column(session, arguments, old[:-1], old[-1], new[-1])
    elif kind in ("", "OBJECT"):
        rename_table(session, arguments, old, new[-1:])


def drop(session: Session, statement: Span) -> None:
    body = statement[1:].after(*_KIND_WORDS)
    if body.word() in ("TABLE", "VIEW") and not session.is_conditional:
        for entry in body[1:].after("IF EXISTS").split():
            if entry.word(1) != "(":
                session.tables.drop(session.tables.find_new(take_name(entry, session.rules)[0]).name)


def use(session: Session, statement: Span) -> None:
    body, tables = statement[1:], session.tables
    kind = body.word() if len(body) > 1 and body.word(1) != "." else ""
    if kind in ("ROLE", "WAREHOUSE", "SECONDARY"):
        return
    names = [
        part.text
        for part in take_name(
            body[bool(kind in ("SCHEMA", "DATABASE", "CATALOG", "NAMESPACE")) :], session.rules
        )[0]
    ]
    if len(names) > 1:
        tables.database, tables.default_schema = names[-2:]
    elif kind == "CATALOG" or (kind != "SCHEMA" and session.rules.family in ("snowflake", "tsql")):
        tables.database = names[0]
    else:
        tables.default_schema = names[0]


def set_search_path(session: Session, value: Span) -> None:
    written = [
        name
        for entry in value.split()
        for name in (entry.token(0).text if entry.word() == STRING or len(entry) == 1 else entry.text).split(
            ","
        )
    ]
    names = [name.strip(' "') for name in written]
    schemas = [
        name for name in names if name.lower() not in ("", "$user", "pg_catalog", "pg_temp", "default")
    ]
    session.tables.default_schema = schemas[0] if schemas else None
    session.tables.later_schemas = schemas[1:]
