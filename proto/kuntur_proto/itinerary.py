"""Where routing has taken a job: what its schedd keeps, in the queue and in history."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from kuntur_classad import ClassAd
from kuntur_proto.decisions import Decision
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import Message

SOURCE_ID = "SubmitterGlobalJobId"
"""In a copy: the GlobalJobId of its source, which is `schedd#cluster.proc#time`."""


class SourceJob(NamedTuple):
    schedd: str
    job: str


def source_of(copy: ClassAd) -> SourceJob | None:
    parts = copy.string(SOURCE_ID).rsplit("#", 2)
    return SourceJob(parts[0], parts[1]) if len(parts) == 3 else None


class Leg(Struct, frozen=True, omit_defaults=True):
    """A decision, an attempt to run the job elsewhere, or both. A stored format."""

    at: float
    decision: Decision | None = None
    """None for a grid job."""
    trouble: str = ""
    """What kept the job from its route, or stands in the way of its copy now."""
    edited: tuple[str, ...] = ()
    """The attributes that the route changed in place."""
    attempt: int = 0
    """Counts from 1 for each job. 0: the job was not handed over."""
    destination: str = ""
    copy: str = ""
    """Its id at the destination."""
    ended_at: float | None = None
    ending: str = ""
    ignored: tuple[str, ...] = ()
    """What `_ATTRS_TO_COPY` or the finalize hook may not set in the job, but tried to."""

    @property
    def schedd_in_pool(self) -> str | None:
        """The destination, if that is in this pool. Empty for the job's own schedd."""
        kind, *place = self.destination.split() or [""]
        return "".join(place) if kind.lower() == "kuntur" and len(place) < 2 else None


class Itinerary(Struct, frozen=True, omit_defaults=True):
    """Jobs that have fared alike share one. A stored format."""

    legs: tuple[Leg, ...] = ()
    """The oldest first."""
    cut: int = 0
    """How many are no longer kept."""


class QueryItinerary(Message, frozen=True):
    """Answered with `Whereabouts`, for a job in the queue or in history."""

    job: JobId


class WaitsFor(StrEnum):
    VERDICT = "verdict"
    ROUTE = "route"
    ROUTER = "router"
    """Only that can send off a grid job."""
    COPY = "copy"


class Whereabouts(Message, frozen=True):
    itinerary: Itinerary = Itinerary()
    router_lives: bool = False
    waits_for: WaitsFor | None = None
    recalled: str | None = None
    """Why its copy is being ended."""
    log_trouble: str | None = None
    """Why its user log lacks events."""
