"""STARTD_NOCLAIM_SHUTDOWN: how long the machine has been without a claim."""

from dataclasses import dataclass


@dataclass(slots=True)
class Vacancy:
    limit_s: int
    """0 is no limit."""
    since: float | None = None
    claims_made: int = 0

    def is_over(self, claims_made: int, settled: bool, now: float) -> bool:
        """The count of claims tells of those that came and went between two calls."""
        if self.since is None or not settled or claims_made != self.claims_made:
            self.since, self.claims_made = now, claims_made
        return 0 < self.limit_s <= now - self.since
