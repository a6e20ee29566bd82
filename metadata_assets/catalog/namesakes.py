"""`Identity` for the names that are asked about, without reading the others.

Two names can be one table only if they are spelled alike or a chain of aliases joins them. So each such
circle gets an `Identity` of its own, and most names are alone in theirs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import cast

import sqlalchemy as sa

from metadata_assets.catalog.facts import Aliases, Dataset, Derivation, Node
from metadata_assets.catalog.identity import Identity, Key, Namespaces, Pair
from metadata_assets.catalog.rows import Rows
from metadata_assets.catalog.spellings import place_of, spelling
from metadata_assets.catalog.witnesses import CATALOG_SETTINGS, is_harvest, is_reader
from metadata_assets.store.endings import ending_of, stored_ending
from metadata_assets.store.schema import contents, facts, nodes

_ALIASES = (
    sa.select(facts.c.witness, nodes.c.namespace, nodes.c.name, contents.c.hash, contents.c.body)
    .select_from(facts.join(nodes).join(contents))
    .where(facts.c.aspect == Aliases.aspect, facts.c.valid_to.is_(None))
)
_DESCRIBED_NAMESPACES = (
    sa.select(nodes.c.namespace)
    .where(sa.exists().where(facts.c.node_id == nodes.c.id, facts.c.witness != CATALOG_SETTINGS))
    .distinct()
)


class Namesakes:
    def __init__(self, rows: Rows, *, with_configured_aliases: bool = True) -> None:
        self._rows, self._with_configured_aliases = rows, with_configured_aliases
        self._members: dict[Node, list[Node]] = {}
        self._aliases: dict[Node, list[Node]] = {}
        self._unstored: set[Node] = set()
        self._alike: dict[str, dict[Key, set[Node]]] = {}
        self._identities: dict[Key, Identity] = {}
        self._files: set[str] | None = None

    def members(self, node: Node) -> list[Node]:
        """All its names, the one that Assay uses first."""
        if found := self._members.get(node):
            return found
        key = self._key(node)
        alike = self._spelled_alike(key)
        if node not in alike:
            self._unstored.add(node)
        if key in self._pairs_at or len(alike) > 1:
            identity = self._identities.get(key) or self._identity(key)
            self._aliases[node], found = identity.aliases(node), identity.members(node)
        elif alike and node not in alike:
            found = self._identity(key).members(node)
        self._members[node] = found = found or [node]
        return found

    def canonical(self, node: Node) -> Node:
        return (self._members.get(node) or self.members(node))[0]

    def aliases(self, node: Node) -> list[Node]:
        self.members(node)
        return self._aliases.get(node, [])

    def spelled(self, ending: str) -> list[tuple[str, Node]]:
        """Every name and label that may have that ending, each with its node as it was named."""
        paired = ((node.name, node) for node in self._paired_by_ending.get(ending, ()))
        return [*self._rows.spelled(ending), *self._rows.spelled(""), *paired]

    def size(self) -> int:
        return len(self._members)

    def after(self, changed: Collection[Node]) -> "Namesakes | None":
        """Up to date with rows that were read again. `None` if an answer that it gave no longer holds."""
        fresh = Namesakes(self._rows, with_configured_aliases=self._with_configured_aliases)
        doubted: Iterable[Node] = self._members
        if not self._differs_at_large(fresh, changed):
            keys = set(map(self._key, changed))
            for _, name in keys:
                self._alike.pop(ending_of(name), None)
            circles = {other for key in keys for other in self._circle(key)}
            for key in circles:
                self._identities.pop(key, None)
            fresh, doubted = self, self._unstored.union(*map(self._spelled_alike, circles))
            self._unstored = set()
        given = {
            n: (self._members.pop(n), self._aliases.pop(n, [])) for n in list(doubted) if n in self._members
        }
        is_same = all((fresh.members(node), fresh.aliases(node)) == was for node, was in given.items())
        return fresh if is_same else None

    def _differs_at_large(self, fresh: "Namesakes", changed: Collection[Node]) -> bool:
        """Whether more than the circles of these nodes may be affected."""
        if not all(stored_ending(node.name) for node in changed):
            return True
        has_aliases = any(row.aspect == Aliases.aspect for node in changed for row in self._rows.of(node))
        if (has_aliases or not self._paired.isdisjoint(changed)) and fresh._pairs != self._pairs:
            return True
        has_files = any(place_of(node.namespace).is_file_database for node in changed)
        return has_files and self._files is not None and self._files != fresh._file_namespaces()

    def _key(self, node: Node) -> Key:
        """Coarser than `Identity`, which may keep two letter cases apart."""
        place, name = spelling(self._namespaces.place(node.namespace), node.name)
        return place, name.lower() if place.ignores_case else name

    def _spelled_alike(self, key: Key) -> set[Node]:
        if (ending := ending_of(key[1])) not in self._alike:
            found = defaultdict(set)
            for text, node in (*self._rows.spelled(ending), *self._unusual.get(ending, ())):
                if text == node.name:
                    found[self._key(node)].add(node)
            self._alike[ending] = dict(found)
        return self._alike[ending].get(key, set())

    def _circle(self, key: Key) -> set[Key]:
        found, pending = {key}, [key]
        while pending:
            joined = {self._key(node) for pair in self._pairs_at.get(pending.pop(), ()) for node in pair}
            pending += joined - found
            found |= joined
        return found

    def _identity(self, key: Key) -> Identity:
        circle = self._circle(key)
        named = {node for each in circle for node in self._spelled_alike(each)}
        pairs = {pair for each in circle for pair in self._pairs_at.get(each, ())}
        said = [(node, row) for node in named for row in (*self._rows.of(node), *self._rows.mentions(node))]
        said = [(node, row) for node, row in said if row.witness != CATALOG_SETTINGS]
        harvests = defaultdict(list)
        for node, row in said:
            if row.aspect == Dataset.aspect and row.until is None and is_harvest(row.witness):
                harvests[row.witness].append(node)
        symlinks, configured = self._pairs
        identity = Identity(
            named,
            described={node for node, _ in said},
            written={
                node
                for node, row in said
                if row.aspect in (Dataset.aspect, Derivation.aspect) and not is_reader(row.witness)
            },
            harvests=harvests,
            symlinks=pairs & symlinks,
            configured=[pair for pair in configured if pair in pairs or not pair[0].name],
            namespaces=self._namespaces,
        )
        self._identities |= dict.fromkeys(circle, identity)
        return identity

    @cached_property
    def _pairs(self) -> tuple[set[Pair], list[Pair]]:
        """Those that producers report, and those of assay.yaml."""
        found: dict[bool, set[Pair]] = {True: set(), False: set()}
        for witness, namespace, name, content_hash, body in self._rows.run(_ALIASES):
            others = cast(Aliases, self._rows.fact(Aliases.aspect, content_hash, body)).nodes
            found[witness == CATALOG_SETTINGS].update((Node(namespace, name), other) for other in others)
        return found[False], sorted(found[True]) if self._with_configured_aliases else []

    @cached_property
    def _table_pairs(self) -> list[Pair]:
        symlinks, configured = self._pairs
        return [*symlinks, *(pair for pair in configured if pair[0].name)]

    @cached_property
    def _paired(self) -> set[Node]:
        return {node for pair in self._table_pairs for node in pair}

    @cached_property
    def _paired_by_ending(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self._paired:
            found[ending_of(node.name)].append(node)
        return found

    @cached_property
    def _pairs_at(self) -> dict[Key, list[Pair]]:
        found = defaultdict(list)
        for pair in self._table_pairs:
            for node in pair:
                found[self._key(node)].append(pair)
        return dict(found)

    @cached_property
    def _unusual(self) -> dict[str, list[tuple[str, Node]]]:
        """Those that are stored without an ending, by the one that their namespace gives them."""
        found = defaultdict(list)
        for text, node in self._rows.spelled(""):
            found[ending_of(self._key(node)[1])].append((text, node))
        return found

    @cached_property
    def _namespaces(self) -> Namespaces:
        return Namespaces(self._file_namespaces, self._pairs[1])

    def _file_namespaces(self) -> set[str]:
        known = [*self._rows.connection.scalars(_DESCRIBED_NAMESPACES), *(n.namespace for n in self._paired)]
        self._files = {namespace for namespace in known if place_of(namespace).is_file_database}
        return self._files
