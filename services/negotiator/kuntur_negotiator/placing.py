"""Who gets the free slots, and who must give claims back as their jobs end."""

import heapq
import math
from collections import deque
from enum import Enum, auto
from functools import partial

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_classad import Expr
from kuntur_classad.limits import current_turn
from kuntur_negotiator.caps import cap_reached
from kuntur_negotiator.crew import Crew
from kuntur_negotiator.effort import TURN_STEPS
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import Placement
from kuntur_negotiator.rounds import Rounds
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.usage import EPSILON
from kuntur_negotiator.waitlist import Lines, asks_of, in_order
from kuntur_proto.matching import MAX_WEIGHT, Charge, site_charge

MAX_PLACEMENTS = 2000
"""In one step, so that the first offers go out while the rest are being made."""
_MAX_STEPS = 5 * TURN_STEPS
"""Likewise, of work."""


class Pass(Enum):
    DONE = auto()
    MORE = auto()
    BEHIND = auto()
    """It is done but for those who have used up their allowance of work."""
    PAUSED = auto()
    """The shape whose turn it is waits for another negotiator's shortlist."""


def place(market: Market, horizon: int, crew: Crew, now: Now) -> Pass:
    rounds, waitlist, free = Rounds(market, horizon, now), market.waitlist, market.supply.free
    outcome = Pass.DONE
    if free.table.keys and (waitlist.untried or waitlist.are_all_due(free.newest)):
        outcome = _place(market, rounds, None, crew, now)
    if outcome is not Pass.PAUSED and market.sites.matchmaker.table.keys:
        due = list(filter(rounds.is_due, waitlist.for_sites))
        grid = [s for s in due if rounds.attempt(s, market.sites.best, now) is not None]
        at_sites = _place(market, rounds, grid, crew, now) if grid else Pass.DONE
        outcome = outcome if at_sites is Pass.DONE else at_sites
    goes_on = rounds.close(is_whole=outcome is Pass.DONE)
    return Pass.BEHIND if goes_on and outcome is Pass.DONE else outcome


def _place(market: Market, rounds: Rounds, grid: list[Shape] | None, crew: Crew, now: Now) -> Pass:
    """The submitter who has the least of their share goes next: at sites if `grid` is given.

    A share is not cut down to what is wanted here, or one who wants little would always go last.
    A slot that nobody under their due can use goes to whoever can, so none stands idle.
    """
    waitlist, free = market.waitlist, market.supply.free
    has_room = (market.sites.matchmaker if grid else free).table.keys
    tries_all = not grid and waitlist.are_all_due(free.newest)
    if tries_all:
        lines = {name: deque(line) for name, line in waitlist.lines.items()}
    else:
        lines = in_order(grid or waitlist.untried)
    shares = market.shares(asks_of(grid) if grid else waitlist.asks(with_sites=False), now)
    floors = {name: market.account(name, now).floor for name in lines}
    priorities = {name: market.effective_priority(name, now) for name in lines}
    slow = crew.slow_users()

    def turn(name: str) -> tuple[bool, float, float, float, str]:
        used, entitled = market.usage.of(name), shares[name].entitled
        # Counting half of the next unit rounds shares without favouring small or large ones.
        filled = round((used + 0.5) / entitled, 12) if entitled else math.inf
        return used >= floors[name], filled, priorities[name], lines[name][0].waiting_since, name

    def line_up(lines: Lines) -> list[tuple[bool, float, float, float, str]]:
        for line in lines.values():
            rounds.skip(line)
        return sorted(turn(name) for name, line in lines.items() if line)

    turns, placed, began = line_up(lines), 0, market.effort.total
    while turns and has_room:
        if placed >= MAX_PLACEMENTS or (placed and market.effort.total > began + _MAX_STEPS):
            return Pass.MORE
        has_floor, filled, *_, name = heapq.heappop(turns)
        line = lines[name]
        if rounds.keeps_a_share and has_floor and filled > 1 and market.usage.of(name):
            rounds.put_off(line)
            continue
        found = None
        if crew.awaits(line[0]):
            if line[0].user not in slow:
                return Pass.PAUSED
            rounds.go_on_without(line[0])
        elif found := rounds.attempt(line[0], partial(_find, market), now):
            market.offer(line[0], *found, now)
            placed += 1
        if not found or not line[0].unserved:
            line.popleft()
        rounds.skip(line)
        if tries_all and not waitlist.are_all_due(free.newest):
            # The slots that had changed are taken, and the stuck shapes have seen all others.
            tries_all, lines = False, in_order(waitlist.untried)
            turns = line_up(lines)
        elif line:
            heapq.heappush(turns, turn(name))
    return Pass.DONE


def _find(market: Market, shape: Shape, now: Now) -> tuple[Placement, Charge] | None:
    matchmaker = market.matchmaker_for(shape)
    market.waitlist.set_untried(shape)
    while placement := matchmaker.best(shape.key, shape.ad, now.wall, shape.barred):
        if shape.for_site:
            charge = site_charge(shape.ad, market.sites.ad(placement.slot), now.wall)
        else:
            slot = market.supply.slots[placement.slot]
            charge = market.charge(shape, slot.ad, placement.takes, now)
        cap = cap_reached(market, shape, charge, now)
        if cap is None:
            return placement, charge
        by_machine = isinstance(shape.ad.get("ConcurrencyLimits"), Expr)
        if not (by_machine and cap.cause == "concurrency_limit"):
            return None
        market.bar(shape, placement.slot, now.mono + RETRY_S)
        current_turn().spend()
    if not (shape.for_site or shape.is_watched):
        market.supply.watch(shape.ad)
        shape.is_watched = True
    market.waitlist.set_stuck(shape, matchmaker.last_change)
    return None


def set_allowances(market: Market, now: Now) -> None:
    """Divides what is in use, since memory or requirements may keep that below the pool's size."""
    dues = market.dues(market.usage.total, now)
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
