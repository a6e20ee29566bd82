"""Stewards' decisions. They name records and not clusters, so they outlast every later run."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import pairwise, product
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from metadata_assets.errors import InputError
from metadata_assets.store import ledger
from metadata_assets.store.hashing import hash_text
from metadata_assets.store.schema import decisions, reviews

Pair = tuple[str, str]
Kind = Literal["link", "separate", "override"]


@dataclass(frozen=True)
class Steward:
    actor: str
    at: datetime
    note: str | None = None


@dataclass(frozen=True)
class Decision:
    id: int
    entity: str
    kind: Kind
    details: dict[str, Any]
    """For a link or separation, `left` and `right`: a record each, followed by the others of its cluster
    where the decision is about them too. For an override, `mdm_id`, `field` and `value`."""
    review_id: int | None
    note: str | None
    actor: str
    decided_at: datetime
    undone_by: str | None
    undone_at: datetime | None
    is_idle: bool = False
    """Its records have left, so it is not in force. Only lists for people work that out."""

    @property
    def label(self) -> str:
        return f"D{self.id}"

    @property
    def pair(self) -> Pair:
        return self.details["left"][0], self.details["right"][0]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"id": self.label}

    def describe(self) -> str:
        if self.kind == "override":
            return f"{self.label}: {self.actor} set {self.details['field']} of {self.details['mdm_id']}"
        verb = "linked" if self.kind == "link" else "separated"
        return f"{self.label}: {self.actor} {verb} {' and '.join(self.pair)}"


def all_decisions(connection: sa.Connection, entity: str | None = None) -> list[Decision]:
    query = sa.select(decisions).order_by(decisions.c.id)
    return [
        Decision(**row._asdict())
        for row in connection.execute(query.filter_by(entity=entity) if entity else query)
    ]


def standing(made: Iterable[Decision], *kinds: Kind) -> list[Decision]:
    return [decision for decision in made if decision.kind in kinds and decision.undone_at is None]


def version_of(made: Iterable[Decision]) -> int:
    """Grows with every decision and every undoing."""
    return sum(1 if decision.undone_at is None else 2 for decision in made)


def decide(
    connection: sa.Connection,
    entity: str,
    kind: Kind,
    details: dict[str, Any],
    steward: Steward,
    review_id: int | None = None,
) -> Decision:
    row: dict[str, Any] = {
        "entity": entity,
        "kind": kind,
        "details": details,
        "review_id": review_id,
        "note": steward.note,
    }
    row |= {"actor": steward.actor, "decided_at": steward.at, "undone_by": None, "undone_at": None}
    if kind != "override":
        earlier = standing(all_decisions(connection, entity), "link", "separate")
        proposed = Decision(id=0, **row)
        if proposed.pair[0] == proposed.pair[1]:
            raise InputError(f"{proposed.pair[0]} is given twice. Name two different records.")
        for same in earlier:
            if same.kind == kind and set(same.pair) == set(proposed.pair):
                return same
        if conflict := [decision for decision in contradiction([*earlier, proposed]) if decision.id]:
            raise InputError(
                f"Refused to {kind} {' and '.join(proposed.pair)}: it contradicts "
                f"{'; '.join(decision.describe() for decision in conflict)}. "
                f"Undo one first, as in `assay review undo {conflict[0].label}`."
            )
    return _record(connection, row, steward)


def _record(connection: sa.Connection, row: dict[str, Any], steward: Steward) -> Decision:
    entity, kind, details = row["entity"], row["kind"], row["details"]
    decision = Decision(
        **connection.execute(decisions.insert().values(row).returning(decisions)).one()._asdict()
    )
    subject = (
        {"records": decision.pair} if kind != "override" else {k: details[k] for k in ("mdm_id", "field")}
    )
    entry = {"decision": decision.id, "entity": entity, "note_hash": hash_text(steward.note or ""), **subject}
    ledger.append(connection, f"steward.{kind}", entry, actor=steward.actor, at=steward.at)
    return decision


def standing_named(connection: sa.Connection, name: str) -> Decision:
    """`name` is a decision's label, such as D7, or the number of the review item that it decided."""
    made = all_decisions(connection)
    named = [d for d in made if name.upper() in (d.label, str(d.review_id))]
    if not (found := [d for d in named if d.undone_at is None]):
        hint = f"{named[-1].undone_by} has undone it." if named else "`assay review decisions` lists them."
        raise InputError(f'No standing decision is called "{name}". {hint}')
    return found[-1]


def undo(connection: sa.Connection, name: str, steward: Steward) -> Decision:
    decision = standing_named(connection, name)
    _end(connection, decision, steward)
    connection.execute(reviews.update().filter_by(id=decision.review_id).values(state="open"))
    return decision


def _end(connection: sa.Connection, decision: Decision, steward: Steward) -> None:
    undone = {"undone_by": steward.actor, "undone_at": steward.at}
    connection.execute(decisions.update().filter_by(id=decision.id).values(undone))
    ledger.append(connection, "steward.undo", {"decision": decision.id}, actor=steward.actor, at=steward.at)


def under_new_keys(decision: Decision, new_keys: Mapping[str, str]) -> Decision:
    if decision.kind == "override" or not new_keys:
        return decision
    sides = {side: [new_keys.get(key, key) for key in decision.details[side]] for side in ("left", "right")}
    return replace(decision, details=sides)


def carry_over(connection: sa.Connection, entity: str, new_keys: Mapping[str, str], at: datetime) -> int:
    """Replaces the decisions on records that have new keys, since the ledger holds each to its old ones.

    Returns by how much `version_of` has grown.
    """
    made = all_decisions(connection, entity)
    for old in standing(made, "link", "separate"):
        if (new := under_new_keys(old, new_keys)) == old:
            continue
        origin = f"carried over from {old.label} of {old.actor}"
        policy = Steward(ledger.POLICY, at, f"{origin}: {old.note}" if old.note else origin)
        _end(connection, old, policy)
        row = {"entity": entity, "kind": old.kind, "details": new.details, "review_id": old.review_id}
        _record(connection, row | {"note": policy.note, "actor": policy.actor, "decided_at": at}, policy)
        item = reviews.update().filter_by(id=old.review_id)
        connection.execute(item.values(left_key=new.pair[0], right_key=new.pair[1]))
    return version_of(all_decisions(connection, entity)) - version_of(made)


def idle(made: Sequence[Decision], keys: pl.Series) -> list[str]:
    """The labels of the links and separations that have a side with none of these records."""
    sides = [
        (d.label, d.details[side]) for d in standing(made, "link", "separate") for side in ("left", "right")
    ]
    present = set(keys.filter(keys.is_in([key for _, side in sides for key in side]))) if sides else set()
    return list(dict.fromkeys(label for label, side in sides if present.isdisjoint(side)))


def contradiction(made: Sequence[Decision]) -> list[Decision]:
    """A separation and the chain of links that joins its two sides, if there is one."""
    neighbours = _neighbours(standing(made, "link"))
    for separation in standing(made, "separate"):
        for start in neighbours.keys() & separation.details["left"]:
            paths = _paths(neighbours, start)
            if ends := paths.keys() & separation.details["right"]:
                return [separation, *paths[min(ends)]]
    return []


def constraints(made: Sequence[Decision], keys: pl.Series) -> tuple[list[Pair], list[Pair]]:
    """The pairs of present records that must, and that must never, be in one cluster."""
    links, separations = standing(made, "link"), standing(made, "separate")
    named = [key for d in (*links, *separations) for side in ("left", "right") for key in d.details[side]]
    present = set(keys.filter(keys.is_in(named))) if named else set()
    # Absent records stay in their groups, so that a chain of links holds when its middle leaves.
    groups: dict[str, set[str]] = {key: {key} for key in named}

    def join(left: str, right: str) -> None:
        if groups[left] is not groups[right]:
            joined = groups[left] | groups[right]
            groups.update(dict.fromkeys(joined, joined))

    for link in links:
        join(*link.pair)
    apart = {
        (left, right)
        for separation in separations
        for left, right in product(separation.details["left"], separation.details["right"])
        if groups[left] is not groups[right]
    }
    # The rest of the two clusters comes along, but gives way to a separation.
    for link in links:
        for member in (*link.details["left"], *link.details["right"]):
            both = groups[link.pair[0]] | groups[member]
            if not any(left in both and right in both for left, right in apart):
                join(link.pair[0], member)

    must = {pair for group in groups.values() for pair in pairwise(sorted(group & present))}
    stand_ins = ((groups[left] & present, groups[right] & present) for left, right in apart)
    return sorted(must), sorted({(min(left), min(right)) for left, right in stand_ins if left and right})


def _neighbours(links: Iterable[Decision]) -> dict[str, list[tuple[str, Decision]]]:
    neighbours = defaultdict(list)
    for link in links:
        left, right = link.pair
        neighbours[left].append((right, link))
        neighbours[right].append((left, link))
    return dict(neighbours)


def _paths(neighbours: dict[str, list[tuple[str, Decision]]], start: str) -> dict[str, list[Decision]]:
    paths: dict[str, list[Decision]] = {start: []}
    queue = deque([start])
    while queue:
        record = queue.popleft()
        for other, link in neighbours[record]:
            if other not in paths:
                paths[other] = [*paths[record], link]
                queue.append(other)
    return paths
