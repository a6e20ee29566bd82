"""The asset that reads a source's queries, for usage and for lineage outside dbt."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from metadata_assets.assets.conventions import harvest_key, lineage_key, listing_if_any, owners
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.store.database import Store
from metadata_assets.usage.reading import Report
from metadata_assets.usage.sources import read_source


def usage_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    sources = workspace.config.sources
    return [_usage_asset(workspace, store, name) for name, source in sources.items() if source.usage]


def _usage_asset(workspace: Workspace, store: Store, source: str) -> dg.AssetsDefinition:
    key = dg.AssetKey(["usage", source])

    # Nothing depends on it and its check only warns, so a log that cannot be read stops nothing.
    @dg.asset(
        key=key,
        deps=[harvest_key(source), lineage_key(source)],
        description=f"Who read which columns of {source}, and the lineage of the queries that wrote to it.",
        group_name="lineage",
        owners=owners(workspace.config.sources[source].owner),
        kinds={"sql"},
        check_specs=[dg.AssetCheckSpec("queries_read", asset=key, description="Warns of what was not read.")],
    )
    def usage() -> Iterator[Any]:
        try:
            report = read_source(workspace, store, source, datetime.now(UTC))
        except InputError as error:
            report = Report(problems=[str(error)])
        yield dg.MaterializeResult(
            metadata={
                "queries": report.new,
                "traced": report.tables_with_lineage,
                "gaps": report.gaps.total(),
                **listing_if_any("not understood", ("reason", "queries"), report.gaps.items()),
            }
        )
        yield dg.AssetCheckResult(
            passed=not report.problems,
            severity=dg.AssetCheckSeverity.WARN,
            description=" ".join(report.problems[:10]) or None,
        )

    return usage
