"""Freshness, retention and model reviews, each only where assay.yaml asks for it.

Nothing depends on these assets, so a failure tells the owner and holds nothing back.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

import dagster as dg

from metadata_assets.assets.conventions import LATE, explained, lineage_key, listing, severity
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.workspace import Workspace
from metadata_assets.reliability import freshness, models, retention
from metadata_assets.reliability.measuring import count_old_rows, look_for_refreshes
from metadata_assets.reliability.watch import catch_up
from metadata_assets.store.database import Store
from metadata_assets.store.findings import standing_findings

FRESHNESS_KEY = dg.AssetKey(["reliability", freshness.KIND])
_UNKNOWN = "not measured"
_SPELLED_OUT = 5

Rows = Callable[[Graph, Workspace, datetime], Iterator[tuple[str, str, str]]]
"""Each subject's name, its state, and why."""


def reliability_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    config, assets = workspace.config, []
    if freshness.shortest_max_age(config):
        about = "Whether each source and table with `max_age_hours` has been refreshed in time."
        assets.append(
            _asset(workspace, store, freshness.KIND, "on_time", about, _freshness, look_for_refreshes)
        )
    if any(table.retention_days or table.legal_hold for table in config.datasets.values()):
        about = "Whether tables hold rows for longer than `retention_days`, without a legal hold."
        assets.append(
            _asset(workspace, store, retention.KIND, "nothing_overdue", about, _retention, count_old_rows)
        )
    if any(consumer.kind == "ml_model" for consumer in config.consumers.values()):
        about = "Whether each ML model that sensitive data reaches has a current review."
        assets.append(_asset(workspace, store, models.KIND, "reviewed", about, _models))
    return assets


def _asset(
    workspace: Workspace,
    store: Store,
    kind: str,
    check: str,
    description: str,
    rows_of: Rows,
    measure: Callable[[Workspace, Store], list[str]] | None = None,
) -> dg.AssetsDefinition:
    key = dg.AssetKey(["reliability", kind])

    @dg.asset(
        key=key,
        deps=[lineage_key(source) for source in workspace.config.sources],
        description=description,
        group_name="reliability",
        check_specs=[dg.AssetCheckSpec(check, asset=key, description=description, blocking=True)],
        # So that it sees what the hub has just built, and even if a source is down.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATE,
    )
    def watch(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with explained():
            declare_if_changed(store, workspace)
            problems = measure(workspace, store) if measure else []
            catch_up(store, workspace, now := datetime.now(UTC), [kind])
            with store.read() as connection:
                rows = list(rows_of(Graph(connection), workspace, now))
                faults = [found for found in standing_findings(connection, kind) if found.state == "open"]
        unknown = [f"{name} is not measured: {why}" for name, state, why in rows if state == _UNKNOWN]
        blocks = any(fault.severity == "error" for fault in faults)
        yield dg.MaterializeResult(metadata={"found": listing(("name", "state", "why"), rows)})
        yield dg.AssetCheckResult(
            passed=not (faults or problems or unknown),
            severity=severity(blocks=blocks),
            description=_first_of([*(fault.summary for fault in faults), *problems, *unknown]) or None,
            metadata={"findings": len(faults), _UNKNOWN: len(unknown), "subjects": len(rows)},
        )

    return watch


def _freshness(graph: Graph, workspace: Workspace, now: datetime) -> Iterator[tuple[str, str, str]]:
    return ((e.name, e.state, e.reason) for e in freshness.objectives(graph, workspace, now))


def _retention(graph: Graph, workspace: Workspace, now: datetime) -> Iterator[tuple[str, str, str]]:
    return ((r.table.label, r.state, r.reason) for r in retention.retention_report(graph, workspace, now))


def _models(graph: Graph, workspace: Workspace, now: datetime) -> Iterator[tuple[str, str, str]]:
    for model in models.models(graph, workspace, now):
        yield model.name, _UNKNOWN if model.is_in_doubt else model.state, model.exposure


def _first_of(sentences: Sequence[str]) -> str:
    rest = len(sentences) - _SPELLED_OUT
    told = [*sentences[:_SPELLED_OUT], *([f"And {rest} more"] if rest > 0 else [])]
    return " ".join(sentence if sentence.endswith((".", "?")) else f"{sentence}." for sentence in told)
