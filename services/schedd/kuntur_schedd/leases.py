"""The schedd's view of each startd: one lease, its claims, and the orders not yet sent.

None of this is logged. After a takeover it is rebuilt from the open runs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from kuntur_bus.feeds import RETRY_S
from kuntur_classad import ClassAd
from kuntur_jobspec.attributes.policy import MIN_LEASE_S
from kuntur_proto.claims import Boot, Grant, Order, Orders, Probe, Slot, renewal_interval_s
from kuntur_proto.matching import Charge
from kuntur_schedd.queue import Run

_AD_BYTES_PER_TICK = 16 << 20
"""The server cuts off a receiver that falls 64 MiB behind."""


def lease_for(job: ClassAd, default_s: float, at: float) -> float:
    asked_s = job.integer("JobLeaseDuration", now=at)
    least_s = min(MIN_LEASE_S, default_s)
    return float(min(max(asked_s, least_s), 1e9)) if asked_s > 0 else default_s


def margin_s(lease_s: float) -> float:
    """How long past the lease the schedd waits: for the kill, and for clocks that drift apart."""
    return 3.0 + 0.05 * lease_s


@dataclass(slots=True, eq=False)
class HeldClaim:
    slot: Slot
    charge: Charge
    shape: bytes | None = None
    """The key of the shape whose jobs it takes. None: it takes no more."""
    priority: int = 0
    retire_at: float = 0.0
    run: Run | None = None
    slot_ad: ClassAd = field(default_factory=ClassAd)
    """As it was when it was claimed."""
    confirmed: bool = False
    """The startd is known to have the run's latest order."""


@dataclass(slots=True, eq=False)
class Lease:
    startd: str
    boot: Boot
    default_s: float
    heard_at: float
    """Or the time of the takeover: no earlier schedd can have extended the lease after that."""
    stamp: float | None = None
    probe_at: float = 0.0
    quiet_until: float = 0.0
    """Before this, and unless something is heard or ordered, a tick has nothing to do here."""
    claims: dict[str, HeldClaim] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)
    grant_due: bool = False
    ad_bytes: int = 0
    """Of the runs that were ordered since the last tick."""

    @property
    def congested(self) -> bool:
        return self.ad_bytes >= _AD_BYTES_PER_TICK

    @property
    def duration_s(self) -> float:
        """The shortest that any of its runs asks for."""
        runs = (claim.run for claim in self.claims.values())
        return min((run.assigned.lease_s for run in runs if run), default=self.default_s)

    def hear(self, stamp: float, now: float) -> None:
        self.heard_at = now
        self.stamp = stamp if self.stamp is None else max(self.stamp, stamp)

    def lapsed(self, now: float) -> list[Run]:
        """The runs that are dead: the startd counts from sending, which was before `heard_at`.

        Each waits out its own lease, since the startd may never have heard of a shorter one.
        """
        silent_s = now - self.heard_at
        return [
            run
            for claim in self.claims.values()
            if (run := claim.run)
            and silent_s >= run.assigned.lease_s + margin_s(run.assigned.lease_s)
        ]

    def needs_probe(self, now: float) -> bool:
        if now < self.probe_at:
            return False
        silent = now > self.heard_at + renewal_interval_s(self.duration_s) + RETRY_S
        return silent or not all(claim.confirmed for claim in self.claims.values())

    def rest(self) -> None:
        if all(claim.confirmed for claim in self.claims.values()):
            self.quiet_until = self.heard_at + renewal_interval_s(self.duration_s)

    def probe(self, now: float) -> None:
        self.orders.append(Probe())
        self.probe_at = now + RETRY_S

    def take_orders(self, epoch: int) -> Orders:
        grant = None
        if self.grant_due and self.stamp is not None:
            grant = Grant(self.stamp, self.duration_s)
        orders = Orders(epoch, tuple(self.orders), self.boot, grant)
        self.orders, self.grant_due, self.quiet_until = [], False, 0.0
        return orders


class Leases:
    """A startd that has restarted has one for each boot, until the old one's runs are closed."""

    def __init__(self) -> None:
        self._by_startd: dict[str, dict[Boot, Lease]] = {}

    def __iter__(self) -> Iterator[Lease]:
        return chain.from_iterable(map(dict.values, self._by_startd.values()))

    def of(self, startd: str) -> Mapping[Boot, Lease]:
        return self._by_startd.get(startd, {})

    def add(self, lease: Lease) -> Lease:
        self._by_startd.setdefault(lease.startd, {})[lease.boot] = lease
        return lease

    def remove(self, lease: Lease) -> None:
        boots = self._by_startd[lease.startd]
        del boots[lease.boot]
        if not boots:
            del self._by_startd[lease.startd]
