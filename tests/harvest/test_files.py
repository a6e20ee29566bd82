import gzip
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.errors import InputError
from metadata_assets.harvest.delimited import read_delimited, read_header
from metadata_assets.harvest.sheets import read_sheets
from metadata_assets.hub.tables import SourceTable, land

CLEAN = 'id,name,zip\n1,"Müller, Zoë",01234\n2,René,\n'
ROWS = [("1", "Müller, Zoë", "01234"), ("2", "René", None)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        'id, name, zip\n1, "Müller, Zoë", 01234\n2, René, \n'.encode(),
        CLEAN.replace("\n2,", "\nid,name,zip\n2,").encode(),
        f"Exported by,Ada\n{CLEAN}".encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        "id;name;zip\n1;Müller, Zoë;01234\n2;René;\n".encode(),
        "sep=;\nid;name;zip\n1;Müller, Zoë;01234\n2;René\n".encode(),
        "id\tname\tzip\n1\tMüller, Zoë\t01234\n2\tRené\t".encode(),
        f"Contacts export\n\n{CLEAN}\n,,\n".encode(),
        f"Contacts export,,\n,,\n{CLEAN}".encode(),
        ' id , name,zip,\n1,"Müller, Zoë",01234,\n2,René,,\n'.encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(content))
    for path in tmp_path.iterdir():
        rows = read_delimited(path)
        assert read_header(path) == rows.columns == ["id", "name", "zip"]
        assert rows.rows() == ROWS


def test_a_legacy_encoding_of_another_script(tmp_path):
    names = ["Иван Петров", "Мария Соколова", "Алексей Кузнецов", "Ольга Смирнова"]
    (tmp_path / "a.csv").write_bytes("\n".join(["name", *names]).encode("cp1251"))
    assert list(read_delimited(tmp_path / "a.csv")["name"]) == names


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",name\n0,Ada\n1,Bo\n", ["column_1", "name"]),
        ("Who,,,Where\nid,first,last,town\n1,Ada,Quill,Tall Tale\n", ["id", "first", "last", "town"]),
        ("id,name,fax,notes\n1\n2\n3,Ada\n", ["id", "name", "fax", "notes"]),
        ("Report:,Staff,Date:,Friday\na,b,c,d,e\n1,2,3,4,5\n", ["a", "b", "c", "d", "e"]),
        ("name\nAda\nBo\n", ["name"]),
    ],
)
def test_the_header_is_found_among_sparse_rows(tmp_path, content, names):
    (tmp_path / "a.csv").write_text(content)
    assert read_header(tmp_path / "a.csv") == names


def test_repeated_and_missing_column_names_are_told_apart(tmp_path):
    (tmp_path / "a.csv").write_text("id,Name,,name\n1,a,b,c\n")
    assert read_header(tmp_path / "a.csv") == ["id", "Name", "column_3", "name_2"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "a.csv is empty"),
        (b"a,b\n1,2\n3,4\n5,6,7\n", "a.csv:4: 3 cells under 2 column names"),
        (b'a,b\n1,"2\n3,4\n', "a.csv:2: .*Close the quote"),
        (b"PK\x03\x04\x00\x00\x08\x00\x00\x01", "not a text file"),
    ],
)
def test_a_broken_file_is_refused_at_its_line(tmp_path, content, expected):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=expected):
        read_delimited(tmp_path / "a.csv")


def test_a_folder_of_csv_parquet_and_delta(folder):
    rows = pl.DataFrame({"id": [1, 2], "day": ["a", "b"]})
    data = folder.write("data/2024/Q1 [final].csv", CLEAN).parents[1]
    folder.write("data/notes.md", "Not a table.")
    rows.write_parquet(data / "single.parquet")
    rows.write_excel(data / "book.xlsx")
    rows.write_ndjson(data / "lines.jsonl")
    rows.write_parquet(data / "parted", partition_by="day")
    write_deltalake(data / "lake", rows.to_arrow(), description="From Spark")
    write_deltalake(data / "lake", rows.head(1).to_arrow(), mode="overwrite")
    folder.write("assay.yaml", "sources: {files: {path: data}}")

    found = folder.harvest()
    counts = {
        label: (dataset.kind, land(folder.workspace, folder.store, SourceTable.parse(label), dataset))
        for label, dataset in found.items()
    }
    assert counts == {
        "files.2024.Q1 [final]": ("csv", 2),
        "files.book": ("excel", 2),
        "files.lines": ("jsonl", 2),
        "files.lake": ("delta", 1),
        "files.parted": ("parquet", 2),
        "files.single": ("parquet", 2),
    }
    assert [(c.name, c.type) for c in found["files.parted"].columns] == [("id", "BIGINT"), ("day", "VARCHAR")]
    assert found["files.lake"].description == "From Spark"


def test_numbers_in_a_json_list_stay_numbers_as_they_were_written(folder):
    listed = '[1.50, "2.5", {"é": 0.1}, null, true, 7]'
    path = folder.write("a.jsonl", f'{{"sizes": {listed}}}')
    assert read_sheets(path)[""]["sizes"].to_list() == [listed]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["readme.md"], "holds no CSV"),
        (["a.csv", "a.tsv"], 'would both be "a"'),
        (["a.parquet"], "a.parquet cannot be read"),
    ],
)
def test_a_folder_that_cannot_be_read_whole_is_an_error(folder, files, expected):
    for name in files:
        folder.write(f"data/{name}", "x,y\n1,2\n")
    folder.write("assay.yaml", "sources: {files: {path: data}}")
    with pytest.raises(InputError, match=expected):
        folder.harvest()


@given(
    st.lists(
        st.sampled_from(["a", "é", " ", ",", ",", '"', '""', "\n", "\n", "\r\n", "\r", "#"]), max_size=14
    )
)
@settings(deadline=None, derandomize=True, max_examples=300)
def test_the_fast_reader_of_utf8_agrees_with_the_general_one(tmp_path_factory, pieces):
    path, outcomes = tmp_path_factory.getbasetemp() / "either.csv", []
    for encoding in ("utf-8", "utf-16"):
        path.write_bytes(("x,y,z\n1,2,3\n" + "".join(pieces)).encode(encoding))
        try:
            outcomes.append(read_delimited(path).rows())
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_a_parquet_folder_has_the_columns_of_its_newest_part_and_the_values_of_all(folder):
    for zip_code, column in (("00501", "amount"), ("01234", "amt")):
        pl.DataFrame({column: [5]}).write_parquet(
            folder.path / f"t/zip={zip_code}/part-0.parquet", mkdir=True
        )
    folder.write("assay.yaml", "sources: {files: {path: t}}")
    dataset, table = folder.harvest()["files.t"], SourceTable("files", "t")
    land(folder.workspace, folder.store, table, dataset)
    assert [column.name for column in dataset.columns] == ["amt", "zip"]
    assert pl.read_parquet(table.copy_path(folder.store.home)).rows() == [
        (None, 5, "00501"),
        (5, None, "01234"),
    ]


def test_a_column_may_be_named_like_a_pattern(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,*,^a.*$,^up\n1, b,c,d\n")
    assert read_sheets(path)[""].to_dicts() == [{"id": "1", "column_2": "b", "a.*$": "c", "^up": "d"}]


def test_a_decimal_too_wide_for_duckdb_keeps_its_type_and_is_copied_as_text(folder):
    digits, wide = "9" * 50 + ".25", pa.decimal256(60, 2)
    path = folder.write("assay.yaml", "sources: {files: {path: a.parquet}}").with_name("a.parquet")
    pq.write_table(pa.table({"total": pa.array([Decimal(digits)], wide)}), path)
    dataset, table = folder.harvest()["files.a"], SourceTable.parse("files.a")
    assert [(c.name, c.type) for c in dataset.columns] == [("total", "DECIMAL(60,2)")]
    land(folder.workspace, folder.store, table, dataset)
    assert pl.read_parquet(table.copy_path(folder.store.home)).rows() == [(digits,)]

    pq.write_table(pa.table({"totals": pa.array([[Decimal(digits)]], pa.list_(wide))}), path)
    with pytest.raises(InputError, match=r"a\.parquet cannot be read.*Decimal"):
        folder.harvest()
