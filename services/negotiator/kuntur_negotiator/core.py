"""The negotiator's core: ads and demand in, offers out. It matches when either has changed."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from kuntur_bus.ads import Mirror
from kuntur_bus.clock import Now
from kuntur_bus.feeds import Follower
from kuntur_negotiator import demand, diagnosis, placing, site_diagnosis
from kuntur_negotiator.accounts import Accounts
from kuntur_negotiator.market import Market
from kuntur_negotiator.room import Room
from kuntur_negotiator.schedds import Schedd, Shape
from kuntur_negotiator.settings import Settings
from kuntur_proto.ads import AdUpdate, Resend
from kuntur_proto.events import MatchMade
from kuntur_proto.matching import Demand, ExplainShape, PrioritySet, SetPriority
from kuntur_proto.reasons import clip
from kuntur_proto.sites import SiteNews
from kuntur_proto.subjects import ADS, Address, Principal, Role
from kuntur_proto.why import Explanation
from kuntur_proto.wire import Message

_REVIEW_S = 5.0
"""How often rules that read the clock are tried again, shares follow usage, and usage is stored."""
_DIAGNOSIS_S = 1.0
_MAX_DIAGNOSED_SLOTS = 20_000
"""In one step, summed over the shapes."""


@dataclass(slots=True)
class Step:
    books: bytes | None = None
    """To be stored before anything else in the step happens."""
    messages: list[tuple[Address, Message]] = field(default_factory=list)
    matches: list[MatchMade] = field(default_factory=list)
    more: bool = False
    """Another step should follow at once."""


class Core:
    def __init__(self, settings: Settings, books: bytes | None, epoch: int, now: Now) -> None:
        self.market = Market(settings, Accounts.load(settings, books), epoch)
        self._room = Room(self.market)
        self._mirror = Mirror()
        self._follower = Follower()
        self._changed = self._look = False
        self._changed_at = self._review_at = now.mono
        self._step = Step()
        for name in self.market.accounts.books.limit_holders:
            self.market.schedds[name] = Schedd(name, silent_since=now.mono)
        self.on_reconnect()

    def configure(self, settings: Settings) -> None:
        self.market.configure(settings)
        self._changed = True

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        if isinstance(message, AdUpdate) and sender.role is Role.STARTD:
            for change in self._mirror.apply(sender, message, now.mono):
                self.market.supply.on_change(change)
                self._changed |= not change.ad.boolean("DynamicSlot")
        elif isinstance(message, Demand):
            schedd = self.market.schedds.setdefault(sender.name, Schedd(sender.name, news=False))
            position, lifetime_s = message.position, message.lifetime_s
            if not demand.is_current(schedd, message):
                self._step.messages += demand.doubt(schedd, now)
            elif self._follower.accept(sender, position, lifetime_s, now.mono):
                demand.on_demand(self.market, schedd, message, now)
                self._changed = True
        elif isinstance(message, SiteNews):
            self._changed |= self.market.sites.on_news(message, now)
        elif isinstance(message, Resend):
            self.market.sites.board.retell()

    def on_reconnect(self) -> None:
        roles = Role.STARTD, Role.SCHEDD, Role.ADS
        self._step.messages += [(Address(role), Resend()) for role in roles]

    def on_tick(self, now: Now) -> None:
        market = self.market
        for change in self._mirror.expire(now.mono):
            market.supply.on_change(change)
            self._changed = True
        for sender in self._follower.expire(now.mono):
            if schedd := market.schedds.get(sender.name):
                demand.withdraw(market, schedd, list(schedd.shapes))
                schedd.silent_since, self._changed = now.mono, True
        for schedd in list(market.schedds.values()):
            self._watch(schedd, now)
        self._changed |= market.sites.on_tick(now)
        self._look = True
        if now.mono >= self._review_at:
            self._review_at = now.mono + _REVIEW_S
            self._review(now)

    def explain(self, request: ExplainShape, now: Now) -> Explanation:
        schedd = self.market.schedds.get(request.schedd)
        shape = schedd.shapes.get(request.shape) if schedd else None
        if shape is None or not self.market.supply.reads <= shape.schedd.shaped_by:
            return Explanation("the negotiator has yet to hear of it", cause="unheard")
        if request.machine is None:
            found = self._why(shape, now)
        elif shape.for_site:
            found = site_diagnosis.diagnose_pair(self.market, shape, request.machine, now)
        else:
            found = diagnosis.diagnose_pair(self.market, self._room, shape, request.machine, now)
        evidence, advice = (tuple(map(clip, texts)) for texts in (found.evidence, found.advice))
        return replace(found, summary=clip(found.summary), evidence=evidence, advice=advice)

    def set_priority(self, request: SetPriority, now: Now) -> PrioritySet:
        market, name = self.market, request.submitter
        name = name if "@" in name else f"{name}@{market.settings.uid_domain}"
        known = name in market.accounts.books.accounts
        account = market.account(name, now)
        if request.factor is not None:
            account.factor = max(request.factor, 1.0) if request.factor else None
        if request.floor is not None:
            account.floor = request.floor
        if request.ceiling is not None:
            account.ceiling = request.ceiling or None
        if request.reset_usage:
            account.recent = account.total_s = 0.0
        market.must_save = self._changed = True
        return PrioritySet(name, known)

    def leave(self, now: Now) -> None:
        """The next step stores the usage up to now."""
        self._review(now)

    def take_step(self, now: Now) -> Step:
        market, step, self._step = self.market, self._step, Step()
        for follower in (self._mirror.follower, self._follower):
            step.messages += [(Address(*who), Resend()) for who in follower.to_ask(now.mono)]
        if self._changed or self._look:
            self._decide(step, now)
        for shape, offer in demand.take_offers(market):
            owner = clip(shape.ad.string("Owner"), 200)
            step.matches.append(MatchMade(owner, shape.key.schedd, clip(offer.slot), offer.count))
        if news := market.sites.board.take_news(now):
            step.messages.append((ADS, news))
        for name, schedd in market.schedds.items():
            address = Address(Role.SCHEDD, name)
            step.messages += [(address, told) for told in demand.messages_for(market, schedd, now)]
        step.messages += self._room.messages(now)
        if market.must_save:
            step.books, market.must_save = market.accounts.save(now.wall), False
        return step

    def _decide(self, step: Step, now: Now) -> None:
        market, changed, look = self.market, self._changed, self._look
        self._changed = self._look = False
        changed |= self._room.hand_over(now)
        waiting = [shape for shape in market.shapes() if shape.unserved]
        if changed:
            self._changed_at = now.mono
        if waiting and changed:
            step.more = self._changed = not placing.place(market, waiting, now)
            waiting = [shape for shape in waiting if shape.unserved]
        if step.more:
            return
        # An offer does not wait for the reasons of other shapes; the next step sees to those.
        diagnosed = not market.made and self._diagnose(waiting, now)
        if look or diagnosed:
            self._room.look([shape for shape in waiting if not shape.for_site], now)
        if changed or diagnosed:
            placing.set_allowances(market, waiting, now)

    def _diagnose(self, waiting: list[Shape], now: Now) -> bool:
        """New shapes first, and then those whose reason is oldest. Returns whether any was."""
        before = min(self._changed_at, now.mono - _DIAGNOSIS_S)
        stale = [s for s in waiting if s.diagnosed_at is None or s.diagnosed_at < before]
        stale.sort(key=lambda shape: shape.diagnosed_at or 0.0)
        most = 1 + _MAX_DIAGNOSED_SLOTS // (len(self.market.supply.slots) + len(waiting) + 100)
        for shape in stale[:most]:
            found = self._why(shape, now)
            shape.diagnosed_at = now.mono
            if (reason := clip(found.summary, 500)) != shape.reason:
                shape.reason = shape.schedd.reasons[shape.key.id] = reason
        return bool(stale)

    def _why(self, shape: Shape, now: Now) -> Explanation:
        if shape.for_site:
            return site_diagnosis.diagnose(self.market, shape, now)
        return diagnosis.diagnose(self.market, self._room, shape, now)

    def _watch(self, schedd: Schedd, now: Now) -> None:
        market = self.market
        for offered in schedd.offers.values():
            if offered.frees_slot_at is not None and offered.frees_slot_at <= now.mono:
                market.free_slot(offered)
                self._changed = True
        for shape in schedd.shapes.values():
            for slot in [slot for slot, until in shape.barred.items() if until <= now.mono]:
                del shape.barred[slot]
                market.reconsider(shape)
                self._changed, shape.diagnosed_at = True, None

    def _review(self, now: Now) -> None:
        market, supply = self.market, self.market.supply
        self._changed |= supply.on_time_passed() | market.sites.on_time_passed()
        for shape in market.shapes():
            self._changed = True
            if shape.volatile or supply.rules_are_volatile:
                market.reconsider(shape)
        for schedd in list(market.schedds.values()):
            demand.forget_returned(market, schedd)
            silent_since = schedd.silent_since
            if silent_since is not None and now.mono > silent_since + 1.1 * market.settings.lease_s:
                claims = (ad for slot in supply.slots.values() for ad in slot.claims.values())
                if not any(ad.string("RemoteScheddName") == schedd.name for ad in claims):
                    demand.give_up(market, schedd, now)
                    self._changed = True
        for submitter in market.usage.by_submitter:
            market.account(submitter, now)
        market.must_save |= market.accounts.unsaved
