"""The schedd's side of matching: what it wants and holds, and what the negotiator has answered."""

from collections import Counter
from dataclasses import dataclass

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S, Feed
from kuntur_proto.matching import Charge, Demand, Offer, Offers, Refused, ShapeDemand
from kuntur_proto.reasons import clip
from kuntur_proto.sites import GRID_UNIVERSE
from kuntur_schedd.shapes import Shape, Shapes

_HEARTBEAT_S = 10.0
_LIFETIME_S = 35.0


@dataclass(frozen=True, slots=True)
class Claiming:
    offer: Offer
    shape: Shape
    give_up_at: float


class DemandFeed:
    """A shape that only shrinks waits for the next message, so reused claims cost nothing here."""

    def __init__(self, epoch: int, shapes: Shapes, started: float) -> None:
        # An epoch comes round again when a queue is restored or made anew.
        self.feed = Feed(f"{epoch}@{started:.6f}", _HEARTBEAT_S)
        self.succeeds: str | None = None
        self.claiming: dict[str, Claiming] = {}
        self._epoch = epoch
        self._shapes = shapes
        self._told: set[int] = set()
        self._shrunk: dict[int, Shape] = {}
        self._seen = (0, 0)
        self._refused: list[Refused] = []
        self._held: Counter[Charge] = Counter()
        self._claims = 0
        self._held_changed: dict[Charge, None] = {}
        self._weights: dict[str, float] = {}
        self._allowances: dict[str, float] = {}
        self._urgent = False

    def on_offers(self, message: Offers, now: Now) -> list[Claiming]:
        """Returns those to claim. Each offer is taken up at most once."""
        position = message.epoch, message.number
        if message.schedd_boot != self.feed.boot or position <= self._seen:
            return []
        if message.epoch > self._seen[0]:
            self.claiming.clear()  # This negotiator cannot count the offers of an earlier one.
        if message.number > 1 and position != (self._seen[0], self._seen[1] + 1):
            self.feed.whole_wanted = True  # And so the reasons that were missed come again.
        self._seen, self._allowances = position, message.allowances
        shapes = self._shapes.by_id
        for id, reason in message.reasons.items():
            if id in shapes:
                shapes[id].reason, shapes[id].reason_at = reason, int(now.wall)
        wanted = [
            Claiming(offer, shapes[offer.shape], now.mono + RETRY_S)
            for offer in message.offers
            if offer.shape in shapes
        ]
        self.claiming |= {claiming.offer.id: claiming for claiming in wanted}
        self._urgent |= not wanted or len(wanted) < len(message.offers)
        return wanted

    def settle(self, offer: str, refusal: str | None = None) -> None:
        del self.claiming[offer]
        self._urgent = True
        if refusal is not None:
            self._refused.append(Refused(offer, clip(refusal)))

    def hold(self, charge: Charge, claims: int) -> None:
        """A negative number gives claims back."""
        self._held[charge] += claims
        self._held_changed[charge] = None
        self._claims += 0 if charge.at_site else claims
        submitter = charge.submitter
        self._weights[submitter] = self._weights.get(submitter, 0.0) + claims * charge.weight

    def allows_reuse(self, charge: Charge, max_claims: int | None) -> bool:
        if max_claims is not None and self._claims > max_claims:
            return False
        allowance = self._allowances.get(charge.submitter)
        return allowance is None or self._weights.get(charge.submitter, 0) <= allowance + 1e-6

    def shrunk(self, shape: Shape) -> None:
        """A site counts even a match that finds no job, so then the negotiator is told at once."""
        self._shrunk[shape.id] = shape
        self._urgent |= shape.ad.get("JobUniverse") == GRID_UNIVERSE

    def take(self, max_claims: int | None, now: float) -> Demand | None:
        stirred, whole = self._shapes.stirred, self.feed.whole_wanted
        changed = bool(stirred or self._urgent or self._held_changed)
        if not changed and not self.feed.due(now):
            return None
        if whole:
            self._told.clear()
        shapes = (self._shapes.by_id if whole else self._shrunk | stirred).values()
        charges = self._held if whole else self._held_changed
        demand = Demand(
            self.feed.advance(now, changed=changed),
            _LIFETIME_S,
            self._epoch,
            self._seen,
            tuple(self.claiming),
            tuple(self._refused),
            tuple(self._describe(s) for s in shapes if s.jobs or s.id in self._told),
            tuple((charge, self._held[charge]) for charge in charges),
            max_claims,
            self._shapes.machines_read if whole else None,
            self.succeeds,
        )
        for charge in self._held_changed:
            if not self._held[charge]:
                del self._held[charge]
                if abs(self._weights.get(charge.submitter, 1.0)) < 1e-6:
                    del self._weights[charge.submitter]
        stirred.clear()
        self._shrunk, self._refused, self._held_changed, self._urgent = {}, [], {}, False
        return demand

    def _describe(self, shape: Shape) -> ShapeDemand:
        if not shape.jobs:
            self._told.remove(shape.id)
            return ShapeDemand(shape.id, 0)
        ad = None if shape.id in self._told else shape.ad
        self._told.add(shape.id)
        return ShapeDemand(shape.id, len(shape.jobs), shape.first().id, ad)
