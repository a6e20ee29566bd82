"""The store's record of which source record has had which `mdm_id`."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from metadata_assets.mastering.identity import Identity
from metadata_assets.store import ledger
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.schema import identities, memberships


def known_identities(connection: sa.Connection, entity: str) -> dict[str, Identity]:
    rows = connection.execute(sa.select(identities).filter_by(entity=entity))
    return {row.mdm_id: Identity(row.created_at, row.merged_into) for row in rows}


def past_ids(connection: sa.Connection, entity: str) -> dict[str, list[str]]:
    query = sa.select(memberships.c.record_key, memberships.c.mdm_id).filter_by(entity=entity)
    past = defaultdict(list)
    for row in connection.execute(query.order_by(memberships.c.valid_from)):
        past[row.record_key].append(row.mdm_id)
    return dict(past)


def register_ids(
    connection: sa.Connection,
    entity: str,
    ids: Mapping[str, str],
    redirects: Mapping[str, str | None],
    at: datetime,
) -> None:
    """Makes `ids` the current id of each record. A record that is left out is end-dated, not forgotten."""
    is_current = (memberships.c.entity == entity) & memberships.c.valid_to.is_(None)
    query = sa.select(memberships.c.record_key, memberships.c.mdm_id).where(is_current)
    current = {row.record_key: row.mdm_id for row in connection.execute(query)}
    known = known_identities(connection, entity)

    created = sorted(set(ids.values()) - known.keys())
    moved = {mdm_id: to for mdm_id, to in redirects.items() if known[mdm_id].merged_into != to}
    ended = [record for record, mdm_id in current.items() if ids.get(record) != mdm_id]
    begun = {record: mdm_id for record, mdm_id in ids.items() if current.get(record) != mdm_id}
    if created:
        rows = [{"mdm_id": mdm_id} for mdm_id in created]
        connection.execute(identities.insert().values(entity=entity, created_at=at), rows)
    if moved:
        update = identities.update().where(identities.c.mdm_id == sa.bindparam("id"))
        connection.execute(update, [{"id": mdm_id, "merged_into": to} for mdm_id, to in moved.items()])
    if ended:
        update = memberships.update().where(is_current, memberships.c.record_key == sa.bindparam("record"))
        connection.execute(update.values(valid_to=at), [{"record": record} for record in ended])
    if begun:
        rows = [{"record_key": record, "mdm_id": mdm_id} for record, mdm_id in begun.items()]
        connection.execute(memberships.insert().values(entity=entity, valid_from=at), rows)
    if created or moved or ended or begun:
        details = {"entity": entity, "created": len(created), "redirects": moved, "hash": hash_value(ids)}
        ledger.append(connection, "ids.assigned", details, actor=ledger.POLICY, at=at)
