"""How many of one schedd's jobs each route has."""

from collections import Counter

from kuntur_bus.clock import Now
from kuntur_job_router.core.memory import Memory
from kuntur_job_router.core.throttle import Throttle
from kuntur_jobspec.routes import Load, RouteTable


class Loads:
    """A job counts from the moment that a route is chosen for it, and as idle until it runs."""

    def __init__(self, memory: Memory) -> None:
        self.jobs = Counter[str]()
        self.idle = Counter[str]()
        self.eased = False
        """Some route may have room that it did not have. Whoever acts on this resets it."""
        self._throttles = memory.throttles

    def add(self, route: str | None, *, jobs: int = 0, idle: int = 0) -> None:
        if route is not None:
            self.jobs[route] += jobs
            self.idle[route] += idle
            self.eased |= jobs < 0 or idle < 0

    def throttle(self, table: RouteTable, route: str, now: Now) -> Throttle:
        found = table.route(route)
        return self._current(route, found.failure_rate_threshold if found else 0.0, now)

    def of_all(self, table: RouteTable, now: Now) -> dict[str, Load]:
        """Also of routes that have left the table, whose jobs count in JOB_ROUTER_MAX_JOBS."""
        loads = {name: Load(jobs, self.idle[name]) for name, jobs in self.jobs.items() if jobs}
        for route in table.routes:
            throttle = self._current(route.name, route.failure_rate_threshold, now)
            until = throttle.shut_until(route.failure_rate_threshold)
            loads[route.name] = Load(
                self.jobs[route.name],
                self.idle[route.name],
                None if until is None else now.wall + until - now.mono,
                throttle.rate,
            )
        return loads

    def _current(self, route: str, threshold: float, now: Now) -> Throttle:
        throttle = self._throttles[route]
        throttle.roll(now.mono, threshold, self.jobs[route])
        return throttle
