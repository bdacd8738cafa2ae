"""How much of a slot a job takes. The negotiator and the startd must agree on it."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from kuntur_classad import UNDEFINED, ClassAd, Expr, unparse
from kuntur_classad.values import fold_case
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
        key, request = _rounding(resource)
        rule = request if (stored := slot.lookup(key)) is None else stored
        amount = rule.evaluate(job, slot, now=now) if isinstance(rule, Expr) else rule
        if amount is UNDEFINED and resource not in RESOURCES:
            continue
        if not isinstance(amount, (int, float)) or not 0 <= amount < 2**62:
            raise RequestError(f"the request for {resource}, {unparse(rule)}, is {unparse(amount)}")
        amounts[resource] = max(math.ceil(amount), 1 if resource in RESOURCES else 0)
    return from_attributes(amounts)


@lru_cache(maxsize=256)
def _rounding(resource: str) -> tuple[str, Expr]:
    """The name of its rule in lower case, and the rule for a slot that has none."""
    return fold_case(rounding_attribute(resource)), Expr(f"Request{resource}")


def resources_of(slot: ClassAd) -> Resources:
    return from_attributes({name: slot.integer(name) for name in resource_names(slot)})


def as_attributes(resources: Resources) -> dict[str, int]:
    """A custom resource of which there is none is left out."""
    amounts = {"Cpus": resources.cpus, "Memory": resources.memory_mib, "Disk": resources.disk_kib}
    amounts.update(resources.custom)
    return amounts


def from_attributes(amounts: Mapping[str, int]) -> Resources:
    custom = [item for item in amounts.items() if item[1] and item[0] not in RESOURCES]
    return Resources(amounts["Cpus"], amounts["Memory"], amounts["Disk"], tuple(sorted(custom)))


def minus(have: Resources, taken: Resources, times: int = 1) -> Resources:
    custom = dict(have.custom)
    for name, amount in taken.custom:
        custom[name] = custom.get(name, 0) - times * amount
    return Resources(
        have.cpus - times * taken.cpus,
        have.memory_mib - times * taken.memory_mib,
        have.disk_kib - times * taken.disk_kib,
        tuple(sorted([item for item in custom.items() if item[1]])) if custom else (),
    )


def total(parts: Sequence[Resources]) -> Resources:
    amounts = {
        "Cpus": sum([part.cpus for part in parts]),
        "Memory": sum([part.memory_mib for part in parts]),
        "Disk": sum([part.disk_kib for part in parts]),
    }
    for part in parts:
        for name, amount in part.custom:
            amounts[name] = amounts.get(name, 0) + amount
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
