"""How much of a slot a job takes. The negotiator and the startd must agree on it."""

import math
from collections.abc import Mapping
from functools import lru_cache

from kuntur_classad import UNDEFINED, ClassAd, Expr, unparse
from kuntur_proto.jobs import Resources

RESOURCES = ("Cpus", "Memory", "Disk")
"""Those that every slot has, in the order of the fields of `Resources`."""

_NOT_CUSTOM = frozenset({"cpus", "memory", "disk", "swap"})


class RequestError(ValueError):
    """The job's request is not an amount."""


def rounding_attribute(resource: str) -> str:
    """Where a slot ad holds its MODIFY_REQUEST_EXPR_*, which is evaluated in the job's ad."""
    return f"ModifyRequest{resource}"


def resource_names(slot: ClassAd) -> tuple[str, ...]:
    return _resource_names(slot.string("MachineResources"))


@lru_cache(maxsize=256)
def _resource_names(text: str) -> tuple[str, ...]:
    listed = text.replace(",", " ").split()
    return (*RESOURCES, *(name for name in listed if name.lower() not in _NOT_CUSTOM))


def consumption(job: ClassAd, slot: ClassAd, now: float) -> Resources:
    """A slot that is not partitionable is taken whole."""
    if not slot.boolean("PartitionableSlot"):
        return resources_of(slot)
    amounts = {}
    for resource in resource_names(slot):
        rule = slot.get(rounding_attribute(resource), Expr(f"Request{resource}"))
        amount = rule.evaluate(job, slot, now=now) if isinstance(rule, Expr) else rule
        if amount is UNDEFINED and resource not in RESOURCES:
            continue
        if not isinstance(amount, int | float) or not 0 <= amount < 2**62:
            raise RequestError(f"the request for {resource}, {unparse(rule)}, is {unparse(amount)}")
        amounts[resource] = max(math.ceil(amount), 1 if resource in RESOURCES else 0)
    return from_attributes(amounts)


def resources_of(slot: ClassAd) -> Resources:
    return from_attributes({name: slot.integer(name) for name in resource_names(slot)})


def as_attributes(resources: Resources) -> dict[str, int]:
    """A custom resource of which there is none is left out."""
    amounts = resources.cpus, resources.memory_mib, resources.disk_kib
    return dict(zip(RESOURCES, amounts, strict=True)) | dict(resources.custom)


def from_attributes(amounts: Mapping[str, int]) -> Resources:
    custom = sorted(item for item in amounts.items() if item[1] and item[0] not in RESOURCES)
    return Resources(amounts["Cpus"], amounts["Memory"], amounts["Disk"], tuple(custom))


def minus(have: Resources, taken: Resources, times: int = 1) -> Resources:
    amounts = as_attributes(have)
    for name, amount in as_attributes(taken).items():
        amounts[name] = amounts.get(name, 0) - times * amount
    return from_attributes(amounts)


def shortage(have: Resources, wanted: Resources) -> str | None:
    """What stops `wanted` from fitting, if anything does."""
    free = as_attributes(have)
    for name, asked in as_attributes(wanted).items():
        if asked > free.get(name, 0):
            return f"the request for {name} rounds up to {asked}, and {free.get(name, 0)} is free"
    return None


def is_foreign(slot: str, startd: str) -> bool:
    """Whether the name says that the slot is another startd's."""
    _, at, host = slot.partition("@")
    return bool(at) and host != startd
