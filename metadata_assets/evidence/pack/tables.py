"""The period's records as rows, for the CSV files and the report alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from metadata_assets.catalog.changes import Change
from metadata_assets.drift.findings import KIND as DRIFT
from metadata_assets.evidence.controls.assessment import Result, coverage
from metadata_assets.evidence.controls.attendance import Attendance
from metadata_assets.evidence.observed import Observed
from metadata_assets.evidence.registers import FINDINGS, SIGNOFFS, STEWARD_DECISIONS, Record, moment_or_none
from metadata_assets.evidence.regulatory import Hop
from metadata_assets.mastering.export import as_plain_text


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: list[Record]

    def csv(self) -> bytes:
        """With the mark by which Excel knows UTF-8, if it needs one."""
        cells = [[_cell(row[column]) for column in self.columns] for row in self.rows]
        frame = pl.DataFrame(cells, dict.fromkeys(self.columns, pl.String), orient="row")
        text = as_plain_text(frame).write_csv()
        return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cell(value: object) -> str | None:
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    if value is None or value == "":
        return None
    text = value.isoformat() if isinstance(value, datetime) else str(value)
    return text.encode(errors="backslashreplace").decode()


def tables_of(observed: Observed, results: Sequence[Result], days: Sequence[Attendance]) -> dict[str, Table]:
    """By the names of their files."""
    controls = [result.to_json() for result in results]
    areas = [area.to_json() for area in coverage(results)]
    missed = [{"day": day, "control": each.control} for each in days for day in each.missed]
    hops = [{"report": report.name} | hop._asdict() for report in observed.reports for hop in report.hops]
    findings = [_at_the_end(observed, finding) for finding in observed.records[FINDINGS]]
    proposed = {change.id: change.describe() for j in observed.judgements for change in j.evidence.changes}
    closing = ("state", "closed_at", "closed_by")
    return {
        "controls.csv": Table([name for name in controls[0] if name != "exceptions"], controls),
        "coverage.csv": Table(list(areas[0]), areas),
        "days-not-run.csv": Table(("day", "control"), sorted(missed, key=lambda row: str(row["day"]))),
        "changes.csv": Table(
            (
                "id",
                "opened_at",
                "kind",
                "table",
                "column",
                "summary",
                "breaking",
                "owner",
                *closing,
                "reason",
            ),
            [_change(finding) for finding in findings if finding["kind"] == DRIFT],
        ),
        "gate-verdicts.csv": Table(
            (
                *("name", "decided_at", "proposal", "author", "verdict", "changes"),
                *("objections", "settlements", "approvers", "evidence_hash"),
            ),
            [
                vars(j) | {"changes": j.changes, "author": j.evidence.author, "is_waived": j.is_waived}
                for j in observed.judgements
            ],
        ),
        "waivers.csv": Table(
            ("change", "summary", "who", "reason", "given_at", "expires_at", "withdrawn_at", "used_by"),
            [waiver | {"summary": proposed.get(waiver["change"])} for waiver in _waivers(observed)],
        ),
        "steward-decisions.csv": Table(
            ("id", "decided_at", "entity", "kind", "about", "review_id", "actor", "undone_at", "undone_by"),
            [decision | {"about": _about(decision)} for decision in observed.records[STEWARD_DECISIONS]],
        ),
        "findings.csv": Table(
            ("id", "opened_at", "kind", "subject", "severity", "owner", "summary", *closing),
            [finding for finding in findings if finding["kind"] != DRIFT],
        ),
        "lineage.csv": Table(("report", *Hop._fields), hops),
    }


def _at_the_end(observed: Observed, finding: Record) -> Record:
    """What was closed after the period was open at its end."""
    finding = finding | {"owner": finding["assignee"] or finding["owner"]}
    if observed.period.is_over_by_end(moment_or_none(finding["closed_at"])):
        return finding
    return finding | {"state": "open", "closed_at": None, "closed_by": None, "reason": None}


def _change(finding: Record) -> Record:
    """Told from its details, since the ledger vouches for those."""
    change = Change(**finding["details"]["change"])
    what = {"kind": change.kind, "table": change.table, "column": change.column, "summary": change.describe()}
    return finding | what | {"breaking": "yes" if finding["severity"] == "error" else "no"}


def _waivers(observed: Observed) -> Iterator[Record]:
    """Those in the store, and those that a verdict took from a file."""
    users: dict[tuple[object, ...], list[str]] = {}
    for judgement in observed.judgements:
        for waiver in judgement.waivers:
            key = waiver.change, waiver.who, waiver.reason, waiver.expires_at.isoformat()
            users.setdefault(key, []).append(judgement.name)
    names = ("change", "who", "reason", "expires_at")
    for signoff in observed.records[SIGNOFFS]:
        if signoff["kind"] == "waiver":
            yield signoff | {"used_by": users.pop(tuple(signoff[name] for name in names), [])}
    for values, used_by in users.items():
        yield dict(zip(names, values, strict=True), given_at=None, withdrawn_at=None, used_by=used_by)


def _about(decision: Record) -> str:
    about = decision["about"]
    return " and ".join(about["records"]) if "records" in about else f"{about['field']} of {about['mdm_id']}"
