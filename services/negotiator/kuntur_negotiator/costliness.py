"""What `why` says of a shape that waits for its own expressions, or for its user's others."""

import contextlib

from kuntur_classad import ClassAd, Expr
from kuntur_classad.limits import OutOfTurn, Turn
from kuntur_negotiator.effort import CREDIT_STEPS_PER_S, ORDINARY_STEPS, TURN_STEPS
from kuntur_negotiator.market import Market
from kuntur_negotiator.schedds import Shape
from kuntur_proto.reasons import clip
from kuntur_proto.why import Explanation

_MAX_PARTS = 10
_PACE = (
    f"So that others do not wait, one user's costly jobs get {CREDIT_STEPS_PER_S:,} steps a second "
    "between them, and no room is made for them."
)
_ADVICE = (
    "Simplify that with 'kuntur edit' or by submitting again: compare plain attributes, list "
    "names with member(), and avoid regular expressions that repeat inside a repeat."
)


def unfinished(market: Market, shape: Shape, now: float) -> Explanation:
    """Its try at the free slots has yet to end."""
    matchmaker, noun = market.matchmaker_for(shape), "sites" if shape.for_site else "free slots"
    tried = f"It has been tried against {matchmaker.progress(shape.key)} of the {noun} so far."
    summary = f"it is costly to match, and is being tried against the {noun} a few at a time"
    evidence = (*_culprit(market, shape, now), tried, _PACE)
    return Explanation(summary, evidence, (_ADVICE,), cause="costly")


def unexplained(market: Market, shape: Shape, now: float) -> Explanation:
    summary = "nothing that is free has suited it, and it is too costly to find out why"
    evidence = (*_culprit(market, shape, now), _PACE)
    return Explanation(summary, evidence, (_ADVICE,), cause="costly")


def behind(market: Market, shape: Shape) -> Explanation:
    kinds = sum(other.user == shape.user and other.unserved > 0 for other in market.shapes())
    return Explanation(
        f"it waits for its try at the free slots, behind other jobs of {shape.user}",
        (
            f"{shape.user} has {kinds} kinds of idle job, which differ in something that matching "
            f"reads. Others get their turn after every {market.effort.allowance:,} steps of work.",
        ),
        ("Remove jobs that cannot run, and give like jobs the same requests and requirements.",),
        cause="costly",
    )


def _culprit(market: Market, shape: Shape, now: float) -> tuple[str, ...]:
    if shape.reading_steps:
        return (f"Its expressions are so long that reading them takes over {TURN_STEPS:,} steps.",)
    slots = market.sites.ads.values() if shape.for_site else market.supply.empty.table.ads
    if (slot := next(iter(slots), None)) is None:
        return ()
    if shape.culprit is None:
        shape.culprit = _costliest(shape.ad, slot, now)
    return (shape.culprit,)


def _costliest(job: ClassAd, slot: ClassAd, now: float) -> str:
    """Of the attributes that matching starts from, or else of those that a slot may read."""
    first = ("Requirements", "Rank", "RequestCpus", "RequestMemory", "RequestDisk")
    names = [name for name in dict.fromkeys((*first, *job)) if isinstance(job.get(name), Expr)]
    costs = {}
    for name in names[:_MAX_PARTS]:
        with contextlib.suppress(OutOfTurn), Turn(ORDINARY_STEPS, strict=True) as turn:
            job.evaluate(name, slot, now=now)
        costs[name] = turn.spent
        if turn.spent > ORDINARY_STEPS:
            break
    if not costs:
        return "The machines' own expressions take the time, on the values that it has."
    name = max(costs, key=costs.__getitem__)
    steps = f"over {ORDINARY_STEPS:,}" if costs[name] > ORDINARY_STEPS else f"{costs[name]:,}"
    return f"Its {name} takes {steps} steps for {slot.string('Name')}: {clip(str(job[name]), 200)}"
