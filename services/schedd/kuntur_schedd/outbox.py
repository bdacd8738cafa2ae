"""What the queue still owes to the event stream, to user logs and to history.

The outbox is part of the replayed state and of every snapshot. So nothing owed is lost in a
crash, its numbers are the same after one, and a reader that is stuck never stops compaction.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from kuntur_classad import ClassAd
from kuntur_proto.events import Event, JobDetail, JobSubmitted, make_event
from kuntur_proto.itinerary import Itinerary
from kuntur_proto.jobs import Exited, JobId
from kuntur_proto.subjects import Principal
from kuntur_proto.wire import Message

EVENTS = "events"
HISTORY = "history"
_LOGS = "logs/"


def logs_of(owner: str) -> str:
    return _LOGS + owner


class LogSpan(NamedTuple):
    """Consecutive jobs that share a user log. The path is bytes because it need not be UTF-8."""

    path: bytes
    proc: int
    jobs: int
    notes: tuple[str, ...] = ()
    """What their submit file wants said in the submit event."""


class Asides(Struct, frozen=True, omit_defaults=True):
    """What a user log tells of a run, and the event does not."""

    transfer_at: float | None = None
    """When the files began to move that are now in place: inputs at a start, outputs at an end."""
    busy_s: int | None = None
    """Since the job was given its slot."""
    devices: tuple[tuple[str, tuple[str, ...]], ...] = ()
    exited: Exited | None = None


NO_ASIDES = Asides()


class Notice(Message, frozen=True):
    """Something happened to `count` jobs, from `job` on."""

    number: int
    at: float
    owner: str
    job: JobId
    detail: JobDetail
    count: int = 1
    logs: tuple[LogSpan, ...] = ()
    owner_uid: int | None = None
    asides: Asides = NO_ASIDES

    @property
    def event_id(self) -> str:
        """The same after a replay. The number alone comes again in a new or restored queue."""
        return f"{self.number}-{int(self.at * 1e6):x}"


def job_event(schedd: Principal, notice: Notice) -> Event:
    job = notice.job
    of_cluster = notice.count > 1 or isinstance(notice.detail, JobSubmitted)
    subject = str(job.cluster if of_cluster else job)
    return make_event(
        schedd,
        notice.event_id,
        notice.at,
        subject,
        notice.detail,
        owner=notice.owner,
        schedd=schedd.name,
        cluster=job.cluster,
        proc=job.proc,
        count=notice.count,
    )


class Departure(Message, frozen=True):
    """A job has left the queue for history."""

    number: int
    owner: str
    job: JobId
    ending: str
    """The field of `Tally` that it counts in."""
    own: ClassAd
    """Its attributes, apart from those that it shares with its cluster."""
    dropped: tuple[str, ...] = ()
    """The shared attributes that it no longer has."""
    itinerary: Itinerary | None = None


Item = Notice | Departure


class Owed(NamedTuple):
    reader: str
    item: Item


@dataclass(slots=True)
class Outbox:
    last_number: int = 0
    pending: dict[str, deque[Item]] = field(default_factory=dict)
    fresh: list[Owed] = field(default_factory=list)
    """Added since the last commit."""

    def next_number(self) -> int:
        self.last_number += 1
        return self.last_number

    def add(self, reader: str, item: Item) -> None:
        self.pending.setdefault(reader, deque()).append(item)
        self.fresh.append(Owed(reader, item))

    def drop(self, reader: str, up_to: int) -> list[Item]:
        items, dropped = self.pending.get(reader, deque()), []
        while items and items[0].number <= up_to:
            dropped.append(items.popleft())
        if not items:
            self.pending.pop(reader, None)
        return dropped

    def number_of(self, event_id: str | None) -> int:
        """Of an event that is still owed, and 0 for any other: it may be an earlier queue's."""
        owed = (item for item in self.pending.get(EVENTS, ()) if isinstance(item, Notice))
        return next((notice.number for notice in owed if notice.event_id == event_id), 0)

    def everything(self) -> list[Owed]:
        return [Owed(reader, item) for reader, items in self.pending.items() for item in items]
