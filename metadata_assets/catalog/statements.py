"""Reads what was said of a table under any of its names. `Graph` makes one picture of that."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar, cast

import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Ending, Fact, Mention, Node
from metadata_assets.catalog.intervals import RETRACTED
from metadata_assets.catalog.memo import Memo, Result
from metadata_assets.catalog.namesakes import Namesakes
from metadata_assets.catalog.rows import Row, Rows
from metadata_assets.store.endings import ending_of
from metadata_assets.store.schema import contents, facts, nodes, observations

FactT = TypeVar("FactT", bound=Fact)

# The memo's topics that stand for rows. Every other answer is dropped by way of these.
_SAID, _OBSERVED, _READERS, _RENAMED = "said", "observed", "ever read by", "renamed from"
_WITNESS, _HAVING, _CALLED, _ANYTHING, _UNSTAMPED = "witness", "having", "called", "anything", "unstamped"
# Each new job mentions the tables that it reads, and little depends on that.
_MENTIONED = "mentioned"
_UNTIL_OBSERVED = "until observed"

_SAID_BY = sa.select(
    nodes.c.namespace, nodes.c.name, facts.c.valid_from, facts.c.valid_to, contents.c.hash, contents.c.body
).select_from(facts.join(nodes).join(contents))
_SAID_BY = _SAID_BY.where(facts.c.aspect == sa.bindparam("aspect"))
_moment = sa.bindparam("moment", type_=facts.c.valid_from.type)
_is_open = facts.c.valid_to.is_(None)
_of_witness = facts.c.witness == sa.bindparam("witness")
_SAID_NOW = _SAID_BY.where(_of_witness, _is_open)
_SAID_THEN = _SAID_BY.where(
    _of_witness, facts.c.valid_from <= _moment, _is_open | (facts.c.valid_to > _moment)
)
_seen = observations.c
_FIRM = (
    sa.select(_seen.event_time)
    .where(*(_seen[name] == sa.bindparam(name) for name in ("node_id", "aspect", "witness")))
    .where(_seen.tentative_size.is_(None), _seen.content_hash != RETRACTED)
    .limit(sa.bindparam("limit"))
)
_LATEST = _FIRM.order_by(_seen.event_time.desc())
_LATEST_UNTIL = _LATEST.where(_seen.event_time <= _moment)
_FIRST_AFTER = _FIRM.where(_seen.event_time > _moment).order_by(_seen.event_time)


class Statement(Generic[FactT]):
    """One witness's fact about one name, in one interval. The fact is read when it is asked for."""

    __slots__ = ("_rows", "aspect", "content_hash", "node", "since", "until", "witness")

    def __init__(self, rows: Rows, node: Node, row: Row) -> None:
        self._rows, self.node = rows, node
        self.aspect, self.witness, self.since, self.until, self.content_hash = row

    @property
    def fact(self) -> FactT:
        return cast(FactT, self._rows.fact(self.aspect, self.content_hash))

    def holds_at(self, moment: datetime | None) -> bool:
        """`None` is the newest that is known."""
        if moment is None:
            return self.until is None
        return self.since <= moment and (self.until is None or self.until > moment)


class Statements:
    """All of history, read as it is needed and kept. After a write, make a new one or call `take_in`."""

    def __init__(
        self, connection: sa.Connection, *, with_configured_aliases: bool = True, is_lasting: bool = False
    ) -> None:
        self.rows, self.memo = Rows(connection), Memo(is_lasting=is_lasting)
        self.identity = Namesakes(self.rows, with_configured_aliases=with_configured_aliases)
        self._successors: dict[Node, set[Node]] | None = None

    @property
    def connection(self) -> sa.Connection:
        return self.rows.connection

    def of(self, node: Node, kind: type[FactT]) -> list[Statement[FactT]]:
        """Oldest first."""
        node = self.identity.canonical(node)
        cell = self.memo.topics[_MENTIONED if kind is Mention else _SAID][node]
        by_aspect = self.memo.answer(cell, None, self._by_aspect, node, kind is Mention)
        return [*by_aspect.get(kind.aspect, ())]

    def nodes(self) -> list[Node]:
        """Every node of which something was ever said."""
        return [*self._kept(_HAVING, None, lambda: self._canonical(self.rows.described()))]

    def nodes_with(self, kind: type[Fact]) -> list[Node]:
        return [*self._kept(_HAVING, kind.aspect, lambda: self._canonical(self.rows.having(kind.aspect)))]

    def called(self, name: str, fits: Callable[[str, Node], bool]) -> list[Node]:
        """The nodes that ever had a name or label which fits, among those that end as `name` does."""
        ending = ending_of(name)
        for each in (ending, "") if self.memo.is_working else ():
            self.memo.depend_on(self.memo.topics[_CALLED][each])
        return self._canonical(node for text, node in self.identity.spelled(ending) if fits(text, node))

    def readers(self, node: Node) -> list[Node]:
        """The nodes that were ever said to read it."""
        names = self.identity.members(node)
        self._depend_on(_READERS, names[0])
        return self._canonical(reader for name in names for reader in self.rows.readers(name))

    def renamed_from(self, node: Node) -> list[Node]:
        """The nodes that were ever said to have been renamed to it."""
        self._depend_on(_RENAMED, node)
        if self._successors is None:
            found = defaultdict(set)
            for row in self.connection.execute(_SAID_BY, {"aspect": Ending.aspect}).all():
                if successor := cast(Ending, self.rows.fact(Ending.aspect, row.hash, row.body)).successor:
                    found[self.identity.canonical(successor)].add(Node(row.namespace, row.name))
            self._successors = found
        return self._canonical(self._successors[node]) if node in self._successors else []

    def said_by(self, witness: str, kind: type[FactT], moment: datetime | None) -> dict[Node, FactT]:
        def read() -> dict[Node, FactT]:
            asked = {"witness": witness, "aspect": kind.aspect, "moment": moment}
            found = sorted(self.connection.execute(_SAID_THEN if moment else _SAID_NOW, asked), key=_name)
            said = {_name(row): cast(FactT, self.rows.fact(kind.aspect, row.hash, row.body)) for row in found}
            for node in said if self.memo.is_working else ():
                self._depend_on(_MENTIONED if kind is Mention else _SAID, self.identity.canonical(node))
            return said

        if moment or not self.memo.is_lasting:
            self.depend_on_anything()
            return read()
        return dict(self.memo.answer(self.memo.topics[_WITNESS][witness], kind.aspect, read))

    def times_said(self, said: Statement[Any], until: datetime | None, limit: int = 1) -> list[datetime]:
        """When its witness last said so for certain, newest first. For a job, its successful runs."""
        return self._times(said, _LATEST_UNTIL if until else _LATEST, until, limit)

    def next_said(self, said: Statement[Any], after: datetime) -> datetime | None:
        return next(iter(self._times(said, _FIRST_AFTER, after, 1)), None)

    def ids(self, node: Node) -> list[int]:
        names = self.identity.members(node)
        self._depend_on(_SAID, names[0])
        return [found for name in names if (found := self.rows.id_of(name)) is not None]

    def until_observed(self, node_id: int) -> dict[Hashable, Any]:
        """A place for rows of other tables, whose writers stamp the node. It is emptied at its next stamp."""
        return self.memo.topics[_UNTIL_OBSERVED][node_id]

    def depend_on_anything(self) -> None:
        """For an answer that reads facts by a query of its own."""
        self._depend_on(_ANYTHING, None)

    def depend_on_other_tables(self) -> None:
        """For an answer that reads what no stamp covers. It is kept only for this question."""
        self._depend_on(_UNSTAMPED, None)

    def end_question(self) -> None:
        self.memo.drop(_UNSTAMPED, [None])
        self.rows.end_question()

    def take_in(self, observed: Collection[int], changed: dict[int, Node]) -> bool:
        """Drops what these nodes bore on. False if names have joined or parted, which bears on everything."""
        self.memo.drop(_UNTIL_OBSERVED, observed)
        cells = self.memo.topics[_OBSERVED]
        for node_id in observed:
            # Most events repeat what was known, and leave these answers as they were.
            asked: Iterable[tuple[Any, Any]] = cells.get(node_id, {}).items()
            if any(self._read_times(node_id, *question) != answer for question, answer in asked):
                self.memo.drop(_OBSERVED, [node_id])
        return not changed or self._take_in_facts(changed)

    def _take_in_facts(self, changed: dict[int, Node]) -> bool:
        before = {node: self.rows.kept(node_id) for node_id, node in changed.items()}
        read, drop = self.rows.read_again(changed), self.memo.drop
        said = [(node, row) for node in changed.values() for row in self.rows.of(node)]
        spelled = [(node.name, node) for node in changed.values()]
        spelled += [(self._fact(row).label, node) for node, row in said if row.aspect == Dataset.aspect]
        endings = {ending_of(text) for text, node in spelled if self.rows.add_spelling(text, node)}
        if not (identity := self.identity.after(changed.values())):
            return False
        drop(_CALLED, endings if identity is self.identity else [""])
        self.identity = identity
        for node, row in said:
            if row.aspect == Ending.aspect and (successor := self._fact(row).successor):
                drop(_RENAMED, [successor := identity.canonical(successor)])
                if self._successors is not None:
                    self._successors[successor].add(node)
        for node, was in before.items():
            drop(_MENTIONED, [identity.canonical(node)])
            if was is None or {*was} != {*self.rows.of(node)}:
                drop(_SAID, [identity.canonical(node)])
        drop(_READERS, map(identity.canonical, read))
        drop(_WITNESS, {row.witness for _, row in said})
        drop(_WITNESS, [name for name, cell in self.memo.topics[_WITNESS].items() if Mention.aspect in cell])
        drop(_ANYTHING, [None])
        for aspect, cell in self.memo.topics[_HAVING].items():
            if cell and self._has_moved(aspect, set(cell[None]), changed.values()):
                drop(_HAVING, [aspect])
        return True

    def _has_moved(self, aspect: Hashable, listed: set[Node], changed: Collection[Node]) -> bool:
        return any(
            (names[0] in listed) != any(self.rows.has(name, aspect) for name in names)
            for names in map(self.identity.members, changed)
        )

    def _fact(self, row: Row) -> Any:
        return self.rows.fact(row.aspect, row.content_hash)

    def _by_aspect(self, node: Node, is_mention: bool) -> dict[str, list[Statement[Any]]]:
        read = self.rows.mentions if is_mention else self.rows.of
        rows = [(name, row) for name in self.identity.members(node) for row in read(name)]
        found: dict[str, list[Statement[Any]]] = {}
        for name, row in sorted(rows, key=lambda pair: (pair[1].since, pair[1].witness, pair[0])):
            found.setdefault(row.aspect, []).append(Statement(self.rows, name, row))
        return found

    def _times(self, said: Statement[Any], *asked: Any) -> list[datetime]:
        node_id, question = self.rows.id_of(said.node), (said.aspect, said.witness, *asked)
        if not self.memo.is_working:
            return self._read_times(node_id, *question)
        return [
            *self.memo.answer(
                self.memo.topics[_OBSERVED][node_id], question, self._read_times, node_id, *question
            )
        ]

    def _read_times(
        self, node_id: int | None, aspect: str, witness: str, query: Any, moment: datetime | None, limit: int
    ) -> list[datetime]:
        asked = {"node_id": node_id, "aspect": aspect, "witness": witness, "moment": moment, "limit": limit}
        return list(self.connection.scalars(query, asked))

    def _kept(self, topic: str, subject: Hashable, work: Callable[[], Result]) -> Result:
        return self.memo.answer(self.memo.topics[topic][subject], None, work)

    def _depend_on(self, topic: str, subject: Hashable) -> None:
        if self.memo.is_working:
            self.memo.depend_on(self.memo.topics[topic][subject])

    def _canonical(self, found: Iterable[Node]) -> list[Node]:
        return sorted(set(map(self.identity.canonical, found)))


def _name(row: Any) -> Node:
    return Node(row.namespace, row.name)
