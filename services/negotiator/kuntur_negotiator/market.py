"""All that the negotiator knows, and the questions that each of its decisions asks of it."""

import heapq
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_classad import ClassAd
from kuntur_config.groups import Group
from kuntur_negotiator.accounts import Account, Accounts
from kuntur_negotiator.effort import Effort
from kuntur_negotiator.matchmaker import Matchmaker, Placement, ShapeKey, SlotKey
from kuntur_negotiator.schedds import Offered, Schedd, Shape
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.shares import Claimant, Share, divide
from kuntur_negotiator.sites import Sites
from kuntur_negotiator.standing import with_resources
from kuntur_negotiator.supply import Supply
from kuntur_negotiator.usage import Usage
from kuntur_negotiator.waitlist import Waitlist
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import Charge, parse_limits

_SLOT_KEPT_S = 3 * RETRY_S

Cap = Group | str
"""A group's quota, or a concurrency limit by its name."""


@dataclass(slots=True)
class Earmark:
    shape: Shape
    amount: float
    since: float
    needed_at: float


class Market:
    def __init__(self, settings: Settings, supply: Supply, accounts: Accounts, epoch: int) -> None:
        self.settings = settings
        self.accounts = accounts
        self.epoch = epoch
        self.supply = supply
        self.sites = Sites(self.supply)
        self.effort = Effort()
        self.usage = Usage(settings.groups)
        self.waitlist = Waitlist()
        self.schedds: dict[str, Schedd] = {}
        self.earmarks: dict[Cap, Earmark] = {}
        self.must_save = False
        """Nothing may go out before the accounts are stored."""
        self.made: dict[tuple[ShapeKey, SlotKey, Resources, Charge], tuple[str, Offered]] = {}
        """The offers that have yet to be sent."""
        self._offer_ids = (f"{epoch}.{number}" for number in itertools.count(1))
        self._quotas: tuple[float, dict[Group, float]] | None = None
        self._bars: list[tuple[float, ShapeKey, SlotKey]] = []
        """A heap, by when each ends."""

    def configure(self, settings: Settings) -> None:
        self.settings = self.accounts.settings = settings
        self.supply.configure(settings)
        self.sites.matchmaker.set_criteria(self.supply.criteria)
        self.usage.set_groups(settings.groups)
        self._quotas = None
        self.earmarks.clear()

    def shapes(self) -> Iterator[Shape]:
        """Of the schedds that tell apart all that machines look at."""
        for schedd in self.schedds.values():
            if self.supply.reads <= schedd.shaped_by:
                yield from schedd.shapes.values()

    def review_schedds(self) -> None:
        for schedd in self.schedds.values():
            if schedd.is_heard != (self.supply.reads <= schedd.shaped_by):
                schedd.is_heard = not schedd.is_heard
                for shape in schedd.shapes.values():
                    self.waitlist.note(shape)

    @property
    def capacity(self) -> float:
        """Jobs at sites use up shares and quotas, so the sites' CPUs are part of what is shared."""
        return self.supply.capacity + self.sites.cpus

    @property
    def quotas(self) -> dict[Group, float]:
        capacity, settings = self.capacity, self.settings
        if self._quotas is None or self._quotas[0] != capacity:
            quotas = settings.groups.quotas(capacity, oversubscribe=settings.oversubscribe)
            self._quotas = capacity, quotas
        return self._quotas[1]

    def amounts(self, charge: Charge) -> dict[Cap, float]:
        """What a claim takes of each cap that binds it."""
        groups = self.settings.groups.find(charge.submitter).lineage()
        amounts: dict[Cap, float] = {g: charge.weight for g in groups if not g.accepts_surplus}
        amounts.update(charge.limits)
        return amounts

    def cap_names(self, charge: Charge) -> list[str]:
        """Of all that binds a claim across schedds. Only a concurrency limit's has no space."""
        account = self.accounts.books.accounts.get(charge.submitter)
        names = [f"ceiling of {charge.submitter}"] if account and account.ceiling else []
        caps = self.amounts(charge)
        return names + [cap if isinstance(cap, str) else f"quota of {cap.name}" for cap in caps]

    def size(self, cap: Cap) -> float:
        return self.settings.limit(cap).most if isinstance(cap, str) else self.quotas[cap]

    def used(self, cap: Cap) -> float:
        usage = self.usage
        return usage.by_limit.get(cap, 0.0) if isinstance(cap, str) else usage.by_group[cap]

    def account(self, submitter: str, now: Now) -> Account:
        """Brought up to date."""
        return self.accounts.advance(submitter, self.usage.of(submitter), now.wall)

    def effective_priority(self, submitter: str, now: Now) -> float:
        return self.account(submitter, now).real_priority * self.accounts.factor(submitter)

    def dues(self, amount: float, now: Now) -> dict[str, float]:
        """What is at a site is not given back, so where it exceeds a due the others have less."""
        claimants, at_sites = self._claimants(self.waitlist.asks(), now), self.usage.at_sites
        fixed: dict[str, float] = {}
        while True:
            left = max(0.0, amount - sum(fixed.values()))
            shares = divide(left, claimants, self.settings.groups, self.quotas)
            over = [name for name, share in shares.items() if at_sites.get(name, 0) > share.due]
            if not over:
                return {name: share.due for name, share in shares.items()} | fixed
            fixed |= {name: at_sites[name] for name in over}
            claimants = [claimant for claimant in claimants if claimant.name not in fixed]

    def shares(self, asks: Mapping[str, float], now: Now) -> dict[str, Share]:
        """Each submitter's fair part of the pool, given what they hold and ask for."""
        claimants = self._claimants(asks, now)
        # A site need not say how large it is.
        amount = max(self.capacity, 1.0) if self.sites.ads else self.capacity
        return divide(amount, claimants, self.settings.groups, self.quotas)

    def _claimants(self, asks: Mapping[str, float], now: Now) -> list[Claimant]:
        wants = dict(self.usage.by_submitter)
        for name, asked in asks.items():
            wants[name] = wants.get(name, 0.0) + asked
        claimants = []
        for name, wanted in wants.items():
            account, group = self.account(name, now), self.settings.groups.find(name)
            capped = min(wanted, account.ceiling or math.inf)
            factor = self.accounts.factor(name)
            claimants.append(
                Claimant(name, group, capped, account.floor, factor, account.real_priority)
            )
        return claimants

    def charge(self, shape: Shape, slot: ClassAd, takes: Resources, now: Now) -> Charge:
        weight = self.supply.weight(with_resources(slot, takes), now.wall)
        limits = shape.ad.string("ConcurrencyLimits", target=slot, now=now.wall)
        return Charge(shape.submitter, weight, parse_limits(limits))

    def hold(self, schedd: Schedd, charge: Charge, claims: int, now: Now) -> None:
        """A negative number gives claims back."""
        self.account(charge.submitter, now)
        self.usage.add(charge, claims)
        schedd.claims += 0 if charge.at_site else claims

    def offer(self, shape: Shape, placement: Placement, charge: Charge, now: Now) -> None:
        schedd, key = shape.schedd, (shape.key, *placement, charge)
        if key not in self.made:
            offered = Offered(shape, *placement, charge, schedd.sent + 1, now.mono + _SLOT_KEPT_S)
            if shape.for_site:
                offered.frees_slot_at, offered.site = None, self.sites.ad(placement.slot)
            id = next(self._offer_ids)
            self.made[key], schedd.offers[id] = (id, offered), offered
        self.made[key][1].count += 1
        shape.offered += 1
        shape.weight, shape.waiting_since, shape.contends = charge.weight, now.mono, True
        if shape.for_site:
            shape.contends = False
            self.sites.count_match(placement.slot, now)
        else:
            self.supply.offer(*placement, 1)
        self.waitlist.note(shape)
        self.hold(schedd, charge, 1, now)
        for name in self.cap_names(charge):
            names = self.accounts.books.limit_holders.setdefault(schedd.name, [])
            if name not in names:
                names.append(name)
                self.must_save = True

    def free_slot(self, offered: Offered) -> None:
        if offered.frees_slot_at is not None:
            offered.frees_slot_at = None
            self.supply.offer(offered.slot, offered.takes, -offered.count)

    def settle(self, schedd: Schedd, id: str, now: Now) -> Offered:
        offered = schedd.offers.pop(id)
        offered.shape.offered -= offered.count
        self.waitlist.note(offered.shape)
        self.free_slot(offered)
        self.hold(schedd, offered.charge, -offered.count, now)
        return offered

    def bar(self, shape: Shape, slot: SlotKey, until: float) -> None:
        shape.barred[slot] = until
        heapq.heappush(self._bars, (until, shape.key, slot))

    def lift_bars(self, now: Now) -> bool:
        """Returns whether any has ended."""
        lifted = False
        while self._bars and self._bars[0][0] <= now.mono:
            until, key, slot = heapq.heappop(self._bars)
            schedd = self.schedds.get(key.schedd)
            if schedd and (shape := schedd.shapes.get(key.id)) and shape.barred.get(slot) == until:
                del shape.barred[slot]
                self.reconsider(shape)
                self.waitlist.set_diagnosed(shape, None)
                lifted = True
        return lifted

    def reconsider(self, shape: Shape) -> None:
        """Its matches are worked out afresh, if they are wanted again."""
        self.waitlist.set_untried(shape)
        for matchmaker in (self.supply.free, self.supply.empty, self.sites.matchmaker):
            matchmaker.reconsider(shape.key)

    def forget(self, shape: Shape) -> None:
        self.waitlist.note(shape)
        self.effort.forget(shape)
        for matchmaker in (self.supply.free, self.supply.empty, self.sites.matchmaker):
            matchmaker.forget(shape.key)

    def matchmaker_for(self, shape: Shape) -> Matchmaker:
        return self.sites.matchmaker if shape.for_site else self.supply.free
