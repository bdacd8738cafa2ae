"""What users ask a job router."""

from kuntur_classad import ClassAd
from kuntur_proto.decisions import Decision
from kuntur_proto.jobs import Count
from kuntur_proto.reasons import Reason
from kuntur_proto.wire import Message


class QueryRoutes(Message, frozen=True):
    """Answered with an `AdPage`: an ad for each route and source schedd."""

    constraint: str | None = None
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None
    schedd: str | None = None


class TryRoutes(Message, frozen=True):
    """What the routes would make of this job if it were idle in that schedd now. Routes nothing."""

    schedd: str
    job: ClassAd


class Trial(Message, frozen=True):
    decision: Decision
    ad: ClassAd | None = None
    """The chosen route's copy or, in place, the job as it would be."""
    in_place: bool = False
    error: Reason = ""
    """Why the chosen route could not make the ad."""
    notes: tuple[Reason, ...] = ()


RouterRequest = QueryRoutes | TryRoutes
