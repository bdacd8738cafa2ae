"""From offer to claim to run to result: the schedd's side of `kuntur_proto.claims`."""

from collections.abc import Callable, Iterable
from operator import attrgetter

import msgspec

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_bus.pages import ad_bytes
from kuntur_classad import ClassAd
from kuntur_classad.limits import Budget
from kuntur_proto import claims
from kuntur_proto.claims import Boot, Claimed, Ended, Holding, Lost, Orders, Reports, Started
from kuntur_proto.handover import Take
from kuntur_proto.jobs import Evicted, Failed, JobStatus
from kuntur_proto.matching import LABEL_STEPS, Charge, Offers, submitter_of
from kuntur_proto.reasons import clip
from kuntur_proto.slots import is_foreign
from kuntur_proto.subjects import Address, Role
from kuntur_schedd import backlog
from kuntur_schedd.backlog import Backlog
from kuntur_schedd.demand import Claiming, DemandFeed
from kuntur_schedd.handover import moves
from kuntur_schedd.handover.gate import Gate
from kuntur_schedd.leases import HeldClaim, Lease, Leases, lease_for
from kuntur_schedd.policy import endings, machines
from kuntur_schedd.policy.agenda import Agenda
from kuntur_schedd.queue import Job, Run
from kuntur_schedd.records import OutputsStaged, Record, RunAssigned, RunStarted, RunTurned
from kuntur_schedd.settings import Settings
from kuntur_schedd.shapes import Shape, Shapes
from kuntur_schedd.sites import Sites
from kuntur_schedd.step import Discard, Journal, Publish
from kuntur_schedd.substitution import substitutions, with_fixed_files


class Dispatch:
    def __init__(self, journal: Journal, settings: Settings, epoch: int, now: Now) -> None:
        self.settings = settings
        self.gate = Gate(journal.queue)
        self.shapes = Shapes(self.gate.admits)
        self.demand = DemandFeed(epoch, self.shapes, now.wall)
        self.on_stirred: Callable[[list[Job]], None] = lambda _: None
        self._sites = Sites(self.gate, self.demand, self.reshape)
        self._journal = journal
        self._epoch = epoch
        self._leases = Leases()
        self._active: dict[Lease, None] = {}
        """The leases that have something to send."""
        self._least_priority: dict[str, int] = {}
        """By submitter: no claim that takes more jobs has a lower one."""
        self.backlog = Backlog()
        if journal.queue.size > backlog.MANY:
            self.gate.refresh((run.job for run in journal.queue.runs.values()), now.wall)
            for cluster in journal.queue.clusters.values():
                self.backlog.add(cluster.live(), self.on_jobs_changed)
        else:
            self.gate.refresh(journal.queue.jobs(), now.wall)
            self.shapes.refresh(journal.queue.jobs())
        for run in journal.queue.runs.values():
            self._adopt(run, now)
        self._sites.recount((run.job for run in journal.queue.runs.values()), now)
        self.probe(None, now)
        self.agenda = Agenda(journal.queue, settings.policy, self.carry_out)

    def configure(self, settings: Settings) -> None:
        if settings.policy != self.settings.policy:
            self.agenda = Agenda(self._journal.queue, settings.policy, self.carry_out)
        self.settings = settings

    def on_jobs_changed(self, jobs: Iterable[Job], now: Now, mirrored: Job | None = None) -> None:
        """The router is not told of a change that it has `mirrored` itself."""
        jobs = list(jobs)
        if len(jobs) > backlog.MANY:
            resting, jobs = [job for job in jobs if not job.run], [job for job in jobs if job.run]
            self.shapes.withdraw(resting)
            self.gate.withdraw(resting)
            self.backlog.add(resting, self.on_jobs_changed)
        self.stir(jobs)
        for job in jobs:
            run = job.run
            if run and run.stop_reason is not None and not run.staged and not run.assigned.handed:
                lease = self._leases.of(run.assigned.startd)[run.assigned.boot]
                self._order_run(lease, lease.claims[run.claim], now)
        self.gate.refresh((job for job in jobs if job is not mirrored), now.wall)
        self._sites.recount(jobs, now)
        self.reshape(jobs)

    def stir(self, jobs: list[Job]) -> None:
        """Something about them has changed, if only their usage."""
        self.agenda.stir(jobs)
        self.on_stirred(jobs)

    def reshape(self, jobs: list[Job]) -> None:
        for job in jobs:
            if shape := self.shapes.of(job):
                self.demand.shrunk(shape)
        if made := self.shapes.refresh(jobs):
            self._make_way(made)

    def shape_by(self, names: frozenset[str]) -> None:
        if len(jobs := self.shapes.shape_by(names)) > backlog.MANY:
            self.shapes.withdraw(jobs)
            self.backlog.add(jobs, lambda part, _: self.reshape(part))
        else:
            self.shapes.refresh(jobs)

    def on_wants_changed(self, now: Now) -> None:
        """The router wants other jobs than before."""

        def review(part: list[Job], now: Now) -> None:
            self.gate.review(part, now.wall)
            self.reshape(part)

        self.gate.read_wants()
        if len(jobs := list(self._journal.queue.jobs())) > backlog.MANY:
            self.shapes.withdraw(jobs)
            self.backlog.add(jobs, review)
        else:
            self.reshape(self.gate.review(jobs, now.wall))

    def on_offers(self, message: Offers, now: Now) -> None:
        for claiming in self.demand.on_offers(message, now):
            offer, shape = claiming.offer, claiming.shape
            if offer.site is not None:
                self._match_site(claiming, now)
                continue
            count = min(offer.count, len(shape.jobs))
            claim = claims.Claim(offer.id, offer.slot, count, shape.first().ad())
            startd = Address(Role.STARTD, offer.startd)
            self._journal.step.messages.append((startd, Orders(self._epoch, (claim,))))

    def on_reports(self, startd: str, message: Reports, now: Now) -> None:
        lease = self._lease(startd, message.boot, now)
        lease.hear(message.stamp, now.mono)
        self._active[lease] = None
        for report in message.reports:
            match report:
                case Claimed():
                    self._on_claimed(lease, report, now)
                case Started():
                    self._on_started(lease, report, now)
                case Ended():
                    self._on_ended(lease, report, now)
                case Lost() if report.claim in lease.claims:
                    self._abandon(lease.claims.pop(report.claim), report.reason, now)
                case Holding():
                    self._reconcile(lease, report, now)

    def conclude(self, run: Run, result: Ended, now: Now) -> None:
        """Nothing of the run is left running. It ends once its outputs are in place."""
        if result.outputs and run.job.status not in (JobStatus.HELD, JobStatus.REMOVED):
            self._journal.record(OutputsStaged(now.wall, result))
            self._journal.step.chores.append(Publish(run.ad(), result))
        else:
            self._close(run, result, now)

    def on_published(self, number: int, failure: Failed | None, now: Now) -> None:
        run = self._journal.queue.runs[number]
        result = run.staged
        assert result is not None
        if failure:
            result = msgspec.structs.replace(result, outcome=failure)
        self._end(run, result, now)

    def on_tick(self, now: Now) -> None:
        for id, claiming in list(self.demand.claiming.items()):
            if now.mono >= claiming.give_up_at:
                self.demand.settle(id, f"{claiming.offer.startd} did not answer")
        for lease in [lease for lease in self._leases if now.mono >= lease.quiet_until]:
            lease.ad_bytes = 0
            for run in lease.lapsed(now.mono):
                reason = (
                    f"{lease.startd} was silent for {now.mono - lease.heard_at:.0f} s, and the "
                    f"job's lease (job_lease_duration, or JOB_DEFAULT_LEASE_DURATION) is "
                    f"{run.assigned.lease_s:.0f} s"
                )
                self._abandon(lease.claims.pop(run.claim), reason, now)
            if not lease.claims:
                self._leases.remove(lease)
            elif lease.needs_probe(now.mono):
                lease.probe(now.mono)
                self._active[lease] = None
            else:
                lease.rest()

    def probe(self, startd: str | None, now: Now) -> None:
        """Asks one startd, or all, what has become of its claims."""
        for lease in self._leases if startd is None else self._leases.of(startd).values():
            lease.probe(now.mono)
            self._active[lease] = None

    def flush(self) -> None:
        step = self._journal.step
        for lease in self._active:
            orders = lease.take_orders(self._epoch)
            if orders.orders or orders.grant:
                step.messages.append((Address(Role.STARTD, lease.startd), orders))
                step.grants_lease |= orders.grant is not None
        self._active.clear()

    def _lease(self, startd: str, boot: Boot, now: Now) -> Lease:
        known = self._leases.of(startd).get(boot)
        return known or self._leases.add(Lease(startd, boot, self.settings.lease_s, now.mono))

    def _adopt(self, run: Run, now: Now) -> None:
        """Takes on a run that an earlier schedd began."""
        if run.staged:
            self._journal.step.chores.append(Publish(run.ad(), run.staged))
            return
        assigned = run.assigned
        if assigned.handed:
            return
        lease = self._lease(assigned.startd, assigned.boot, now)
        charge = assigned.charge or Charge(submitter_of(run.job.ad()), 1.0)
        lease.claims[run.claim] = HeldClaim(assigned.slot, charge, run=run)
        self.demand.hold(charge, 1)

    def _match_site(self, claiming: Claiming, now: Now) -> None:
        """A job that cannot go is held as any other is: by an attempt that fails at once."""
        for job, failure in self._sites.on_offer(claiming, now):
            take = Take(job.id, 0, (claiming.offer.slot,))
            self.carry_out(moves.assignment(self._journal.queue, job, take, None, now.wall), now)
            assert job.run is not None
            self._end(job.run, Ended(job.run.claim, job.run.number, failure), now)

    def _on_claimed(self, lease: Lease, report: Claimed, now: Now) -> None:
        claiming = self.demand.claiming.get(report.offer)
        if claiming is None or claiming.offer.startd != lease.startd:
            unwanted = [slot.claim for slot in report.slots if slot.claim not in lease.claims]
            lease.orders += map(claims.Release, unwanted)
            return
        offer, shape = claiming.offer, claiming.shape
        self.demand.settle(offer.id, None if report.slots else report.refusal)
        retire_at = now.mono + self.settings.claim_worklife_s
        least = self._least_priority.get(offer.charge.submitter, shape.priority)
        self._least_priority[offer.charge.submitter] = min(least, shape.priority)
        for slot in report.slots[: offer.count]:
            if slot.claim not in lease.claims and not is_foreign(slot.name, lease.startd):
                self.demand.hold(offer.charge, 1)
                claim = HeldClaim(slot, offer.charge, shape.key, shape.priority, retire_at)
                claim.slot_ad = report.ads.get(slot.claim, claim.slot_ad)
                lease.claims[slot.claim] = claim
                self._use(lease, claim, now)

    def _use(self, lease: Lease, claim: HeldClaim, now: Now) -> None:
        """Gives a free claim its next job, or back to the startd."""
        shape = self.shapes.by_key.get(claim.shape) if claim.shape else None
        if shape is None:
            del lease.claims[claim.slot.claim]
            self.demand.hold(claim.charge, -1)
            lease.orders.append(claims.Release(claim.slot.claim))
            return
        job, number = shape.first(), self._journal.queue.last_run + 1
        ad, settings = job.ad(), self.settings
        with Budget(LABEL_STEPS):
            lease_s = lease_for(ad, settings.lease_s, now.wall)
        history = machines.history_length(ad, settings.policy, now.wall)
        assigned = RunAssigned(
            now.wall,
            number,
            job.id,
            lease.startd,
            lease.boot,
            claim.slot,
            lease_s,
            history,
            charge=claim.charge,
            noted=machines.noted(ad, claim.slot_ad, settings.policy, now.wall),
            as_matched=shape.bookkeeping,
        )
        expanded = substitutions(job, claim.slot_ad, now.wall)
        if isinstance(expanded, ClassAd):
            assigned = msgspec.structs.replace(assigned, substitutions=expanded)
        self.on_jobs_changed(self._journal.record(with_fixed_files(ad, assigned)), now)
        if isinstance(expanded, Failed):
            assert job.run is not None
            self._close(job.run, Ended(claim.slot.claim, number, expanded), now)
            claim.shape = None
            self._use(lease, claim, now)
            return
        claim.run = job.run
        self._order_run(lease, claim, now)

    def _order_run(self, lease: Lease, claim: HeldClaim, now: Now) -> None:
        run = claim.run
        assert run is not None
        claim.confirmed = False
        lease.probe_at = now.mono + RETRY_S
        if run.stop_reason is not None:
            lease.orders.append(
                claims.Stop(run.claim, run.number, run.stop_reason, run.job.status, run.stop_fast)
            )
        elif lease.congested:
            lease.probe_at = now.mono  # The next tick finds the order missing, as if it were lost.
        else:
            ad, assigned = run.ad(), run.assigned
            lease.orders.append(
                claims.Run(
                    run.claim, run.number, run.job.id, ad, assigned.as_matched, assigned.lease_s
                )
            )
            lease.ad_bytes += ad_bytes(ad)
            lease.grant_due = True
        self._active[lease] = None

    def _make_way(self, made: list[Shape]) -> None:
        """Claims for lesser jobs are not reused, so that the negotiator decides afresh."""
        highest = {
            shape.submitter: shape.priority
            for shape in sorted(made, key=attrgetter("priority"))
            if shape.priority > self._least_priority.get(shape.submitter, shape.priority)
        }
        self._least_priority |= highest
        for lease in self._leases if highest else ():
            for claim in lease.claims.values():
                if claim.priority < highest.get(claim.charge.submitter, claim.priority):
                    claim.shape = None

    def _on_started(self, lease: Lease, report: Started, now: Now) -> None:
        claim = lease.claims.get(report.claim)
        if claim and (run := claim.run) and run.number == report.run:
            claim.confirmed |= run.stop_reason is None
            run.usage = report.usage
            self.stir([run.job])
            if not run.started:
                self._journal.record(RunStarted(now.wall, run.number, report.usage.input_bytes > 0))
            if report.turns > run.turns:
                self._journal.record(RunTurned(now.wall, run.number, report.turns, report.verdict))

    def _on_ended(self, lease: Lease, result: Ended, now: Now) -> None:
        lease.orders.append(claims.Committed(result.claim, result.run))
        claim = lease.claims.get(result.claim)
        if not claim or not (run := claim.run) or run.number != result.run:
            return
        if result.started and not run.started:
            self._journal.record(RunStarted(now.wall, run.number, result.usage.input_bytes > 0))
        claim.run = None
        self.conclude(run, result, now)
        allowed = self.demand.allows_reuse(claim.charge, self.settings.max_claims)
        if result.claim_closed or now.mono >= claim.retire_at or not allowed:
            claim.shape = None
        self._use(lease, claim, now)

    def _reconcile(self, lease: Lease, holding: Holding, now: Now) -> None:
        """Repeats whatever the startd has missed. The report may be stale, so it ends nothing."""
        lease.grant_due = True
        lease.orders += [claims.Release(id) for id in holding.claims if id not in lease.claims]
        for id, claim in lease.claims.items():
            assert claim.run is not None
            latest = holding.claims.get(id, 0)
            if latest > claim.run.number:  # It has gone on to runs that a restored queue lacks.
                lease.orders.append(claims.Release(id))
                claim.confirmed = False
            elif latest < claim.run.number or claim.run.stop_reason is not None:
                self._order_run(lease, claim, now)
            else:
                claim.confirmed = True

    def _abandon(self, claim: HeldClaim, reason: str, now: Now) -> None:
        """Only for a claim under which nothing runs, nor ever will."""
        self.demand.hold(claim.charge, -1)
        if run := claim.run:
            outcome = Evicted(clip(reason))
            self._close(run, Ended(run.claim, run.number, outcome, run.started, run.usage), now)

    def _close(self, run: Run, result: Ended, now: Now) -> None:
        in_place = run.job.cluster.id not in self._journal.queue.spool.sandboxes
        if in_place and (result.outputs or isinstance(result.outcome, Evicted | Failed)):
            self._journal.step.chores.append(Discard(run.ad(), run.claim, run.number))
        self._end(run, result, now)

    def _end(self, run: Run, result: Ended, now: Now) -> None:
        self.carry_out(endings.decide(run, result, self.settings, now.wall), now)
        if run.job.status is JobStatus.IDLE:
            self.agenda.test_at_once(run.job, now)  # before a claim takes the job again

    def carry_out(self, record: Record, now: Now) -> None:
        self.on_jobs_changed(self._journal.record(record), now)
