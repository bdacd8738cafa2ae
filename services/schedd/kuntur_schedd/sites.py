"""Grid jobs that are matched to a site, and what jobs count for while they are at one."""

from collections.abc import Callable, Iterable

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_proto.jobs import Failed
from kuntur_proto.matching import Charge, site_charge
from kuntur_schedd.demand import Claiming, DemandFeed
from kuntur_schedd.handover.gate import Gate, SiteMatch
from kuntur_schedd.queue import Job
from kuntur_schedd.substitution import substitutions


class Sites:
    def __init__(
        self, gate: Gate, demand: DemandFeed, reshape: Callable[[list[Job]], None]
    ) -> None:
        self._gate = gate
        self._demand = demand
        self._reshape = reshape
        self._charges: dict[Job, Charge] = {}

    def on_offer(self, claiming: Claiming, now: Now) -> list[tuple[Job, Failed]]:
        """Presents jobs to the router. Returns those whose `$$()` the site's ad cannot fill in."""
        offer, shape, failures = claiming.offer, claiming.shape, []
        assert offer.site is not None
        for _ in range(min(offer.count, len(shape.jobs))):
            job = shape.first()
            filled = substitutions(job, offer.site, now.wall)
            if isinstance(filled, Failed):
                failures.append((job, filled))
                filled = None
            noted = ClassAd({**(filled or {}), "MATCH_Name": offer.slot})
            self._gate.match(job, SiteMatch(noted, offer.charge))
            self._reshape([job])
            self._charge(job, offer.charge)
        self._demand.settle(offer.id)
        return failures

    def recount(self, jobs: Iterable[Job], now: Now) -> None:
        """These have changed, which ends any match that has not become a handover."""
        for job in jobs:
            run = job.run
            if run and run.assigned.handed and _is_outside(run.assigned.handed.destination):
                if job not in self._charges:
                    self._charge(job, run.assigned.charge or site_charge(job.ad(), None, now.wall))
            elif self._charges and job in self._charges:
                self._demand.hold(self._charges.pop(job), -1)

    def _charge(self, job: Job, charge: Charge) -> None:
        self._charges[job] = charge
        self._demand.hold(charge, 1)


def _is_outside(destination: tuple[str, ...]) -> bool:
    """A copy in one of this pool's own schedds counts there, when it gets a slot or a site."""
    return len(destination) > 2 or "".join(destination[:1]).lower() != "kuntur"
