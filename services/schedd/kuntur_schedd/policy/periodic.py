"""The rules for a job in the queue, in HTCondor's order. The first that fires decides."""

from typing import NamedTuple

from kuntur_classad import ClassAd, Expr, is_true
from kuntur_proto.jobs import HoldCode, JobStatus, Usage
from kuntur_schedd import attributes
from kuntur_schedd.policy import deferral
from kuntur_schedd.policy.site import SitePolicy
from kuntur_schedd.policy.trial import Trial, named
from kuntur_schedd.queue import Job, Run, overlay
from kuntur_schedd.records import Effect, Ruling

_LONGEST_REST_S = 60
_NEVER_RELEASED = (HoldCode.USER_REQUEST, HoldCode.SPOOLING_INPUT)
_CHECKPOINTED = "JobLastCheckpointTime"
_DURATIONS = (
    ("AllowedJobDuration", "JobCurrentStartDate", HoldCode.JOB_DURATION_EXCEEDED),
    ("AllowedExecuteDuration", "JobCurrentStartExecutingDate", HoldCode.EXECUTE_DURATION_EXCEEDED),
)


class Finding(NamedTuple):
    ruling: Ruling | None = None
    timed: bool = False
    """Time alone may bring a ruling."""
    alike: bool = False
    """The same goes for every job of the cluster that is still as it was submitted."""
    releasing: bool = False
    """A rule has said to release the job, which only has to rest first."""


def examine(job: Job, site: SitePolicy, at: float) -> Finding:
    if job.status is JobStatus.REMOVED or (job.run and job.run.staged):
        return Finding()
    ad = running_ad(job.run, job.run.usage) if job.run else job.ad()
    examination = _Examination(job, ad, site, at)
    with examination.budget:
        return examination.finding()


def running_ad(run: Run, usage: Usage) -> ClassAd:
    """With what rules expect to see of a run that is under way."""
    ad, began = run.job.ad(), int(run.assigned.at)
    if run.assigned.handed:
        if not run.started:
            return ad
        began = ad.integer("JobCurrentStartDate")
    earlier_s = attributes.total_usage(ad, Usage()).wall_s
    live = attributes.on_sample(usage) if run.started else {}
    live["ShadowBday"] = began
    live["RemoteWallClockTime"] = Expr(f"{earlier_s!r} + (time() - {began})")
    if not run.started:
        live["JobCurrentStartExecutingDate"] = None
    return overlay(ad, live)


def rest_s(times: int) -> int:
    """How long a rule waits to undo, yet again, what has now happened to a job so many times."""
    return 0 if times < 2 else min(1 << min(times - 2, 10), _LONGEST_REST_S)


class _Examination(Trial):
    _waiting = _releasing = False

    def finding(self) -> Finding:
        match self.job.status:
            case JobStatus.IDLE:
                ruling = self.first_true(Effect.HOLD, "PeriodicHold")
            case JobStatus.RUNNING:
                ruling = self._overdue() or self._vacate()
                ruling = ruling or self.first_true(Effect.HOLD, "PeriodicHold")
            case JobStatus.HELD:
                ruling = self._release()
            case _:
                ruling = self._dismiss()
        ruling = ruling or self.first_true(Effect.REMOVE, "PeriodicRemove")
        if ruling is None and self.job.status is JobStatus.IDLE and deferral.applies(self):
            ruling, self._waiting = deferral.examine(self), True
        if self.job.status in (JobStatus.IDLE, JobStatus.RUNNING):
            ruling = ruling or self.hold_if_too_costly()
        if ruling or self.budget.spent:
            return Finding(ruling)
        reads = self.reads()
        differing = {"procid", "globaljobid", *map(str.lower, self.job.cluster.columns)}
        return Finding(
            timed=self._waiting or (reads.volatile and self.site.interval_s > 0),
            alike=not reads.dynamic and reads.my.isdisjoint(differing),
            releasing=self._releasing,
        )

    def _overdue(self) -> Ruling | None:
        for attribute, start, code in _DURATIONS:
            if (limit_s := self.number(attribute)) is None:
                continue
            self._waiting = True
            if (began := self.number(start)) is None:
                continue
            saved = self.number(_CHECKPOINTED) or 0
            since = (
                _CHECKPOINTED if attribute == "AllowedExecuteDuration" and saved > began else start
            )
            if int(self.at) - (self.number(since) or 0) > limit_s:
                rule = self.own_rule(attribute, f"time() - {since} > {attribute}")
                reason = f"the job has exceeded its {named(rule)} of {limit_s:.0f} s"
                return self.ruling(Effect.HOLD, rule, reason, code)
        return None

    def _vacate(self) -> Ruling | None:
        run = self.job.run
        if run is None or not run.started or run.stop_reason is not None:
            return None
        ruling = self.first_true(Effect.VACATE, "PeriodicVacate")
        return ruling if ruling and self._has_rested("NumJobStarts") else None

    def _release(self) -> Ruling | None:
        if self.value("HoldReasonCode") in _NEVER_RELEASED:
            return None
        ruling = self.first_true(Effect.RELEASE, "PeriodicRelease")
        self._releasing = ruling is not None
        return ruling if ruling and not self.job.run and self._has_rested("NumHolds") else None

    def _dismiss(self) -> Ruling | None:
        if is_true(self.value("LeaveJobInQueue")):
            return None
        return self.ruling(Effect.REMOVE, self.own_rule("LeaveJobInQueue"), "")

    def _has_rested(self, counter: str) -> bool:
        """Or a pair of rules could toss a job to and fro as fast as the log can be written."""
        self._waiting = True
        since = self.ad.integer("EnteredCurrentStatus", now=self.at)
        return not 0 <= self.at - since < rest_s(self.ad.integer(counter, now=self.at))
