"""Keeping up with each schedd's demand, and telling it what has been decided."""

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_classad.limits import Budget
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import ShapeKey
from kuntur_negotiator.schedds import Schedd, Shape, steps_to_read
from kuntur_negotiator.sites import with_needs
from kuntur_proto.matching import (
    LABEL_STEPS,
    Demand,
    Doubt,
    Offer,
    Offers,
    ShapeBy,
    ShapeDemand,
    priority_of,
    submitter_of,
)
from kuntur_proto.sites import GRID_UNIVERSE
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message

_MAX_BAR_S = 60.0
_MOST_SEEN = 2**61
"""Whatever a schedd claims to have seen, the numbers after it must still fit in a message."""


def is_current(schedd: Schedd, demand: Demand) -> bool:
    """Whether it is from the boot that has the queue, as far as is known."""
    return demand.epoch > schedd.epoch or schedd.boot in (demand.position.boot, demand.succeeds)


def doubt(schedd: Schedd, now: Now) -> list[tuple[Address, Message]]:
    if now.mono < schedd.doubted_at + RETRY_S:
        return []
    schedd.doubted_at = now.mono
    return [(Address(Role.SCHEDD, schedd.name), Doubt(schedd.boot))]


def on_demand(market: Market, schedd: Schedd, demand: Demand, now: Now) -> None:
    if demand.position.boot != schedd.boot:
        # Whatever its predecessor made of an offer was committed before it took over.
        for id in list(schedd.offers):
            market.settle(schedd, id, now)
        withdraw(market, schedd, list(schedd.shapes))
        schedd.epoch, schedd.boot = demand.epoch, demand.position.boot
        schedd.sent, schedd.news = 0, True
        # It would heed a negotiator that has been replaced, which finds that out by writing.
        market.must_save = True
    schedd.silent_since, schedd.max_claims = None, demand.max_claims
    seen_epoch, seen = demand.seen
    schedd.confirmed = seen_epoch == market.epoch
    schedd.acknowledged = min(seen, _MOST_SEEN) if schedd.confirmed else 0
    # One that returns after it was given up would ignore the numbers that it has seen.
    schedd.sent = max(schedd.sent, schedd.acknowledged)
    _settle(market, schedd, demand, now)

    held = dict(demand.held)
    if demand.position.whole:
        held = dict.fromkeys(schedd.held, 0) | held
        schedd.shaped_by = demand.shaped_by or frozenset()
        withdraw(market, schedd, schedd.shapes.keys() - {told.id for told in demand.shapes})
        for shape in schedd.shapes.values():
            shape.reason = ""
            market.waitlist.set_diagnosed(shape, None)
    for charge, claims in held.items():
        market.hold(schedd, charge, claims - schedd.held.pop(charge, 0), now)
        if claims:
            schedd.held[charge] = claims
    for told in demand.shapes:
        _on_shape(market, schedd, told, now)


def withdraw(market: Market, schedd: Schedd, ids: list[int] | set[int]) -> None:
    for id in ids:
        shape = schedd.shapes.pop(id)
        shape.idle = 0
        market.forget(shape)


def give_up(market: Market, schedd: Schedd, now: Now) -> None:
    """Only once none of its jobs can be running."""
    for id in list(schedd.offers):
        market.settle(schedd, id, now)
    for charge, claims in schedd.held.items():
        market.hold(schedd, charge, -claims, now)
    del market.schedds[schedd.name]
    if market.accounts.books.limit_holders.pop(schedd.name, None):
        market.accounts.unsaved = True


def forget_returned(market: Market, schedd: Schedd) -> None:
    """Should this schedd go, a later negotiator need not wait for what it has given back."""
    holders = market.accounts.books.limit_holders
    if schedd.confirmed:
        charges = {*schedd.held, *(offered.charge for offered in schedd.offers.values())}
        names = sorted({name for charge in charges for name in market.cap_names(charge)})
        if names != sorted(holders.get(schedd.name, ())):
            holders[schedd.name], market.accounts.unsaved = names, True


def messages_for(market: Market, schedd: Schedd, now: Now) -> list[Message]:
    """Until a message is acknowledged, empty ones follow it: seeing one settles those before."""
    if schedd.silent_since is not None:
        return []
    messages: list[Message] = []
    if not schedd.is_heard and now.mono >= schedd.ask_at:
        schedd.ask_at = now.mono + RETRY_S
        messages.append(ShapeBy(market.supply.reads))
    unanswered = schedd.acknowledged < schedd.sent and now.mono >= schedd.send_at
    if schedd.news or schedd.fresh or schedd.reasons or unanswered:
        schedd.sent, schedd.send_at = schedd.sent + 1, now.mono + RETRY_S
        news = tuple(schedd.fresh), schedd.allowances, schedd.reasons
        messages.append(Offers(schedd.boot, market.epoch, schedd.sent, *news))
        schedd.news, schedd.fresh, schedd.reasons = False, [], {}
    return messages


def take_offers(market: Market) -> list[tuple[Shape, Offer]]:
    made = []
    for id, offered in market.made.values():
        shape, slot = offered.shape, offered.slot
        offer = Offer(id, shape.key.id, *slot, offered.count, offered.charge, offered.site)
        shape.schedd.fresh.append(offer)
        made.append((shape, offer))
    market.made.clear()
    return made


def _settle(market: Market, schedd: Schedd, demand: Demand, now: Now) -> None:
    refusals = {refused.offer: refused.reason for refused in demand.refused}
    claiming = set(demand.claiming)
    for id, offered in list(schedd.offers.items()):
        if offered.number > schedd.acknowledged or id in claiming:
            continue
        shape = market.settle(schedd, id, now).shape
        if id in refusals or shape.refusals:
            market.waitlist.set_diagnosed(shape, None)
        shape.refusals = shape.refusals + 1 if id in refusals else 0
        if id in refusals:
            pause_s = min(0.25 * 2 ** min(shape.refusals, 10), _MAX_BAR_S)
            shape.refusal = refusals[id]
            market.bar(shape, offered.slot, now.mono + pause_s)


def _on_shape(market: Market, schedd: Schedd, told: ShapeDemand, now: Now) -> None:
    if (ad := told.ad) is not None and told.id not in schedd.shapes:
        key = ShapeKey(schedd.name, told.id)
        shape = Shape(key, schedd, ad, submitter_of(ad), priority_of(ad), now.mono)
        shape.reading_steps = steps_to_read(ad)
        with Budget(LABEL_STEPS):
            shape.user = ad.string("User")
            shape.weight = max(1.0, min(ad.real("RequestCpus"), 1e6))
            if ad.integer("JobUniverse") == GRID_UNIVERSE:
                shape.for_site, shape.contends, shape.ad = True, False, with_needs(ad)
        schedd.shapes[told.id] = shape
        market.account(shape.submitter, now)
    if told.id not in schedd.shapes:
        return
    if told.first is None:
        withdraw(market, schedd, [told.id])
    else:
        shape = schedd.shapes[told.id]
        shape.idle, shape.first = told.idle, told.first
        market.waitlist.note(shape)
