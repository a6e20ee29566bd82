"""Who writes a table today. One piece of work often reports under several names, and is counted once."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from metadata_assets.catalog.facts import Dataset, Job, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.witnesses import SQL_WITNESS, is_harvest, source_of

_DBT_KINDS = ("MODEL", "SNAPSHOT", "SEED")
_DBT_COMMAND = re.compile(r"\.build\.(run|snapshot)$|\.snapshot$")
# Spark and dbt report each statement of one application or model as a job.
_STATEMENT_KINDS = ("SQL_JOB", "RDD_JOB", "SQL")
_PATIENCE = 1.5


class Writer(NamedTuple):
    name: str
    owner: str | None


def job_name(job: Job) -> str:
    return f"{job.namespace}/{job.name}"


def job_kind(job: Job) -> str:
    return (job.kind or "").upper()


def job_owner(graph: Graph, job: Job) -> str | None:
    family = [job, *filter(None, map(graph.job, _ancestors(graph, job)))]
    return next((member.owner for member in family if member.owner), None)


def jobs_writing(graph: Graph, table: Node) -> dict[str, Job]:
    """By witness. Not a job that merely altered the table, or whose last run left it alone."""
    return {said.witness: job for said in graph.derivations(table) if (job := graph.job(said.witness))}


def writers(graph: Graph, table: Node, jobs: dict[str, Job]) -> list[Writer]:
    """`jobs` are those of `jobs_writing` that count."""
    starters = {witness for job in jobs.values() for witness in _ancestors(graph, job)}
    distinct = {_work(job): job for witness, job in sorted(jobs.items()) if witness not in starters}
    models = [
        Writer(f"the dbt model {model.label}", model.owner)
        for model in _harvested_models(graph, table)
        if not any(_may_run(job, model) for job in distinct.values())
    ]
    return [*(Writer(job_name(job), job_owner(graph, job)) for job in distinct.values()), *models]


def is_retired(runs: Sequence[datetime], newest: datetime, quiet: timedelta) -> bool:
    """No event says that a job was renamed or deleted. A monthly job is given more than a month."""
    pauses = [(later - earlier) * _PATIENCE for earlier, later in pairwise(sorted(runs))]
    return bool(runs) and newest - max(runs) > max([quiet, *pauses])


def _ancestors(graph: Graph, job: Job) -> list[str]:
    found = list(job.parents)
    for witness in found:
        if parent := graph.job(witness):
            found += [above for above in parent.parents if above not in found]
    return found


def _work(job: Job) -> tuple[str, ...]:
    if job_kind(job) in _STATEMENT_KINDS and job.parents:
        return job.parents[:1]
    parts = _DBT_COMMAND.sub("", job.name).split(".")
    # By its mode, dbt-ol puts `database.schema` or `model` before `project.name`.
    return job.namespace, *(parts[-2:] if job_kind(job) in _DBT_KINDS else parts)


def _harvested_models(graph: Graph, table: Node) -> list[Dataset]:
    """A warehouse gives a location for what it holds, such as the view that a model became."""
    traced = {said.witness for said in graph.derivations(table)}
    return [
        said.fact
        for said in graph.statements(table, Dataset)
        if is_harvest(said.witness)
        and not said.fact.location
        and SQL_WITNESS.format(source=source_of(said.witness)) in traced
    ]


def _may_run(job: Job, model: Dataset) -> bool:
    """An orchestrator that runs dbt model by model names its tasks after them."""
    is_named = job_kind(job) == "TASK" and model.label.partition(".")[2] in job.name
    return is_named or job_kind(job) in (*_DBT_KINDS, "SQL") or bool(_DBT_COMMAND.search(job.name))
