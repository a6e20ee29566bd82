"""Finds the row of column names in a grid that may start with titles and blank rows."""

import re
from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import polars as pl

_PATTERN_MARKS = re.compile(r"^\*$|^\^+(?=.*\$$)")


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

    def names_columns(cells: Sequence[str], positions: list[int]) -> bool:
        """A title is a lone cell at the left; headings over groups of columns are scattered ones."""
        if positions[-1] < width and cells[positions[0] - 1].rstrip().endswith(":"):
            return False
        if len(positions) > max(2, width / 2):
            return True
        spans_the_rows = positions[-1] >= width and len(positions) >= width - 1
        return spans_the_rows and (len(positions) >= least or positions[0] > 1)

    row = next(
        (index for index, positions in filled.items() if names_columns(rows[index], positions)),
        next(iter(filled)),
    )
    return Header(row, unique_names(rows[row][: filled[row][-1]]))


def unique_names(cells: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, cell in enumerate(cells, 1):
        # Polars would take `*` and `^…$` for patterns that pick columns.
        name = base = _PATTERN_MARKS.sub("", " ".join(cell.split())) or f"column_{position}"
        copy = 1
        while name.casefold() in names:
            copy += 1
            name = f"{base}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def without_blanks(rows: pl.DataFrame) -> pl.DataFrame:
    """Cells lose the spaces that pad them on the left, empty ones become null, and empty rows go."""
    unpadded = (c.str.strip_chars_start(" ") if c.str.starts_with(" ").any() else c for c in rows)
    rows = pl.DataFrame([c.replace("", None) if (c == "").any() else c for c in unpadded])
    # Exports that were pasted together repeat their header.
    if rows.width > 1 and (rows.to_series() == rows.columns[0]).any():
        rows = rows.filter(~pl.all_horizontal(column.eq_missing(column.name) for column in rows))
    if rows.to_series().str.contains(r"\S").fill_null(False).all():
        return rows
    return rows.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))
