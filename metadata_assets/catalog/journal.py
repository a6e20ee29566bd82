"""The history of a table: its columns, what it is made from, and what was said about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from metadata_assets.catalog.changes import Change
from metadata_assets.catalog.facts import (
    Dataset,
    Derivation,
    Description,
    Ending,
    Exemptions,
    Link,
    Mention,
    Node,
    Ownership,
    Spot,
    Tagging,
)
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.statements import Statement


@dataclass(frozen=True)
class Entry:
    at: datetime
    kind: str
    column: str | None
    summary: str
    witness: str
    change: Change | None = None

    def to_json(self) -> dict[str, Any]:
        details = vars(self.change) if self.change else {"kind": self.kind, "column": self.column}
        return {"at": self.at.isoformat(), **details, "summary": self.summary, "witness": self.witness}


def journal(graph: Graph, spot: Spot) -> list[Entry]:
    """Oldest first, and back through the earlier names of the table and the column."""
    node, columns = spot.node, graph.column_names(spot)
    names = (node, *graph.former_nodes(node))
    entries = [
        *(entry for name in names for entry in (*_life(graph, name), *_notes(graph, name))),
        *schema_entries(graph, node),
        *(entry for name in names for entry in lineage_entries(graph, name)),
    ]
    entries = [e for e in entries if not spot.column or not e.column or e.column.casefold() in columns]
    return sorted(entries, key=lambda entry: entry.at)


def history_json(node: Node, entries: Sequence[Entry]) -> dict[str, Any]:
    return {"namespace": node.namespace, "table": node.name, "history": [e.to_json() for e in entries]}


def schema_entries(graph: Graph, node: Node) -> Iterator[Entry]:
    """A change that several witnesses saw is told once, when the first saw it."""
    last: dict[object, str] = {}
    for at, witness, change in graph.changes(node):
        names = {name.casefold() for name in (change.column, change.new_name) if name} or {""}
        subjects = [(name, change.kind if change.after else "") for name in names]
        if any(last.get(subject) != change.describe().casefold() for subject in subjects):
            yield _entry(at, witness, change)
        last |= dict.fromkeys(subjects, change.describe().casefold())


def lineage_entries(graph: Graph, node: Node) -> Iterator[Entry]:
    label = graph.label(node)
    for at, witness, before, after in _steps(graph, graph.ever_said(node, Derivation)):
        new = set(graph.all_resolved(after.links if after else (), node))
        old = set(graph.all_resolved(_following_renames(graph, before, new), node))
        was, now = ({link.source for link in links} for links in (old, new))
        for kind, verb, sources in (
            ("input_added", "reads", now - was),
            ("input_removed", "no longer reads", was - now),
        ):
            for source in sorted(sources):
                yield Entry(at, kind, None, f"{label} {verb} {graph.label(source)}", witness)
        if before and after:
            yield from _logic_entries(at, witness, label, (old, before), (new, after))


def _following_renames(graph: Graph, before: Derivation | None, after: set[Link]) -> Iterator[Link]:
    """To read a table under its new name is no change."""
    read = {link.source for link in after}
    for link in before.links if before else ():
        renamed = graph.renamed_to(link.source)
        is_followed = renamed in read and graph.identity.canonical(link.source) not in read
        yield link._replace(source=renamed) if is_followed else link


def _logic_entries(
    at: datetime, witness: str, label: str, *sides: tuple[set[Link], Derivation]
) -> Iterator[Entry]:
    (old, before), (new, after) = sides
    was, now = dict(before.expressions), dict(after.expressions)
    both = {link.target_column for link in old} & {link.target_column for link in new}
    changed = {link.target_column for link in old ^ new if link.is_edge} & (both | {None})
    changed |= {column for column in was.keys() & now.keys() if was[column] != now[column]}
    for column in sorted(changed, key=lambda name: name or ""):
        kind, name = ("logic_changed", column) if column else ("rows_changed", "")
        yield _entry(at, witness, Change(kind, label, column, before=was.get(name), after=now.get(name)))


def _life(graph: Graph, node: Node) -> Iterator[Entry]:
    label = graph.label(node)
    said: list[Statement[Any]] = [*graph.ever_said(node, Dataset), *graph.ever_said(node, Mention)]
    if said:
        first = min(said, key=lambda statement: statement.since)
        yield Entry(first.since, "table_added", None, f"{label} was first seen", first.witness)
    for ending in graph.ever_said(node, Ending):
        successor = ending.fact.successor and graph.label(ending.fact.successor)
        if successor != label:
            yield _entry(
                ending.since,
                ending.witness,
                Change(f"table_{'renamed' if successor else 'removed'}", label, None, successor),
            )
            again = [(at, s.witness) for s in said if (at := graph.history.next_said(s, ending.since))]
            if again and (graph.as_of is None or min(again)[0] <= graph.as_of):
                yield Entry(min(again)[0], "table_added", None, f"{label} was there again", min(again)[1])


def _notes(graph: Graph, node: Node) -> Iterator[Entry]:
    label = graph.label(node)
    for at, witness, _, owned in _steps(graph, graph.ever_said(node, Ownership)):
        summary = f"{label} is owned by {owned.owner}" if owned else f"the owner of {label} was withdrawn"
        yield Entry(at, "owner_changed", None, summary, witness)
    for at, witness, _, _ in _steps(graph, graph.ever_said(node, Description)):
        yield Entry(at, "description_changed", None, f"a description in {label} was changed", witness)
    for at, witness, before, after in _steps(graph, graph.ever_said(node, Tagging)):
        old, new = (set(tagging.tags) if tagging else set() for tagging in (before, after))
        for column, tag in sorted(old ^ new, key=str):
            kind, verb = (
                ("tag_added", "was tagged") if (column, tag) in new else ("tag_removed", "lost the tag")
            )
            yield Entry(at, kind, column, f"{label}{f'.{column}' if column else ''} {verb} {tag}", witness)
    for at, witness, before, after in _steps(graph, graph.ever_said(node, Exemptions)):
        old, new = (set(ruled.entries) if ruled else set() for ruled in (before, after))
        for column, tag, _, reason, by in sorted(new - old, key=str):
            yield Entry(
                at, "tag_stopped", column, f"{by} ruled out {tag} for {column or label}: {reason}", witness
            )


def _steps(graph: Graph, said: Sequence[Statement[Any]]) -> Iterator[tuple[datetime, str, Any, Any]]:
    """Each time a witness changed its word: when, who, and its facts before and after, or `None`."""
    ended = {(s.witness, s.until): s for s in said}
    begun = {(s.witness, s.since) for s in said}
    for statement in said:
        witness, until = statement.witness, statement.until
        before = ended.get((witness, statement.since))
        yield statement.since, witness, before.fact if before else None, statement.fact
        if until and (witness, until) not in begun and not statement.holds_at(graph.as_of):
            yield until, witness, statement.fact, None


def _entry(at: datetime, witness: str, change: Change) -> Entry:
    return Entry(at, change.kind, change.column, change.describe_with_confidence(), witness, change)
