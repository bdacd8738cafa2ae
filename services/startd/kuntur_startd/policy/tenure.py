"""Where a claim stands: its state and activity, its timers, and why it is on its way out."""

from dataclasses import dataclass
from enum import Enum

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Stored
from kuntur_proto.jobs import Evicted, Failed, Usage
from kuntur_proto.verdicts import Verdict

_SHORTEST_CPU_WINDOW_S = 1.0
_NEWSWORTHY_GROWTH = 1.02
_NEWSWORTHY_AGEING = 1.25


class Phase(Enum):
    """HTCondor's State and Activity."""

    OWNER = "Owner", "Idle"
    UNCLAIMED = "Unclaimed", "Idle"
    DRAINING = "Drained", "Retiring"
    DRAINED = "Drained", "Idle"
    IDLE = "Claimed", "Idle"
    BUSY = "Claimed", "Busy"
    SUSPENDED = "Claimed", "Suspended"
    RETIRING = "Claimed", "Retiring"
    VACATING = "Preempting", "Vacating"
    KILLING = "Preempting", "Killing"

    def __init__(self, state: str, activity: str) -> None:
        self.state = state
        self.activity = activity

    def __str__(self) -> str:
        return f"{self.state}/{self.activity}"


@dataclass(slots=True, eq=False)
class Stint:
    """One run under a claim."""

    job: ClassAd
    slot: ClassAd
    """As it was when the run began, and promised the job its time to vacate."""
    began: Now
    usage: Usage | None = None
    """None until the job's process exists."""
    told: Usage | None = None
    """The last sample that was news."""
    executing_since: int | None = None
    pid: int | None = None
    cpus_usage: float = 0.0
    cpus_measured: Usage = Usage()  # noqa: RUF009
    run_s: float = 0.0
    suspended_s: float = 0.0
    """Both up to the last change of phase."""
    turns: int = 0
    """How often it has been suspended or continued."""
    turned_by: Verdict | None = None
    preempted: bool = False
    """PREEMPT has been true. That is for good."""
    exited: bool = False
    """Its program has finished, and its outputs are on their way."""
    outcome: Evicted | Failed | None = None
    """Set when the job is told to stop."""
    kill_at: float = float("inf")

    def peaks(self) -> dict[str, Stored]:
        """What has been measured so far."""
        peaks: dict[str, Stored] = {}
        if usage := self.usage:
            peaks["DiskUsage"] = usage.disk_kib
            if usage.memory_kib:
                peaks["ResidentSetSize"] = peaks["ImageSize"] = usage.memory_kib
                peaks["MemoryUsage"] = -(-usage.memory_kib // 1024)
        return peaks

    def is_news(self, usage: Usage) -> bool:
        """Every sample of every job in a large pool would be more than a schedd can read."""
        return (told := self.told) is None or (
            usage.wall_s >= told.wall_s * _NEWSWORTHY_AGEING
            or usage.memory_kib > told.memory_kib * _NEWSWORTHY_GROWTH
            or usage.disk_kib > told.disk_kib * _NEWSWORTHY_GROWTH
        )

    def measure(self, usage: Usage) -> None:
        self.usage, before = usage, self.cpus_measured
        if (window_s := usage.wall_s - before.wall_s) >= _SHORTEST_CPU_WINDOW_S:
            cpu_s = usage.user_cpu_s + usage.system_cpu_s - before.user_cpu_s - before.system_cpu_s
            self.cpus_usage, self.cpus_measured = round(max(cpu_s, 0) / window_s, 2), usage


@dataclass(slots=True, eq=False)
class Tenure:
    state_since: float
    since: Now
    phase: Phase = Phase.IDLE
    rank: float = 0.0
    stint: Stint | None = None
    notice: Evicted | None = None
    """Why the claim must end. It then takes no more runs."""
    run_s: float = 0.0
    suspended_s: float = 0.0
    """Of the runs that are over."""

    def enter(self, phase: Phase, now: Now) -> None:
        if stint := self.stint:
            stint.run_s, stint.suspended_s = self.times_s(now)
            if phase is Phase.IDLE:
                self.run_s += stint.run_s
                self.suspended_s += stint.suspended_s
                self.stint = None
        if phase.state != self.phase.state:
            self.state_since = now.wall
        self.phase, self.since = phase, now

    def times_s(self, now: Now) -> tuple[float, float]:
        """How long the present job has run, and how long it has been suspended."""
        if (stint := self.stint) is None:
            return 0.0, 0.0
        lately_s = now.mono - self.since.mono
        if self.phase is Phase.SUSPENDED:
            return stint.run_s, stint.suspended_s + lately_s
        return stint.run_s + lately_s, stint.suspended_s

    def as_attributes(self, now: Now) -> dict[str, Stored]:
        run_s, suspended_s = self.times_s(now)
        attributes = phase_attributes(self.phase, self.state_since, self.since.wall)
        attributes["CurrentRank"] = self.rank
        attributes["TotalClaimRunTime"] = int(self.run_s + run_s)
        attributes["TotalClaimSuspendTime"] = int(self.suspended_s + suspended_s)
        if stint := self.stint:
            attributes["JobStart"] = int(stint.began.wall)
            attributes["TotalJobRunTime"] = int(run_s)
            attributes["TotalJobSuspendTime"] = int(suspended_s)
            attributes |= stint.peaks()
            if stint.pid:
                attributes["JobPid"] = stint.pid
        attributes["CpusUsage"] = attributes["CondorLoadAvg"] = stint.cpus_usage if stint else 0.0
        return attributes


def phase_attributes(phase: Phase, state_since: float, since: float) -> dict[str, Stored]:
    return {
        "State": phase.state,
        "Activity": phase.activity,
        "EnteredCurrentState": int(state_since),
        "EnteredCurrentActivity": int(since),
    }
