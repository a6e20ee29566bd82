"""A stand-in for Databricks."""

import base64
import re
from typing import ClassVar

from sqlglot import exp

from tests.support.loopback import Answer, route
from tests.support.warehouses.base import PAGE_ROWS, SECRET, Refusal, Warehouse, arrow_table, as_text, rows_of


class Databricks(Warehouse):
    dialect, database = "databricks", "main"
    KINDS: ClassVar = {"table": "MANAGED", "view": "VIEW", "materialized": "MATERIALIZED_VIEW"}

    def address(self):
        options = "http_path=/sql/1.0/warehouses/abc123&catalog=Main&protocol=http"
        return f"databricks://token:${{SECRET}}@{self.url.removeprefix('http://')}?{options}"

    def view(self, name, relations):
        if name == "schemata":
            return arrow_table(
                "schema_name", [(schema,) for schema in (*self.schemas(), "information_schema")]
            )
        if name == "tables":
            rows = [(r.schema, r.name, self.KINDS[r.kind], r.comments.get(None)) for r in relations]
            return arrow_table("table_schema table_name table_type comment", rows)
        if name == "views":
            rows = [(r.schema, r.name, r.sql if r.is_owned else None) for r in relations if r.kind != "table"]
            return arrow_table("table_schema table_name view_definition", rows)
        if name == "columns":
            return arrow_table(
                "table_schema table_name ordinal_position column_name full_data_type is_nullable comment",
                [(r.schema, r.name, n - 1, *rest) for r in relations for n, *rest in r.described()],
            )
        return self.key_view(name, relations)

    def answer(self, call):
        if call.path.startswith("/api/") and call.headers["authorization"] != f"Bearer {SECRET}":
            return Answer({"error_code": "PERMISSION_DENIED", "message": call.headers["authorization"]}, 403)
        return super().answer(call)

    @route("GET /.well-known/databricks-config")
    def about(self, call):
        return {"oidc_endpoint": f"{self.url}/oidc"}

    @route("GET /oidc/.well-known/oauth-authorization-server")
    def endpoints(self, call):
        return {
            "authorization_endpoint": f"{self.url}/oidc/v1/authorize",
            "token_endpoint": f"{self.url}/oidc/v1/token",
        }

    @route("POST /oidc/v1/token")
    def token(self, call):
        assert base64.b64decode(call.headers["authorization"].split()[1]).decode() == f"robot:{SECRET}"
        return {"access_token": SECRET, "token_type": "Bearer", "expires_in": 3600}

    @route("POST /api/2.0/sql/statements")
    def execute(self, call):
        assert (call.json["warehouse_id"], call.json["format"]) == ("abc123", "JSON_ARRAY")
        self.statements.append(sql := call.json["statement"])
        self._is_inline = call.json["disposition"] == "INLINE"
        try:
            if found := re.fullmatch("describe history (.*) limit 1", sql):
                table = exp.to_table(found[1], dialect=self.dialect)
                relation = self.find(table.db, table.name)
                self._answer = [(len(relation.rows), relation.changed_at, "WRITE")]
            else:
                self._answer = rows_of(self.run(sql))
        except Refusal as refusal:
            return {"statement_id": "s", "status": {"state": "FAILED", "error": {"message": str(refusal)}}}
        return self.status(call)

    @route("GET /api/2.0/sql/statements/s")
    def status(self, call):
        manifest = {"total_row_count": len(self._answer), "truncated": False}
        return {
            "statement_id": "s",
            "status": {"state": "SUCCEEDED"},
            "manifest": manifest,
            "result": self.chunk(call, 0),
        }

    @route("POST /api/2.0/sql/statements/s/cancel")
    def cancel(self, call):
        return {}

    @route(r"GET /api/2.0/sql/statements/s/result/chunks/(\d+)")
    def chunk(self, call, index):
        following = int(index) + 1
        more = {"next_chunk_index": following} if len(self._answer) > following * PAGE_ROWS else {}
        if self._is_inline:
            return {"data_array": self._slice(index)} | more
        return {"external_links": [{"external_link": f"{self.url}/storage/{index}?signature=hunter2"} | more]}

    @route(r"GET /storage/(\d+)")
    def download(self, call, index):
        assert "authorization" not in call.headers
        return self._slice(index)

    def _slice(self, index):
        return [list(map(as_text, row)) for row in self._answer[int(index) * PAGE_ROWS :][:PAGE_ROWS]]
