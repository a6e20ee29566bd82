"""Brings one commit's Check in line with the truth. Every step can be repeated, so a kill anywhere is safe.

The order is what matters. A block is published before it is recorded in DataHub, so that an outage there
cannot keep a revoked success alive. A success is published last, after a second look at approvals and head.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from metadata_assets.config.workspace import Workspace
from metadata_assets.gate.catalog.session import CatalogGate
from metadata_assets.gate.evidence import MISSING
from metadata_assets.gate.rules import gap_code
from metadata_assets.github import candidates, proposals, runs, wording
from metadata_assets.github.candidates import Candidate
from metadata_assets.github.checks import CommitCheck
from metadata_assets.github.client import Repo, Session
from metadata_assets.github.datahub.documents import write_and_verify
from metadata_assets.github.datahub.session import DataHub
from metadata_assets.github.explanation import explain
from metadata_assets.github.failures import NotYet, RateLimited, Unavailable, Unusable
from metadata_assets.github.jobs import Lease, LeaseLost
from metadata_assets.github.judging import Judge, Judgement
from metadata_assets.github.wording import CANCELLED, FAILURE, SUCCESS, Report
from metadata_assets.store.hashing import hash_value

TRIES = 3
_SHORTEST_WAIT = timedelta(seconds=30)
_INTERNAL = "Assay met an error, which is in its server's log."


def review_commit(
    workspace: Workspace, lease: Lease, session: Session, datahub: DataHub | None
) -> timedelta | None:
    """Returns when to look again, if ever."""
    settings = workspace.config.github
    assert settings
    with lease.store.read() as connection:
        first, *_ = proposals.of_job(connection, lease.name)
    repo = Repo(session, first.repository)
    check = CommitCheck(repo, settings, lease, first.head_sha)
    catalog = CatalogGate(lease.store, workspace, lease.clock)
    return _Review(Judge(workspace, settings, lease, repo, catalog, datahub), check).run()


class _Review:
    def __init__(self, judge: Judge, check: CommitCheck) -> None:
        self._judge, self._check = judge, check
        self._lease, self._settings = judge.lease, judge.settings
        self._again_in = timedelta(minutes=self._settings.recheck_minutes)
        # Set once the Check says what is wrong, which a later error must not replace.
        self._has_told = False

    def run(self) -> timedelta | None:
        if self._lease.follows_crash and self._lease.attempt > TRIES and self._check.conclusion != FAILURE:
            self._tell_of("The server stopped each time that it judged this commit.")
        try:
            return self._review()
        except (LeaseLost, RateLimited):
            raise
        except Exception as error:
            if self._lease.attempt >= TRIES and not self._has_told:
                with suppress(Unavailable):
                    self._tell_of(str(error) if isinstance(error, Unavailable) else _INTERNAL)
            raise

    def _review(self) -> timedelta | None:
        found = candidates.observe(self._judge.repo, self._lease, self._judge.catalog)
        if not found:
            self._retire()
            return None
        outcomes = {each.pull.number: self._outcome(each) for each in found}
        judgements = [each for each in outcomes.values() if isinstance(each, Judgement)]
        report = wording.combined(
            {
                number: each
                if isinstance(each, Report)
                else wording.decided(each.decision, each.notes, len(found))
                for number, each in outcomes.items()
            }
        )
        if report.conclusion == SUCCESS:
            self._record_before_success(judgements)
            self._store(judgements)  # Auto-merge may leave no time for it afterwards.
            if not self._still_holds(judgements):
                return timedelta(0)
        reruns = [each.proposal for each in found if each.proposal.rerun_at]
        self._check.publish(report, even_if_shown=bool(reruns))
        self._has_told = True
        self._follow_up(judgements, is_recorded=report.conclusion == SUCCESS)
        if reruns and report.conclusion:
            with self._lease.write() as connection:
                for proposal in reruns:
                    proposals.forget_rerun(connection, proposal)
        return self._again_in

    def _retire(self) -> None:
        """A success that rests on an approval is not left for another pull request to pick up."""
        with self._lease.store.read() as connection:
            is_abandoned = all(each.is_abandoned for each in proposals.of_job(connection, self._lease.name))
            has_lapsed = is_abandoned and runs.was_signed(connection, self._lease.name)
        conclusion = self._check.conclusion
        if self._check.exists and (conclusion is None or (conclusion == SUCCESS and has_lapsed)):
            self._check.publish(Report(CANCELLED, "Cancelled", "No pull request proposes this commit now."))

    def _outcome(self, candidate: Candidate) -> Judgement | Report:
        if not (run := self._judge.frozen_run(candidate)):
            # A success that was earned against another base must not stand while this one is judged.
            if not self._check.exists or self._check.conclusion == SUCCESS:
                self._check.publish(wording.waiting("Assay is gathering the evidence."))
            try:
                run = self._judge.new_run(candidate)
            except NotYet as lack:
                return self._wait(candidate, *lack.args)
            except Unusable as fault:
                return wording.failed(gap_code(fault.kind), str(fault))
        judgement = self._judge.decide(candidate, run)
        decision = judgement.decision
        turns = [
            *(each.expires_at for each in decision.waivers),
            *(o.until for o in decision.verdict.obligations),
        ]
        ahead = [turn - decision.decided_at for turn in turns if turn and turn > decision.decided_at]
        self._again_in = min([self._again_in, *ahead])
        return judgement

    def _wait(self, candidate: Candidate, message: str, cure: str) -> Report:
        proposal, now = candidate.proposal, self._lease.clock()
        if not proposal.waiting_since:
            with self._lease.write() as connection:
                proposals.update(connection, proposal.job, proposal.number, waiting_since=now)
        waited, patience = (
            now - (proposal.waiting_since or now),
            timedelta(minutes=self._settings.wait_minutes),
        )
        if waited >= patience:
            return wording.failed(gap_code(MISSING), f"{message} {cure}")
        # The workflow's own webhook usually comes first.
        self._again_in = min(self._again_in, patience - waited, max(waited / 2, _SHORTEST_WAIT))
        return wording.waiting(message)

    def _record_before_success(self, judgements: Sequence[Judgement]) -> None:
        try:
            for each in judgements:
                self._record(each, even_if_done=self._check.conclusion != SUCCESS)
        except Unavailable as error:
            if self._lease.attempt >= TRIES:
                self._check.publish(
                    wording.failed("ERR_DECISION_NOT_RECORDED", f"{error} Assay keeps trying.")
                )
                self._has_told = True
            raise

    def _record(self, judgement: Judgement, *, even_if_done: bool = False) -> None:
        proposal, record_hash = judgement.candidate.proposal, hash_value(judgement.record)
        if not self._judge.datahub or (proposal.recorded_hash == record_hash and not even_if_done):
            return
        with self._lease.write() as connection:  # Whatever happens next, DataHub may no longer hold the last.
            proposals.update(connection, proposal.job, proposal.number, recorded_hash=None)
        with self._lease.acting():
            write_and_verify(self._judge.datahub, judgement.record)
        with self._lease.write() as connection:
            proposals.update(connection, proposal.job, proposal.number, recorded_hash=record_hash)

    def _still_holds(self, judgements: Sequence[Judgement]) -> bool:
        return all(
            self._judge.signatures(each.candidate, each.decision.evidence)[0] == each.signatures
            for each in judgements
        ) and candidates.is_unchanged(self._judge.repo, self._lease, [each.candidate for each in judgements])

    def _store(self, judgements: Sequence[Judgement]) -> None:
        """As the gate's runs, which announce a pass to drift."""
        for each in judgements:
            with self._lease.acting():
                self._judge.catalog.record(each.decision, each.candidate.proposal.name)

    def _follow_up(self, judgements: Sequence[Judgement], *, is_recorded: bool) -> None:
        """What can change no conclusion."""
        if not is_recorded:
            self._store(judgements)
        path = self._settings.project_path
        annotations = [note for each in judgements for note in wording.annotations(each.decision, path)]
        explanations = [text for each in judgements if (text := self._explanation(each))]
        self._check.add(annotations, wording.generated(explanations))
        if not is_recorded:
            for each in judgements:
                self._record(each)

    def _explanation(self, judgement: Judgement) -> str | None:
        if not (self._settings.explanation and judgement.decision.verdict.reasons):
            return None
        with self._lease.store.read() as connection:
            text = runs.explanation_of(connection, judgement.decision_id)
        if not text and (text := explain(self._settings.explanation, judgement.decision)):
            with self._lease.write() as connection:
                runs.keep_explanation(connection, judgement.decision_id, text)
        return text

    def _tell_of(self, trouble: str) -> None:
        self._check.publish(wording.failed("ERR_GATE_UNAVAILABLE", f"{trouble} Assay keeps trying."))
