"""The daily report on the health of the master data."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from metadata_assets.assets.conventions import LATE, golden_key, listing
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.config.workspace import Workspace
from metadata_assets.mastering.scorecard import HEADINGS, note_missed_targets, note_overdue_reviews, scorecard
from metadata_assets.store.database import Store
from metadata_assets.usage.overview import golden_figure

_KEY = dg.AssetKey(["catalog", "scorecard"])


def scorecard_asset(workspace: Workspace, store: Store) -> dg.AssetsDefinition:
    @dg.asset(
        key=_KEY,
        deps=[golden_key(entity) for entity in workspace.config.entities],
        description="Coverage, auto-approval, overdue reviews, completeness, duplicates and lineage.",
        group_name="golden",
        check_specs=[dg.AssetCheckSpec("targets_met", asset=_KEY, description="Warns of a missed target.")],
        # Reviews fall overdue while an entity is held too. Late, so that it counts this run's lineage.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATE,
    )
    def report() -> Iterator[Any]:
        now = datetime.now(UTC)
        with store.write() as connection:
            note_overdue_reviews(connection, now)
        figures = [*scorecard(store, workspace.config.targets, now), golden_figure(store, workspace.config)]
        with store.write() as connection:
            note_missed_targets(connection, figures, now)
        missed = [figure for figure in figures if figure.is_met is False]
        # As numbers too, which Dagster plots from day to day.
        plotted = {f"{f.subject} {f.name}": float(f.value) for f in figures if f.value is not None}
        table = listing(HEADINGS, [figure.cells() for figure in figures])
        yield dg.MaterializeResult(metadata={"targets missed": len(missed), "figures": table, **plotted})
        yield dg.AssetCheckResult(
            passed=not missed,
            severity=dg.AssetCheckSeverity.WARN,
            description="; ".join(figure.explain_miss() for figure in missed) or None,
        )

    return report
