import pytest
from sqlglot.dialects import DIALECT_MODULE_NAMES

from metadata_assets.errors import InputError
from metadata_assets.lineage.dbt import parse_project, trace_project
from metadata_assets.lineage.dbt.artifacts import ADAPTER_DIALECTS

RAW = "source.shop.crm.people"


def model(name, sql, *parents, materialized="view", config=None, **entry):
    return {
        "resource_type": "model",
        "name": name,
        "alias": name,
        "database": "db",
        "schema": "main",
        "compiled_code": sql,
        "depends_on": {"nodes": [parent if "." in parent else f"model.shop.{parent}" for parent in parents]},
        "config": {"materialized": materialized, **(config or {})},
        **entry,
    }


def manifest(*nodes, adapter="duckdb", version=12, **sections):
    source = {
        "resource_type": "source",
        "name": "people",
        "identifier": "PEOPLE_V2",
        "database": "db",
        "schema": "crm",
    }
    return {
        "metadata": {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/manifest/v{version}.json",
            "adapter_type": adapter,
        },
        "nodes": {
            node.get("unique_id", f"{node['resource_type']}.shop.{node['name']}"): node for node in nodes
        },
        "sources": {RAW: source},
        **sections,
    }


def catalog(**models):
    def entry(names):
        columns = [
            (name, {"name": name, "type": "int", "index": at}) for at, name in enumerate(names.split())
        ]
        return {"columns": dict(reversed(columns))}

    return {
        "nodes": {f"model.shop.{name}": entry(names) for name, names in models.items()},
        "sources": {RAW: entry("id email seen_at")},
    }


def trace(*nodes, stored=None):
    return trace_project(parse_project(manifest(*nodes), stored or catalog()))


def edges(lineage, table):
    return {
        (edge.source_table.split(".", 2)[-1], edge.source_column, edge.target_column)
        for edge in lineage.edges
        if edge.target_table.endswith(table)
    }


STAGE = model("stage", 'select id, email as mail from "db"."crm"."people_v2"', RAW)


def test_models_get_their_columns_from_their_sql_in_dependency_order():
    lineage = trace(model("mart", "select * from db.main.stage", "stage"), STAGE)

    assert lineage.gaps == []
    assert lineage.tables[RAW] == ["id", "email", "seen_at"]
    assert edges(lineage, "stage") == {("crm.people", "id", "id"), ("crm.people", "email", "mail")}
    assert edges(lineage, "mart") == {("stage", "id", "id"), ("stage", "mail", "mail")}


def test_the_sql_wins_over_a_stale_catalog_but_keeps_its_spelling():
    lineage = trace(
        STAGE, model("mart", "select id, email from db.main.stage", "stage"), stored=catalog(stage="ID EMAIL")
    )

    assert lineage.tables["model.shop.stage"] == ["ID", "mail"]
    assert lineage.unresolved == [("model.shop.mart", "email", "email", ("model.shop.stage",), False)]


@pytest.mark.parametrize("lists_its_ctes", [True, False])
def test_an_ephemeral_model_is_a_node(lists_its_ctes):
    cte = f" __dbt__cte__stage as (\n{STAGE['compiled_code']}\n)"
    extra = [{"id": "model.shop.stage", "sql": cte}] if lists_its_ctes else []
    mart = model("mart", f"with{cte} select mail from __dbt__cte__stage", "stage", extra_ctes=extra)

    lineage = trace({**STAGE, "config": {"materialized": "ephemeral"}}, mart)

    assert edges(lineage, "mart") == {("stage", "mail", "mail")}
    assert [r.source_table for r in lineage.references if r.target_table.endswith("mart")] == [
        "model.shop.stage"
    ]


def test_an_incremental_model_reads_itself_before_it_is_in_the_catalog():
    sql = (
        "select id, seen_at as seen from db.crm.people_v2 where seen_at > (select max(seen) from db.main.log)"
    )
    lineage = trace(model("log", sql, RAW, materialized="incremental"))

    assert lineage.gaps == []
    assert ("log", "seen", None) in edges(lineage, "log")


def test_a_snapshot_has_dbts_columns():
    config = {
        "unique_key": "id",
        "updated_at": "seen_at",
        "snapshot_meta_column_names": {"dbt_valid_to": "until"},
    }
    snapshot = model(
        "history", "select * from db.crm.people_v2", RAW, resource_type="snapshot", config=config
    )
    current = model(
        "current", "select dbt_valid_from from db.main.history where until is null", "snapshot.shop.history"
    )

    lineage = trace(snapshot, current)

    assert lineage.gaps == []
    assert lineage.tables["snapshot.shop.history"][3:] == [
        "dbt_scd_id",
        "dbt_updated_at",
        "dbt_valid_from",
        "until",
    ]
    assert ("crm.people", "seen_at", "dbt_valid_from") in edges(lineage, "history")


def test_versions_of_a_model_are_told_apart():
    versions = [
        model(
            "dim",
            f"select {column} as k from db.crm.people_v2",
            RAW,
            alias=f"dim_v{n}",
            unique_id=f"model.shop.dim.v{n}",
            version=n,
        )
        for n, column in ((1, "id"), (2, "email"))
    ]

    lineage = trace(*versions, model("mart", "select k from db.main.dim_v2", "model.shop.dim.v2"))

    assert edges(lineage, "mart") == {("dim.v2", "k", "k")}


def test_a_table_that_is_both_a_seed_and_a_source_is_the_one_depended_on():
    seed = model("people", None, resource_type="seed", schema="crm", alias="people_v2")

    assert {edge.source_table for edge in trace(seed, STAGE).edges} == {RAW}


def test_a_table_outside_the_project_keeps_its_name():
    lineage = trace(model("mart", "select n from other.s.numbers"))

    assert lineage.table_edges == [("other.s.numbers", "model.shop.mart")]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"language": "python", "compiled_code": "def model(dbt, session): ..."}, "Python model"),
        ({"compiled_code": None}, "run `dbt compile`"),
        ({"compiled_code": "select ("}, "cannot parse line 1"),
    ],
)
def test_a_model_that_cannot_be_traced_keeps_its_table_edges_and_its_readers(entry, reason):
    middle = {**model("middle", "", "stage"), **entry}
    lineage = trace(
        STAGE, middle, model("mart", "select * from db.main.middle", "middle"), stored=catalog(middle="score")
    )

    [gap] = lineage.gaps
    assert (gap.table, reason in gap.reason) == ("model.shop.middle", True)
    assert ("model.shop.stage", "model.shop.middle") in lineage.table_edges
    assert edges(lineage, "mart") == {("middle", "score", "score")}


def test_an_uncompiled_manifest_parses_but_names_the_command_when_traced():
    project = parse_project(manifest(model("stage", None, RAW)), None)

    with pytest.raises(InputError, match="dbt compile"):
        trace_project(project)


def test_known_columns_stand_in_for_the_catalog_but_documented_ones_do_not():
    document = manifest(model("stage", "select * from db.crm.people_v2", RAW))
    document["sources"][RAW]["columns"] = {"id": {"name": "id"}}
    project = parse_project(document, None)

    assert [gap.table for gap in trace_project(project).gaps] == ["model.shop.stage"]
    assert trace_project(project, known_columns={RAW: ["id", "fax"]}).tables["model.shop.stage"] == [
        "id",
        "fax",
    ]


def test_a_models_own_columns_expand_a_star_over_an_unknown_source():
    project = parse_project(manifest(model("stage", "select * from db.crm.people_v2", RAW)), None)

    lineage = trace_project(project, known_columns={"model.shop.stage": ["fax"]})

    assert (lineage.gaps, edges(lineage, "stage")) == ([], {("crm.people", "fax", "fax")})


def test_descriptions_owners_tests_contracts_and_exposures():
    columns = {
        "mail": {
            "description": "Work address",
            "config": {"tags": ["pii"]},
            "constraints": [{"type": "not_null"}],
        }
    }
    stage = {
        **STAGE,
        "group": "growth",
        "tags": ["daily"],
        "columns": columns,
        "contract": {"enforced": True},
    }
    mart = model("mart", "select 1", config={"meta": {"owner": "ana@example.com"}})
    test = model(
        "link",
        None,
        "mart",
        "stage",
        resource_type="test",
        column_name="id",
        config={"severity": "WARN"},
        test_metadata={"name": "relationships", "kwargs": {"model": "{{ ref('stage') }}"}},
    )
    exposure = {"name": "kpis", "type": "dashboard", "owner": {"name": "Bo"}, "depends_on": {"nodes": [RAW]}}
    groups = {
        "group.shop.growth": {"name": "growth", "owner": {"name": "Growth", "email": "growth@example.com"}}
    }

    project = parse_project(
        manifest(stage, mart, test, groups=groups, exposures={"exposure.shop.kpis": exposure}),
        catalog(stage="ID MAIL"),
    )

    node = project.nodes["model.shop.stage"]
    assert project.name == "shop"
    assert (node.owner, node.group, node.tags, node.contract_enforced) == (
        "growth@example.com",
        "growth",
        ("daily",),
        True,
    )
    assert [(c.name, c.type, c.description, c.tags, c.constraints) for c in node.columns] == [
        ("ID", "int", "", (), ()),
        ("MAIL", "int", "Work address", ("pii",), ("not_null",)),
    ]
    assert [(test.name, test.column, test.severity) for test in node.tests] == [
        ("relationships", "id", "warn")
    ]
    assert (project.nodes["model.shop.mart"].owner, project.nodes["model.shop.mart"].tests) == (
        "ana@example.com",
        (),
    )
    assert [(e.name, e.owner, e.depends_on) for e in project.exposures] == [("kpis", "Bo", (RAW,))]


@pytest.mark.parametrize(
    ("adapter", "dialect"),
    [
        ("sqlserver", "tsql"),
        ("glue", "spark"),
        ("athena", "athena"),
        ("greenplum", "postgres"),
        ("novel", None),
    ],
)
def test_adapters_map_to_dialects(adapter, dialect):
    assert parse_project(manifest(adapter=adapter), None).dialect == dialect


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "not a dbt manifest"),
        (manifest(version=6), "version 6"),
        ({"nodes": {"model.shop.a": {"resource_type": "model"}}}, "in model.shop.a, 'name' is missing"),
        ({"nodes": {"model.shop.a": 3}}, "in model.shop.a, a value has the wrong type"),
        ({"metadata": {"dbt_schema_version": "x/dbt/catalog/v1.json"}, "nodes": {}}, "holds a dbt catalog"),
    ],
)
def test_a_bad_manifest_says_where_and_what(document, message):
    with pytest.raises(InputError, match=message):
        parse_project(document, None)


def test_every_adapters_dialect_exists():
    assert set(ADAPTER_DIALECTS.values()) <= set(DIALECT_MODULE_NAMES)


def test_a_parent_deferred_to_production_is_still_that_parent():
    stage = {**STAGE, "relation_name": "db.main.stage"}
    deferred = model("deferred", "select * from prod.marts.stage", "stage")
    both = model("both", "select old.id from db.main.stage, archive.stage as old", "stage")

    lineage = trace(stage, deferred, both)

    assert edges(lineage, "deferred") == {("stage", "id", "id"), ("stage", "mail", "mail")}
    assert [edge.source_table for edge in lineage.edges if edge.target_table.endswith("both")] == [
        "archive.stage"
    ]


def test_deferred_parents_of_one_name_are_a_gap():
    twins = [
        model(name, "select 1 as id", alias="stage", schema=name, relation_name=f"db.{name}.stage")
        for name in ("one", "two")
    ]

    [gap] = trace(*twins, model("mart", "select id from prod.x.stage", "one", "two")).gaps

    assert "could be any of model.shop.one, model.shop.two" in gap.reason


def test_a_contracts_constraints_on_the_model_reach_its_columns():
    constraints = [
        {"type": "primary_key", "columns": ["id", "day"]},
        {"type": "unique", "columns": ["MAIL"]},
        {"type": "unique", "columns": ["id", "mail"]},
        {"type": "check", "expression": "id > 0"},
    ]
    columns = {name: {"name": name} for name in ("id", "day", "mail")}

    project = parse_project(manifest({**STAGE, "constraints": constraints, "columns": columns}))

    assert [column.constraints for column in project.nodes["model.shop.stage"].columns] == [
        ("not_null",),
        ("not_null",),
        ("unique",),
    ]
