"""What some SQL would break, as the gate sees it."""

from dataclasses import replace
from typing import Any

from metadata_assets.agents.calls import Call
from metadata_assets.agents.unjudged import Unjudged, taken_for_new
from metadata_assets.catalog.graph import Graph
from metadata_assets.errors import InputError
from metadata_assets.gate import reports
from metadata_assets.gate.catalog.ddl.definitions import is_definition
from metadata_assets.gate.catalog.files import File
from metadata_assets.gate.catalog.session import CatalogGate
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import BREAKS
from metadata_assets.gate.frozen import to_json
from metadata_assets.gate.settings import policy_of


def check_sql(
    call: Call, sql: str, name: str | None, dialect: str | None, source: str | None
) -> dict[str, Any]:
    if not sql.strip():
        raise InputError("`sql` is empty. Give DDL, or a query and the `name` of what it defines.")
    # As a migration, a query changes nothing and would pass.
    if not name and is_definition(sql, dialect):
        raise InputError("This is a query. Give the view or model that it defines as `name`.")
    workspace, page, file = call.guard.workspace, call.page, File("sql", sql.encode(errors="replace"))
    call.follow_settings()
    gate = CatalogGate(call.guard.store, workspace, lambda: call.now)
    if name:
        evidence = gate.definition_evidence(name, file, dialect, source)
        gaps = list(evidence.gaps)
    else:
        unjudged = Unjudged()
        evidence = gate.ddl_evidence([file], dialect, source, unjudged.note)
        if not (unjudged.has_seen_any or evidence.gaps):
            raise InputError("`sql` has no statement to check. Comments and `down` sections are left out.")
        with call.guard.store.read() as connection:
            doubted = taken_for_new(Graph(connection), file, evidence.changes)
            gaps = [*evidence.gaps, *unjudged.gaps(evidence.changes), *doubted]
    # Neither sign-offs nor warn-only mode make a break go away.
    policy = replace(policy_of(workspace.config.gate if workspace else None), warn_only=False)
    decision = Decision.make(evidence, (), (), policy, call.now)
    report = reports.as_json(decision)
    return {
        "outcome": _outcome({each["effect"] for each in report["impacted"]}, has_gaps=bool(gaps)),
        "is_complete": not gaps,
        "verdict": report["verdict"],
        "gaps": page.of(gaps, to_json),
        **{key: page.of(report[key]) for key in ("changes", "impacted", "reasons")},
    }


def _outcome(effects: set[str], *, has_gaps: bool) -> str:
    """The verdict is no summary: the policy lets a change break a consumer that is not protected."""
    if BREAKS in effects:
        return "breaks"
    return "unknown" if has_gaps else "changes_values" if effects else "no_impact"
