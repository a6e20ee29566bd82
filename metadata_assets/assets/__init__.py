"""Dagster's face of Assay. Each asset calls a plain function and reports what it did."""
