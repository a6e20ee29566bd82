"""Gives each cluster an `mdm_id` that lasts.

Ids are awarded oldest first, each to the cluster with the best claim. One rule then covers every
case: on a merge the older id lives, on a split the larger part keeps it, and when a merge is undone
each part has its old id back. Records that came in through a merge do not count towards the size
of a part, which is why undoing one ignores the sizes.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Identity:
    created_at: datetime
    merged_into: str | None = None


@dataclass(frozen=True)
class Assignment:
    ids: dict[str, str]
    """The id of each cluster."""
    redirects: dict[str, str | None]
    """Known ids whose state changed: retired into another, or with `None` restored."""


def assign_ids(
    clusters: Mapping[str, str],
    past_ids: Mapping[str, Sequence[str]],
    identities: Mapping[str, Identity],
    new_id: Callable[[], str],
) -> Assignment:
    """`clusters` maps each record to its cluster; `past_ids` lists the ids it has had, oldest first."""
    successors = {mdm_id: _successors(mdm_id, identities) for mdm_id in identities}

    def survivor(mdm_id: str) -> str:
        return successors[mdm_id][-1] if successors[mdm_id] else mdm_id

    claims: dict[str, dict[str, list[tuple[str, bool]]]] = defaultdict(lambda: defaultdict(list))
    for record, cluster in clusters.items():
        past = past_ids.get(record, ())
        held = {mdm_id for mdm_id in past if survivor(mdm_id) == survivor(past[-1])}
        through_merge = {successor for mdm_id in held for successor in successors[mdm_id]}
        for mdm_id in held | through_merge:
            claims[mdm_id][cluster].append((record, mdm_id not in through_merge))

    def seniority(mdm_id: str) -> tuple[datetime, int, str]:
        first_record = min(record for records in claims[mdm_id].values() for record, _ in records)
        return identities[mdm_id].created_at, len(successors[mdm_id]), first_record

    ids: dict[str, str] = {}
    redirects: dict[str, str | None] = {}
    for mdm_id in sorted(claims, key=seniority):
        cluster, _ = min(claims[mdm_id].items(), key=lambda claim: _weakness(claim[1]))
        winner = ids.setdefault(cluster, mdm_id)
        if winner == mdm_id:
            if successors[mdm_id]:
                redirects[mdm_id] = None
        elif winner not in successors[mdm_id]:
            redirects[mdm_id] = winner
    for cluster in sorted(set(clusters.values()) - ids.keys()):
        ids[cluster] = new_id()
    return Assignment(ids, redirects)


def _successors(mdm_id: str, identities: Mapping[str, Identity]) -> list[str]:
    chain = []
    while successor := identities[mdm_id].merged_into:
        chain.append(successor)
        mdm_id = successor
    return chain


def _weakness(records: list[tuple[str, bool]]) -> tuple[bool, int, str]:
    own = [record for record, is_own in records if is_own]
    counted = own or [record for record, _ in records]
    return not own, -len(counted), min(counted)
