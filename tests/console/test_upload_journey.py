import fastexcel
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.api import in_thread, token
from tests.support.stewards import CRM, HR

pytestmark = pytest.mark.slow
PATIENT = {"timeout": 180_000}


def test_a_steward_uploads_and_reviews_by_keys(folder, browser):
    folder.write("hr.csv", HR)
    pl.read_csv(CRM.encode(), infer_schema=False).rename({"name": "wer"}).write_excel(
        folder.path / "crm.xlsx"
    )
    with in_thread(folder.store.home) as api:
        page = browser(
            api.base_url.join("/master"), token(folder.store, "steward", "sam", domains=["hr", "crm"])
        )
        page.get_by_role("link", name="Upload files").click()
        page.get_by_label("CSV, Excel or Parquet files").set_input_files(
            [folder.path / "hr.csv", folder.path / "crm.xlsx"]
        )
        page.get_by_role("button", name="Upload").click()
        page.get_by_label("Meaning of wer").select_option("name", **PATIENT)
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_text("6 placed in 6 golden records")).to_be_visible(**PATIENT)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download person.xlsx").click()
        assert fastexcel.read_excel(download.value.path()).load_sheet("Golden records").height == 6

        page.get_by_role("link", name="Review 3 pairs").click()
        page.get_by_role("link", name="Start reviewing").click()
        expect(page.locator("mark").first).to_be_visible(**PATIENT)
        page.get_by_label("Reason").press_sequentially("a rare case\n")
        page.get_by_role("heading", level=1).click()
        for key, then in [
            ("s", "Item 2 · 2 of 3"),
            ("r", "Item 2 is rejected"),
            ("u", "Undone: D1"),
            ("a", "Item 2 is approved"),
        ]:
            page.keyboard.press(key)
            expect(page.get_by_text(then)).to_be_visible(**PATIENT)
            page.wait_for_load_state()

        page.get_by_role("navigation", name="Sections").get_by_role("link", name="Master data").click()
        page.get_by_role("button", name="Apply decisions").click()
        page.get_by_role("link", name="See the golden records").click(**PATIENT)
        expect(page.get_by_role("heading", name="5 golden records")).to_be_visible(**PATIENT)
