"""The one Check of a commit. GitHub's copy is its only record, so a crash leaves nothing to reconcile."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from metadata_assets.config.github import GitHubSettings
from metadata_assets.github.client import Repo
from metadata_assets.github.jobs import Lease
from metadata_assets.github.payloads import Annotation, Check
from metadata_assets.github.wording import FAILURE, Report
from metadata_assets.store import ledger

MOST_ANNOTATIONS = 200
_ANNOTATIONS_AT_ONCE = 50


@dataclass
class CommitCheck:
    repo: Repo
    settings: GitHubSettings
    lease: Lease
    head_sha: str

    @property
    def _external_id(self) -> str:
        return f"assay:{self.lease.name}"

    @cached_property
    def _shown(self) -> Check | None:
        found = self.repo.checks(self.head_sha, self.settings.check_name, self.settings.app_id)
        ours = [check for check in found if check.external_id == self._external_id]
        return max(ours, key=lambda check: check.id, default=None)

    @property
    def exists(self) -> bool:
        return self._shown is not None

    @property
    def conclusion(self) -> str | None:
        return self._shown.conclusion if self._shown else None

    def publish(self, report: Report, *, even_if_shown: bool = False) -> None:
        shown, before = self._shown, self.conclusion
        # GitHub may keep a conclusion when a Check is restarted, so a finished one waits as a failure.
        conclusion = report.conclusion or (FAILURE if before else None)
        is_news = not shown or (before, shown.output.summary) != (conclusion, report.summary)
        if not (is_news or even_if_shown):
            return
        state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
        output = {"title": report.title, "summary": report.summary, "text": ""}
        del self._shown  # Unknown until GitHub answers: a request that fails may have landed.
        with self.lease.acting():
            if shown:
                self._shown = self.repo.update_check(shown.id, output=output, **state)
            else:
                names = {"name": self.settings.check_name, "external_id": self._external_id}
                self._shown = self.repo.create_check(head_sha=self.head_sha, output=output, **names, **state)
        if conclusion != before:
            details = {"commit": self.lease.name, "check_id": self._shown.id, "conclusion": conclusion}
            with self.lease.write() as connection:
                at = self.lease.clock()
                ledger.append(connection, "github.check", details, actor=ledger.POLICY, at=at)

    def add(self, annotations: Sequence[Annotation], text: str) -> None:
        """GitHub appends annotations and never drops one, so only those that it lacks are sent."""
        assert self._shown
        check_id, output = self._shown.id, self._shown.output
        there = self.repo.annotations(check_id) if annotations else set()
        lacking = [each.model_dump() for each in dict.fromkeys(annotations) if each not in there]
        del lacking[max(MOST_ANNOTATIONS - len(there), 0) :]
        starts = range(0, len(lacking), _ANNOTATIONS_AT_ONCE) or ([0] if text != (output.text or "") else [])
        for start in starts:
            more = {"text": text, "annotations": lacking[start : start + _ANNOTATIONS_AT_ONCE]}
            with self.lease.acting():
                self.repo.update_check(check_id, output=output.model_dump() | more)
