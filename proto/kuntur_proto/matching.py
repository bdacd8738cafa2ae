"""The negotiator's messages: demand and offers, making room, shares and explanations."""

import contextlib
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct, field

from kuntur_classad import ClassAd
from kuntur_classad.limits import Budget
from kuntur_proto.ads import Position
from kuntur_proto.jobs import Count, JobId, Seconds
from kuntur_proto.reasons import Reason, clip
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message

MAX_SUBMITTER_CHARS = 300
MAX_WEIGHT = 1e15
LABEL_STEPS = 2000
"""For an attribute that is read from each job as a plain value, such as its priority."""
_MAX_LIMITS = 100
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
    at_site: bool = False
    """It is for a job at a site, which MAX_JOBS_RUNNING does not count."""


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
    succeeds: str | None = None
    """The boot that the latest `Doubt` has named. The schedd has written to its log since."""


class Doubt(Message, frozen=True):
    """The negotiator follows another boot of this schedd, whose epoch is no lower.

    Either this one has been replaced, or its queue was restored or made anew. A write tells which.
    """

    rival: str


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
    site: ClassAd | None = None
    """For grid jobs. Then `slot` is the site's name, and there is nobody to claim it from."""


class Offers(Message, frozen=True):
    schedd_boot: str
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
    real_priority: Weight | None = None


class PrioritySet(Message, frozen=True):
    submitter: str
    known: bool
    """False if nobody of this name has had jobs."""


NegotiatorRequest = ExplainShape | QueryShares | SetPriority


def submitter_of(job: ClassAd) -> str:
    """Who is charged for the job: its accounting group if it names one, else its user."""
    with Budget(LABEL_STEPS):
        user, group = job.string("User"), job.string("AccountingGroup")
    if group:
        user = f"{group.partition('@')[0]}@{user.rpartition('@')[2]}"
    return clip(user, MAX_SUBMITTER_CHARS)


def priority_of(job: ClassAd) -> int:
    with Budget(LABEL_STEPS):
        return job.integer("JobPrio")


def site_charge(job: ClassAd, site: ClassAd | None, now: float) -> Charge:
    """A job at a site counts for the CPUs that it asks for."""
    cpus = job.real("RequestCpus", target=site, now=now)
    limits = parse_limits(job.string("ConcurrencyLimits", target=site, now=now))
    return Charge(submitter_of(job), min(cpus, MAX_WEIGHT) if cpus > 1 else 1.0, limits, True)


@lru_cache(maxsize=1024)
def parse_limits(text: str) -> tuple[tuple[str, float], ...]:
    """`licence, database:3`. An amount that is no positive number counts as 1."""
    amounts: dict[str, float] = {}
    for word in clip(text).lower().replace(",", " ").split()[:_MAX_LIMITS]:
        name, _, written = word.partition(":")
        amount = 1.0
        with contextlib.suppress(ValueError):
            amount = float(written) if float(written) > 0 else 1.0
        amounts[name] = min(amounts.get(name, 0.0) + amount, MAX_WEIGHT)
    return tuple(sorted(amounts.items()))
