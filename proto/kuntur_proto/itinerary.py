"""Where routing has taken a job: what its schedd keeps, in the queue and in history."""

from enum import StrEnum

from msgspec import Struct

from kuntur_proto.decisions import Decision
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import Message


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
