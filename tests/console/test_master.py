import io
import re
import zipfile

import fastexcel
import polars as pl
import pytest

from metadata_assets.access.sessions import Identity, one_time_link
from metadata_assets.mastering import workbook
from metadata_assets.mastering.history import past_rows
from metadata_assets.mastering.resolve import apply_decisions
from metadata_assets.web.console.pages import uploads
from tests.support.hub import Hub
from tests.support.stewards import CRM, HR, console_on
from tests.support.tasks import finished

UPLOAD = "/master/add-files"


@pytest.fixture
def console(folder):
    with console_on(folder) as console:
        yield console


def sheets_of(content):
    book = fastexcel.read_excel(content)
    return {name: book.load_sheet(name, dtypes="string").to_polars() for name in book.sheet_names}


def send(console, files):
    return console.api.post(UPLOAD, files=[("files", file) for file in files.items()])


def suggested(console, files):
    """The address of the meanings' page, and its form as it comes."""
    (_, page), *_ = finished(console.api, send(console, files))["outcome"]["links"]
    draft = console.json(page)
    form = {"entity": draft["entity"], "kind": draft["kind"]}
    form |= {f"source-{n}": file["source"] for n, file in enumerate(draft["files"])}
    for n, sheet in enumerate(draft["sheets"]):
        form |= {f"use-{n}-{m}": column["use"] for m, column in enumerate(sheet["columns"])}
    return page, form


def test_text_stays_text_in_a_workbook_and_a_long_table_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_PER_SHEET", 4)
    texts = ["=1+1", "{=SUM(A1)}", "00123", "http://x.example", "<r><t>x</t></r>", "@a", 'é"&<']
    workbook.write_workbook(path := tmp_path / "a.xlsx", {"Rows": pl.DataFrame({"=a": texts})})
    assert pl.concat(sheets_of(path).values())["=a"].to_list() == texts
    with zipfile.ZipFile(path) as parts:
        xml = b"".join(parts.read(name) for name in parts.namelist() if "worksheets" in name)
    assert b"<f" not in xml and b"hyperlink" not in xml


@pytest.mark.slow
def test_a_steward_uploads_corrects_the_meanings_and_downloads(console):
    console.act_as("steward", "sam", domains=["hr", "crm"])
    odd = CRM.replace("id,name", "Kunde,<b>wer</b>")
    page, form = suggested(console, {"../crm export.csv": odd, "hr.csv": HR})
    assert [form[f"use-0-{n}"] for n in range(5)] == ["", "", "birth_date", "email", "postcode"]
    assert "&lt;b&gt;wer" in console.get(page).text
    assert console.get(page, headers=console.colleague("bob", "hr")).status_code == 404
    assert console.post(page, **form).status_code == 403

    form |= {"source-0": "crm", "use-0-0": "id", "use-0-1": "name"}
    assert "both the id" in console.post(page, **form | {"use-0-4": "id"}).text
    task = console.task(page, **form)
    assert task["outcome"]["summary"] == "6 records: 6 placed in 6 golden records, 0 rejected."
    sheets = sheets_of(console.get(f"/tasks/{task['id']}/download").content)
    assert {"=Flo(Tanglewick)", "Ada Quillfoot"} < set(sheets["Golden records"]["name"])
    assert "01234" in sheets["Golden records"]["postcode"]
    assert sheets["Crosswalk"]["source_id"].to_list() == list("123123")
    assert sheets["To review"].height == 3
    assert console.get(page).status_code == 404

    # The command reads the next file as the steward said.
    Hub(console.folder).resolve(crm=odd)
    assert Hub(console.folder).golden("crm:1")["name"] == "Di Marrowbee"


@pytest.mark.slow
def test_a_column_of_sources_cannot_replace_the_records_of_another_domain(console):
    console.load()
    before = console.json("/master/person")["records"]
    console.act_as("steward", domains=["hr"])
    page, form = suggested(console, {"hr.csv": "id,name,system\n1,Zed Usurper,crm\n"})
    task = console.task(page, **form | {"use-0-2": "source"})
    assert (task["state"], "in the domain crm" in task["outcome"]["summary"]) == ("failed", True)
    assert console.json("/master/person")["records"] == before


def test_an_upload_in_a_session_must_come_from_its_form(console):
    del console.api.headers["Authorization"]
    with one_time_link(console.folder.store, Identity("owner", "ada")) as code:
        console.get("/signin/link", params={"code": code})
    csrf = re.search(r'name="csrf" value="(\w+)"', console.get(UPLOAD).text)[1]
    replies = [
        console.api.post(UPLOAD, data={"csrf": sent}, files={"files": ("a.pdf", "x")}) for sent in ("", csrf)
    ]
    assert [reply.status_code for reply in replies] == [403, 400]


def test_bad_uploads_are_refused_with_the_reason(console, monkeypatch):
    assert "not a CSV, Excel or Parquet file" in send(console, {"a.csv.gz": "x"}).text
    assert "same name" in send(console, {"a.csv": "x", "b/A.csv": "y"}).text
    summary = finished(console.api, send(console, {"a.xlsx": "not a workbook"}))["outcome"]["summary"]
    assert summary.startswith("a.xlsx is not a workbook")
    monkeypatch.setattr(uploads, "MOST_MEGABYTES", 1)
    assert send(console, {"a.csv": io.BytesIO(b"x" * 1_000_001)}).status_code == 413


@pytest.mark.slow
def test_a_golden_record_is_merged_overridden_and_split(store, console):
    item = console.load()["hr"]
    console.settle(item, "approve")
    assert console.json("/master")["unapplied"][0]["decisions"] == 1
    apply_decisions(store, "person")
    assert console.json("/master")["unapplied"] == []
    (merged,) = console.json("/master/person?q=HOME@")["records"]["rows"]
    page = f"/master/person/{merged['mdm_id']}"
    (retired,) = {item["left_mdm_id"], item["right_mdm_id"]} - {merged["mdm_id"]}
    redirect = console.get(f"/master/person/{retired}")
    assert (redirect.status_code, redirect.headers["location"]) == (307, f"{page}?was={retired}")
    assert "is retired" in console.get(redirect.headers["location"]).text

    change = {"field": "email", "value": "new@x.example", "seen": 1}
    assert console.post(f"{page}/override", console.colleague("eve", "crm"), **change).status_code == 403
    assert console.post(f"{page}/override", **change).status_code == 303
    late = console.post(f"{page}/override", console.colleague("bob", "hr"), **change)
    assert (late.status_code, "ada set email" in late.text) == (409, True)
    apply_decisions(store, "person")
    record = console.json(page)
    sources = {field["name"]: field["source"] for field in record["fields"]}
    assert (sources["email"], sources["postcode"]) == ("override:D2", "hr:1")
    changed = {"field": "email", "before": "home@x.example", "after": "new@x.example"}
    assert record["history"]["rows"][0]["changes"] == [changed]
    assert "new@x.example" in console.get(page).text

    assert "contradicts D1" in console.post(f"{page}/split", record="hr:2").text
    assert "leave at least one" in console.post(f"{page}/split", record=["hr:1", "hr:2"]).text
    console.post("/review/undo", decision="D1")
    assert console.post(f"{page}/split", record="hr:2").status_code == 303
    apply_decisions(store, "person")
    assert console.get(f"/master/person/{retired}").status_code == 200
    assert "left" in {event["what"] for event in console.json(page)["history"]["rows"]}

    # As after an erasure.
    for old in (store.home / "published/golden/person/_change_data").iterdir():
        old.unlink()
    assert past_rows(store, "person", merged["mdm_id"]).is_empty()


def test_an_analyst_gets_masked_values_and_no_matching_data(console):
    page = f"/master/person/{console.load()['hr']['left_mdm_id']}"
    console.post(f"{page}/override", field="name", value="Ada Newname", seen=0)
    apply_decisions(console.folder.store, "person")
    console.act_as("analyst")
    assert console.json("/master/person?q=newname")["records"]["total"] == 0
    sheets = sheets_of(console.get(f"/tasks/{console.task('/master/person/export')['id']}/download").content)
    assert (list(sheets), sheets["Golden records"].height) == (["Golden records", "Retired ids"], 6)
    pages = [console.get(each) for each in ("/master", "/master/person", page, f"{page}?format=json")]
    assert {each.status_code for each in pages} == {200}
    for text in (sheets["Golden records"].write_csv(), *(each.text for each in pages)):
        assert not [word for word in ("Quillfoot", "Newname", "home@", "1980-03-24", "hr:1") if word in text]


def test_search_finds_a_name_without_its_accents(console):
    Hub(console.folder).resolve(a="id,name\n1,Jo Ink\n2,Zoë Müller\n")
    for words, found in (("zoe MULLER", 1), ("é" * 100, 0), ("é" * 200, 0)):
        assert len(console.json(f"/master/person?q={words}")["records"]["rows"]) == found


@pytest.mark.slow
def test_a_monthly_export_is_offered_its_source_and_read_exactly_as_confirmed(console):
    console.load()
    export = io.BytesIO()
    pl.read_csv(CRM.encode(), infer_schema=False).write_parquet(export)
    page, form = suggested(console, {"CRM (March).parquet": export.getvalue()})
    assert form["source-0"] == "crm"
    assert console.json(page)["sources"] == [{"name": "crm", "records": 3}, {"name": "hr", "records": 3}]
    assert "look like those of crm" in console.get(page).text
    console.task(page, **form | {"source-0": "march", "action": "suggest"})
    assert console.json(page)["files"][0]["source"] == "march"
    assert console.task(page, **form | {"use-0-4": ""})["outcome"]["summary"].startswith("6 records")
    assert "postcode" not in Hub(console.folder).resolve(crm=CRM)["mappings"][0]["fields"].values()

    # A steward learns nothing of a source that is not theirs.
    console.act_as("steward", domains=["hr"])
    page, form = suggested(console, {"guess.csv": CRM})
    draft = console.json(page)
    assert (form["source-0"], draft["warnings"], len(draft["sources"])) == ("guess", [], 1)
