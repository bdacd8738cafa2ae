"""What the queue's log holds. Each record is a fact; the queue is their replay.

These classes and their tags are a stored format: add fields with defaults, and rename nothing.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, field

from kuntur_classad import AdTable, ClassAd
from kuntur_proto.claims import Boot, Ended, Slot
from kuntur_proto.commands import Act, Action, Obstacle
from kuntur_proto.decisions import Decision
from kuntur_proto.handover import Fence
from kuntur_proto.jobs import JobId, JobStatus, Usage
from kuntur_proto.matching import Charge
from kuntur_proto.spool import SpooledInput
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message
from kuntur_schedd.copies.ledger import SourceId
from kuntur_schedd.spool.ledger import Bundle

NOTHING = "false"
"""What a router without routes wants."""
NO_KEY = ""
"""In a record that no user's command has caused, and whose answer need not be remembered."""


class Fact(Message, frozen=True):
    at: float


class Spooled(Message, frozen=True):
    """A cluster's files are kept in the spool, and these are its inputs."""

    bundle: Bundle | None
    index: tuple[SpooledInput, ...]


class ClusterSubmitted(Fact, frozen=True):
    key: str
    owner: str
    cluster: int
    jobs: AdTable
    warnings: tuple[str, ...] = ()
    spooled: Spooled | None = None


class Span(NamedTuple):
    """Consecutive jobs."""

    cluster: int
    proc: int
    jobs: int = 1


class Unfinished(Struct, frozen=True):
    """What a schedd that takes over needs, to carry an action out to its end."""

    act: Act
    user: str
    is_admin: bool
    last: JobId
    """Jobs that were submitted after the command are not its business."""


class JobsActedOn(Fact, frozen=True):
    key: str
    action: Action
    jobs: list[Span]
    """The jobs of one span are idle or held, and alike in all that the action reads or writes."""
    reason: str
    problems: tuple[str, ...] = ()
    obstacles: tuple[tuple[JobId, Obstacle], ...] = ()
    passed_over: dict[Obstacle, int] = field(default_factory=dict)
    fast: bool = False
    subcode: int = 0
    force: bool = False
    marks: bool = False
    done_up_to: JobId | None = None
    """The command goes on after this job, in another record."""
    unfinished: Unfinished | None = None
    """Only the first of several records has this, and the problems."""


class JobsEdited(Fact, frozen=True):
    key: str
    user: str
    jobs: list[Span]
    """In order."""
    attributes: ClassAd
    warnings: tuple[str, ...] = ()


class Handed(Struct, frozen=True):
    manager: str
    destination: tuple[str, ...]
    decision: Decision | None
    """None for a grid job."""

    @property
    def route(self) -> str | None:
        return self.decision.chosen if self.decision else None


class RunAssigned(Fact, frozen=True):
    run: int
    job: JobId
    startd: str
    boot: Boot
    slot: Slot
    lease_s: float
    machine_history: int = 1
    """How many values of each noted attribute the job keeps."""
    substitutions: ClassAd | None = None
    """The MATCH_* attributes of a job that uses `$$()`."""
    charge: Charge | None = None
    noted: ClassAd | None = None
    """The slot's values for `job_machine_attrs`."""
    handed: Handed | None = None
    """The router holds the run: there is no startd or lease, and the slot names the destination."""
    as_matched: ClassAd | None = None
    """What the match read of the attributes that this record changes, for the startd's check."""
    count: int = 1
    """Of a handover: so many jobs from `job` on, all with the same past, get runs from `run` on."""


class RunStarted(Fact, frozen=True):
    run: int
    fetched: bool = False
    """Inputs were transferred for it."""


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


class Restored(Fact, frozen=True):
    """The queue has come from a backup. Numbers that it gave out after that are not used again."""

    floor: int


class Delivered(Fact, frozen=True):
    """Each reader of the outbox that is named has taken everything up to its number."""

    marks: dict[str, int]


class OutputsSpooled(Fact, frozen=True):
    """The staged outputs of a spooled job wait in this bundle."""

    run: int
    bundle: Bundle


class Checkpointed(Fact, frozen=True):
    run: int
    number: int
    bundle: Bundle


class SpoolFetched(Fact, frozen=True):
    cluster: int
    runs: tuple[int, ...]
    log_mark: int


class SpoolSwept(Fact, frozen=True):
    """Comes before any bundle is deleted. A schedd that has been replaced cannot write it, and so
    never takes its successor's bundles for garbage."""

    expired: tuple[int, ...]
    """The clusters that were not fetched in time."""


class RouterChanged(Fact, frozen=True):
    """A router has attached, or has been silent for so long that it keeps only its reserve."""

    queue_id: str = ""
    name: str = ""
    wants: str = NOTHING
    reserves: str = NOTHING


class JobsJudged(Fact, frozen=True):
    """The router has decided on these, and they stay here."""

    jobs: list[JobId]
    decision: Decision
    trouble: str = ""
    attributes: ClassAd | None = None
    """Set in place by the route."""
    unset: tuple[str, ...] = ()


class CopySeen(Fact, frozen=True):
    """How the copy of a job that was handed over stands, after a change."""

    run: int
    remote_id: str = ""
    status: JobStatus = JobStatus.IDLE
    starts: int = 0
    host: str = ""
    trouble: str = ""
    attributes: ClassAd | None = None
    usage: Usage = Usage()
    """The last sample before it, for the user log if the copy was evicted."""
    substitutions: ClassAd | None = None
    """The MATCH_EXP_* attributes that name its outputs."""
    ignored: tuple[str, ...] = ()
    """Every attribute so far that the router offered, and the job could not take."""


class SessionOpened(Fact, frozen=True):
    source: SourceId
    fence: Fence


class CopiesPlaced(Fact, frozen=True):
    """Follows the cluster's submission, in the same step."""

    source: SourceId
    cluster: int
    runs: tuple[int, ...]
    """The source's, by proc."""


class CopiesForgotten(Fact, frozen=True):
    source: SourceId
    runs: tuple[int, ...]


class GuestAllowed(Fact, frozen=True):
    name: str
    owners: tuple[str, ...]
    uids: dict[str, int] = {}  # noqa: RUF012


CopyRecord = SessionOpened | CopiesPlaced | CopiesForgotten | GuestAllowed
SpoolRecord = OutputsSpooled | Checkpointed | SpoolFetched | SpoolSwept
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
    | Restored
    | RouterChanged
    | JobsJudged
    | CopySeen
    | CopyRecord
    | SpoolRecord
)
