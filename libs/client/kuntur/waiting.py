"""Waiting for jobs, and what has become of each of them and of its outputs."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Literal

from kuntur.ads import Ad, job_id
from kuntur.errors import WaitTimeoutError
from kuntur_proto.commands import Tally
from kuntur_proto.jobs import JobId, JobStatus, signal_name

OUTCOME = (
    *("JobStatus", "ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
    *("HoldReason", "RemoveReason"),
)
"""The attributes that `outcome` reads."""

FORGOTTEN = "a job has failed or was removed, and history no longer has it: see MAX_HISTORY_LOG"

_FIRST_ANSWER_S = 2.0
"""Even a timeout of 0 looks once."""
_MOST_SHOWN = 5


@dataclass(slots=True)
class Delivery:
    jobs: set[JobId] = field(default_factory=set)
    """Those whose outputs have now been put in place, or discarded."""
    problems: list[str] = field(default_factory=list)
    """A sentence for each thing that could not be."""
    left_in_spool: bool = False
    """Some of that can still be fetched."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one job stood when a wait ended. `str` gives a sentence."""

    id: JobId
    state: Literal["succeeded", "failed", "held", "removed", "idle", "running"]
    """Idle or running only if it was released at that very moment."""
    reason: str
    """Such as "exited with code 3", or "is held: ..."."""
    exit_code: int | None = None
    exit_signal: int | None = None

    def __str__(self) -> str:
        return f"job {self.id} {self.reason}"


@dataclass(frozen=True, slots=True, repr=False)
class Result:
    """What a wait has found. It is true if it is `ok`."""

    jobs: tuple[Outcome, ...]
    """In the order of their ids."""
    problems: tuple[str, ...] = ()
    """A sentence for each spooled output that could not be put in its place, and one if history
    has dropped a job that did not succeed."""

    @property
    def failures(self) -> tuple[Outcome, ...]:
        """The jobs that have not succeeded."""
        return tuple(job for job in self.jobs if job.state != "succeeded")

    @property
    def ok(self) -> bool:
        return not self.failures and not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        counts = Counter(job.state for job in self.jobs)
        troubles = [*self.problems, *map(str, self.failures)]
        if more := len(troubles[_MOST_SHOWN:]):
            troubles[_MOST_SHOWN:] = [f"and {more} more"]
        states = ", ".join(f"{count} {state}" for state, count in counts.items())
        return "<Result: " + "\n  ".join([states, *troubles]) + ">"


def outcome(job: Ad) -> Outcome:
    id, unsaid = job_id(job), "no reason was given"
    match job.integer("JobStatus"):
        case JobStatus.HELD:
            return Outcome(id, "held", f"is held: {job.string('HoldReason', unsaid)}")
        case JobStatus.REMOVED:
            return Outcome(id, "removed", f"was removed: {job.string('RemoveReason', unsaid)}")
        case JobStatus.IDLE:
            return Outcome(id, "idle", "is idle")
        case JobStatus.RUNNING | JobStatus.SUSPENDED:
            return Outcome(id, "running", "is running")
    if job.boolean("ExitBySignal"):
        signal = job.integer("ExitSignal")
        return Outcome(id, "failed", f"was killed by {signal_name(signal)}", exit_signal=signal)
    code, wanted = job.integer("ExitCode"), job.integer("JobSuccessExitCode")
    if code == wanted:
        return Outcome(id, "succeeded", f"exited with code {code}", code)
    instead = f", and its success_exit_code is {wanted}" if wanted else ""
    return Outcome(id, "failed", f"exited with code {code}{instead}", code)


async def within(
    timeout_s: float | None, tallies: AsyncGenerator[Tally, None]
) -> AsyncGenerator[Tally, None]:
    """The same counts, or WaitTimeoutError if they go on for longer."""
    now = asyncio.get_running_loop().time()
    deadline = None if timeout_s is None else now + timeout_s
    due, last = None if deadline is None else max(deadline, now + _FIRST_ANSWER_S), None
    async with contextlib.aclosing(tallies):
        while last is None or last.idle or last.running:
            try:
                async with asyncio.timeout_at(due):
                    last = await anext(tallies)
            except TimeoutError:
                message = f"the jobs have not finished after {timeout_s:g} s"
                stand = f"{last}; " if last else ""
                raise WaitTimeoutError(message, f"{stand}they are left as they are") from None
            due = deadline
            yield last
