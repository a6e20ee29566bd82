import io
import json
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.matching_people import MEANINGS, generate_people
from metadata_assets.mastering.matching import (
    MatchSettings,
    blocking,
    explain_pairs,
    linker,
    match_records,
    reuse,
    size,
)
from tests.mastering.matching.populations import companies

SETTINGS = MatchSettings("person", {c: MEANINGS[c] for c in ("first_name", "surname", "dob", "email")})


@pytest.fixture(scope="module", autouse=True)
def small_inputs_are_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(size, "_FEWEST_ROWS_OF_A_LARGE_INPUT", 300)
        patch.setattr(blocking, "_SMALLEST_BUDGET", 3000)
        patch.setattr(blocking, "_PAIRS_PER_RECORD", 4)
        yield


@pytest.fixture(scope="module")
def people():
    return generate_people(810).rename({"id": "record_key"}).with_columns(source=pl.lit("s"))


@pytest.fixture(scope="module")
def first(people):
    return match_records(people.head(800), SETTINGS)


@pytest.fixture
def work(monkeypatch):
    """How many records were cleaned and how many pairs scored."""
    counts = {"cleaned": 0, "scored": 0}
    clean, score = reuse.clean_records, linker.PairScorer.score

    def counted_clean(records, settings):
        counts["cleaned"] += records.height
        return clean(records, settings)

    def counted_score(scorer, pairs, *arguments, **options):
        counts["scored"] += pairs.height
        return score(scorer, pairs, *arguments, **options)

    monkeypatch.setattr(reuse, "clean_records", counted_clean)
    monkeypatch.setattr(linker.PairScorer, "score", counted_score)
    return counts


def saved(result):
    """The model and state as they come back from disk."""
    state = {}
    for name, table in result.state.items():
        table.write_parquet(file := io.BytesIO())
        state[name] = pl.read_parquet(file.getvalue())
    return {"model": json.loads(json.dumps(result.model)), "previous": state}


def assert_same(one, other):
    for name in ("pairs", "clusters", "reviews"):
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    assert (one.model, one.warnings) == (other.model, other.warnings)


def rerun(earlier, records, work, settings=SETTINGS, **links):
    """Run from the state, check it against a full run, and say what share of that run's pairs it scored."""
    work["scored"] = 0
    again = match_records(records, settings, **links, **saved(earlier))
    scored, work["scored"] = work["scored"], 0
    assert_same(again, match_records(records, settings, **links, model=earlier.model))
    return again, scored / work["scored"]


def test_an_unchanged_rerun_does_no_work(people, first, work):
    assert_same(match_records(people.head(800).reverse(), SETTINGS, **saved(first)), first)
    assert work == {"cleaned": 0, "scored": 0}


def test_added_changed_and_removed_records(people, first, work):
    merged = first.pairs.filter(decision="merge")
    gone, renamed = merged["left_key"][:3].implode(), merged["right_key"][-1]
    is_renamed = pl.col("record_key") == renamed
    records = people.filter(~pl.col("record_key").is_in(gone)).with_columns(
        pl.when(is_renamed).then(pl.lit(value)).otherwise(column).alias(column)
        for column, value in {"first_name": "Zebedee", "dob": "1921-06-06"}.items()
    )
    again, share = rerun(first, records, work)
    assert work["cleaned"] == 11 + records.height
    assert share < 0.5
    assert again.clusters.filter(is_renamed)["confidence"].item() is None
    assert_same(match_records(people.head(800), SETTINGS, **saved(again)), first)


def test_links_that_come_and_go(people, first, work):
    records = people.head(800)
    merged = first.pairs.filter(decision="merge").select("left_key", "right_key").rows()
    mapped = first.reviews.head(2).select("left_key", "right_key", rule=pl.lit("table"))
    links = {"must_link": [(merged[1][0], merged[-1][0])], "cannot_link": [merged[9]], "exact_pairs": mapped}
    linked, share = rerun(first, records, work, **links)
    assert share < 0.1
    assert not linked.clusters.equals(first.clusters)
    assert_same(match_records(records, SETTINGS, **saved(linked)), first)


def test_new_records_can_spoil_a_value_that_joined_old_ones(people, first, work):
    key = first.pairs.filter(method="exact:email", decision="merge")["left_key"][0]
    email = people.filter(record_key=key)["email"].item()
    records = pl.concat([people.head(800), people.tail(10).with_columns(email=pl.lit(email))])
    again, share = rerun(first, records, work)
    assert share < 0.5
    assert again.pairs.filter(left_key=key, method="exact:email").is_empty()


@pytest.mark.parametrize(
    "change", [{"merge_threshold": 0.999}, {"exact_rules": []}, {"duplicate_free_sources": ["s"]}]
)
def test_changed_settings_run_in_full(people, first, work, change):
    again = match_records(people.head(800), replace(SETTINGS, **change), **saved(first))
    assert work["scored"] >= first.pairs.height
    assert not again.pairs.equals(first.pairs)


@pytest.mark.parametrize("fault", ["another engine", "a missing table", "tables of two runs"])
def test_a_state_that_does_not_fit_is_ignored(people, first, work, monkeypatch, fault):
    stored = saved(first)
    if fault == "another engine":
        monkeypatch.setattr(reuse, "_engine_digest", lambda: "other")
    elif fault == "a missing table":
        del stored["previous"]["pairs"]
    else:
        stored["previous"]["pairs"] = stored["previous"]["pairs"].head(3)
    assert_same(match_records(people.head(800), SETTINGS, **stored), first)
    assert work["cleaned"] == 800


def test_a_record_that_leaves_a_large_block_lets_two_others_meet(people, work):
    namesakes = people.head(60).with_columns(first_name=pl.lit("Ann"), surname=pl.lit("Lee"))
    records = pl.concat([namesakes, people[60:400]])
    # Nothing merges, so no group leads from the record that leaves to the two that now meet.
    settings = MatchSettings("person", {"first_name": "given_name", "surname": "family_name"}, 1, 1e-5)
    earlier = match_records(records, settings)
    again, _ = rerun(earlier, records.filter(pl.col("record_key") != "p30"), work, settings)
    assert not again.pairs.join(earlier.pairs, on=["left_key", "right_key"], how="anti").is_empty()


def test_names_compared_by_words(work):
    vendors = companies(150)
    earlier = match_records(vendors.records.slice(2), vendors.settings)
    assert rerun(earlier, vendors.records.head(-2), work, vendors.settings)[1] < 0.6


def test_an_explanation_from_the_state_agrees_and_cleans_nothing(people, first, work):
    left, right, score, *_ = first.pairs.sort("score").row(0)
    stored = saved(first)
    [explained] = explain_pairs(
        people.head(800), SETTINGS, stored["model"], [(left, right)], previous=stored["previous"]
    )
    assert explained.score == score
    assert work["cleaned"] == 0
