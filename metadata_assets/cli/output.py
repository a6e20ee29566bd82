"""How commands print. Results go to stdout; progress and warnings go to stderr."""

import json
import re
import sys
from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="json prints one document on stdout.")]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=_json_value))


def _json_value(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def say(text: str = "") -> None:
    print(_printable(text))


def note(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def one_line(text: str) -> str:
    return " ".join(text.split())


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """The first columns are text; the others are figures."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, *rows):
        cells = [
            cell.ljust(widths[n]) if n < text_columns else cell.rjust(widths[n]) for n, cell in enumerate(row)
        ]
        say("  " + "  ".join(cells).rstrip())


def print_rows(
    key: str, rows: list[dict[str, Any]], shown: tuple[str, ...], if_none: str, output: Format
) -> None:
    if output is Format.JSON:
        print_json({key: rows})
    elif rows:
        print_table(("name", *shown[1:]), sorted([row[name] for name in shown] for row in rows), len(shown))
    else:
        say(if_none)


def _printable(text: str) -> str:
    """A table's name must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
