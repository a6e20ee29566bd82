"""From a log's entries to their patterns.

A log is in no dependable order, so it is gone through twice: `learn` notes which tables its queries make, and
`pattern` can then follow a query through a temporary table that is made further down.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from metadata_assets.catalog.derivations import derivations
from metadata_assets.catalog.facts import NAMED, OPAQUE, STAR, TABLE, TRACED, Derivation, Link, Node
from metadata_assets.lineage import Lineage, trace_sql
from metadata_assets.lineage.dialects import rules_for
from metadata_assets.lineage.relations import Name
from metadata_assets.lineage.schema import Schema, split_name
from metadata_assets.lineage.script_tables import RESULT, ScriptTables
from metadata_assets.store.hashing import hash_value
from metadata_assets.usage import gaps, statements
from metadata_assets.usage.entries import Entry
from metadata_assets.usage.patterns import Changes, Pattern, Read, temporary_name
from metadata_assets.usage.shapes import shape_of
from metadata_assets.usage.tables import Catalogued, Visible, Warehouse

_REMEMBERED_SHAPES = 50_000
_REMEMBERED_TEXTS, _LONGEST_REMEMBERED_TEXT = 5_000, 4_000
_DEEPEST_HOPS = 20
_MAY_CREATE = re.compile(r"(?i)\bcreate\b|\binto\s+(?:temp|#)")
_BY_DBT = re.compile(r'"app":\s*"dbt"|(?i:__dbt_(?:tmp|backup))')
_PLAIN_INSERT = re.compile(r"(?i)\s*insert\s+into\s+\S+\s*(?:\([^()]*\)\s*)?values\b")
_MAY_READ = re.compile(r"(?i)\b(?:select|update|returning)\b")
# Phrases, since a reason quotes names: a table may be called `nested_events`.
_IS_UNPARSED = re.compile(
    "cannot parse|cannot read|not a SQL statement|not understood|(?:is|are) nested|more than"
)
_IS_DYNAMIC = re.compile("the procedure|dynamic SQL")
_PLAIN_NAME = re.compile(r"[^\W\d][\w$]*")
_ABOUT_THE_SERVER = re.compile(r"(?i)\b(?:pg_catalog|information_schema|performance_schema)\b")


class _Query(NamedTuple):
    shape: str
    database: str | None
    schema: str | None
    """As the log gives them."""


class _Temporary(NamedTuple):
    name: str
    variant: str
    columns: tuple[str, ...]


class Tracer:
    def __init__(self, warehouse: Warehouse, catalog: Catalogued) -> None:
        self._warehouse, self._catalog = warehouse, catalog
        self._rules = rules_for(warehouse.dialect)
        self._temporary: dict[tuple[str, str], dict[str, set[_Query]]] = defaultdict(dict)
        self._settled: dict[tuple[tuple[str, str], str], _Temporary] = {}
        self._made: dict[str, _Query] = {}
        self._made_columns: dict[str, list[str]] = {}
        self._shape = lru_cache(_REMEMBERED_TEXTS)(partial(shape_of, rules=self._rules))
        self._pattern = lru_cache(_REMEMBERED_SHAPES)(self._pattern_of)
        self._created = lru_cache(_REMEMBERED_SHAPES)(self._created_by)
        self._definition = lru_cache(1_000)(self._traced)

    def learn(self, entry: Entry) -> None:
        if entry.gap or not _MAY_CREATE.search(entry.sql):
            return
        query, is_whole = self._query(entry)
        for name, is_temporary in self._created(query).items() if is_whole else ():
            if is_temporary:
                self._temporary[entry.user, entry.session].setdefault(name, set()).add(query)
            else:
                self._made[name] = max(query, self._made.get(name, query), key=lambda made: len(made.shape))

    def pattern(self, entry: Entry) -> tuple[Pattern, str]:
        """With what tells it from other queries: its shape, or only its tables if that may hold a value."""
        if _PLAIN_INSERT.match(entry.sql) and not _MAY_READ.search(entry.sql):
            return Pattern(self._warehouse.namespace), ""
        query, is_whole = self._query(entry)
        pattern = self._pattern(
            query,
            self._temporaries(query, (entry.user, entry.session)),
            entry.gap or (None if is_whole else gaps.CUT_OFF),
            entry.destination,
            bool(_BY_DBT.search(entry.sql)),
            bool(entry.has_succeeded),
        )
        if pattern.gap not in gaps.WITHOUT_TEXT:
            return pattern, query.shape
        named = statements.seemingly_read(query.shape), statements.seemingly_written(query.shape)
        return pattern, f"{pattern.gap} {named}"

    def _query(self, entry: Entry) -> tuple[_Query, bool]:
        is_short = len(entry.sql) <= _LONGEST_REMEMBERED_TEXT
        shape = self._shape(entry.sql) if is_short else shape_of(entry.sql, self._rules)
        return _Query(statements.query_in(shape.text), entry.database, entry.schema), shape.is_whole

    # Names

    def _defaults(self, query: _Query) -> tuple[str | None, str | None]:
        database, schema = query.database or self._warehouse.database, query.schema or self._warehouse.schema
        if self._rules.family == "mysql":
            return None, query.schema or query.database or schema or database
        return database, schema

    def _qualified(self, written: str, query: _Query, schema: Schema | None = None) -> str:
        tables = ScriptTables(schema or Schema(), self._rules, *self._defaults(query))
        parts = [Name(part.strip()) for part in split_name(written) if part.strip()]
        return tables.find(parts).name if parts else ""

    def _created_by(self, query: _Query) -> dict[str, bool]:
        found = statements.created(query.shape)
        return {self._qualified(name, query).casefold(): is_temporary for name, is_temporary in found}

    # Tables that the log makes

    def _temporaries(
        self, query: _Query, session: tuple[str, str], passed: tuple[str, ...] = ()
    ) -> tuple[_Temporary, ...]:
        """Those of its session that the query may name."""
        if session not in self._temporary:
            return ()
        found, text = [], query.shape.casefold()
        for name, made_by in sorted(self._temporary[session].items()):
            is_named = re.search(rf"(?<![\w$]){re.escape(name.rpartition('.')[2])}(?![\w$])", text)
            if is_named and name not in passed and len(passed) < _DEEPEST_HOPS:
                found.append(self._temporary_table(name, made_by, session, passed))
        return tuple(found)

    def _temporary_table(
        self, name: str, made_by: set[_Query], session: tuple[str, str], passed: tuple[str, ...]
    ) -> _Temporary:
        key = (session, name)
        if key not in self._settled:
            queries = sorted(made_by, key=lambda query: query.shape)
            own = [made for query in queries for made in self._created(query)]
            inputs = [self._temporaries(query, session, (*passed, *own)) for query in queries]
            traced = [self._definition(query, seen) for query, seen in zip(queries, inputs, strict=True)]
            layouts = {tuple(_columns(lineage, name)) for lineage in traced}
            # From names alone: a hash of the text could confirm a guess at what was not understood in it.
            sources = sorted({(*edge[:2], edge[3] or "") for lineage in traced for edge in lineage.edges})
            earlier = [temporary.variant for seen in inputs for temporary in seen]
            variant = hash_value([session[0], sorted(layouts), sources, earlier])[:12]
            self._settled[key] = _Temporary(name, variant, layouts.pop() if len(layouts) == 1 else ())
        return self._settled[key]

    def _columns_made(self, name: str) -> list[str]:
        if name in self._made and name not in self._made_columns:
            self._made_columns[name] = []  # Its own definition names it too.
            self._made_columns[name] = _columns(self._definition(self._made[name], ()), name)
        return self._made_columns.get(name, [])

    # Tracing

    def _visible(self, query: _Query, temporaries: tuple[_Temporary, ...]) -> Visible:
        own = self._created(query)
        columns = {table.name: table.columns for table in temporaries if table.name not in own}
        is_guess = not query.schema and self._rules.family in ("postgres", "redshift")
        guessed = self._warehouse.schema if is_guess else None
        return Visible(
            self._catalog.schema,
            columns,
            lambda name: [] if name in own else self._columns_made(name),
            guessed,
        )

    def _traced(self, query: _Query, temporaries: tuple[_Temporary, ...]) -> Lineage:
        database, schema = self._defaults(query)
        return trace_sql(
            query.shape,
            dialect=self._warehouse.dialect,
            schema=self._visible(query, temporaries),
            default_database=database,
            default_schema=schema,
        )

    def _pattern_of(
        self,
        query: _Query,
        temporaries: tuple[_Temporary, ...],
        gap: str | None,
        destination: str | None,
        is_by_dbt: bool,
        has_succeeded: bool,
    ) -> Pattern:
        own = self._created(query)
        temporaries_read = tuple(table for table in temporaries if table.name not in own)
        gap = gap or (gaps.UNPARSED if statements.takes_a_name_from_a_value(query.shape) else None)
        lineage = Lineage() if gap else (self._definition if own else self._traced)(query, temporaries_read)
        gap = gap or _gap_of(lineage)
        if gap in gaps.WITHOUT_TEXT:
            pattern = self._salvaged(query, temporaries, gap)
        else:
            pattern = self._understood(query, lineage, temporaries, gap, destination, has_succeeded)
        if pattern.is_empty and not temporaries and statements.is_query(query.shape):
            salvaged = self._salvaged(query, temporaries, gaps.UNTRACED)
            pattern = salvaged if salvaged.reads else pattern
        # Where a log does not say that a query ran, one with a mistake in it did not.
        is_faulty = gap in (gaps.UNKNOWN_COLUMN, *gaps.WITHOUT_TEXT)
        if is_by_dbt or (is_faulty and not has_succeeded):
            is_gap = pattern.reads or not is_by_dbt
            return replace(pattern, changes=Changes(), gap=pattern.gap if is_gap else None)
        return pattern

    def _understood(
        self,
        query: _Query,
        lineage: Lineage,
        temporaries: tuple[_Temporary, ...],
        gap: str | None,
        destination: str | None,
        has_succeeded: bool,
    ) -> Pattern:
        namespace, is_junk = self._warehouse.namespace, self._catalog.is_junk
        as_target = {table.name: temporary_name(table.name, table.variant) for table in temporaries}
        # `CREATE TEMP TABLE orders AS SELECT … FROM public.orders` reads the table that it is about to hide.
        hidden = self._created(query) if ";" not in query.shape else {}
        as_source = {name: temporary for name, temporary in as_target.items() if name not in hidden}

        def source(table: str) -> Node:
            return Node(namespace, as_source.get(table.casefold(), table))

        targets = {*lineage.tables, *(edge.target_table for edge in lineage.table_edges)}
        reads: set[Read] = set()
        writes = {}
        for table, derivation in derivations(lineage, sorted(targets), source).items():
            target = destination if table == RESULT else as_target.get(table.casefold(), table)
            traced = {link for link in derivation.links if not is_junk(link.source.name)}
            links = {vouched for link in traced for vouched in self._vouched(link, query, has_succeeded)}
            gap = gap or (gaps.UNTRACED if links != traced else None)
            reads.update(read for read in _reads(links, target) if not read.table.startswith("#"))
            kept = frozenset(link for link in links if _is_lineage(link, target))
            # PIVOT and `AS 'total'` name columns after literals, so where their values go is not known.
            nameless = {link for link in kept if target and _is_nameless(link)}
            kept = kept - nameless | {_opaque(link.source) for link in nameless}
            gap = gap or (gaps.UNTRACED if nameless else None)
            if target and not is_junk(target) and (kept or target.startswith("#")):
                is_partial = derivation.gaps or nameless or links != traced
                writes[target] = Derivation(kept, (gap,) if gap and is_partial else ())

        def named(written: list[str]) -> tuple[str, ...]:
            tables = {self._qualified(name, query) for name in written}
            return tuple(sorted(t for t in tables if not is_junk(t) and t.casefold() not in as_target))

        creates, drops = named(statements.replaced(query.shape)), named(statements.dropped(query.shape))
        if drops and ";" not in query.shape:
            reads.clear()  # To rename a table is not to read it.
        elif drops:
            drops = tuple(name for name in drops if statements.ends_dropped(query.shape, name))
        is_about_nothing = not reads and not writes and gap != gaps.DYNAMIC
        changes = Changes(tuple(sorted(writes.items())), creates, drops)
        return Pattern(namespace, frozenset(reads), changes, None if is_about_nothing else gap)

    def _vouched(self, link: Link, query: _Query, has_succeeded: bool) -> list[Link]:
        """The link, or only its tables where its names may be something else."""
        table, column = link.source.name, link.source_column
        if shards := self._catalog.shards(table):
            return [_opaque(link.source._replace(name=shard)) for shard in shards]
        if not column or table.startswith("#") or self._catalog.has_columns_of(table):
            return [link]
        # `email = "ann@x.example"` fails in most dialects, and in SQLite it compares with a text.
        may_be_text = self._rules.family == "sqlite" and f'"{column}"'.casefold() in query.shape.casefold()
        may_be_mistake = not has_succeeded and not _PLAIN_NAME.fullmatch(column)
        return [_opaque(link.source) if may_be_text or may_be_mistake else link]

    def _salvaged(self, query: _Query, temporaries: tuple[_Temporary, ...], gap: str) -> Pattern:
        """The catalog's tables that it seems to name. Any of their columns may be in use."""
        namespace, visible = self._warehouse.namespace, self._visible(query, temporaries)

        def known(written: list[str]) -> list[str]:
            tables = {self._qualified(name, query, visible) for name in written}
            return sorted(t for t in tables if t in self._catalog and not self._catalog.is_junk(t))

        read = known(statements.seemingly_read(query.shape))
        writes = tuple(
            (
                target,
                Derivation(frozenset(_opaque(Node(namespace, t)) for t in read if t != target), (gap,)),
            )
            for target in known(statements.seemingly_written(query.shape))[:1]
        )
        if not read and not writes and _ABOUT_THE_SERVER.search(query.shape):
            return Pattern(namespace)
        return Pattern(namespace, frozenset(Read(table, "", OPAQUE) for table in read), Changes(writes), gap)


def _columns(lineage: Lineage, name: str) -> list[str]:
    """None if they may not be all."""
    found = (columns for table, columns in lineage.tables.items() if table.casefold() == name)
    return [] if any(gap.table.casefold() == name for gap in lineage.gaps) else next(found, [])


def _gap_of(lineage: Lineage) -> str | None:
    reasons = [gap.reason for gap in lineage.gaps]
    if any(map(_IS_UNPARSED.search, reasons)):
        return gaps.UNPARSED
    if any(map(_IS_DYNAMIC.search, reasons)):
        return gaps.DYNAMIC
    return gaps.UNKNOWN_COLUMN if lineage.unresolved else gaps.UNTRACED if reasons else None


def _opaque(table: Node) -> Link:
    return Link(table, None, None, TABLE, OPAQUE)


def _is_nameless(link: Link) -> bool:
    return link.target_column is not None and (not link.target_column or "'" in link.target_column)


def _reads(links: set[Link], target: str | None) -> Iterator[Read]:
    """A column that a statement only writes is not read."""
    flowing = {link[:2] for link in links if link.is_edge}
    # What a DELETE returns to the query around it flows on without being named there.
    unnamed = flowing - {link[:2] for link in links if not link.is_edge}
    yield from (Read(node.name, column, NAMED) for node, column in unnamed if column and node.name != target)
    for link in links:
        table = link.source.name
        if link.type == TABLE:
            yield Read(table, "", OPAQUE if link.subtype == OPAQUE else TRACED)
        elif not link.is_edge and link.source_column and (table != target or link[:2] in flowing):
            yield Read(table, link.source_column, STAR if link.subtype == STAR else NAMED)


def _is_lineage(link: Link, target: str | None) -> bool:
    """That an UPDATE picks rows by its own table's key would make every column depend on that key."""
    is_own = link.source.name == target
    return not is_own or (link.is_edge and link.target_column not in (None, link.source_column))
