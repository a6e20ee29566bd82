"""DuckDB connections that download nothing, and quoting for the SQL we write."""

from pathlib import Path

import duckdb


def connect(path: Path | None = None, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        str(path or ":memory:"), read_only=read_only, config={"autoinstall_known_extensions": False}
    )
    connection.execute("set enable_progress_bar = false")
    return connection


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def parquet(path: Path) -> str:
    """A FROM item for exactly this file: DuckDB would read `*`, `?`, `[` and `a=b` in a path as patterns."""
    exact = "".join(f"[{character}]" if character in "*?[" else character for character in str(path))
    return f"read_parquet({literal(exact)}, hive_partitioning = false)"
