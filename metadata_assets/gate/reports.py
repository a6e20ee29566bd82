"""A decision as JSON, text, Markdown and annotations."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import BREAKS, Consumer, Evidence, Impact, ProposedChange
from metadata_assets.gate.frozen import to_json
from metadata_assets.gate.verdict import Reason
from metadata_assets.plurals import counted

_LISTED = 25
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|~&$!#]")


class Annotation(NamedTuple):
    file: str
    """Relative to the dbt project."""
    line: int
    level: str
    """`failure`, or `warning` in warn-only mode."""
    title: str
    message: str


def as_json(decision: Decision) -> dict[str, Any]:
    """`decision` in it is what `assay gate replay` reads."""
    evidence, verdict = decision.evidence, decision.verdict
    return {
        "verdict": verdict.verdict,
        "warn_only": decision.policy.warn_only,
        "reasons": to_json(verdict.reasons),
        "changes": [{"id": change.id, **to_json(change)} for change in evidence.changes],
        "impacted": [_impacted(each) for each in _reached(evidence)],
        "obligations": to_json(verdict.obligations),
        "settled": to_json(verdict.settled),
        "evidence_hash": verdict.evidence_hash,
        "policy_version": verdict.policy_version,
        "decision": to_json(decision),
    }


def headline(decision: Decision) -> str:
    verdict, evidence = decision.verdict, decision.evidence
    changes = counted(len(evidence.changes) + len(evidence.rule_changes), "change")
    if not verdict.reasons:
        return f"Pass: {changes}, {len(_reached(evidence)):,} impacted"
    word = "Blocked" if verdict.is_blocked else "Pass in warn-only mode, else blocked"
    return f"{word}: {counted(len(verdict.reasons), 'reason')}, {changes}"


def as_text(decision: Decision) -> str:
    lines = [headline(decision)]
    for reason in decision.verdict.reasons:
        lines += ["", f"{reason.code}  {reason.message}"]
        lines += [f"  {line}" for line in (_place(reason), *_to_do(reason)) if line]
    for title, rows in _lists(decision):
        lines += ["", title, *(f"  {row}" for row in rows)]
    # A name must not start a line of its own, which a CI runner could take for a command.
    return "\n".join(re.sub(r"\s*[\r\n]\s*", " ", line) for line in [*lines, "", _footer(decision)])


def as_markdown(decision: Decision, limit: int = 65_000) -> str:
    """At most `limit` bytes. Whole blocks are left out from the end, and the report says so."""
    blocks = [f"## {headline(decision)}"]
    for reason in decision.verdict.reasons:
        rows = [_code(place)] if (place := _place(reason)) else []
        rows += map(escaped, _to_do(reason))
        blocks.append("\n- ".join([f"**{_code(reason.code)}** {escaped(reason.message)}\n", *rows]))
    blocks += ["\n- ".join([f"### {title}\n", *map(escaped, rows)]) for title, rows in _lists(decision)]
    cut, footer = "The report is cut short here. The JSON report is whole.", _footer(decision)
    room = limit - len(cut) - len(footer) - 4
    for position, block in enumerate(blocks):
        room -= len(block.encode(errors="replace")) + 2
        if room < 0:
            return "\n\n".join([*blocks[:position], cut, footer])
    return "\n\n".join([*blocks, footer])


def annotations(decision: Decision) -> list[Annotation]:
    """One for each standing reason that has a file."""
    level = "failure" if decision.verdict.is_blocked else "warning"
    return [
        Annotation(
            reason.file, reason.line or 1, level, reason.code, " ".join([reason.message, *_to_do(reason)])
        )
        for reason in decision.verdict.reasons
        if reason.file
    ]


def _reached(evidence: Evidence) -> list[Impact | Consumer]:
    """Each table or consumer once, with its worst effect, and those that break first."""
    every: list[Impact | Consumer] = [*evidence.impacts, *evidence.consumers]
    worst: dict[str, Impact | Consumer] = {}
    for each in sorted(every, key=lambda each: each.effect != BREAKS):
        worst.setdefault(_name(each), each)
    return list(worst.values())


def _name(reached: Impact | Consumer) -> str:
    return reached.table if isinstance(reached, Impact) else reached.name


def _impacted(reached: Impact | Consumer) -> dict[str, Any]:
    return {"table": _name(reached), **to_json(reached)}


def _lists(decision: Decision) -> Iterator[tuple[str, Sequence[str]]]:
    evidence = decision.evidence
    changes = [f"{change.id}  {_described(change)}" for change in evidence.changes]
    changes += [f"{rule.id}  matching of {rule.entity}: {rule.summary}" for rule in evidence.rule_changes]
    reached = _reached(evidence)
    consumers = [
        f"{each.effect}  {each.label or each.name} ({each.kind}, owner {each.owner or 'unknown'})"
        for each in reached
        if isinstance(each, Consumer)
    ]
    tables = [
        f"{each.effect}  {each.table}" + (f" (owner {each.owner})" if each.owner else "")
        for each in reached
        if isinstance(each, Impact)
    ]
    settled = [f"{reason.code}  {reason.subject}: {reason.settled}" for reason in decision.verdict.settled]
    if changes:
        yield "Changes", changes
    for title, rows in (("Consumers", consumers), ("Impacted", tables), ("Settled", settled)):
        if more := rows[_LISTED:]:
            yield title, [*rows[:_LISTED], f"and {len(more):,} more, listed in the JSON report"]
        elif rows:
            yield title, rows


def _described(change: ProposedChange) -> str:
    is_logic = change.kind in ("logic_changed", "rows_changed") and change.before != change.after
    edit = f": {change.before or 'nothing'} → {change.after or 'nothing'}" if is_logic else ""
    return change.describe() + edit + (f" ({change.file})" if change.file else "")


def _place(reason: Reason) -> str:
    file = reason.file and reason.file + (f":{reason.line}" if reason.line else "")
    return ": ".join(filter(None, (file, reason.expression)))


def _to_do(reason: Reason) -> list[str]:
    return [f"{o.met_by} has signed off." if o.met_by else o.message for o in reason.obligations]


def _footer(decision: Decision) -> str:
    return f"Policy version {decision.verdict.policy_version}, evidence {decision.verdict.evidence_hash}"


def escaped(text: str) -> str:
    """A name must not become a link, an image, a mention or a new line."""
    plain = _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<!\w)@|(?<=:)/(?=/)|(?<=\bwww)\.", "\\g<0>&#8203;", plain)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{' '.join(text.split())}{padding}{fence}"
