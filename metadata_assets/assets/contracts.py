"""An asset for each contract, with a check for its schema, its quality terms and its freshness."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import dagster as dg

from metadata_assets.assets.conventions import (
    FIRST,
    LATE,
    explained,
    lineage_key,
    listing_if_any,
    owners,
    severity,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.workspace import Workspace
from metadata_assets.contracts.files import listed_files
from metadata_assets.contracts.model import ASPECTS, RETIRED, SCHEMA, Contract, version_order
from metadata_assets.contracts.outcomes import KEPT, Outcome, Tally
from metadata_assets.contracts.registry import current_contracts, find_version, import_listed, listed_ids
from metadata_assets.contracts.reports import unenforced_json
from metadata_assets.contracts.state import state_of
from metadata_assets.errors import InputError
from metadata_assets.hub.contract_checks import blocking_keys, check_contracts, is_ready
from metadata_assets.store.database import Store
from metadata_assets.store.hashing import hash_text

REGISTRY_KEY = dg.AssetKey(["catalog", "contracts"])
_GROUP = "contracts"
_SPELLED_OUT = 5


def contracts_assets(workspace: Workspace, store: Store) -> list[dg.AssetsDefinition]:
    with store.read() as connection:
        known, listed = current_contracts(connection), listed_ids(connection)
    if not (known or workspace.config.contracts.files):
        return []
    # A file that cannot be read fails the registry's step, and the rest of the graph should still run.
    with suppress(InputError):
        files = [file.contract for file in listed_files(workspace)]
        known = [each for each in known if each.id not in listed - {file.id for file in files}] + files
    by_id = defaultdict(list)
    for contract in sorted(known, key=lambda each: version_order(each.version)):
        by_id[contract.id].append(contract)
    assets, names = [_registry_asset(workspace, store)], list(map(_plain, by_id))
    for name, (contract_id, versions) in zip(names, by_id.items(), strict=True):
        unique = name if names.count(name) == 1 else f"{name}_{hash_text(contract_id)[:6]}"
        if versions[-1].status != RETIRED:
            assets.append(_contract_asset(workspace, store, unique, versions))
    return assets


def _plain(contract_id: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", contract_id.lower()).strip("_")[:60] or "contract"


def _registry_asset(workspace: Workspace, store: Store) -> dg.AssetsDefinition:
    @dg.asset(
        key=REGISTRY_KEY,
        deps=[lineage_key(source) for source in workspace.config.sources],
        description="Imports the contract files that assay.yaml names, and checks the sources' tables.",
        group_name=_GROUP,
        # Before any table is copied, so that a breach holds back its readers in this very run.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | FIRST,
    )
    def registry(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with explained():
            for warning in import_listed(store, workspace, datetime.now(UTC)):
                context.log.warning(warning)
            check_contracts(workspace, store, partial(is_ready, workspace), run_id=context.run.run_id)
        with store.read() as connection:
            return dg.MaterializeResult(metadata={"contracts": len(current_contracts(connection))})

    return registry


def _contract_asset(
    workspace: Workspace, store: Store, name: str, versions: Sequence[Contract]
) -> dg.AssetsDefinition:
    """Which of the `versions` is in force is settled when it runs."""
    named = versions[-1]
    key = dg.AssetKey([_GROUP, name])
    promised = {SCHEMA, *(term.aspect for each in versions for of in each.objects for term in of.terms)}
    aspects = [aspect for aspect in ASPECTS if aspect in promised]

    @dg.asset(
        key=key,
        deps=[REGISTRY_KEY],
        description="How the tables of one contract stand against its terms.",
        group_name=_GROUP,
        owners=owners(named.owner),
        metadata={"contract": named.title},
        check_specs=[dg.AssetCheckSpec(f"contract_{each}", asset=key, blocking=True) for each in aspects],
        # So that a table which the run builds is checked as it now is.
        op_tags=STARTS_WITHOUT_ALL_INPUTS | LATE,
    )
    def contract_asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        with explained():
            import_listed(store, workspace, datetime.now(UTC))
            check_contracts(
                workspace, store, lambda each: each.bound.contract.id == named.id, run_id=context.run.run_id
            )
            with store.read() as connection:
                contract = find_version(connection, named.id).contract
                state, blocking = state_of(Graph(connection), contract, workspace), blocking_keys(connection)
        unenforced = [(u["place"], u["subject"], u["term"], u["reason"]) for u in unenforced_json(contract)]
        yield dg.MaterializeResult(
            metadata={
                "version": contract.version,
                "terms": len(state.outcomes),
                "kept": state.kept,
                "not enforced": len(unenforced),
                **listing_if_any("left out", ("place", "subject", "term", "reason"), unenforced),
            },
            check_results=[
                _result(aspect, [each for each in state.outcomes if each.aspect == aspect], blocking)
                for aspect in aspects
            ],
        )

    return contract_asset


def _result(aspect: str, outcomes: Sequence[Outcome], blocking: set[str]) -> dg.AssetCheckResult:
    """What was not measured does not pass, and only warns."""
    tally, faults = Tally.of(outcomes), [each for each in outcomes if each.state != KEPT]
    blocks = any(each.key in blocking for each in faults)
    faults.sort(key=lambda each: (each.key not in blocking, each.is_knock_on))
    told = [each.explain() for each in faults if not each.is_knock_on or each is faults[0]][:_SPELLED_OUT]
    rows = [(each.state, each.subject, each.term, each.message) for each in faults]
    return dg.AssetCheckResult(
        check_name=f"contract_{aspect}",
        passed=not faults,
        severity=severity(blocks=blocks),
        description=" ".join([f"{tally}.", *told]),
        metadata={
            **tally._asdict(),
            **listing_if_any("found", ("state", "subject", "term", "why"), rows),
        },
    )
