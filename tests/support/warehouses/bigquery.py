"""A stand-in for BigQuery."""

import json
import re
from datetime import datetime
from typing import ClassVar
from urllib.parse import parse_qs

from tests.support.loopback import Answer, route
from tests.support.warehouses.base import PAGE_ROWS, SECRET, Refusal, Warehouse, arrow_table, as_text, rows_of


class BigQuery(Warehouse):
    dialect, database = "bigquery", "acme-prod"
    KINDS: ClassVar = {"table": "BASE TABLE", "view": "VIEW", "materialized": "MATERIALIZED VIEW"}

    def address(self):
        return f"bigquery://token:${{SECRET}}@acme-prod?api_endpoint={self.url}"

    @staticmethod
    def location(schema):
        return "EU" if schema.startswith("eu_") else "US"

    def view(self, name, relations):
        assert name.isupper(), "BigQuery knows its views only in capitals."
        columns = [(r.schema, r.name, *column) for r in relations for column in r.described()]
        if name == "TABLES":
            rows = [(r.schema, r.name, self.KINDS[r.kind], r.sql) for r in relations]
            return arrow_table("table_schema table_name table_type ddl", rows)
        if name == "VIEWS":
            return arrow_table(
                "table_name view_definition", [(r.name, r.sql) for r in relations if r.kind == "view"]
            )
        if name == "TABLE_OPTIONS":
            rows = [
                (r.name, "description", json.dumps(r.comments[None])) for r in relations if None in r.comments
            ]
            return arrow_table(
                "table_name option_name option_value", rows + [(r.name, "labels", "[]") for r in relations]
            )
        if name == "COLUMNS":
            pseudo = [
                (r.schema, r.name, None, "_PARTITIONTIME", "TIMESTAMP", "YES", "YES") for r in relations
            ]
            return arrow_table(
                "table_schema table_name ordinal_position column_name data_type is_nullable is_hidden",
                [(*column[:-1], "NO") for column in columns] + pseudo,
            )
        if name == "COLUMN_FIELD_PATHS":
            rows = [(t, c, c, comment) for _, t, _, c, _, _, comment in columns]
            rows += [(t, c, f"{c}.part", "A part") for _, t, _, c, kind, *_ in columns if "STRUCT" in kind]
            return arrow_table("table_name column_name field_path description", rows)
        return self.key_view(name.lower(), relations)

    def answer(self, call):
        if call.path != "/token" and call.headers["authorization"] != f"Bearer {SECRET}":
            return self.failure(403, f"Access Denied for {call.headers['authorization']}")
        try:
            return super().answer(call)
        except Refusal as refusal:
            return self.failure(404, str(refusal))

    @staticmethod
    def failure(status, message):
        return Answer({"error": {"code": status, "message": message}}, status)

    @route("POST /token")
    def token(self, call):
        assert parse_qs(call.body.decode())["assertion"]
        return {"access_token": SECRET, "expires_in": 3600}

    @route("GET /bigquery/v2/projects/acme-prod/datasets")
    def datasets(self, call):
        return {
            "datasets": [
                {
                    "datasetReference": {"projectId": self.database, "datasetId": s},
                    "location": self.location(s),
                }
                for s in self.schemas()
            ]
        }

    @route(r"GET /bigquery/v2/projects/acme-prod/datasets/(\w+)/tables")
    def tables(self, call, schema):
        assert not self.visible(schema)
        return self.failure(403, "Access Denied") if schema in self.hidden else self.failure(404, "Not found")

    @route(r"GET /bigquery/v2/projects/acme-prod/datasets/(\w+)/tables/([^/]+)")
    def table(self, call, schema, name):
        relation = self.find(schema, name)
        return {
            "tableReference": {"projectId": self.database, "datasetId": schema, "tableId": name},
            "schema": {"fields": [self._field(column, kind) for _, column, kind, *_ in relation.described()]},
            "numRows": str(len(relation.rows)),
            "lastModifiedTime": str(int(relation.changed_at.timestamp() * 1000)),
        }

    @route(r"GET /bigquery/v2/projects/acme-prod/datasets/(\w+)/tables/([^/]+)/data")
    def data(self, call, schema, name):
        return self._page(self.find(schema, name).rows[: int(call.query.get("maxResults", 10**6))], call)

    @route(r"POST /bigquery/v2/projects/[\w-]+/queries")
    def query(self, call):
        self.statements.append(sql := call.json["query"])
        assert call.json["useLegacySql"] is False
        assert len(set(map(self.location, re.findall(r"`(\w+)`\.INFORMATION_SCHEMA", sql)))) <= 1
        table = self.run(sql)
        kinds = {"int64": "INT64", "decimal128": "NUMERIC", "binary": "BYTES", "timestamp": "TIMESTAMP"}
        fields = [
            self._field(c.name, kinds.get(re.match(r"\w+", str(c.type))[0], "STRING")) for c in table.schema
        ]
        self._answer = rows_of(table)
        job = {"projectId": self.database, "jobId": "job", "location": "US"}
        self._job = {"jobComplete": True, "jobReference": job, "schema": {"fields": fields}}
        return self.more(call)

    @route("GET /bigquery/v2/projects/acme-prod/jobs/job")
    def job(self, call):
        return {
            "jobReference": self._job["jobReference"],
            "configuration": {"query": {}},
            "status": {"state": "DONE"},
        }

    @route("GET /bigquery/v2/projects/acme-prod/queries/job")
    def more(self, call):
        return self._job | self._page(self._answer, call)

    def _page(self, rows, call):
        start = int(call.query.get("pageToken", 0))
        page = [{"f": list(map(self._cell, row))} for row in rows[start : start + PAGE_ROWS]]
        more = {"pageToken": str(start + PAGE_ROWS)} if len(rows) > start + PAGE_ROWS else {}
        return {"rows": page, "totalRows": str(len(rows))} | more

    def _field(self, name, kind):
        if kind.startswith("ARRAY<"):
            return self._field(name, kind[6:-1]) | {"mode": "REPEATED"}
        if kind.startswith("STRUCT<"):
            return {
                "name": name,
                "type": "RECORD",
                "fields": [self._field(*f.split()) for f in kind[7:-1].split(",")],
            }
        return {"name": name, "type": kind.partition("(")[0]}

    def _cell(self, value):
        if isinstance(value, list):
            return {"v": list(map(self._cell, value))}
        if isinstance(value, dict):
            return {"v": {"f": list(map(self._cell, value.values()))}}
        if isinstance(value, datetime):
            return {"v": str(int(value.timestamp() * 10**6))}
        return {"v": as_text(value)}
