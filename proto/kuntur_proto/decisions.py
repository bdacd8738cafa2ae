"""A routing decision: what each route made of a job."""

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
