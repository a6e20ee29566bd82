"""On which days of a period each control ran, and what it found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from metadata_assets.evidence.controls.checklist import CONTROLS
from metadata_assets.evidence.controls.control import Status, worst
from metadata_assets.evidence.period import Period
from metadata_assets.evidence.registers import Record, moment


@dataclass(frozen=True)
class Attendance:
    control: str
    days: dict[date, Status | None]
    """The worst that it found on each day, or `None` if it did not run."""

    @property
    def missed(self) -> list[date]:
        return [day for day, status in self.days.items() if status is None]

    @property
    def counts(self) -> Counter[Status | None]:
        return Counter(self.days.values())


def attendance(runs: Sequence[Record], period: Period) -> list[Attendance]:
    found = [Attendance(control.name, dict.fromkeys(period.days())) for control in CONTROLS]
    for run in runs:
        day = moment(run["ran_at"]).date()
        for each in found:
            if day in each.days and (result := run["results"].get(each.control)):
                each.days[day] = worst([each.days[day] or Status.PASSED, Status(result["status"])])
    return found


def stretches(days: Sequence[date]) -> list[tuple[date, date]]:
    """The first and last of each row of days that follow one another."""
    found: list[tuple[date, date]] = []
    for day in days:
        first = found.pop()[0] if found and found[-1][1] + timedelta(1) == day else day
        found.append((first, day))
    return found
