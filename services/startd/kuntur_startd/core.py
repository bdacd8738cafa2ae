"""The startd's core: its side of `kuntur_proto.claims`. Orders and time in, instructions out."""

import itertools
import math
from dataclasses import dataclass, field

import msgspec

from kuntur_bus.ads import Advertiser
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_classad.limits import Turn
from kuntur_pool.manifest import url_inputs
from kuntur_proto import claims
from kuntur_proto.ads import Resend
from kuntur_proto.claims import Boot, Booted, Claimed, Ended, Lost, Orders, Reports, Started
from kuntur_proto.jobs import Evicted, JobId
from kuntur_proto.machines import Draining, Speed
from kuntur_proto.matching import MakeRoom, submitter_of
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import ADS, Address, Principal, Role
from kuntur_proto.verdicts import Verdict
from kuntur_proto.why import Explanation
from kuntur_proto.wire import Message
from kuntur_startd.instructions import Extend, Instruction, Launch, RunKey
from kuntur_startd.machine import Machine
from kuntur_startd.peers import OpenClaim, Peer
from kuntur_startd.policy.explain import explain
from kuntur_startd.policy.readings import Reading
from kuntur_startd.policy.tenure import Tenure
from kuntur_startd.policy.warden import Drainage, Warden
from kuntur_startd.slots import ClaimedSlot, MisfitError, Slots, check_match

_UNUSED_CLAIM_S = 30.0
_COSTLY_STEPS = 200_000
"""Past this an offer gets no more claims, and a claim no more jobs: the negotiator paces them."""


@dataclass(slots=True)
class Step:
    instructions: list[Instruction] = field(default_factory=list)
    messages: list[tuple[Address, Message]] = field(default_factory=list)


class Core:
    """Make it only once the jobs of earlier boots are dead: it will say that they are."""

    def __init__(self, machine: Machine, boot: Boot, now: Now) -> None:
        self.slots = Slots(machine, now.wall)
        self.peers: dict[str, Peer] = {}
        self._boot = boot
        self._claim_ids = (f"{boot.id}.{number}" for number in itertools.count(1))
        self._leaving = False
        self._step = Step(messages=[(Address(Role.SCHEDD), Booted())])
        self.advertiser = Advertiser(boot.id, machine.pace, self._render)
        self._now = now
        self._by_slot: dict[str, OpenClaim] = {}
        self._warden = Warden(self.slots, self.advertiser, self._instruct, self._report_started)
        self._warden.review_standing(now)

    @property
    def is_running_jobs(self) -> bool:
        return any(claim.active for claim in self._by_slot.values())

    @property
    def settled(self) -> bool:
        """Nothing runs, and every result is committed."""
        return not any(peer.claims or peer.results for peer in self.peers.values())

    def configure(self, machine: Machine) -> None:
        self.slots.configure(machine)
        self.advertiser.set_pace(machine.pace)

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        match message:
            case Orders():
                self.on_orders(sender.name, message, now)
            case MakeRoom():
                self._make_room(message, now)
            case Resend():
                self.advertiser.feed.whole_wanted = True

    def on_orders(self, schedd: str, message: Orders, now: Now) -> None:
        if message.boot not in (None, self._boot):
            self._answer_for_earlier_boot(schedd, message)
            return
        peer = self.peers.setdefault(schedd, Peer(schedd, repeated_at=now.mono))
        if message.epoch < peer.epoch:
            return
        peer.epoch = message.epoch
        self._end_lapsed_lease(peer, now)
        grant = message.grant
        if grant and peer.take_grant(grant):
            self._step.instructions.append(Extend(schedd, peer.deadline))
        # A run needs a grant of its own, since the schedd may have given up on a late one.
        leased = bool(grant and now.mono < min(grant.stamp + grant.duration_s, peer.deadline))
        for order in message.orders:
            match order:
                case claims.Claim():
                    self._claim(peer, order, now)
                case claims.Run() if leased:
                    self._run(peer, order, now)
                case claims.Stop():
                    self._stop(peer, order, now)
                case claims.Release() if order.claim in peer.claims:
                    self._close(peer.claims[order.claim], "the schedd gave up the claim", 0, now)
                case claims.Committed():
                    peer.results.pop((order.claim, order.run), None)
                case claims.Probe():
                    peer.repeat_everything(now.mono)

    def on_report(self, schedd: str, report: Started | Ended, now: Now) -> None:
        """From the runner."""
        peer = self.peers[schedd]
        claim = peer.claims[report.claim]
        if isinstance(report, Started):
            self._warden.on_usage(claim, report.usage, now)
        else:
            self._finish(peer, claim, report, now)

    def on_exit(self, key: RunKey) -> None:
        """From the runner: the program has finished, and only its outputs are left to send."""
        if stint := self.peers[key.schedd].claims[key.claim].tenure.stint:
            stint.exited = True

    def on_pid(self, key: RunKey, pid: int | None) -> None:
        """From the runner. A restart from a checkpoint brings a new one."""
        claim = self.peers[key.schedd].claims[key.claim]
        if (stint := claim.tenure.stint) and stint.pid != pid:
            stint.pid = pid
            self.advertiser.touch(claim.slot.name)

    def on_reconnect(self, now: Now) -> None:
        self.advertiser.feed.whole_wanted = True
        for peer in self.peers.values():
            peer.repeat_everything(now.mono)

    def on_tick(self, now: Now) -> None:
        for peer in list(self.peers.values()):
            self._end_lapsed_lease(peer, now)
            for claim in list(peer.claims.values()):
                if not claim.active and now.mono > claim.tenure.since.mono + _UNUSED_CLAIM_S:
                    self._free(claim, now)
            if peer.needs_repeat(now.mono):
                peer.repeat_everything(now.mono)
            elif not (peer.claims or peer.results or peer.reports):
                del self.peers[peer.name]
        self._warden.on_tick(self._by_slot.values(), now)

    def on_reading(self, reading: Reading, now: Now) -> None:
        self._warden.on_reading(reading, self._by_slot.values(), now)

    def drain(
        self,
        reason: str,
        verdict: Verdict | None,
        now: Now,
        speed: Speed = Speed.GRACEFUL,
        *,
        resume: bool = False,
        since: int | None = None,
    ) -> Draining:
        """Retires every claim, and takes no more until it is cancelled or, with `resume`, done."""
        notice, claims = Evicted(clip(reason), verdict), list(self._by_slot.values())
        self._warden.set_drainage(Drainage(notice, resume, since or int(now.wall)), claims, now)
        for claim in claims:
            self._retire(claim, notice, speed, now)
        self._warden.review_standing(now)
        return self._warden.outlook(claims, now)

    def cancel_drain(self, now: Now) -> Draining | None:
        """None if there was no drain. Jobs that have been told to stop still do."""
        if self._warden.drainage is None:
            return None
        self._warden.set_drainage(None, self._by_slot.values(), now)
        self._warden.review_standing(now)
        return self._warden.outlook(self._by_slot.values(), now)

    def explain(self, schedd: str, job: JobId, now: Now) -> Explanation | None:
        for claim in self._by_slot.values():
            if claim.active and (claim.slot.schedd, claim.slot.job) == (schedd, job):
                return explain(job, self._warden.scene(claim, now))
        return None

    def leave(self, within_s: float, now: Now) -> None:
        """Evicts every job, withdraws the ads and takes no more claims."""
        self._leaving = True
        self.advertiser.touch_all()
        for claim in list(self._by_slot.values()):
            self._close(claim, "the startd was stopped", within_s, now)

    def take_step(self, now: Now) -> Step:
        step, self._step, self._now = self._step, Step(), now
        # The ads go first, so that the negotiator has them when the schedd settles its offer.
        if update := self.advertiser.take_update(now.mono):
            step.messages.append((ADS, update))
        for peer in self.peers.values():
            if peer.reports:
                reports = Reports(self._boot, now.mono, tuple(peer.reports))
                step.messages.append((Address(Role.SCHEDD, peer.name), reports))
                peer.reports = []
        return step

    def _make_room(self, request: MakeRoom, now: Now) -> None:
        for claim in [claim for claim in self._by_slot.values() if claim.id in request.claims]:
            if request.verdict:
                self._retire(claim, Evicted(request.reason, request.verdict), Speed.GRACEFUL, now)
            else:
                claim.closing = True

    def _render(self, name: str) -> ClassAd | None:
        if claim := self._by_slot.get(name):
            self._warden.describe(claim, self._now)
        return None if self._leaving else self.slots.ad(name)

    def _instruct(self, instruction: Instruction) -> None:
        self._step.instructions.append(instruction)

    def _report_started(self, claim: OpenClaim) -> None:
        if started := claim.started:
            self.peers[claim.slot.schedd].reports.append(started)

    def _answer_for_earlier_boot(self, schedd: str, message: Orders) -> None:
        boot = message.boot
        if boot is None or boot.home != self._boot.home:
            return
        reports: list[claims.Report] = []
        for order in message.orders:
            if isinstance(order, claims.Run | claims.Stop):
                reports.append(Lost(order.claim, f"{self.slots.machine.name} was restarted"))
            elif isinstance(order, claims.Probe):
                reports.append(claims.Holding({}))
        if reports:
            answer = Reports(boot, 0.0, tuple(reports))
            self._step.messages.append((Address(Role.SCHEDD, schedd), answer))

    def _claim(self, peer: Peer, order: claims.Claim, now: Now) -> None:
        carved: list[claims.Slot] = []
        ads: dict[str, ClassAd] = {}
        refusal = ""
        try:
            if self._leaving:
                raise MisfitError(f"{order.slot} is not on offer")
            self._warden.check_open(order.slot)
            turn = Turn(_COSTLY_STEPS)
            while len(carved) < order.count and turn.spent <= turn.steps:
                with turn:
                    slot = self.slots.claim(order.slot, order.job, peer.name, now.wall)
                claim = OpenClaim(next(self._claim_ids), slot, Tenure(now.wall, now))
                claim.submitter = submitter_of(order.job)
                peer.claims[claim.id] = self._by_slot[slot.name] = claim
                ads[claim.id] = self.slots.claimed_ad(slot)
                devices = tuple((name, tuple(ids)) for name, ids in slot.devices.items() if ids)
                carved.append(claims.Slot(claim.id, slot.name, slot.resources, devices))
                self._touch_with_parent(slot)
        except MisfitError as misfit:
            refusal = clip(str(misfit))
        peer.reports.append(Claimed(order.offer, tuple(carved), "" if carved else refusal, ads))
        peer.await_answer(now.mono)

    def _run(self, peer: Peer, order: claims.Run, now: Now) -> None:
        claim = self._take_run(peer, order.claim, order.run)
        if claim is None:
            return
        job, slot = order.ad, claim.slot
        self._warden.describe(claim, now)
        slot_ad = self.slots.claimed_ad(slot)
        try:
            self.slots.check_devices(slot)
            with Turn(_COSTLY_STEPS) as turn:
                check_match(ClassAd(order.as_matched, parent=job), slot_ad, now.wall)
            claim.closing |= turn.spent > turn.steps
        except MisfitError as misfit:
            claim.closing = True
            self._finish(peer, claim, Ended(claim.id, order.run, Evicted(clip(str(misfit)))), now)
            return
        claim.lease_s = order.lease_s or peer.lease_s
        self.slots.note_job(slot, job, slot_ad, now.wall)
        slot.job = order.job
        self._warden.on_launched(claim, job, slot_ad, now)
        environment, account = self.slots.environment(slot), self.slots.account(slot)
        transfer = _transfers(job, slot_ad)
        self._instruct(Launch(claim.key, order.job, job, slot_ad, transfer, environment, account))

    def _stop(self, peer: Peer, order: claims.Stop, now: Now) -> None:
        if claim := self._take_run(peer, order.claim, order.run):
            self._finish(peer, claim, Ended(claim.id, order.run, Evicted(order.reason)), now)
        claim = peer.claims.get(order.claim)
        if claim and claim.last_run == order.run and claim.active:
            within_s = 0 if order.fast else math.inf
            self._warden.evict(claim, Evicted(order.reason), now, within_s, order.status)

    def _take_run(self, peer: Peer, claim_id: str, run: int) -> OpenClaim | None:
        """The claim, if this is the first that it hears of the run."""
        claim = peer.claims.get(claim_id)
        if claim is None:
            waiting = [result for result in peer.results.values() if result.claim == claim_id]
            peer.reports += waiting or [
                Lost(claim_id, f"{self.slots.machine.name} had closed the claim")
            ]
            return None
        if run <= claim.last_run or claim.active:
            return None
        claim.last_run = run
        return claim

    def _finish(self, peer: Peer, claim: OpenClaim, result: Ended, now: Now) -> None:
        result = self._warden.on_ended(claim, result, now)
        claim.slot.job = None
        if claim.closing:
            result = msgspec.structs.replace(result, claim_closed=True)
            self._free(claim, now)
        peer.results[result.claim, result.run] = result
        peer.reports.append(result)
        peer.await_answer(now.mono)

    def _end_lapsed_lease(self, peer: Peer, now: Now) -> None:
        """The watchdog does the killing on time. This makes sure that the claims stay closed."""
        if now.mono < peer.deadline:
            return
        reason = f"the schedd did not renew its lease within {peer.lease_s:.0f} s"
        for claim in peer.claims.values():
            if claim.active:
                self._close(claim, reason, 0, now)

    def _retire(self, claim: OpenClaim, notice: Evicted, speed: Speed, now: Now) -> None:
        if claim.active:
            self._warden.give_notice(claim, notice, speed, now)
        else:
            self._free(claim, now)

    def _close(self, claim: OpenClaim, reason: str, within_s: float, now: Now) -> None:
        if claim.active:
            claim.closing = True
            self._warden.evict(claim, Evicted(reason), now, within_s)
        else:
            self._free(claim, now)

    def _free(self, claim: OpenClaim, now: Now) -> None:
        del self.peers[claim.slot.schedd].claims[claim.id], self._by_slot[claim.slot.name]
        self.slots.release(claim.slot)
        self._warden.on_freed(claim, now)
        self._touch_with_parent(claim.slot)

    def _touch_with_parent(self, slot: ClaimedSlot) -> None:
        self.advertiser.touch(slot.name)
        self.advertiser.touch(slot.parent.plan.name, urgent=True)


def _transfers(job: ClassAd, slot: ClassAd) -> bool:
    mode = job.string("ShouldTransferFiles", "IF_NEEDED").upper()
    if mode == "IF_NEEDED" and not job.boolean("WantFTOnCheckpoint"):
        apart = job.string("FileSystemDomain").lower() != slot.string("FileSystemDomain").lower()
        return apart or bool(url_inputs(job))
    return mode != "NO"
