"""Which running jobs a waiting shape may displace: by a machine's RANK, or by priority."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr, Stored, is_true, matches, rank
from kuntur_negotiator.columns.evaluation import as_rank
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import fit
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.supply import Standing, as_if_empty
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import minus, resources_of
from kuntur_proto.verdicts import Rule, Verdict


class Victim(NamedTuple):
    order: tuple[bool, float]
    """The least goes first: rank before priority, and then by PREEMPTION_RANK."""
    claim: str
    submitter: str
    weight: float
    resources: Resources
    verdict: Verdict


class Preemption(NamedTuple):
    slot: Standing
    victims: list[Victim]


def submitter_on(claimed: ClassAd) -> str:
    return claimed.string("AccountingGroup") or claimed.string("RemoteUser")


def find(market: Market, shape: Shape, spare: Mapping[str, float], now: Now) -> Preemption | None:
    """`spare` is how far each submitter is above their due; below it, it is negative.

    Priority takes only from those who stay at their due, for one who does not pass theirs. So no
    preemption can be answered by another.
    """
    by_priority = (
        market.settings.preemption_requirements is not None
        and spare.get(shape.submitter, 0.0) + shape.weight <= EPSILON
    )
    slots = market.supply.slots if by_priority else market.supply.ranking
    found = []
    for slot in slots.values():
        if slot.claims and not slot.withheld and slot.key not in shape.barred:
            candidates = sorted(_victims(market, shape, slot, by_priority, now), key=_order)
            if candidates and (victims := _enough(shape, slot, candidates, spare, now)):
                found.append(Preemption(slot, victims))
    return min(found, key=lambda p: (p.victims[-1].order, len(p.victims)), default=None)


def _order(victim: Victim) -> tuple[bool, float]:
    return victim.order


def _victims(
    market: Market, shape: Shape, slot: Standing, by_priority: bool, now: Now
) -> Iterator[Victim]:
    settings = market.settings
    for claimed in slot.claims.values():
        if claimed.string("State") != "Claimed":
            continue
        liking, current = rank(claimed, shape.ad, now=now.wall), claimed.real("CurrentRank")
        if liking < current or (liking == current and not by_priority):
            continue
        holder = submitter_on(claimed)
        standing = _standing("Submitter", shape.submitter, market, now)
        my = ClassAd(standing | _standing("Remote", holder, market, now), parent=claimed)
        target = ClassAd(standing, parent=shape.ad)
        if liking > current:
            rule = Rule("RANK", Expr("Rank > CurrentRank"))
        elif (requirements := settings.preemption_requirements) and _outranks(my):
            if not is_true(requirements.expression.evaluate(my, target, now=now.wall)):
                continue
            rule = requirements
        else:
            continue
        eagerness = settings.preemption_rank
        score = as_rank(eagerness.evaluate(my, target, now=now.wall)) if eagerness else 0.0
        yield Victim(
            (liking == current, -score),
            claimed.string("PublicClaimId"),
            holder,
            market.supply.weight(claimed, now.wall),
            resources_of(claimed),
            rule.verdict("preempt", my, target, now.wall),
        )


def _outranks(ad: ClassAd) -> bool:
    """Between groups it is the quota that counts, and the dues have taken care of that."""
    other_group = ad["SubmitterGroup"] != ad["RemoteGroup"]
    return other_group or ad.real("SubmitterUserPrio") < ad.real("RemoteUserPrio")


def _standing(prefix: str, submitter: str, market: Market, now: Now) -> dict[str, Stored]:
    group = market.settings.groups.find(submitter)
    return {
        f"{prefix}UserPrio": market.effective_priority(submitter, now),
        f"{prefix}UserResourcesInUse": market.usage.of(submitter),
        f"{prefix}Group": group.name,
        f"{prefix}GroupResourcesInUse": market.usage.by_group[group],
        f"{prefix}GroupQuota": market.quotas[group],
    }


def _enough(
    shape: Shape, slot: Standing, candidates: list[Victim], spare: Mapping[str, float], now: Now
) -> list[Victim] | None:
    """The first of the candidates that make room for one job."""
    empty = as_if_empty(slot.ad)
    if not matches(shape.ad, empty, now=now.wall):
        return None
    victims, freed, taken = [], Resources(), Counter[str]()
    for victim in candidates:
        taken[victim.submitter] += 1
        left = spare.get(victim.submitter, 0.0) - victim.weight * taken[victim.submitter]
        by_priority, _ = victim.order
        if by_priority and left <= -1 + EPSILON:
            continue
        victims.append(victim)
        freed = minus(freed, victim.resources, -1)
        after = slot.free_ad(freed) if slot.ad.boolean("PartitionableSlot") else empty
        if isinstance(fit(shape.ad, after, now.wall), Resources):
            return victims
    return None
