"""How runs have gone: Assay's own, as Dagster keeps them, and those that other systems report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from statistics import median
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.runs import FAILED, FINISHED
from metadata_assets.catalog.witnesses import OWN_JOBS
from metadata_assets.store.database import Store
from metadata_assets.store.schema import runs

# Dagster's own table. Importing Dagster to ask it would cost the server seconds and hundreds of megabytes.
_DAGSTER_RUNS = sa.table(
    "runs", *map(sa.column, ("run_id", "pipeline_name", "status", "start_time", "end_time"))
)
State = Literal["succeeded", "failed", "running"]
_DAGSTER_STATES: dict[str, State] = {"SUCCESS": "succeeded", "FAILURE": "failed", "CANCELED": "failed"}
_LATEST, _DAY_SECONDS = 3, 86_400


class PastRun(NamedTuple):
    id: str
    job: str
    state: State
    """One that was stopped has failed."""
    at: datetime
    """When it ended, or else when it was last heard of."""
    seconds: float | None


class Tally(NamedTuple):
    daily: Counter[tuple[date, State]]
    lengths: Sequence[float]
    """The seconds of those that succeeded, where they are known."""
    latest: list[PastRun]

    def to_json(self, days: Sequence[date]) -> dict[str, Any]:
        daily, states = self.daily, Counter[State]()
        for (_, state), number in daily.items():
            states[state] += number
        return {
            "total": states.total(),
            "ended": states.total() - states["running"],
            "succeeded": states["succeeded"],
            "timed": len(self.lengths),
            "median_seconds": median(self.lengths) if self.lengths else None,
            "days": [
                {"day": d, "succeeded": daily[d, "succeeded"], "failed": daily[d, "failed"]} for d in days
            ],
            "latest": [run._asdict() for run in self.latest],
        }


def own_runs(store: Store, since: datetime) -> list[PastRun]:
    """Newest first. One that is still queued is left out."""
    engine, columns = store.engine, _DAGSTER_RUNS.c
    if engine.dialect.name == "sqlite":
        if not (path := store.home / "dagster" / "history" / "runs.db").is_file():
            return []
        engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    last = sa.func.coalesce(columns.end_time, columns.start_time)
    query: sa.Select[Any] = sa.select(_DAGSTER_RUNS).where(last >= since.timestamp()).order_by(last.desc())
    with engine.connect() as connection:
        rows = connection.execute(query).all() if sa.inspect(connection).has_table("runs") else []
    return list(map(_own, rows))


def own_tally(store: Store, since: datetime) -> Tally:
    found = own_runs(store, since)
    lengths = [run.seconds for run in found if run.state == "succeeded" and run.seconds is not None]
    return Tally(Counter((run.at.date(), run.state) for run in found), lengths, found[:_LATEST])


def reported_tally(store: Store, since: datetime, until: datetime) -> Tally:
    """From OpenLineage events, of which a month may have millions. A step of a known run is not counted."""
    parents, ended, began = runs.alias(), runs.c.event_time, runs.c.started_at
    counted = sa.select(runs).where(
        runs.c.job_namespace != OWN_JOBS,
        ended.between(since, until),
        ~sa.exists().where(parents.c.id == runs.c.parent_id),
    )
    day = sa.func.date(ended, type_=sa.Date)
    if store.is_sqlite:
        seconds = sa.func.round((sa.func.julianday(ended) - sa.func.julianday(began)) * _DAY_SECONDS, 3)
    else:
        seconds = sa.func.date_part("epoch", ended.op("-")(began))
    timed = sa.case((sa.and_(runs.c.state == "COMPLETE", began <= ended), sa.cast(seconds, sa.Text)))
    by_day = counted.with_only_columns(
        day, runs.c.state, sa.func.count(), sa.func.aggregate_strings(timed, " ")
    )
    newest = counted.order_by(ended.desc(), runs.c.id).limit(_LATEST)
    daily, lengths = Counter[tuple[date, State]](), list[float]()
    with store.read() as connection:
        rows: Iterable[Any] = connection.execute(by_day.group_by(day, runs.c.state))
        for on, state, number, listed in rows:
            daily[on, _state(state)] += number
            lengths += map(float, (listed or "").split())
        return Tally(daily, lengths, list(map(_reported, connection.execute(newest))))


def _own(row: sa.Row[Any]) -> PastRun:
    start, end, state = row.start_time, row.end_time, _DAGSTER_STATES.get(row.status, "running")
    seconds = end - start if start and end else None
    return PastRun(row.run_id, row.pipeline_name, state, datetime.fromtimestamp(end or start, UTC), seconds)


def _reported(row: sa.Row[Any]) -> PastRun:
    is_timed = row.state in FINISHED and row.started_at and row.started_at <= row.event_time
    seconds = (row.event_time - row.started_at).total_seconds() if is_timed else None
    return PastRun(row.id, row.job_name, _state(row.state), row.event_time, seconds)


def _state(reported: str) -> State:
    return "failed" if reported in FAILED else "succeeded" if reported in FINISHED else "running"
