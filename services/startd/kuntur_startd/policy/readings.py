"""The machine's load and time of day, as attributes."""

import math
import os
import time
from dataclasses import dataclass
from typing import NamedTuple, Self

from kuntur_classad import Expr, Stored

READING_S = 5.0
NAMES = frozenset(
    ("loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg", "clockmin", "clockday")
)

_AVERAGE_S = 60.0
_SLOT_LOAD = Expr("CondorLoadAvg + max({TotalLoadAvg - TotalCondorLoadAvg, 0.0})")


class Reading(NamedTuple):
    load: float
    minute: int
    """Since local midnight."""
    day: int
    """Sunday is 0."""

    @classmethod
    def take(cls) -> Self:
        local = time.localtime()
        return cls(os.getloadavg()[0], 60 * local.tm_hour + local.tm_min, (local.tm_wday + 1) % 7)


@dataclass(slots=True)
class Load:
    """The jobs' load fades as the kernel's does, or their ends would pass for other work."""

    of_jobs: float = 0.0

    def as_attributes(self, reading: Reading, cpus_usage: float) -> dict[str, Stored]:
        self.of_jobs += (cpus_usage - self.of_jobs) * (1 - math.exp(-READING_S / _AVERAGE_S))
        return {
            "TotalLoadAvg": round(reading.load, 2),
            "TotalCondorLoadAvg": round(self.of_jobs, 2),
            "LoadAvg": _SLOT_LOAD,
            "ClockMin": reading.minute,
            "ClockDay": reading.day,
        }
