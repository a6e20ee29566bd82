"""The rows that a transaction is changing: read in sets, changed in memory, and written in sets.

Writers take turns, and a draft ends with its transaction or savepoint, so nothing in it can be stale.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from metadata_assets.catalog.contents import Content, content_of
from metadata_assets.catalog.facts import KINDS, Consumer, Dataset, Derivation, Fact, Node
from metadata_assets.catalog.indexing import index_labels, index_nodes, stamp
from metadata_assets.catalog.intervals import Interval
from metadata_assets.catalog.testimony import BEGINNING, Subject, Testimony, Word
from metadata_assets.store.batches import Delete, Insert, Lookup, Row, fixed
from metadata_assets.store.schema import Instant, contents, facts, inputs, nodes, observations

_keys: dict[str, sa.BindParameter[Any]] = {
    name: sa.bindparam(name)
    for name in ("node_id", "aspect", "witness", "namespace", "name", "origin", "hash")
}
_since = sa.bindparam("since", type_=Instant())


def _by(query: sa.Select[*tuple[Any, ...]], table: sa.Table, *names: str, is_timed: bool = False) -> Lookup:
    keys = [_keys[name] for name in names]
    return Lookup(query.where(*(table.c[key.key] == key for key in keys)), *keys, *[_since] * is_timed)


_SUBJECT = ("node_id", "aspect", "witness")
_WORD = observations.c["event_time", "content_hash", "origin", "tentative_size"]
_earlier = observations.alias("earlier").c
_anchor = (
    sa.select(_earlier.event_time)
    .where(*(_earlier[name] == _keys[name] for name in _SUBJECT))
    .where(_earlier.event_time < _since, _earlier.tentative_size.is_(None))
    .order_by(_earlier.event_time.desc())
    .limit(fixed(1))
    .offset(fixed(0))
    .scalar_subquery()
)
_from_anchor = observations.c.event_time >= sa.func.coalesce(_anchor, sa.literal_column("'0001-01-01'"))
_lasting = facts.c.valid_to.is_(None) | (facts.c.valid_to >= _since)
_named = sa.select(nodes.c.id, nodes.c.namespace, nodes.c.name)

_NODE_IDS = _by(sa.select(nodes.c.id), nodes, "namespace", "name")
_WORDS = _by(sa.select(*_WORD).where(_from_anchor), observations, *_SUBJECT, is_timed=True)
_INTERVALS = _by(
    sa.select(*facts.c["content_hash", "valid_from", "valid_to"]).where(_lasting),
    facts,
    *_SUBJECT,
    is_timed=True,
)
_OF_ORIGIN = _by(
    _named.add_columns(*observations.c["aspect", "witness"], *_WORD).join(observations),
    observations,
    "origin",
)
_OUTPUTS = _by(_named.join(facts).where(_lasting), facts, "witness", "aspect", is_timed=True)
_HELD = _by(
    sa.select(*facts.c["witness", "content_hash"]).where(facts.c.valid_to.is_(None)),
    facts,
    "node_id",
    "aspect",
)
_HAS_CONTENT = _by(sa.select(contents.c.hash), contents, "hash")
_BODY = _by(sa.select(contents.c.body), contents, "hash")

_NEW_NODES, _NEW_CONTENTS, _NEW_INPUTS = Insert(nodes, "namespace", "name"), Insert(contents), Insert(inputs)
_NEW_WORDS, _DROP_WORDS = Insert(observations), Delete(observations)
_NEW_INTERVALS = Insert(facts, *_SUBJECT, "content_hash", "valid_from", "valid_to")
_DROP_INTERVALS = Delete(facts)


class Draft:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._ids: dict[Node, int] = {}
        self._testimonies: dict[Subject, Testimony] = {}
        self._origins: dict[str, set[tuple[Subject, Word]]] = {}
        self._outputs: dict[str, set[Node]] = defaultdict(set)
        self._outputs_since: dict[str, datetime] = {}
        self._describers: dict[Node, set[str]] = defaultdict(set)
        self._schemas: dict[Node, Collection[Row]] = {}
        self._edited: dict[Subject, Testimony] = {}
        self._contents: dict[str, Content] = {}
        self._labels: set[tuple[Node, str]] = set()
        self._others: dict[Insert, dict[Hashable, Row]] = defaultdict(dict)

    # Reading

    def read_origins(self, origins: Iterable[str]) -> None:
        wanted = [(origin,) for origin in dict.fromkeys(origins) if origin not in self._origins]
        for (origin,), rows in zip(wanted, _OF_ORIGIN(self.connection, wanted), strict=True):
            self._origins[origin] = {(Subject(self._node(row), *row[3:5]), Word(*row[5:])) for row in rows}

    def of_origin(self, origin: str) -> set[tuple[Subject, Word]]:
        """The caller keeps it in step with what it adds and removes."""
        if origin not in self._origins:
            self.read_origins([origin])
        return self._origins[origin]

    def read_outputs(self, jobs: Mapping[str, datetime]) -> None:
        known = self._outputs_since
        wanted = [
            (job, Derivation.aspect, at) for job, at in jobs.items() if job not in known or at < known[job]
        ]
        for (job, _, at), rows in zip(wanted, _OUTPUTS(self.connection, wanted), strict=True):
            self._outputs[job].update(map(self._node, rows))
            known[job] = at

    def outputs(self, job: str, since: datetime) -> list[Subject]:
        """Every derivation of its that may have lasted until then, and perhaps others."""
        if job not in self._outputs_since or since < self._outputs_since[job]:
            self.read_outputs({job: since})
        return [Subject(node, Derivation.aspect, job) for node in self._outputs[job]]

    def read_testimonies(self, subjects: Mapping[Subject, datetime]) -> None:
        """Each from its last firm word before that time, so the work does not grow with history."""
        known = self._testimonies
        wanted = {s: at for s, at in subjects.items() if s not in known or not known[s].anchor(at)}
        if not self._edited.keys().isdisjoint(wanted):
            self.write()
        self._find(subject.node for subject in wanted)
        stored = {
            s: (self._ids[s.node], s.aspect, s.witness, at) for s, at in wanted.items() if s.node in self._ids
        }
        words, floors = {}, {}
        for (subject, key), rows in zip(
            stored.items(), _WORDS(self.connection, stored.values()), strict=True
        ):
            if rows:
                words[subject] = [Word(*row) for row in rows]
                firm = [at for at, _, _, size in rows if size is None and at < key[3]]
                floors[subject] = (*key[:3], max(firm, default=BEGINNING))
        found = dict(zip(floors, _INTERVALS(self.connection, floors.values()), strict=True))
        for subject in wanted:
            if subject in found:
                known[subject] = Testimony(
                    floors[subject][3], words[subject], map(Interval._make, found[subject])
                )
            else:
                known[subject] = Testimony(BEGINNING, (), ())
            if subject.aspect == Derivation.aspect:
                self._outputs[subject.witness].add(subject.node)
            elif subject.aspect == Dataset.aspect:
                self._describers[subject.node].add(subject.witness)

    def testimony(self, subject: Subject, since: datetime) -> Testimony:
        """With every word from then on. It is good until the draft is next asked about that subject."""
        if (found := self._testimonies.get(subject)) and found.floor <= since:
            return found
        self.read_testimonies({subject: since})
        return self._testimonies[subject]

    def schemas(self, node: Node) -> set[str]:
        """The hashes of those that any witness holds to."""
        if node not in self._schemas:
            self._read_schemas({node, *self._describers} - self._schemas.keys())
        held: dict[str, str] = dict(self._schemas[node])
        for witness in self._describers[node]:
            held.pop(witness, None)
            for interval in self._testimonies[Subject(node, Dataset.aspect, witness)].intervals[-1:]:
                if interval.end is None:
                    held[witness] = interval.content_hash
        return set(held.values())

    def _read_schemas(self, wanted: Collection[Node]) -> None:
        """Where one table of a batch has a new schema, many have."""
        self._schemas.update(dict.fromkeys(self._find(wanted), ()))
        keys = {node: (self._ids[node], Dataset.aspect) for node in wanted if node in self._ids}
        self._schemas.update(zip(keys, _HELD(self.connection, keys.values()), strict=True))

    def fact(self, aspect: str, content_hash: str) -> Fact:
        if content := self._contents.get(content_hash):
            body = content.body or content_of(content.read()).body
        else:
            ((body,),) = _BODY(self.connection, [(content_hash,)])[0]
        return KINDS[aspect].from_json(json.loads(body or ""))

    # Changing

    def edit(self, subject: Subject, since: datetime) -> Testimony:
        self._edited[subject] = found = self.testimony(subject, since)
        return found

    def keep(self, node: Node, content: Content) -> None:
        self._contents.setdefault(content.hash, content)
        if content.label is not None and content.label != node.name:
            self._labels.add((node, content.label))

    def queue(self, insert: Insert, key: Hashable, row: Row) -> None:
        """A row of another table, to be written with the rest. It replaces one queued under the same key."""
        self._others[insert][key] = row

    def node_id(self, node: Node) -> int:
        """A new node is stored at once."""
        if node not in self._ids:
            self._store_nodes([node])
        return self._ids[node]

    # Writing

    def write(self) -> None:
        connection, ids = self.connection, self._ids
        self._store_nodes(subject.node for subject in self._edited)
        self._write_contents()
        index_labels(connection, [(ids[node], label) for node, label in sorted(self._labels)])
        self._write_testimonies()
        for insert, rows in self._others.items():
            insert(connection, rows.values())
        self._edited, self._contents, self._labels = {}, {}, set()
        self._others.clear()

    def _write_contents(self) -> None:
        stored = _HAS_CONTENT(self.connection, [(content_hash,) for content_hash in self._contents])
        new = [content for content, found in zip(self._contents.values(), stored, strict=True) if not found]
        read = [
            (source, content.hash)
            for content in new
            if isinstance(fact := content.read(), Derivation | Consumer)
            for source in sorted({link.source for link in fact.links})
        ]
        self._store_nodes(source for source, _ in read)
        _NEW_CONTENTS(self.connection, [(c.hash, c.body or content_of(c.read()).body) for c in new])
        _NEW_INPUTS(self.connection, [(self._ids[source], content_hash) for source, content_hash in read])

    def _write_testimonies(self) -> None:
        old_words: list[Row] = []
        new_words: list[Row] = []
        old_intervals: list[Row] = []
        new_intervals: list[Row] = []
        observed, changed = set(), set()
        for (node, aspect, witness), said in self._edited.items():
            key = (self._ids[node], aspect, witness)
            observed.add(key[0])
            old_words += [key + word[:3] for word in said.removed]
            new_words += [key + word for word in said.added]
            if said.intervals != said.stored_intervals:
                changed.add(key[0])
                before, after = set(said.stored_intervals), set(said.intervals)
                old_intervals += [(*key, interval.start) for interval in before - after]
                new_intervals += [key + interval for interval in after - before]
            said.mark_stored()
        _DROP_WORDS(self.connection, old_words)
        _NEW_WORDS(self.connection, new_words)
        _DROP_INTERVALS(self.connection, old_intervals)
        _NEW_INTERVALS(self.connection, new_intervals)
        stamp(self.connection, observed=observed, changed=changed)

    def _store_nodes(self, wanted: Iterable[Node]) -> None:
        if new := self._find(wanted):
            _NEW_NODES(self.connection, list(map(tuple, new)))
            self._find(new)
            index_nodes(self.connection, [(self._ids[node], node.name) for node in new])

    def _find(self, wanted: Iterable[Node]) -> Collection[Node]:
        """Returns those that are not stored. That is never kept: another draft may add them."""
        if not (unknown := [node for node in dict.fromkeys(wanted) if node not in self._ids]):
            return ()
        for node, rows in zip(unknown, _NODE_IDS(self.connection, unknown), strict=True):
            if rows:
                self._ids[node] = rows[0][0]
        return [node for node in unknown if node not in self._ids]

    def _node(self, row: Row) -> Node:
        self._ids[node := Node(row[1], row[2])] = row[0]
        return node
