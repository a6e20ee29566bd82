"""Tracing every model after its parents, so that each sees the columns their SQL gives."""

import gc
from collections.abc import Iterator, Mapping, Sequence

from metadata_assets.errors import InputError
from metadata_assets.lineage.collector import paused_collector
from metadata_assets.lineage.dbt.caching import Cache, decode, encode, key_of
from metadata_assets.lineage.dbt.job import Job, Traced
from metadata_assets.lineage.dbt.project import DbtNode, DbtProject
from metadata_assets.lineage.dbt.warehouse import Shape, Warehouse
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.results import Gap, Lineage, TableEdge, records


def trace_project(
    project: DbtProject,
    *,
    known_columns: Mapping[str, Sequence[str]] | None = None,
    cache: Cache | None = None,
) -> Lineage:
    """The project's lineage, with tables named by unique id. `known_columns` stands in for the catalog."""
    sql_models = [node for node in project.nodes.values() if node.language == "sql"]
    if sql_models and all(node.compiled_sql is None for node in sql_models):
        raise InputError(
            f"The manifest of {project.name} has no compiled SQL, as after `dbt parse`. "
            "Run `dbt compile`, or `dbt docs generate` to get the catalog as well."
        )
    lineage = Lineage()
    with paused_collector():
        warehouse = Warehouse(project, known_columns or {})
        for node in _parents_first(project.nodes):
            traced, shape = _trace_node(node, project, warehouse, cache)
            warehouse.define(shape)
            sources = dict.fromkeys([*node.depends_on, *[edge.source_table for edge in traced.table_edges]])
            traced.table_edges = records(TableEdge, [(source, node.unique_id) for source in sources])
            lineage.extend(traced)
    return lineage


def _parents_first(nodes: Mapping[str, DbtNode]) -> Iterator[DbtNode]:
    entered: set[str] = set()
    stack = [(unique_id, False) for unique_id in reversed(list(nodes))]
    while stack:
        unique_id, is_ready = stack.pop()
        if is_ready:
            yield nodes[unique_id]
        elif unique_id in nodes and unique_id not in entered:
            entered.add(unique_id)
            stack += [(unique_id, True), *((parent, False) for parent in nodes[unique_id].depends_on)]


def _trace_node(node: DbtNode, project: DbtProject, warehouse: Warehouse, cache: Cache | None) -> Traced:
    stored = warehouse.shape(node.unique_id)
    if not node.is_built_from_code:
        return _untraced(stored)
    if node.language != "sql":
        return _untraced(stored, f"a {str(node.language).capitalize()} model's columns cannot be traced")
    if node.compiled_sql is None:
        reason = "the model is not compiled in this manifest; run `dbt compile` without --select"
        return _untraced(stored, reason)
    job = Job(node, project, warehouse)
    if cache is None:
        return _trace_afresh(job)
    key = key_of(job)
    if (entry := cache.get(key)) and (traced := decode(job, entry)):
        return traced
    job.found.clear()  # What a rejected entry asked for is not what this SQL reads.
    traced = _trace_afresh(job)
    cache.put(key, encode(job, traced))
    return traced


def _trace_afresh(job: Job) -> Traced:
    # Imported here, so that a run served by the cache never loads SQLGlot.
    from metadata_assets.lineage.dbt.model import trace_model

    try:
        return trace_model(job)
    except NotTraced as problem:
        return _untraced(job.stored, str(problem))
    finally:
        gc.collect(0)


def _untraced(stored: Shape, *reasons: str) -> Traced:
    gaps = [Gap(stored.name, reason) for reason in reasons]
    return Traced(Lineage(tables={stored.name: list(stored.columns)}, gaps=gaps), stored)
