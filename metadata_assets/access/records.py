"""Source records as one caller may see them: two side by side, or those behind a golden record."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from metadata_assets.access.guard import Guard
from metadata_assets.access.masking import masked_rows, masks
from metadata_assets.access.matching import field_tags
from metadata_assets.access.policy import Permission
from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError
from metadata_assets.mastering.differences import likeness, marked
from metadata_assets.mastering.entities import saved_records
from metadata_assets.mastering.intake import one_per_key
from metadata_assets.mastering.survivorship import says_nothing

_MOST_OTHERS = 10


class SourceRecords:
    def __init__(self, guard: Guard, entity: str) -> None:
        guard.require(Permission.RECORDS)
        self._guard, self.tags = guard, field_tags(guard, entity)
        if (saved := saved_records(guard.store, entity)) is None:
            raise InputError(f"{entity} has no saved records. Run it again.")
        self._placed = saved.filter(pl.col("cluster_key").is_not_null())
        self.fields = list(fields_among(saved.collect_schema()))
        self.masked = masks(guard, self.tags)

    def members(self, mdm_id: str) -> list[str]:
        keys = self._placed.filter(mdm_id=pl.lit(mdm_id)).select("record_key").collect()
        return keys.to_series().unique().sort().to_list()

    def read(self, keys: Sequence[str]) -> list[dict[str, Any]]:
        """In the order of `keys`, without those that have left their source."""
        wanted = self._placed.filter(pl.col("record_key").is_in(pl.Series(keys, dtype=pl.String).implode()))
        rows = one_per_key(wanted.select("record_key", "mdm_id", *self.fields).collect())
        found = {row["record_key"]: row for row in masked_rows(self._guard, rows, self.tags).to_dicts()}
        return [found[key] for key in keys if key in found]

    def side_by_side(self, left_key: str, right_key: str) -> dict[str, Any]:
        """A masked field is not marked, since masks make different values look the same."""
        if len(found := self.read([left_key, right_key])) < 2:
            raise InputError(f"{left_key} or {right_key} has left its source. Run the entity again.")
        sides = []
        for row in found:
            others = [key for key in self.members(row["mdm_id"] or "") if key != row["record_key"]]
            about = {"key": row["record_key"], "mdm_id": row["mdm_id"], "records": len(others) + 1}
            sides.append(about | {"others": self.read(others[:_MOST_OTHERS])})
        left, right = found
        rows = {name: (left[name], right[name]) for name in self.fields}
        # Where one has a whole name and the other its parts, they belong on one line.
        parts = [name for name in ("name", "given_name", "family_name") if name in rows]
        if parts and self.masked.keys().isdisjoint(parts) and not any(all(rows[name]) for name in parts):
            whole = tuple(" ".join(row[name] for name in parts if row[name]) for row in found)
            rows = {"name": whole} | {name: rows[name] for name in rows if name not in parts}
        shown = [name for name in rows if any(rows[name]) or name in self.masked]
        return {"sides": sides, "fields": [self._compared(name, *rows[name]) for name in shown]}

    def _compared(self, field: str, left: str | None, right: str | None) -> dict[str, Any]:
        if field in self.masked:
            state, pieces = "masked", (marked(left, None)[0], marked(right, None)[0])
        elif pl.select(
            says_nothing(pl.lit(pl.Series([left, right], dtype=pl.String).drop_nulls())).any()
        ).item():
            state, pieces = "placeholder", (marked(left, None)[0], marked(right, None)[0])
        else:
            state, pieces = likeness(left, right), marked(left, right)
        return {"field": field, "state": state, "left": pieces[0], "right": pieces[1]}
