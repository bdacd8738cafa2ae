"""One turn of the schedd: records to commit, and what may happen only once they are."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kuntur_classad import ClassAd
from kuntur_proto.claims import Ended
from kuntur_proto.subjects import Address
from kuntur_proto.wire import Message
from kuntur_schedd.outbox import Owed
from kuntur_schedd.queue import Job, Queue
from kuntur_schedd.records import Record
from kuntur_schedd.transitions import apply


@dataclass(frozen=True, slots=True)
class Publish:
    """Move a run's staged outputs into place, and tell the core how it went."""

    ad: ClassAd
    result: Ended


@dataclass(frozen=True, slots=True)
class Discard:
    """Remove whatever an abandoned run may have staged."""

    ad: ClassAd
    claim: str
    run: int


@dataclass(slots=True)
class Step:
    records: list[Record] = field(default_factory=list)
    grants_lease: bool = False
    proves_itself: bool = False
    messages: list[tuple[Address, Message]] = field(default_factory=list)
    replies: list[tuple[str, Message]] = field(default_factory=list)
    chores: list[Publish | Discard] = field(default_factory=list)
    owed: list[Owed] = field(default_factory=list)

    @property
    def must_commit(self) -> bool:
        """A schedd that has been replaced finds out by writing. It must not extend a lease
        before it has, since its successor counts every lease from the takeover."""
        return bool(self.records) or self.grants_lease or self.proves_itself


class Journal:
    """The queue, running ahead of the log by the step that is being gathered."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.step = Step(owed=queue.outbox.everything())
        self._half_applied = False

    def record(self, record: Record) -> Iterable[Job]:
        self._check_whole()
        self._half_applied = True
        jobs = apply(self.queue, record)
        self._half_applied = False
        self.step.records.append(record)
        return jobs

    def take(self) -> Step:
        self._check_whole()
        step, self.step = self.step, Step()
        step.owed += self.queue.outbox.fresh
        self.queue.outbox.fresh.clear()
        return step

    def _check_whole(self) -> None:
        if self._half_applied:
            raise RuntimeError("a record failed halfway, so the queue no longer follows its log")
