"""The gate's verdicts in one shape, whether the command or the GitHub App gave them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from metadata_assets.evidence.registers import GATE_RUNS, GITHUB_VERDICTS, Record, Register, moment
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.frozen import from_json
from metadata_assets.gate.signoffs import Waiver
from metadata_assets.gate.verdict import PASS, WAIVED


@dataclass(frozen=True)
class Judgement:
    name: str
    proposal: str | None
    decided_at: datetime
    verdict: str
    evidence: Evidence
    evidence_hash: str
    objections: tuple[str, ...]
    """The codes of the reasons that stood. A pass has some only in warn-only mode."""
    settlements: tuple[str, ...]
    """How each other reason was signed off or waived."""
    approvers: tuple[str, ...]
    waivers: tuple[Waiver, ...] = ()

    @property
    def is_pass(self) -> bool:
        return self.verdict == PASS

    @property
    def is_waived(self) -> bool:
        return any(settlement.startswith(WAIVED) for settlement in self.settlements)

    @property
    def title(self) -> str:
        first, more = self.changes[:1], len(self.changes) - 1
        return ": ".join([self.name, *first]) + (f", and {more} more" if more > 0 else "")

    @property
    def changes(self) -> list[str]:
        rules = (f"{change.entity}: {change.summary}" for change in self.evidence.rule_changes)
        return [*(change.describe() for change in self.evidence.changes), *rules]


def judgements(records: Mapping[Register, Sequence[Record]]) -> list[Judgement]:
    """Oldest first. The App stores each of its verdicts as a gate run too, and the two are one judgement."""
    found: list[Judgement] = []
    unpaired: dict[tuple[str, str, str], int] = {}
    everything = [(_of_github(verdict), True) for verdict in records[GITHUB_VERDICTS]]
    everything += [(_of_gate_run(run), False) for run in records[GATE_RUNS]]
    for judgement, is_from_app in sorted(everything, key=lambda pair: pair[0].decided_at):
        pull_request = (judgement.proposal or "").partition(" ")[0]
        key = pull_request, judgement.evidence_hash, judgement.verdict
        if is_from_app:
            unpaired[key] = len(found)
        elif (index := unpaired.pop(key, None)) is not None:
            name = f"{found[index].name} ({judgement.name})"
            found[index] = replace(found[index], name=name, waivers=judgement.waivers)
            continue
        found.append(judgement)
    return found


def _of_gate_run(run: Record) -> Judgement:
    decision = from_json(Decision, run["decision"])
    verdict = decision.verdict
    obligations = (each for reason in (*verdict.settled, *verdict.reasons) for each in reason.obligations)
    waived = {cause for r in verdict.settled if str(r.settled).startswith(WAIVED) for cause in r.causes}
    waivers = tuple(waiver for waiver in decision.waivers if waiver.change in waived)
    signers = (*(each.met_by for each in obligations), *(waiver.who for waiver in waivers))
    return Judgement(
        f"gate run {run['id']}",
        run["proposal"],
        decision.decided_at,
        verdict.verdict,
        decision.evidence,
        verdict.evidence_hash,
        tuple(dict.fromkeys(reason.code for reason in verdict.reasons)),
        tuple(dict.fromkeys(str(reason.settled) for reason in verdict.settled)),
        tuple(sorted(set(filter(None, signers)))),
        waivers,
    )


def _of_github(verdict: Record) -> Judgement:
    record = verdict["record"]
    return Judgement(
        f"GitHub verdict {verdict['id']}",
        f"{record['repository']}#{record['pull_request']} at {record['commit'][:12]}",
        moment(verdict["decided_at"]),
        record["verdict"],
        from_json(Evidence, verdict["evidence"]),
        record["evidence_hash"],
        tuple(dict.fromkeys(reason["code"] for reason in record["reasons"] if not reason["settled"])),
        tuple(dict.fromkeys(reason["settled"] for reason in record["reasons"] if reason["settled"])),
        tuple(sorted({f"github:{approval['reviewer']}" for approval in record["approvals"]})),
    )
