"""Events: CloudEvents 1.0, the data that each type carries, and reading them with a cursor."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Self

import msgspec

from kuntur_proto.admin import Instance
from kuntur_proto.decisions import RouteVerdict
from kuntur_proto.itinerary import Leg
from kuntur_proto.jobs import Count, JobId, Resources, Seconds, Usage
from kuntur_proto.machines import Speed
from kuntur_proto.reasons import Reason
from kuntur_proto.subjects import Principal, escape, event_subject
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message


class Detail(Message, frozen=True, omit_defaults=False):
    """What happened. The tag is the event's type."""


class JobSubmitted(Detail, frozen=True, tag="kuntur.job.submitted"):
    """A cluster was queued. One event for all its jobs."""

    held: int = 0
    """How many of them were submitted on hold. They get no `job.held`."""


class JobDeferred(Detail, frozen=True, tag="kuntur.job.deferred"):
    """The job's cron schedule has given it the time of its next start."""

    until: int
    """In seconds since the epoch."""
    verdict: Verdict


class JobMatched(Detail, frozen=True, tag="kuntur.job.matched"):
    """The job was given to a claimed slot."""

    slot: str


class JobStarted(Detail, frozen=True, tag="kuntur.job.started"):
    """The job's process exists."""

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
    """A run was cut short or never began, or a rule has the job run again."""

    reason: str
    usage: Usage
    requested: Resources
    resources: Resources
    verdict: Verdict | None = None
    """Null unless a rule decided it: the job's, the schedd's, the machine's, or preemption."""


class JobSuspended(Detail, frozen=True, tag="kuntur.job.suspended"):
    """The machine's policy has paused the job."""

    slot: str
    verdict: Verdict | None = None


class JobUnsuspended(Detail, frozen=True, tag="kuntur.job.unsuspended"):
    """The machine's policy has let the job go on."""

    slot: str
    verdict: Verdict | None = None


class JobHeld(Detail, frozen=True, tag="kuntur.job.held"):
    """The job does not run until it is released."""

    reason: str
    code: int
    """HTCondor's HoldReasonCode."""
    subcode: int
    verdict: Verdict | None = None
    """Null unless a rule decided it."""


class JobReleased(Detail, frozen=True, tag="kuntur.job.released"):
    """A held job is idle again."""

    reason: str
    verdict: Verdict | None = None
    """Null unless a rule decided it."""


class JobRemoved(Detail, frozen=True, tag="kuntur.job.removed"):
    """The job no longer runs anywhere. It has left the queue, unless `leave_in_queue` is true."""

    reason: str
    verdict: Verdict | None = None
    """Null unless a rule decided it."""


class JobLeft(Detail, frozen=True, tag="kuntur.job.left"):
    """A job that had stayed in the queue after its end has left for history."""

    reason: str
    verdict: Verdict | None = None
    """Null unless a rule decided it."""


class JobEdited(Detail, frozen=True, tag="kuntur.job.edited"):
    """A user has set attributes. One event for each run of consecutive jobs."""

    user: str
    attributes: dict[str, str]
    """The new values as ClassAd text, visibly shortened where they are long."""


class RouteDecided(Detail, frozen=True, tag="kuntur.route.decided"):
    """Jobs were routed, or the verdicts on them changed. One event for consecutive jobs."""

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
    """Something stands in the copy's way, such as a site that does not answer."""

    attempt: int
    trouble: str


class RouteEnded(Detail, frozen=True, tag="kuntur.route.ended"):
    """The attempt is over, and no copy of it runs."""

    attempt: int
    route: str | None
    copy: str
    ending: str


JobDetail = (
    JobSubmitted
    | JobDeferred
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
    | JobLeft
    | JobEdited
    | RouteDecided
    | RoutePlaced
    | RouteStalled
    | RouteEnded
)


class AboutJobs(msgspec.Struct, frozen=True):
    """What every job and route event has besides its detail."""

    owner: str
    schedd: str
    cluster: int
    proc: int
    count: int
    """The event is about this many jobs, from `proc` on."""


class MatchMade(Detail, frozen=True, tag="kuntur.match.made"):
    """The negotiator offered a slot to `count` jobs of one shape."""

    owner: str
    schedd: str
    slot: str
    count: int


class AdArrived(Detail, frozen=True, tag="kuntur.ad.arrived"):
    """The collector has an ad that it had not. Dynamic slots have no ad events."""

    my_type: str


class AdChanged(Detail, frozen=True, tag="kuntur.ad.changed"):
    """A slot has entered or left the state Owner or Drained, or its last job has drained away."""

    my_type: str
    state: str
    activity: str
    previous_state: str
    reason: str
    """Of a drain."""


class AdWithdrawn(Detail, frozen=True, tag="kuntur.ad.withdrawn"):
    """Its sender, or an admin, has taken the ad back."""

    my_type: str


class AdExpired(Detail, frozen=True, tag="kuntur.ad.expired"):
    """The ad was not renewed within CLASSAD_LIFETIME."""

    my_type: str


class ServiceDetail(Detail, frozen=True):
    service: str
    name: str
    instance: str
    host: str
    pid: int

    @classmethod
    def of(cls, principal: Principal, instance: Instance, **more: Any) -> Self:
        return cls(*principal, instance.id, instance.host, instance.pid, **more)


class ServiceStarted(ServiceDetail, frozen=True, tag="kuntur.service.started"):
    """An instance of a service has joined the pool."""


class ServiceSeated(ServiceDetail, frozen=True, tag="kuntur.service.seated"):
    """It has taken a seat, at its start or over from another instance."""

    seat: str


class ServiceReloaded(ServiceDetail, frozen=True, tag="kuntur.service.reloaded"):
    """It has read its configuration again."""

    refused: Reason = ""
    """Why it has kept the old one. Empty if the new one is in force."""


class ServiceDraining(ServiceDetail, frozen=True, tag="kuntur.service.draining"):
    """An admin has told a startd to end its claims and take no new ones."""

    user: Reason
    reason: Reason
    speed: Speed
    resume: bool
    """It takes claims again as soon as it is empty."""


class ServiceUndrained(ServiceDetail, frozen=True, tag="kuntur.service.undrained"):
    """An admin has cancelled a startd's drain."""

    user: Reason


class ServiceStopped(ServiceDetail, frozen=True, tag="kuntur.service.stopped"):
    """It has left in good order."""


class ServiceGone(ServiceDetail, frozen=True, tag="kuntur.service.gone"):
    """It ended without a word, or is cut off. Another instance says so."""


class Announce(Message, frozen=True):
    """A startd cannot store events, so a collector does. Answered with `Noted` once it has."""

    number: Count
    """Counts the instance's events, so that one that is sent again has the same id."""
    at: Seconds
    detail: ServiceStarted | ServiceReloaded | ServiceDraining | ServiceUndrained | ServiceStopped


def event_types() -> list[type[Detail]]:
    return [
        kind for family in Detail.__subclasses__() for kind in family.__subclasses__() or [family]
    ]


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """A CloudEvent."""

    specversion: str = "1.0"
    id: str
    """A reader that sees it again has seen a repeat. It means nothing else."""
    source: str
    """`/kuntur/SERVICE/NAME`."""
    type: str
    subject: str
    """A job id, a cluster id, the name of an ad, or a kind of service."""
    time: str
    """RFC 3339, in UTC."""
    data: dict[str, Any]
    """The fields of the type's `Detail`, and in job and route events those of `AboutJobs`."""

    @property
    def bus_subject(self) -> str:
        _, family, verb = self.type.split(".")
        return event_subject(family, self.data.get("owner") or self.subject, verb)


def event_time(at: float) -> str:
    """RFC 3339 of a fixed width, so that the order of the texts is the order of the times."""
    second, milliseconds = divmod(round(at * 1e6) // 1000, 1000)
    return f"{_second(second)}.{milliseconds:03}Z"


@lru_cache(maxsize=16)
def _second(at: int) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat().removesuffix("+00:00")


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
    """Some stored events, perhaps none. Ask again with `cursor`."""

    events: list[tuple[str, Event]]
    """Each with the cursor that resumes after it."""
    cursor: str
    caught_up: bool
