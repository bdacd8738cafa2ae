"""Claims, runs and their lease, between a schedd and a startd.

Any of these messages may be lost, late, repeated or reordered. Three rules keep that safe:
the startd issues claim ids and never reopens one; a claim starts each run number at most once,
in rising order; and nothing starts or goes on without a lease.
"""

from kuntur_classad import ClassAd
from kuntur_proto.jobs import Count, JobId, JobStatus, Outcome, Resources, Seconds, Usage
from kuntur_proto.reasons import Reason
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message


class Boot(Message, frozen=True):
    """One life of a startd process."""

    home: str
    """Names its state directory, which one process holds at a time. A startd has killed the jobs
    of earlier boots in its own home, and can say nothing about any other."""
    id: str


class Grant(Message, frozen=True):
    """The lease lasts until `duration_s` after the startd sent the message with this stamp."""

    stamp: float
    duration_s: Seconds


class Claim(Message, frozen=True):
    """Carve up to `count` slots for jobs like this one."""

    offer: str
    slot: str
    count: Count
    job: ClassAd


class Run(Message, frozen=True):
    claim: str
    run: Count
    job: JobId
    ad: ClassAd
    as_matched: ClassAd | None = None
    """What the match read of the schedd's bookkeeping, before this run was entered in it."""
    lease_s: Seconds | None = None
    """No lease is longer while it runs. The default is the grant that comes with it."""


class Stop(Message, frozen=True):
    """End the run, or make sure that it never begins."""

    claim: str
    run: Count
    reason: Reason
    status: JobStatus = JobStatus.IDLE
    """The job's. A held or removed one may want a signal of its own."""
    fast: bool = False
    """With no time to vacate."""


class Release(Message, frozen=True):
    claim: str


class Committed(Message, frozen=True):
    """The run's result is safe in the queue's log, and the startd may forget it."""

    claim: str
    run: Count


class Probe(Message, frozen=True):
    """Asks for a `Holding` report."""


Order = Claim | Run | Stop | Release | Committed | Probe


class Orders(Message, frozen=True):
    epoch: Count
    """Rises whenever a schedd takes over the queue."""
    orders: tuple[Order, ...]
    boot: Boot | None = None
    """None only with `Claim` orders, which any boot may answer."""
    grant: Grant | None = None


class Slot(Message, frozen=True):
    claim: str
    name: str
    resources: Resources
    devices: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For each resource that has named devices: the slot's."""


class Claimed(Message, frozen=True):
    """The answer to `Claim`. Without slots, `refusal` says why."""

    offer: str
    slots: tuple[Slot, ...] = ()
    refusal: Reason = ""
    ads: dict[str, ClassAd] = {}  # noqa: RUF012
    """By claim: the slots' ads, for `$$()` and `job_machine_attrs`."""


class Started(Message, frozen=True):
    """The job's process exists. Sent again, with its usage, while it runs."""

    claim: str
    run: Count
    usage: Usage = Usage()
    turns: Count = 0
    """How often it has been suspended or continued: odd while it is suspended."""
    verdict: Verdict | None = None
    """On the last of those."""


class Ended(Message, frozen=True):
    """No process of the run is left. Repeated until it is `Committed`."""

    claim: str
    run: Count
    outcome: Outcome
    started: bool = False
    usage: Usage = Usage()
    outputs: tuple[str, ...] = ()
    """The files and directories that were staged at the schedd, by their top-level names."""
    claim_closed: bool = False


class Lost(Message, frozen=True):
    """The claim is closed for good, with nothing running and no result waiting."""

    claim: str
    reason: Reason


class Holding(Message, frozen=True):
    """Every open claim with the latest run that it was given (0: none). Asks for a `Grant`."""

    claims: dict[str, int]


Report = Claimed | Started | Ended | Lost | Holding


class Reports(Message, frozen=True):
    boot: Boot
    stamp: float
    """The startd's own monotonic clock. Only it can read this."""
    reports: tuple[Report, ...]


class Booted(Message, frozen=True):
    """To every schedd: this startd has started, and has killed what its last boot left."""


def renewal_interval_s(lease_s: float) -> float:
    """How often a startd asks for its lease to be extended."""
    return min(lease_s / 3, 60.0)
