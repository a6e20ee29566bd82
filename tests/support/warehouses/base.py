"""What the stand-ins share: relations, and running a query over them."""

import base64
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from tests.support.loopback import StandIn

SECRET = "s3cret+&@/value"
PAGE_ROWS = 200
_INTEGERS = ("_position", "_length", "_precision", "_scale", "_count", "key_sequence")


@dataclass
class Relation:
    schema: str
    name: str
    columns: dict
    """Types by name. One that ends in ! may not be null."""
    kind: str = "table"
    sql: str | None = None
    is_owned: bool = True
    comments: dict = field(default_factory=dict)
    """By column, and under None the table's."""
    primary: tuple = ()
    foreign: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    changed_at: datetime = datetime(2026, 3, 1, 12, tzinfo=UTC)

    def keys(self):
        """A row for each column: the key's type and name, position, column, and the table referred to."""
        yield from (
            ("PRIMARY KEY", f"{self.name}_pk", n, c, self.name) for n, c in enumerate(self.primary, 1)
        )
        yield from (("FOREIGN KEY", f"{self.name}_{c}_fk", 1, c, to) for c, to in self.foreign.items())

    def described(self):
        for position, (name, kind) in enumerate(self.columns.items(), 1):
            yield position, name, kind.rstrip("!"), "NO" if "!" in kind else "YES", self.comments.get(name)


class Refusal(Exception):
    pass


def arrow_table(names, rows):
    def kind(name):
        is_time = name == "last_altered"
        return (
            pa.timestamp("us", "UTC") if is_time else pa.int64() if name.endswith(_INTEGERS) else pa.string()
        )

    schema = pa.schema([(name, kind(name)) for name in names.split()])
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


@cache
def _engine():
    return duckdb.connect(config={"threads": 1}).execute(
        "create macro xxhash64(x) as hash(x); create macro farm_fingerprint(x) as hash(x) >> 8"
    )


class Warehouse(StandIn):
    def __init__(self):
        super().__init__()
        self.relations, self.hidden, self.statements = [], set(), []

    def visible(self, schema=None):
        return [r for r in self.relations if r.schema not in self.hidden and schema in (None, r.schema)]

    def schemas(self):
        return sorted({relation.schema for relation in self.visible()})

    def find(self, schema, name):
        for relation in self.visible(schema):
            if relation.name == name:
                return relation
        raise Refusal(f"{schema}.{name} does not exist or is not authorized.")

    def run(self, sql):
        query, cursor = sqlglot.parse_one(sql, self.dialect), _engine().cursor()
        assert isinstance(query, exp.Query), f"Not a query: {sql}"
        for index, table in enumerate(list(query.find_all(exp.Table))):
            database, *path = (part.name for part in table.parts)
            assert database == self.database
            if found := re.fullmatch(r"(?i)(?:(.*)\.)?information_schema\.(\w+)", ".".join(path)):
                content = self.view(found[2], self.visible(found[1]))
            else:
                relation = self.find(*path)
                content = pa.table(
                    {name: [row[n] for row in relation.rows] for n, name in enumerate(relation.columns)}
                )
            cursor.register(f"t{index}", content)
            table.replace(exp.table_(f"t{index}", alias=table.alias or None))
        for call in list(query.find_all(exp.HashAgg)):
            call.replace(
                exp.func("bit_xor", exp.Anonymous(this="hash", expressions=list(call.iter_expressions())))
            )
        for kind in query.find_all(exp.DataType):
            if kind.is_type("bigdecimal"):
                kind.replace(exp.DataType.build("decimal(38, 0)"))
        try:
            return cursor.sql(query.sql("duckdb")).to_arrow_table()
        except duckdb.BinderException as error:
            raise Refusal(str(error)) from None

    def key_view(self, name, relations):
        keys = [(r.schema, r.name, *key) for r in relations for key in r.keys()]  # noqa: SIM118
        about = "constraint_schema constraint_name table_schema table_name"
        return {
            "table_constraints": lambda: arrow_table(
                f"{about} constraint_type", {(s, key, s, t, kind) for s, t, kind, key, *_ in keys}
            ),
            "key_column_usage": lambda: arrow_table(
                f"{about} ordinal_position column_name",
                [(s, key, s, t, n, c) for s, t, _, key, n, c, _ in keys],
            ),
            "constraint_column_usage": lambda: arrow_table(
                about, [(s, key, s, to) for s, _, _, key, *_, to in keys]
            ),
        }[name]()


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def as_text(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return None if value is None else json.dumps(value) if isinstance(value, dict | list) else str(value)
