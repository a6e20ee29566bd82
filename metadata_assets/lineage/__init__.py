"""SQL in, column edges and gaps out. Nothing here reads a file or opens a connection."""

from metadata_assets.lineage.results import Edge, Gap, Lineage
from metadata_assets.lineage.schema import Schema
from metadata_assets.lineage.statements import trace_sql

__all__ = ["Edge", "Gap", "Lineage", "Schema", "trace_sql"]
