"""OpenMetadata's rules for names, and its words for types."""

import re

from metadata_assets.catalog.types import type_family
from metadata_assets.publish.picture import Column
from metadata_assets.publish.target import Json
from metadata_assets.store.hashing import hash_text

_LONGEST = 256
# The server refuses these. Its own connectors spell them so, and a table must be found under one name.
_RESERVED = {
    "::": "colon",
    ">": "arrow",
    '"': "quote",
    "\n": "newline",
    "\r": "carriage_return",
    "\t": "tab",
}
_SERVICE_TYPES = {
    **dict.fromkeys(("postgres", "postgresql"), "Postgres"),
    **dict.fromkeys(("mssql", "sqlserver"), "Mssql"),
    **dict.fromkeys(("databricks", "unitycatalog"), "Databricks"),
    **dict.fromkeys(("file", "s3", "gs", "abfss"), "Datalake"),
    **{word: word.title() for word in ("mysql", "snowflake", "redshift", "oracle", "hive", "trino")},
    "bigquery": "BigQuery",
    "mariadb": "MariaDB",
    "sqlite": "SQLite",
    "awsathena": "Athena",
}
_SAME_WORD = ("tinyint", "smallint", "int", "bigint", "float", "numeric", "interval", "text", "variant")
_DATA_TYPES = {
    **{f: f.upper() for f in ("decimal", "boolean", "blob", "timestamp", "time", "date", "json", "uuid")},
    **{family: family.upper() for family in ("struct", "array", "map", "enum")},
    "integer": "INT",
    "float": "DOUBLE",
    "text": "STRING",
    "timestamptz": "TIMESTAMPZ",
    "timetz": "TIME",
}
TYPE_KEYS = ("dataType", "dataTypeDisplay", "dataLength", "arrayDataType", "precision", "scale", "constraint")


def entity_name(name: str) -> str:
    spelled = name
    for text, word in _RESERVED.items():
        spelled = spelled.replace(text, f"__reserved__{word}__")
    plain = re.sub("[\x00-\x1f\x7f\x85\u2028\u2029]", "_", spelled)
    # Java counts an emoji as two.
    if plain == spelled and 0 < len(plain.encode("utf-16-le", "replace")) // 2 <= _LONGEST:
        return plain
    return f"{plain[:100]}_{hash_text(name)[:8]}"


def qualified(parent: str | None, name: str) -> str:
    """The fully qualified name of an entity's name under its parent's."""
    part = f'"{name}"' if "." in name else name
    return f"{parent}.{part}" if parent else part


def service_name(namespace: str) -> str:
    plain = re.sub(r"[^\w-]+", "_", namespace, flags=re.ASCII).strip("_")[:60]
    return plain if plain == namespace else f"{plain}_{hash_text(namespace)[:6]}"


def service_type(platform: str) -> str:
    return _SERVICE_TYPES.get(platform, "CustomDatabase")


def table_type(kind: str) -> str:
    if "view" in kind:
        return "MaterializedView" if "materiali" in kind else "View"
    return "Regular"


def column_type(column: Column) -> Json:
    """One column that lacks what its type requires makes the server refuse the whole table."""
    spelling = (column.type or "unknown").strip().lower()
    word, family = re.split(r"\W", spelling)[0], type_family(spelling)
    kind = _DATA_TYPES.get(family, "UNKNOWN")
    if word in _SAME_WORD and family != "array":
        kind = word.upper()
    elif word in ("int8", "int64", "long", "bigserial") and family == "integer":
        kind = "BIGINT"
    found: Json = {"dataType": kind, "dataTypeDisplay": spelling}
    if family == "text" and (length := re.search(r"\((\d{1,9})\)", spelling)):
        found |= {"dataType": "VARCHAR" if "var" in spelling else "CHAR", "dataLength": int(length[1])}
    # Older servers insist on these spellings of arrays and structs.
    if kind == "ARRAY":
        element = re.sub(r"^(?:array|list)\s*[<(](.*)[>)]$|^_(.*)|(.*)\[\]$", r"\1\2\3", spelling)
        found["arrayDataType"] = _DATA_TYPES.get(type_family(element), "UNKNOWN")
        found["dataTypeDisplay"] = f"array<{element}>"
    elif kind == "STRUCT":
        found["dataTypeDisplay"] = f"struct<{re.sub(r'^[a-z]* *[<(]?|[>)]$', '', spelling)}>"
    return found | ({"constraint": "NOT_NULL"} if column.nullable is False else {})
