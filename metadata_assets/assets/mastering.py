"""Three assets for each entity: match, candidates with their blocking checks, and golden records."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from metadata_assets.assets.conventions import HUB_POOL, column_schema, explained, golden_key, owners
from metadata_assets.assets.holds import Holds
from metadata_assets.config.model import HUB
from metadata_assets.config.workspace import Workspace
from metadata_assets.harvest.emitter import Emitter
from metadata_assets.hub.own_lineage import publication_facts, published_columns
from metadata_assets.hub.source_views import source_views
from metadata_assets.hub.warehouse import read_entity
from metadata_assets.mastering.candidates import match_tables, propose
from metadata_assets.mastering.checks import CHECKS
from metadata_assets.mastering.publication import publish, table_path
from metadata_assets.mastering.stages import Matched
from metadata_assets.store.database import Store


def entity_assets(workspace: Workspace, store: Store, name: str) -> list[dg.AssetsDefinition]:
    entity = workspace.config.entities[name]
    match_key, candidates_key = dg.AssetKey(["match", name]), dg.AssetKey(["candidates", name])

    @dg.asset(
        key=match_key,
        deps=[dg.AssetKey([HUB, view.name]) for view in source_views(workspace) if view.entity == name],
        description=(
            f"Pairs of {name} records, by exact rules, then Splink. {entity.merge_threshold:.2f} and above "
            f"merges; from {entity.review_threshold:.2f} a pair waits for review."
        ),
        group_name="mastering",
        owners=owners(entity.owner),
        kinds={"splink", "duckdb"},
        pool=HUB_POOL,
    )
    def match(
        context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]
    ) -> dg.MaterializeResult[None]:
        holds.stop_if_held(context)
        with explained(), Emitter(store).run(f"match.{name}"):
            matched = match_tables(entity, read_entity(workspace, store, name))
            matched.save(store, name)
        for warning in matched.warnings:
            context.log.warning(f"{name}: {warning}")
        return dg.MaterializeResult(
            metadata={
                "records": matched.records.height,
                "clusters": matched.records["cluster_key"].drop_nulls().n_unique(),
                "pairs merged": int((matched.pairs["decision"] == "merge").sum()),
                "to review": matched.reviews.height,
            }
        )

    @dg.asset(
        key=candidates_key,
        deps=[match_key],
        description=f"One row is a {name} with its surviving values and its mdm_id, awaiting the checks.",
        group_name="mastering",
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
        with explained(), store.lock(f"entity-{name}"), store.read() as connection:
            proposed = propose(connection, name, entity, Matched.load(store, name))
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
        with explained(), Emitter(store).run(f"golden.{name}") as run:
            publication = publish(store, name, entity)
            run.outputs.update(publication_facts(workspace, publication))
        rows = publication.read("golden")
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": rows.height,
                "dagster/column_schema": column_schema(published_columns(rows)),
                "dagster/uri": str(table_path(store.home, "golden", name)),
                "Delta version": publication.versions["golden"],
            }
        )

    return [match, candidates, golden]
