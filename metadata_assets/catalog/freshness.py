"""Whether a source or a table is fresh enough. It is judged when asked, so it ages while nothing runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import Literal

from metadata_assets.catalog.declarations import dataset_settings
from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.refreshes import JOB, Refresh, Refreshes
from metadata_assets.catalog.witnesses import is_harvest, source_of
from metadata_assets.config.reliability import FreshnessTerms
from metadata_assets.config.workspace import Workspace

State = Literal["breached", "warning", "not measured", "healthy"]
STATES: tuple[State, ...] = ("breached", "warning", "not measured", "healthy")
"""The worst first."""

HOUR = timedelta(hours=1)
_WRITES_CONSIDERED, _FEWEST_WRITES, _PATIENCE = 15, 3, 1.5


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: str
    refresh: Refresh | None = None
    max_age: timedelta | None = None
    age: timedelta | None = None
    """After only a first look, the least that it can be."""


def judge(
    refresh: Refresh | None, max_age: timedelta | None, warn_age: timedelta | None, now: datetime
) -> Verdict:
    age = refresh and now - refresh.at
    state: State = "not measured"
    if not max_age:
        reason = "no max_age_hours is set"
    elif not refresh or age is None:
        reason = "no refresh has been observed"
    elif age > (warn_age or max_age):
        state, least = "breached" if age > max_age else "warning", "" if refresh.is_known else "at least "
        passed = f", past the warning limit of {span(warn_age)}" if warn_age and state == "warning" else ""
        reason = f"not refreshed for {least}{span(age)}{passed}, and due every {span(max_age)}"
    elif refresh.is_known:
        state, reason = "healthy", f"refreshed {span(age)} ago, and due every {span(max_age)}"
    else:
        reason = "no change has been seen since the first look"
    return Verdict(state, reason, refresh, max_age, age)


def worst(states: Iterable[State]) -> State:
    return min(states, key=STATES.index, default="not measured")


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    if seconds < 3600:
        return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
    if seconds < 48 * 3600:
        return f"{seconds / 3600:.3g} h"
    return f"{seconds / 86400:,.1f}".removesuffix(".0") + " days"


class Freshness:
    def __init__(self, graph: Graph, workspace: Workspace | None, now: datetime) -> None:
        self._graph, self._now = graph, now
        self._sources = workspace.config.sources if workspace else {}
        self._tables = {n: s for n, s in dataset_settings(graph, workspace).items() if s.max_age_hours}
        self.window = timedelta(workspace.config.reliability.budget_days if workspace else 0)
        self.refreshes = Refreshes(graph, now - self.window)
        self.of_source, self.tables_of = cache(self._of_source), cache(self._tables_of)

    def expect(self, tables: Iterable[Node] = (), sources: Iterable[str] = ()) -> None:
        """Reads at once what judging these will need."""
        tables = list(tables)
        sources = {*sources, *(name for node in tables for name in self._limited_sources(node))}
        self.refreshes.expect([*tables, *(node for name in sources for node in self.tables_of(name))])

    def of_table(self, node: Node) -> Verdict:
        """By its own limit, else by its source's, else by the habit of the jobs that write it."""
        if terms := self._tables.get(self._graph.identity.canonical(node)):
            return self._judge([node], terms)
        if verdicts := [
            replace(found, reason=f"its source {name}: {found.reason}")
            for name in self._limited_sources(node)
            for found in [self.of_source(name)]
        ]:
            return min(verdicts, key=lambda verdict: STATES.index(verdict.state))
        latest = self.refreshes.of(node, self._now, limit=_WRITES_CONSIDERED)
        return judge(next(iter(latest), None), _usual_wait(latest), None, self._now)

    def watched_tables(self) -> dict[Node, str | None]:
        """Those on which an objective depends, each with the column that dates its rows, if it has one."""
        canonical = self._graph.identity.canonical
        watched = {
            canonical(node): source.loaded_at_column
            for name, source in self._sources.items()
            for node in (self.tables_of(name) if source.max_age_hours else ())
        }
        return watched | {n: terms.loaded_at_column or watched.get(n) for n, terms in self._tables.items()}

    def _limited_sources(self, node: Node) -> list[str]:
        said = self._graph.statements(node, Dataset)
        names = {source_of(statement.witness) for statement in said if is_harvest(statement.witness)}
        return sorted(name for name in names if name in self._sources and self._sources[name].max_age_hours)

    def _tables_of(self, source: str) -> list[Node]:
        """Those whose refresh is the source's. Views repeat its tables, at a higher cost."""
        tables = self._graph.harvested(source)
        if column := self._sources[source].loaded_at_column:
            return [
                n for n, t in tables.items() if column.casefold() in (c.name.casefold() for c in t.columns)
            ]
        return [node for node, table in tables.items() if table.kind != "view"] or list(tables)

    def _of_source(self, name: str) -> Verdict:
        """As fresh as its freshest table, since most sources also hold tables that never change."""
        tables, terms = self.tables_of(name), self._sources[name]
        if tables or not terms.max_age_hours:
            return self._judge(tables, terms)
        lacks_column = terms.loaded_at_column and self._graph.harvested(name)
        reason = (
            f'no table has a column "{terms.loaded_at_column}"' if lacks_column else "no table is harvested"
        )
        return Verdict("not measured", reason, None, terms.max_age_hours * HOUR)

    def _judge(self, nodes: list[Node], terms: FreshnessTerms) -> Verdict:
        self.refreshes.expect(nodes)
        found = filter(None, (self.refreshes.last(node, self._now) for node in nodes))
        newest = max(found, key=lambda refresh: (refresh.is_known, refresh.at), default=None)
        max_age, warn_age = (h * HOUR if h else None for h in (terms.max_age_hours, terms.warn_age_hours))
        return judge(newest, max_age, warn_age, self._now)


def _usual_wait(latest: list[Refresh]) -> timedelta | None:
    """By the longest recent pause, so that a weekend is not staleness."""
    writes = [refresh.at for refresh in latest if refresh.basis == JOB]
    if len(writes) < _FEWEST_WRITES:
        return None
    return max(max(later - earlier for later, earlier in pairwise(writes)) * _PATIENCE, HOUR)
