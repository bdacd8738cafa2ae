"""Which jobs concern the router, and which idle ones are kept from the negotiator for its sake.

Only what the router wants is logged. A schedd that takes over asks for every verdict again.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from kuntur_classad import ClassAd, Expr, is_true
from kuntur_classad.limits import Budget
from kuntur_jobspec.attributes.universes import Universe
from kuntur_proto.itinerary import WaitsFor
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Charge
from kuntur_schedd.likeness import Likeness
from kuntur_schedd.queue import Job, Queue
from kuntur_schedd.records import NOTHING
from kuntur_schedd.watches import Watcher

_MOST_STEPS = 100_000


@dataclass(frozen=True, slots=True)
class SiteMatch:
    """It lasts until the job changes, or passes into the `RunAssigned` of its handover."""

    substitutions: ClassAd | None
    charge: Charge | None = None


@dataclass(slots=True)
class Case:
    """A job as it is presented to the router."""

    revision: int
    judged: bool = False
    waits: bool = True
    edited_by: tuple[str, ...] = ()
    """The routes that have edited it in place since anything else changed it."""
    site: SiteMatch | None = None


class Gate:
    def __init__(self, queue: Queue) -> None:
        self.cases: dict[Job, Case] = {}
        self.watcher: Watcher[JobId] | None = None
        self._queue = queue
        self._revisions = itertools.count(1)
        self._wants: Expr | None = None
        self._likeness = Likeness[bool]()
        self.read_wants()

    def admits(self, job: Job) -> bool:
        """Whether a runnable job is offered to the negotiator: for slots, or for sites."""
        case = self.cases.get(job) if self.cases else None
        return case is None or not case.waits

    def waits_for(self, job: Job) -> WaitsFor | None:
        if self.admits(job):
            return None
        if job.run:
            return WaitsFor.COPY
        if self.cases[job].judged:
            return WaitsFor.ROUTE
        return WaitsFor.ROUTER if job.is_grid else WaitsFor.VERDICT

    def refresh(self, jobs: Iterable[Job], at: float) -> None:
        """These have changed, so any verdict on them or match with a site is void."""
        for job in jobs:
            if self._concerns(job, at):
                self._present(job)
            elif self.cases:
                self._withdraw(job)

    def withdraw(self, jobs: Iterable[Job]) -> None:
        """These have changed, and will be refreshed later."""
        for job in jobs if self.cases else ():
            self._withdraw(job)

    def review(self, jobs: Iterable[Job], at: float) -> list[Job]:
        """After `read_wants`. Returns those that are affected."""
        affected = []
        for job in jobs:
            if job.runnable and not job.is_grid and self._is_wanted(job, at) != (job in self.cases):
                affected.append(job)
        self.refresh(affected, at)
        return affected

    def match(self, job: Job, site: SiteMatch) -> None:
        """Presents a grid job that needed a site. `Shapes.refresh` must follow."""
        self._present(job).site = site

    def read_wants(self) -> None:
        text = self._queue.router.wants
        self._wants, self._likeness = None if text == NOTHING else Expr(text), Likeness()

    def _present(self, job: Job) -> Case:
        case = self.cases[job] = Case(next(self._revisions))
        if self.watcher:
            self.watcher.touch(job.id)
        return case

    def _withdraw(self, job: Job) -> None:
        if self.cases.pop(job, None) and self.watcher:
            self.watcher.touch(job.id)

    def _concerns(self, job: Job, at: float) -> bool:
        if job.run:
            return job.run.assigned.handed is not None
        if not job.runnable:
            return False
        return not needs_site(job.ad()) if job.is_grid else self._is_wanted(job, at)

    def _is_wanted(self, job: Job, at: float) -> bool:
        if self._wants is None:
            return False
        if (wanted := self._likeness.recall(job)) is not None:
            return wanted
        ad, direct = job.ad(), self._wants.references()
        with Budget(_MOST_STEPS) as budget:
            wanted = is_true(self._wants.evaluate(ad, ad, now=at)) or budget.spent
        reads = ad.references(direct.my | direct.unscoped | direct.target)
        if not (direct.dynamic or direct.volatile or reads.volatile or reads.target - reads.my):
            self._likeness.note(job, reads.my, wanted)
        return wanted


def needs_site(ad: ClassAd) -> bool:
    """A grid job whose `GridResource` is filled in from the site that it is matched to."""
    resource = ad.get("GridResource")
    text = resource.text if isinstance(resource, Expr) else str(resource)
    return ad.get("JobUniverse") == Universe.GRID and "$$(" in text
