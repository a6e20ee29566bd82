"""Notices a known source's export under a new name, which would otherwise double its records."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from metadata_assets.config.model import Columns, fields_among
from metadata_assets.mastering.entities import Plan, saved_records
from metadata_assets.mastering.file_input import Sheet, hub_rows, present_columns
from metadata_assets.mastering.intake import InputTable, take_in
from metadata_assets.mastering.survivorship import display_name
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class Lookalike:
    sheet: Sheet
    source: str
    """The known source that it resembles."""
    shared: int

    def __str__(self) -> str:
        return (
            f"The records of {self.sheet} look like those of {self.source}: "
            f"{self.shared:,} of {self.sheet.rows.height:,} have the same id and name."
        )

    @property
    def warning(self) -> str:
        argument = shlex.quote(f"{self.source}={self.sheet.path}")
        return (
            f'{self} They were added beside them, as the new source "{self.sheet.source}". '
            f"If this is a newer export, pass {argument}; and end the new source by passing a file with "
            f"only the header as {shlex.quote(f'{self.sheet.source}=FILE')}, with --confirm-shrink."
        )


def source_sizes(store: Store, entity: str) -> dict[str, int]:
    if (records := saved_records(store, entity)) is None:
        return {}
    return dict(sorted(records.group_by("source").len().collect().iter_rows()))


def lookalikes(store: Store, plan: Plan, sheets: Sequence[Sheet]) -> list[Lookalike]:
    """At most one for each file that would be a new source."""
    if (records := saved_records(store, plan.name)) is None:
        return []
    sizes, found = source_sizes(store, plan.name), dict[str, Lookalike]()
    for sheet in sheets:
        if sheet.source in sizes or sheet.source in found:
            continue
        alike = [
            Lookalike(sheet, source, shared)
            for source, size in sizes.items()
            if source in plan.readings
            and (shared := _shared(sheet, plan, source, records)) * 2 > min(size, sheet.rows.height)
        ]
        if alike:
            found[sheet.source] = max(alike, key=lambda each: each.shared)
    return list(found.values())


def _shared(sheet: Sheet, plan: Plan, source: str, records: pl.LazyFrame) -> int:
    """The sheet is read as that source was. Another system that uses the same ids has other columns."""
    last = plan.readings[source]
    before = Columns.model_validate(last["columns"])
    columns = present_columns(sheet, before)
    if before.source or (before.id and not columns.id) or len(columns.fields) * 2 <= len(before.fields):
        return 0
    now = take_in(InputTable(source, hub_rows(sheet, columns), columns, last["id_fields"]))
    if not (fields := fields_among(set(now.columns) & set(records.collect_schema()))):
        return 0
    named = ("source_id", display_name(fields).str.to_lowercase().alias("name"))
    known = records.filter(source=pl.lit(source)).select(named).collect()
    return now.select(named).unique().join(known, on=["source_id", "name"], how="semi").height
