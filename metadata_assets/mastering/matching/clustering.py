"""From decided pairs to clusters.

Connected components let one bad link join two good clusters. Here links are taken strongest first, and two
clusters join only if their records, taken together, support it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import add

import polars as pl

Pair = tuple[int, int]
PAIR = ("id_l", "id_r")

SEPARATED = "a steward separated these clusters"
WEAK_LINK = "the other records of the two clusters do not match"
ONE_SOURCE = "both clusters have a record from a source that is free of duplicates"
TORN = "a record fits two different clusters equally well"

_LEAST_MEAN_SCORE = 0.3
# Odds of about nine to one, as at the default merge threshold.
_CLEAR_LEAD_BITS = 3
_EXACT_BITS = 1000


@dataclass(slots=True)
class _Between:
    """What the compared pairs between two clusters say."""

    votes: tuple[int, ...]
    """For each possible conflict, the pairs that show it less those that refute it."""
    pairs: int = 0
    total_score: float = 0.0

    def absorb(self, other: "_Between") -> None:
        self.votes = tuple(map(add, self.votes, other.votes))
        self.pairs += other.pairs
        self.total_score += other.total_score

    def objection(self, conflicts: Sequence[str], is_exact: bool, waived: Collection[str]) -> str | None:
        for conflict, votes in zip(conflicts, self.votes, strict=True):
            if votes > 0 and conflict not in waived:
                return f"{conflict} between other records of the two clusters"
        if not is_exact and self.total_score < _LEAST_MEAN_SCORE * self.pairs:
            return WEAK_LINK
        return None


@dataclass(frozen=True)
class Constraints:
    must_link: Sequence[Pair]
    cannot_link: Sequence[Pair]
    sole_sources: pl.Series
    """For each record, a number for its source if that is free of duplicates, else null."""
    waived_by_mapping: Collection[str]
    """The conflicts that do not stop a link from the user's mapping."""


class _UnionFind:
    def __init__(self) -> None:
        self._parent: dict[int, int] = {}

    def find(self, record: int) -> int:
        while (parent := self._parent.get(record)) is not None:
            self._parent[record] = record = self._parent.get(parent, parent)
        return record


class _LookAlikes(_UnionFind):
    """Records joined because they look alike, with the evidence between such groups kept up to date."""

    def __init__(self) -> None:
        super().__init__()
        self.between: defaultdict[int, dict[int, _Between]] = defaultdict(dict)

    def note(self, left: int, right: int, evidence: _Between) -> None:
        if known := self.between[left].get(right):
            known.absorb(evidence)
        else:
            self.between[left][right] = self.between[right][left] = evidence

    def join(self, left: int, right: int) -> None:
        kept, gone = self.find(left), self.find(right)
        if kept == gone:
            return
        if len(self.between[kept]) < len(self.between[gone]):
            kept, gone = gone, kept
        self._parent[gone] = kept
        for neighbour, evidence in self.between.pop(gone).items():
            del self.between[neighbour][gone]
            if neighbour != kept:
                self.note(kept, neighbour, evidence)


class _Clusters(_UnionFind):
    """Two clusters that bear one mark, a separation or a duplicate-free source, stay apart."""

    def __init__(self, marks: defaultdict[int, set[int | Pair]]) -> None:
        super().__init__()
        self._marks = marks

    def objection(self, left: int, right: int) -> str | None:
        shared = self._marks[self.find(left)] & self._marks[self.find(right)]
        if not shared:
            return None
        return SEPARATED if any(isinstance(mark, tuple) for mark in shared) else ONE_SOURCE

    def join(self, left: int, right: int) -> None:
        kept, gone = self.find(left), self.find(right)
        if kept != gone:
            self._parent[gone] = kept
            self._marks[kept] |= self._marks.pop(gone, set())


def pair_frame(pairs: Sequence[Pair]) -> pl.DataFrame:
    return pl.DataFrame(list(pairs), schema={"id_l": pl.Int32, "id_r": pl.Int32}, orient="row")


def components(rows: int, links: pl.DataFrame) -> pl.Series:
    """For each record, the smallest record that `links` connect it to."""
    labels = pl.int_range(rows, dtype=pl.Int32, eager=True)
    while True:
        ends = pl.DataFrame({side: labels.gather(links[side]) for side in PAIR})
        links = ends.filter(pl.col("id_l") != pl.col("id_r")).select(
            id_l=pl.min_horizontal(PAIR), id_r=pl.max_horizontal(PAIR)
        )
        if links.is_empty():
            return labels
        hooks = links.group_by("id_r").agg(pl.col("id_l").min())
        labels = labels.scatter(hooks["id_r"], hooks["id_l"])
        while not (shortened := labels.gather(labels)).equals(labels):
            labels = shortened


def cluster(
    groups: pl.Series, evidence: pl.DataFrame, constraints: Constraints
) -> tuple[pl.Series, pl.DataFrame]:
    """Each record's cluster, and `id_l, id_r, objection` for each refused link.

    `groups` labels the records that links connect, and `evidence` holds the decided pairs inside them.
    """
    is_doubtful = pl.any_horizontal(pl.col("votes").struct.unnest() > 0) | (
        pl.col("score") < _LEAST_MEAN_SCORE
    )
    members = pl.DataFrame({"group": groups, "source": constraints.sole_sources}).drop_nulls()
    # Nearly every group has nothing to object to, and is a cluster as it stands.
    doubted = pl.concat(
        [
            groups.gather(evidence.filter(is_doubtful)["id_l"]),
            groups.gather(pair_frame(constraints.cannot_link)["id_l"]),
            members.filter(members.is_duplicated())["group"],
        ]
    )
    is_doubted = groups.is_in(doubted.implode())
    links = evidence.filter(pl.col("decision") == "merge")
    plain = pl.concat(
        [links.filter(~is_doubted.gather(links["id_l"])).select(PAIR), pair_frame(constraints.must_link)]
    )
    evidence = evidence.filter(is_doubted.gather(evidence["id_l"]))

    taken, refused = _agglomerate(evidence, constraints, torn=set())
    labels = components(groups.len(), pl.concat([plain, taken]))
    linked = {record for pair in constraints.must_link for record in pair}
    if torn := _torn_records(evidence, labels, refused) - linked:
        taken, refused = _agglomerate(evidence, constraints, torn)
        labels = components(groups.len(), pl.concat([plain, taken]))
    return labels, pair_frame(list(refused)).with_columns(
        objection=pl.Series(list(refused.values()), dtype=pl.String)
    )


def _torn_records(evidence: pl.DataFrame, labels: pl.Series, refused: dict[Pair, str]) -> set[int]:
    """Records that fit two conflicting clusters about equally, such as "J. Smith" between two twins."""
    contested = [pair for pair, why in refused.items() if why not in (SEPARATED, WEAK_LINK)]
    if not contested:
        return set()
    pairs = evidence.join(
        pair_frame(contested).with_columns(is_contested=True), on=("id_l", "id_r"), how="left"
    )
    sides = pl.concat(
        pairs.with_columns(
            record=pairs[one], own=labels.gather(pairs[one]), other=labels.gather(pairs[other])
        )
        for one, other in (("id_l", "id_r"), ("id_r", "id_l"))
    )
    strength = pl.col("bits") + (pl.col("method") != "probabilistic") * _EXACT_BITS
    fits = sides.group_by("record", "own", "other").agg(
        strength=strength.filter(pl.col("decision") == "merge").max(),
        is_rival=pl.col("is_contested").any() & pl.col("conflict").is_null().all(),
    )
    at_home = pl.col("strength").filter(pl.col("own") == pl.col("other")).max().over("record")
    is_rival = pl.col("is_rival") & (pl.col("own") != pl.col("other"))
    return set(fits.filter(is_rival, pl.col("strength") > at_home - _CLEAR_LEAD_BITS)["record"])


def _agglomerate(
    evidence: pl.DataFrame, constraints: Constraints, torn: set[int]
) -> tuple[pl.DataFrame, dict[Pair, str]]:
    """The links taken, and those refused."""
    records = pl.concat([*evidence.select(PAIR), *pair_frame(constraints.must_link)]).unique()
    sources = pl.DataFrame({"id": records, "source": constraints.sole_sources.gather(records)}).drop_nulls()
    marks: defaultdict[int, set[int | Pair]] = defaultdict(set)
    for record, source in sources.iter_rows():
        marks[record].add(source)
    for pair in constraints.cannot_link:
        for record in pair:
            marks[record].add(pair)
    clusters, alike = _Clusters(marks), _LookAlikes()
    ordered = evidence.with_columns(is_exact=pl.col("method") != "probabilistic").sort(
        "is_mapped", "is_exact", "bits", *PAIR, descending=[True, True, True, False, False]
    )
    conflicts = ordered["votes"].struct.fields
    for row in ordered.select(*PAIR, "score", "votes").unnest("votes").iter_rows():
        alike.note(row[0], row[1], _Between(votes=row[3:], pairs=1, total_score=row[2]))
    for left, right in constraints.must_link:
        clusters.join(left, right)
        alike.join(left, right)
    # A department and its cost centre are one cluster, yet a further record need look like only one of them.
    maps_unlike_records = set(conflicts) <= set(constraints.waived_by_mapping)

    taken, refused = [], {}
    links = ordered.filter(pl.col("decision") == "merge").select(*PAIR, "is_exact", "is_mapped")
    for left, right, is_exact, is_mapped in links.iter_rows():
        one, other = alike.find(left), alike.find(right)
        if one == other:
            continue
        waived = constraints.waived_by_mapping if is_mapped else ()
        is_torn = (left in torn) != (right in torn) and not is_mapped
        objection = TORN if is_torn else alike.between[one][other].objection(conflicts, is_exact, waived)
        if clusters.find(left) != clusters.find(right):
            objection = clusters.objection(left, right) or objection
        if objection:
            refused[left, right] = objection
            continue
        clusters.join(left, right)
        taken.append((left, right))
        if not (is_mapped and maps_unlike_records):
            alike.join(left, right)
    return pair_frame(taken), refused
