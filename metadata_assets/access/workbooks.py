"""An entity as the tables of a workbook, with only what the caller may see."""

from datetime import UTC, datetime

import polars as pl

from metadata_assets.access.golden import GoldenTable
from metadata_assets.access.guard import Guard
from metadata_assets.access.matching import review_items
from metadata_assets.access.policy import Permission
from metadata_assets.mastering.publication import latest_publication

_OF_AN_ITEM = (
    "id",
    "left_key",
    "left_name",
    "right_key",
    "right_name",
    "score",
    "reason",
    "assignee",
    "due_at",
)


def workbook_tables(guard: Guard, entity: str) -> dict[str, pl.DataFrame]:
    # Under the lock, so that all sheets are of one publication.
    with guard.store.entity_lock(entity):
        tables = {"Golden records": GoldenTable(guard, entity).whole()}
        publication = latest_publication(guard.store, entity)
        assert publication, "GoldenTable has refused an entity without one."
        if guard.may(Permission.RECORDS):
            items = review_items(guard, datetime.now(UTC), entity)
            tables["Crosswalk"] = publication.read("crosswalk").sort("source", "source_id")
            tables["To review"] = pl.DataFrame({name: [item[name] for item in items] for name in _OF_AN_ITEM})
            tables["Rejected"] = publication.read("quarantine").select("source", "source_id", "reason")
        return tables | {"Retired ids": publication.read("retired")}
