"""Figures for one day, worked out from history alone, so that any past day can be filled in later.

Filling one in runs no control: the `controls` group counts only the runs that were recorded on that day.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.workspace import Workspace
from metadata_assets.evidence.controls import measures
from metadata_assets.evidence.controls.attendance import attendance
from metadata_assets.evidence.controls.control import Measure, Status
from metadata_assets.evidence.notary import Kept
from metadata_assets.evidence.observed import Observed
from metadata_assets.evidence.period import Period
from metadata_assets.gate.verdict import PASS
from metadata_assets.store import gate_schema
from metadata_assets.store.database import Store
from metadata_assets.store.evidence_schema import control_runs
from metadata_assets.store.files import replacing
from metadata_assets.store.schema import findings
from metadata_assets.usage.golden import golden_share


class Metric(NamedTuple):
    day: date
    group: str
    metric: str
    numerator: int
    denominator: int
    value: float | None
    """`None` where it was not measured."""


def findings_closed(observed: Observed) -> Measure:
    """Of those that were open at any time of the day."""
    period, closed_at = observed.period, findings.c.closed_at
    was_open = (findings.c.opened_at <= period.end) & (closed_at.is_(None) | (closed_at >= period.start))
    return _share(observed, closed_at <= period.end, was_open)


def verdicts_passed(observed: Observed) -> Measure:
    runs, period = gate_schema.runs, observed.period
    return _share(observed, runs.c.verdict == PASS, runs.c.decided_at.between(period.start, period.end))


def golden_queries(observed: Observed) -> Measure:
    """Of the day's queries that cross domains."""
    return Measure(*golden_share(observed.graph, observed.config, observed.period.start.date()))


def controls_run(observed: Observed) -> Measure:
    statuses = _recorded(observed)
    return Measure(len(statuses) - statuses.count(None), len(statuses))


def controls_passed(observed: Observed) -> Measure:
    """Of those that ran."""
    statuses = _recorded(observed)
    return Measure(statuses.count(Status.PASSED), len(statuses) - statuses.count(None))


GROUPS: dict[str, Sequence[Callable[[Observed], Measure]]] = {
    "catalog": (measures.tables_owned, measures.lineage_known, measures.reports_traced, golden_queries),
    "quality": (measures.checks_passed, measures.totals_reconciled, measures.data_fresh),
    "operations": (measures.jobs_succeeded, measures.reviews_on_time, findings_closed, verdicts_passed),
    "controls": (controls_run, controls_passed),
}


def metrics_of(
    store: Store, workspace: Workspace | None, day: date, now: datetime, groups: Iterable[str] = GROUPS
) -> list[Metric]:
    with store.read() as connection:
        observed = Observed(store, connection, workspace, Period.of(day, day, now), Kept())
        found = [(group, count.__name__, count(observed)) for group in groups for count in GROUPS[group]]
    return [
        Metric(day, group, name, part, whole, part / whole if whole else None)
        for group, name, (part, whole, _, _) in found
    ]


def write_metrics(store: Store, day: date, group: str, metrics: Sequence[Metric]) -> None:
    schema = {"metric": pl.String, "numerator": pl.Int64, "denominator": pl.Int64, "value": pl.Float64}
    rows = [(metric.metric, metric.numerator, metric.denominator, metric.value) for metric in metrics]
    with replacing(store.home / "metrics" / f"day={day}" / f"{group}.parquet") as scratch:
        pl.DataFrame(rows, schema, orient="row").write_parquet(scratch)


def _share(observed: Observed, part: sa.ColumnElement[bool], whole: sa.ColumnElement[bool]) -> Measure:
    query = sa.select(sa.func.count(sa.case((part, 1))), sa.func.count()).where(whole)
    return Measure(*observed.connection.execute(query).one())


def _recorded(observed: Observed) -> list[Status | None]:
    period = observed.period
    rows = observed.connection.execute(
        control_runs.select().where(control_runs.c.ran_at.between(period.start, period.end))
    )
    runs = [{"ran_at": row.ran_at.isoformat(), "results": row.results} for row in rows]
    return [each.days[period.start.date()] for each in attendance(runs, period)]
