"""What the schedd tells the collector: an ad of itself, and one of each owner who has jobs."""

from collections import Counter

from kuntur_bus.ads import SUBMITTER
from kuntur_classad import ClassAd
from kuntur_config import banners
from kuntur_proto.jobs import JobStatus
from kuntur_schedd.queue import Queue
from kuntur_schedd.settings import Settings

_COUNTED = (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD)


def keys(queue: Queue, settings: Settings) -> list[str]:
    return [queue.name, *(f"{owner}@{settings.uid_domain}{SUBMITTER}" for owner in queue.statuses)]


def render(key: str, queue: Queue, settings: Settings, started_at: int) -> ClassAd | None:
    if key == queue.name:
        return scheduler_ad(queue, settings, started_at)
    name = key.removesuffix(SUBMITTER)
    owner = name.removesuffix(f"@{settings.uid_domain}")
    if not (counts := queue.statuses.get(owner, Counter())).total():
        return None
    ad = ClassAd({"MyType": "Submitter", "Name": name})
    ad.update(banners.attributes(), Machine=settings.host, ScheddName=queue.name)
    ad.update({f"{status.name.title()}Jobs": counts[status] for status in _COUNTED})
    return ad


def scheduler_ad(queue: Queue, settings: Settings, started_at: int) -> ClassAd:
    ad = ClassAd({"MyType": "Scheduler", "Name": queue.name, "Machine": settings.host})
    ad.update(banners.attributes(), DaemonStartTime=started_at)
    for status in (*_COUNTED, JobStatus.REMOVED):
        total = sum(counts[status] for counts in queue.statuses.values())
        ad[f"Total{status.name.title()}Jobs"] = total
    sizes = [counts.total() for counts in queue.statuses.values()]
    ad.update(TotalJobAds=sum(sizes), NumUsers=len(sizes) - sizes.count(0))
    return ad
