"""The pack's report: one HTML file that needs no script and no network, and prints."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from metadata_assets.evidence.controls.assessment import Result, coverage
from metadata_assets.evidence.controls.attendance import Attendance, stretches
from metadata_assets.evidence.controls.control import BCBS_239, Status, worst
from metadata_assets.evidence.observed import Observed
from metadata_assets.evidence.pack.tables import Table
from metadata_assets.evidence.registers import moment

# The CSV files hold the rest.
_MOST_ROWS = 200


def render_report(
    observed: Observed,
    results: Sequence[Result],
    days: Sequence[Attendance],
    tables: Mapping[str, Table],
    manifest: Mapping[str, Any],
) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= {"day": _day, "time": _time, "number": "{:,}".format, "streaks": _streaks}
    return environment.get_template("report.html").render(
        manifest=manifest,
        period=observed.period,
        results=results,
        statuses={status: Counter(result.status for result in results)[status] for status in Status},
        areas=coverage(results),
        principles={number: (name, _under(number, results)) for number, name in BCBS_239.items()},
        days=days,
        missed=_missed(days),
        reports=observed.reports,
        tables={name: table.rows for name, table in tables.items()},
        most_rows=_MOST_ROWS,
        worst=worst,
    )


def _under(principle: int, results: Sequence[Result]) -> list[Result]:
    return [result for result in results if principle in result.control.principles]


def _missed(days: Sequence[Attendance]) -> list[tuple[list[str], int, list[tuple[date, date]]]]:
    """Controls that missed the same days are told together, with how many and which."""
    controls = defaultdict(list)
    for each in days:
        controls[tuple(each.missed)].append(each.control)
    return [(names, len(missed), stretches(missed)) for missed, names in controls.items() if missed]


def _streaks(attendance: Attendance) -> list[tuple[str, int]]:
    """Each status in turn, with the number of days that it lasted."""
    return [(status or "not run", len(list(days))) for status, days in groupby(attendance.days.values())]


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _time(value: datetime | str | None) -> str:
    return f"{moment(value) if isinstance(value, str) else value:%Y-%m-%d %H:%M}" if value else ""
