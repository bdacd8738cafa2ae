"""The cron_* commands: the minutes at which a job may start, in local time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from kuntur_classad import Diagnostic, InputError


class Field(NamedTuple):
    command: str
    low: int
    high: int


CRON_FIELDS = {
    "CronMinute": Field("cron_minute", 0, 59),
    "CronHour": Field("cron_hour", 0, 23),
    "CronDayOfMonth": Field("cron_day_of_month", 1, 31),
    "CronMonth": Field("cron_month", 1, 12),
    "CronDayOfWeek": Field("cron_day_of_week", 0, 7),
}

_ITEM = re.compile(r"(?:\*|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([1-9][0-9]?))?")
_LONGEST_WAIT_DAYS = 8 * 366
"""From one 29 February to the next."""


@dataclass(frozen=True, slots=True)
class Schedule:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    """Sunday is 0 or 7."""

    @classmethod
    def read(cls, attributes: Mapping[str, object]) -> Self:
        """A field that is not given is `*`. Raises InputError."""
        return cls(*(read_field(name, attributes.get(name, "*")) for name in CRON_FIELDS))

    def next_after(self, at: float) -> int:
        """Raises InputError if the date never comes."""
        today = datetime.fromtimestamp(at)
        for day in (today + timedelta(days) for days in range(_LONGEST_WAIT_DAYS)):
            if self._has(day):
                starts = (
                    int(datetime(day.year, day.month, day.day, hour, minute).timestamp())
                    for hour in sorted(self.hours)
                    for minute in sorted(self.minutes)
                )
                if start := next((start for start in starts if start > at), None):
                    return start
        raise InputError(Diagnostic("no month in cron_month has a day in cron_day_of_month"))

    def _has(self, day: datetime) -> bool:
        """As in cron, a day needs only one of its two fields when both are narrowed."""
        weekdays = {weekday % 7 for weekday in self.weekdays}
        fits = (day.day in self.days, day.isoweekday() % 7 in weekdays)
        both_narrowed = len(self.days) < 31 and len(weekdays) < 7
        return day.month in self.months and (any(fits) if both_narrowed else all(fits))


def read_field(attribute: str, value: object) -> frozenset[int]:
    command, low, high = CRON_FIELDS[attribute]
    numbers: set[int] = set()
    for item in "".join(str(value).split()).split(","):
        if found := _ITEM.fullmatch(item):
            first = int(found[1] or low)
            last = int(found[2] or (first if found[1] and not found[3] else high))
        if not found or not low <= first <= last <= high:
            message = f"{command} takes numbers from {low} to {high}, not '{item[:40]}'"
            raise InputError(Diagnostic(message, hint="write '5', '1-5', '*/10' or a list of such"))
        numbers.update(range(first, last + 1, int(found[3] or 1)))
    return frozenset(numbers)
