"""What sets a large input apart: it keeps state, and its counts move in steps.

Scores depend on how common each value is. With exact counts one new record would alter every score a little,
and no earlier result could be kept. Counts rounded to half a bit cost a score little, and seldom change.
"""

import polars as pl

_FEWEST_ROWS_OF_A_LARGE_INPUT = 20_000
_STEPS_PER_BIT = 2


def is_large(rows: int) -> bool:
    return rows >= _FEWEST_ROWS_OF_A_LARGE_INPUT


def steady(count: pl.Expr, rows: int) -> pl.Expr:
    return 2.0 ** ((count.log(2) * _STEPS_PER_BIT).round() / _STEPS_PER_BIT) if is_large(rows) else count


def steady_rows(rows: int) -> int:
    return round(float(pl.select(steady(pl.lit(rows), rows)).item()))
