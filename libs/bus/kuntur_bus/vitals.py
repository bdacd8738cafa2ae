"""What an instance can say of itself: figures for Prometheus, and troubles for `kuntur doctor`.

Both are worked out when somebody asks, so a service that nobody watches pays nothing.
"""

import bisect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kuntur_proto.admin import Finding

BOUNDS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class Figure(NamedTuple):
    """One metric. The values of its labels must come from a bounded set, and never from users."""

    name: str
    meaning: str
    values: float | Mapping[str, float] | Mapping[tuple[str, ...], float]
    labels: tuple[str, ...] = ()
    kind: Literal["gauge", "counter"] = "gauge"


class Durations:
    """A histogram."""

    def __init__(self, name: str, meaning: str) -> None:
        self.name, self.meaning = name, meaning
        self.counts = [0] * (len(BOUNDS_S) + 1)
        self.total_s = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect.bisect_left(BOUNDS_S, seconds)] += 1
        self.total_s += seconds


@dataclass(slots=True)
class Vitals:
    figures: list[Callable[[], Iterable[Figure | Durations]]] = field(default_factory=list)
    checks: list[Callable[[], Iterable[Finding]]] = field(default_factory=list)
    metrics_at: str | None = None
    """HOST:PORT."""
