"""The review queue, decisions and explanations, masked to the caller's clearance."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from metadata_assets.access import domains
from metadata_assets.access.guard import Guard
from metadata_assets.access.masking import entity_tags, masked_rows, masks
from metadata_assets.access.policy import Permission
from metadata_assets.config.model import fields_among
from metadata_assets.mastering import queue
from metadata_assets.mastering.decisions import Decision, all_decisions, idle, standing
from metadata_assets.mastering.entities import chosen_entities, saved_records
from metadata_assets.mastering.register import retired_ids, survivor
from metadata_assets.mastering.survivorship import NAME_MEANINGS

HIDDEN = "****"
# Cleaning moves values within each group: a name is split, and a postcode is taken from an address.
_CLEANED_TOGETHER = (
    NAME_MEANINGS,
    ("address", "city", "region", "postcode", "country"),
    ("distance", "latitude", "longitude"),
)


def review_items(
    guard: Guard, now: datetime, entity: str | None = None, assignee: str | None = None
) -> list[dict[str, Any]]:
    _begin(guard, entity)
    with guard.store.read() as connection:
        waiting = queue.open_items(connection, entity)
    waiting = queue.with_names(
        guard.store, waiting.filter(assignee=pl.lit(assignee)) if assignee else waiting
    )
    items = []
    for (name,), rows in waiting.partition_by("entity", as_dict=True).items():
        names = dict.fromkeys(("left_name", "right_name"), field_tags(guard, name)["display_name"])
        held_in = _domains_by_record(guard, name, [*rows["left_key"], *rows["right_key"]])
        for item in masked_rows(guard, rows, names).iter_rows(named=True):
            may_decide = guard.may(Permission.DECIDE, held_in[item["left_key"]] | held_in[item["right_key"]])
            items.append(item | {"is_overdue": item["due_at"] < now, "may_decide": may_decide})
    return sorted(items, key=lambda item: item["id"])


def decisions(guard: Guard, entity: str | None = None) -> list[Decision]:
    _begin(guard, entity)
    with guard.store.read() as connection:
        made = all_decisions(connection, entity)
    unused = {label for name in {d.entity for d in made} for label in _idle(guard, name, made)}
    return masked_decisions(guard, [replace(d, is_idle=d.label in unused) for d in made])


def _idle(guard: Guard, entity: str, made: list[Decision]) -> list[str]:
    if (records := saved_records(guard.store, entity)) is None:
        return []
    own = [decision for decision in made if decision.entity == entity]
    with guard.store.read() as connection:
        retired = retired_ids(connection, entity) if standing(own, "override") else {}
    overridden = {d.label: survivor(d.details["mdm_id"], retired) for d in standing(own, "override")}
    named = [key for d in own for side in ("left", "right") for key in d.details.get(side, ())]
    is_named = pl.col("record_key").is_in(named) | pl.col("mdm_id").is_in(list(overridden.values()))
    present = records.filter(is_named).select("record_key", "mdm_id").collect()
    live = set(present["mdm_id"])
    return [
        *idle(own, present["record_key"]),
        *(label for label in overridden if overridden[label] not in live),
    ]


def masked_decisions(guard: Guard, made: list[Decision]) -> list[Decision]:
    """A note may quote any field, so it is hidden if one is."""
    tags = {name: field_tags(guard, name) for name in {decision.entity for decision in made}}
    hidden = {name: masks(guard, found) for name, found in tags.items()}

    def shown(decision: Decision) -> Decision:
        details, note = dict(decision.details), decision.note
        field, beyond = details.get("field"), hidden[decision.entity]
        if details.get("value") and (field in beyond or field not in tags[decision.entity]):
            details["value"] = HIDDEN
        return replace(decision, details=details, note=HIDDEN if note and beyond else note)

    return list(map(shown, made))


def explain(guard: Guard, name: str, other: str | None, entity: str | None) -> dict[str, Any]:
    from metadata_assets.mastering import lookup

    guard.require(Permission.RECORDS)
    answer = lookup.explain(guard.store, name, other, entity)
    tags = field_tags(guard, answer["entity"])
    fields, hidden = fields_among(tags), masks(guard, tags).keys() - {"display_name"}
    for pair in answer["pairs"] if hidden else ():
        for evidence in pair["fields"]:
            behind = [_columns_behind(part, fields) for part in evidence["field"].split(" / ")]
            if not all(columns and hidden.isdisjoint(columns) for columns in behind):
                evidence |= {side: evidence[side] and HIDDEN for side in ("left", "right")}
    return answer


def field_tags(guard: Guard, entity: str) -> dict[str, set[str]]:
    records = saved_records(guard.store, entity)
    fields = fields_among(() if records is None else records.collect_schema())
    return entity_tags(guard, chosen_entities(guard.store, entity)[entity].plan, fields)


def domains_of_records(guard: Guard, entity: str, keys: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*_domains_by_record(guard, entity, list(keys)).values())


def _domains_by_record(guard: Guard, entity: str, keys: list[str]) -> dict[str, frozenset[str]]:
    """A record that has left its source is in none."""
    found = dict.fromkeys(keys, frozenset[str]())
    if (records := saved_records(guard.store, entity)) is not None:
        plan = chosen_entities(guard.store, entity)[entity].plan
        wanted = records.filter(pl.col("record_key").is_in(pl.Series(keys, dtype=pl.String).implode()))
        for key, domain, table in (
            wanted.select("record_key", queue.domain_of(plan), "table").collect().iter_rows()
        ):
            found[key] = domains.of_sources(guard.config, [domain], [table])
    return found


def _begin(guard: Guard, entity: str | None) -> None:
    guard.require(Permission.RECORDS)
    if entity:
        chosen_entities(guard.store, entity)


def _columns_behind(comparison: str, fields: dict[str, str]) -> list[str]:
    """Empty for a comparison of the user's own, which may show anything."""
    meaning = fields.get(comparison, comparison)
    meanings: Iterable[str] = next((group for group in _CLEANED_TOGETHER if meaning in group), (meaning,))
    return [column for column in fields if fields[column] in meanings]
