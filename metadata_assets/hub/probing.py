"""Runs the probes on the catalog, and keeps one open finding for each thing that they object to."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

import sqlalchemy as sa

from metadata_assets.catalog.declarations import dataset_settings
from metadata_assets.catalog.facts import Job, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.runs import Run
from metadata_assets.config.probes import ProbeName, ProbeSettings
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.governance.probes import Evidence, Problem, problems
from metadata_assets.harvest.dbt_artifacts import read_artifacts
from metadata_assets.harvest.own_tables import hub_node
from metadata_assets.harvest.sources import about_source, source_type
from metadata_assets.hub.dbt_sources import DbtSource
from metadata_assets.hub.harvesting import harvested_sources
from metadata_assets.hub.project import hub_folder
from metadata_assets.lineage.dbt import DbtNode
from metadata_assets.store.database import Store
from metadata_assets.store.findings import Concern, Severity, reconcile
from metadata_assets.store.schema import measurements, nodes, runs

# dbt's own test, dbt_utils' and dbt_expectations', and Great Expectations'.
_UNIQUENESS_TEST = re.compile(r"^(\w+\.)?(source_)?unique(_|$)|_to_be_unique$")
_RUNS_CONSIDERED = 30


def run_probes(
    workspace: Workspace | None, store: Store, probes: Collection[ProbeName]
) -> dict[ProbeName, list[Problem]]:
    settings = workspace.config.probes if workspace else ProbeSettings()
    # So that an older answer cannot be recorded over a newer one.
    with store.lock("probes"):
        declared = list(_dbt_grains(workspace, store)) if workspace and "grain_declared" in probes else []
        with store.read() as connection:
            graph = Graph(connection)
            grains = set(map(graph.identity.canonical, [*declared, *_tested_for_uniqueness(connection)]))
            latest_runs = cache(partial(_latest_runs, connection))
            evidence = Evidence(graph, settings, dataset_settings(graph, workspace), grains, latest_runs)
            found = {probe: problems(probe, evidence) for probe in probes}
        with store.write() as connection:
            for probe in probes:
                _record(connection, probe, found[probe], "error" if probe in settings.block else "warning")
    return found


def _record(connection: sa.Connection, probe: str, found: Sequence[Problem], severity: Severity) -> None:
    concerns = [
        Concern(full_name, subject, severity, owner, summary, {"full_name": full_name})
        for subject, full_name, owner, summary in found
    ]
    reconcile(connection, probe, concerns, at=datetime.now(UTC))


def _latest_runs(connection: sa.Connection, job: Job) -> list[Run]:
    query = sa.select(*runs.c[Run._fields]).filter_by(job_namespace=job.namespace, job_name=job.name)
    rows = connection.execute(query.order_by(runs.c.event_time.desc()).limit(_RUNS_CONSIDERED))
    return list(map(Run._make, rows))


def _tested_for_uniqueness(connection: sa.Connection) -> list[Node]:
    query = sa.select(nodes.c.namespace, nodes.c.name, measurements.c.name).join(measurements).distinct()
    rows = connection.execute(query.where(measurements.c.passed.is_not(None)))
    return [Node._make(row[:2]) for row in rows if _UNIQUENESS_TEST.search(str(row[2]))]


def _dbt_grains(workspace: Workspace, store: Store) -> Iterator[Node]:
    with store.read() as connection:
        harvested = harvested_sources(connection)
    for source in sorted(harvested & workspace.config.sources.keys()):
        if source_type(workspace, source) == "dbt":
            with about_source(workspace, source):
                facts = DbtSource(workspace, store, source).facts()
            yield from (facts.node(name) for name, node in facts.project.nodes.items() if _has_grain(node))
    with suppress(InputError):  # The hub has no dbt project, or has not built it yet.
        models = read_artifacts(hub_folder(store.home).target_path).nodes.values()
        yield from (hub_node(store.home, m.identifier, m.schema or "main") for m in models if _has_grain(m))


def _has_grain(node: DbtNode) -> bool:
    return (
        bool(node.meta.get("grain") or (node.materialized == "incremental" and node.config.get("unique_key")))
        or any(_UNIQUENESS_TEST.search(test.name) for test in node.tests)
        or any({"primary_key", "unique"} & set(column.constraints) for column in node.columns)
    )
