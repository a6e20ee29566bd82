"""The yardstick for matching_scale.py: the steps of Splink's tutorial, with its library comparisons.

python benchmarks/matching_plain_splink.py people.csv clusters.csv
"""

import sys

import duckdb
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def main(people: str, clusters: str) -> None:
    connection = duckdb.connect()
    # Blocking on the two stand-in values would cost millions of useless pairs, so a user would empty them.
    cleaned = (
        "* REPLACE (nullif(lower(email), 'info@company.example') AS email, nullif(dob, '1900-01-01') AS dob)"
    )
    connection.read_csv(people, all_varchar=True).project(cleaned).create("people")
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        comparisons=[
            cl.NameComparison("first_name"),
            cl.NameComparison("surname"),
            cl.DateOfBirthComparison("dob", input_is_string=True),
            cl.EmailComparison("email"),
            cl.LevenshteinAtThresholds("phone", 1),
            cl.JaroWinklerAtThresholds("address", 0.9),
            cl.ExactMatch("city").configure(term_frequency_adjustments=True),
            cl.LevenshteinAtThresholds("postcode", 1),
        ],
        blocking_rules_to_generate_predictions=[
            block_on("first_name", "surname"),
            block_on("surname", "dob"),
            block_on("dob", "postcode"),
            block_on("email"),
            block_on("phone"),
        ],
    )
    linker = Linker(DuckDBAPI(connection).register("people"), settings, log_level=None)
    linker.training.estimate_probability_two_random_records_match(
        [block_on("first_name", "surname", "dob"), block_on("email")], recall=0.8
    )
    # Splink's documentation calls this adequate while testing, and suggests 1e9 for a final model.
    linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
    for rule in (block_on("first_name", "surname"), block_on("dob", "postcode")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.9)
    connection.table(found.physical_name).project("id AS source_id, cluster_id AS mdm_id").to_csv(clusters)


if __name__ == "__main__":
    main(*sys.argv[1:])
