"""Column lineage of a dbt project, from the manifest and catalog that dbt writes."""

from metadata_assets.lineage.dbt.artifacts import parse_project
from metadata_assets.lineage.dbt.caching import Cache
from metadata_assets.lineage.dbt.project import DbtNode, DbtProject
from metadata_assets.lineage.dbt.trace import trace_project

__all__ = ["Cache", "DbtNode", "DbtProject", "parse_project", "trace_project"]
