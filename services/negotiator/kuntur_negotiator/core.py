"""The negotiator's core: ads and demand in, offers out. It matches when either has changed."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, field

from kuntur_bus.ads import Changed, Mirror
from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S, Follower
from kuntur_classad import ClassAd
from kuntur_negotiator.matchmaker import Matchmaker, ShapeKey, SlotKey
from kuntur_negotiator.supply import Supply
from kuntur_proto.ads import AdUpdate, Resend
from kuntur_proto.events import MatchMade
from kuntur_proto.jobs import JobId, Resources
from kuntur_proto.matching import Demand, Offer, Offers, ShapeBy
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_proto.wire import Message

_OFFER_LIFETIME_S = 3 * RETRY_S
_MAX_BAR_S = 60.0
_VOLATILE_S = 5.0
"""How often expressions that read the clock are tried again."""


@dataclass(slots=True, eq=False)
class _Shape:
    key: ShapeKey
    ad: ClassAd
    user: str
    priority: int
    volatile: bool
    idle: int = 0
    first: JobId | None = None
    offered: int = 0
    barred: dict[SlotKey, float] = field(default_factory=dict)
    """The slots that refused it, each until a time."""
    refusals: int = 0


@dataclass(slots=True)
class _Schedd:
    boot: str
    shaped_by: frozenset[str]
    shapes: dict[int, _Shape] = field(default_factory=dict)
    ask_at: float = 0.0


@dataclass(slots=True)
class _Offered:
    shape: _Shape
    slot: SlotKey
    takes: Resources
    count: int
    expires_at: float


@dataclass(slots=True)
class Step:
    messages: list[tuple[Address, Message]] = field(default_factory=list)
    matches: list[MatchMade] = field(default_factory=list)


class Core:
    def __init__(self, boot: str) -> None:
        self._mirror = Mirror()
        self._follower = Follower()
        self._matchmaker = Matchmaker()
        self._supply = Supply(self._matchmaker)
        self._schedds: dict[str, _Schedd] = {}
        self._offers: dict[str, _Offered] = {}
        self._offer_ids = (f"{boot}.{number}" for number in itertools.count(1))
        self._changed = False
        self._volatile_at = 0.0
        self._step = Step()
        self.on_reconnect()

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        if isinstance(message, AdUpdate) and sender.role is Role.STARTD:
            self._on_slots(self._mirror.apply(sender, message, now.mono))
        elif isinstance(message, Demand) and self._follower.accept(
            sender, message.position, message.lifetime_s, now.mono
        ):
            self._on_demand(sender.name, message, now)

    def on_reconnect(self) -> None:
        self._step.messages += [(Address(role), Resend()) for role in (Role.STARTD, Role.SCHEDD)]

    def on_tick(self, now: Now) -> None:
        self._on_slots(self._mirror.expire(now.mono))
        for schedd in self._follower.expire(now.mono):
            self._forget(schedd.name)
        for id in [id for id, offer in self._offers.items() if offer.expires_at <= now.mono]:
            self._settle(id)
        recheck = now.mono >= self._volatile_at
        if recheck:
            self._volatile_at = now.mono + _VOLATILE_S
            self._changed |= self._supply.on_time_passed()
        for known in self._schedds.values():
            for shape in known.shapes.values():
                for slot in [slot for slot, until in shape.barred.items() if until <= now.mono]:
                    del shape.barred[slot]
                    self._changed = True
                if recheck and shape.volatile:
                    self._matchmaker.set_shape(shape.key, shape.ad)
                    self._changed = True

    def take_step(self, now: Now) -> Step:
        for follower in (self._mirror.follower, self._follower):
            self._step.messages += [(Address(*who), Resend()) for who in follower.to_ask(now.mono)]
        waiting = self._waiting(now)
        if self._changed and self._matchmaker.has_room:
            self._changed = False
            self._match(waiting, now)
        step, self._step = self._step, Step()
        return step

    def _on_slots(self, changes: list[Changed]) -> None:
        for change in changes:
            self._changed |= self._supply.on_change(change)

    def _on_demand(self, name: str, demand: Demand, now: Now) -> None:
        self._changed = True
        for settled in demand.settled:
            offer = self._offers.get(settled.offer)
            if offer is None or offer.shape.key.schedd != name:
                continue
            self._settle(settled.offer)
            shape = offer.shape
            shape.refusals = shape.refusals + 1 if settled.refused else 0
            if settled.refused:
                pause_s = min(0.25 * 2 ** min(shape.refusals, 10), _MAX_BAR_S)
                shape.barred[offer.slot] = now.mono + pause_s
        if demand.position.whole:
            self._forget(name)
            self._schedds[name] = _Schedd(demand.position.boot, demand.shaped_by or frozenset())
        shapes = self._schedds[name].shapes
        for told in demand.shapes:
            key = ShapeKey(name, told.id)
            if (ad := told.ad) is not None:
                volatile = ad.references(ad).volatile
                shapes[told.id] = _Shape(
                    key, ad, ad.string("User"), ad.integer("JobPrio"), volatile
                )
                self._matchmaker.set_shape(key, ad)
            if told.idle:
                shapes[told.id].idle, shapes[told.id].first = told.idle, told.first
            elif shapes.pop(told.id, None):
                self._matchmaker.set_shape(key, None)

    def _forget(self, name: str) -> None:
        if schedd := self._schedds.pop(name, None):
            for shape in schedd.shapes.values():
                self._matchmaker.set_shape(shape.key, None)

    def _settle(self, id: str) -> None:
        offer = self._offers.pop(id)
        offer.shape.offered -= offer.count
        self._supply.reserve(offer.slot, offer.shape.user, offer.takes, -offer.count)
        self._changed = True

    def _waiting(self, now: Now) -> list[_Schedd]:
        """The schedds whose shapes tell apart all that machines look at. The rest are asked to."""
        ready = []
        for name, schedd in self._schedds.items():
            if self._supply.reads <= schedd.shaped_by:
                ready.append(schedd)
            elif now.mono >= schedd.ask_at:
                schedd.ask_at = now.mono + RETRY_S
                request = ShapeBy(self._supply.reads)
                self._step.messages.append((Address(Role.SCHEDD, name), request))
        return ready

    def _match(self, schedds: list[_Schedd], now: Now) -> None:
        """The user with the fewest CPUs goes next, with their most urgent job that fits."""
        wanting = [s for schedd in schedds for s in schedd.shapes.values() if s.idle > s.offered]
        lines: dict[str, deque[_Shape]] = {}
        for shape in sorted(wanting, key=lambda shape: (-shape.priority, shape.first)):
            lines.setdefault(shape.user, deque()).append(shape)
        turns = sorted((self._supply.cpus_in_use[user], user) for user in lines)
        made: dict[tuple[_Shape, SlotKey, Resources], _Offered] = {}
        while turns and self._matchmaker.has_room:
            _, user = heapq.heappop(turns)
            shape = lines[user][0]
            found = self._matchmaker.best(shape.key, shape.barred, now.wall)
            if found:
                slot, takes = found
                fresh = _Offered(shape, slot, takes, 0, now.mono + _OFFER_LIFETIME_S)
                made.setdefault((shape, slot, takes), fresh).count += 1
                shape.offered += 1
                self._supply.reserve(slot, user, takes, 1)
            if not found or shape.offered == shape.idle:
                lines[user].popleft()
            if lines[user]:
                heapq.heappush(turns, (self._supply.cpus_in_use[user], user))
        self._send(list(made.values()))

    def _send(self, made: list[_Offered]) -> None:
        by_schedd: dict[str, list[Offer]] = {}
        for offered in made:
            id, (schedd, shape), slot = next(self._offer_ids), offered.shape.key, offered.slot
            self._offers[id] = offered
            offer = Offer(id, shape, slot.startd, slot.name, offered.count)
            by_schedd.setdefault(schedd, []).append(offer)
            owner = offered.shape.ad.string("Owner")
            self._step.matches.append(MatchMade(owner, schedd, clip(slot.name), offered.count))
        for schedd, offers in by_schedd.items():
            message = Offers(self._schedds[schedd].boot, tuple(offers))
            self._step.messages.append((Address(Role.SCHEDD, schedd), message))
