"""Where sensitive data flows in the head, and did not in the base.

A tag follows values that stay readable: not counts or hashes, nor filters and joins. The tags of both sides
hold for both, so that tagging an old column blocks nothing and untagging one hides nothing.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from metadata_assets.gate.dbt.delta import Causes, listed
from metadata_assets.gate.dbt.exposures import may_use
from metadata_assets.gate.dbt.versions import Reading
from metadata_assets.gate.dbt.walk import Walk
from metadata_assets.gate.evidence import TagReach
from metadata_assets.lineage.dbt.project import DbtColumn, DbtExposure
from metadata_assets.lineage.dbt.trace import parents_first
from metadata_assets.lineage.influence import hashes_and_counts
from metadata_assets.lineage.logic import UNLISTED

Mark = tuple[str, str, str]
"""A tag, and the table and column where it enters the project."""
Marks = dict[str, set[Mark]]
"""By column in lower case."""
Tags = Mapping[tuple[str, str], Collection[str]]


class TagFlow:
    def __init__(self, walk: Walk, sensitive: Collection[str], known: Tags) -> None:
        self._walk = walk
        self._tags: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        wanted = {tag.lower() for tag in sensitive}
        for project in (walk.pair.base, walk.pair.head):
            for key, node in project.nodes.items():
                for column in node.declared:
                    self._tag(key, column.name, _sensitive(column, wanted))
        for (key, name), tags in known.items():
            self._tag(key, name, tags)
        self._before: dict[str, Marks] = {}
        self._after: dict[str, Marks] = {}
        self._earlier = {exposure.unique_id: exposure for exposure in walk.pair.base.exposures}
        self._exposures = list(filter(self._may_differ, walk.pair.head.exposures))
        if self._tags:
            both_sides = [
                *self._exposures,
                *filter(None, (self._earlier.get(e.unique_id) for e in self._exposures)),
            ]
            self._follow([*walk.deltas, *(table for exposure in both_sides for table in exposure.depends_on)])

    def new_tags(self, table: str) -> dict[str, tuple[str, ...]]:
        """By column, the tags whose data the table did not hold before."""
        old = set().union(*self._before.get(table, {}).values())
        new = {column: marks - old for column, marks in self._after.get(table, {}).items()}
        return {column: listed({mark[0] for mark in marks}) for column, marks in new.items() if marks}

    def causes(self, table: str, column: str) -> Causes:
        delta = self._walk.deltas.get(table)
        return (delta.added.get(column) or delta.changed.get(column) or delta.causes) if delta else set()

    def reached_exposures(self) -> Iterator[TagReach]:
        nodes = self._walk.pair.head.nodes
        for exposure in self._exposures:
            was = self._earlier.get(exposure.unique_id)
            old = {
                mark
                for table in (was.depends_on if was else ())
                for column, marks in self._before.get(table, {}).items()
                for mark in marks
                if was and may_use(was, nodes[table].name, column)
            }
            for table in exposure.depends_on:
                for column, marks in self._after.get(table, {}).items():
                    tags = (
                        {mark[0] for mark in marks - old}
                        if may_use(exposure, nodes[table].name, column)
                        else ()
                    )
                    causes = listed(self.causes(table, column))
                    yield from (
                        TagReach(t, exposure.unique_id, table, column, causes, (was or exposure).owner)
                        for t in tags
                    )

    def _may_differ(self, new: DbtExposure) -> bool:
        old = self._earlier.get(new.unique_id)
        is_same = old and (old.depends_on, old.meta) == (new.depends_on, new.meta)
        return not is_same or any(table in self._walk.deltas for table in new.depends_on)

    def _tag(self, table: str, column: str, tags: Collection[str]) -> None:
        if tags:
            delta = self._walk.deltas.get(table)
            name = column.lower().partition(".")[0]
            self._tags[table][delta.former_names.get(name, name) if delta else name].update(tags)

    def _follow(self, tables: list[str]) -> None:
        walk, pair = self._walk, self._walk.pair
        for side, parents in ((self._before, pair.former_parents), (self._after, pair.parents)):
            for key in parents_first(filter(parents.__contains__, tables), parents.__getitem__):
                if key not in self._tags and not any(map(side.get, parents[key])):
                    continue
                reading = walk.readings.get(key) if side is self._after else None
                if not reading and key in pair.base.nodes:
                    walk.versions.settle(pair.former_parents[key], believes_catalog=True)
                    reading = walk.versions.before(key)
                delta = walk.deltas.get(key) if side is self._after else None
                above = {parent: side[parent] for parent in parents[key] if parent in side}
                side[key] = self._marks(key, reading, above, delta.renamed if delta else {})

    def _marks(
        self, key: str, reading: Reading | None, above: Mapping[str, Marks], renamed: Mapping[str, str]
    ) -> Marks:
        marks: Marks = defaultdict(set)
        if reading and reading.problem:
            marks[UNLISTED] = set().union(*(each for parent in above.values() for each in parent.values()))
        elif reading:
            outputs = zip(reading.lineage.tables[key], reading.details.column_bits, strict=False)
            hidden = {name for name, bits in outputs if any(hashes_and_counts(bits))}
            for table, column, _, target, kind, _ in reading.lineage.edges:
                if kind == "DIRECT" and target and target not in hidden and (found := above.get(table)):
                    marks[target.lower()] |= found.get(column.lower(), set()) | found.get(UNLISTED, set())
            for parent in above if reading.shape.has_more_columns else ():
                listed_above = set(map(str.lower, self._walk.versions.shape(parent).columns))
                for name in above[parent].keys() - listed_above:
                    marks[name] |= above[parent][name]
        names = (
            set(reading.columns) if reading and reading.job and not reading.shape.has_more_columns else None
        )
        for old, tags in self._tags.get(key, {}).items():
            name = renamed.get(old, old).lower()
            if names is None or name in names:
                marks[name] |= {(tag, key, old) for tag in set(tags) - {mark[0] for mark in marks[name]}}
        return {name: found for name, found in marks.items() if found}


def _sensitive(column: DbtColumn, wanted: set[str]) -> set[str]:
    """`pii` also covers `pii.email` and `pii:email`, and `meta: {pii: true}` or `contains_pii`."""
    flags = [str(key).removeprefix("contains_") for key, value in column.meta.items() if value is True]
    tags = [str(tag).lower() for tag in (*column.tags, *flags)]
    return {tag for tag in tags if tag in wanted or re.split("[.:]", tag)[0] in wanted}
