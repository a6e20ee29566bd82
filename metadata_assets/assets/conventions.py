"""Asset keys, owners and metadata, spelled in one place."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from metadata_assets.catalog.facts import Column
from metadata_assets.errors import InputError
from metadata_assets.hub.tables import SourceTable

DRIFT_CHECK = "no_breaking_drift"
CATALOG_KEY = dg.AssetKey(["catalog", "graph"])
QUALITY_KEY = dg.AssetKey(["catalog", "quality"])
SNAPSHOT_KEY = dg.AssetKey(["catalog", "snapshot"])
METRICS_GROUP = "metrics"
# Steps that write the hub share a pool of one, so queued runs wait their turn instead of on a file lock.
HUB_POOL = "assay_hub"
# The metadata key by which `assay run` tells a user's mistake from a crash.
BAD_INPUT = "bad input"
# The metadata key by which a check says how far the ledger had come when it ran.
LEDGER_ENTRY = "ledger entry"
# The metadata key that marks the check of a quality rule.
RULE_KIND = "kind of rule"
# Run tags, which `assay run` sets from its flags and the UI can set too.
RETRAIN_TAG, CONFIRM_SHRINK_TAG = "assay/retrain", "assay/confirm_shrink"
# Tags that order the steps which are ready to start.
FIRST, EARLY, LATE, LATER, LAST = ({"dagster/priority": str(priority)} for priority in (2, 1, -1, -5, -9))
_LISTED_ROWS = 100


def harvest_key(source: str) -> dg.AssetKey:
    return dg.AssetKey(["harvest", source])


def lineage_key(source: str) -> dg.AssetKey:
    return dg.AssetKey(["lineage", source])


def table_key(table: SourceTable) -> dg.AssetKey:
    return dg.AssetKey(["tables", table.source, table.slug])


def drift_check_key(table: SourceTable) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(table_key(table), DRIFT_CHECK)


def match_key(entity: str) -> dg.AssetKey:
    return dg.AssetKey(["match", entity])


def golden_key(entity: str) -> dg.AssetKey:
    return dg.AssetKey(["golden", entity])


def owners(owner: str | None) -> list[str]:
    """Dagster takes an e-mail address or `team:name`."""
    if not owner:
        return []
    if re.fullmatch(r"[\w.+-]+@[A-Za-z\d.-]+\.[A-Za-z]{2,7}", owner, re.ASCII):
        return [owner]
    return [f"team:{owner.removeprefix('team:') or 'unnamed'}"]


def column_schema(columns: Iterable[Column]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                column.name,
                column.type or "unknown",
                column.description,
                dg.TableColumnConstraints(nullable=column.nullable is not False),
            )
            for column in columns
        ]
    )


def listing(headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> dg.TableMetadataValue:
    """A table, and not Markdown, in which users' names could turn into links."""
    records = [dg.TableRecord(dict(zip(headings, row, strict=True))) for row in list(rows)[:_LISTED_ROWS]]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(heading) for heading in headings]))


def listing_if_any(
    name: str, headings: Sequence[str], rows: Collection[Sequence[str | int]]
) -> dict[str, dg.TableMetadataValue]:
    return {name: listing(headings, rows)} if rows else {}


def first_of(sentences: Sequence[str], most: int, command: str) -> str:
    """A check's description, which names the command that tells the rest."""
    rest = len(sentences) - most
    return " ".join([*sentences[:most], *([f"`{command}` lists {rest} more."] if rest > 0 else [])])


def severity(*, blocks: bool) -> dg.AssetCheckSeverity:
    return dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN


@contextmanager
def explained() -> Iterator[None]:
    """Shows a user's mistake as its message, without a trace of the code that found it."""
    try:
        yield
    except InputError as error:
        raise dg.Failure(str(error), metadata={BAD_INPUT: True}, allow_retries=False) from None
