"""The negotiator's messages: demand and offers, making room, shares and explanations."""

from typing import Annotated

from msgspec import Meta, Struct, field

from kuntur_classad import ClassAd
from kuntur_proto.ads import Position
from kuntur_proto.jobs import Count, JobId, Seconds
from kuntur_proto.reasons import Reason, clip
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message

MAX_SUBMITTER_CHARS = 300
MAX_WEIGHT = 1e15
Weight = Annotated[float, Meta(ge=0, le=MAX_WEIGHT)]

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


class Charge(Struct, frozen=True):
    """What one claim counts for, as long as it is held."""

    submitter: str
    weight: Weight
    limits: tuple[tuple[str, Weight], ...] = ()
    """Concurrency limits, each with how much of it the claim takes."""


class Refused(Struct, frozen=True):
    offer: str
    reason: Reason


class Demand(Message, frozen=True):
    """An offer is settled once its message has been seen and it is not among those `claiming`.

    From then on it counts only as far as it is `held`. So what a schedd may be using is never
    given to another, and comes back only by a message that follows a commit.
    """

    position: Position
    lifetime_s: Seconds
    epoch: Count
    """Of the schedd."""
    seen: tuple[Count, Count] = (0, 0)
    """The epoch and number of the latest `Offers`. Earlier ones will be ignored."""
    claiming: tuple[str, ...] = ()
    refused: tuple[Refused, ...] = ()
    shapes: tuple[ShapeDemand, ...] = ()
    held: tuple[tuple[Charge, Count], ...] = ()
    """How many claims there now are of each charge that has changed."""
    max_claims: Count | None = None
    """MAX_JOBS_RUNNING."""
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
    charge: Charge


class Offers(Message, frozen=True):
    schedd_epoch: Count
    """Shape ids mean nothing to another."""
    epoch: Count
    number: Count
    offers: tuple[Offer, ...] = ()
    allowances: dict[str, Weight] = field(default_factory=dict)
    """A submitter who is named gives back each claim that falls free while they hold more."""
    reasons: dict[int, Reason] = field(default_factory=dict)
    """Why shapes wait, where that has changed."""


class MakeRoom(Message, frozen=True):
    """To a startd: these claims end with their jobs. With a verdict, the jobs are preempted."""

    claims: tuple[str, ...]
    reason: Reason
    verdict: Verdict | None = None


class ExplainShape(Message, frozen=True):
    """Answered with an `Explanation`, whose summary goes on from "Job 1.0 is idle: "."""

    schedd: str
    shape: Count
    machine: str | None = None
    """A slot or machine to explain the job against, instead of the whole pool."""


class QueryShares(Message, frozen=True):
    """Answered with an `AdPage`: an ad for each submitter, group and concurrency limit."""

    constraint: str | None = None
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None


class SetPriority(Message, frozen=True):
    """For admins. None leaves a value as it is, and 0 puts a factor or a ceiling back to none."""

    submitter: Annotated[str, Meta(min_length=1, max_length=MAX_SUBMITTER_CHARS)]
    factor: Weight | None = None
    floor: Weight | None = None
    ceiling: Weight | None = None
    reset_usage: bool = False


class PrioritySet(Message, frozen=True):
    submitter: str
    known: bool
    """False if nobody of this name has had jobs."""


NegotiatorRequest = ExplainShape | QueryShares | SetPriority


def submitter_of(job: ClassAd) -> str:
    """Who is charged for the job: its accounting group if it names one, else its user."""
    user = job.string("User")
    if group := job.string("AccountingGroup"):
        user = f"{group.partition('@')[0]}@{user.rpartition('@')[2]}"
    return clip(user, MAX_SUBMITTER_CHARS)
