import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from metadata_assets import unzipping
from metadata_assets.errors import InputError
from metadata_assets.harvest import expansion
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
