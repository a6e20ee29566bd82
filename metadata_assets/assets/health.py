"""Checks on the catalog as a whole, which also cover the tables that only events know.

Nothing depends on their asset, so a failure here tells the owner and holds nothing back.
"""

from collections.abc import Sequence

import dagster as dg

from metadata_assets.assets.conventions import (
    CATALOG_KEY,
    DRIFT_CHECK,
    LATE,
    LEDGER_ENTRY,
    explained,
    first_of,
    lineage_key,
    listing_if_any,
    severity,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.probes import ProbeName
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.findings import Drift, open_drift
from metadata_assets.governance.probes import PROBES
from metadata_assets.hub.probing import run_probes
from metadata_assets.publish.running import withdraw_findings
from metadata_assets.store import ledger
from metadata_assets.store.database import Store

_SPELLED_OUT = 10


def catalog_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    @dg.asset(
        key=CATALOG_KEY,
        deps=[lineage_key(source) for source in workspace.config.sources],
        description="All that harvests and events have reported, with what assay.yaml says of it.",
        group_name="lineage",
        # So that its checks see what the hub has just reported.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATE,
    )
    def catalog(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with explained():
            for warning in declare_if_changed(store, workspace):
                context.log.warning(warning)
        # A target that was taken out of assay.yaml has no asset left to do this.
        withdraw_findings(store, workspace)
        with store.read() as connection:
            graph = Graph(connection)
            counts = {"tables": graph.tables(), "jobs": graph.jobs(), "consumers": graph.consumers()}
        return dg.MaterializeResult(metadata={name: len(found) for name, found in counts.items()})

    @dg.asset_check(
        asset=CATALOG_KEY,
        name=DRIFT_CHECK,
        description="Fails while a breaking change is open in any table, whoever reported it.",
        blocking=True,
    )
    def drift_check() -> dg.AssetCheckResult:
        with store.read() as connection:
            return drift_result(open_drift(connection), ledger.length(connection))

    return [catalog, drift_check, *(_probe_check(workspace, store, probe) for probe in PROBES)]


def drift_result(drifts: Sequence[Drift], entry: int) -> dg.AssetCheckResult:
    breaking = [drift for drift in drifts if drift.is_breaking]
    impacted = [(i.table, i.kind, i.effect, i.owner or "") for drift in breaking for i in drift.impacted]
    # The newest first, since that is what someone has been called to look at.
    told = [
        drift.explain() + (f" The table's owner is {drift.finding.owner}." if drift.finding.owner else "")
        for drift in reversed(breaking)
    ]
    return dg.AssetCheckResult(
        passed=not breaking,
        description=first_of(told, _SPELLED_OUT, "assay drift") or "No column in use has changed.",
        metadata={
            "breaking changes": len(breaking),
            "harmless changes": len(drifts) - len(breaking),
            **listing_if_any("impacted", ("name", "kind", "effect", "owner"), impacted),
            LEDGER_ENTRY: entry,
        },
    )


def _probe_check(workspace: Workspace, store: Store, probe: ProbeName) -> dg.AssetChecksDefinition:
    blocks = probe in workspace.config.probes.block

    @dg.asset_check(asset=CATALOG_KEY, name=probe, description=PROBES[probe].__doc__, blocking=blocks)
    def check() -> dg.AssetCheckResult:
        with explained():
            problems = run_probes(workspace, store, [probe])[probe]
        with store.read() as connection:
            entry = ledger.length(connection)
        rows = [(problem.subject, problem.owner or "", problem.summary) for problem in problems]
        return dg.AssetCheckResult(
            passed=not problems,
            severity=severity(blocks=blocks),
            description=first_of([p.explain() for p in problems], _SPELLED_OUT, "assay probes") or None,
            metadata={
                "problems": len(problems),
                **listing_if_any("found", ("subject", "owner", "problem"), rows),
                LEDGER_ENTRY: entry,
            },
        )

    return check
