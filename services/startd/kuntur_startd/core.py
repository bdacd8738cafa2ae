"""The startd's core: its side of `kuntur_proto.claims`. Orders and time in, instructions out."""

import itertools
from dataclasses import dataclass, field

import msgspec

from kuntur_bus.ads import Advertiser
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_pool.manifest import url_inputs
from kuntur_proto import claims
from kuntur_proto.claims import Boot, Booted, Claimed, Ended, Lost, Orders, Reports, Started
from kuntur_proto.jobs import Evicted
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import ADS, Address, Role
from kuntur_proto.wire import Message
from kuntur_startd.instructions import Extend, Halt, Instruction, Launch, RunKey
from kuntur_startd.machine import Machine
from kuntur_startd.peers import OpenClaim, Peer
from kuntur_startd.slots import ClaimedSlot, MisfitError, Slots, check_match

_UNUSED_CLAIM_S = 30.0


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
        for name in self.slots.standing:
            self.advertiser.touch(name)

    @property
    def settled(self) -> bool:
        """Nothing runs, and every result is committed."""
        return not any(peer.claims or peer.results for peer in self.peers.values())

    def configure(self, machine: Machine) -> None:
        self.slots.configure(machine)
        self.advertiser.set_pace(machine.pace)

    def on_orders(self, schedd: str, message: Orders, now: Now) -> None:
        if message.boot not in (None, self._boot):
            self._answer_for_earlier_boot(schedd, message)
            return
        peer = self.peers.setdefault(schedd, Peer(schedd))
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
                    self._close(peer, peer.claims[order.claim], "the schedd gave up the claim", 0)
                case claims.Committed():
                    peer.results.pop((order.claim, order.run), None)
                case claims.Probe():
                    peer.repeat_everything(now.mono)

    def on_report(self, schedd: str, report: Started | Ended, now: Now) -> None:
        """From the runner."""
        peer = self.peers[schedd]
        claim = peer.claims[report.claim]
        if isinstance(report, Started):
            claim.started = report
            peer.reports.append(report)
        else:
            self._finish(peer, claim, report, now)

    def on_reconnect(self, now: Now) -> None:
        self.advertiser.feed.whole_wanted = True
        for peer in self.peers.values():
            peer.repeat_everything(now.mono)

    def on_tick(self, now: Now) -> None:
        for peer in list(self.peers.values()):
            self._end_lapsed_lease(peer, now)
            for claim in list(peer.claims.values()):
                if not claim.active and now.mono > claim.idle_since + _UNUSED_CLAIM_S:
                    self._free(peer, claim)
            if peer.needs_repeat(now.mono):
                peer.repeat_everything(now.mono)
            elif not (peer.claims or peer.results or peer.reports):
                del self.peers[peer.name]

    def leave(self, grace_s: float) -> None:
        """Evicts every job, withdraws the ads and takes no more claims."""
        self._leaving = True
        self.advertiser.touch_all()
        for peer in self.peers.values():
            for claim in list(peer.claims.values()):
                self._close(peer, claim, "the startd was stopped", min(grace_s, claim.grace_s))

    def take_step(self, now: Now) -> Step:
        step, self._step = self._step, Step()
        # The ads go first, so that the negotiator has them when the schedd settles its offer.
        if update := self.advertiser.take_update(now.mono):
            step.messages.append((ADS, update))
        for peer in self.peers.values():
            if peer.reports:
                reports = Reports(self._boot, now.mono, tuple(peer.reports))
                step.messages.append((Address(Role.SCHEDD, peer.name), reports))
                peer.reports = []
        return step

    def _render(self, name: str) -> ClassAd | None:
        return None if self._leaving else self.slots.ad(name)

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
        refusal = ""
        try:
            if self._leaving:
                raise MisfitError(f"{order.slot} is not on offer")
            for _ in range(order.count):
                slot = self.slots.claim(order.slot, order.job, peer.name, now.wall)
                claim = OpenClaim(next(self._claim_ids), slot, idle_since=now.mono)
                peer.claims[claim.id] = claim
                carved.append(claims.Slot(claim.id, slot.name, slot.resources))
                self._touch_with_parent(slot)
        except MisfitError as misfit:
            refusal = clip(str(misfit))
        peer.reports.append(Claimed(order.offer, tuple(carved), "" if carved else refusal))
        peer.await_answer(now.mono)

    def _run(self, peer: Peer, order: claims.Run, now: Now) -> None:
        claim = self._take_run(peer, order.claim, order.run)
        if claim is None:
            return
        job, slot = order.ad, claim.slot
        slot_ad = self.slots.claimed_ad(slot)
        try:
            check_match(ClassAd(order.as_matched, parent=job), slot_ad, now.wall)
        except MisfitError as misfit:
            claim.closing = True
            self._finish(peer, claim, Ended(claim.id, order.run, Evicted(clip(str(misfit)))), now)
            return
        claim.active = True
        claim.grace_s = _grace_s(job, slot_ad, now.wall)
        slot.job, slot.active_since = order.job, int(now.wall)
        self.advertiser.touch(slot.name)
        key = RunKey(peer.name, claim.id, order.run)
        self._step.instructions.append(
            Launch(key, order.job, job, slot_ad, _transfers(job, slot_ad))
        )

    def _stop(self, peer: Peer, order: claims.Stop, now: Now) -> None:
        if claim := self._take_run(peer, order.claim, order.run):
            self._finish(peer, claim, Ended(claim.id, order.run, Evicted(order.reason)), now)
        claim = peer.claims.get(order.claim)
        if claim and claim.last_run == order.run and claim.active and not claim.slot.vacating:
            self._halt(peer, claim, order.reason, claim.grace_s)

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
        claim.active, claim.started, claim.idle_since = False, None, now.mono
        claim.slot.job, claim.slot.vacating, claim.slot.active_since = None, False, int(now.wall)
        self.advertiser.touch(claim.slot.name)
        if claim.closing:
            result = msgspec.structs.replace(result, claim_closed=True)
            self._free(peer, claim)
        peer.results[result.claim, result.run] = result
        peer.reports.append(result)
        peer.await_answer(now.mono)

    def _end_lapsed_lease(self, peer: Peer, now: Now) -> None:
        """The watchdog does the killing on time. This makes sure that the claims stay closed."""
        if now.mono < peer.deadline:
            return
        reason = f"the schedd did not renew its lease within {peer.lease_s:.0f} s"
        for claim in peer.claims.values():
            if claim.active and not (claim.closing and claim.grace_s == 0):
                claim.grace_s = 0
                self._close(peer, claim, reason, 0)

    def _close(self, peer: Peer, claim: OpenClaim, reason: str, grace_s: float) -> None:
        if claim.active:
            claim.closing = True
            self._halt(peer, claim, reason, grace_s)
        else:
            self._free(peer, claim)

    def _halt(self, peer: Peer, claim: OpenClaim, reason: str, grace_s: float) -> None:
        claim.slot.vacating = True
        self.advertiser.touch(claim.slot.name)
        key = RunKey(peer.name, claim.id, claim.last_run)
        self._step.instructions.append(Halt(key, reason, grace_s))

    def _free(self, peer: Peer, claim: OpenClaim) -> None:
        del peer.claims[claim.id]
        self.slots.release(claim.slot)
        self._touch_with_parent(claim.slot)

    def _touch_with_parent(self, slot: ClaimedSlot) -> None:
        self.advertiser.touch(slot.name)
        self.advertiser.touch(slot.parent.plan.name, urgent=True)


def _grace_s(job: ClassAd, slot: ClassAd, now: float) -> float:
    most = slot.integer("MachineMaxVacateTime", target=job, now=now)
    return max(0, min(most, job.integer("JobMaxVacateTime", most, target=slot, now=now)))


def _transfers(job: ClassAd, slot: ClassAd) -> bool:
    mode = job.string("ShouldTransferFiles", "IF_NEEDED").upper()
    if mode == "IF_NEEDED":
        apart = job.string("FileSystemDomain").lower() != slot.string("FileSystemDomain").lower()
        return apart or bool(url_inputs(job))
    return mode != "NO"
