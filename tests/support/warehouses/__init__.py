"""Stand-ins for Snowflake, BigQuery and Databricks, which their vendors' real drivers talk to.

A query is parsed in the vendor's dialect and run in DuckDB. The information schemas are model-written,
with columns that the vendors document, so a query that names any other fails.
"""
