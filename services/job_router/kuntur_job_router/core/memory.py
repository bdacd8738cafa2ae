"""Recent failures, of routes and of jobs. They outlast an attachment, but not the router."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field

from kuntur_job_router.core.throttle import Throttle
from kuntur_proto.jobs import JobId

LONGEST_PAUSE_S = 300.0
_FORGIVEN_AFTER_S = 3600.0


def pause_s(failures: int, first_s: float = 1.0, longest_s: float = LONGEST_PAUSE_S) -> float:
    """Twice as long after each failure in a row."""
    return min(first_s * (1 << min(failures - 1, 20)), longest_s) if failures > 0 else 0.0


@dataclass(slots=True)
class Strikes:
    """A job's tries that came to nothing, in a row."""

    count: int = 0
    holds: int = 0
    reason: str = ""
    until: float = 0.0


@dataclass(slots=True)
class Memory:
    throttles: defaultdict[str, Throttle] = field(default_factory=lambda: defaultdict(Throttle))
    strikes: OrderedDict[JobId, Strikes] = field(default_factory=OrderedDict)
    turn: int = 0
    """Counts the choices made, for round robin."""

    def strike(self, job: JobId, reason: str, mono: float, *, grace: int = 0) -> Strikes:
        """The first `grace` strikes cost no time."""
        while self.strikes and next(iter(self.strikes.values())).until < mono - _FORGIVEN_AFTER_S:
            self.strikes.popitem(last=False)
        self.strikes[job] = strikes = self.strikes.pop(job, None) or Strikes()
        strikes.count += 1
        strikes.reason, strikes.until = reason, mono + pause_s(strikes.count - grace)
        return strikes
