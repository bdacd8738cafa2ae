"""The leading negotiator's core: ads and demand in, offers out, whenever either has changed."""

from collections.abc import Iterable
from itertools import chain, islice

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.feeds import Follower
from kuntur_classad.limits import OutOfTurn
from kuntur_negotiator import costliness, demand, diagnosis, placing, site_diagnosis
from kuntur_negotiator.accounts import Accounts
from kuntur_negotiator.crew import Crew
from kuntur_negotiator.effort import CREDIT_STEPS_PER_S, TURN_STEPS
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import ShapeKey
from kuntur_negotiator.placing import Pass
from kuntur_negotiator.room import Room
from kuntur_negotiator.schedds import Schedd, Shape
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.step import EXPLAINED, MATCHED, WORK, Step
from kuntur_negotiator.tally import Survey
from kuntur_proto.ads import AdUpdate, Resend
from kuntur_proto.events import MatchMade
from kuntur_proto.matching import Demand, ExplainShape, PrioritySet, SetPriority
from kuntur_proto.reasons import clip
from kuntur_proto.scouting import Findings
from kuntur_proto.sites import SiteNews
from kuntur_proto.subjects import ADS, Address, Principal, Role
from kuntur_proto.why import Explanation
from kuntur_proto.wire import Message

_REVIEW_S = 5.0
"""How often rules that read the clock are tried again, shares follow usage, and usage is stored."""
_DIAGNOSIS_S = 1.0
_DIAGNOSIS_S_PER_SLOT = 0.0005
"""A reason stands for longer in a large pool, where it takes longer to find."""
_COSTLY_REST = 10
"""A costly reason is renewed only so often that it takes one part in this of its user's credit."""
_MAX_DIAGNOSED_SLOTS = 100_000
"""In one step, summed over the shapes."""


class Core:
    def __init__(
        self,
        settings: Settings,
        lookout: Lookout,
        books: bytes | None,
        epoch: int,
        now: Now,
        me: str = "",
    ) -> None:
        """The lookout is the one that this instance has kept while it did not lead."""
        self.market = Market(settings, lookout.supply, Accounts.load(settings, books), epoch)
        self.crew = Crew(lookout, me)
        self._room = Room(self.market)
        self._lookout = lookout
        self._follower = Follower()
        self._changed = self._look = self._renews = False
        self._changed_at = self._review_at = now.mono
        self._step = Step()
        self._paused: int | None = None
        """The horizon of a pass that waits for a shortlist."""
        self._asked_about: dict[ShapeKey, Explanation | None] = {}
        """By users, from `prepare` until `explain`."""
        self._explained = 0
        for name in self.market.accounts.books.limit_holders:
            self.market.schedds[name] = Schedd(name, silent_since=now.mono)
        self._ask_for_all()

    def configure(self, settings: Settings) -> None:
        self.market.configure(settings)
        self._changed = True

    def set_peers(self, instances: Iterable[str]) -> None:
        self.crew.set_peers(instances)

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        if isinstance(message, AdUpdate) and sender.role is Role.STARTD:
            self._changed |= self._lookout.on_update(sender, message, now)
        elif isinstance(message, Findings):
            for user in self.crew.on_findings(message, now):
                self.market.effort.note_turn_elsewhere(user)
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
        self._lookout.on_reconnect()
        self._ask_for_all()

    def on_tick(self, now: Now) -> None:
        market = self.market
        self._changed |= self._lookout.on_tick(now)
        self.crew.on_tick(now)
        for sender in self._follower.expire(now.mono):
            if schedd := market.schedds.get(sender.name):
                demand.withdraw(market, schedd, list(schedd.shapes))
                schedd.silent_since, self._changed = now.mono, True
        for schedd in list(market.schedds.values()):
            self._watch(schedd, now)
        self._changed |= market.sites.on_tick(now) or market.effort.is_unfinished()
        self._changed |= market.lift_bars(now)
        self._look = self._renews = True
        if now.mono >= self._review_at:
            self._review_at = now.mono + _REVIEW_S
            self._review(now)

    def prepare(self, request: ExplainShape, now: Now) -> bool:
        """Returns whether `explain` had better wait for the negotiator whose shape it is."""
        shape = self._shape_of(request) if request.machine is None else None
        if shape is None:
            return False
        if shape.key not in self._asked_about and self.crew.ask_why(shape, now):
            self._asked_about[shape.key] = None
        return self.crew.awaits(shape, why=True)

    def explain(self, request: ExplainShape, now: Now) -> Explanation:
        prepared = self._asked_about.pop(ShapeKey(request.schedd, request.shape), None)
        if (shape := self._shape_of(request)) is None:
            return Explanation("the negotiator has yet to hear of it", cause="unheard")
        if request.machine is None:
            found = prepared or self._why(shape, None, now)
        else:
            found = self._why(shape, None, now, request.machine)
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
            account.recent = account.total_s = account.first_used_at = 0.0
        if request.real_priority is not None:
            account.recent = request.real_priority
        market.must_save = self._changed = True
        return PrioritySet(name, known)

    def leave(self, now: Now) -> None:
        """The next step stores the usage up to now."""
        self._review(now)

    def take_step(self, now: Now) -> Step:
        market, step, self._step = self.market, self._step, Step()
        step.messages += self._lookout.take_messages(now)
        step.messages += [(Address(*who), Resend()) for who in self._follower.to_ask(now.mono)]
        market.review_schedds()
        self._changed, self.crew.has_news = self._changed or self.crew.has_news, False
        if self._changed or self._look or self._paused or self.crew.surveys:
            self._decide(step, now)
            step.counts[WORK] = market.effort.total
        for shape, offer in demand.take_offers(market):
            owner = clip(shape.ad.string("Owner"), 200)
            step.matches.append(MatchMade(owner, shape.key.schedd, clip(offer.slot), offer.count))
        if news := market.sites.board.take_news(now):
            step.messages.append((ADS, news))
        for name, schedd in market.schedds.items():
            address = Address(Role.SCHEDD, name)
            step.messages += [(address, told) for told in demand.messages_for(market, schedd, now)]
        step.messages += self._room.messages(now)
        step.letters = self.crew.take_letters(now)
        step.counts.update({MATCHED: market.supply.free.tried, EXPLAINED: self._explained})
        market.supply.free.tried = self._explained = 0
        if market.must_save:
            step.books, market.must_save = market.accounts.save(now.wall), False
        return step

    def _ask_for_all(self) -> None:
        self._step.messages += [(Address(role), Resend()) for role in (Role.SCHEDD, Role.ADS)]

    def _decide(self, step: Step, now: Now) -> None:
        market, changed, look = self.market, self._changed, self._look
        self._changed = self._look = False
        market.effort.begin_step(sum(len(s.shapes) for s in market.schedds.values()), now)
        changed |= self._room.hand_over(now)
        if changed:
            self._changed_at = now.mono
        paused, self._paused = self._paused, None
        if paused:
            # Shapes that have come since wait for the next pass, or they could hold up every one.
            self._changed = changed = True
        if changed:
            horizon = paused or market.waitlist.joined
            if not paused:
                self.crew.ask_for_slots(market.waitlist.untried, now)
            outcome = placing.place(market, horizon, self.crew, now)
            if outcome is Pass.PAUSED:
                self._paused, self._look = horizon, look
                return
            if outcome is Pass.MORE:
                step.more = self._changed = True
                return
            self._changed |= outcome is Pass.BEHIND
        has_worked = market.effort.total or market.effort.is_respite
        step.more = self._changed and bool(has_worked or not self.crew.slow_users())
        diagnosed = self._use_surveys(now)
        # An offer does not wait for the reasons of other shapes; the next step sees to those.
        if (changed or look) and not market.made:
            diagnosed |= self._diagnose(now)
        if look or diagnosed:
            self._room.look(now)
        if changed or diagnosed:
            placing.set_allowances(market, now)

    def _diagnose(self, now: Now) -> bool:
        """New shapes, and after a tick those whose reason is oldest. Returns whether any was."""
        crew, effort, waitlist = self.crew, self.market.effort, self.market.waitlist
        slots = len(self.market.supply.slots)
        stale: Iterable[Shape] = waitlist.unexplained
        if self._renews:
            before = min(self._changed_at, now.mono - _DIAGNOSIS_S - slots * _DIAGNOSIS_S_PER_SLOT)
            old = (s for s in waitlist.explained_before(before) if s.renew_at <= now.mono)
            stale, self._renews = chain(stale, old), False
        if effort.is_unfinished():
            stale = (s for s in stale if effort.is_settled(s) or s in effort.of(s).costly)
        stale = (shape for shape in stale if not crew.awaits(shape))
        most = 1 + _MAX_DIAGNOSED_SLOTS // (slots + len(waitlist) + 2000)
        own = [shape for shape in islice(stale, most) if not crew.ask_why(shape, now)]
        for shape in own:
            if effort.has_allowance(shape) or shape in effort.of(shape).costly:
                spent = effort.total
                self._note_reason(shape, self._why(shape, None, now), now)
                if (steps := effort.total - spent) > TURN_STEPS:
                    shape.renew_at = now.mono + _COSTLY_REST * steps / CREDIT_STEPS_PER_S
        return bool(own)

    def _use_surveys(self, now: Now) -> bool:
        surveys, self.crew.surveys = self.crew.surveys, {}
        effort = self.market.effort
        for shape, survey in surveys.items():
            if shape.idle and (shape.key in self._asked_about or effort.has_allowance(shape)):
                found = self._why(shape, survey, now)
                if shape.unserved:
                    self._note_reason(shape, found, now)
                if shape.key in self._asked_about:
                    self._asked_about[shape.key] = found
        return bool(surveys)

    def _note_reason(self, shape: Shape, found: Explanation, now: Now) -> None:
        self.market.waitlist.set_diagnosed(shape, now.mono)
        if (reason := clip(found.summary, 500)) != shape.reason:
            shape.reason = shape.schedd.reasons[shape.key.id] = reason

    def _why(
        self, shape: Shape, survey: Survey | None, now: Now, machine: str | None = None
    ) -> Explanation:
        market, room, effort = self.market, self._room, self.market.effort

        def look() -> Explanation:
            if machine is not None and shape.for_site:
                return site_diagnosis.diagnose_pair(market, shape, machine, now)
            if machine is not None:
                return diagnosis.diagnose_pair(market, room, shape, machine, now)
            self._explained += survey is None
            if shape.for_site:
                return site_diagnosis.diagnose(market, shape, now)
            return diagnosis.diagnose(market, room, shape, now, survey)

        if shape in effort.of(shape).costly:
            return costliness.unfinished(market, shape, now.wall)
        contended = shape.contends
        try:
            found = effort.study(shape, len(market.supply.slots), look)
        except OutOfTurn:
            shape.contends |= contended
            return costliness.unexplained(market, shape, now.wall)
        finally:
            market.waitlist.note(shape)
        is_tried = effort.is_settled(shape) and not self.crew.awaits(shape)
        is_late = found.cause in ("busy", "unavailable") and not is_tried
        return costliness.behind(market, shape) if is_late else found

    def _shape_of(self, request: ExplainShape) -> Shape | None:
        schedd = self.market.schedds.get(request.schedd)
        is_heard = schedd and self.market.supply.reads <= schedd.shaped_by
        return schedd.shapes.get(request.shape) if schedd and is_heard else None

    def _watch(self, schedd: Schedd, now: Now) -> None:
        market = self.market
        for offered in schedd.offers.values():
            if offered.frees_slot_at is not None and offered.frees_slot_at <= now.mono:
                market.free_slot(offered)
                self._changed = True

    def _review(self, now: Now) -> None:
        market, supply = self.market, self.market.supply
        self._changed |= supply.on_time_passed() | market.sites.on_time_passed()
        for shape in market.shapes():
            self._changed = True
            if supply.rules_are_volatile or not shape.unserved or shape.volatile:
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
