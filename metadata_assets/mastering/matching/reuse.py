"""Cleaning only the records that an earlier run has not seen as they are now."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import polars as pl

from metadata_assets.mastering.matching.cleaning.records import clean_records
from metadata_assets.mastering.matching.settings import MatchSettings, digest
from metadata_assets.mastering.matching.size import is_large

STATE_TABLES = ("run", "records", "cleaned", "pairs", "links")
_LIBRARIES = ("polars", "duckdb", "splink", "anyascii", "phonenumbers")


@dataclass(frozen=True)
class Cleaned:
    table: pl.DataFrame
    raw_hashes: pl.Series
    earlier_ids: pl.Series | None
    """Each record's position in the earlier run, or null for a new one. None without a usable earlier run."""


def clean_changed(
    records: pl.DataFrame, settings: MatchSettings, previous: dict[str, pl.DataFrame] | None
) -> Cleaned:
    raw = pl.DataFrame(
        {str(n): records[c].cast(pl.String) for n, c in enumerate(["source", *settings.fields])}
    )
    hashes = raw.hash_rows()
    if not (previous and is_large(records.height) and _fits(previous, settings)):
        return Cleaned(clean_records(records, settings), hashes, None)

    earlier = previous["records"].select("record_key", "raw_hash").with_row_index("id").cast({"id": pl.Int32})
    found = records.select("record_key").join(earlier, on="record_key", how="left", maintain_order="left")
    is_fresh = found["raw_hash"].ne_missing(hashes)
    fresh = clean_records(records.filter(is_fresh), settings)
    rows = (is_fresh.cum_sum().cast(pl.Int32) - 1 + earlier.height).zip_with(is_fresh, found["id"])
    return Cleaned(pl.concat([previous["cleaned"], fresh], how="vertical_relaxed")[rows], hashes, found["id"])


def cleaning_digest(settings: MatchSettings) -> str:
    rules = [list(rule) for rule in settings.exact_rules or ()]
    return digest([_engine_digest(), settings.kind, list(settings.fields.items()), rules])


def _fits(previous: dict[str, pl.DataFrame], settings: MatchSettings) -> bool:
    """Whether this engine made the state with these fields, and all of its tables are from one run."""
    if any(name not in previous for name in STATE_TABLES) or "cleaning" not in previous["run"].columns:
        return False
    run = previous["run"].row(0, named=True)
    return (run["cleaning"], run["sizes"]) == (cleaning_digest(settings), table_sizes(previous))


def table_sizes(state: dict[str, pl.DataFrame]) -> list[int]:
    return [state[name].height for name in STATE_TABLES if name != "run"]


@cache
def _engine_digest() -> str:
    """Of the source itself, so that nobody has to remember to raise a version number."""
    sources = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return digest([sources, [version(library) for library in _LIBRARIES]])
