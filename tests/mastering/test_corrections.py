"""A mapping corrects inference, and an export under a new name is noticed."""

import polars as pl
import pytest

from metadata_assets.config.model import Columns
from metadata_assets.errors import InputError
from metadata_assets.mastering.inference import infer_fields, infer_id

CRM = "id,name,email\n1,Ada Quill,ada@x.example\n2,Bo Ink,bo@x.example\n3,Cy Otter,\n"
SHOP = "id,wer,tel,zip\n7,Di Marble,555 0100,01234\n"
WHO = {"fields": {"wer": "name"}}
CORRECTED = WHO | {"infer": True}


def meanings(outcome):
    return [each["fields"] for each in outcome["mappings"]]


def test_the_cure_that_the_warning_names_keeps_what_was_inferred(hub):
    (warning,) = hub.resolve(crm=CRM, shop=SHOP)["warnings"]
    assert 'as in {"infer": true, "fields": {"COLUMN": "name"}}' in warning and "Not used: wer." in warning
    outcome = hub.resolve("crm.csv", "shop.csv", mapping=CORRECTED)
    expected = [{"name": "name", "email": "email"}, {"wer": "name", "tel": "phone", "zip": "postcode"}]
    assert (meanings(outcome), outcome["rejected"], outcome["warnings"]) == (expected, 0, [])
    assert meanings(hub.resolve("crm.csv", "shop.csv")) == expected


@pytest.mark.parametrize(
    ("mapping", "read"),
    [
        (WHO | {"infer": False}, ["wer"]),
        (WHO, ["wer"]),
        (CORRECTED | {"ignore": ["ZIP"]}, ["wer", "tel"]),
        ({"infer": True, "fields": {"wer": "name", "tel": "text"}}, ["wer", "tel", "zip"]),
        ({"infer": True, "fields": {"wer": "name", "zip": "phone"}}, ["wer", "zip"]),
    ],
)
def test_the_mapping_has_the_last_word_and_it_lasts(hub, mapping, read):
    assert list(meanings(hub.resolve(shop=SHOP, mapping=mapping))[0]) == read
    assert list(meanings(hub.resolve("shop.csv"))[0]) == read


def test_a_file_that_has_none_of_the_fields_is_inferred(hub):
    found = meanings(hub.resolve(crm=CRM, shop=SHOP, mapping=WHO))
    assert found == [{"name": "name", "email": "email"}, {"wer": "name"}]


def test_columns_inferred_beside_a_mapping_can_be_dropped(hub):
    assert hub.resolve(shop=SHOP, mapping=CORRECTED)["warnings"] == []
    assert list(meanings(hub.resolve("shop.csv", mapping={"ignore": ["tel"]}))[0]) == ["wer", "zip"]
    with pytest.raises(InputError, match=r'no file has a column "zipp"\. Did you mean "zip"'):
        hub.resolve("shop.csv", mapping={"ignore": ["zipp"]})


def test_a_field_that_is_taken_out_of_the_mapping_is_no_longer_read(hub):
    hub.resolve(shop=SHOP, mapping={"fields": {"wer": "name", "tel": "phone"}})
    assert meanings(hub.resolve("shop.csv", mapping=WHO)) == [{"wer": "name"}]
    assert "phone" not in hub.golden("shop:7")


def test_a_column_called_id_is_the_id_with_a_number_sign_too():
    assert infer_id(pl.DataFrame({"Account No": ["1", "2"], "ID#": ["7", "7"]}), Columns()) == "ID#"


def test_a_source_that_was_read_exactly_stays_so_until_inference_is_asked_for(hub):
    hub.resolve(shop=SHOP, mapping=WHO | {"infer": False})
    assert meanings(hub.resolve("shop.csv", mapping=WHO)) == [{"wer": "name"}]
    assert len(meanings(hub.resolve("shop.csv", mapping=WHO | {"infer": True}))[0]) == 3
    with pytest.raises(InputError, match="none of its columns"):
        hub.resolve("shop.csv", crm=CRM, mapping=WHO | {"infer": False})


@pytest.mark.parametrize(
    "expected",
    [
        {"cust_first_nm": "given_name", "cust_last_nm": "family_name", "CUST_BRTH_DT": "birth_date"},
        {"MbrFrstNm": "given_name", "pat_lst_name": "family_name", "home_ph_nbr": "phone"},
        {"c_name": "name", "c_city": "city", "c_pstl_cd": "postcode", "c_acctbal": None},
        {"Patient Name": "name", "dr_name": None, "dr_city": None, "dr_dob": None},
        {"mgr_phone": None, "emerg_ph": None, "user_nm": None, "last_upd_dt": None, "prod_nm": None},
    ],
)
def test_abbreviations_and_prefixes_are_understood(expected):
    found = infer_fields(pl.DataFrame([dict.fromkeys(expected, "x")]), "person")
    assert {column: found.get(column) for column in expected} == expected


@pytest.mark.parametrize(
    ("column", "is_id"),
    [("Emp #", True), ("Acct#", True), ("cust_nbr", True), ("#", False), ("Row #", False), ("Apt #", False)],
)
def test_a_number_sign_makes_an_id_but_not_of_a_row_number(column, is_id):
    assert (infer_id(pl.DataFrame({column: ["1", "2"]}), Columns()) == column) == is_id


@pytest.mark.parametrize(
    "export", [CRM, "".join(line[line.index(",") + 1 :] for line in CRM.splitlines(True))]
)
def test_an_export_under_a_new_name_is_noticed_and_the_cure_works(hub, export):
    hub.resolve(crm=export)
    first = hub.ids
    (warning,) = hub.resolve(march=export)["warnings"]
    assert "look like those of crm: 3 of 3" in warning and "crm=" in warning and "march=FILE" in warning
    hub.folder.write("none.csv", export.splitlines()[0] + "\n")
    assert hub.resolve("crm=march.csv", "march=none.csv", "--confirm-shrink")["warnings"] == []
    assert hub.ids == first


def test_other_people_or_another_system_are_no_lookalikes(hub):
    hub.resolve(crm=CRM)
    west = "id,name,email\n1,Di Marble,\n2,Ed Kettle,\n3,Cy Otter,\n"
    assert "look like" not in str(hub.resolve(west=west, pay="id,name,tel\n1,Ada Quill,\n2,Bo Ink,\n"))
