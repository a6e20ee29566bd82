"""Splink's DuckDB backend without the copies. Importing this imports Splink.

To predict, Splink stores the records twice and then both records beside each pair. That costs more than the
comparing does. Were Splink to rename these tables, the results would be the same, only slower.
"""

from splink import DuckDBAPI


class LeanDuckDB(DuckDBAPI):
    def _setup_for_execute_sql(self, sql: str, physical_name: str) -> str:
        if physical_name.startswith("__splink__df_pruned_predict_input"):
            return f"CREATE VIEW {physical_name} AS {sql}"
        if physical_name.startswith("__splink__df_predict"):
            sql = f"SELECT id_l, id_r, COLUMNS('^(match_|gamma_|mw_)') FROM ({sql})"
        return str(super()._setup_for_execute_sql(sql, physical_name))
