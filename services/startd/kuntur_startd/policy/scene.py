"""What the rules see of one run at one moment, and what they say about it."""

from dataclasses import dataclass
from typing import Self

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr, Stored, Value, is_true, to_stored
from kuntur_proto.jobs import Evicted, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.verdicts import Verdict
from kuntur_startd.policy.rules import Policy
from kuntur_startd.policy.tenure import Stint, Tenure

_UNKNOWN = Expr("undefined")
_UNMEASURED: dict[str, Stored] = dict.fromkeys(
    ("MemoryUsage", "ResidentSetSize", "ImageSize", "DiskUsage", "RemoteUserCpu", "RemoteSysCpu"),
    _UNKNOWN,
)
_ONCE_EXITED = {"WANT_VACATE": True} | dict.fromkeys(
    ("PREEMPT", "SUSPEND", "WANT_HOLD", "KILL"), False
)


@dataclass(frozen=True, slots=True)
class Scene:
    policy: Policy
    tenure: Tenure
    stint: Stint
    slot: ClassAd
    job: ClassAd
    now: Now

    @classmethod
    def of(cls, policy: Policy, tenure: Tenure, slot: ClassAd, now: Now) -> Self:
        assert tenure.stint is not None
        slot = ClassAd(policy.as_attributes(), parent=slot)
        return cls(policy, tenure, tenure.stint, slot, measured_job(tenure), now)

    def value(self, rule: str) -> Value:
        return self.slot.evaluate(rule, self.job, now=self.now.wall)

    def says(self, rule: str) -> bool:
        """What is undefined or an error does not act, and nothing acts against a finished job."""
        if self.stint.exited and rule in _ONCE_EXITED:
            return _ONCE_EXITED[rule]
        return is_true(self.value(rule))

    def verdict(self, rule: str, action: str) -> Verdict:
        ads = self.slot, self.job, self.now.wall
        return self.policy.culprit(rule, *ads).verdict(action, *ads)

    def retirement_s(self) -> float:
        """What is left of it. A job may ask for less than the machine grants, never for more."""
        name, now = "MaxJobRetirementTime", self.now.wall
        granted = self.slot.integer(name, target=self.job, now=now)
        wanted = self.job.integer(name, granted, target=self.slot, now=now)
        return max(0.0, min(granted, wanted) - self.tenure.times_s(self.now)[0])

    def vacate_s(self) -> float:
        """A job that wants more than the machine grants can take it out of its retirement."""
        stint = self.stint
        granted = stint.slot.integer("MachineMaxVacateTime", target=stint.job, now=stint.began.wall)
        name = "JobMaxVacateTime" if "JobMaxVacateTime" in self.job else "KillSigTimeout"
        wanted = self.job.integer(name, granted, target=self.slot, now=self.now.wall)
        return max(0, min(wanted, max(granted, self.retirement_s())))

    def safe_s(self) -> float:
        """How long until a retiring job is told to stop, so as to be gone when retirement ends."""
        return max(0.0, self.retirement_s() - self.vacate_s())

    def preemption(self) -> Evicted:
        reason = f"the PREEMPT rule of {self.slot.string('Name')} was true"
        return Evicted(clip(reason), self.verdict("PREEMPT", "vacate"))

    def hold(self) -> Failed:
        reason, subcode = self.value("WANT_HOLD_REASON"), self.value("WANT_HOLD_SUBCODE")
        verdict = self.verdict("WANT_HOLD", "hold")
        if not isinstance(reason, str) or not reason:
            name = self.slot.string("Name")
            reason = f"the WANT_HOLD rule of {name} was true: {verdict.expression}"
        code = int(subcode) if isinstance(subcode, int | float) and 0 <= subcode < 2**31 else 0
        return Failed(clip(reason), HoldCode.STARTD_HELD_JOB, code, verdict)


def measured_job(tenure: Tenure) -> ClassAd:
    """The job's ad with the usage of this run. What earlier runs used is not held against it.

    Its requests stay what they were at its start, although by default they follow its usage.
    """
    stint = tenure.stint
    assert stint is not None
    own = _UNMEASURED | {"JobCurrentStartDate": int(stint.began.wall)}
    own["JobCurrentStartExecutingDate"] = stint.executing_since or _UNKNOWN
    for name in ("RequestMemory", "RequestDisk"):
        if isinstance(stint.job.get(name), Expr):
            own[name] = to_stored(stint.job.evaluate(name, stint.slot, now=stint.began.wall))
    if usage := stint.usage:
        own["JobState"] = "Suspended" if stint.turns % 2 else "Running"
        own["RemoteUserCpu"], own["RemoteSysCpu"] = usage.user_cpu_s, usage.system_cpu_s
    return ClassAd(own | stint.peaks(), parent=stint.job)
