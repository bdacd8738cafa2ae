"""The words for a job: its id, its status, and how a run of it ends."""

import signal
from enum import IntEnum
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from kuntur_proto.reasons import Reason
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message

Count = Annotated[int, Meta(ge=0, le=2**62)]
MAX_SECONDS = 1e11
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
"""A duration, or a time since the epoch. The bounds also keep out NaN."""

EXPANDED = "MATCH_EXP_"
"""Before an attribute's name: its value for the latest run, with `$$()` filled in."""


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    SUSPENDED = 7
    """Only in an ad: to the queue, such a job is running."""


class HoldCode(IntEnum):
    """HTCondor's values of HoldReasonCode."""

    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    JOB_POLICY_UNDEFINED = 5
    CANNOT_CREATE_PROCESS = 6
    CANNOT_OPEN_OUTPUT = 7
    CANNOT_OPEN_INPUT = 8
    TRANSFER_OUTPUT_ERROR = 12
    TRANSFER_INPUT_ERROR = 13
    INITIAL_DIRECTORY_ERROR = 14
    SUBMITTED_ON_HOLD = 15
    SPOOLING_INPUT = 16
    MISSED_DEFERRAL = 20
    STARTD_HELD_JOB = 21
    CANNOT_ACCESS_ACCOUNT = 23
    INVALID_CRON = 25
    SYSTEM_POLICY = 26
    OUT_OF_RESOURCES = 34
    INVALID_DOCKER_IMAGE = 35
    SINGULARITY_TEST_FAILED = 45
    JOB_DURATION_EXCEEDED = 46
    EXECUTE_DURATION_EXCEEDED = 47


class Usage(Struct, frozen=True):
    """What one run has used so far. Memory and disk are peaks."""

    wall_s: Seconds = 0.0
    user_cpu_s: Seconds = 0.0
    system_cpu_s: Seconds = 0.0
    memory_kib: Count = 0
    disk_kib: Count = 0
    input_bytes: Count = 0
    output_bytes: Count = 0


class Resources(Struct, frozen=True):
    cpus: Count = 0
    memory_mib: Count = 0
    disk_kib: Count = 0
    custom: tuple[tuple[str, Count], ...] = ()
    """GPUs and the like, in the order of their names."""


class Exited(Message, frozen=True):
    """The job ended of its own accord: by a signal if there is one, else with the code."""

    code: Count = 0
    signal: Count | None = None


class Evicted(Message, frozen=True):
    """The run was cut short or never began. The job may run again."""

    reason: Reason
    verdict: Verdict | None = None


class Failed(Message, frozen=True):
    """The job cannot succeed until someone mends what the reason names. It is held."""

    reason: Reason
    code: Count
    subcode: Count = 0
    verdict: Verdict | None = None


Outcome = Exited | Evicted | Failed


def signal_name(number: int) -> str:
    try:
        return f"signal {number} ({signal.Signals(number).name})"
    except ValueError:
        return f"signal {number}"
