"""Checks contracts: their schemas against the catalog, and their other terms as quality rules."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.witnesses import is_harvest, source_of
from metadata_assets.config.workspace import Workspace
from metadata_assets.contracts.findings import blocking_breaches, record_findings
from metadata_assets.contracts.outcomes import BROKEN, KEPT, NOT_MEASURED, Inspection, Measured
from metadata_assets.contracts.registry import current_contracts, import_listed
from metadata_assets.contracts.state import all_inspections, last_check, record_checks
from metadata_assets.errors import InputError
from metadata_assets.harvest.sources import source_type
from metadata_assets.hub.harvesting import harvest_source
from metadata_assets.quality.findings import holding
from metadata_assets.quality.running import forget_rules, run_rules
from metadata_assets.store.database import Store

ORIGIN = "contract"
_STATES = {"passed": KEPT, "failed": BROKEN}


def check_now(workspace: Workspace | None, store: Store, only: Collection[str] | None = None) -> None:
    """Harvests first. `only` has the ids of the contracts to check."""

    def is_wanted(each: Inspection) -> bool:
        return only is None or each.bound.contract.id in only

    if workspace:
        with store.read() as connection:
            wanted = list(filter(is_wanted, all_inspections(Graph(connection), workspace)))
        # A table that is not known yet may be in any source.
        is_all_known = all(each.bound.node for each in wanted)
        sources = {each.label.partition(".")[0] for each in wanted}
        for source in workspace.config.sources:
            if source_type(workspace, source) != "dbt" and (source in sources or not is_all_known):
                harvest_source(workspace, store, source)
    check_contracts(workspace, store, is_wanted, run_id=str(uuid4()))


def check_contracts_of(workspace: Workspace, store: Store, nodes: Collection[Node], run_id: str) -> None:
    """For the step that reads or builds these tables, so that a breach holds back what comes after it."""
    with suppress(InputError):  # The step that imports the files says what is wrong with them.
        follow_files(workspace, store)
    with store.read() as connection:
        if not current_contracts(connection):
            return
        wanted = set(map(Graph(connection).identity.canonical, nodes))
    check_contracts(workspace, store, lambda each: each.bound.node in wanted, run_id=run_id)


def follow_files(workspace: Workspace | None, store: Store) -> list[str]:
    """Imports those that assay.yaml names, and returns warnings. A term that is gone must block no longer."""

    def current() -> list[str]:
        with store.read() as connection:
            return [contract.hash for contract in current_contracts(connection)]

    before = current()
    warnings = import_listed(store, workspace, datetime.now(UTC))
    if current() != before:
        review_findings(workspace, store)
    return warnings


def is_ready(workspace: Workspace, of: Inspection) -> bool:
    """Whether its table is a source's own, which no step of a run will build anew."""
    said = of.graph.statements(of.bound.node, Dataset) if of.bound.node else []
    sources = [source_of(s.witness) for s in said if is_harvest(s.witness) and s.fact.kind != "source"]
    return bool(sources) and all(source_type(workspace, source) != "dbt" for source in sources)


def check_contracts(
    workspace: Workspace | None,
    store: Store,
    is_wanted: Callable[[Inspection], bool],
    *,
    run_id: str,
) -> None:
    """One run reads a table's rows once."""
    # So that an older answer cannot be recorded over a newer one.
    with store.lock("contracts"), store.read() as connection:
        every = all_inspections(Graph(connection), workspace)
        done = [
            (each, _measure(workspace, store, each, run_id))
            for each in filter(is_wanted, every)
            if not ((last := last_check(connection, each)) and last.run_id == run_id)
        ]
        sought = {each.bound.contract.id for each, _ in done if not each.bound.node}
        with store.write() as writer:
            now = datetime.now(UTC)
            record_checks(writer, done, run_id, now)
            record_findings(writer, every, sought, now)
        forget_rules(store, ORIGIN, [name for each in every for name in each.rules()])


def review_findings(workspace: Workspace | None, store: Store) -> None:
    """After the contracts themselves have changed. It reads no rows."""
    check_contracts(workspace, store, lambda _: False, run_id="")


def blocking_keys(connection: sa.Connection) -> set[str]:
    """Of the outcomes that block now. One whose finding was accepted does not."""
    schemas = (finding.key for finding in blocking_breaches(connection))
    rules = (f.details["rule"] for f in holding(connection) if f.details["origin"] == ORIGIN)
    return {*filter(None, schemas), *rules}


def _measure(workspace: Workspace | None, store: Store, of: Inspection, run_id: str) -> Measured:
    rules = of.rules()
    if not (rules and workspace):
        return dict.fromkeys(rules, (NOT_MEASURED, "there is no assay.yaml to say where its rows are"))
    results = run_rules(workspace, store, rules, run_id=run_id, origin=ORIGIN)
    return {each.rule: (_STATES.get(each.status, NOT_MEASURED), each.summary) for each in results}
