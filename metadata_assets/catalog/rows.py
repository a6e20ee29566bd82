"""The store's rows about nodes, read as they are needed and kept.

A question that has asked for a good part of the catalog will ask for more, and then one query for
everything is cheaper than one for each node.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from sys import intern
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.facts import KINDS, Fact, Mention, Node
from metadata_assets.store.endings import stored_ending
from metadata_assets.store.parts import in_parts
from metadata_assets.store.schema import contents, facts, inputs, nodes, spellings

_FEWEST_BEFORE_ALL, _SHARE_BEFORE_ALL = 100, 0.04
_ids: sa.BindParameter[list[int]] = sa.bindparam("ids", expanding=True)
_NAME = (nodes.c.namespace, nodes.c.name)
_SPELLINGS = sa.select(spellings.c.ending, spellings.c.spelling, nodes.c.id, *_NAME).join(nodes)
_SPELLINGS_OF = _SPELLINGS.where(spellings.c.ending == sa.bindparam("ending"))
_ROWS = sa.select(*facts.c["node_id", "aspect", "witness", "valid_from", "valid_to", "content_hash"])
# As a list, so that the index skips the mentions.
_is_more_than_mention = facts.c.aspect.in_(sorted(KINDS.keys() - {Mention.aspect}))
_is_mention = facts.c.aspect == Mention.aspect
_MENTIONED = sa.select(nodes.c.id).where(
    nodes.c.id.in_(_ids), sa.exists().where(facts.c.node_id == nodes.c.id, _is_mention)
)
_BODY = sa.select(contents.c.body).where(contents.c.hash == sa.bindparam("hash"))
_of_aspect = facts.c.aspect == sa.bindparam("aspect")
_HELD_BODIES = sa.select(contents).where(
    contents.c.hash.in_(sa.select(facts.c.content_hash).where(_of_aspect, facts.c.valid_to.is_(None)))
)
_HAVING = sa.select(*_NAME).where(nodes.c.id.in_(sa.select(facts.c.node_id).where(_of_aspect)))
_READERS = (
    sa.select(inputs.c.source_id, *_NAME)
    .join_from(inputs, facts, inputs.c.content_hash == facts.c.content_hash)
    .join(nodes, nodes.c.id == facts.c.node_id)
    .distinct()
)
_READERS_OF = _READERS.where(inputs.c.source_id == sa.bindparam("id"))
_SOURCES_OF = (
    sa.select(facts.c.node_id, nodes.c.id, *_NAME)
    .join_from(facts, inputs, inputs.c.content_hash == facts.c.content_hash)
    .join(nodes, nodes.c.id == inputs.c.source_id)
    .where(facts.c.node_id.in_(_ids), _is_more_than_mention)
    .distinct()
)


class Row(NamedTuple):
    aspect: str
    witness: str
    since: datetime
    until: datetime | None
    content_hash: str


class _Shelf:
    """Some of the aspects' rows, by node."""

    def __init__(self, aspects: sa.ColumnElement[bool]) -> None:
        self._all = _ROWS.where(aspects)
        self._some = self._all.where(facts.c.node_id.in_(_ids))
        self.kept: dict[int, list[Row] | None] = {}
        """`None` for those that must be read again."""
        self.is_whole = False

    def get(self, node_id: int) -> list[Row] | None:
        return self.kept.get(node_id, [] if self.is_whole else None)

    def read(self, connection: sa.Connection, ids: list[int]) -> None:
        found = _by_node(connection.execute(self._some, {"ids": ids}).all())
        self.kept.update((node_id, found.get(node_id, [])) for node_id in ids)

    def read_all(self, connection: sa.Connection) -> None:
        if not self.is_whole:
            self.kept = {**_by_node(connection.execute(self._all).all()), **self.kept}
            self.is_whole = True


class Rows:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.bytes_read = 0
        self._ids: dict[Node, int] = {}
        self._spelled: dict[str, set[tuple[str, Node]]] = {}
        # A table has a mention from each job that reads it, and they matter only while it has no schema.
        self._said, self._mentions = _Shelf(_is_more_than_mention), _Shelf(_is_mention)
        self._readers: dict[int, set[Node]] = {}
        self._having: dict[str, set[Node]] = {}
        self._facts: dict[str, dict[str, Fact]] = defaultdict(dict)
        self._bodies: dict[str, str] = {}
        self._whole: set[str] = set()
        self._queries = Counter[str]()

    def run(self, query: sa.Executable, **values: object) -> Sequence[Any]:
        return self.connection.execute(query, values).all()

    def spelled(self, ending: str) -> Collection[tuple[str, Node]]:
        """The names and labels with that stored ending, each with its node."""
        if ending not in self._spelled and "spellings" not in self._whole:
            if self._is_asked_often("spellings"):
                self._read_all_spellings()
            else:
                self._keep_spellings(self.run(_SPELLINGS_OF, ending=ending))
                self._spelled.setdefault(ending, set())
        return self._spelled.get(ending, ())

    def id_of(self, node: Node) -> int | None:
        if node not in self._ids:
            self.spelled(stored_ending(node.name))
        return self._ids.get(node)

    def of(self, node: Node) -> list[Row]:
        """All but its mentions."""
        return self._from(self._said, node, "facts")

    def mentions(self, node: Node) -> list[Row]:
        return self._from(self._mentions, node, "mentions")

    def kept(self, node_id: int) -> list[Row] | None:
        """What `of` would give, without reading."""
        return self._said.get(node_id)

    def described(self) -> list[Node]:
        """Every node of which something was ever said."""
        self._read_all_spellings()
        self._said.read_all(self.connection)
        mentioned = self.having(Mention.aspect)
        return [node for node, node_id in self._ids.items() if self._said.get(node_id) or node in mentioned]

    def has(self, node: Node, aspect: object) -> bool:
        """With `None`, any aspect."""
        if any(aspect in (None, row.aspect) for row in self.of(node)):
            return True
        return aspect in (None, Mention.aspect) and node in self.having(Mention.aspect)

    def having(self, aspect: str) -> Collection[Node]:
        if aspect not in self._having:
            found = self.run(_HAVING, aspect=aspect)
            self._having[aspect] = set(map(Node._make, found))
        return self._having[aspect]

    def readers(self, node: Node) -> Collection[Node]:
        """Those that were ever said to read it."""
        if (node_id := self.id_of(node)) is None:
            return ()
        if node_id not in self._readers and "readers" not in self._whole:
            if self._is_asked_often("readers"):
                self._whole.add("readers")
                found = self.run(_READERS)
            else:
                found = self.run(_READERS_OF, id=node_id)
            for source_id, namespace, name in found:
                self._readers.setdefault(source_id, set()).add(Node(intern(namespace), intern(name)))
            self._readers.setdefault(node_id, set())
        return self._readers.get(node_id, ())

    def fact(self, aspect: str, content_hash: str, body: str | None = None) -> Fact:
        known = self._facts[aspect]
        if content_hash not in known:
            body = body or self._body(aspect, content_hash)
            known[content_hash] = KINDS[aspect].from_json(json.loads(body))
            self.bytes_read += len(body)
        return known[content_hash]

    def end_question(self) -> None:
        """For one that is kept: many small questions do not add up to a large one."""
        self._queries.clear()
        self._bodies.clear()

    def read_again(self, changed: dict[int, Node]) -> set[Node]:
        """After the facts of these have changed. Returns the nodes that may have gained a reader."""
        read: set[Node] = set()
        mentioned: set[int] = set()
        self._mentions.kept.update(dict.fromkeys(changed))
        for part in in_parts(changed):
            self._said.read(self.connection, part)
            mentioned.update(row.id for row in self.run(_MENTIONED, ids=part))
            for reader_id, source_id, *name in self.run(_SOURCES_OF, ids=part):
                read.add(Node(*name))
                if source_id in self._readers or "readers" in self._whole:
                    self._readers.setdefault(source_id, set()).add(changed[reader_id])
        for node_id, node in changed.items():
            self._ids[node] = node_id
            aspects = {row.aspect for row in self.of(node)} | (
                {Mention.aspect} if node_id in mentioned else set()
            )
            for aspect, having in self._having.items():
                (having.add if aspect in aspects else having.discard)(node)
        return read

    def add_spelling(self, text: str, node: Node) -> bool:
        """False if it was known to be there."""
        if (ending := stored_ending(text)) in self._spelled or "spellings" in self._whole:
            if (text, node) in (known := self._spelled.setdefault(ending, set())):
                return False
            known.add((text, node))
        return True

    def _body(self, aspect: str, content_hash: str) -> str:
        if content_hash not in self._bodies and self._is_asked_often(aspect):
            known = self._facts[aspect]
            found = self.run(_HELD_BODIES, aspect=aspect)
            self._bodies.update((key, body) for key, body in found if key not in known)
        body = self._bodies.pop(content_hash, None)
        return body or str(self.connection.execute(_BODY, {"hash": content_hash}).scalar_one())

    def _is_asked_often(self, what: str) -> bool:
        """It says so once."""
        self._queries[what] += 1
        return self._queries[what] >= _FEWEST_BEFORE_ALL and self._queries[what] == self._often

    @cached_property
    def _often(self) -> int:
        count = self.connection.scalar(sa.select(sa.func.max(nodes.c.id))) or 0
        return max(_FEWEST_BEFORE_ALL, int(count * _SHARE_BEFORE_ALL))

    def _read_all_spellings(self) -> None:
        if "spellings" not in self._whole:
            self._keep_spellings(self.run(_SPELLINGS))
            self._whole.add("spellings")

    def _keep_spellings(self, found: Iterable[Any]) -> None:
        for ending, text, node_id, namespace, name in found:
            node = Node(intern(namespace), intern(name))
            self._ids[node] = node_id
            self._spelled.setdefault(ending, set()).add((intern(text), node))

    def _from(self, shelf: _Shelf, node: Node, what: str) -> list[Row]:
        if (node_id := self.id_of(node)) is None:
            return []
        if shelf.get(node_id) is None and self._is_asked_often(what):
            shelf.read_all(self.connection)
        if shelf.get(node_id) is None:
            shelf.read(self.connection, [node_id])
        return shelf.get(node_id) or []


def _by_node(found: Iterable[Any]) -> dict[int, list[Row]]:
    rows: dict[int, list[Row]] = {}
    for node_id, aspect, witness, since, until, content_hash in found:
        rows.setdefault(node_id, []).append(Row(intern(aspect), intern(witness), since, until, content_hash))
    return rows
