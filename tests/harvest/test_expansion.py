import gzip
import os
import zipfile

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from metadata_assets import unzipping
from metadata_assets.errors import InputError
from metadata_assets.harvest import expansion, trial
from metadata_assets.harvest.sheets import read_sheets


@pytest.fixture
def low_floor(monkeypatch):
    """Only the ratio decides, as it does for a large file."""
    monkeypatch.setattr(unzipping, "_ALWAYS_BYTES", 1000)


def workbook(path, far_cell=None, value="x", sheets=1):
    with xlsxwriter.Workbook(path) as book:
        for _ in range(sheets):
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["name", "Bo"])
            if far_cell:
                sheet.write(far_cell, value, book.add_format({"bold": True}))
    return path


@pytest.mark.parametrize("chunk_bytes", [300, 2**20])
def test_a_stray_cell_far_from_the_table_is_refused(tmp_path, low_floor, monkeypatch, chunk_bytes):
    monkeypatch.setattr(expansion, "CHUNK_BYTES", chunk_bytes)
    with pytest.raises(InputError, match=r"far\.xlsx has a sheet of 20,000 rows and 28 columns.*Ctrl\+End"):
        read_sheets(workbook(tmp_path / "far.xlsx", "AB20000"))


def test_the_sheets_of_a_workbook_count_together(tmp_path, low_floor):
    assert read_sheets(workbook(tmp_path / "one.xlsx", "J20000"))["Sheet1"].height == 2
    with pytest.raises(InputError, match="nearly empty"):
        read_sheets(workbook(tmp_path / "three.xlsx", "J20000", sheets=3))


def test_a_far_cell_that_has_only_a_format_is_no_matter(tmp_path):
    assert read_sheets(workbook(tmp_path / "bold.xlsx", "XFD1048576", None))["Sheet1"].rows() == [("Bo",)]


@pytest.mark.parametrize("stated_size", [None, 10])
def test_a_workbook_that_unzips_too_far_is_refused_whatever_size_it_states(tmp_path, low_floor, stated_size):
    with zipfile.ZipFile(path := workbook(tmp_path / "dense.xlsx"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**23)
        archive.filelist[-1].file_size = stated_size or 2**23
    with pytest.raises(InputError, match=r"dense\.xlsx unzips to over 200 times.*CSV"):
        read_sheets(path)


@pytest.mark.parametrize(("rows", "length"), [(1_000_000, 1), (1, 2**22)], ids=["many rows", "long text"])
def test_parquet_that_unpacks_too_far_is_refused(tmp_path, low_floor, rows, length):
    table = pl.select(name=pl.repeat("x" * length, rows))
    table.write_parquet(path := tmp_path / "dense.parquet", statistics=False)
    (zipped := tmp_path / "dense.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
    for each in (path, zipped):
        with pytest.raises(InputError, match=rf"{each.name} unpacks to over 200 times.* {rows:,} rows.*CSV"):
            read_sheets(each)


@pytest.mark.parametrize(("name", "write"), [("a.xlsx", "write_excel"), ("a.parquet", "write_parquet")])
def test_a_table_with_many_empty_or_constant_columns_is_read(tmp_path, low_floor, name, write):
    table = pl.select(id=pl.int_range(5000)).with_columns(
        *(pl.lit(None if n % 10 else "same", pl.String).alias(f"c{n}") for n in range(50))
    )
    getattr(table, write)(tmp_path / name)
    assert [sheet.shape for sheet in read_sheets(tmp_path / name).values()] == [(5000, 51)]


def sharing(path, length):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column("A1", ["note", *["x" * length] * 2000])
    return path


@pytest.mark.parametrize("chunk_bytes", [300, 2**20])
def test_a_long_text_counts_for_each_cell_that_shares_it(tmp_path, low_floor, monkeypatch, chunk_bytes):
    monkeypatch.setattr(expansion, "CHUNK_BYTES", chunk_bytes)
    with pytest.raises(InputError, match=r"long\.xlsx is damaged, or holds over 200 times.*CSV"):
        read_sheets(sharing(tmp_path / "long.xlsx", 30_000))


def test_a_workbook_with_one_long_text_passes_its_trial(tmp_path, low_floor):
    with xlsxwriter.Workbook(path := tmp_path / "once.xlsx") as book:
        book.add_worksheet().write_column("A1", ["note", "x" * 30_000, *["short"] * 2000])
    assert read_sheets(path)["Sheet1"].height == 2001


def test_an_ordinary_workbook_needs_no_trial(tmp_path, monkeypatch):
    monkeypatch.delattr(expansion, "reads_within")
    assert read_sheets(sharing(tmp_path / "short.xlsx", 300))["Sheet1"].height == 2000


def open_document(path, rows, columns):
    cell = '<table:table-cell office:value-type="string" table:number-columns-repeated="{}">'
    cell += "<text:p>{}</text:p></table:table-cell>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="People">'
            f"<table:table-row>{cell.format(1, 'name')}</table:table-row>"
            f'<table:table-row table:number-rows-repeated="{rows}">{cell.format(columns, "Bo")}'
            "</table:table-row></table:table></office:document-content>",
        )
    return path


def test_other_workbook_formats_are_read_on_trial(tmp_path, low_floor):
    assert read_sheets(open_document(tmp_path / "few.ods", 2, 1))["People"].rows() == [("Bo",), ("Bo",)]
    with pytest.raises(InputError, match=r"many\.ods is damaged, or holds over 200 times"):
        read_sheets(open_document(tmp_path / "many.ods", 1_000_000, 50))


@pytest.mark.parametrize(
    "column",
    [
        lambda: pa.DictionaryArray.from_arrays(pa.array([0] * 2000), pa.array(["x" * 30_000])),
        lambda: pa.array([[7] * 2_000_000]),
    ],
    ids=["shared text", "long list"],
)
def test_what_a_parquet_footer_does_not_tell_is_found_on_trial(tmp_path, low_floor, column):
    pq.write_table(pa.table({"note": column()}), path := tmp_path / "dense.parquet", store_schema=False)
    with pytest.raises(InputError, match=r"dense\.parquet is damaged, or unpacks to over 200 times.*CSV"):
        read_sheets(path)


def hoarding(content):
    held = content * 2**30
    return {"": pl.DataFrame({"size": [str(len(held))]})}


def crashing(content):
    os._exit(134)


def refusing(content):
    raise ValueError(content)


@pytest.mark.parametrize(("read", "passes"), [(hoarding, False), (crashing, False), (refusing, True)])
def test_a_trial_fails_by_memory_or_a_crash_and_leaves_other_errors_to_the_real_read(
    read, passes, monkeypatch, pytestconfig
):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    assert trial.reads_within(read, b"x", 1000) is passes
