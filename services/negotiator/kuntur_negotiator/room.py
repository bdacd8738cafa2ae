"""Keeping a slot for one shape while it empties: after a preemption, or for a large job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_classad import ClassAd, matches
from kuntur_classad.columns.vectors import Array
from kuntur_negotiator import earmarks, preemption
from kuntur_negotiator.caps import cap_reached
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import Placement, fit
from kuntur_negotiator.preemption import Victim, claim_id, submitter_on
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.standing import Standing, as_if_empty
from kuntur_negotiator.tally import fitting
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import Charge, MakeRoom
from kuntur_proto.reasons import clip
from kuntur_proto.slots import resources_of
from kuntur_proto.subjects import Address, Role

_MAX_SEARCHES = 20
"""In one look. Each may go through all the pool's claims."""
_MAX_CLOSED_SLOTS = 50
"""For one shape at a time."""
_VISITS_PER_S = 20_000
"""Of slots and claims. In a large pool, searches are further apart."""
_ROWS_PER_VISIT = 10


@dataclass(slots=True, eq=False)
class Reservation:
    shape: Shape
    slot: Standing
    since: float
    victims: list[Victim]
    """Without any, the slot's jobs run to their ends."""
    charge: Charge
    tell_at: float = 0.0


class Room:
    def __init__(self, market: Market) -> None:
        self.reservations: list[Reservation] = []
        self._market = market
        self._closing: list[tuple[Address, MakeRoom]] = []
        self._searched: dict[Shape, None] = {}
        """Since the last look that got through all shapes."""
        self._visits = 0
        self._rests_until = 0.0

    def of(self, shape: Shape) -> list[Reservation]:
        return [reservation for reservation in self.reservations if reservation.shape is shape]

    def hand_over(self, now: Now) -> bool:
        """Offers each slot that has room by now, and lets go of those that are kept in vain.

        Returns whether anything is open to all again.
        """
        before = len(self.reservations)
        for reservation in list(self.reservations):
            waits = partial(self._still_waits, reservation, now)
            if not self._market.effort.search(reservation.shape, waits):
                self.reservations.remove(reservation)
                self._market.supply.withhold(reservation.slot, False)
        dropped = earmarks.drop(self._market, {kept.shape for kept in self.reservations}, now)
        return dropped or len(self.reservations) < before

    def look(self, now: Now) -> None:
        """Makes reservations for shapes that no free slot suits."""
        if now.mono < self._rests_until or not self._market.waitlist.rivals():
            return
        self._visits = 0
        self._search(now)
        if self._visits > _VISITS_PER_S // 2:
            self._rests_until = now.mono + self._visits / _VISITS_PER_S

    def messages(self, now: Now) -> list[tuple[Address, MakeRoom]]:
        """Those for a reservation are repeated for as long as it lasts."""
        messages, self._closing = self._closing, []
        for reservation in self.reservations:
            if now.mono < reservation.tell_at:
                continue
            reservation.tell_at = now.mono + RETRY_S
            shape, slot = reservation.shape, reservation.slot
            startd, whom = Address(Role.STARTD, slot.key.startd), f"a job of {shape.submitter}"
            for victim in reservation.victims:
                cause = "the machine ranks higher" if not victim.order[0] else "is due the slot"
                reason = clip(f"preempted for {whom}, which {cause}")
                messages.append((startd, MakeRoom((victim.claim,), reason, victim.verdict)))
            if not reservation.victims:
                claims = tuple(claim_id(ad) for ad in slot.claims.values())
                messages.append((startd, MakeRoom(claims, clip(f"making room for {whom}"))))
        return messages

    def _search(self, now: Now) -> None:
        market, settings, effort = self._market, self._market.settings, self._market.effort
        may_preempt = settings.preempts and bool(
            market.supply.ranking or settings.preemption_requirements
        )
        overdue, lines = now.mono - settings.reserve_after_s, market.waitlist.lines
        contenders = (shape for line in lines.values() for shape in line if shape.contends)
        if not may_preempt and not any(shape.waiting_since <= overdue for shape in contenders):
            return
        spare = self._spare(now)
        searches = 0
        for name in sorted(lines, key=spare.__getitem__):
            first = None
            for shape in (shape for shape in lines[name] if shape.contends):
                first = first or shape
                if shape in self._searched or not self._may_search(shape):
                    continue
                if (searches := searches + 1) > _MAX_SEARCHES or self._is_tired():
                    return
                self._searched[shape] = None
                preempt = partial(self._preempt, shape, spare, now)
                while may_preempt and effort.search(shape, preempt):
                    if self._is_tired() or not effort.has_allowance(shape):
                        break
                if shape.priority == first.priority and shape.waiting_since <= overdue:
                    earmarks.add(market, shape, shape is first, now)
                    if spare[name] < 1 - EPSILON:
                        effort.search(shape, partial(self._make_way, shape, spare[name], now))
        self._searched.clear()

    def _is_tired(self) -> bool:
        return self._visits > _VISITS_PER_S

    def _may_search(self, shape: Shape) -> bool:
        effort = self._market.effort
        return effort.is_settled(shape) and effort.has_allowance(shape)

    def _spare(self, now: Now) -> dict[str, float]:
        """How far each submitter will be above their due once the reservations are through."""
        market = self._market
        # A slot may be on offer before its last holder has said that it is given back.
        held = sum(
            c.weight * n for schedd in market.schedds.values() for c, n in schedd.held.items()
        )
        dues = market.dues(held, now)
        spare = {name: market.usage.of(name) - due for name, due in dues.items()}
        for reservation in self.reservations:
            _account_for(reservation, spare)
        return spare

    def _preempt(self, shape: Shape, spare: dict[str, float], now: Now) -> bool:
        if len(self.of(shape)) >= min(shape.unserved, _MAX_SEARCHES):
            return False
        found, visits = preemption.find(self._market, shape, spare, now)
        self._visits += visits
        if found is None:
            return False
        with self._as_if_handed_over(now):
            charge = self._charge(shape, found.slot, now)
        if charge is None:
            return False
        reservation = Reservation(shape, found.slot, now.mono, found.victims, charge)
        self._reserve(reservation)
        _account_for(reservation, spare)
        return True

    def _make_way(self, shape: Shape, spare: float, now: Now) -> None:
        """A machine is emptied only for a job that the end of no single claim makes room for."""
        market = self._market
        may_drain = sum(not k.victims for k in self.reservations) < market.settings.max_reserved
        is_owed = spare + shape.weight <= EPSILON or not market.usage.of(shape.submitter)
        may_close = is_owed and now.mono >= shape.close_at
        if self.of(shape) or not (may_drain or may_close):
            return
        rows = fitting(market.supply, shape.ad, now)
        self._visits += len(market.supply.slots) // _ROWS_PER_VISIT
        if may_close:
            self._close_claims(shape, self._in_use(shape, rows), now)
        if not may_drain or any(self._in_the_way(shape, s, now) for s in self._in_use(shape, rows)):
            return
        for slot in sorted(self._in_use(shape, rows), key=lambda slot: len(slot.claims)):
            if slot.state == "Unclaimed" and (charge := self._charge(shape, slot, now)):
                self._reserve(Reservation(shape, slot, now.mono, [], charge))
                return

    def _in_use(self, shape: Shape, rows: Array) -> Iterator[Standing]:
        """Of these rows' slots, those that could be emptied for it."""
        supply = self._market.supply
        for row in rows:
            self._visits += 1
            slot = supply.slots[supply.empty.table.keys[row]]
            if slot.claims and not slot.withheld and slot.key not in shape.barred:
                yield slot

    def _close_claims(self, shape: Shape, slots: Iterator[Standing], now: Now) -> None:
        """One who is below their due reuses claims, also those with the pool's only GPUs."""
        shape.close_at = now.mono + max(self._market.settings.reserve_after_s, RETRY_S)
        reason = clip(f"making room for a job of {shape.submitter}")
        most = len(self._closing) + _MAX_CLOSED_SLOTS
        for slot in slots:
            if len(self._closing) >= most:
                return
            others = [c for c in slot.claims.values() if submitter_on(c) != shape.submitter]
            if claims := tuple(map(claim_id, self._in_the_way(shape, slot, now, others))):
                startd = Address(Role.STARTD, slot.key.startd)
                self._closing.append((startd, MakeRoom(claims, reason)))

    def _in_the_way(
        self, shape: Shape, slot: Standing, now: Now, among: list[ClassAd] | None = None
    ) -> list[ClassAd]:
        """The claims of which any one would leave room for the job."""
        self._visits += len(slot.claims)
        sizes = [(resources_of(c), c) for c in (slot.claims.values() if among is None else among)]
        enough = {s for s in dict(sizes) if preemption.has_room_without(shape, slot, [s], now)}
        return [claimed for size, claimed in sizes if size in enough]

    def _reserve(self, reservation: Reservation) -> None:
        self._market.supply.withhold(reservation.slot, True)
        self.reservations.append(reservation)
        self._market.waitlist.set_diagnosed(reservation.shape, None)

    def _charge(self, shape: Shape, slot: Standing, now: Now) -> Charge | None:
        """None if the job could not have the slot even if it were empty."""
        if (takes := preemption.takes_when_empty(shape, slot, now)) is None:
            return None
        charge = self._market.charge(shape, as_if_empty(slot.ad), takes, now)
        return None if cap_reached(self._market, shape, charge, now) else charge

    @contextmanager
    def _as_if_handed_over(self, now: Now) -> Iterator[None]:
        """The jobs that slots are kept for count against limits, quotas and ceilings."""
        for kept in self.reservations:
            self._market.hold(kept.shape.schedd, kept.charge, 1, now)
        try:
            yield
        finally:
            for kept in self.reservations:
                self._market.hold(kept.shape.schedd, kept.charge, -1, now)

    def _still_waits(self, reservation: Reservation, now: Now) -> bool:
        market, shape, slot = self._market, reservation.shape, reservation.slot
        if not shape.unserved or market.supply.slots.get(slot.key) is not slot:
            return False
        if self._charge(shape, slot, now) is None:
            return False
        free = slot.free_ad()
        if slot.is_open and matches(shape.ad, free, now=now.wall):
            takes = fit(shape.ad, free, now.wall)
            if isinstance(takes, Resources):
                charge = market.charge(shape, free, takes, now)
                market.offer(shape, Placement(slot.key, takes), charge, now)
                return False
        open_claims = {claim_id(ad) for ad in slot.claims.values()}
        awaited = {victim.claim for victim in reservation.victims} or open_claims
        if awaited & open_claims and now.mono < reservation.since + market.settings.reserve_for_s:
            return True
        # Another slot gets the next try.
        market.bar(shape, slot.key, now.mono + max(market.settings.reserve_after_s, RETRY_S))
        return False


def _account_for(reservation: Reservation, spare: dict[str, float]) -> None:
    shape = reservation.shape
    spare[shape.submitter] = spare.get(shape.submitter, 0.0) + shape.weight
    for victim in reservation.victims:
        spare[victim.submitter] = spare.get(victim.submitter, 0.0) - victim.weight
