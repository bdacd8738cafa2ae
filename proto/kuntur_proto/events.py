"""Events: CloudEvents 1.0, the data that each type carries, and reading them with a cursor."""

from datetime import UTC, datetime
from typing import Any, Self

import msgspec

from kuntur_proto.admin import Instance
from kuntur_proto.decisions import RouteVerdict
from kuntur_proto.itinerary import Leg
from kuntur_proto.jobs import Count, JobId, Resources, Seconds, Usage
from kuntur_proto.subjects import Principal, escape, event_subject
from kuntur_proto.wire import Message


class Detail(Message, frozen=True, omit_defaults=False):
    """What happened. The tag is the event's type."""


class JobSubmitted(Detail, frozen=True, tag="kuntur.job.submitted"):
    """One event for a whole cluster."""


class JobMatched(Detail, frozen=True, tag="kuntur.job.matched"):
    """The job was given to a claimed slot."""

    slot: str


class JobStarted(Detail, frozen=True, tag="kuntur.job.started"):
    slot: str
    resources: Resources


class JobCheckpointed(Detail, frozen=True, tag="kuntur.job.checkpointed"):
    """The job's next start, on any machine, is from this checkpoint."""

    number: int
    size_bytes: int


class JobFinished(Detail, frozen=True, tag="kuntur.job.finished"):
    """The job has completed, and its outputs are in place."""

    exit_code: int | None
    exit_signal: int | None
    usage: Usage
    total_usage: Usage
    requested: Resources
    resources: Resources


class JobEvicted(Detail, frozen=True, tag="kuntur.job.evicted"):
    reason: str
    usage: Usage
    requested: Resources
    resources: Resources


class JobSuspended(Detail, frozen=True, tag="kuntur.job.suspended"):
    slot: str


class JobUnsuspended(Detail, frozen=True, tag="kuntur.job.unsuspended"):
    slot: str


class JobHeld(Detail, frozen=True, tag="kuntur.job.held"):
    reason: str
    code: int
    subcode: int


class JobReleased(Detail, frozen=True, tag="kuntur.job.released"):
    reason: str


class JobRemoved(Detail, frozen=True, tag="kuntur.job.removed"):
    """The job has left the queue, and no longer runs anywhere."""

    reason: str


class JobEdited(Detail, frozen=True, tag="kuntur.job.edited"):
    """One event for each run of consecutive jobs."""

    user: str
    attributes: dict[str, str]
    """The new values as ClassAd text, visibly shortened where they are long."""


class RouteDecided(Detail, frozen=True, tag="kuntur.route.decided"):
    """One event for each run of consecutive jobs, whenever the verdicts on them change."""

    route: str | None
    version: str
    verdicts: tuple[RouteVerdict, ...]
    waits: bool
    trouble: str
    edited: tuple[str, ...]
    attempt: int
    """0 unless the job is handed over."""
    destination: str

    @classmethod
    def of(cls, leg: Leg) -> Self:
        assert leg.decision is not None
        return cls(
            leg.decision.chosen,
            leg.decision.version,
            leg.decision.verdicts,
            leg.decision.waits or bool(leg.trouble),
            leg.trouble,
            leg.edited,
            leg.attempt,
            leg.destination,
        )


class RoutePlaced(Detail, frozen=True, tag="kuntur.route.placed"):
    """The destination has a copy of the job."""

    attempt: int
    route: str | None
    """None for a grid job."""
    destination: str
    copy: str


class RouteStalled(Detail, frozen=True, tag="kuntur.route.stalled"):
    attempt: int
    trouble: str


class RouteEnded(Detail, frozen=True, tag="kuntur.route.ended"):
    attempt: int
    route: str | None
    copy: str
    ending: str


JobDetail = (
    JobSubmitted
    | JobMatched
    | JobStarted
    | JobCheckpointed
    | JobFinished
    | JobEvicted
    | JobSuspended
    | JobUnsuspended
    | JobHeld
    | JobReleased
    | JobRemoved
    | JobEdited
    | RouteDecided
    | RoutePlaced
    | RouteStalled
    | RouteEnded
)


class MatchMade(Detail, frozen=True, tag="kuntur.match.made"):
    """The negotiator offered a slot to `count` jobs of one shape."""

    owner: str
    schedd: str
    slot: str
    count: int


class AdArrived(Detail, frozen=True, tag="kuntur.ad.arrived"):
    my_type: str


class AdWithdrawn(Detail, frozen=True, tag="kuntur.ad.withdrawn"):
    my_type: str


class AdExpired(Detail, frozen=True, tag="kuntur.ad.expired"):
    my_type: str


class _ServiceDetail(Detail, frozen=True):
    service: str
    name: str
    instance: str
    host: str
    pid: int

    @classmethod
    def of(cls, principal: Principal, instance: Instance, **more: str) -> Self:
        return cls(*principal, instance.id, instance.host, instance.pid, **more)


class ServiceStarted(_ServiceDetail, frozen=True, tag="kuntur.service.started"):
    pass


class ServiceSeated(_ServiceDetail, frozen=True, tag="kuntur.service.seated"):
    seat: str


class ServiceStopped(_ServiceDetail, frozen=True, tag="kuntur.service.stopped"):
    pass


class ServiceGone(_ServiceDetail, frozen=True, tag="kuntur.service.gone"):
    """It ended without a word, or is cut off. Another instance says so."""


def event_types() -> list[type[Detail]]:
    return [
        kind for family in Detail.__subclasses__() for kind in family.__subclasses__() or [family]
    ]


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """`source` and `id` together are unique: a reader that sees them again has seen a repeat."""

    specversion: str = "1.0"
    id: str
    source: str
    type: str
    subject: str
    """A job id, a cluster id, the name of an ad, or a kind of service."""
    time: str
    data: dict[str, Any]
    """Job and route events have `owner`, `schedd`, `cluster`, `proc` and `count` besides their
    detail, and are about `count` jobs from `proc` on."""

    @property
    def bus_subject(self) -> str:
        _, family, verb = self.type.split(".")
        return event_subject(family, self.data.get("owner") or self.subject, verb)


def event_time(at: float) -> str:
    """RFC 3339 of a fixed width, so that the order of the texts is the order of the times."""
    time = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return time.replace("+00:00", "Z")


def make_event(
    source: Principal, id: str, at: float, subject: str, detail: Detail, **more: object
) -> Event:
    data = msgspec.to_builtins(detail)
    kind = data.pop("type")
    return Event(
        id=id,
        source=f"/kuntur/{source.role}/{escape(source.name)}",
        type=kind,
        subject=subject,
        time=event_time(at),
        data=more | data,
    )


class EventFilter(Message, frozen=True):
    """Empty fields let everything through."""

    types: tuple[str, ...] = ()
    """Dotted parts of a type: `kuntur.job.held`, `job.held`, `held` and `job` all take holds."""
    clusters: tuple[Count, ...] = ()
    jobs: tuple[JobId, ...] = ()

    def takes(self, event: Event) -> bool:
        if self.types and not any(f".{part}." in f".{event.type}." for part in self.types):
            return False
        if not self.clusters and not self.jobs:
            return True
        if not event.type.startswith(("kuntur.job.", "kuntur.route.")):
            return False
        cluster, first, count = event.data["cluster"], event.data["proc"], event.data["count"]
        return cluster in self.clusters or any(
            job.cluster == cluster and first <= job.proc < first + count for job in self.jobs
        )


class ReadEvents(Message, frozen=True):
    """Stored events after `cursor`, else from `since` on, else from now on."""

    filter: EventFilter = EventFilter()
    cursor: str | None = None
    since: Seconds | None = None
    wait_s: Seconds = 0.0
    """How long the collector may wait for an event, when there is none to read."""


class EventPage(Message, frozen=True):
    events: list[tuple[str, Event]]
    """Each with the cursor that resumes after it."""
    cursor: str
    caught_up: bool
