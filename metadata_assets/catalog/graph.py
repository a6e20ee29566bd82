"""The graph as it stands, or as it stood at a moment: one node for each table, whatever it was called."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, wraps
from sys import intern
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import (
    JOB_NAMESPACE,
    OPAQUE,
    Column,
    Consumer,
    Dataset,
    Derivation,
    Description,
    Ending,
    Job,
    Link,
    Mention,
    Node,
    Ownership,
    Spot,
    Tagging,
    link_order,
)
from metadata_assets.catalog.memo import Memo, Result
from metadata_assets.catalog.merging import best_label, leading, with_notes
from metadata_assets.catalog.namesakes import Namesakes
from metadata_assets.catalog.statements import FactT, Statement, Statements
from metadata_assets.catalog.timeline import Happened, schema_changes
from metadata_assets.catalog.witnesses import (
    CATALOG_SETTINGS,
    HARVEST_WITNESS,
    PERSON,
    is_dated,
    is_event,
    is_job,
)
from metadata_assets.store.schema import facts

SHARED_HISTORY = "assay.history"
"""Under this key, a connection's `info` may offer `Statements` that outlast it."""
EDGE_FIELDS = (
    *("source_namespace", "source_table", "source_column"),
    *("target_namespace", "target_table", "target_column"),
    *("type", "subtype"),
)


class Edge(NamedTuple):
    link: Link
    target: Node

    @property
    def row(self) -> tuple[str | None, ...]:
        """The values of `EDGE_FIELDS`."""
        link = self.link
        return (*link.source, link.source_column, *self.target, link.target_column, link.type, link.subtype)


def take_turn(connection: sa.Connection) -> None:
    """Before a transaction's first query, if it will need a graph later.

    A server's memory moves on meanwhile, and a transaction that is older than that has to read for itself.
    """
    if shared := connection.info.get(SHARED_HISTORY):
        shared()


def _per_node(topic: str) -> Callable[[Callable[["Graph", Node], Result]], Callable[["Graph", Node], Result]]:
    """Takes any name of a node, and works the answer out once. Nobody may change what it returns.

    A node's answers of one topic are dropped together, so a topic holds those that read the same things.
    """

    def decorate(method: Callable[["Graph", Node], Result]) -> Callable[["Graph", Node], Result]:
        @wraps(method)
        def remembered(graph: "Graph", node: Node) -> Result:
            memo = graph.memo
            cells = memo.topics[topic]
            if (cell := cells.get(node)) is None:
                cells[node] = cell = cells[graph.identity.canonical(node)]
            return memo.answer(cell, method, method, graph, cell.subject)

        return remembered

    return decorate


_own, _of_inputs, _of_readers, _merged = map(_per_node, ("own", "inputs", "readers", "merged"))


class Graph:
    """It keeps what it has read, so make a new one after a write."""

    def __init__(
        self,
        source: sa.Connection | Statements,
        as_of: datetime | None = None,
        *,
        as_declared_now: bool = False,
    ) -> None:
        """With `as_declared_now`, `as_of` applies to events alone. The rest is dated by when Assay looked."""
        if not isinstance(source, Statements):
            source = shared() if (shared := source.info.get(SHARED_HISTORY)) else Statements(source)
        self.history: Statements = source
        self.as_of = as_of
        self._as_declared_now = as_declared_now
        self.memo = self.history.memo if as_of is None else Memo()

    def at(self, moment: datetime | None, *, as_declared_now: bool = False) -> "Graph":
        return Graph(self.history, moment, as_declared_now=as_declared_now)

    @property
    def identity(self) -> Namesakes:
        return self.history.identity

    def remembered(
        self, topic: str, subject: Hashable, work: Callable[[], Result], given: object = None
    ) -> Result:
        """What `work` returns, which must follow from this graph and `given` alone, and is never changed."""
        return self.memo.answer(self.memo.topic(topic, given)[subject], None, work)

    # What witnesses say

    def statements(self, node: Node, kind: type[FactT]) -> list[Statement[FactT]]:
        """What holds, oldest first. What events said before the table was dropped does not."""
        held = self._held(node, kind)
        if held and kind in (Dataset, Derivation, Mention) and (ending := self.ending(node)):
            return [s for s in held if not is_event(s.witness) or self.was_said_since(s, ending.since)]
        return held

    def ever_said(self, node: Node, kind: type[FactT]) -> list[Statement[FactT]]:
        """Also what no longer holds."""
        said = self.history.of(node, kind)
        return [s for s in said if (moment := self._moment(s)) is None or s.since <= moment]

    def was_said_since(self, statement: Statement[Any], at: datetime) -> bool:
        """For a job's derivation, whether it has written the table then or later."""
        if statement.since >= at:
            return True
        said, moment = self.history.next_said(statement, at - timedelta.resolution), self._moment(statement)
        return said is not None and (moment is None or said <= moment)

    def said_by(self, witness: str, kind: type[FactT]) -> dict[Node, FactT]:
        """One witness's facts, under the names that it used."""
        return self.history.said_by(witness, kind, self.as_of)

    def harvested(self, source: str) -> dict[Node, Dataset]:
        return self.said_by(HARVEST_WITNESS.format(source=source), Dataset)

    def witnesses(self) -> set[str]:
        self.history.depend_on_anything()
        return set(self.history.connection.scalars(sa.select(facts.c.witness).where(self._holds).distinct()))

    def first_known_at(self) -> datetime | None:
        self.history.depend_on_anything()
        first: datetime | None = self.history.connection.scalar(sa.select(sa.func.min(facts.c.valid_from)))
        return first

    # Tables, jobs and consumers

    def tables(self) -> list[Node]:
        return [*self.remembered("tables", None, lambda: list(filter(self.exists, self.history.nodes())))]

    def datasets(self) -> dict[Node, Dataset]:
        return {node: self.dataset(node) for node in self.tables()}

    @_own
    def exists(self, node: Node) -> bool:
        return any(self.statements(node, kind) for kind in (Dataset, Mention))

    @_own
    def is_gone(self, node: Node) -> bool:
        return self.ending(node) is not None and not self.exists(node)

    @_own
    def label(self, node: Node) -> str:
        return best_label(self.statements(node, Dataset) or self.ever_said(node, Dataset)[-1:]) or node.name

    def spot_label(self, spot: Spot) -> str:
        return ".".join(filter(None, (self.label(spot.node), spot.column)))

    @_merged
    def dataset(self, node: Node) -> Dataset:
        """With the owner, descriptions and own tags that it got under this name or an earlier one."""
        table = self._schema(node) or Dataset("", "table", (), is_partial=True)
        notes: list[Statement[Any]] = self.statements(node, Dataset)
        for name in (node, *self.former_nodes(node)):
            notes += [s for kind in (Ownership, Description, Tagging) for s in self._held(name, kind)]
            notes += self.ever_said(name, Dataset)[-1:] if name != node else []
        if table.is_partial:
            table = replace(table, columns=(*table.columns, *self._unlisted_columns(node, table)))
        changes = self.changes(node)
        table = with_notes(table, notes, lambda column: _column_names(column, changes))
        owners = (job.owner for s in self.derivations(node) if (job := self.job(s.witness)) and job.owner)
        return replace(table, label=self.label(node), owner=table.owner or next(owners, None))

    def consumers(self) -> dict[Node, Consumer]:
        return {n: found for n in self.history.nodes_with(Consumer) if (found := self.consumer(n))}

    @_own
    def consumer(self, node: Node) -> Consumer | None:
        said = self._consumers(node)
        owned = [statement for statement in said if statement.fact.owner]
        return (owned or said)[-1].fact if said else None

    def jobs(self) -> dict[str, Job]:
        """By witness."""
        return {node.name: job for node in self.history.nodes_with(Job) if (job := self.job(node.name))}

    def job(self, witness: str) -> Job | None:
        said = self._held(Node(JOB_NAMESPACE, witness), Job) if is_job(witness) else []
        return said[-1].fact if said else None

    # Renames and removals

    @_own
    def ending(self, node: Node) -> Statement[Ending] | None:
        """Its last drop or rename, though it may have been made again since."""
        endings = [
            said
            for said in self.ever_said(node, Ending)
            if not said.fact.successor or self.identity.canonical(said.fact.successor) != node
        ]
        return endings[-1] if endings else None

    @_own
    def former_nodes(self, node: Node) -> list[Node]:
        """The tables that were renamed to it, the latest first."""
        found = [node]
        for name in found:
            found += [former for former in self._predecessors(name) if former not in found]
        return found[1:]

    def ids(self, node: Node) -> list[int]:
        """In the store, under every name that it has or had."""
        return [found for name in (node, *self.former_nodes(node)) for found in self.history.ids(name)]

    def renamed_to(self, node: Node) -> Node:
        """The table under the name that it has now."""
        passed = [self.identity.canonical(node)]
        while self.is_gone(passed[-1]) and (ending := self.ending(passed[-1])) and ending.fact.successor:
            if (successor := self.identity.canonical(ending.fact.successor)) in passed:
                break
            passed.append(successor)
        return passed[-1]

    @_own
    def changes(self, node: Node) -> list[Happened]:
        """What happened to its columns, also under its former names."""
        said = [s for name in (node, *self.former_nodes(node)) for s in self.ever_said(name, Dataset)]
        return list(schema_changes(self.label(node), sorted(said, key=lambda statement: statement.since)))

    def column_names(self, spot: Spot) -> list[str]:
        """The column's name and those that it had before, folded, the newest first."""
        return _column_names(spot.column or "", self.changes(spot.node))

    @_own
    def lost_columns(self, node: Node) -> dict[str, Happened]:
        """By folded name, the columns that were seen to go. One that a schema merely omits is not lost."""
        lost = {
            str(happened.change.column).casefold(): happened
            for happened in self.changes(node)
            if happened.change.kind in ("column_removed", "column_renamed")
        }
        said = self.statements(node, Dataset) if lost else []
        for statement in said:
            for name in (column.name.casefold() for column in statement.fact.columns):
                # Any other witness may be working from a schema that it has cached.
                knows = name in lost and (
                    statement.witness == lost[name].witness or statement is leading(said)
                )
                if knows and self.was_said_since(statement, lost[name].at):
                    del lost[name]
        return lost

    # Lineage

    @_own
    def derivations(self, node: Node) -> list[Statement[Derivation]]:
        said = self.statements(node, Derivation)
        # A table may be built under another name and then swapped in. A person's edges follow in any case.
        for index, former in enumerate(self.former_nodes(node) if self.exists(node) else ()):
            is_swapped_in = not index and all(statement.witness == PERSON for statement in said)
            said += [s for s in self._held(former, Derivation) if is_swapped_in or s.witness == PERSON]
        said = [s for s in said if s.witness != PERSON or not self.is_gone(node)]
        return self.without_echoes(said)

    def without_echoes(self, said: list[Statement[Derivation]]) -> list[Statement[Derivation]]:
        """An Airflow task repeats, without columns, what the Spark job that it started has told in full."""
        if len(said) < 2:
            return said
        parents = {parent for s in said if (job := self.job(s.witness)) for parent in job.parents}
        return [s for s in said if s.witness not in parents or any(link.is_edge for link in s.fact.links)]

    def derived(self) -> list[Node]:
        """The tables that are made from something."""
        return [node for node in self.history.nodes_with(Derivation) if self.derivations(node)]

    def gaps(self, node: Node) -> list[str]:
        return sorted({gap for statement in self.derivations(node) for gap in statement.fact.gaps})

    def expression(self, spot: Spot) -> str | None:
        return self._expressions(spot.node).get((spot.column or "").casefold())

    @_of_inputs
    def claimed_inputs(self, node: Node) -> list[Link]:
        """What it is said to read, even where that has gone since."""
        return self._claimed(node, None)

    def resolved(self, link: Link, target: Node) -> Link:
        """With the names and spellings that the graph uses."""
        return next(self.all_resolved([link], target))

    def all_resolved(self, links: Iterable[Link], target: Node) -> Iterator[Link]:
        own, sources = self._spellings(target), {}
        for link in links:
            if link.source not in sources:
                sources[link.source] = self.identity.canonical(link.source), self._spellings(link.source)
            source, known = sources[link.source]
            ends = (source, _spelled(known, link.source_column), _spelled(own, link.target_column))
            yield link if ends == link[:3] else Link(*ends, *link[3:])

    def followed(self, link: Link, target: Node) -> Link:
        """With the names that its ends have been given since."""
        source = self.renamed_to(link.source)
        columns = (
            self._newest_name(source, link.source_column),
            self._newest_name(target, link.target_column),
        )
        return self.resolved(Link(source, *columns, *link[3:]), target)

    def is_closed(self, link: Link) -> bool:
        return self.is_gone(link.source) or _folded(link.source_column) in self.lost_columns(link.source)

    @_of_inputs
    def inputs(self, node: Node) -> list[Edge]:
        claimed = self.claimed_inputs(node)
        return self._open([Edge(link, node) for link in claimed], {link.source for link in claimed})

    @_of_readers
    def claimed_readers(self, node: Node) -> list[Edge]:
        targets = {
            reader for name in (node, *self.former_nodes(node)) for reader in self.history.readers(name)
        }
        targets |= set(map(self.renamed_to, targets))
        return [Edge(link, target) for target in sorted(targets) for link in self._claimed(target, node)]

    @_of_readers
    def readers(self, node: Node) -> list[Edge]:
        return self._open(self.claimed_readers(node), [node])

    def claimed_readers_of(self, spot: Spot) -> list[Edge]:
        """Also those that may use any column of its table."""
        if spot.column is None:
            return self.claimed_readers(spot.node)
        by_column = self._claimed_by_column(spot.node)
        return by_column.get(spot.column.casefold()) or by_column[None]

    def readers_of(self, spot: Spot) -> list[Edge]:
        return self._open(self.claimed_readers_of(spot), [spot.node])

    def edges(self) -> Iterator[Edge]:
        for node in self.history.nodes():
            yield from self.inputs(node)

    @cached_property
    def _holds(self) -> sa.ColumnElement[bool]:
        is_open = facts.c.valid_to.is_(None)
        if self.as_of is None:
            return is_open
        return (facts.c.valid_from <= self.as_of) & (is_open | (facts.c.valid_to > self.as_of))

    def _predecessors(self, node: Node) -> list[Node]:
        endings = [(s, n) for n in self.history.renamed_from(node) for s in self.ever_said(n, Ending)]
        return [
            former
            for said, former in sorted(endings, key=lambda pair: pair[0].since, reverse=True)
            if said.fact.successor and self.identity.canonical(said.fact.successor) == node
        ]

    def _claimed(self, node: Node, source: Node | None) -> list[Link]:
        """Its links from one source or from all. For one, no other source is read."""
        entered, reported = self._said_links(node)
        names = self.identity.members(source) if source else reported
        links = set(self.all_resolved((link for name in names for link in reported.get(name, ())), node))
        links.update(k for link in entered if source in (None, (k := self.followed(link, node)).source))
        if lost := self.lost_columns(node):
            links = {link for link in links if _folded(link.target_column) not in lost}
        return sorted(links, key=link_order)

    @_own
    def _said_links(self, node: Node) -> tuple[list[Link], dict[Node, list[Link]]]:
        """Those that a person entered, and the others by their source as it was named."""
        said: list[Statement[Any]] = [*self.derivations(node), *self._consumers(node)]
        reported: dict[Node, list[Link]] = {}
        for link in (link for s in said if s.witness != PERSON for link in s.fact.links):
            reported.setdefault(link.source, []).append(link)
        return [link for s in said if s.witness == PERSON for link in s.fact.links], reported

    @_of_readers
    def _claimed_by_column(self, node: Node) -> dict[str | None, list[Edge]]:
        """By folded name. Under `None`, those of a column that nothing names."""
        found: dict[str | None, list[Edge]] = {None: []}
        for edge in self.claimed_readers(node):
            if edge.link.subtype == OPAQUE:
                for edges in found.values():
                    edges.append(edge)
            elif (name := _folded(edge.link.source_column)) is not None:
                if name not in found:
                    found[name] = [*found[None]]
                found[name].append(edge)
        return found

    def _open(self, edges: list[Edge], sources: Iterable[Node]) -> list[Edge]:
        if any(map(self._has_lost_anything, sources)):
            return [edge for edge in edges if not self.is_closed(edge.link)]
        return edges

    @_own
    def _has_lost_anything(self, node: Node) -> bool:
        return self.is_gone(node) or bool(self.lost_columns(node))

    @_own
    def _expressions(self, node: Node) -> dict[str, str]:
        known = (pair for said in self.derivations(node) for pair in reversed(said.fact.expressions))
        return {column.casefold(): text for column, text in known}

    def _moment(self, statement: Statement[Any]) -> datetime | None:
        if statement.witness == CATALOG_SETTINGS:
            return None
        return None if self._as_declared_now and not is_dated(statement.witness) else self.as_of

    def _held(self, node: Node, kind: type[FactT]) -> list[Statement[FactT]]:
        return [said for said in self.history.of(node, kind) if said.holds_at(self._moment(said))]

    @_own
    def _schema(self, node: Node) -> Dataset | None:
        said = self.statements(node, Dataset)
        for former in [] if said else self.former_nodes(node)[:1]:
            said = self._held(former, Dataset)
        if not (leader := leading(said)):
            return None
        lost = self.lost_columns(node)
        columns = {column.name: column for column in leader.fact.columns}
        # Only a reader may have seen the rename so far.
        renamed = {name: lost[name.casefold()].change.new_name for name in columns if name.casefold() in lost}
        kept = [
            replace(column, name=new_name) if name in renamed else column
            for name, column in columns.items()
            if (new_name := renamed.get(name, name))
        ]
        return replace(leader.fact, columns=tuple({column.name: column for column in kept}.values()))

    @_own
    def _spellings(self, node: Node) -> dict[str, str]:
        names = [column.name for column in table.columns] if (table := self._schema(node)) else []
        return {intern(name.casefold()): name for name in names} | {name: name for name in names}

    def _newest_name(self, node: Node, column: str | None) -> str | None:
        for _, _, change in self.changes(node) if _folded(column) in self.lost_columns(node) else ():
            if change.new_name and _folded(change.column) == _folded(column):
                column = change.new_name
        return column

    def _consumers(self, node: Node) -> list[Statement[Consumer]]:
        """A job is one only while it is not known to write anything."""
        said = self._held(node, Consumer)
        return [s for s in said if not ((job := self.job(s.witness)) and job.outputs)]

    def _unlisted_columns(self, node: Node, table: Dataset) -> list[Column]:
        names = {edge.link.source_column for edge in self.readers(node) if edge.link.is_edge}
        names |= {edge.link.target_column for edge in self.inputs(node)}
        names |= {name for said in self._held(node, Tagging) for name, _ in said.fact.tags}
        listed = {column.name.casefold() for column in table.columns} | self.lost_columns(node).keys()
        unlisted = {name.casefold(): name for name in sorted(filter(None, names))}
        return [Column(name) for folded, name in sorted(unlisted.items()) if folded not in listed]


def _column_names(column: str, changes: list[Happened]) -> list[str]:
    names = [column.casefold()]
    for _, _, change in reversed(changes):
        if change.kind == "column_renamed" and str(change.new_name).casefold() in names:
            names.append(str(change.column).casefold())
    return list(dict.fromkeys(names)) if changes else names


def _spelled(known: dict[str, str], column: str | None) -> str | None:
    if column is None:
        return None
    if found := known.get(column) or known.get(column.casefold()):
        return found
    # Spark names a struct's field, and the catalog its top-level column.
    return known.get(column.partition(".")[0].casefold(), column)


def _folded(name: str | None) -> str | None:
    return name and name.casefold()
