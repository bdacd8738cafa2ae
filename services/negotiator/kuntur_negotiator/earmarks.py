"""Keeping part of a full quota or concurrency limit for a job that others would always beat to it.

What is earmarked counts as used for every other job, and claims under it are not reused.
"""

from collections.abc import Iterator

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_negotiator.market import Cap, Earmark, Market
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.matching import Charge


def add(market: Market, shape: Shape, is_first: bool, now: Now) -> None:
    """For an overdue shape, which may be the first in its submitter's line."""
    if shape.charge is None or not market.settings.max_reserved:
        return
    amounts = market.amounts(shape.charge)
    if any(amount > market.size(cap) + EPSILON for cap, amount in amounts.items()):
        return
    for cap, amount in amounts.items():
        if cap in market.earmarks or not _lacks(market, cap, amount):
            continue
        if _is_passed_over(market, shape, cap, amount, is_first, now):
            market.earmarks[cap] = Earmark(shape, amount, now.mono, now.mono)


def drop(market: Market, has_slot: set[Shape], now: Now) -> bool:
    """Those that were used, and those whose job waits for something else. Returns whether any."""
    before, patience_s = len(market.earmarks), max(market.settings.reserve_after_s, RETRY_S)
    for cap, earmark in list(market.earmarks.items()):
        shape = earmark.shape
        if shape in has_slot or _lacks(market, cap, earmark.amount):
            earmark.needed_at = now.mono
        is_over = not shape.unserved or shape.waiting_since > earmark.since or not shape.contends
        if is_over or now.mono > earmark.needed_at + patience_s:
            del market.earmarks[cap]
    return len(market.earmarks) < before


def _lacks(market: Market, cap: Cap, amount: float) -> bool:
    return amount <= market.size(cap) + EPSILON < market.used(cap) + amount


def _is_passed_over(
    market: Market, shape: Shape, cap: Cap, amount: float, is_first: bool, now: Now
) -> bool:
    """By smaller jobs of its own submitter, or by one whose priority is no better."""
    name, holders = shape.submitter, list(_holders(market, cap))
    if own := [held for charge, held in holders if charge.submitter == name]:
        return is_first and max(own) < amount
    priority = market.effective_priority(name, now)
    others = {charge.submitter for charge, _ in holders}
    return any(market.effective_priority(other, now) >= priority for other in others)


def _holders(market: Market, cap: Cap) -> Iterator[tuple[Charge, float]]:
    for schedd in market.schedds.values():
        for charge in schedd.held:
            if amount := market.amounts(charge).get(cap):
                yield charge, amount
