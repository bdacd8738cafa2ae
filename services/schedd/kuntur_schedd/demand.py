"""Telling the negotiator what the queue wants."""

from kuntur_bus.feeds import Feed
from kuntur_proto.matching import Demand, Settled, ShapeDemand
from kuntur_schedd.shapes import Shape, Shapes

_HEARTBEAT_S = 10.0
_LIFETIME_S = 35.0


class DemandFeed:
    """A shape that only shrinks waits for the next message, so reused claims cost nothing here."""

    def __init__(self, boot: str, shapes: Shapes) -> None:
        self.feed = Feed(boot, _HEARTBEAT_S)
        self._shapes = shapes
        self._told: set[int] = set()
        self._shrunk: dict[int, Shape] = {}
        self._settled: list[Settled] = []

    def shrunk(self, shape: Shape) -> None:
        self._shrunk[shape.id] = shape

    def settle(self, offer: str, *, refused: bool = False) -> None:
        self._settled.append(Settled(offer, refused))

    def take(self, now: float) -> Demand | None:
        stirred, whole = self._shapes.stirred, self.feed.whole_wanted
        changed = bool(stirred or self._settled)
        if not changed and not self.feed.due(now):
            return None
        if whole:
            self._told.clear()
        shapes = (self._shapes.by_id if whole else self._shrunk | stirred).values()
        demand = Demand(
            self.feed.advance(now, changed=changed),
            _LIFETIME_S,
            tuple(self._describe(s) for s in shapes if s.jobs or s.id in self._told),
            tuple(self._settled),
            self._shapes.machines_read if whole else None,
        )
        stirred.clear()
        self._shrunk, self._settled = {}, []
        return demand

    def _describe(self, shape: Shape) -> ShapeDemand:
        if not shape.jobs:
            self._told.remove(shape.id)
            return ShapeDemand(shape.id, 0)
        ad = None if shape.id in self._told else shape.ad
        self._told.add(shape.id)
        return ShapeDemand(shape.id, len(shape.jobs), shape.first().id, ad)
