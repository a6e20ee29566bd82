from collections import defaultdict
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.mastering.identity import Identity, assign_ids


class History:
    """Loads are written as clusters of one-letter records, such as "abc de"."""

    def __init__(self):
        self.past, self.identities, self.clock, self.numbers = defaultdict(list), {}, count(), count(1)

    def load(self, text):
        clusters = {record: min(cluster) for cluster in text.split() for record in cluster}
        assignment = assign_ids(clusters, self.past, self.identities, lambda: str(next(self.numbers)))
        now = next(self.clock)
        for mdm_id in assignment.ids.values():
            self.identities.setdefault(mdm_id, Identity(now))
        for mdm_id, survivor in assignment.redirects.items():
            self.identities[mdm_id] = replace(self.identities[mdm_id], merged_into=survivor)
        for record, cluster in clusters.items():
            self.past[record].append(assignment.ids[cluster])
        return " ".join(assignment.ids[min(cluster)] for cluster in text.split())


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        pytest.param(["b", "ab"], "1", id="a new record joins its id"),
        pytest.param(["z", "z abc", "zabc"], "1", id="on a merge the older id lives"),
        pytest.param(["a b", "ab"], "1", id="a tie in age goes to the smallest record"),
        pytest.param(["abc", "a bc"], "2 1", id="on a split the larger part keeps it"),
        pytest.param(["ab", "b a"], "2 1", id="a tie in size goes to the smallest record"),
        pytest.param(["z", "z abc", "zabc", "z abc"], "1 2", id="undoing a merge ignores sizes"),
        pytest.param(["a b c", "a bc", "abc", "a b c"], "1 2 3", id="undoing two merges"),
        pytest.param(["a b", "a", "a c", "a b c"], "1 2 3", id="a record that returns has its id back"),
        pytest.param(["a b", "ab", "b"], "1", id="a merged record keeps the survivor when the other leaves"),
    ],
)
def test_identity_rules(loads, expected):
    history = History()
    assert [history.load(load) for load in loads][-1] == expected


def _as_text(cluster_of):
    return " ".join("".join(r for r in cluster_of if cluster_of[r] == n) for n in set(cluster_of.values()))


LOADS = st.dictionaries(st.sampled_from("abcdefg"), st.integers(0, 3)).map(_as_text)


@given(st.lists(LOADS, max_size=8))
def test_after_any_history_ids_are_distinct_live_and_stable(loads):
    history = History()
    for load in loads:
        ids = history.load(load).split()
        assert len(set(ids)) == len(ids)
        assert all(history.identities[mdm_id].merged_into is None for mdm_id in ids)
        before = dict(history.identities)
        assert history.load(load).split() == ids
        assert history.identities == before
