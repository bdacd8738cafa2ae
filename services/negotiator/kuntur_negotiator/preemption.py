"""Which running jobs a waiting shape may displace: by a machine's RANK, or by priority."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr, Stored, is_true, matches, rank
from kuntur_classad.columns.evaluation import as_rank
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import fit
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.standing import Standing, as_if_empty, with_resources
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.jobs import Resources
from kuntur_proto.reasons import clip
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


def claim_id(claimed: ClassAd) -> str:
    """Fit for a message, whatever bytes the startd has put there."""
    return clip(claimed.string("PublicClaimId"))


def submitter_on(claimed: ClassAd) -> str:
    return claimed.string("AccountingGroup") or claimed.string("RemoteUser")


def find(
    market: Market, shape: Shape, spare: Mapping[str, float], now: Now
) -> tuple[Preemption | None, int]:
    """The best, and how many claims it has looked at.

    `spare` is how far each submitter is above their due; below it, it is negative.

    Priority takes only from those who stay at their due, for one who does not pass theirs. So no
    preemption can be answered by another.
    """
    by_priority = (
        market.settings.preemption_requirements is not None
        and spare.get(shape.submitter, 0.0) + shape.weight <= EPSILON
    )
    slots = market.supply.slots if by_priority else market.supply.ranking
    found, visits = [], 0
    for slot in slots.values():
        # An offer that was just taken up is in the slot's ad too, and would cost one more victim.
        is_settled = not slot.withheld and not slot.offered.cpus
        if slot.claims and is_settled and slot.key not in shape.barred:
            visits += len(slot.claims)
            candidates = sorted(_victims(market, shape, slot, by_priority, now), key=_order)
            if candidates and (victims := _enough(shape, slot, candidates, spare, now)):
                found.append(Preemption(slot, victims))
    return min(found, key=lambda p: (p.victims[-1].order, len(p.victims)), default=None), visits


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
            claim_id(claimed),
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
    """The first of the candidates that make room for one job, less those who need not go."""
    if takes_when_empty(shape, slot, now) is None:
        return None
    victims, taken = [], dict[str, float]()
    for victim in candidates:
        left = spare.get(victim.submitter, 0.0) - taken.get(victim.submitter, 0.0) - victim.weight
        by_priority, _ = victim.order
        if by_priority and left <= -min(1.0, victim.weight) + EPSILON:
            continue
        taken[victim.submitter] = taken.get(victim.submitter, 0.0) + victim.weight
        victims.append(victim)
        if has_room_without(shape, slot, (gone.resources for gone in victims), now):
            break
    else:
        return None
    for victim in victims[-2::-1]:
        others = [other for other in victims if other is not victim]
        if has_room_without(shape, slot, (gone.resources for gone in others), now):
            victims = others
    return victims


def takes_when_empty(shape: Shape, slot: Standing, now: Now) -> Resources | None:
    """None unless the job matches both the whole slot and the part of it that it would get."""
    empty = as_if_empty(slot.ad)
    if not matches(shape.ad, empty, now=now.wall):
        return None
    takes = fit(shape.ad, empty, now.wall)
    if isinstance(takes, str) or not matches(shape.ad, with_resources(empty, takes), now=now.wall):
        return None
    return takes


def has_room_without(shape: Shape, slot: Standing, claims: Iterable[Resources], now: Now) -> bool:
    """For a slot that would have room if it were empty."""
    if not slot.ad.boolean("PartitionableSlot"):
        return True
    freed = Resources()
    for resources in claims:
        freed = minus(freed, resources, -1)
    return isinstance(fit(shape.ad, slot.free_ad(freed), now.wall), Resources)
