"""What users ask of a schedd, and its answers.

A command that changes the queue carries a `key` of the client's choosing. The schedd answers a
repeated key as it did the first time, so a client may retry for up to `KEY_LIFETIME_S`.
"""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct, field

from kuntur_classad import AdTable, ClassAd
from kuntur_classad.table import AdChain
from kuntur_proto.itinerary import QueryItinerary
from kuntur_proto.jobs import Count, JobId
from kuntur_proto.reasons import Reason
from kuntur_proto.spool import SpooledInput
from kuntur_proto.users import OWNER_UID
from kuntur_proto.wire import Message

KEY_LIFETIME_S = 3600
Key = Annotated[str, Meta(min_length=1, max_length=64)]


class Selection(Message, frozen=True):
    """The jobs in any of `clusters`, `jobs` and `owners` for which `constraint` is true.

    With all three empty, the constraint alone decides.
    """

    clusters: tuple[Count, ...] = ()
    jobs: tuple[JobId, ...] = ()
    owners: tuple[str, ...] = ()
    constraint: str | None = None


class ReserveCluster(Message, frozen=True):
    """Asks for the cluster id that `$(Cluster)` will stand for in the submission of this key."""

    key: Key


class ClusterReserved(Message, frozen=True):
    cluster: int
    view: str = ""
    """Names the files that the schedd sees. A process with the same view sees the same files."""


class CancelReservation(Message, frozen=True):
    """Nothing will be submitted under this key. Answered with `ReservationLost`."""

    key: Key


class Submit(Message, frozen=True):
    key: Key
    cluster: Count
    jobs: AdTable
    spooled: tuple[SpooledInput, ...] | None = None
    """What was uploaded under this key. None: the schedd reaches the jobs' files in place."""
    guess: ClusterReserved | None = None
    """In place of a reservation: what the client expects that `ReserveCluster` would answer."""


class Submitted(Message, frozen=True):
    cluster: int
    count: int
    warnings: tuple[str, ...] = ()


class ReservationLost(Message, frozen=True):
    """Nothing was queued: the schedd has restarted, or a guess was wrong. Reserve a cluster."""


class Action(StrEnum):
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    VACATE = "vacate"


class Act(Message, frozen=True):
    key: Key
    action: Action
    selection: Selection
    reason: Reason = ""
    force: bool = False
    """A removal does not wait to hear that the copy of a routed or grid job has ended."""
    fast: bool = False
    """A job that is running is killed at once, with no time to vacate."""
    subcode: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    """A hold's HoldReasonSubCode."""
    marks: bool = False
    """As condor_rm: unless forced, a job with `leave_in_queue = true` stays, even if completed."""


class Obstacle(StrEnum):
    """Why an action passed a job over."""

    NOT_FOUND = "not_found"
    NOT_SELECTED = "not_selected"
    NOT_PERMITTED = "not_permitted"
    WRONG_STATUS = "wrong_status"
    ALREADY_DONE = "already_done"


class Acted(Message, frozen=True):
    changed: int
    problems: tuple[str, ...] = ()
    """A sentence for each thing that was named but could not be changed."""
    obstacles: tuple[tuple[JobId, Obstacle], ...] = ()
    """The jobs that were named by their ids, and passed over."""
    passed_over: dict[Obstacle, int] = field(default_factory=dict)
    """Counts those, and the selected jobs that were passed over."""


FIXED_ATTRIBUTES = frozenset(
    {"mytype", "targettype", "clusterid", "procid", "globaljobid", "owner", "user", "qdate"}
    | {"jobuniverse", "totalsubmitprocs", OWNER_UID.lower()}
)
"""What no edit changes, in any pool."""


class Edit(Message, frozen=True):
    """Sets the attributes in all the selected jobs, or in none."""

    key: Key
    selection: Selection
    attributes: ClassAd
    allow_near_miss: bool = False
    rehearsal: bool = False
    """The answer is the same, but nothing is changed."""


class Edited(Message, frozen=True):
    count: int
    warnings: tuple[str, ...] = ()


class QueryQueue(Message, frozen=True):
    """Jobs in the order of their ids. Answered with a `JobPage`."""

    selection: Selection = Selection()
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None


class QueryHistory(Message, frozen=True):
    """Finished jobs: the latest first, or `forwards`."""

    selection: Selection = Selection()
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None
    after: tuple[JobId, ...] = ()
    """Only jobs that finished after all of these."""
    forwards: bool = False


class AdPage(Message, frozen=True):
    """Part of a query's answer, perhaps empty. Ask again with `cursor` until it is None."""

    ads: list[ClassAd]
    cursor: str | None = None


class Siblings(Struct, frozen=True, omit_defaults=True):
    """Jobs of one cluster."""

    first: ClassAd
    others: AdTable | None = None
    """A row for each further job, with the attributes in which it may differ from the first."""

    @property
    def count(self) -> int:
        return 1 + len(self.others or ())


class JobPage(Message, frozen=True):
    """Like an `AdPage`, but what neighbouring jobs have in common is there only once."""

    groups: list[Siblings]
    cursor: str | None = None

    @property
    def ads(self) -> AdChain:
        firsts: list[ClassAd] = []
        parts: list[AdTable | list[ClassAd]] = [firsts]
        for group in self.groups:
            firsts.append(group.first.copy() if group.others else group.first)
            if group.others:
                firsts = []
                parts += [AdTable(group.first, group.others.columns, group.others.rows), firsts]
        return AdChain(parts)


class CountJobs(Message, frozen=True):
    """How far some jobs have come, in the queue and in history together.

    Once they are done or in trouble, or with `await_logs`, the answer waits briefly for their user
    logs and events to be written.
    """

    clusters: tuple[Count, ...] = ()
    jobs: tuple[JobId, ...] = ()
    await_logs: bool = False


class Tally(Message, frozen=True):
    idle: int = 0
    running: int = 0
    held: int = 0
    succeeded: int = 0
    failed: int = 0
    """Completed by a signal or with an exit code other than its success_exit_code, or 0."""
    removed: int = 0
    trouble: ClassAd | None = None
    """The id, status, exit and reasons of one job that is held, failed or removed, unless
    history has dropped all those."""

    @property
    def done(self) -> int:
        return self.succeeded + self.failed + self.removed

    @property
    def total(self) -> int:
        return self.done + self.idle + self.running + self.held

    def __str__(self) -> str:
        """Such as "2 succeeded, 1 running"."""
        states = ("succeeded", "failed", "removed", "running", "idle", "held")
        return ", ".join(f"{count} {state}" for state in states if (count := getattr(self, state)))


class Stage(StrEnum):
    """The fields of `Tally`."""

    IDLE = "idle"
    RUNNING = "running"
    HELD = "held"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REMOVED = "removed"


class SearchJobs(Message, frozen=True):
    """Answered with an `AdPage`, which has a cursor even when it has reached the `limit`."""

    selection: Selection = Selection()
    text: str = ""
    """Part of a job's name, owner, group, command, arguments, machine or hold reason."""
    status: Stage | None = None
    history: bool = False
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None


class Summarize(Message, frozen=True):
    """Answered with a `Summary`, from counts that the schedd keeps anyway."""


class Queued(Struct, frozen=True):
    idle: int
    running: int
    held: int
    total: int
    """With those that have ended but are still in the queue."""


class Summary(Message, frozen=True):
    owners: dict[str, Queued]
    finished: int
    """The jobs that have completed since this instance of the schedd took over."""
    instance: str


class TakeCensus(Message, frozen=True):
    """Answered with a `Census`, from counts that the schedd keeps anyway."""


class Census(Message, frozen=True):
    owners: dict[str, dict[str, int]]
    """How many queued jobs each has, by the name of their status."""
    is_admin: bool
    """Of the sender."""


JobQuery = (
    QueryQueue | QueryHistory | SearchJobs | CountJobs | Summarize | TakeCensus | QueryItinerary
)
Command = ReserveCluster | CancelReservation | Submit | Act | Edit | JobQuery
