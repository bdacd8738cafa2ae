"""How many jobs a route may start, given how its last ones fared."""

from dataclasses import dataclass

PERIOD_S = 600.0
_LIFTED_ABOVE = 10_000
"""In failures that a period tolerates."""


@dataclass(slots=True)
class Throttle:
    """The figures are HTCondor's. But it judges a period only when that is over, however many jobs
    fail meanwhile, and this one stops as soon as the period has had all the failures it tolerates.
    """

    since: float | None = None
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    allowance: float | None = None
    """Starts in this period."""
    last_rate: float = 0.0

    def roll(self, mono: float, threshold: float, jobs: int) -> None:
        """Begins a new period if this one is over. `jobs` is how many the route has now."""
        if self.since is None:
            self.since = mono
        while mono >= self.since + PERIOD_S:
            self.allowance = self._next_allowance(threshold * PERIOD_S, jobs)
            self.last_rate = self.failed / PERIOD_S
            self.started = self.succeeded = self.failed = 0
            self.since = mono if self.allowance is None else self.since + PERIOD_S

    def shut_until(self, threshold: float) -> float | None:
        spent = self.allowance is not None and self.started >= self.allowance
        if self.since is None or threshold <= 0:
            return None
        return self.since + PERIOD_S if spent or self.failed > threshold * PERIOD_S else None

    @property
    def rate(self) -> float:
        """Failures a second: of this period, or of the last while that still holds it back."""
        return max(self.failed / PERIOD_S, 0.0 if self.allowance is None else self.last_rate)

    def _next_allowance(self, tolerated: float, jobs: int) -> float | None:
        ended = self.succeeded + self.failed
        if tolerated <= 0:
            return None
        if self.failed > tolerated:
            return tolerated * (ended + jobs) / self.failed
        if self.allowance is None:
            return None
        merit = 3 * self.succeeded - 2 * self.failed
        allowance = self.allowance * max(1.0, 2 + (merit / ended if merit > 0 else merit))
        if allowance > tolerated * _LIFTED_ABOVE:
            return None
        return allowance if self.failed else max(allowance, 1.0)
