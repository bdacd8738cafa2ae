"""Who gets the free slots, and who must give claims back as their jobs end."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, auto

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_classad import Expr
from kuntur_negotiator.caps import cap_reached
from kuntur_negotiator.market import Market
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.matching import MAX_WEIGHT, site_charge

MAX_PLACEMENTS = 2000
"""In one step, so that the first offers go out while the rest are being made."""


class Pass(Enum):
    DONE = auto()
    MORE = auto()
    PAUSED = auto()
    """The shape whose turn it is waits for another negotiator's shortlist."""


Awaits = Callable[[Shape], bool]


def in_order(shapes: Sequence[Shape]) -> dict[str, deque[Shape]]:
    """Each submitter's shapes: the highest priority first, and then the oldest."""
    lines: dict[str, deque[Shape]] = {}
    for shape in sorted(shapes, key=lambda shape: (-shape.priority, shape.first)):
        lines.setdefault(shape.submitter, deque()).append(shape)
    return lines


def place(market: Market, waiting: Sequence[Shape], awaits: Awaits, now: Now) -> Pass:
    at_slots = _place(market, [shape for shape in waiting if not shape.for_site], awaits, now)
    if at_slots is Pass.PAUSED or not market.sites.matchmaker.table.keys:
        return at_slots
    grid = [shape for shape in waiting if shape.for_site and market.sites.best(shape, now)]
    at_sites = _place(market, grid, awaits, now, at_sites=True)
    return at_slots if at_sites is Pass.DONE else at_sites


def _place(
    market: Market, waiting: Sequence[Shape], awaits: Awaits, now: Now, *, at_sites: bool = False
) -> Pass:
    """The submitter who has the least of their share goes next.

    A share is not cut down to what is wanted here, or one who wants little would always go last.
    A slot that nobody under their due can use goes to whoever can, so none stands idle.
    """
    has_room = (market.sites.matchmaker if at_sites else market.supply.free).table.keys
    if not has_room or not waiting:
        return Pass.DONE
    lines = in_order(waiting)
    shares = market.shares(waiting, now, all_contend=at_sites)
    floors = {name: market.account(name, now).floor for name in lines}
    priorities = {name: market.effective_priority(name, now) for name in lines}

    def turn(name: str) -> tuple[bool, float, float, float, str]:
        used, entitled = market.usage.of(name), shares[name].entitled
        # Counting half of the next unit rounds shares without favouring small or large ones.
        filled = round((used + 0.5) / entitled, 12) if entitled else math.inf
        return used >= floors[name], filled, priorities[name], lines[name][0].waiting_since, name

    turns, placed = sorted(map(turn, lines)), 0
    while turns and has_room and placed < MAX_PLACEMENTS:
        *_, name = heapq.heappop(turns)
        line = lines[name]
        if awaits(line[0]):
            return Pass.PAUSED
        served = _place_one(market, line[0], now)
        placed += served
        if not served or not line[0].unserved:
            line.popleft()
        if line:
            heapq.heappush(turns, turn(name))
    return Pass.DONE if placed < MAX_PLACEMENTS else Pass.MORE


def _place_one(market: Market, shape: Shape, now: Now) -> bool:
    matchmaker = market.sites.matchmaker if shape.for_site else market.supply.free
    while placement := matchmaker.best(shape.key, shape.ad, now.wall, shape.barred):
        if shape.for_site:
            charge = site_charge(shape.ad, market.sites.ad(placement.slot), now.wall)
        else:
            slot = market.supply.slots[placement.slot]
            charge = market.charge(shape, slot.ad, placement.takes, now)
        cap = cap_reached(market, shape, charge, now)
        if cap is None:
            market.offer(shape, placement, charge, now)
            return True
        by_machine = isinstance(shape.ad.get("ConcurrencyLimits"), Expr)
        if not (by_machine and cap.cause == "concurrency_limit"):
            return False
        shape.barred[placement.slot] = now.mono + RETRY_S
    return False


def set_allowances(market: Market, waiting: Sequence[Shape], now: Now) -> None:
    """Divides what is in use, since memory or requirements may keep that below the pool's size."""
    dues = market.dues(market.usage.total, waiting, now)
    kept = {
        name: math.floor(dues[name] + EPSILON) / used
        for name, used in market.usage.by_submitter.items()
        if used > dues[name] + EPSILON
    }
    by_cap = {}
    for cap in (*market.usage.by_limit, *market.earmarks):
        earmark, used = market.earmarks.get(cap), market.used(cap)
        size = max(0.0, market.size(cap) - (earmark.amount if earmark else 0.0))
        if used > size + EPSILON:
            by_cap[cap] = size / used
    for schedd in market.schedds.values():
        held: dict[str, float] = {}
        parts: dict[str, float] = {}
        for charge, claims in schedd.held.items() if kept or by_cap else ():
            name = charge.submitter
            held[name] = held.get(name, 0.0) + claims * charge.weight
            lowered = (by_cap.get(cap, 1.0) for cap in market.amounts(charge))
            parts[name] = min(parts.get(name, 1.0), kept.get(name, 1.0), *lowered)
        allowances = {
            name: min(round(held[name] * part, 3), MAX_WEIGHT)
            for name, part in parts.items()
            if part < 1
        }
        if allowances != schedd.allowances:
            schedd.allowances, schedd.news = allowances, True
