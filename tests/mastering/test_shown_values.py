"""Which name a golden record shows, how a score reads, and what a search finds."""

import polars as pl
import pytest

from metadata_assets.access.accents import any_accents
from metadata_assets.mastering.scores import rounded_down
from metadata_assets.mastering.survivorship import surviving_values


@pytest.mark.parametrize(
    ("column", "values", "rule", "winner"),
    [
        ("given_name", ["R.", "Renée"], None, 1),
        ("given_name", ["E", "e.", "Bob", "Bob", "Émile"], None, 4),
        ("given_name", ["J. R.", "John R."], None, 1),
        ("given_name", ["R.", "R.", "Bob"], None, 0),
        ("given_name", ["伟", "伟明"], None, 0),
        ("given_name", ["R.", "Renée"], "source_priority", 0),
        ("name", ["R. Quill", "Quill, R", "Dr Renée Quill"], None, 2),
        ("name", ["R. Quill", "R. Quill", "Renée Ink"], None, 0),
        ("name", ["Renée A. Quill", "Renee Quill"], None, 0),
        ("name", ["R. van Quill", "R. van Quill", "Renée van Quill"], None, 2),
        ("name", ["J. Robert Smith", "J. Robert Smith", "Jobert Smith"], None, 0),
    ],
)
def test_a_name_beats_its_own_initial(column, values, rule, winner):
    members = pl.DataFrame(
        {"cluster_key": "a", "record_key": f"s{n}:1", "priority": n, "confidence": 1.0, column: value}
        for n, value in enumerate(values)
    )
    golden = surviving_values(members, [column], {column: rule} if rule else {}, "person")
    assert golden.select(column, f"{column}.source").row(0) == (values[winner], f"s{winner}:1")


def test_a_letter_in_the_name_of_a_place_is_no_initial(hub):
    rows = "id,name,code\n1,H Mart,A1\n2,H Mart,A1\n3,HH Mart,A1\n"
    hub.resolve(shops=rows, mapping={"entity": "location"})
    assert [row["name"] for row in hub.rows("golden")] == ["H Mart"]


def test_the_display_name_spells_out_an_initial_unless_a_steward_chose_it(hub):
    hub.resolve(
        a="id,first,last,email\n1,R.,Quill,r@x.example\n", b="id,name,email\n1,Renée Quill,r@x.example\n"
    )
    assert hub.golden("a:1")["display_name"] == "Renée Quill"
    hub.review("override", "a:1", "given_name", "R")
    hub.resolve("a.csv")
    assert hub.golden("a:1")["display_name"] == "R Quill"


def test_a_score_is_never_rounded_up_to_a_threshold():
    assert [rounded_down(score) for score in (0.8999, 0.9, 0.29, 1.0)] == ["0.89", "0.90", "0.29", "1.00"]


@pytest.mark.parametrize(
    ("word", "text", "is_found"),
    [
        ("muller", "Müller", True),
        ("müller", "Muller", True),
        ("strasse", "Straße", True),
        ("łukasz", "Lukasz", True),
        ("soren", "Søren", True),
        ("ilker", "İlker", True),
        ("иван", "Иван", True),
        ("ŋoni", "Ŋoni", True),
        ("ĳssel", "Ĳssel", True),
        ("\ufa19田", "\ufa19田", True),
        ("a.(b", "a.(b", True),
        ("a.c", "abc", False),
        ("muller", "Miller", False),
    ],
)
def test_search_sets_accents_aside(word, text, is_found):
    assert pl.Series([text]).str.to_lowercase().str.contains(any_accents(word)).item() == is_found
