"""What users and admins ask of a startd, and its answers."""

from enum import StrEnum

from kuntur_proto.commands import Key
from kuntur_proto.jobs import Count, JobId, Seconds
from kuntur_proto.reasons import Reason
from kuntur_proto.wire import Message


class Speed(StrEnum):
    """Which of the machine's promises to a job are kept when its claim must end."""

    GRACEFUL = "graceful"
    """Its retirement time and its time to vacate."""
    QUICK = "quick"
    """Its time to vacate."""
    FAST = "fast"
    """None."""


class Drain(Message, frozen=True):
    """End every claim and take no new one. It replaces a drain that is under way."""

    key: Key
    speed: Speed = Speed.GRACEFUL
    resume: bool = False
    """Take claims again as soon as the machine is empty."""
    reason: Reason = ""


class CancelDrain(Message, frozen=True):
    key: Key


class Draining(Message, frozen=True):
    """The answer to both: the jobs that are on their way out."""

    jobs: Count = 0
    longest_s: Seconds = 0.0
    """Until the last of them is killed, as the rules stand now."""


class ExplainRun(Message, frozen=True):
    """Asks how the machine's policy stands for a job. The answer is an `Explanation`."""

    schedd: str
    job: JobId


MachineCommand = Drain | CancelDrain | ExplainRun
