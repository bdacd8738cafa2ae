"""How much of a partitionable slot a job takes. The negotiator and the startd must agree on it."""

import math

from kuntur_classad import ClassAd, Expr, unparse
from kuntur_proto.jobs import Resources

RESOURCES = ("Cpus", "Memory", "Disk")
"""In the order of the fields of `Resources`."""


class RequestError(ValueError):
    """The job's request is not an amount."""


def rounding_attribute(resource: str) -> str:
    """Where a slot ad holds its MODIFY_REQUEST_EXPR_*, which is evaluated in the job's ad."""
    return f"ModifyRequest{resource}"


def consumption(job: ClassAd, slot: ClassAd, now: float) -> Resources:
    amounts = []
    for resource in RESOURCES:
        rule = slot.get(rounding_attribute(resource), Expr(f"Request{resource}"))
        amount = rule.evaluate(job, slot, now=now) if isinstance(rule, Expr) else rule
        if not isinstance(amount, int | float) or not 0 <= amount < 2**62:
            raise RequestError(f"the request for {resource}, {unparse(rule)}, is {unparse(amount)}")
        amounts.append(max(1, math.ceil(amount)))
    return Resources(*amounts)


def resources_of(slot: ClassAd) -> Resources:
    return Resources(*(slot.integer(resource) for resource in RESOURCES))


def as_attributes(resources: Resources) -> dict[str, int]:
    return dict(zip(RESOURCES, _amounts(resources), strict=True))


def minus(have: Resources, taken: Resources, times: int = 1) -> Resources:
    pairs = zip(_amounts(have), _amounts(taken), strict=True)
    return Resources(*(amount - times * part for amount, part in pairs))


def shortage(have: Resources, wanted: Resources) -> str | None:
    """What stops `wanted` from fitting, if anything does."""
    for resource, free, asked in zip(RESOURCES, _amounts(have), _amounts(wanted), strict=True):
        if asked > free:
            return f"the request for {resource} rounds up to {asked}, and {free} is free"
    return None


def _amounts(resources: Resources) -> tuple[int, int, int]:
    return resources.cpus, resources.memory_mib, resources.disk_kib
