"""Splink over a private DuckDB: given pairs and a model, each pair's levels and probability."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from metadata_assets.mastering.matching.comparisons import MACROS
from metadata_assets.mastering.matching.levels import Comparison, Level
from metadata_assets.mastering.matching.model import Model

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Value frequencies are blended with the prior as if it came from this many more records.
_PRIOR_RECORDS = 500
# Splink keeps both records beside each pair, so pairs are scored in batches to bound memory.
_BATCH_PAIRS = 500_000


class PairScorer:
    def __init__(
        self, connection: "DuckDBPyConnection", table: pl.DataFrame, comparisons: Sequence[Comparison]
    ):
        self._connection = connection
        self._table = table
        self._comparisons = comparisons

    def match_rate(self, model: Model) -> float:
        return model.match_rate(self._table.height)

    def score(self, pairs: pl.DataFrame, model: Model, *, itemised: bool = False) -> pl.DataFrame:
        """`id_l, id_r, bits, score`, and for each comparison the level's label, or null for no evidence.

        `itemised` adds each comparison's share of the bits as `bits_<name>`.
        """
        if not self._comparisons:
            return pairs.select("id_l", "id_r").with_columns(bits=0.0, score=0.0)
        from splink import DuckDBAPI, Linker

        database = DuckDBAPI(self._connection)
        settings = splink_settings(self._comparisons, model, self._table.height)
        settings["retain_intermediate_calculation_columns"] = itemised
        linker = Linker(database.register("features"), settings, log_level=None, validate_settings=False)
        for comparison in self._comparisons:
            for level in comparison.levels:
                if level.frequency_of:
                    lookup = database.register(
                        _frequencies(self._table, level.frequency_of, level.u).to_arrow()
                    )
                    linker.table_management.register_term_frequency_lookup(lookup, level.frequency_of)
        blocked = pairs.select(match_key=pl.lit(0), join_key_l="id_l", join_key_r="id_r")
        batches: list[pl.DataFrame] = []
        for start in range(0, max(pairs.height, 1), _BATCH_PAIRS):
            batch = database.register(blocked.slice(start, _BATCH_PAIRS).to_arrow())
            linker.table_management.register_blocked_pairs_for_predict(batch)
            predictions = linker.inference.predict(warning_mode="never")
            columns = "id_l, id_r, COLUMNS('^(match_|gamma_|mw_)')"
            scored = self._connection.table(predictions.physical_name).project(columns).pl()
            predictions.drop_table_from_database_and_remove_from_cache()
            batches.append(
                scored.select(
                    "id_l",
                    "id_r",
                    *map(_label, self._comparisons),
                    *(
                        own_bits(scored, each.name).alias(f"bits_{each.name}")
                        for each in self._comparisons
                        if itemised
                    ),
                    bits=pl.col("match_weight").round(6),
                    score=pl.col("match_probability").round(6),
                )
            )
        return pl.concat(batches)


def own_bits(predictions: pl.DataFrame, comparison: str) -> pl.Series:
    """One comparison's weight with its adjustment for frequency."""
    weight = predictions[f"mw_{comparison}"]
    adjustment = predictions.get_column(f"mw_tf_adj_{comparison}", default=None)
    return weight if adjustment is None else weight + adjustment


@contextmanager
def private_database() -> Iterator["DuckDBPyConnection"]:
    import duckdb

    # Left alone, DuckDB spills into the working directory.
    with (
        TemporaryDirectory(prefix="assay-match-") as spill,
        duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        yield connection


@contextmanager
def open_scorer(table: pl.DataFrame, comparisons: Sequence[Comparison]) -> Iterator[PairScorer]:
    with private_database() as connection:
        for macro in MACROS:
            connection.execute(macro)
        connection.from_arrow(table.to_arrow()).create("features")
        yield PairScorer(connection, table, comparisons)


def splink_settings(comparisons: Sequence[Comparison], model: Model, rows: int) -> dict[str, Any]:
    def level_settings(name: str, level: Level) -> dict[str, Any]:
        settings = {
            "sql_condition": level.sql,
            "label_for_charts": level.label,
            "m_probability": model.m[name][level.label],
            "u_probability": model.u[name][level.label],
        }
        if level.frequency_of:
            settings |= {"tf_adjustment_column": level.frequency_of, "disable_tf_exact_match_detection": True}
        return settings

    return {
        "link_type": "dedupe_only",
        "unique_id_column_name": "id",
        "probability_two_random_records_match": model.match_rate(rows),
        "retain_matching_columns": True,
        "comparisons": [
            {
                "output_column_name": comparison.name,
                "comparison_levels": [
                    {"sql_condition": comparison.missing_sql, "is_null_level": True},
                    *(level_settings(comparison.name, level) for level in comparison.levels),
                ],
            }
            for comparison in comparisons
        ],
    }


def _frequencies(table: pl.DataFrame, feature: str, prior: float) -> pl.DataFrame:
    values = table[feature].drop_nulls()
    share = (pl.col("count") - 1 + _PRIOR_RECORDS * prior) / (values.len() + _PRIOR_RECORDS)
    return values.value_counts().select(feature, share.alias(f"tf_{feature}"))


def _label(comparison: Comparison) -> pl.Expr:
    """Splink numbers levels downwards to 0, with -1 for missing."""
    labels = dict(enumerate(reversed(comparison.labels)))
    gamma = pl.col(f"gamma_{comparison.name}")
    return gamma.replace_strict(labels, default=None, return_dtype=pl.Enum(comparison.labels)).alias(
        comparison.name
    )
