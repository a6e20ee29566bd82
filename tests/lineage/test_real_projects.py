"""Four public dbt projects, with the warehouse's own catalog as the judge."""

import gzip
import json

import pytest

from metadata_assets.lineage.dbt import parse_project, trace_project


@pytest.mark.parametrize("name", ["tuva", "fivetran_quickbooks", "shopify_bigquery", "finance_ephemeral"])
def test_columns_inferred_from_sql_equal_the_warehouses(reference_data, name):
    manifest, catalog = (
        json.loads(gzip.decompress((reference_data / "dbt" / name / f"{file}.json.gz").read_bytes()))
        for file in ("manifest", "catalog")
    )
    stored = {
        unique_id: [column.name.lower() for column in node.columns]
        for unique_id, node in parse_project(manifest, catalog).nodes.items()
        if node.resource_type == "model" and node.materialized != "ephemeral"
    }
    catalog["nodes"] = {key: entry for key, entry in catalog["nodes"].items() if key not in stored}

    lineage = trace_project(parse_project(manifest, catalog))

    assert lineage.gaps == []
    assert lineage.unresolved == []
    assert {key: [column.lower() for column in lineage.tables[key]] for key in stored} == stored
    assert all(
        edge.source_column in lineage.tables[edge.source_table]
        for edge in lineage.edges
        if edge.source_table in lineage.tables
    )
