"""What the startd's core tells the runner to do. Deadlines are on `kuntur_bus.clock.monotonic`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_proto.jobs import JobId, JobStatus


class RunKey(NamedTuple):
    schedd: str
    claim: str
    run: int


@dataclass(frozen=True, slots=True)
class Launch:
    key: RunKey
    job: JobId
    ad: ClassAd
    slot: ClassAd
    transfer: bool
    """Files go through the schedd. Otherwise the job runs in place, in its Iwd."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """What the slot adds to the job's environment, such as its assigned devices."""
    account: str | None = None
    """The account that the slot's jobs run as. None: the job's owner."""


@dataclass(frozen=True, slots=True)
class Halt:
    key: RunKey
    reason: str
    grace_s: float
    status: JobStatus = JobStatus.IDLE
    """What the job is about to be, which chooses among its kill signals."""


@dataclass(frozen=True, slots=True)
class Suspend:
    """Stops every process of the run, or lets them go on. A `Halt` lets them go on for good."""

    key: RunKey
    suspended: bool


@dataclass(frozen=True, slots=True)
class Extend:
    """Every process of this schedd's jobs must be gone by the deadline, whatever the startd does.

    Comes before the first `Launch` under a lease. No process may start after the deadline.
    """

    schedd: str
    deadline: float


@dataclass(frozen=True, slots=True)
class Note:
    """A line for the startd's log."""

    text: str
    job: tuple[str, JobId] | None = None
    """With its schedd."""


Instruction = Launch | Halt | Suspend | Extend | Note
