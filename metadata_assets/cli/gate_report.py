"""How the gate's commands print a decision."""

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.cli.output import say

if TYPE_CHECKING:
    from metadata_assets.gate.decision import Decision


class Report(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


ReportOption = Annotated[Report, typer.Option("--format", help="json prints one document on stdout.")]


def finish(decision: "Decision", output: Report) -> None:
    from metadata_assets.gate import reports

    if output is Report.JSON:
        print(json.dumps(reports.as_json(decision)))
    else:
        say(reports.as_text(decision) if output is Report.TEXT else reports.as_markdown(decision))
    if decision.verdict.is_blocked:
        raise typer.Exit(1)
