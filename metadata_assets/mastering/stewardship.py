"""The decisions that a steward makes outside the queue, on records or ids that they name."""

from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering.decisions import Decision, Kind, Steward, decide
from metadata_assets.mastering.entities import find_records
from metadata_assets.mastering.lookup import look_up
from metadata_assets.mastering.queue import close_items_about, cluster_of
from metadata_assets.mastering.survivorship import name_fields
from metadata_assets.store.database import Store


def decide_pair(
    store: Store, kind: Kind, left: str, right: str, entity: str | None, steward: Steward
) -> Decision:
    certified, _ = find_records(store, [left, right], entity)
    name = certified.plan.name
    # A link merges the two clusters. A separation is usually made within one, and concerns two records.
    left_side, right_side = (
        cluster_of(store, name, key) if kind == "link" else [key] for key in (left, right)
    )
    if left in right_side:
        left_side, right_side = [left], [right]
    with store.write() as connection:
        decision = decide(connection, name, kind, {"left": left_side, "right": right_side}, steward)
        close_items_about(connection, decision)
    return decision


def override_field(
    store: Store, name: str, field: str, value: str, entity: str | None, steward: Steward
) -> Decision:
    subject = look_up(store, name, entity)
    entity, fields = subject.certified.plan.name, fields_among(subject.records.columns)
    if subject.mdm_id is None:
        raise InputError(f"{name} was rejected and has no golden record. Link it to one, or mend its source.")
    if field not in fields:
        raise InputError(f'{entity} has no field "{field}". {did_you_mean(field, fields)}')
    if not value.strip() and field in name_fields(fields):
        raise InputError(f"A golden record needs its {field}. Give a value.")
    details = {"mdm_id": subject.mdm_id, "field": field, "value": value.strip() or None}
    with store.write() as connection:
        return decide(connection, entity, "override", details, steward)
