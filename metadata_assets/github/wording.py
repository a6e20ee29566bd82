"""What a Check says, inside GitHub's limits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from metadata_assets.gate import reports
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.reports import escaped
from metadata_assets.github.files import repository_path
from metadata_assets.github.payloads import Annotation

SUCCESS, FAILURE, CANCELLED = "success", "failure", "cancelled"
_MOST_BYTES, _MOST_TITLE_BYTES, _MOST_NOTES = 65_000, 255, 10


@dataclass(frozen=True)
class Report:
    # None while there is no answer yet. Never neutral or skipped, which satisfy a required check.
    conclusion: str | None
    title: str
    summary: str


def waiting(message: str) -> Report:
    return Report(None, "Waiting for evidence", fitted(escaped(message)))


def failed(code: str, message: str) -> Report:
    return Report(FAILURE, f"Blocked: {code}", fitted(f"**`{code}`** {escaped(message)}"))


def decided(decision: Decision, notes: Sequence[str], shared_by: int) -> Report:
    """`shared_by` counts the reports that must fit on the Check together."""
    ending = fitted("".join(f"\n\n{escaped(note)}" for note in notes[:_MOST_NOTES]), 4000)
    summary = reports.as_markdown(decision, _MOST_BYTES // shared_by - len(ending.encode()) - 100) + ending
    codes = sorted({reason.code for reason in decision.verdict.reasons})
    title = reports.headline(decision) + (f" ({', '.join(codes)})" if codes else "")
    conclusion = FAILURE if decision.verdict.is_blocked else SUCCESS
    return Report(conclusion, fitted(title, _MOST_TITLE_BYTES), fitted(summary))


def combined(by_number: Mapping[int, Report]) -> Report:
    """The Check counts for every pull request with this head, so the worst report decides."""
    order = (FAILURE, None, SUCCESS)
    ranked = sorted(by_number.items(), key=lambda each: order.index(each[1].conclusion))
    worst = ranked[0][1]
    if len(ranked) == 1:
        return worst
    summary = "\n\n".join(f"# Pull request {number}\n\n{report.summary}" for number, report in ranked)
    return Report(worst.conclusion, worst.title, fitted(summary))


def annotations(decision: Decision, project_path: str) -> list[Annotation]:
    found = []
    for each in reports.annotations(decision):
        if path := repository_path(project_path, each.file):
            found.append(
                Annotation(
                    path=fitted(path, 1000),
                    start_line=each.line,
                    end_line=each.line,
                    annotation_level=each.level,
                    title=fitted(each.title, _MOST_TITLE_BYTES),
                    message=fitted(each.message, 4000).strip(),
                )
            )
    return found


def generated(explanations: Sequence[str]) -> str:
    """As plain text: the model has read a stranger's SQL, and must not be able to add a link or a mention."""
    if not explanations:
        return ""
    heading = "### Generated explanation\n\nA language model wrote this. It has no part in the verdict."
    return fitted("\n\n".join([heading, *map(escaped, "\n\n".join(explanations).split("\n\n"))]))


def fitted(text: str, limit: int = _MOST_BYTES) -> str:
    """Valid UTF-8 without control characters, in at most `limit` bytes."""
    content = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text).encode(errors="replace")
    return content.decode() if len(content) <= limit else content[: limit - 3].decode(errors="ignore") + "…"
