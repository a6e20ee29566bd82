import pytest

from benchmarks.matching_accuracy import F1_TARGETS, load_set, meets_target
from metadata_assets.mastering.matching import match_records
from metadata_assets.mastering.matching.scoring import pairwise_scores
from tests.mastering.matching.populations import companies, households, org_units, places

FEW_FIELDS = ("given_name", "family_name", "birth_date", "address")
POPULATIONS = {
    "people who live alone": (lambda: households(600, relatives=()), 0.995, 0.98),
    "households": (lambda: households(400), 0.97, 0.97),
    "households with many typos": (lambda: households(400, typos=0.25), 0.97, 0.94),
    "twins, with no ids": (lambda: households(400, relatives=("twins",)).only(*FEW_FIELDS), 0.99, 0.97),
    "twins with ids in sequence": (
        lambda: households(400, relatives=("twins",), typos=0.3, ids_in_sequence=True),
        0.99,
        0.94,
    ),
    "unit names alone": (org_units, 0.99, 0.97),
    "ten households": (lambda: households(10), 0.97, 0.95),
    "place names with coordinates": (lambda: places(800), 0.98, 0.9),
    "sister companies": (lambda: companies(400), 0.99, 0.97),
    "company names alone": (lambda: companies(400).only("org_name"), 0.97, 0.97),
}


def scores_of(records, settings, truth):
    return pairwise_scores(
        match_records(records, settings).clusters.rename({"cluster_key": "cluster"}), truth
    )


@pytest.mark.parametrize("name", POPULATIONS)
def test_generated_population(name):
    generate, precision, recall = POPULATIONS[name]
    population = generate()
    scores = scores_of(population.records, population.settings, population.truth)
    assert scores.precision >= precision
    assert scores.recall >= recall


@pytest.mark.parametrize("name", F1_TARGETS)
def test_public_set_meets_its_target(name, reference_data):
    scores = scores_of(*load_set(reference_data / "matching" / name))
    assert meets_target(name, scores), scores
