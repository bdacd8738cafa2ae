"""Applies the machine's policy: moves slots through the table, and stops or suspends their jobs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from kuntur_bus.ads import Advertiser
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Stored, is_true, rank
from kuntur_proto.claims import Ended
from kuntur_proto.jobs import Evicted, Failed, JobStatus, Usage
from kuntur_proto.machines import Draining, Speed
from kuntur_proto.reasons import clip
from kuntur_proto.verdicts import Verdict
from kuntur_startd.instructions import Halt, Instruction, Note, Suspend
from kuntur_startd.memory import over_memory
from kuntur_startd.peers import OpenClaim
from kuntur_startd.policy import readings
from kuntur_startd.policy.scene import Scene
from kuntur_startd.policy.states import Transition, next_transition, standing_phase
from kuntur_startd.policy.tenure import Phase, Stint, phase_attributes
from kuntur_startd.slots import MisfitError, Slots, StandingSlot

_REVIEW_S = 0.9
"""Every second tick."""


@dataclass(frozen=True, slots=True)
class Drainage:
    notice: Evicted
    resume: bool
    since: int


class Warden:
    def __init__(
        self,
        slots: Slots,
        advertiser: Advertiser,
        instruct: Callable[[Instruction], None],
        report: Callable[[OpenClaim], None],
    ) -> None:
        self.drainage: Drainage | None = None
        self._slots = slots
        self._advertiser = advertiser
        self._instruct = instruct
        self._report = report
        self._standing: dict[str, Phase] = {}
        self._load = readings.Load()
        self._starts = readings.Starts()
        self._latches = readings.Latches()
        self._readings: dict[str, Stored] = {}
        self._review_at = self._show_readings_at = -math.inf

    def scene(self, claim: OpenClaim, now: Now) -> Scene:
        self.describe(claim, now)
        slot = self._slots.claimed_ad(claim.slot)
        return Scene.of(claim.slot.parent.plan.policy, claim.tenure, slot, now)

    def describe(self, claim: OpenClaim, now: Now) -> None:
        """Brings the timers in the slot's ad up to date."""
        claim.slot.attributes = self._machine_wide() | claim.tenure.as_attributes(now)
        claim.slot.attributes["PublicClaimId"] = claim.id
        if claim.submitter != claim.slot.user:
            claim.slot.attributes["AccountingGroup"] = claim.submitter

    def check_open(self, name: str) -> None:
        if self.drainage:
            raise MisfitError(f"{name} takes no jobs: {self.drainage.notice.reason}")
        if self._standing.get(name) is Phase.OWNER:
            raise MisfitError(f"{name} takes no jobs while its IS_OWNER is true")

    def on_launched(self, claim: OpenClaim, job: ClassAd, slot: ClassAd, now: Now) -> None:
        claim.tenure.rank = rank(slot, job, now=now.wall)
        self._enter(claim, Phase.BUSY, now)
        claim.tenure.stint = Stint(job, slot, now)
        self._starts.total += 1

    def on_usage(self, claim: OpenClaim, usage: Usage, now: Now) -> None:
        stint, limit_mib = claim.tenure.stint, claim.slot.resources.memory_mib
        assert stint is not None
        stint.measure(usage)
        stint.executing_since = stint.executing_since or int(now.wall)
        if stint.is_news(usage):
            told, stint.told = stint.told, usage
            if not told or (told.memory_kib, told.disk_kib) != (usage.memory_kib, usage.disk_kib):
                self._advertiser.touch(claim.slot.name)
            self._report(claim)
        if usage.memory_kib > 1024 * limit_mib and claim.slot.parent.plan.policy.limits_memory:
            self._review(claim, now)  # an admin's own rule for this has the first word
            hold = over_memory(stint.job, stint.slot, usage.memory_kib, now.wall)
            self.evict(claim, hold, now, within_s=0)

    def on_ended(self, claim: OpenClaim, result: Ended, now: Now) -> Ended:
        """The runner knows that it was told to stop a job, but not what was to become of it."""
        tenure = claim.tenure
        if tenure.stint and tenure.stint.outcome and isinstance(result.outcome, Evicted):
            result = replace(result, outcome=tenure.stint.outcome)
        self._enter(claim, Phase.IDLE, now)
        if tenure.notice or self._standing.get(claim.slot.parent.plan.name) is Phase.OWNER:
            claim.closing = True
        return result

    def on_freed(self, claim: OpenClaim, now: Now) -> None:
        parent = claim.slot.parent
        if not parent.plan.partitionable:
            parent.unclaimed_at = int(now.wall)
        if self.drainage and not self._slots.claimed:
            self.review_standing(now)

    def on_tick(self, claims: Iterable[OpenClaim], now: Now) -> None:
        if now.mono < self._review_at:
            return
        self._review_at = now.mono + _REVIEW_S
        for claim in claims:
            watched = claim.slot.parent.plan.policy.watches_jobs or claim.tenure.phase != Phase.BUSY
            if watched and claim.active:
                self._review(claim, now)
        self.review_standing(now)

    def on_reading(self, reading: readings.Reading, claims: Iterable[OpenClaim], now: Now) -> None:
        """Rules see each reading. The pool sees them as often only where an ad depends on them."""
        cpus_usage = sum(c.tenure.stint.cpus_usage for c in claims if c.tenure.stint)
        self._readings = self._load.as_attributes(reading, cpus_usage)
        self._readings |= self._starts.as_attributes()
        machine = self._slots.machine
        without_jobs = ClassAd(self._readings | {"CondorLoadAvg": 0.0}, machine.ad)
        self._readings |= self._latches.as_attributes(machine.latches, without_jobs, now.wall)
        is_due = now.mono >= self._show_readings_at
        if is_due:
            self._show_readings_at = now.mono + machine.pace.interval_s
        for name, slot in self._slots.standing.items():
            slot.attributes |= self._readings
            if is_due or _depends_on(slot.base, ("CondorLoadAvg", *self._readings)):
                self._advertiser.touch(name)

    def give_notice(self, claim: OpenClaim, notice: Evicted, speed: Speed, now: Now) -> None:
        """For a claim with a job. A notice stands, unless it is a drain's and so may be revoked."""
        tenure = claim.tenure
        if tenure.notice is None or (self.drainage and tenure.notice is self.drainage.notice):
            tenure.notice = notice
        if speed is Speed.GRACEFUL:
            self._review(claim, now)
        else:
            self.evict(claim, notice, now, within_s=0 if speed is Speed.FAST else math.inf)

    def set_drainage(self, new: Drainage | None, claims: Iterable[OpenClaim], now: Now) -> None:
        """Takes back the last drain's notices. Jobs that have been told to stop still do."""
        old, self.drainage = self.drainage, new
        for claim in claims:
            if old and claim.tenure.notice is old.notice and not _is_stopping(claim):
                claim.tenure.notice = new.notice if new else None
                self._review(claim, now)
            self._advertiser.touch(claim.slot.name)
        self._standing.clear()

    def outlook(self, claims: Iterable[OpenClaim], now: Now) -> Draining:
        times_s = []
        for claim in claims:
            if (stint := claim.tenure.stint) and stint.outcome:
                times_s.append(stint.kill_at - now.mono)
            elif stint and claim.tenure.notice:
                scene = self.scene(claim, now)
                times_s.append(scene.safe_s() + scene.vacate_s())
        return Draining(len(times_s), min(max([0.0, *times_s]), 1e11))

    def evict(
        self,
        claim: OpenClaim,
        outcome: Evicted | Failed,
        now: Now,
        within_s: float = math.inf,
        status: JobStatus = JobStatus.IDLE,
    ) -> None:
        """Tells the job to stop. The first outcome stands, and so does the earliest kill."""
        stint = claim.tenure.stint
        assert stint is not None
        grace_s = min(within_s, self.scene(claim, now).vacate_s()) if within_s else 0
        if stint.outcome is None:
            stint.outcome = outcome
        elif claim.tenure.phase is Phase.KILLING or (
            grace_s and now.mono + grace_s >= stint.kill_at
        ):
            return
        stint.kill_at = now.mono + grace_s
        self._move(claim, Phase.VACATING if grace_s else Phase.KILLING, outcome.reason, now)
        status = JobStatus.HELD if isinstance(outcome, Failed) else status
        self._instruct(Halt(claim.key, outcome.reason, grace_s, status))

    def review_standing(self, now: Now) -> None:
        has_claims = bool(self._slots.claimed)
        if self.drainage and self.drainage.resume and not has_claims:
            self._instruct(Note("the machine is drained, and takes jobs again"))
            self.set_drainage(None, (), now)
        for name, slot in self._slots.standing.items():
            phase = standing_phase(
                draining=self.drainage is not None,
                has_claims=has_claims,
                is_owner=slot.plan.policy.watches_owner and self._is_owner(slot, now),
            )
            if phase is not self._standing.get(name):
                self._standing[name] = phase
                self._show_standing(slot, phase, now)

    def _show_standing(self, slot: StandingSlot, phase: Phase, now: Now) -> None:
        was = slot.attributes
        state, activity = was.get("State", "Unclaimed"), was.get("Activity", "Idle")
        slot.attributes = self._machine_wide() | {"CurrentRank": 0.0, "CondorLoadAvg": 0.0}
        if phase is not Phase.UNCLAIMED:
            slot.attributes |= phase_attributes(phase, now.wall, now.wall)
            if state == phase.state:
                slot.attributes["EnteredCurrentState"] = was["EnteredCurrentState"]
        if (state, activity) != phase.value:
            slot.unclaimed_at = int(now.wall)
            self._instruct(Note(f"{slot.plan.name} is {phase}"))
        self._advertiser.touch(slot.plan.name, urgent=True)

    def _is_owner(self, slot: StandingSlot, now: Now) -> bool:
        ad = ClassAd(slot.plan.policy.as_attributes(), parent=self._slots.ad(slot.plan.name))
        return is_true(ad.evaluate("IS_OWNER", now=now.wall))

    def _machine_wide(self) -> dict[str, Stored]:
        if (drainage := self.drainage) is None:
            return dict(self._readings)
        return self._readings | {
            "Draining": True,
            "DrainReason": drainage.notice.reason,
            "LastDrainStartTime": drainage.since,
        }

    def _review(self, claim: OpenClaim, now: Now) -> None:
        while transition := next_transition(scene := self.scene(claim, now)):
            self._take(claim, transition, scene)

    def _take(self, claim: OpenClaim, transition: Transition, scene: Scene) -> None:
        tenure, stint, now, rule = claim.tenure, scene.stint, scene.now, transition.rule
        if stint.outcome:
            why = "its time to vacate is over"
            if rule:
                verdict = scene.verdict(rule, "kill")
                stint.outcome, why = _cut_short(stint.outcome, verdict), f"{rule} is true"
            self.evict(claim, Evicted(why), now, within_s=0)
        elif transition.target.state == "Preempting":
            outcome = scene.hold() if stint.preempted and scene.says("WANT_HOLD") else tenure.notice
            assert outcome is not None
            self.evict(claim, outcome, now, 0 if transition.target is Phase.KILLING else math.inf)
        else:
            self._take_while_claimed(claim, transition, scene)

    def _take_while_claimed(self, claim: OpenClaim, transition: Transition, scene: Scene) -> None:
        tenure, stint, now, rule = claim.tenure, scene.stint, scene.now, transition.rule
        if rule == "PREEMPT":
            stint.preempted, tenure.notice = True, scene.preemption()
        verdict = None
        if Phase.SUSPENDED in (tenure.phase, transition.target):
            verdict = scene.verdict(rule, "suspend" if rule == "SUSPEND" else "continue")
        why = f"{rule} is true" if rule else tenure.notice.reason if tenure.notice else "reprieved"
        self._move(claim, transition.target, why, now, verdict)

    def _move(
        self, claim: OpenClaim, phase: Phase, why: str, now: Now, verdict: Verdict | None = None
    ) -> None:
        stint, suspended = claim.tenure.stint, phase is Phase.SUSPENDED
        assert stint is not None
        if suspended != (claim.tenure.phase is Phase.SUSPENDED):
            stint.turns, stint.turned_by = stint.turns + 1, verdict
            self._instruct(Suspend(claim.key, suspended))
            self._report(claim)
        if phase is not claim.tenure.phase:
            self._enter(claim, phase, now)
            slot = claim.slot
            job = (slot.schedd, slot.job) if slot.job else None
            self._instruct(Note(f"{slot.name} is {phase} with job {slot.job}: {why}", job))

    def _enter(self, claim: OpenClaim, phase: Phase, now: Now) -> None:
        claim.tenure.enter(phase, now)
        self._advertiser.touch(claim.slot.name)


def _is_stopping(claim: OpenClaim) -> bool:
    return claim.tenure.stint is None or claim.tenure.stint.outcome is not None


def _cut_short(outcome: Evicted | Failed, kill: Verdict) -> Evicted | Failed:
    """An outcome has room for one verdict, and a hold's reason is the admin's own."""
    if outcome.verdict is None:
        return replace(outcome, verdict=kill)
    if isinstance(outcome, Failed):
        return outcome
    return replace(outcome, reason=clip(f"{outcome.reason}, and then KILL ({kill.place}) was true"))


def _depends_on(ad: ClassAd, names: Iterable[str]) -> bool:
    uses = ad.references(ad)
    return not (uses.my | uses.target | uses.unscoped).isdisjoint(map(str.lower, names))
