"""The store's record of which source record has had which `mdm_id`."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import polars as pl
import sqlalchemy as sa

from metadata_assets.mastering.identity import Identity, assign_ids
from metadata_assets.mastering.intake import KEY_SOURCE
from metadata_assets.store import ledger
from metadata_assets.store.batches import Insert
from metadata_assets.store.bulk import insert_frame, read_frame
from metadata_assets.store.schema import identities, memberships

_IDS = {"cluster_key": pl.String, "mdm_id": pl.String}
_MEMBERSHIPS = {"record_key": pl.String, "mdm_id": pl.String}
_IDS_PER_QUERY = 5000
_CLAIMS = sa.select(memberships.c.record_key, memberships.c.mdm_id).filter_by(superseded_at=None)
_PUT_MEMBERSHIPS = Insert(memberships, is_replacing=True)


@dataclass(frozen=True)
class IdChanges:
    ids: pl.DataFrame
    """`cluster_key`, `mdm_id` and `is_new`, for every cluster."""
    begun: pl.DataFrame
    """`record_key` and `mdm_id`, for records that are new, back or moved."""
    ended: pl.DataFrame
    """`record_key`, for records that left or moved."""
    redirects: dict[str, str | None]
    abandoned: int = 0
    """How many ids lose their last record, and redirect nowhere."""


def retired_ids(connection: sa.Connection, entity: str) -> dict[str, str]:
    """The id that each was merged into, which may itself be retired."""
    query = sa.select(identities).filter_by(entity=entity).where(identities.c.merged_into.is_not(None))
    return {row.mdm_id: row.merged_into for row in connection.execute(query)}


def survivor(mdm_id: str, retired: Mapping[str, str | None]) -> str:
    while successor := retired.get(mdm_id):
        mdm_id = successor
    return mdm_id


def last_ids(connection: sa.Connection, entity: str, record_keys: Collection[str]) -> list[str]:
    """The ids that these records have or last had, as they are called now."""
    query = _CLAIMS.filter_by(entity=entity)
    last: dict[str, str] = {}
    remaining = iter(record_keys)
    while chunk := list(islice(remaining, _IDS_PER_QUERY)):
        rows = query.where(memberships.c.record_key.in_(chunk)).order_by(memberships.c.valid_from)
        last |= {row.record_key: row.mdm_id for row in connection.execute(rows)}
    retired = retired_ids(connection, entity)
    return sorted({survivor(mdm_id, retired) for mdm_id in last.values()})


def current_ids(connection: sa.Connection, entity: str) -> pl.DataFrame:
    """Each record's `record_key` and `mdm_id`."""
    return read_frame(connection, _CLAIMS.filter_by(entity=entity, valid_to=None), _MEMBERSHIPS)


def propose_ids(
    connection: sa.Connection,
    entity: str,
    clusters: pl.DataFrame,
    current: pl.DataFrame | None,
    new_keys: pl.DataFrame,
) -> IdChanges:
    """`clusters` has `record_key` and `cluster_key`. Only merges and splits go through `assign_ids`.

    `current` is each record's `mdm_id` as the store has it, if the caller has that more cheaply to hand.
    A record in `new_keys` has the claims of its old key. No other new key of its source has any.
    """
    query = _CLAIMS.filter_by(entity=entity)
    if current is None:
        current = current_ids(connection, entity)
    ended = query.where(memberships.c.valid_to.is_not(None)).order_by(memberships.c.valid_from)
    earlier = read_frame(connection, ended, _MEMBERSHIPS)
    retired = retired_ids(connection, entity)
    if new_keys.height:
        is_other_source = ~KEY_SOURCE.is_in(new_keys["source"].implode())
        earlier = earlier.filter(
            is_other_source | pl.col("record_key").is_in(current["record_key"].implode())
        )
        # A run that was killed may have registered the new keys already.
        new_keys = new_keys.join(current, left_on="new_key", right_on="record_key", how="anti")
        rekeyed = pl.col("record_key").replace(new_keys["old_key"], new_keys["new_key"])
        current, earlier = current.with_columns(rekeyed), earlier.with_columns(rekeyed)

    members = clusters.join(current, on="record_key", how="left")
    last_id = pl.col("mdm_id")
    if earlier.height:
        former = {record: survivor(mdm_id, retired) for record, mdm_id in earlier.iter_rows()}
        last_id = last_id.fill_null(pl.col("record_key").replace_strict(former, default=None))
    claims = members.select("cluster_key", last_id).drop_nulls().unique()
    is_contested = claims["cluster_key"].is_duplicated() | claims["mdm_id"].is_duplicated()

    contested = members.join(claims.filter(is_contested), on="cluster_key", how="semi")
    past = defaultdict(list)
    for frame in (earlier.join(contested, on="record_key", how="semi", maintain_order="left"), contested):
        for record, mdm_id in frame.select("record_key", "mdm_id").drop_nulls().iter_rows():
            past[record].append(mdm_id)
    assignment = assign_ids(
        dict(contested.select("record_key", "cluster_key").iter_rows()),
        past,
        _identities(connection, {mdm_id for ids in past.values() for mdm_id in ids}, retired),
        lambda: "",
    )
    awarded = pl.DataFrame([item for item in assignment.ids.items() if item[1]], _IDS, orient="row")
    kept = pl.concat([claims.filter(~is_contested), awarded])

    # Any other record has the id of its cluster already.
    unsettled = pl.concat([members.filter(pl.col("mdm_id").is_null()), contested.drop_nulls("mdm_id")])
    new = unsettled.select("cluster_key").unique().join(kept, on="cluster_key", how="anti")
    ids = pl.concat(
        [kept.with_columns(is_new=False), new.with_columns(mdm_id=_new_ids(new.height), is_new=True)]
    )
    now = unsettled.join(ids, on="cluster_key", suffix="_now")
    moved = now.filter(pl.col("mdm_id").ne_missing(pl.col("mdm_id_now")))
    has_leavers = members["mdm_id"].count() < current.height
    left = current.join(clusters, on="record_key", how="anti") if has_leavers else current.clear()
    begun = moved.select("record_key", mdm_id="mdm_id_now")
    gone = pl.concat([left.select("record_key"), moved.drop_nulls("mdm_id").select("record_key")])
    if new_keys.height:
        carried = new_keys.join(current, left_on="new_key", right_on="record_key", how="semi")
        placed = clusters.join(carried, left_on="record_key", right_on="new_key", how="semi")
        begun = pl.concat([begun, placed.join(ids, on="cluster_key").select(begun.columns)]).unique()
        gone = gone.join(carried, left_on="record_key", right_on="new_key", how="anti")
        gone = pl.concat([gone, carried.select(record_key="old_key")])
    abandoned = set(left.join(ids, on="mdm_id", how="anti")["mdm_id"]) - assignment.redirects.keys()
    return IdChanges(ids, begun.sort("record_key"), gone, assignment.redirects, len(abandoned))


def supersede_keys(
    connection: sa.Connection, entity: str, changes: IdChanges, new_keys: pl.DataFrame, at: datetime
) -> None:
    """Once the changes are registered. The old keys lose their claims, since strangers may get those keys.

    Each new key gets the other ids that its record has had, so that a merge can still be undone.
    """
    sources, renamed = set(new_keys["source"]), dict(new_keys.select("old_key", "new_key").iter_rows())
    rows = defaultdict(list)
    for stored in connection.execute(sa.select(memberships).filter_by(entity=entity)):
        if stored.record_key.partition(":")[0] in sources:
            rows[stored.record_key].append(stored._asdict())
    arrived = set(changes.begun["record_key"]) - set(changes.ended["record_key"])
    staying = {key for key, own in rows.items() if not all(row["valid_to"] for row in own)} - arrived
    lapsing = [
        row
        for key in rows.keys() - staying
        for row in rows[key]
        if row["valid_to"] and not row["superseded_at"]
    ]
    changed = {(row["record_key"], row["valid_from"]): row | {"superseded_at": at} for row in lapsing}
    for row in (row for row in lapsing if row["record_key"] in renamed):
        own = rows[new_key := renamed[row["record_key"]]]
        is_held = any(each["mdm_id"] == row["mdm_id"] and not each["valid_to"] for each in own)
        is_taken = any(e["valid_from"] == row["valid_from"] and e["mdm_id"] != row["mdm_id"] for e in own)
        if not is_held and not is_taken:
            changed[new_key, row["valid_from"]] = row | {"record_key": new_key}
    columns = memberships.c.keys()
    _PUT_MEMBERSHIPS(connection, [tuple(row[name] for name in columns) for row in changed.values()])


def _new_ids(count: int) -> pl.Series:
    """Version 4 UUIDs, made all at once: one at a time, they are the slowest part of a first run."""
    digits = os.urandom(16 * count).hex("-", 16).split("-") if count else []
    random = pl.Series(digits, dtype=pl.String)
    variant = random.str.slice(16, 1).replace_strict(list("0123456789abcdef"), list("89ab" * 4))
    parts = (
        random.str.slice(start, length) for start, length in ((0, 8), (8, 4), (13, 3), (17, 3), (20, 12))
    )
    return pl.select(pl.format("{}-{}-4{}-{}{}-{}", *islice(parts, 3), variant, *parts)).to_series()


def _identities(
    connection: sa.Connection, ids: Collection[str], retired: Mapping[str, str]
) -> dict[str, Identity]:
    """These ids, and all that they redirect to."""
    wanted = set(ids)
    for mdm_id in ids:
        while mdm_id in retired:
            wanted.add(mdm_id := retired[mdm_id])
    found, remaining = {}, iter(wanted)
    while chunk := list(islice(remaining, _IDS_PER_QUERY)):
        for row in connection.execute(sa.select(identities).where(identities.c.mdm_id.in_(chunk))):
            found[row.mdm_id] = Identity(row.created_at, row.merged_into)
    return found


def register_ids(connection: sa.Connection, entity: str, changes: IdChanges, at: datetime) -> None:
    """A record that has left its source is end-dated, not forgotten."""
    created = changes.ids.filter("is_new").select("mdm_id").sort("mdm_id")
    insert_frame(connection, identities, created, entity=entity, created_at=at)
    if changes.redirects:
        update = identities.update().where(identities.c.mdm_id == sa.bindparam("id"))
        connection.execute(update, [{"id": old, "merged_into": to} for old, to in changes.redirects.items()])
    if changes.ended.height:
        update = memberships.update().filter_by(
            entity=entity, record_key=sa.bindparam("record"), valid_to=None
        )
        connection.execute(
            update.values(valid_to=at), [{"record": key} for key in changes.ended["record_key"]]
        )
    insert_frame(connection, memberships, changes.begun, entity=entity, valid_from=at)
    if changes.begun.height or changes.ended.height or changes.redirects:
        details = {
            "entity": entity,
            "created": created.height,
            "ended": changes.ended.height,
            "redirects": changes.redirects,
            "begun_hash": hashlib.sha256(changes.begun.write_csv().encode()).hexdigest(),
        }
        ledger.append(connection, "ids.assigned", details, actor=ledger.POLICY, at=at)
