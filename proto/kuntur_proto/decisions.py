"""A routing decision: what each route made of a job, and that in words."""

import time
from enum import StrEnum

from msgspec import Struct

from kuntur_proto.jobs import Count, Seconds
from kuntur_proto.reasons import Reason


class Standing(StrEnum):
    CHOSEN = "chosen"
    UNMATCHED = "unmatched"
    FULL = "full"
    THROTTLED = "throttled"
    PASSED_OVER = "passed over"
    """It would take the job, but round robin, or the order of the routes, prefers another."""
    BROKEN = "broken"


class RouteVerdict(Struct, frozen=True, omit_defaults=True):
    route: str
    standing: Standing
    place: str = ""
    """`file:line`."""
    rule: Reason = ""
    """The clause that fails, the limit that is reached, or the error."""
    values: tuple[tuple[str, str], ...] = ()
    """What the clause saw, as ClassAd text."""
    count: Count | None = None
    limit: float | None = None
    """Of a full route, in jobs; of a throttled one, in failures a second."""
    rate: float | None = None
    until: Seconds | None = None


class Decision(Struct, frozen=True, omit_defaults=True):
    version: str
    """A digest of the routes that decided."""
    verdicts: tuple[RouteVerdict, ...]
    waits: bool = False
    """No route is chosen, and the job waits for one instead of running where it is."""

    @property
    def chosen(self) -> str | None:
        return next((v.route for v in self.verdicts if v.standing is Standing.CHOSEN), None)


def describe_verdict(verdict: RouteVerdict) -> str:
    """One line, such as `Analysis (routes.conf:1) is full: MaxIdleJobs is 2, and it has 2`."""
    name = f"{verdict.route} ({verdict.place})" if verdict.place else verdict.route
    rule, limit = verdict.rule or "its limit", verdict.limit
    match verdict.standing:
        case Standing.CHOSEN:
            return f"{name} is chosen"
        case Standing.UNMATCHED:
            state, cause = "does not match", verdict.rule and f"{verdict.rule} is not true"
            if verdict.values:
                cause += ", with " + ", ".join(f"{key} = {value}" for key, value in verdict.values)
        case Standing.FULL if limit is not None:
            state, cause = "is full", f"{rule} is {limit:.0f}, and it has {verdict.count}"
        case Standing.THROTTLED:
            state, cause = "is throttled", verdict.rule
            if verdict.until:
                state += time.strftime(" until %Y-%m-%d %H:%M:%S", time.localtime(verdict.until))
            if limit is not None:
                cause = f"{rule} is {limit:g} failures a second, and it has {verdict.rate or 0:.3g}"
        case _:
            state, cause = f"is {verdict.standing}", verdict.rule
    return f"{name} {state}: {cause}" if cause else f"{name} {state}"
