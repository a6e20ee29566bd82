"""From decided pairs to clusters.

Connected components let one bad link join two good clusters. Here links are taken strongest first, and two
clusters join only if their records, taken together, support it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import add

import polars as pl

Pair = tuple[int, int]

SEPARATED = "a steward separated these clusters"
WEAK_LINK = "the other records of the two clusters do not match"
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
    is_separated: bool = False

    def absorb(self, other: "_Between") -> None:
        self.votes = tuple(map(add, self.votes, other.votes))
        self.pairs += other.pairs
        self.total_score += other.total_score
        self.is_separated |= other.is_separated

    def objection(self, conflicts: Sequence[str], is_exact: bool) -> str | None:
        if self.is_separated:
            return SEPARATED
        for conflict, votes in zip(conflicts, self.votes, strict=True):
            if votes > 0:
                return f"{conflict} between other records of the two clusters"
        if not is_exact and self.total_score < _LEAST_MEAN_SCORE * self.pairs:
            return WEAK_LINK
        return None


class _Clusters:
    """Union-find that keeps the evidence between clusters up to date."""

    def __init__(self, rows: int) -> None:
        self._parent = list(range(rows))
        self.between: defaultdict[int, dict[int, _Between]] = defaultdict(dict)

    def find(self, record: int) -> int:
        parent = self._parent
        while parent[record] != record:
            parent[record] = parent[parent[record]]
            record = parent[record]
        return record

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

    def labels(self) -> pl.Series:
        """For each record, the smallest record of its cluster."""
        smallest: dict[int, int] = {}
        records = range(len(self._parent))
        return pl.Series(
            [smallest.setdefault(self.find(record), record) for record in records], dtype=pl.Int32
        )


def pair_frame(pairs: Sequence[Pair]) -> pl.DataFrame:
    return pl.DataFrame(list(pairs), schema={"id_l": pl.Int32, "id_r": pl.Int32}, orient="row")


def components(rows: int, links: Iterable[Pair]) -> pl.Series:
    clusters = _Clusters(rows)
    for left, right in links:
        clusters.join(left, right)
    return clusters.labels()


def cluster(
    rows: int, evidence: pl.DataFrame, must_link: Sequence[Pair], cannot_link: Sequence[Pair]
) -> tuple[pl.Series, dict[Pair, str]]:
    """Each record's cluster, and why each refused link was refused.

    `evidence` holds the decided pairs inside each group of records that links connect.
    """
    labels, refused = _agglomerate(rows, evidence, must_link, cannot_link, torn=set())
    if torn := _torn_records(evidence, labels, refused) - {record for pair in must_link for record in pair}:
        return _agglomerate(rows, evidence, must_link, cannot_link, torn)
    return labels, refused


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
    rows: int, evidence: pl.DataFrame, must_link: Sequence[Pair], cannot_link: Sequence[Pair], torn: set[int]
) -> tuple[pl.Series, dict[Pair, str]]:
    clusters = _Clusters(rows)
    ordered = evidence.with_columns(is_exact=pl.col("method") != "probabilistic").sort(
        "is_exact", "bits", "id_l", "id_r", descending=[True, True, False, False]
    )
    conflicts = ordered["votes"].struct.fields
    for row in ordered.select("id_l", "id_r", "score", "votes").unnest("votes").iter_rows():
        clusters.note(row[0], row[1], _Between(votes=row[3:], pairs=1, total_score=row[2]))
    for left, right in cannot_link:
        clusters.note(left, right, _Between(votes=(0,) * len(conflicts), is_separated=True))
    for left, right in must_link:
        clusters.join(left, right)

    refused = {}
    links = ordered.filter(pl.col("decision") == "merge").select("id_l", "id_r", "is_exact")
    for left, right, is_exact in links.iter_rows():
        left_cluster, right_cluster = clusters.find(left), clusters.find(right)
        if left_cluster == right_cluster:
            continue
        if (left in torn) != (right in torn):
            refused[left, right] = TORN
        elif objection := clusters.between[left_cluster][right_cluster].objection(conflicts, is_exact):
            refused[left, right] = objection
        else:
            clusters.join(left, right)
    return clusters.labels(), refused
