import subprocess
import sys
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.mastering.matching.scoring import pairwise_scores


def clustering(labels):
    return pl.DataFrame({"cluster": labels}, schema={"cluster": pl.Int64}).with_row_index("record_key")


def listed_pairs(labels):
    return {(a, b) for a, b in combinations(range(len(labels)), 2) if labels[a] == labels[b] is not None}


@settings(deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.none() | st.integers(0, 3), st.integers(0, 3)), max_size=12))
def test_scores_equal_those_from_listing_every_pair(rows):
    predicted, truth = [row[0] for row in rows], [row[1] for row in rows]
    claimed, actual = listed_pairs(predicted), listed_pairs(truth)
    correct = len(claimed & actual)

    scores = pairwise_scores(clustering(predicted), clustering(truth))

    assert scores.precision == pytest.approx(correct / len(claimed) if claimed else 1)
    assert scores.recall == pytest.approx(correct / len(actual) if actual else 1)
    assert scores.f1 == pytest.approx(2 * correct / (len(claimed) + len(actual)) if claimed or actual else 1)


def test_a_huge_cluster_does_not_overflow():
    scores = pairwise_scores(clustering([0] * 200_000), clustering([0, 1] * 100_000))
    assert (scores.precision, scores.recall) == (pytest.approx(0.5, abs=1e-4), 1)


def test_importing_it_does_not_load_splink():
    script = "import sys, metadata_assets.mastering.matching.scoring; sys.exit('splink' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
