"""A Dagster check for each quality rule.

Rules run in the step that reads or builds their table, before anything can use it. A check reports what
that step found, and runs the rules itself only if the step was not part of the run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from metadata_assets.assets.conventions import (
    QUALITY_KEY,
    RULE_KIND,
    explained,
    first_of,
    golden_key,
    lineage_key,
    listing,
    severity,
    table_key,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.model import HUB, PUBLISHED_SOURCES
from metadata_assets.config.quality import Rule
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.hub.polling import catch_up
from metadata_assets.hub.quality import source_table
from metadata_assets.hub.tables import SourceTable
from metadata_assets.quality import findings, history
from metadata_assets.quality.binding import Check, bind
from metadata_assets.quality.code_sets import record_code_sets
from metadata_assets.quality.results import OWN, Result
from metadata_assets.quality.running import is_in_use, run_own_rules
from metadata_assets.store.database import Store

_SPELLED_OUT = 5


def quality_assets(
    workspace: Workspace, store: Store, tables: Collection[SourceTable], built: Collection[dg.AssetKey]
) -> list[dg.AssetsDefinition]:
    """`tables` have assets of their own. `built` are the models and golden records."""
    if not is_in_use(workspace, store):
        return []
    by_asset: dict[dg.AssetKey, dict[str, Rule]] = defaultdict(dict)
    for name, rule in workspace.config.quality.rules.items():
        by_asset[_asset_of(workspace, rule, built)][name] = rule
    checks = [_checks(workspace, store, key, rules) for key, rules in by_asset.items()]
    return [_remaining_tables(workspace, store, tables, built), *checks]


def check_result(
    name: str, results: Sequence[Result], accepted: Collection[str] = (), key: dg.AssetKey | None = None
) -> dg.AssetCheckResult:
    """Not measured is no pass, but only a fault blocks. `accepted` are the keys of accepted findings."""
    open_ones = sorted((r for r in results if r.status != "passed"), key=lambda r: not r.is_fault)
    blocks = any(r.is_fault and r.severity == "block" and findings.key_of(r) not in accepted for r in results)
    shown, is_plain = open_ones or list(results), len(results) == 1 and key != QUALITY_KEY
    told = [r.summary if is_plain or not r.table else f"{r.place}: {r.summary}" for r in shown]
    counted = [r for r in results if r.failed is not None and r.checked is not None]
    rows = [(r.table, r.column or "", r.status, r.summary) for r in results]
    return dg.AssetCheckResult(
        check_name=name,
        asset_key=key,
        passed=bool(results) and not open_ones,
        severity=severity(blocks=blocks),
        description=first_of(told, _SPELLED_OUT, "assay quality") or "It has not been measured.",
        metadata={
            **({"failed": sum(r.failed or 0 for r in counted)} if counted else {}),
            **({"checked": sum(r.checked or 0 for r in counted)} if counted else {}),
            **({"found": listing(("table", "column", "status", "summary"), rows)} if rows[1:] else {}),
        },
    )


def _asset_of(workspace: Workspace, rule: Rule, built: Collection[dg.AssetKey]) -> dg.AssetKey:
    """Which tables a tag covers is known only when the rule runs, so its check is on `catalog/quality`."""
    if table := source_table(workspace, rule.table):
        return table_key(table)
    source, _, name = (rule.table or "").partition(".")
    key = golden_key(name) if source in PUBLISHED_SOURCES else dg.AssetKey([HUB, name])
    return key if source in (HUB, *PUBLISHED_SOURCES) and key in built else QUALITY_KEY


def _checks(
    workspace: Workspace, store: Store, key: dg.AssetKey, rules: Mapping[str, Rule]
) -> dg.AssetsDefinition:
    specs = [
        dg.AssetCheckSpec(
            name,
            asset=key,
            description=rule.description,
            blocking=rule.severity == "block",
            metadata={RULE_KIND: rule.kind},
        )
        for name, rule in rules.items()
    ]

    @dg.multi_asset_check(name=f"{key.to_python_identifier()}_rules", specs=specs, can_subset=True)
    def report(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        names, run_id = {check.name for check in context.selected_asset_check_keys}, context.run.run_id
        with store.read() as connection:
            found = history.results_of_run(connection, run_id, OWN)
            if key == QUALITY_KEY and _is_selected(context, key):
                # A table that this run left alone counts as it was last found.
                checks = bind(Graph(connection), workspace, rules)
                series = {(c.table, c.name, c.column or "", OWN) for c in checks}
                found = [result for result in history.latest(connection) if result.series in series]
        if missing := names - {result.rule for result in found}:
            catch_up(workspace, store)
            found += run_own_rules(
                workspace, store, run_id=run_id, is_due=lambda check: check.name in missing
            )
        with store.read() as connection:
            accepted = findings.accepted_keys(connection)
        for name in sorted(names):
            yield check_result(name, [result for result in found if result.rule == name], accepted, key)

    return report


def _is_selected(context: dg.AssetCheckExecutionContext | dg.AssetExecutionContext, key: dg.AssetKey) -> bool:
    return context.run.asset_selection is None or key in context.run.asset_selection


def _remaining_tables(
    workspace: Workspace, store: Store, tables: Collection[SourceTable], built: Collection[dg.AssetKey]
) -> dg.AssetsDefinition:
    sources = workspace.config.sources

    @dg.asset(
        key=QUALITY_KEY,
        deps=[*map(lineage_key, sources), *map(table_key, tables), *built],
        description="Runs the quality rules of the tables that have no step of their own.",
        group_name="quality",
        op_tags=STARTS_WITHOUT_ALL_INPUTS,
    )
    def quality(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        if any(source.project_dir for source in sources.values()):
            catch_up(workspace, store)  # dbt may have changed its tables since this run's harvest.
        with store.read() as connection:
            measured = {result.series for result in history.latest(connection)}
            # If a table's step failed, its rules are tried here, so that yesterday's pass does not stand.
            with_steps = {r.table for r in history.results_of_run(connection, context.run.run_id, OWN)}
            for table in (table for table in tables if not _is_selected(context, table_key(table))):
                with suppress(InputError):
                    with_steps.add(table.find(connection)[1].label)

        def is_due(check: Check) -> bool:
            is_built = check.place and check.place.source not in sources
            has_step = check.table in with_steps or is_built
            return not has_step or (check.table, check.name, check.column or "", OWN) not in measured

        with explained():
            run_own_rules(workspace, store, run_id=context.run.run_id, is_due=is_due)
            record_code_sets(workspace, store, workspace.config.quality.code_sets, datetime.now(UTC))
        with store.read() as connection:
            statuses = [r.status for r in history.results_of_run(connection, context.run.run_id, OWN)]
        counts = {status.replace("_", " "): statuses.count(status) for status in sorted(set(statuses))}
        return dg.MaterializeResult(metadata={"checks": len(statuses), **counts})

    return quality
