"""What a router does for one schedd, without I/O: news and time in, moves and instructions out.

A core lasts for one attachment. What it knows of jobs it learns from the watch, and of copies from
their sites, so the next one can start from nothing.
"""

from collections.abc import Mapping, Sequence

from kuntur.plugins import Sighting
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_job_router.core.attempts import Attempts, Phase
from kuntur_job_router.core.desk import Desk, Policy
from kuntur_job_router.core.instructions import (
    Edit,
    Fetched,
    HookFailure,
    Instruction,
    RunHook,
    SiteFailure,
    Words,
)
from kuntur_job_router.core.intake import Intake
from kuntur_job_router.core.memory import Memory
from kuntur_job_router.core.sites import Sites
from kuntur_proto.handover import Changes, Move, WatchedJob


class Core:
    def __init__(self, policy: Policy, memory: Memory, now: Now, visited: Sequence[Words]) -> None:
        self.desk = desk = Desk(policy, memory, now)
        self.intake = Intake(desk)
        self.attempts = Attempts(desk)
        self.sites = Sites(desk, self.attempts, visited)
        self.oriented = False
        """Every open handover is known. Until then loads are too low, and any copy looks stray."""

    def configure(self, policy: Policy, now: Now) -> None:
        self.desk.now = now
        self.desk.policy = policy
        self.intake.decide_all_again()
        self.attempts.on_configured()
        self.retry_sites(now)

    def on_changes(self, changes: Changes, now: Now) -> None:
        self.desk.now = now
        for job_id in changes.gone:
            self.intake.drop(job_id)
            self.attempts.on_closed(job_id)
        for job in changes.jobs:
            ad = _whole_ad(job, changes.clusters[job.id.cluster])
            if job.handover is None:
                self.attempts.on_closed(job.id)
                self.intake.on_idle(job.id, job.revision, ad)
            else:
                self.attempts.on_open(job, ad, self.intake.drop(job.id, taken=True))
        if not self.oriented and (changes.caught_up or self.intake.jobs):
            self.oriented = True
            self.sites.open_all()

    def on_sightings(self, words: Words, sightings: Sequence[Sighting], now: Now) -> None:
        self.desk.now = now
        self.sites.on_sightings(words, sightings)

    def on_recovered(self, words: Words, sightings: Sequence[Sighting], now: Now) -> None:
        self.desk.now = now
        self.sites.on_recovered(words, sightings)

    def on_submitted(self, words: Words, sightings: Sequence[Sighting], now: Now) -> None:
        """The site's watch may have overtaken this answer with later news."""
        known = self.attempts.by_run
        news = [s for s in sightings if s.run not in known or known[s.run].phase is Phase.IN_DOUBT]
        self.on_sightings(words, news, now)
        self.sites.on_served(words)

    def on_hook(self, call: RunHook, result: ClassAd | HookFailure | None, now: Now) -> None:
        self.desk.now = now
        if call.hook is Kind.TRANSLATE:
            self.intake.on_translated(call, result)
        else:
            self.attempts.on_hook(call, result)

    def on_edited(self, edit: Edit, refusals: Mapping[int, str], now: Now) -> None:
        self.desk.now = now
        for run in edit.changes:
            self.attempts.on_edited(run, refusals.get(run, ""))

    def on_fetched(self, run: int, result: Fetched, now: Now) -> None:
        self.desk.now = now
        self.attempts.on_fetched(run, result)

    def on_site_failed(self, words: Words, failure: SiteFailure, now: Now) -> None:
        """Whatever else was under way at that site has been given up, and is not answered."""
        self.desk.now = now
        self.sites.on_failed(words, failure)

    def retry_sites(self, now: Now) -> None:
        """There is reason to think that a site which did not answer is back."""
        self.desk.now = now
        if self.oriented:
            self.sites.open_all()

    def work(self, now: Now) -> list[Instruction]:
        """Does a bounded share of what is due. `due_at` says when to call it again."""
        self.desk.now = now
        self.desk.ring_alarms()
        if self.oriented:
            self.intake.work()
            self.sites.work()
        return self.desk.take_instructions()

    def take_moves(self) -> tuple[Move, ...]:
        """To be sent in order, each batch again and again until it is answered."""
        return self.desk.take_moves()

    @property
    def due_at(self) -> float | None:
        return self.desk.now.mono if self.oriented and self.intake.busy else self.desk.next_alarm


def _whole_ad(job: WatchedJob, shared: ClassAd) -> ClassAd:
    ad = job.own.with_parent(shared)
    for name in job.dropped:
        ad.pop(name, None)
    return ad
