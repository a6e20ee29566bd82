import polars as pl
import pytest

from metadata_assets.mastering.matching import MatchSettings, is_placeholder
from metadata_assets.mastering.matching.features import extract_features


def features_of(meaning, values, *, kind="person", sources=None):
    records = pl.DataFrame({"value": values, "source": sources or ["s"] * len(values)})
    return extract_features(records, MatchSettings(kind, {"value": meaning}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (text, True)
        for text in (None, "", "  ", "-", "?", "n/a", "N.A.", "#N/A", "NULL", "NaN", "(none)", "\\N")
    ]
    + [(text, True) for text in ("Not Available", "TBD", "unknown", "xxx")]
    + [(text, False) for text in ("Nat", "Na", "Blank", "Nancy", "0", "李", "X", "Unknown Pleasures Ltd")],
)
def test_placeholders(text, expected):
    values = pl.DataFrame({"text": [text]}, schema={"text": pl.String})
    assert values.select(is_placeholder(pl.col("text"))).item() is expected


@pytest.mark.parametrize(
    "text",
    [
        "19561024",
        "19561024.0",
        "1956-10-24",
        "1956/10/24",
        "1956-10-24T00:00:00Z",
        "1956-10-24 00:00:00",
        "24/10/1956",
        "10/24/1956",
        "24.10.56",
        "24101956",
        "24 Oct 1956",
        "24-OCT-56",
        "October 24th, 1956",
        "24 Oktober 1956",
        "24 octobre 1956",
        "1956年10月24日",
        "20752",
    ],
)
def test_date_spellings(text):
    assert features_of("birth_date", [text]).table["birth_date"].item() == "19561024"


def test_each_source_shows_its_own_date_order():
    dates = ["03/04/1980", "25/04/1980", "03/04/1980", "04/25/1980"]
    features = features_of("birth_date", dates, sources=["uk", "uk", "us", "us"])
    assert features.table["birth_date"].to_list() == ["19800403", "19800425", "19800304", "19800425"]
    assert features.warnings == []


def test_doubtful_dates_are_reported_without_their_values():
    ambiguous, unread = features_of("birth_date", ["03/04/1980", "last spring", "9" * 30 + " may 1"]).warnings
    assert "day or month" in ambiguous
    assert "2 value(s)" in unread
    assert "1980" not in ambiguous
    assert "spring" not in unread


@pytest.mark.parametrize(
    ("text", "given", "family", "generation"),
    [
        ("Dr. Anna M. van der Berg", "anna", "vanderberg", None),
        ("O'Neil, Seán", "sean", "oneil", None),
        ("Smith, John, Jr.", "john", "smith", "jr"),
        ("John Smith, Jr.", "john", "smith", "jr"),
        ("Al Smith", "al", "smith", None),
        ("Junior Okafor", "junior", "okafor", None),
        ("Mr Smith", None, "smith", None),
        ("王小明", "xiaoming", "wang", None),
    ],
)
def test_whole_names_are_split(text, given, family, generation):
    table = features_of("name", [text]).table
    assert table.select("given", "family", "generation").row(0) == (given, family, generation)


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        (
            "phone",
            ["+1 (212) 555-0143", "1-212-555-0143", "212.555.0143 x12", "0012125550143", "2125550143.0"],
        ),
        ("email", ["Ann <ANN@example.org>", "mailto:ann@example.org", "ann+news@example.org"]),
        ("postcode", ["02134", "2134", "02134-1000", "2134.0"]),
        ("country", ["United States", "U.S.A.", "us"]),
        ("address", ["12 North Main Street, Apt. #4", "12 N Main St Suite 4"]),
        ("address", ["Hauptstraße 5", "Hauptstr. 5", "Haupt Strasse 5"]),
    ],
)
def test_spellings_of_one_value_agree(meaning, spellings):
    cleaned = features_of(meaning, spellings).table[meaning]
    assert cleaned.null_count() == 0
    assert cleaned.n_unique() == 1


def test_coordinates():
    points = [
        ("51,5", "-0,25"),
        ("51°30'0\"N", "0°15'W"),
        ("0", "0"),
        ("91", "0"),
        ("nan", "1"),
        ("north", "1"),
    ]
    records = pl.DataFrame(points, schema=["y", "x"], orient="row").with_columns(source=pl.lit("s"))
    table = extract_features(records, MatchSettings("location", {"y": "latitude", "x": "longitude"})).table
    assert table.select("latitude", "longitude").rows() == [(51.5, -0.25)] * 2 + [(None, None)] * 4
