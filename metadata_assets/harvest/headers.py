"""Finds the row of column names in a grid that may start with titles and blank rows."""

from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import polars as pl


class Header(NamedTuple):
    row: int
    names: list[str]


def find_header(rows: Sequence[Sequence[str]]) -> Header | None:
    filled = {
        index: positions
        for index, row in enumerate(rows)
        if (positions := [position for position, cell in enumerate(row, 1) if cell.strip()])
    }
    if not filled:
        return None
    width = median_high(positions[-1] for positions in filled.values())
    least = min(2, max(map(len, filled.values())))
    # A title is a lone cell, or a few cells that stop short of the rows below.
    row = next(
        (
            index
            for index, positions in filled.items()
            if len(positions) >= least and (positions[-1] >= width or len(positions) > max(2, width / 2))
        ),
        next(iter(filled)),
    )
    return Header(row, unique_names(rows[row][: filled[row][-1]]))


def unique_names(cells: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, cell in enumerate(cells, 1):
        name = base = " ".join(cell.split()) or f"column_{position}"
        copy = 1
        while name.casefold() in names:
            copy += 1
            name = f"{base}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def without_blanks(rows: pl.DataFrame) -> pl.DataFrame:
    """Empty cells become null, and rows with nothing in them go."""
    has_text = pl.any_horizontal(pl.all().str.contains(r"\S"))
    return rows.filter(has_text).select(pl.all().replace("", None))
