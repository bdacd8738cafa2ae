"""Demand and offers, between schedds and the negotiator."""

from kuntur_classad import ClassAd
from kuntur_proto.ads import Position
from kuntur_proto.jobs import Count, JobId
from kuntur_proto.wire import Message

EVERY_NAME = "*"
"""Among the attributes that machines read: some machine may read any."""


class ShapeDemand(Message, frozen=True):
    """One submitter's idle jobs that agree in every attribute that matching looks at."""

    id: Count
    idle: Count
    """0 withdraws the shape."""
    first: JobId | None = None
    """The job that would start first."""
    ad: ClassAd | None = None
    """The attributes that they agree in. Sent once."""


class Settled(Message, frozen=True):
    """The schedd is done with an offer: it holds the claims, or will not get them."""

    offer: str
    refused: bool = False


class Demand(Message, frozen=True):
    position: Position
    lifetime_s: float
    shapes: tuple[ShapeDemand, ...] = ()
    settled: tuple[Settled, ...] = ()
    shaped_by: frozenset[str] | None = None
    """In a whole message: the job attributes, in lower case, that machines are known to read."""


class ShapeBy(Message, frozen=True):
    """Machines read these job attributes, so jobs that differ in them are different shapes."""

    names: frozenset[str]


class Offer(Message, frozen=True):
    """A match. It promises nothing: the startd decides when the schedd claims the slot."""

    id: str
    shape: Count
    startd: str
    slot: str
    count: Count


class Offers(Message, frozen=True):
    boot: str
    """Of the schedd whose shapes these are."""
    offers: tuple[Offer, ...]
