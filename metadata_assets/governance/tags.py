"""Which tags a column has, as a function of the catalog's facts.

Tags belong to data and not to edges: a copy stays sensitive after its source is renamed, dropped or cleaned.
So every write in history is followed, to find until when each column held each tag. Those that hold it still
are tagged. From when they held it is not asked, so a tag that is entered today covers yesterday's copies.

A table's tags follow from those of the tables that ever fed it, so only these are read.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, Literal

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.memo import Result
from metadata_assets.config.governance import GovernanceSettings
from metadata_assets.governance.circles import upstream_first
from metadata_assets.governance.flows import SOMEWHERE, UNLISTED, Channels, Flow, Flows, anywhere_in
from metadata_assets.governance.own import Claim, Exemption, claims, exemptions
from metadata_assets.governance.places import Places
from metadata_assets.governance.vocabulary import Vocabulary
from metadata_assets.governance.writes import FOREVER
from metadata_assets.lineage.collector import paused_collector

Standing = Literal["own", "inherited", "may contain"]


@dataclass(frozen=True, eq=False, slots=True)
class Tag:
    name: str
    standing: Standing
    spot: Spot
    witness: str
    """Who put it on the first spot of its path."""
    kept: str | None = None
    """Why it stays, if today's lineage alone would not bring it."""
    held_until: datetime = FOREVER
    parent: "Tag | None" = field(default=None, repr=False)
    steps: int = field(default=0, repr=False)

    @property
    def is_certain(self) -> bool:
        return self.standing != "may contain"

    @property
    def path(self) -> list[Spot]:
        """From where it was put to here."""
        spots: list[Spot] = []
        step: Tag | None = self
        while step:
            if step.spot.node.name and [step.spot] != spots[-1:]:
                spots.append(step.spot)
            step = step.parent
        return spots[::-1]


Reached = dict[Spot, list[Tag]]
"""For the places of one table, every tag that they ever held."""


class Tags:
    def __init__(
        self, graph: Graph, settings: GovernanceSettings | None = None, further: Iterable[Claim] = ()
    ) -> None:
        """`further` are tags from outside the catalog: the glossary's."""
        self.graph, self.settings = graph, settings or GovernanceSettings()
        self.vocabulary, self.places = Vocabulary(self.settings), Places(graph)
        self._channels = Channels(graph, self.places)
        self._further: dict[Node, list[Claim]] = {}
        for claim in further:
            for place in self.places.now(claim.place):
                self._further.setdefault(place.node, []).append(claim._replace(place=place))
        self.given = (self.settings, self._further)
        """All that tags depend on beside the graph."""

    def remembered(self, topic: str, subject: Hashable, work: Callable[[], Result]) -> Result:
        """For what follows from the graph and these tags alone."""
        return self.graph.remembered(topic, subject, work, self.given)

    def of(self, spot: Spot) -> list[Tag]:
        """By name. A table has its own tags, and may contain what reached it through a lineage gap."""
        if not (reached := self._reached(self.places.table(spot.node))):
            return []
        places = self.places.now(spot)
        unlisted = Spot(places[0].node, UNLISTED)
        if unlisted in reached and (not spot.column or not self._channels.knows(places[0])):
            places.append(unlisted)
        if not (found := [t for place in places for t in reached.get(place, ()) if t.held_until == FOREVER]):
            return []
        best = {tag.name: tag for tag in sorted(found, key=lambda t: (t.is_certain, t.standing == "own"))}
        return [best[name] for name in sorted(best)]

    def is_sensitive(self, name: str) -> bool:
        return self.vocabulary.is_sensitive(name)

    def exemptions(self, spot: Spot) -> list[Exemption]:
        column = self.places.now(spot)[-1].column
        return [entry for entry in self._exemptions(spot.node) if entry.column == column]

    def claims(self, spot: Spot) -> list[Claim]:
        """Who says that it has which tag, even if a person has overruled that."""
        return [claim for place in self.places.now(spot) for claim in self._claims(place.node).get(place, ())]

    def bringers(self, spot: Spot, name: str) -> list[Spot]:
        """The inputs by which a tag comes to a column."""
        targets = self.places.now(spot)
        table = targets[0].node
        flows = Flows(self._channels, [table], lambda _: True)
        return sorted(
            {
                place
                for source in (table, *self._channels.sources(table))
                for place, tags in self._reached(source).items()
                for tag in tags
                if tag.name == name
                for flow in flows.out_of(place)
                if flow.target in targets and flows.carried_until(flow, tag.held_until)
            },
            key=str,
        )

    def _exemptions(self, node: Node) -> list[Exemption]:
        graph, places = self.graph, self.places
        return graph.remembered(
            "exemptions", node, lambda: list(exemptions(graph, places, places.table(node)))
        )

    def _claims(self, node: Node) -> dict[Spot, list[Claim]]:
        is_own_name = node.is_dataset and self.places.table(node) == node
        said = claims(self.graph, self.places, node) if is_own_name else ()
        found = defaultdict(list)
        for claim in (*said, *self._further.get(node, ())):
            found[claim.place].append(claim._replace(tag=self.vocabulary.name(claim.tag)))
        return found

    def _own(self, node: Node) -> list[tuple[Spot, Tag]]:
        def find() -> list[tuple[Spot, Tag]]:
            return [
                (place, Tag(name, "own", self._spelled(place), witness))
                for said in self._claims(node).values()
                for place, name, witness in said
                if all(entry.inputs for entry in self._ruled_out(place, name))
            ]

        return self.remembered("own tags", node, find)

    def _reached(self, node: Node) -> Reached:
        memo = self.graph.memo
        cells = memo.topic("tags", self.given)
        if not cells[node]:
            with paused_collector():
                sources = self._channels.sources
                for circle in upstream_first(node, lambda n: [s for s in sources(n) if not cells[s]]):
                    for table in circle:
                        memo.answer(cells[table], None, self._share_of, circle, table)
        memo.depend_on(cells[node])
        found: Reached = cells[node][None]
        return found

    def _share_of(self, circle: list[Node], table: Node) -> Reached:
        if len(circle) == 1:
            return self._spread(circle)
        found = self.remembered("tags in circles", circle[0], partial(self._spread, circle))
        return {place: tags for place, tags in found.items() if place.node == table}

    def _spread(self, circle: list[Node]) -> Reached:
        """The longest held come first, so a place is seldom visited twice. Then the plainest path does."""
        inside = set(circle)
        outside = sorted({source for node in circle for source in self._channels.sources(node)} - inside)
        tagged = {source: reached for source in outside if (reached := self._reached(source))}
        own = [pair for node in circle if node.name for pair in self._own(node)]
        if circle[0].name and not own and not tagged:
            return {}
        flows = Flows(self._channels, circle, lambda table: table in inside or table in tagged)
        order = count()
        queue: list[tuple[Any, ...]] = []

        def offer(arrivals: Iterable[tuple[Spot, Tag]]) -> None:
            for place, tag in arrivals:
                rank = (FOREVER - tag.held_until, bool(tag.kept), tag.steps, next(order))
                heapq.heappush(queue, (*rank, place, tag))

        offer(own if circle[0].name else self._loose_in(circle[0].namespace, flows))
        for place, tags in (pair for reached in tagged.values() for pair in reached.items()):
            for tag in tags:
                offer(self._passed_on(flows, flows.out_of(place), tag))
        best: dict[tuple[Spot, str, bool], Tag] = {}
        while queue:
            *_, place, tag = heapq.heappop(queue)
            known = [best.get((place, tag.name, certain)) for certain in {True, tag.is_certain}]
            if all(other is None or other.held_until < tag.held_until for other in known):
                best[place, tag.name, tag.is_certain] = tag
                offer(self._passed_on(flows, flows.out_of(place), tag))
        found: Reached = {}
        for (place, _, _), tag in best.items():
            found.setdefault(place, []).append(tag)
        return found

    def _loose_in(self, namespace: str, flows: Flows) -> Iterator[tuple[Spot, Tag]]:
        """What SQL that cannot be read at all may have picked up."""
        for node in sorted({*self.graph.history.nodes(), *self._further}):
            for place, tag in self._own(node) if node.namespace == namespace else ():
                if self.vocabulary.is_sensitive(tag.name):
                    yield from self._passed_on(flows, [Flow(place, anywhere_in(namespace))], tag)

    def _passed_on(self, flows: Flows, ways: Iterable[Flow], tag: Tag) -> Iterator[tuple[Spot, Tag]]:
        vocabulary, name = self.vocabulary, tag.name
        if not vocabulary.flows(name):
            return
        if tag.standing == "own" and not tag.spot.column and not vocabulary.is_sensitive(name):
            return
        for flow in ways:
            if (flow.is_hashed and vocabulary.stops_at_hash(name)) or self._is_stopped(flow, name):
                continue
            if until := flows.carried_until(flow, tag.held_until):
                standing: Standing = "inherited" if flow.is_certain and tag.is_certain else "may contain"
                kept = self._why_kept(flow, tag) or tag.kept
                yield (
                    flow.target,
                    Tag(
                        name,
                        standing,
                        self._spelled(flow.target),
                        tag.witness,
                        kept,
                        until,
                        tag,
                        tag.steps + 1,
                    ),
                )

    def _ruled_out(self, place: Spot, name: str) -> list[Exemption]:
        entries = self.exemptions(place) if self._exemptions(place.node) else ()
        return [entry for entry in entries if self.vocabulary.is_same(entry.tag, name)]

    def _is_stopped(self, flow: Flow, name: str) -> bool:
        today = self.places.now
        return any(
            set(today(flow.source)) & set(today(Spot(Node(namespace, table), column)))
            for entry in self._ruled_out(flow.target, name)
            for namespace, table, column in entry.inputs
        )

    def _why_kept(self, flow: Flow, tag: Tag) -> str | None:
        if not flow.write or not flow.write.derivation:
            return None
        graph, (source, column) = self.graph, flow.source
        if graph.is_gone(source) or column in graph.lost_columns(source):
            event = "is gone"
        elif tag.held_until != FOREVER:
            event = "no longer holds it"
        elif flow.write.until != FOREVER:
            event = "is no longer reported as an input"
        else:
            return None
        table = graph.label(flow.target.node)
        return f"{self.label(tag.spot)} {event}, but {table} is not known to have been rewritten without it"

    def label(self, spot: Spot) -> str:
        return ".".join(filter(None, (self.graph.label(spot.node) or spot.node.namespace, spot.column)))

    def _spelled(self, place: Spot) -> Spot:
        node, column = place
        if column is None or column in (SOMEWHERE, UNLISTED):
            return Spot(node, None)
        return Spot(node, self.places.listed(node).get(column, column))
