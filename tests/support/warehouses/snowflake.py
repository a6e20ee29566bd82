"""A stand-in for Snowflake."""

import gzip
import json
import re
import uuid
from datetime import datetime
from typing import ClassVar

import pyarrow as pa

from tests.support.loopback import route
from tests.support.warehouses.base import SECRET, Refusal, Warehouse, arrow_table, rows_of


class Snowflake(Warehouse):
    dialect, database = "snowflake", "ANALYTICS"
    KINDS: ClassVar = {
        "table": "BASE TABLE",
        "dynamic": "BASE TABLE",
        "view": "VIEW",
        "materialized": "MATERIALIZED VIEW",
    }

    most_rows = 10_000
    """Snowflake refuses a longer list of its metadata."""

    def address(self):
        port = self.url.rpartition(":")[2]
        return f"snowflake://reader:${{SECRET}}@acme-prod/analytics?host=127.0.0.1&port={port}&protocol=http"

    def view(self, name, relations):
        if name == "schemata":
            return arrow_table(
                "schema_name", [(schema,) for schema in (*self.schemas(), "INFORMATION_SCHEMA")]
            )
        if name == "views":
            rows = [(r.schema, r.name, r.sql if r.is_owned else None) for r in relations if r.kind == "view"]
            return arrow_table("table_schema table_name view_definition", rows)
        if name == "tables":
            return arrow_table(
                "table_schema table_name table_type is_dynamic is_hybrid comment last_altered row_count",
                [
                    (
                        *(r.schema, r.name, self.KINDS[r.kind], "YES" if r.kind == "dynamic" else "NO", "NO"),
                        *(r.comments.get(None), r.changed_at, len(r.rows)),
                    )
                    for r in relations
                ],
            )
        assert name == "columns"
        return arrow_table(
            "table_schema table_name ordinal_position column_name is_nullable comment data_type "
            "character_maximum_length numeric_precision numeric_scale datetime_precision",
            [
                (r.schema, r.name, position, column, nullable, comment, *self._sizes(kind))
                for r in relations
                for position, column, kind, nullable, comment in r.described()
            ],
        )

    @staticmethod
    def _sizes(kind):
        name, *sizes = (int(word) if word.isdigit() else word for word in re.findall(r"\w+", kind))
        if name == "NUMBER":
            return name, None, *sizes, None
        if name == "VARCHAR":
            return "TEXT", *sizes, None, None, None
        return name, None, None, None, next(iter(sizes), None)

    def show(self, sql):
        """SQLGlot does not know every SHOW, so their grammar is here."""
        found = re.fullmatch(
            rf'show (.*?) in (?:database "{self.database}"|schema "{self.database}"\."(.*)")', sql
        )
        relations = self.visible(found[2])
        keys = [(r.schema, r.name, *key) for r in relations for key in r.keys()]  # noqa: SIM118
        if found[1] == "imported keys":
            names = "fk_schema_name fk_table_name fk_name key_sequence fk_column_name pk_table_name"
            return arrow_table(names, [(s, t, *rest) for s, t, kind, *rest in keys if kind == "FOREIGN KEY"])
        if found[1] in ("primary keys", "unique keys"):
            rows = [(s, t, *rest) for s, t, kind, *rest, _ in keys if f"{kind}s".lower() == found[1]]
            return arrow_table("schema_name table_name constraint_name key_sequence column_name", rows)
        kinds = {"views": ("view", "materialized"), "dynamic tables": ("dynamic",)}[found[1]]
        return arrow_table(
            "schema_name name text", [(r.schema, r.name, r.sql or "") for r in relations if r.kind in kinds]
        )

    @staticmethod
    def body(call):
        return json.loads(gzip.decompress(call.body) if call.headers.get("content-encoding") else call.body)

    @route("POST /session/v1/login-request")
    def login(self, call):
        given = self.body(call)["data"]
        if given.get("AUTHENTICATOR") != "SNOWFLAKE_JWT" and given["PASSWORD"] != SECRET:
            return {"success": False, "code": "390100", "message": f"Wrong password {given['PASSWORD']}."}
        parameters = [{"name": name, "value": value} for name, value in given["SESSION_PARAMETERS"].items()]
        session = {"token": "t", "masterToken": "m", "sessionId": 1, "parameters": parameters}
        return {"success": True, "data": session | {"sessionInfo": {}}}

    @route("POST /session")
    def logout(self, call):
        return {"success": True}

    @route("POST /queries/v1/query-request")
    def query(self, call):
        self.statements.append(sql := self.body(call)["sqlText"])
        try:
            table = self.show(sql) if sql.startswith("show ") else self.run(sql)
        except Refusal as refusal:
            return self.failure("002003", str(refusal))
        if len(table) > self.most_rows and sql.startswith("show "):
            return self.failure("090153", "The result set size exceeded the max number of rows.")
        if len(table) > self.most_rows and "information_schema" in sql:
            return self.failure("090030", "Information schema query returned too much data.")
        result = {
            "queryId": str(uuid.uuid4()),
            "statementTypeId": 4096,
            "queryResultFormat": "json",
            "rowtype": [
                {"name": column.name, "nullable": True, **self._type(column.type)} for column in table.schema
            ],
            "rowset": [list(map(self._cell, row)) for row in rows_of(table)],
            "total": len(table),
            "returned": len(table),
        }
        return {"success": True, "data": result}

    @staticmethod
    def failure(code, message):
        return {"success": False, "code": code, "message": message, "data": {"sqlState": "42000"}}

    @staticmethod
    def _type(kind):
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return {"type": "fixed", "precision": 38, "scale": getattr(kind, "scale", 0)}
        if pa.types.is_timestamp(kind):
            return {"type": "timestamp_ltz", "precision": 0, "scale": 6}
        return {"type": "binary" if pa.types.is_binary(kind) else "text", "length": 1000, "byteLength": 4000}

    @staticmethod
    def _cell(value):
        if isinstance(value, datetime):
            return f"{value.timestamp():.6f}"
        if isinstance(value, dict | list):
            return json.dumps(value)
        return None if value is None else value.hex() if isinstance(value, bytes) else str(value)
