"""What the queue's log holds. Each record is a fact; the queue is their replay.

These classes and their tags are a stored format: add fields with defaults, and rename nothing.
"""

from enum import StrEnum

from msgspec import Struct

from kuntur_classad import AdTable, ClassAd
from kuntur_proto.claims import Boot, Ended, Slot
from kuntur_proto.commands import Action
from kuntur_proto.jobs import JobId
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message


class Fact(Message, frozen=True):
    at: float


class ClusterSubmitted(Fact, frozen=True):
    key: str
    owner: str
    cluster: int
    jobs: AdTable
    warnings: tuple[str, ...] = ()


class JobsActedOn(Fact, frozen=True):
    key: str
    action: Action
    jobs: list[JobId]
    reason: str
    problems: tuple[str, ...] = ()


class JobsEdited(Fact, frozen=True):
    key: str
    user: str
    jobs: list[JobId]
    """In order."""
    attributes: ClassAd
    warnings: tuple[str, ...] = ()


class RunAssigned(Fact, frozen=True):
    run: int
    job: JobId
    startd: str
    boot: Boot
    slot: Slot
    lease_s: float
    machine_history: int = 1
    """How many values of each noted attribute the job keeps."""


class RunStarted(Fact, frozen=True):
    run: int


class RunTurned(Fact, frozen=True):
    """The machine has suspended the job if `turns` is odd, and else let it go on."""

    run: int
    turns: int
    verdict: Verdict | None = None


class OutputsStaged(Fact, frozen=True):
    """The result is safe. The run ends when its outputs have been moved into place."""

    result: Ended


class Effect(StrEnum):
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    VACATE = "vacate"
    RETRY = "retry"
    DEFER = "defer"


class Ruling(Struct, frozen=True, omit_defaults=True):
    """All that a rule has decided, so that replay evaluates nothing."""

    effect: Effect
    verdict: Verdict
    reason: str = ""
    code: int = 0
    subcode: int = 0
    changes: ClassAd | None = None


class RuleFired(Fact, frozen=True):
    job: JobId
    ruling: Ruling


class RunEnded(Fact, frozen=True):
    result: Ended
    ruling: Ruling | None = None
    """In place of what the outcome would lead to."""
    stays: bool = False
    """If the job completes, it stays in the queue."""


class Delivered(Fact, frozen=True):
    """Each reader of the outbox that is named has taken everything up to its number."""

    marks: dict[str, int]


Record = (
    ClusterSubmitted
    | JobsActedOn
    | JobsEdited
    | RunAssigned
    | RunStarted
    | RunTurned
    | OutputsStaged
    | RunEnded
    | RuleFired
    | Delivered
)
