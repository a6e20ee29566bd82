"""Stewards' decisions, each allowed only in the caller's domain. Commands and routes share them."""

from collections.abc import Collection, Iterable
from datetime import datetime

from metadata_assets.access.guard import Guard
from metadata_assets.access.matching import domains_of_records, field_tags, masked_decisions
from metadata_assets.access.policy import Permission
from metadata_assets.errors import InputError
from metadata_assets.mastering import decisions, queue, stewardship
from metadata_assets.mastering.decisions import Decision, Kind, Steward
from metadata_assets.mastering.entities import find_records
from metadata_assets.mastering.lookup import look_up


class Desk:
    """A pair is in the domains of both its records, and a golden record in those of all its members."""

    def __init__(self, guard: Guard, at: datetime, reason: str | None = None) -> None:
        guard.require(Permission.RECORDS)
        self._guard, self._store = guard, guard.store
        self._steward = Steward(guard.caller.name, at, reason)

    def settle(self, item: str, *, is_match: bool) -> Decision:
        self._require_item(item)
        return self._shown(queue.settle(self._store, item, is_match=is_match, steward=self._steward))

    def assign(self, item: str, assignee: str) -> None:
        self._require_item(item)
        if not assignee.strip():
            raise InputError("The assignee is empty. Name the steward who should decide it.")
        with self._store.write() as connection:
            queue.assign(connection, item, assignee, self._steward)

    def decide_pair(self, kind: Kind, left: str, right: str, entity: str | None) -> Decision:
        entity = find_records(self._store, [left, right], entity)[0].plan.name
        self._require(entity, [left, right])
        return self._shown(stewardship.decide_pair(self._store, kind, left, right, entity, self._steward))

    def split(self, mdm_id: str, leaving: Collection[str]) -> Decision:
        subject = look_up(self._store, mdm_id, None)
        self._require(subject.certified.plan.name, subject.members)
        return self._shown(stewardship.split(self._store, subject, leaving, self._steward))

    def override(self, record: str, field: str, value: str, entity: str | None) -> Decision:
        """It takes the field's clearance, or setting a guess would show whether its token is the same."""
        subject = look_up(self._store, record, entity)
        entity = subject.certified.plan.name
        self._require(entity, subject.members, field_tags(self._guard, entity).get(field, ()))
        return stewardship.override_field(self._store, record, field, value, entity, self._steward)

    def undo(self, name: str) -> Decision:
        with self._store.write() as connection:
            decision = decisions.standing_named(connection, name)
            if decision.kind == "override":
                members = look_up(self._store, decision.details["mdm_id"], decision.entity).members
                tags = field_tags(self._guard, decision.entity).get(decision.details["field"], ())
                self._require(decision.entity, members, tags)
            else:
                self._require(decision.entity, decision.pair)
            return decisions.undo(connection, decision.label, self._steward)

    def _shown(self, decision: Decision) -> Decision:
        """It may be one that stood already, with someone else's note."""
        return (
            decision if decision.note == self._steward.note else masked_decisions(self._guard, [decision])[0]
        )

    def _require_item(self, name: str) -> None:
        self._guard.require(Permission.DECIDE, domains_of_item(self._guard, name))

    def _require(self, entity: str, keys: Iterable[str], tags: Iterable[str] = ()) -> None:
        self._guard.require(Permission.DECIDE, domains_of_records(self._guard, entity, keys), tags)


def domains_of_item(guard: Guard, name: str) -> frozenset[str]:
    with guard.store.read() as connection:
        item = queue.open_item(connection, name)
    return domains_of_records(guard, item.entity, [item.left_key, item.right_key])
