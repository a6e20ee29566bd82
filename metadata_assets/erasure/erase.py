"""Erases a person: find them, put them on the suppression list, sweep, and search for what is left.

The list is written first. From then on no load lets them in, and the sweep needs nothing else.
"""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.model import Config
from metadata_assets.config.workspace import Workspace
from metadata_assets.erasure.history import PastErasure, past_erasures, record_request
from metadata_assets.erasure.holds import HeldError, datasets_of, holds_against
from metadata_assets.erasure.person import Person, entity_of, find_person
from metadata_assets.erasure.progress import accept_restored_files, outstanding, pending_files, pending_path
from metadata_assets.erasure.proof import keep_for_proof, prove
from metadata_assets.erasure.search import Search, search_workspace
from metadata_assets.erasure.sweep import sweep
from metadata_assets.erasure.target import Target
from metadata_assets.erasure.values import Values, sort_values
from metadata_assets.errors import InputError
from metadata_assets.mastering.entities import all_saved_records, chosen_entities
from metadata_assets.mastering.suppression.entries import (
    Entry,
    SuppressionList,
    folders,
    key_for_new_entry,
    load_list,
    save_list,
)
from metadata_assets.mastering.suppression.keys import Key
from metadata_assets.mastering.suppression.mentions import Mentions, OtherPeople
from metadata_assets.mastering.suppression.traits import id_texts
from metadata_assets.reliability import commitments
from metadata_assets.reliability.holds import LegalHold
from metadata_assets.store import ledger
from metadata_assets.store.database import Store

_LOCK = "erasure"


@dataclass(frozen=True)
class Preview:
    person: Person
    values: Values
    found: Search
    datasets: list[str]
    holds: list[LegalHold]
    key: Key


@dataclass(frozen=True)
class Outcome:
    erasures: list[PastErasure]
    lists: tuple[Path, ...] = ()
    """The folders that hold the suppression list."""
    warnings: list[str] = field(default_factory=list)


def already_erased(store: Store, name: str, entity: str | None) -> Entry | None:
    if not (listed := load_list(store)):
        return None
    for entry in listed.entries:
        target = Target(store, Config(), SuppressionList(listed.key, [entry]))
        entities = [each for each in entry.entities if entity in (None, each)]
        if name.lower() in entry.mdm_ids or any(
            target.has_key(each, pl.Series([name]))[0] for each in entities
        ):
            return entry
    return None


def preview(store: Store, workspace: Workspace | None, name: str, entity: str | None = None) -> Preview:
    """`name` is an mdm_id, or a record as `source:source_id`. Changes nothing."""
    chosen_entities(store, entity)
    _config(store, workspace)
    name = name if ":" in name else name.lower()
    key, saved = key_for_new_entry(load_list(store)), all_saved_records(store)
    person = find_person(store, key, saved, entity_of(store, saved, name, entity), name)
    theirs = {part.entity: part.is_theirs for part in person.parts}
    staying = [rows.filter(~theirs[each]) if each in theirs else rows for each, (_, rows) in saved.items()]
    values = sort_values([part.values for part in person.parts], OtherPeople(lambda: staying))
    found = search_workspace(store, values.terms, pending_files(store))
    datasets = datasets_of(store, saved, person, found)
    with store.read() as connection:
        return Preview(person, values, found, datasets, holds_against(connection, workspace, datasets), key)


def erase(
    store: Store,
    workspace: Workspace | None,
    name: str,
    entity: str | None = None,
    *,
    reason: str,
    actor: str,
) -> Outcome:
    """For somebody who is on the list already, this finishes or repeats their erasure."""
    require_reason(reason)
    with store.lock(_LOCK):
        if entry := already_erased(store, name, entity):
            return finish(store, workspace, actor=actor, only=[entry.id])
        with ExitStack() as locks:
            for each in chosen_entities(store, None):
                locks.enter_context(store.entity_lock(each))
            seen = preview(store, workspace, name, entity)
            entry = _entry(seen, reason.strip(), actor)
            with store.write() as connection:
                _record_holds(connection, workspace)
            _refuse_if_held(store, entry, seen.holds, actor)
            keep_for_proof(store, entry.id, seen.values.terms, seen.found)
            earlier = listed.entries if (listed := load_list(store)) else []
            save_list(store.home, SuppressionList(seen.key, [*earlier, entry]))
        outcome = finish(store, workspace, actor=actor, only=[entry.id], is_first_attempt=True)
    return replace(outcome, warnings=[*outcome.warnings, *doubts(seen)])


def require_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError("An erasure needs a reason, such as the request's number. Give it with --reason.")


def doubts(seen: Preview) -> list[str]:
    warnings = []
    if alike := seen.person.look_alikes:
        warnings.append(
            f"These records look like theirs, but are in another golden record and stay: {', '.join(alike)}. "
            "If they are the same person, erase them too."
        )
    if shared := seen.values.shared_fields:
        warnings.append(f"Others have the same {', '.join(shared)}, so those values stay in their records.")
    return warnings


def finish(
    store: Store,
    workspace: Workspace | None,
    *,
    actor: str,
    only: Sequence[str] | None = None,
    is_first_attempt: bool = False,
) -> Outcome:
    """Sweeps for every erasure, or for those named: after a kill, or after anything was restored."""
    with store.lock(_LOCK):
        listed = load_list(store)
        known = {pending_path(store, entry.id) for entry in (listed.entries if listed else ())}
        for orphan in set(pending_files(store)) - known:
            orphan.unlink()
        if not listed:
            return Outcome([])
        warnings, due = save_list(store.home, listed), set(outstanding(store))
        asked = {entry.id for entry in listed.entries} if only is None else set(only)
        # Those that are due come along, since this sweep deletes the files that show them to be.
        entries = [entry for entry in listed.entries if entry.id in asked | due]
        with store.write() as connection:
            _record_holds(connection, workspace)
            held = {entry.id: holds_against(connection, workspace, entry.datasets) for entry in entries}
            for entry in listed.entries:
                record_request(connection, entry, datetime.now(UTC))
        if free := [entry for entry in entries if not held[entry.id]]:
            target = Target(store, _config(store, workspace), SuppressionList(listed.key, free))
            sweep(target, datetime.now(UTC), is_first_attempt=is_first_attempt)
        if len(free) == len(listed.entries):
            accept_restored_files(store)
        for entry in free:
            if entry.id in due or pending_path(store, entry.id).exists():
                prove(store, entry, actor)
        for entry in entries:
            _refuse_if_held(store, entry, held[entry.id] if entry.id in asked & due else [], actor)
        warnings += [f"{name} was not repeated. {HeldError(holds)}" for name, holds in held.items() if holds]
    lists = tuple(folder for folder in folders(store.home) if folder.is_dir())
    return Outcome([past for past in past_erasures(store) if past.id in held], lists, warnings)


def catch_up(store: Store, workspace: Workspace | None) -> list[str]:
    """Before a load: finishes what a kill or a restore has left undone. Returns what the user should know."""
    if not (due := outstanding(store)):
        return []
    with store.lock(_LOCK):
        try:
            outcome = finish(store, workspace, actor=ledger.POLICY, only=due)
        except HeldError as refusal:
            return [f"An erasure is unfinished. {refusal}"]
    told = (
        f"Finished the erasure {past.id}, which a kill or a restore had undone." for past in outcome.erasures
    )
    return [*told, *outcome.warnings]


def _entry(seen: Preview, reason: str, actor: str) -> Entry:
    person, at = seen.person, datetime.now(UTC)
    entry = Entry(
        id=f"E-{at:%Y%m%d}-{secrets.token_hex(3)}",
        requested_at=at,
        actor=actor,
        reason="",
        kind=person.kind,
        entities=[part.entity for part in person.parts],
        mdm_ids=[mdm_id for part in person.parts for mdm_id in part.mdm_ids],
        records=sum(max(len(part.keys), int(part.is_theirs.sum())) for part in person.parts),
        datasets=seen.datasets,
        key=seen.key.fingerprint,
        traits=person.traits,
        shared=person.shared,
        spared=frozenset(seen.key.hashes(id_texts(pl.Series(person.look_alikes, dtype=pl.String)))),
        **seen.values.hashed(seen.key),
    )
    # A reason is apt to name the person, and is kept for good. It means them, whoever else has their name.
    nobody = OtherPeople(list)
    every_value = sort_values([part.values for part in person.parts], nobody).hashed(seen.key)
    mentions = Mentions(SuppressionList(seen.key, [entry.model_copy(update=every_value)]), nobody)
    return entry.model_copy(update={"reason": mentions.redacted([reason]).get(reason, reason)})


def _record_holds(connection: sa.Connection, workspace: Workspace | None) -> None:
    """The ledger must show that a hold was lifted before it shows the erasure which that allows."""
    if workspace:
        commitments.record(connection, workspace.config, datetime.now(UTC))


def _refuse_if_held(store: Store, entry: Entry, holds: Sequence[LegalHold], actor: str) -> None:
    if not holds:
        return
    # A load asks again and again, which is no new decision.
    if actor != ledger.POLICY:
        details = {
            "entities": entry.entities,
            "mdm_ids": entry.mdm_ids,
            "holds": [hold.dataset for hold in holds],
        }
        with store.write() as connection:
            ledger.append(connection, "erasure.refused", details, actor=actor, at=datetime.now(UTC))
    raise HeldError(holds)


def _config(store: Store, workspace: Workspace | None) -> Config:
    if not workspace and any((store.home / "landed").glob("*/*")):
        raise InputError(
            f"{store.home} has copies of source tables, and only assay.yaml says whose their rows are. "
            "Run this beside that file, or set ASSAY_CONFIG."
        )
    return workspace.config if workspace else Config()
