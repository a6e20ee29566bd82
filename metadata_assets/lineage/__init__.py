"""SQL in, column edges and gaps out. Nothing here reads a file or opens a connection."""

from typing import TYPE_CHECKING

from metadata_assets.lineage.results import Edge, Gap, Lineage
from metadata_assets.lineage.schema import Schema

if TYPE_CHECKING:
    from metadata_assets.lineage.statements import trace_sql
else:

    def __getattr__(name: str) -> object:
        """SQLGlot is loaded on first use, as a dbt project that is wholly in the cache does not need it."""
        if name != "trace_sql":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from metadata_assets.lineage.statements import trace_sql

        return trace_sql


__all__ = ["Edge", "Gap", "Lineage", "Schema", "trace_sql"]
