"""Masks rows to a caller's clearance, by the catalog's tags and with the SQL of `assay mask`."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import polars as pl

from metadata_assets.access.guard import Guard
from metadata_assets.access.policy import CLEARANCES, Permission
from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.lookup import Lookup
from metadata_assets.config.governance import Mask
from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError
from metadata_assets.governance.masking.apply import mask_key
from metadata_assets.governance.masking.plan import MaskedColumn, strongest
from metadata_assets.governance.masking.sql import KEY_NAME, MaskingSql
from metadata_assets.governance.overview import tags_in
from metadata_assets.governance.tags import Tags
from metadata_assets.governance.vocabulary import PII
from metadata_assets.mastering.entities import Plan
from metadata_assets.mastering.personal import personal_columns
from metadata_assets.mastering.survivorship import name_fields
from metadata_assets.store import duck
from metadata_assets.store.delta_paths import table_path

TagsByColumn = Mapping[str, Collection[str]]


def table_tags(guard: Guard, tags: Tags, table: str, columns: Collection[str]) -> dict[str, set[str]]:
    """The tags of a table's columns. One that an entity reads as a personal field is PII, as in the hub."""
    try:
        node = Lookup(tags.graph).table(table)
    except InputError:
        return {column: _all_sensitive(guard) for column in columns}
    found = _tags_of(tags, node, columns, _personal_in(guard, tags, node))
    for column in found:
        if not _is_known(guard, tags, node, column):
            found[column] |= _all_sensitive(guard)
    return found


def entity_tags(guard: Guard, plan: Plan, columns: Collection[str]) -> dict[str, set[str]]:
    """The tags of an entity's golden columns, which are also those of its records' fields."""
    fields, names = fields_among(columns), dict.fromkeys(("display_name", *columns))
    if all(grant.clearance == CLEARANCES[-1] for grant in guard.caller.grants):
        return {name: set() for name in names}  # No tag would mask anything, and tracing them takes time.
    node = Node("file", str(table_path(guard.store.home, "golden", plan.name)))
    with guard.store.read() as connection:
        tags = tags_in(Graph(connection), guard.workspace)
        found = _tags_of(tags, node, names, personal_columns(plan.kind, fields))
        unknown = {name for name in names if not _is_known(guard, tags, node, name)}
    # Files are never in the catalog, so nobody can tag the free text about a person in them.
    assumed = ({PII} if plan.kind == "person" else set()) if plan.is_from_files else _all_sensitive(guard)
    for field in unknown.intersection(fields):
        found[field] |= assumed
    if fields and "display_name" in unknown:
        found["display_name"].update(*(found[name] for name in name_fields(fields)))
    return found


def masks(guard: Guard, tags: TagsByColumn, permission: Permission = Permission.RECORDS) -> dict[str, Mask]:
    """For each column that the caller may not see in the clear, the strongest mask that applies."""
    found: dict[str, Mask] = {}
    for column, names in tags.items():
        beyond = [name for name in names if not guard.may(permission, tags=[name])]
        if beyond or not guard.may(permission, tags=names):
            found[column] = strongest((_mask_of(guard, name) for name in beyond), default="redact")
    return found


def masked_rows(
    guard: Guard, rows: pl.DataFrame, tags: TagsByColumn, permission: Permission = Permission.RECORDS
) -> pl.DataFrame:
    """Filter and order by the clear columns alone, or the answer gives the masked ones away."""
    hidden = {
        column: mask for column, mask in masks(guard, tags, permission).items() if column in rows.columns
    }
    if not hidden:
        return rows
    with duck.connect() as connection:
        connection.execute(f"SET VARIABLE {KEY_NAME} = ?", [_key(guard)])
        table = connection.from_arrow(rows.select(pl.col(c) for c in hidden).to_arrow())
        columns = [
            MaskedColumn(name, str(kind), hidden[name], ())
            for name, kind in zip(table.columns, table.types, strict=True)
        ]
        return rows.with_columns(table.select(", ".join(map(MaskingSql("duckdb").selected, columns))).pl())


def _tags_of(
    tags: Tags, node: Node, columns: Iterable[str], personal: Collection[str]
) -> dict[str, set[str]]:
    """A personal column is PII even before the catalog says so, unless a person has overruled that."""
    found, counts_doubt = {}, tags.settings.mask_may_contain
    for column in columns:
        found[column] = {tag.name for tag in tags.of(Spot(node, column)) if tag.is_certain or counts_doubt}
        overruled = (entry.tag for entry in tags.exemptions(Spot(node, column)) if not entry.inputs)
        if column.casefold() in personal and PII not in map(tags.vocabulary.name, overruled):
            found[column].add(PII)
    return found


def _personal_in(guard: Guard, tags: Tags, node: Node) -> set[str]:
    lookup, found = Lookup(tags.graph), set()
    for entity in guard.config.entities.values():
        personal = personal_columns(entity.kind, entity.fields)
        for mapped in entity.tables:
            if Spot(node, None) in lookup.readings(mapped.table):
                found |= {column.casefold() for column, name in mapped.hub_names.items() if name in personal}
    return found


def _is_known(guard: Guard, tags: Tags, node: Node, column: str) -> bool:
    """Without assay.yaml, the glossary's tags and the meaning of the user's own are missing."""
    return bool(guard.workspace) and column.casefold() in tags.places.listed(node)


def _all_sensitive(guard: Guard) -> set[str]:
    return {*guard.vocabulary.sensitive_names(), *guard.config.access.clearances}


def _mask_of(guard: Guard, tag: str) -> Mask:
    """Without a key, a token would be empty and look like a missing value."""
    mask = guard.vocabulary.mask(guard.vocabulary.name(tag))
    return "redact" if mask == "none" or (mask == "token" and not _key(guard)) else mask


def _key(guard: Guard) -> str | None:
    with suppress(InputError):
        return mask_key(guard.config.governance.mask_key_env)
    return None
