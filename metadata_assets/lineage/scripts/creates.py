"""CREATE TABLE and CREATE VIEW. Engines surround these with endless options, and none affects lineage."""

from collections.abc import Sequence

from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.positions import renamed
from metadata_assets.lineage.relations import CONSTANT, Column, Name, Relation, without
from metadata_assets.lineage.schema import Table
from metadata_assets.lineage.scope import Source
from metadata_assets.lineage.script_tables import Layout
from metadata_assets.lineage.scripts.column_definitions import Definition, declared_layout, read_definitions
from metadata_assets.lineage.scripts.declarations import declare_type
from metadata_assets.lineage.scripts.object_names import name_length, take_name
from metadata_assets.lineage.scripts.reading import Reading
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import STRING, Span
from metadata_assets.lineage.scripts.writes import Writes, fill_new_table

_KINDS = ("TABLE", "VIEW", "SYNONYM", "STREAM", "TYPE")
_TRAILERS = (
    *("WITH DATA", "WITH NO", "WITH CHECK", "WITH READ", "WITH LOCAL", "WITH CASCADED"),
    *("ON COMMIT PRESERVE", "ON COMMIT DELETE", "ON COMMIT DROP", "DISTRIBUTED BY", "DISTRIBUTED RANDOMLY"),
    *("PRIMARY INDEX", "UNIQUE PRIMARY", "NO PRIMARY", "DISTRIBUTED REPLICATED", f"COMMENT {STRING}"),
)
_DECLARED_COLUMNS_MATCH_BY_NAME = {("mysql", "TABLE"), ("clickhouse", "TABLE"), ("clickhouse", "VIEW")}


def create(session: Session, statement: Span) -> None:
    opening = statement[:16].until(
        "AS", "ON", "FOR", "FROM", "TO", "INDEX", "POLICY", "PUBLICATION", "FORMAT"
    )
    at = 0 if statement.word() == "CT" else opening.find(*_KINDS)
    kind = "TABLE" if statement.word() == "CT" else opening.word(at)
    rest = statement[at + 1 :]
    if kind == "TYPE":
        declare_type(session, rest[: name_length(rest)], rest.cut("AS", "IS")[1])
    elif kind and not rest.starts("LOG", "ON"):
        parts, body = take_name(rest.after("IF NOT EXISTS"), session.rules)
        table = session.tables.find_new(parts)
        before = session.tables.layout(table)
        session.target = table.name
        try:
            _create(
                Reading(session, statement), kind, table, parts, body, is_recursive=opening.has("RECURSIVE")
            )
        except NotTraced:
            session.tables.define(table.name, Layout({}, is_complete=False))
            raise
        if rest.starts("IF", "NOT") and before.is_complete:
            session.tables.define(table.name, before)
            session.lineage.tables[table.name] = list(before.columns)
    elif _may_move_data(statement):
        what = statement[1:].after("OR REPLACE", "TRANSIENT").word()
        raise NotTraced(f"CREATE {what}, at line {statement.line}, is not traced")


def _may_move_data(statement: Span) -> bool:
    reads = statement.holds_query and not statement.has("POLICY", "PIPE")
    return reads or statement.has("CLONE") or statement[:4].has("RULE", "DICTIONARY")


def _create(
    reading: Reading, kind: str, table: Table, parts: Sequence[Name], body: Span, *, is_recursive: bool
) -> None:
    rules = reading.rules
    at = _query_position(body)
    options, query = body[:at], body[at:]
    if query:  # Its own first words may look like a trailer: `WITH data AS …`.
        query = query[: query.past(0) + query[query.past(0) :].find(*_TRAILERS)]
    if query.word() == "(" and query[query.past(0) :].word() in ("WITH", "INDEX", "UNIQUE", "PARTITION BY"):
        query = query[: query.past(0)]
    listed = _column_definitions(options)
    definitions = read_definitions(listed, rules)
    partitions = _partition_columns(options, definitions, reading)
    if not query:
        _create_without_query(reading, kind, table, options, [*definitions, *partitions], len(partitions))
        return
    if is_recursive:
        name = parts[-1].text
        relation = reading.query(
            "WITH", "RECURSIVE", name, options, "(", query, ")", "SELECT", "*", "FROM", name
        )
    else:
        relation = reading.query(query)
    names = [entry.name for entry in definitions]
    if rules.family == "clickhouse" and kind == "VIEW" and (into := options.cut("TO")[1]):
        _feed(reading, take_name(into, rules)[0], relation)
        return
    if (
        any(entry.declared_type for entry in definitions)
        and (rules.family, kind) in _DECLARED_COLUMNS_MATCH_BY_NAME
    ):
        # The declared columns take the values of their namesakes in the query.
        declared = [relation.find(name) or Column(name, CONSTANT) for name in names]
        relation = Relation([*declared, *without(relation.items, names)], relation.rows)
    else:
        relation = renamed(relation, names, reading.context)
    fill_new_table(reading, table, relation)


def _feed(reading: Reading, parts: Sequence[Name], relation: Relation) -> None:
    """A ClickHouse materialised view writes into another table, by name."""
    stored = reading.session.tables.find(parts)
    if stored.relation is None or stored.relation.unknown:
        fill_new_table(reading, stored, relation)
        return
    writes = Writes(reading)
    writes.touch(stored.relation)
    writes.by_name(stored.relation, relation, skips_others=True)
    writes.finish()


def _query_position(body: Span) -> int:
    for at, word in body.top_level():
        if (
            word == "AS"
            and body.word(at - 1) != "STORED"
            and (body[at + 1 :].is_query or body.word(at + 1) == "LOCKING")
        ):
            return at + 1 + len(body[at + 1 :]) - len(without_locks(body[at + 1 :]))
        if word == "SELECT" or (word == "WITH" and body[at:].starts_ctes):
            return at
        if word == "(" and body[at:].is_query and body[at:].holds_query:
            return at
    return len(body)


def without_locks(statement: Span) -> Span:
    """Teradata puts `LOCKING ROW FOR ACCESS` before a statement."""
    while statement.word() in ("LOCKING", "LOCK") and (rest := statement.cut("FOR", "IN")[1]):
        statement = rest[1:].after("MODE", "NOWAIT", "OVERRIDE")
    return statement


def _column_definitions(options: Span) -> Span:
    """The first brackets, unless they belong to an option."""
    rest = options.after("COPY GRANTS")
    if rest.starts("ON", "CLUSTER"):
        rest = rest[3:]
    if rest.word() in (",", "TO"):  # Teradata's options, and ClickHouse's target, come first.
        rest = rest[rest.find("(", "AS") :]
    return rest.inside() if rest.word() == "(" else rest[:0]


def _partition_columns(options: Span, listed: Sequence[Definition], reading: Reading) -> list[Definition]:
    """Hive declares them apart from the others."""
    clause = options.cut("PARTITIONED BY")[1]
    entries = read_definitions(clause.inside(), reading.rules) if clause.word() == "(" else []
    typed = [entry for entry in entries if entry.declared_type[:1].isalpha()]
    return [entry for entry in typed if not any(entry.name.matches(other.name) for other in listed)]


def _create_without_query(
    reading: Reading,
    kind: str,
    table: Table,
    options: Span,
    definitions: Sequence[Definition],
    partition_count: int,
) -> None:
    session, rules = reading.session, reading.rules
    copied = options.cut("CLONE")[1].after("OF", "AS")
    if rules.family == "bigquery":
        copied = copied or options.cut("COPY")[1]
    if kind == "SYNONYM":
        copied = options.cut("FOR")[1]
    elif kind == "STREAM" and not copied:
        copied = options.cut("ON")[1].after("EXTERNAL", "DYNAMIC", "TABLE", "VIEW")
    elif options.has("WITH DATA"):
        copied = options.cut("AS")[1]
    if copied:
        copy_table(reading, session.tables.find(take_name(copied, rules)[0]), table)
        return
    if kind == "VIEW" and not options.has("LIKE", "USING"):
        raise NotTraced(f"the view at line {options.line} has no query")

    layout = declared_layout(definitions, partition_count)
    if models := _model_tables(options, rules.family):
        layout = _modelled(reading, options, models, layout)
    session.tables.define(table.name, layout)
    session.starred_into.pop(table.name, None)
    traced = reading.report(table.name, Relation([]))
    traced.tables[table.name] = list(layout.columns)
    session.add(traced)
    compute_columns(session, table.name, definitions)


def _model_tables(options: Span, family: str) -> list[Span]:
    """The tables whose columns, but not rows, the new one takes."""
    models = [entry[1:] for entry in _column_definitions(options).split() if entry.word() == "LIKE"]
    if parents := options.cut("INHERITS")[1]:
        models = [*parents.inside().split(), *models]
    if options.has("PARTITION OF"):
        models.append(options.cut("OF")[1])
    elif like := options.cut("LIKE", *(["AS"] if family in ("teradata", "clickhouse") else []))[1]:
        models.append(like)
    return models


def _modelled(reading: Reading, options: Span, models: Sequence[Span], own: Layout) -> Layout:
    tables = reading.session.tables
    entries = _column_definitions(options).split()
    columns: dict[str, str] = {}
    is_complete, generated, partition_count = True, own.generated, own.partition_count
    for model in models:
        # The columns that are declared before a LIKE come before its own.
        place = next((at for at, entry in enumerate(entries) if entry.stop == model.stop), 0)
        for entry in entries[:place]:
            columns |= declared_layout(read_definitions(entry, reading.rules)).columns
        table = tables.find(take_name(model, reading.rules)[0])
        reading.context.note_starred(reading.context.read(table).items)
        layout = tables.layout(table)
        columns |= layout.columns
        is_complete, generated = is_complete and layout.is_complete, generated | layout.generated
        partition_count += layout.partition_count
    return Layout({**columns, **own.columns}, is_complete, generated, partition_count)


def copy_table(reading: Reading, source: Table, target: Table) -> None:
    """A clone, or a table under a new name: every column as it is."""
    relation = reading.context.read(source)
    reading.context.note_starred(relation.items)
    fill_new_table(reading, Table(target.name), relation, reading.session.tables.layout(source))


def compute_columns(session: Session, table: str, definitions: Sequence[Definition]) -> None:
    stored = session.tables.made[table][0]
    for entry in definitions:
        if entry.expression:
            reading = Reading(session, entry.expression)
            scope, writes = reading.scope.child(), Writes(reading)
            source = Source((Name(table.rpartition(".")[2]),), reading.context.read(stored))
            scope.add(source)
            reading.binder.note_source(source.path[0], source.relation)
            try:
                writes.assign(source.relation.find(entry.name), reading.value(entry.expression, scope))
            except NotTraced as problem:
                session.gap(table, str(problem))
            writes.finish()
