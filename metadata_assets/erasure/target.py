"""Tells the erased people's rows from everybody else's, in any table that Assay writes.

It works from the suppression list alone, so that an erasure can be finished when the values are gone,
and repeated on a backup.
"""

from functools import cache

import polars as pl

from metadata_assets.config.model import Config, fields_among
from metadata_assets.mastering.entities import saved_records
from metadata_assets.mastering.suppression.entries import SuppressionList
from metadata_assets.mastering.suppression.screening import Screen
from metadata_assets.mastering.suppression.traits import id_texts
from metadata_assets.mastering.survivorship import SOURCE_KEYS_JOINED_BY
from metadata_assets.store.database import Store


class Target:
    def __init__(self, store: Store, config: Config, listed: SuppressionList) -> None:
        self.store, self.config, self.screen = store, config, Screen(store, listed)
        self.mdm_ids = sorted({mdm_id for entry in listed.entries for mdm_id in entry.mdm_ids})
        self.kinds = {entity: entry.kind for entry in listed.entries for entity in entry.entities}
        self._reused_keys = cache(self._keys_that_stay)

    @property
    def entities(self) -> list[str]:
        return sorted(self.kinds)

    def has_key(self, entity: str, keys: pl.Series) -> pl.Series:
        """For records written `source:source_id`."""
        listed = self.screen.listed
        wanted = [digest for e in listed.entries if entity in e.entities for digest in e.traits.get("id", ())]
        found = keys.drop_nulls().unique() if wanted else keys.clear()
        found = found.filter(listed.key.hashes(id_texts(found)).is_in(wanted)) if len(found) else found
        found = found.filter(~found.is_in(self._reused_keys(entity).implode())) if len(found) else found
        return keys.is_in(found.implode()).fill_null(False)

    def has_row(self, entity: str, rows: pl.DataFrame) -> pl.Series:
        """For a published table or an export, or a mart with the same columns."""
        texts = {column.name: column for column in rows if column.dtype == pl.String}
        found = pl.repeat(False, rows.height, eager=True)
        if "mdm_id" in texts:
            found |= texts["mdm_id"].is_in(self.mdm_ids).fill_null(False)
        for name in texts.keys() & {"left_key", "right_key"}:
            found |= self.has_key(entity, texts[name])
        if "source_keys" in texts:
            members = texts["source_keys"].str.split(SOURCE_KEYS_JOINED_BY).to_frame().with_row_index()
            members = members.explode("source_keys")
            holders = members.filter(self.has_key(entity, members["source_keys"]))["index"]
            found |= pl.int_range(rows.height, dtype=pl.UInt32, eager=True).is_in(holders.implode())
        if texts.keys() >= {"source", "source_id"}:
            found |= self.has_key(entity, texts["source"] + ":" + texts["source_id"])
            if entity in self.kinds and fields_among(texts):
                found |= self.screen.is_erased(pl.DataFrame(texts), self.kinds[entity])
        return found

    def _keys_that_stay(self, entity: str) -> pl.Series:
        """A source may have given an erased person's id to somebody else."""
        if (saved := saved_records(self.store, entity)) is None:
            return pl.Series(dtype=pl.String)
        records = saved.collect()
        return records.filter(~self.has_record(self.kinds[entity], records))["record_key"]

    def has_record(self, kind: str, records: pl.DataFrame) -> pl.Series:
        """For an entity's saved records."""
        return records["mdm_id"].is_in(self.mdm_ids).fill_null(False) | self.screen.is_erased(records, kind)
