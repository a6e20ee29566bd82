"""Which assets a failed blocking check holds back.

Dagster blocks only within one run. Asking here, inside each asset, also covers automation and a
later manual run. Drift is read from the store, so accepting a change lifts its hold at once.
"""

from collections.abc import Iterable, Mapping

import dagster as dg

from metadata_assets.assets.conventions import DRIFT_CHECK, table_key
from metadata_assets.hub.tables import SourceTable
from metadata_assets.store.database import Store

HELD = "held"
_PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
_DONE = dg.DagsterEventType.ASSET_MATERIALIZATION


class Holds:
    def __init__(
        self, store: Store, assets: Iterable[dg.AssetsDefinition], tables: Iterable[SourceTable]
    ) -> None:
        self._store = store
        self._tables = {table_key(table): table for table in tables}
        self._parents: dict[dg.AssetKey, set[dg.AssetKey]] = {}
        self._checks: list[dg.AssetCheckKey] = []
        for definition in assets:
            self._parents |= {spec.key: {dep.asset_key for dep in spec.deps} for spec in definition.specs}
            self._checks += [c.key for c in definition.check_specs if c.blocking and c.name != DRIFT_CHECK]

    def among(self, context: dg.AssetExecutionContext, keys: Iterable[dg.AssetKey]) -> dict[dg.AssetKey, str]:
        """Those of `keys` that must not be built now, each with the reason."""
        ancestors = {key: self._ancestors(key) for key in keys}
        upstream = set().union(*ancestors.values())
        causes = {
            **self._not_built(context, ancestors.keys()),
            **self._failed_checks(context, upstream),
            **self._drifted(upstream),
        }
        held = {}
        for key, above in ancestors.items():
            # The last cause is nearest to the root of the trouble.
            if reasons := [reason for cause, reason in causes.items() if cause in above]:
                held[key] = reasons[-1]
        return held

    def stop_if_held(self, context: dg.AssetExecutionContext) -> None:
        if held := self.among(context, context.selected_asset_keys):
            raise held_failure(held)

    def _ancestors(self, key: dg.AssetKey) -> set[dg.AssetKey]:
        found: set[dg.AssetKey] = set()
        queue = [key]
        while queue:
            parents = self._parents.get(queue.pop(), set()) - found
            found |= parents
            queue += parents
        return found

    def _drifted(self, keys: set[dg.AssetKey]) -> dict[dg.AssetKey, str]:
        return {
            key: f"{drifts[0].change.describe()}. Restore it, or run `assay drift accept`."
            for key in sorted(keys & self._tables.keys())
            if (drifts := self._tables[key].breaking_drift(self._store))
        }

    def _failed_checks(
        self, context: dg.AssetExecutionContext, keys: set[dg.AssetKey]
    ) -> dict[dg.AssetKey, str]:
        # A check that this very step runs again gets its new result before its dependants are built.
        checks = [
            c for c in self._checks if c.asset_key in keys and c not in context.selected_asset_check_keys
        ]
        failed = {}
        for check, summary in context.instance.event_log_storage.get_asset_check_summary_records(
            checks
        ).items():
            record = summary.last_completed_check_execution_record
            result = record.evaluation if record else None
            if result and not result.passed and result.severity == dg.AssetCheckSeverity.ERROR:
                failed[check.asset_key] = (
                    f"the check {check.name} failed on {check.asset_key.to_user_string()}."
                )
        return failed

    def _not_built(
        self, context: dg.AssetExecutionContext, keys: Iterable[dg.AssetKey]
    ) -> dict[dg.AssetKey, str]:
        """Parents that this run was to build and did not."""

        def logged(kind: dg.DagsterEventType) -> set[dg.AssetKey | None]:
            records = context.instance.get_records_for_run(context.run.run_id, of_type=kind).records
            return {record.asset_key for record in records}

        parents = {
            parent for key in keys for parent in self._parents.get(key, ())
        } - context.selected_asset_keys
        missing = logged(_PLANNED) - logged(_DONE)
        return {key: f"{key.to_user_string()} was not built." for key in sorted(parents) if key in missing}


def held_failure(held: Mapping[dg.AssetKey, str]) -> dg.Failure:
    lines = [f"{key.to_user_string()} is held back: {reason}" for key, reason in sorted(held.items())]
    return dg.Failure("\n".join(lines), metadata={HELD: len(held)}, allow_retries=False)
