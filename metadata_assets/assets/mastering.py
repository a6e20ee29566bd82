"""Three assets for each entity: match, candidates with their blocking checks, and golden records."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from metadata_assets.assets.conventions import (
    CONFIRM_SHRINK_TAG,
    HUB_POOL,
    RETRAIN_TAG,
    column_schema,
    explained,
    golden_key,
    match_key,
    owners,
    table_key,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.assets.holds import Holds
from metadata_assets.assets.tables import renew_copies
from metadata_assets.config.model import HUB
from metadata_assets.config.workspace import Workspace
from metadata_assets.harvest.emitter import Emitter
from metadata_assets.hub.entities import entities_to_wait_for, entity_plan, match_from_views
from metadata_assets.hub.golden_changes import note_golden_changes
from metadata_assets.hub.own_lineage import publication_facts, published_columns
from metadata_assets.hub.quality import check_tables
from metadata_assets.hub.source_views import source_views
from metadata_assets.hub.tables import SourceTable
from metadata_assets.mastering.candidates import propose
from metadata_assets.mastering.checks import CHECKS
from metadata_assets.mastering.publication import NotCertifiedError, publish
from metadata_assets.mastering.stages import Candidates, Matched
from metadata_assets.notify.duty import send_if_configured
from metadata_assets.store.database import Store
from metadata_assets.store.delta_paths import table_path


def entity_assets(workspace: Workspace, store: Store, name: str) -> list[dg.AssetsDefinition]:
    entity = workspace.config.entities[name]
    candidates_key = dg.AssetKey(["candidates", name])
    views = [dg.AssetKey([HUB, view.name]) for view in source_views(workspace) if view.entity == name]

    @dg.asset(
        key=match_key(name),
        deps=[*views, *{table_key(SourceTable.parse(listed.table)) for listed in entity.mapping_tables}],
        description=(
            f"Pairs of {name} records, by exact rules, then Splink. {entity.merge_threshold:.2f} and above "
            f"merges; from {entity.review_threshold:.2f} a pair waits for review."
        ),
        group_name="matching",
        owners=owners(entity.owner),
        kinds={"splink", "duckdb"},
        pool=HUB_POOL,
        # A mapping table may have drifted in a column that matching does not read.
        op_tags=STARTS_WITHOUT_ALL_INPUTS if entity.mapping_tables else None,
    )
    def match(
        context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]
    ) -> dg.MaterializeResult[None]:
        holds.stop_if_held(context)
        # An erasure waits for this lock, and then clears what the step has saved.
        with explained(), store.entity_lock(name), Emitter(store).run(f"match.{name}"):
            if renew_copies(workspace, store, holds, [match_key(name)], context.run.run_id):
                holds.stop_if_held(context)
            matched = match_from_views(workspace, store, name, retrain=_is_set(context, RETRAIN_TAG))
            matched.save(store, name)
        for warning in matched.warnings:
            context.log.warning(f"{name}: {warning}")
        return dg.MaterializeResult(
            metadata={
                "records": matched.records.height,
                "clusters": matched.records["cluster_key"].drop_nulls().n_unique(),
                "pairs merged": int((matched.pairs["decision"] == "merge").sum()),
                "in doubt": matched.reviews.height,
            }
        )

    @dg.asset(
        key=candidates_key,
        deps=[match_key(name), *map(golden_key, entities_to_wait_for(workspace.config)[name])],
        description=f"One row is a {name} with its surviving values and its mdm_id, awaiting the checks.",
        group_name="certification",
        owners=owners(entity.owner),
        kinds={"polars"},
        pool=HUB_POOL,
        check_specs=[
            dg.AssetCheckSpec(check.__name__, asset=candidates_key, description=check.__doc__, blocking=True)
            for check in CHECKS
        ],
    )
    def candidates(context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]) -> Iterator[Any]:
        holds.stop_if_held(context)
        with explained(), store.entity_lock(name):
            plan, is_confirmed = entity_plan(workspace, name), _is_set(context, CONFIRM_SHRINK_TAG)
            proposed = propose(store, plan, Matched.load(store, name), is_shrink_confirmed=is_confirmed)
            proposed.save(store, name)
        yield dg.MaterializeResult(
            metadata={"dagster/row_count": proposed.golden.height, "rejected": proposed.quarantine.height}
        )
        for check in CHECKS:
            objections = " ".join(check(proposed, entity)) or None
            yield dg.AssetCheckResult(
                check_name=check.__name__, passed=not objections, description=objections
            )

    @dg.asset(
        key=golden_key(name),
        deps=[candidates_key],
        description=entity.description or f"One row is one certified {name}. Published with its crosswalk.",
        group_name="golden",
        owners=owners(entity.owner),
        kinds={"deltalake"},
        pool=HUB_POOL,
    )
    def golden(
        context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]
    ) -> dg.MaterializeResult[None]:
        holds.stop_if_held(context)
        if is_changing := note_golden_changes(store, workspace, datetime.now(UTC)):
            # Its readers' owners hear first.
            for warning in send_if_configured(store, workspace):
                context.log.warning(warning)
        with explained(), Emitter(store).run(f"golden.{name}") as run:
            try:
                publication, tables = publish(
                    store, entity_plan(workspace, name), Candidates.load(store, name)
                )
            except NotCertifiedError as refusal:
                raise dg.Failure(str(refusal), allow_retries=False) from None
            run.outputs.update(publication_facts(workspace, publication))
        if is_changing:
            note_golden_changes(store, workspace, datetime.now(UTC))
        with explained():
            check_tables(workspace, store, list(run.outputs), context.run.run_id)
        rows = tables["golden"]
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": rows.height,
                "dagster/column_schema": column_schema(published_columns(rows)),
                "dagster/uri": str(table_path(store.home, "golden", name)),
                "to review": tables["review"].height,
                "Delta version": publication.versions["golden"],
            }
        )

    return [match, candidates, golden]


def _is_set(context: dg.AssetExecutionContext, tag: str) -> bool:
    return context.run.tags.get(tag, "").lower() == "true"
