"""The machine's load, its terminals' idleness and the time of day, as attributes."""

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from kuntur_classad import ClassAd, Expr, Stored, to_stored
from kuntur_config import Config

READING_S = 5.0

_NEVER_S = 2**31 - 1
_AVERAGE_S = 60.0
_RECENT_READINGS = int(20 * 60 / READING_S)
_SLOT_LOAD = Expr("CondorLoadAvg + max({TotalLoadAvg - TotalCondorLoadAvg, 0.0})")


class Reading(NamedTuple):
    load: float
    minute: int
    """Since local midnight."""
    day: int
    """Sunday is 0."""
    console_idle_s: int = _NEVER_S
    keyboard_idle_s: int = _NEVER_S
    """Remote logins count too."""

    @classmethod
    def take(cls, devices: Path = Path("/dev")) -> Self:
        local = time.localtime()
        minute, day = 60 * local.tm_hour + local.tm_min, (local.tm_wday + 1) % 7
        console_s = _idle_s(devices, "tty[0-9]*")
        keyboard_s = min(console_s, _idle_s(devices, "pts/[0-9]*"))
        return cls(os.getloadavg()[0], minute, day, console_s, keyboard_s)


def _idle_s(devices: Path, pattern: str) -> int:
    """The kernel notes when a terminal was last read, which is when someone last typed."""
    idle_s, now = _NEVER_S, time.time()
    for terminal in devices.glob(pattern):
        with contextlib.suppress(OSError):  # it was closed meanwhile
            idle_s = min(idle_s, max(0, int(now - terminal.stat().st_atime)))
    return idle_s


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
            "ConsoleIdle": reading.console_idle_s,
            "KeyboardIdle": reading.keyboard_idle_s,
        }


@dataclass(slots=True)
class Starts:
    """How many jobs the machine has started: in all, and in the last twenty minutes."""

    total: int = 0
    earlier: deque[int] = field(default_factory=lambda: deque([0], _RECENT_READINGS + 1))
    """The total at each recent reading."""

    def as_attributes(self) -> dict[str, Stored]:
        self.earlier.append(self.total)
        return {"JobStarts": self.total, "RecentJobStarts": self.total - self.earlier[0]}


def read_latches(config: Config) -> dict[str, Expr]:
    names = config.names("STARTD_LATCH_EXPRS")
    return {name: expression for name in names if (expression := config.expression(name))}


@dataclass(slots=True)
class Latches:
    """The last value of each of STARTD_LATCH_EXPRS, and since when it has held."""

    held: dict[str, tuple[Stored, int]] = field(default_factory=dict)

    def as_attributes(
        self, expressions: Mapping[str, Expr], machine: ClassAd, now: float
    ) -> dict[str, Stored]:
        attributes: dict[str, Stored] = {}
        for name, expression in expressions.items():
            value = expression.evaluate(machine, now=now)
            stored = int(value) if isinstance(value, bool) else to_stored(value)
            if name not in self.held or self.held[name][0] != stored:
                self.held[name] = stored, int(now)
            attributes[f"{name}Value"], attributes[f"{name}Time"] = self.held[name]
        return attributes
