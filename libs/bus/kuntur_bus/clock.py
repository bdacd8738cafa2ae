"""Time as a core sees it: an argument."""

import time
from typing import NamedTuple


class Now(NamedTuple):
    wall: float
    """For dates that people read. It may jump."""
    mono: float
    """For leases and timeouts. It goes on while the machine sleeps, and all the processes of a
    machine read the same value."""


def monotonic() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def now() -> Now:
    return Now(time.time(), monotonic())
