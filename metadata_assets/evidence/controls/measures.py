"""What each control counts. A function's docstring is shown to users as the control's objective."""

from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa

from metadata_assets.access.activity import KIND as UNUSUAL_ACTIVITY
from metadata_assets.access.tokens import all_tokens
from metadata_assets.catalog.facts import Job
from metadata_assets.catalog.runs import last_finished_runs
from metadata_assets.drift.findings import KIND as DRIFT
from metadata_assets.erasure.history import past_erasures
from metadata_assets.evidence.controls.contract_history import contracts_in_force, was_kept
from metadata_assets.evidence.controls.control import Measure, tally
from metadata_assets.evidence.observed import Observed
from metadata_assets.evidence.registers import Record, moment_or_none
from metadata_assets.hub.run_history import own_runs
from metadata_assets.quality.history import latest
from metadata_assets.reliability.freshness import objectives
from metadata_assets.reliability.incidents import incidents
from metadata_assets.reliability.models import models
from metadata_assets.reliability.retention import retention_report
from metadata_assets.store import ledger
from metadata_assets.store.schema import decisions, reviews, runs

_LONGEST_TOKEN = timedelta(366)


def ledger_intact(observed: Observed) -> Measure:
    """The ledger is one chain that matches its signed checkpoints and the records that it vouches for."""
    verification = observed.verification
    chain, problems = verification.chain, verification.problems
    if not problems and not verification.signed_length:
        return Measure()
    intact = chain.intact_length + verification.record_count
    other_faults = len(problems) - len(chain.problems)
    doubted = max(chain.known_length - chain.intact_length, len(chain.problems))
    return Measure(intact, intact + doubted + other_faults, tuple(problems))


def tables_owned(observed: Observed) -> Measure:
    """Every table in the catalog has an owner."""
    return tally((table.label, bool(table.owner)) for table in observed.graph.datasets().values())


def changes_approved(observed: Observed) -> Measure:
    """Every change that the gate let through met its policy, without a waiver or warn-only mode."""
    passes = {judgement.evidence_hash: judgement for judgement in observed.judgements if judgement.is_pass}
    return tally((each.title, not (each.objections or each.is_waived)) for each in passes.values())


def drift_answered(observed: Observed) -> Measure:
    """Every breaking schema change was undone, or accepted by a person."""
    breaking = (finding for finding in observed.findings(DRIFT) if finding["severity"] == "error")
    return tally((finding["summary"], _is_closed(observed, finding)) for finding in breaking)


def data_fresh(observed: Observed) -> Measure:
    """Every source and table with a freshness objective meets it, and has error budget left."""
    verdicts = {"healthy": True, "warning": True, "breached": False}
    return tally(
        (entry.name, False if entry.budget and entry.budget.is_spent else verdicts.get(entry.state))
        for entry in objectives(observed.graph, observed.workspace, observed.period.end)
    )


def incidents_closed(observed: Observed) -> Measure:
    """Every incident was repaired, or accepted by a person."""
    period = observed.period
    return tally(
        (f"incident {each.id} on {each.cause.subject}", period.is_over_by_end(each.closed_at))
        for each in incidents(observed.connection, open_at=period.start)
        if each.detected_at <= period.end
    )


def tokens_expire(observed: Observed) -> Measure:
    """No token is given out for more than a year."""
    end = observed.period.end
    return tally(
        (token.name, token.expires_at is not None and token.expires_at - token.created_at <= _LONGEST_TOKEN)
        for token in all_tokens(observed.connection)
        if token.created_at <= end
        and not any(map(observed.period.is_over_by_end, (token.expires_at, token.revoked_at)))
    )


def activity_reviewed(observed: Observed) -> Measure:
    """Somebody has looked into each flag of unusual activity."""
    flags = observed.findings(UNUSUAL_ACTIVITY)
    return tally((flag["summary"], _is_closed(observed, flag)) for flag in flags)


def models_reviewed(observed: Observed) -> Measure:
    """Every ML model that sensitive data reaches has a current review."""
    graph = observed.graph
    known = {node.name for node in graph.consumers()}
    return tally(
        (model.name, True if model.state == "reviewed" else False if model.sensitive else None)
        for model in models(graph, observed.workspace, observed.period.end)
        if model.sensitive or model.unknown or model.name not in known
    )


def jobs_succeeded(observed: Observed) -> Measure:
    """The last run of every job that ran was a success."""
    period = observed.period
    ran = sa.select(*runs.c["job_namespace", "job_name"]).distinct()
    rows = observed.connection.execute(ran.where(runs.c.event_time.between(period.start, period.end)))
    jobs = [Job(row.job_namespace, row.job_name) for row in rows]
    last = {
        f"{run.job_namespace}/{run.job_name}": run.state == "COMPLETE"
        for run in last_finished_runs(observed.connection, jobs, period.end)
        if run and run.event_time in period
    }
    # A step of Assay's own that fails early reports no event.
    for own in reversed(own_runs(observed.store, period.start)):
        if own.state != "running" and own.at in period:
            last[f"dagster/{own.job}"] = own.state == "succeeded"
    return tally(last.items())


def contracts_kept(observed: Observed) -> Measure:
    """Every contract in force was checked, and kept all its terms at the last check."""
    connection, period = observed.connection, observed.period
    return tally((c.title, was_kept(connection, c, period)) for c in contracts_in_force(connection, period))


def retention_kept(observed: Observed) -> Measure:
    """No table holds data past its retention period, unless it is under a legal hold."""
    report = retention_report(observed.graph, observed.workspace, observed.period.end)
    verdicts = {"kept": True, "overdue": False}
    return tally((each.table.label, verdicts.get(each.state)) for each in report if each.state != "held")


def erasures_proven(observed: Observed) -> Measure:
    """Every erasure was finished, and a search then found none of the person's values."""
    period = observed.period
    return tally(
        (f"erasure {each.id}", is_proven)
        for each in past_erasures(observed.store)
        for is_proven in [each.state == "proven" and period.is_over_by_end(each.finished_at)]
        if period.overlaps(each.requested_at, each.finished_at if is_proven else None)
    )


def reviews_on_time(observed: Observed) -> Measure:
    """Stewards decide doubtful matches by their deadline."""
    period = observed.period
    earlier = decisions.alias().c
    # A decision that Assay carried over to new keys was made when the steward made it.
    by_steward = sa.select(sa.func.max(earlier.decided_at)).where(
        earlier.review_id == decisions.c.review_id,
        earlier.id <= decisions.c.id,
        earlier.actor != ledger.POLICY,
    )
    decided_at = sa.func.min(sa.func.coalesce(by_steward.scalar_subquery(), decisions.c.decided_at))
    standing = (decisions.c.review_id == reviews.c.id) & (
        decisions.c.undone_at.is_(None) | (decisions.c.undone_at > period.end)
    )
    query = (
        sa.select(*reviews.c["id", "entity", "due_at"], decided_at.label("decided_at"))
        .outerjoin(decisions, standing)
        .where(reviews.c.state != "lapsed")
        .group_by(*reviews.c["id", "entity", "due_at"])
    )
    return tally(
        (f"review {item.id} of {item.entity}", item.decided_at in period and item.decided_at <= item.due_at)
        for item in observed.connection.execute(query)
        if item.decided_at in period
        or (item.due_at < period.end and not period.is_over_by_end(item.decided_at))
    )


def reports_traced(observed: Observed) -> Measure:
    """Every regulatory report is traced to its sources without a gap."""
    return tally((report.name, report.is_traced) for report in observed.reports)


def lineage_known(observed: Observed) -> Measure:
    """Tables that are made from others have lineage without a gap."""
    graph = observed.graph
    measure = tally((graph.label(node), not graph.gaps(node)) for node in graph.derived())
    return measure._replace(target=observed.config.targets.min_lineage_coverage)


def checks_passed(observed: Observed) -> Measure:
    """Every quality rule, dbt test and assertion passed the last time that it ran."""
    return _last_results(observed, lambda kind: kind != "reconciliation")


def totals_reconciled(observed: Observed) -> Measure:
    """Counts and totals agreed between datasets at their last reconciliation."""
    return _last_results(observed, lambda kind: kind == "reconciliation")


def _last_results(observed: Observed, is_wanted: Callable[[str], bool]) -> Measure:
    return tally(
        (
            " on ".join(filter(None, (result.rule, ".".join(filter(None, (result.table, result.column)))))),
            None if result.status == "not_measured" else not result.is_fault,
        )
        for result in latest(observed.connection, observed.period.end)
        if result.measured_at in observed.period and is_wanted(result.kind)
    )


def _is_closed(observed: Observed, finding: Record) -> bool:
    return observed.period.is_over_by_end(moment_or_none(finding["closed_at"]))
