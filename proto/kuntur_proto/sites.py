"""Sites: machine ads that no startd sent. Each stands for a whole remote cluster.

Nobody repeats a site's ad on request, so every collector and negotiator keeps a `SiteRecord` of it,
and passes that on to whichever of them starts later.
"""

from typing import Annotated

from msgspec import Meta

from kuntur_classad import ClassAd
from kuntur_proto.jobs import Count, Seconds
from kuntur_proto.wire import Message

GRID_UNIVERSE = 9
IS_SITE = "IsSite"
"""The collector sets it in each site's ad."""
SLOTS_ONLY = f"{IS_SITE} =!= true"
SITES_ONLY = f"{IS_SITE} =?= true"

TOTAL_CPUS = "GlueCEStateTotalCPUs"
FREE_CPUS = "GlueCEStateFreeCPUs"
RUNNING_JOBS = "GlueCEStateRunningJobs"
WAITING_JOBS = "GlueCEStateWaitingJobs"
MATCHES = "CurMatches"
SEQUENCE = "UpdateSequenceNumber"
MANY_MATCHES = "WantAdRevaluate"

REST_S = 60.0
"""Between two matches of an ad without `MANY_MATCHES`: the length of HTCondor's cycle."""


class Advertise(Message, frozen=True):
    """Answered with `Advertised`. Only from an admin, or from the site that the ad names."""

    ad: ClassAd


class Advertised(Message, frozen=True):
    lifetime_s: float
    kept: int | None = None
    """The sequence number of an earlier ad that stays, because this one's is no higher."""


class Withdraw(Message, frozen=True):
    """Answered with `Withdrawn`."""

    name: str


class Withdrawn(Message, frozen=True):
    pass


class SurveyPool(Message, frozen=True):
    """Answered with `PoolSurveyed`. It is all that the router of another pool may read."""

    schedd: str


class PoolSurveyed(Message, frozen=True):
    """The CPUs of the pool, and the jobs of that schedd."""

    total_cpus: int
    free_cpus: int
    running_jobs: int
    waiting_jobs: int


class Updates(Message, frozen=True):
    """How the updates of one sender have arrived."""

    total: Count = 0
    sequenced: Count = 0
    lost: Count = 0
    history: Annotated[bytes, Meta(min_length=16, max_length=16)] = bytes(16)
    """A bit for each, the latest first, that is set if it was lost."""


class SiteRecord(Message, frozen=True):
    """Of two records of a site the one heard later holds, with the most matches of its edition."""

    name: str
    ad: ClassAd | None
    """None once withdrawn."""
    sender: str
    edition: Seconds
    """When this ad was first heard."""
    heard_at: Seconds
    expires_at: Seconds
    updates: Updates = Updates()
    matches: Count = 0

    def current_ad(self) -> ClassAd:
        assert self.ad is not None
        matches = (count_in(self.ad, MATCHES) or 0) + self.matches
        return ClassAd({MATCHES: min(matches, 2**62)}, parent=self.ad)


class SiteNews(Message, frozen=True):
    records: tuple[SiteRecord, ...]


SiteRequest = Advertise | Withdraw


def count_in(ad: ClassAd | None, name: str) -> int | None:
    """None for anything but a whole number, 0 or more."""
    value = None if ad is None else ad.evaluate(name)
    return value if type(value) is int and value >= 0 else None
