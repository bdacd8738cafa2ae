"""Dividing a pool among groups, and each group's part among its submitters."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kuntur_config.groups import Group
from kuntur_negotiator.accounts import LEAST_PRIORITY


class Claimant(NamedTuple):
    name: str
    group: Group
    wants: float
    """What it holds and what its waiting jobs ask for, up to its ceiling."""
    floor: float
    factor: float
    real_priority: float


class Share(NamedTuple):
    due: float
    """Nobody is due more than they want, or than their groups may take."""
    entitled: float
    """What it would be due at the same rate as the others, if it wanted enough."""


class _Part(NamedTuple):
    wants: float
    guaranteed: float
    weight: float


def divide(
    amount: float, claimants: Sequence[Claimant], root: Group, quotas: Mapping[Group, float]
) -> dict[str, Share]:
    members: dict[Group, list[Claimant]] = {}
    for claimant in claimants:
        members.setdefault(claimant.group, []).append(claimant)
    own = {group: sum(member.wants for member in its) for group, its in members.items()}
    wants: dict[Group, float] = {}
    for group in reversed(list(root.walk())):
        total = own.get(group, 0.0) + sum(wants[child] for child in group.children)
        wants[group] = total if group.accepts_surplus else min(total, quotas[group])

    dues = dict.fromkeys((claimant.name for claimant in claimants), Share(0.0, 0.0))
    pending = [(root, Share(amount, amount))]
    while pending:
        group, share = pending.pop()
        kept = max(0.0, quotas[group] - sum(quotas[child] for child in group.children))
        parts = [_Part(wants[child], quotas[child], quotas[child]) for child in group.children]
        *handed_down, for_members = _split(share, [*parts, _Part(own.get(group, 0.0), kept, kept)])
        pending += [pair for pair in zip(group.children, handed_down, strict=True) if pair[1].due]
        if its := members.get(group):
            parts = [_Part(c.wants, c.floor, w) for c, w in zip(its, _weights(its), strict=True)]
            shares = _split(for_members, parts)
            dues |= {member.name: share for member, share in zip(its, shares, strict=True)}
    return dues


def _weights(members: Sequence[Claimant]) -> list[float]:
    """Inversely as the effective priority, measured against the usage that a factor stands for.

    With equal factors, or before there is any usage, that is the plain inverse. The plain inverse
    alone would feed back through the usage, and settle at the square root of the factors' ratio.
    """
    usage = sum(member.real_priority - LEAST_PRIORITY for member in members)
    entitlement = sum(1 / member.factor for member in members)
    return [
        (LEAST_PRIORITY + usage / member.factor / entitlement)
        / (member.real_priority * member.factor)
        for member in members
    ]


def _split(whole: Share, parts: Sequence[_Part]) -> list[Share]:
    pairs = list(zip(parts, _fill(whole.due, parts), strict=True))
    weights = sum(part.weight for part, due in pairs if due)
    levels = (due / part.weight for part, due in pairs if part.weight and due > part.guaranteed)
    level = max(whole.entitled / weights if weights else 0.0, max(levels, default=0.0))
    return [Share(due, max(due, part.weight * level) if due else 0.0) for part, due in pairs]


def _fill(amount: float, parts: Sequence[_Part]) -> list[float]:
    """Each gets its weight times one level, but no less than is guaranteed nor more than it wants.

    Parts without weight share equally what all the others leave.
    """
    least = [min(part.wants, part.guaranteed) for part in parts]
    if (needed := sum(least)) >= amount:
        return [share * amount / needed if needed else 0.0 for share in least]
    # The total rises with the level, at a slope that changes where a part starts or stops growing.
    bends = []
    for part, low in zip(parts, least, strict=True):
        if part.weight:
            bends += [(low / part.weight, part.weight), (part.wants / part.weight, -part.weight)]
    level, slopes, total = 0.0, [0.0], needed
    for bend, change in sorted(bends):
        slope = math.fsum(slopes)
        if slope > 0 and total + slope * (bend - level) >= amount:
            level, total = level + (amount - total) / slope, amount
            break
        # Weights differ by many orders of magnitude, so the sum keeps its rounding error.
        level, total = bend, total + slope * (bend - level)
        slopes = [slope, math.fsum([*slopes, -slope]), change]
    shares = [max(low, min(p.wants, p.weight * level)) for p, low in zip(parts, least, strict=True)]
    weightless = [index for index, part in enumerate(parts) if not part.weight]
    if weightless and total < amount:
        left = amount - total + sum(least[index] for index in weightless)
        equal = _fill(left, [parts[index]._replace(weight=1.0) for index in weightless])
        for index, share in zip(weightless, equal, strict=True):
            shares[index] = share
    return shares
