import json

import pytest
import yaml

from metadata_assets.config.document import dotted
from metadata_assets.contracts.files import read_file, read_files
from metadata_assets.contracts.model import Property, version_order
from metadata_assets.contracts.types import keeps_type
from metadata_assets.errors import InputError
from tests.support.contracts import contract_file, contract_text


def column(entry):
    return f"properties: [{{name: a, {entry}}}]"


def sla(entry):
    return f"slaProperties: [{{{entry}}}]"


@pytest.mark.parametrize(
    ("entry", "terms"),
    [
        ("required: true", ["no null values"]),
        ("required: false, unique: false", []),
        ("primaryKey: true, unique: true", ["no null values", "no duplicates"]),
        ("quality: [{metric: nullValues, mustBeLessThan: 1}]", ["no null values"]),
        (
            "quality: [{metric: nullValues, mustBeLessThan: 1, unit: percent}]",
            ["null values: under 1 percent"],
        ),
        ("quality: [{rule: duplicateCount, mustBeBetween: [0, 5]}]", ["duplicates: at most 5"]),
        (
            "quality: [{rule: validValues, validValues: [NO, 007]}]",
            ['no values that are not listed ("NO", "007")'],
        ),
        ("enum: [{value: x}]", ['no values that are not listed ("x")']),
        ("quality: [{metric: missingValues, mustBe: 0}]", ['no missing values (null, "")']),
        ("logicalTypeOptions: {minimum: 0, exclusiveMinimum: true}", ["no values out of range (over 0)"]),
        ("logicalTypeOptions: {exclusiveMaximum: 1e3}", ["no values out of range (under 1,000)"]),
        ("quality: [{metric: rowCount, mustNotBe: 0}]", ["rows: at least 1"]),
        (
            "quality: [{type: sql, query: select 1;, mustBeGreaterThan: 0, mustBeLessThan: 9}]",
            ["the result of a query (select 1): over 0 and under 9"],
        ),
    ],
)
def test_what_a_property_promises(folder, entry, terms):
    contract = contract_file(folder, column(entry)).contract
    assert [term.describe() for term in contract.objects[0].terms] == terms
    assert contract.unenforced == ()


@pytest.mark.parametrize(
    ("entry", "hours"),
    [("value: 4, unit: d", 96), ("value: 90, unit: min", 1.5), ("value: 6h", 6), ("value: P1DT12H", 36)],
)
def test_latency_in_any_unit(folder, entry, hours):
    rest = sla(f"property: latency, element: orders.a, {entry}")
    [term] = contract_file(folder, column("physicalName: col"), rest=rest).contract.objects[0].terms
    assert (term.aspect, term.columns, term.limit.high) == ("freshness", ("col",), hours)


def test_a_property_without_an_id_is_not_called_none(folder):
    rest = sla("property: latency, element: orders.none, value: 4, unit: d")
    contract = contract_file(folder, "properties: [{name: a}, {name: none}]", rest=rest).contract
    [term] = contract.objects[0].terms
    assert term.columns == ("none",)


@pytest.mark.parametrize(
    ("entry", "place", "reason"),
    [
        ("quality: [{type: text, description: Looks right}]", "quality[0]", "prose"),
        ("quality: [{type: custom, engine: soda, implementation: x}]", "quality[0]", "soda"),
        ("quality: [{metric: nulValues, mustBe: 0}]", "quality[0]", 'Did you mean "nullValues"'),
        ("quality: [{metric: nullValues}]", "quality[0]", "operator"),
        ("quality: [{metric: nullValues, mustBe: few}]", "quality[0]", "not a number"),
        ("quality: [{metric: nullValues, mustBeGreaterThan: 3}]", "quality[0]", "upper limit"),
        ("quality: [{metric: nullValues, mustBeLessThan: 0}]", "quality[0]", "no table could"),
        ("quality: [{metric: nullValues, mustBe: 0, arguments: {where: x}}]", "quality[0]", '"where"'),
        (
            "quality: [{metric: invalidValues, mustBe: 0, arguments: {validValues: [null]}}]",
            "quality[0]",
            "values",
        ),
        ("requird: true", "requird", 'Did you mean "required"'),
        ("logicalType: strng", "logicalType", 'Did you mean "string"'),
        ("physicalType: Flag", "physicalType", "compare"),
        ("logicalTypeOptions: {pattern: '(?=a)b'}", "logicalTypeOptions.pattern", "look-ahead"),
        ("logicalTypeOptions: {minimum: 01/02/2024}", "logicalTypeOptions.minimum", "not a number"),
        ("logicalTypeOptions: {multipleOf: 5}", "logicalTypeOptions.multipleOf", "no check"),
        ("properties: [{name: b, required: true}]", "properties[0]", "nothing inside"),
        (
            "relationships: [{to: 'other.yaml#/schema/x/properties/y'}]",
            "relationships[0]",
            "another contract",
        ),
    ],
)
def test_what_cannot_be_enforced_is_listed_with_its_place(folder, entry, place, reason):
    contract = contract_file(folder, column(entry)).contract
    [listed] = contract.unenforced
    assert (dotted(listed.place), listed.subject) == (f"schema[0].properties[0].{place}", "orders.a")
    assert reason in listed.reason
    assert contract.objects[0].terms == ()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("property: retention, value: 3, unit: y", "only latency"),
        ("property: latency, value: 3, unit: m", "not a length of time"),
        ("property: latency, value: 3, unit: d, element: order.a", 'Did you mean "orders"'),
    ],
)
def test_service_levels_that_are_not_measured(folder, entry, reason):
    [listed] = contract_file(folder, column("id: a"), rest=sla(entry)).contract.unenforced
    assert (listed.place, reason in listed.reason) == (("slaProperties", 0), True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("required: true", "quality: [{rule: nullValues, mustBeBetween: [3]}]", "needs 2 items, and has 1"),
        ("apiVersion: v3.1.0", "apiVersion: v2.2.2", r'c.yaml:1: "v2.2.2" is not v3'),
        ("version: 1.0.0\n", "", "version: is missing"),
        ("kind: DataContract", "kind: DataProduct", "c.yaml:2: kind: should be DataContract"),
        ("schema:", "shema:", "c.yaml:6: shema: unknown setting"),
        ("name: a", "id: a", r'c.yaml:8: schema\[0\].properties\[0\]: "name" is missing'),
        ("}]", "}, {name: a}]", '"a" is given twice'),
        ("true", "maybe", r"c.yaml:8: schema\[0\].properties\[0\].required: should be a valid boolean"),
        (
            "apiVersion: v3.1.0\nkind: DataContract\nid: orders\nversion: 1.0.0\nstatus: active",
            "",
            "not a contract",
        ),
    ],
)
def test_a_mistake_names_its_line(folder, old, new, message):
    path = folder.write("c.yaml", contract_text(column("required: true")).replace(old, new))
    with pytest.raises(InputError, match=message):
        read_file(path)


def test_json_is_the_same_contract_as_yaml(folder):
    text = contract_text(column("required: true, description: 🚚"))
    folder.write("in/a.yaml", text)
    folder.write("in/deeper/b.json", json.dumps(yaml.safe_load(text)))
    assert len(read_files([folder.path / "in"])) == 1
    folder.write("in/c.yml", text.replace("true", "false"))
    with pytest.raises(InputError, match=r"is also version 1\.0\.0"):
        read_files([folder.path / "in"])


@pytest.mark.parametrize(
    ("logical", "physical", "actual", "is_kept"),
    [
        ("integer", None, "BIGINT", True),
        ("integer", None, "NUMBER(38,0)", True),
        ("integer", "int", "DECIMAL(20,2)", False),
        ("integer", "int", "DOUBLE", False),
        ("integer", "bigint", "INTEGER", False),
        ("number", "serial", "INTEGER", True),
        ("number", "numeric", "NUMERIC(8, 2)", True),
        ("number", "numeric(10,2)", "NUMERIC(8, 2)", False),
        ("number", None, "VARCHAR", False),
        ("string", "varchar[50]", "VARCHAR(50)", True),
        ("string", "varchar(18)", "VARCHAR", True),
        ("string", "varchar(18)", "VARCHAR(10)", False),
        ("date", "timestamp", "TIMESTAMP", True),
        ("timestamp", None, "DATE", False),
        ("array", "list", "INTEGER[]", True),
        ("object", "Name", "VARCHAR", None),
        ("string", None, "geometry", None),
        ("string", None, None, None),
    ],
)
def test_types(logical, physical, actual, is_kept):
    assert keeps_type(Property((), "a", "a", None, logical, physical), actual) is is_kept


def test_versions_are_ordered_by_number():
    ordered = ["0.9", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "v1.2", "1.10.0", "2", "2030-01-31", "2030-02-01"]
    assert sorted([*ordered[4:], *ordered[3::-1]], key=version_order) == ordered


def test_every_official_example_imports_and_loses_no_term(folder, reference_data):
    paths = sorted((reference_data / "protocols" / "odcs").glob("*.odcs.yaml"))
    assert len(folder.json("contract", "import", str(paths[0].parent))["contracts"]) == len(paths) >= 3
    for contract, document in map(read_file, paths):
        terms = [term for each in contract.objects for term in each.terms]
        told = {each.place for each in (*terms, *contract.unenforced)}
        lists = ("quality", "relationships", "slaProperties")
        assert {place for place in document.lines if len(place) > 1 and place[-2] in lists} <= told
