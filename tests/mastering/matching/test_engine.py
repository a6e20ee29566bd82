import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from metadata_assets.config.model import KINDS, MEANINGS
from metadata_assets.errors import InputError
from metadata_assets.mastering.matching import MatchSettings, linker, match_records
from metadata_assets.mastering.matching.blocking import Blocker, pair_budget
from metadata_assets.mastering.matching.features import extract_features
from metadata_assets.mastering.matching.scoring import pairwise_scores
from tests.mastering.matching.populations import Generator, companies, households


def match(meanings, rows, *, kind="person", **options):
    """Match rows whose keys are a, b, c and so on."""
    records = pl.DataFrame(rows, dict.fromkeys(meanings, pl.String), orient="row").with_columns(
        record_key=pl.Series(list("abcdefghijklmnopqrstuvwxyz"[: len(rows)]), dtype=pl.String),
        source=pl.lit("s"),
    )
    return match_records(records, MatchSettings(kind, {meaning: meaning for meaning in meanings}), **options)


def groups(result):
    return sorted(
        "".join(keys) for keys in result.clusters.group_by("cluster_key").agg("record_key")["record_key"]
    )


def assert_same_outcome(one, other):
    for name in ("pairs", "clusters", "reviews"):
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    assert one.model == other.model


@pytest.fixture(scope="module")
def people():
    return households(150)


@pytest.fixture(scope="module")
def matched(people):
    return match_records(people.records, people.settings)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [0, 1, 2, 25])
def test_records_with_nothing_in_them_stand_alone(kind, rows):
    result = match(MEANINGS, [[None] * len(MEANINGS)] * rows, kind=kind)
    assert result.clusters.rows() == [(key, key, None) for key in "abcdefghijklmnopqrstuvwxyz"[:rows]]
    assert result.pairs.is_empty()
    assert result.reviews.is_empty()
    assert bool(result.warnings) == (rows > 1)


@pytest.mark.parametrize("kind", ["person", "location"])
def test_any_text_in_any_meaning_is_only_text(kind):
    texts = [
        "'); DROP TABLE features; --",
        "{a}$1\\",
        "\0",
        "😀",
        "1e999",
        "9" * 400,
        ",,,",
        "+",
        "@",
        "٣٤/٥/١٩٩٠",
    ]
    texts += ["a b " * 300, "-1 jan 99999999999", "+0", "12/31/1999 25:61", "x@y", "Dr."]
    result = match(MEANINGS, [[text] * len(MEANINGS) for text in texts * 2][:26], kind=kind)
    assert result.clusters.height == 26
    assert "aq" in groups(result)


def test_column_names_are_only_text():
    fields = {
        '"; DROP TABLE x; --': "name",
        "^.*$": "email",
        "*": "city",
        "id": "phone",
        "ID": "text",
        "": "text",
    }
    values = dict(
        zip(fields, ["Ann Lee", "ann@example.org", "Leeds", "020 7946 0321", "x1", "y1"], strict=True)
    )
    records = pl.DataFrame([values | {"record_key": key, "source": "s"} for key in ("o'b", "é")])
    assert (
        match_records(records, MatchSettings("person", fields)).clusters["cluster_key"].to_list()
        == ["o'b"] * 2
    )


def test_row_order_does_not_matter(people, matched):
    shuffled = people.records.sample(fraction=1, shuffle=True, seed=3)
    assert_same_outcome(match_records(shuffled, people.settings), matched)


def test_row_order_does_not_matter_for_names_compared_by_words():
    vendors = companies(150)
    forwards, backwards = (
        match_records(r, vendors.settings) for r in (vendors.records, vendors.records.reverse())
    )
    assert_same_outcome(forwards, backwards)


def test_batch_size_does_not_matter(people, matched, monkeypatch):
    monkeypatch.setattr(linker, "_BATCH_PAIRS", 5_000)
    assert_same_outcome(match_records(people.records, people.settings), matched)


def test_a_model_survives_json_and_is_reused(people, matched):
    stored = json.loads(json.dumps(matched.model, allow_nan=False))
    assert_same_outcome(match_records(people.records, people.settings, model=stored), matched)
    assert match_records(people.records.head(40), people.settings, model=stored).model == stored


def test_a_level_that_training_never_saw_is_not_taken_for_proof():
    clean = households(300, typos=0)
    model = match_records(clean.records, clean.settings).model
    for name in ("given_name", "family_name", "birth_date", "address"):
        factors = {label: m / model["u"][name][label] for label, m in model["m"][name].items()}
        assert factors["differs"] < 1
        assert max(factors.values()) == pytest.approx(factors["same"], rel=0.001)


def test_a_model_that_no_longer_fits_is_replaced(people, matched):
    fewer_fields = match_records(people.records, people.only("given_name", "family_name").settings).model
    fewer_rows = match_records(people.records.head(30), people.settings).model
    for stale in (fewer_fields, fewer_rows):
        result = match_records(people.records, people.settings, model=stale)
        assert result.model == matched.model
        assert "a new one was trained" in result.warnings[0]


def test_pairs_clusters_and_reviews_agree(people, matched):
    cluster_of = dict(matched.clusters.select("record_key", "cluster_key").iter_rows())
    assert cluster_of.keys() == set(people.records["record_key"])
    assert all(cluster <= key and cluster_of[cluster] == cluster for key, cluster in cluster_of.items())
    assert (
        matched.clusters.select(pl.col("confidence").is_null() == pl.col("cluster_key").is_unique())
        .to_series()
        .all()
    )

    waiting = set()
    for left, right, score, _, decision, reason in matched.pairs.iter_rows():
        assert left < right
        if decision == "merge":
            assert score >= 0.9
            assert cluster_of[left] == cluster_of[right]
        elif decision == "review":
            assert score >= 0.75
            assert reason
            waiting.add(frozenset((cluster_of[left], cluster_of[right])))
        else:
            assert score < 0.75
    queue = [
        frozenset((cluster_of[left], cluster_of[right])) for left, right, *_ in matched.reviews.iter_rows()
    ]
    assert len(queue) == len(set(queue)) > 0
    assert set(queue) == {clusters for clusters in waiting if len(clusters) == 2}


def test_thresholds_move_the_decision():
    records = pl.DataFrame(
        {"record_key": ["a", "b"], "source": "s", "name": ["Finance", "Finance Operations"]}
    )

    def decision(merge, review):
        return (
            match_records(records, MatchSettings("org_unit", {"name": "name"}, merge, review))
            .pairs["decision"]
            .item()
        )

    assert [decision(0.1, 0.1), decision(0.999, 0.1), decision(0.999, 0.999)] == ["merge", "review", "reject"]


def test_it_prints_nothing_and_writes_nothing(people, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    match_records(people.records.head(50), people.settings)
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == []


def test_values_shared_by_many_neither_join_nor_separate(people, matched):
    defaults = {"email": "frontdesk@corp.example", "birth_date": "1970-01-01", "phone": "5551234567"}
    is_spoiled = pl.int_range(pl.len()) % 12 == 0

    def with_values(values):
        return people.records.with_columns(
            pl.when(is_spoiled).then(pl.lit(value, pl.String)).otherwise(column).alias(column)
            for column, value in values.items()
        )

    spoiled = match_records(with_values(defaults), people.settings)
    emptied = match_records(with_values(dict.fromkeys(defaults)), people.settings)
    assert_frame_equal(spoiled.clusters, emptied.clusters)


def test_colleagues_at_a_head_office_are_not_even_reviewed():
    rng = Generator(1)
    rows = [(f"{rng.choice(['John', 'Mary', 'Wei'])} {rng.word()}", "1 Tower Plaza") for _ in range(26)]
    result = match(["name", "address"], rows)
    assert len(groups(result)) == 26
    assert result.reviews.is_empty()


def test_a_source_with_whole_names_meets_one_with_parts(people, matched):
    has_whole = pl.col("source") == "a"
    records = people.records.with_columns(
        pl.when(~has_whole).then(pl.col("given_name", "family_name")),
        whole=pl.when(has_whole).then(pl.col("given_name") + " " + pl.col("family_name")),
    )
    result = match_records(records, MatchSettings("person", {**people.settings.fields, "whole": "name"}))
    as_before = pairwise_scores(*(r.clusters.rename({"cluster_key": "cluster"}) for r in (result, matched)))
    assert as_before.f1 == 1


def test_blocking_keeps_to_its_budget():
    population = households(1500)
    blocker = Blocker(extract_features(population.records, population.settings))
    pairs = blocker.pairs(blocker.choose_keys())
    assert population.records.height < pairs.height <= pair_budget(population.records.height)


def test_a_thousand_copies_of_one_record_are_one_cluster():
    records = pl.DataFrame(
        {"record_key": map(str, range(1000)), "source": "s", "name": "Ann Lee", "email": "a@b.example"}
    )
    result = match_records(records, MatchSettings("person", {"name": "name", "email": "email"}))
    assert result.clusters["cluster_key"].n_unique() == 1
    assert result.pairs.height < 100_000


def test_a_record_that_fits_both_twins_joins_neither():
    rows = [
        (name, "1999-05-17", "4 Elm St")
        for name in ("Jack Okafor", "Jack Okafor", "Julia Okafor", "J. Okafor")
    ]
    result = match(["name", "birth_date", "address"], rows)
    assert groups(result) == ["ab", "c", "d"]
    assert result.reviews["reason"].to_list().count("a record fits two different clusters equally well") == 2


def test_undated_records_do_not_bridge_parent_and_child():
    rows = [
        ("John Smith", "4 Elm St", "1950-03-04", "js@a.example"),
        ("John Smith", "4 Elm St", "1981-11-23", None),
    ]
    rows += [("John Smith", "4 Elm St", None, "js@a.example")] * 4
    assert groups(match(["name", "address", "birth_date", "email"], rows)) == ["acdef", "b"]


def test_one_mixed_record_does_not_chain_two_clusters():
    first, second = ("Ann Lee", "020 7946 0321", None), (None, None, "4 Elm St")
    rows = [first] * 4 + [("Ann Lee", "020 7946 0321", "4 Elm St")] + [second] * 4
    result = match(["name", "phone", "address"], rows)
    assert groups(result) == ["abcde", "fghi"]
    assert result.reviews.height == 1


SAME_PERSON = (["name", "email"], [("Ann Lee", "ann@example.org")] * 3)


def test_a_separated_pair_is_not_rejoined_through_an_exact_rule():
    result = match(*SAME_PERSON, cannot_link=[("b", "a")])
    assert groups(result) == ["ac", "b"]
    assert result.pairs.select("method", "decision").rows() == [
        ("manual", "reject"),
        ("exact:email", "merge"),
        ("exact:email", "reject"),
    ]
    assert result.reviews.is_empty()


def test_a_link_joins_records_that_conflict():
    result = match(["name"], [("Ann Lee",), ("Priya Raman",), ("Wei Zhang",)], must_link=[("b", "a")])
    assert result.clusters.rows() == [("a", "a", 1.0), ("b", "a", 1.0), ("c", "c", None)]
    assert result.pairs["method"].to_list() == ["manual"]


def test_a_link_carries_a_separation_with_it():
    rows = [*SAME_PERSON[1], ("Priya Raman", None)]
    result = match(SAME_PERSON[0], rows, must_link=[("a", "d")], cannot_link=[("d", "b")])
    cluster_of = dict(result.clusters.select("record_key", "cluster_key").iter_rows())
    assert cluster_of["a"] == cluster_of["d"] != cluster_of["b"]


def test_links_to_absent_records_are_ignored():
    assert groups(match(*SAME_PERSON, must_link=[("a", "gone")], cannot_link=[("gone", "b")])) == ["abc"]


def test_contradictory_decisions_are_named():
    with pytest.raises(InputError, match='"a" and "c"'):
        match(*SAME_PERSON, must_link=[("a", "b"), ("b", "c")], cannot_link=[("a", "c")])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("people", {}), "not a kind"),
        (("person", {"mail": "e-mail"}), 'Did you mean "email"'),
        (("person", {}, 0.5, 0.8), "Thresholds"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(InputError, match=message):
        MatchSettings(*arguments)


@pytest.mark.parametrize(
    ("keys", "column", "message"),
    [
        (["a", "a"], "name", 'key "a"'),
        (["a", None], "name", "no record_key"),
        (["a", "b"], "nmae", 'mean "name"'),
    ],
)
def test_bad_records(keys, column, message):
    records = pl.DataFrame({"record_key": keys, "source": "s", "name": "Ann Lee"})
    with pytest.raises(InputError, match=message):
        match_records(records, MatchSettings("person", {column: "name"}))
