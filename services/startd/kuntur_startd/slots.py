"""The slots that the configuration lays out, the claims on them, and the ad of each."""

import itertools
from dataclasses import dataclass, field

from kuntur_classad import ClassAd, Stored, explain_mismatch, matches
from kuntur_proto.jobs import JobId, Resources
from kuntur_proto.slots import RequestError, as_attributes, consumption, minus, shortage
from kuntur_startd.machine import Machine, SlotPlan

_ENTERED = ("EnteredCurrentState", "EnteredCurrentActivity")


class MisfitError(Exception):
    """The job and the slot do not match. The text says why."""


@dataclass(slots=True, eq=False)
class StandingSlot:
    """A partitionable or static slot. A static one shows as its `ClaimedSlot` while it has one."""

    plan: SlotPlan
    unclaimed_at: int
    attributes: dict[str, Stored] = field(default_factory=dict)
    """For the core to fill. They override the rest of the ad."""


@dataclass(slots=True, eq=False)
class ClaimedSlot:
    """A dynamic slot, or a static one for the length of a claim."""

    name: str
    parent: StandingSlot
    resources: Resources
    user: str
    schedd: str
    job: JobId | None = None
    attributes: dict[str, Stored] = field(default_factory=dict)
    """For the core to fill. They override the rest of the ad."""


class Slots:
    def __init__(self, machine: Machine, started_at: float) -> None:
        self.machine = machine
        self.standing = {plan.name: StandingSlot(plan, int(started_at)) for plan in machine.plans}
        self.claimed: dict[str, ClaimedSlot] = {}

    def configure(self, machine: Machine) -> None:
        """Slots that are claimed keep what they have, even if the machine now offers less."""
        self.machine = machine
        for plan in machine.plans:
            self.standing[plan.name].plan = plan

    def claim(self, name: str, job: ClassAd, schedd: str, now: float) -> ClaimedSlot:
        """Raises MisfitError unless the job matches both what is free and what it would get."""
        parent = self.standing.get(name)
        if parent is None or name in self.claimed:
            raise MisfitError(f"{name} is not on offer")
        whole = self._standing_ad(parent)
        check_match(job, whole, now)
        try:
            resources = consumption(job, whole, now)
        except RequestError as error:
            raise MisfitError(error) from None
        if lack := shortage(self._free(parent), resources):
            raise MisfitError(lack)
        if parent.plan.partitionable:
            names = (name.replace("@", f"_{number}@", 1) for number in itertools.count(1))
            name = next(unused for unused in names if unused not in self.claimed)
        slot = ClaimedSlot(name, parent, resources, job.string("User"), schedd)
        slot.attributes = parent.attributes | dict.fromkeys(_ENTERED, int(now))
        check_match(job, self.claimed_ad(slot), now)
        self.claimed[name] = slot
        return slot

    def release(self, slot: ClaimedSlot) -> None:
        del self.claimed[slot.name]

    def ad(self, name: str) -> ClassAd | None:
        if name in self.claimed:
            return self.claimed_ad(self.claimed[name])
        return self._standing_ad(self.standing[name]) if name in self.standing else None

    def claimed_ad(self, slot: ClaimedSlot) -> ClassAd:
        own: dict[str, Stored] = {
            "Name": slot.name,
            "State": "Claimed",
            "Activity": "Idle",
            "RemoteUser": slot.user,
            "RemoteOwner": slot.user,
            "RemoteScheddName": slot.schedd,
        }
        if slot.parent.plan.partitionable:
            own |= {"SlotType": "Dynamic", "DynamicSlot": True}
        if slot.job:
            own["JobId"] = str(slot.job)
        own |= _amounts(slot.resources, slot.resources)
        return ClassAd(own | slot.attributes, parent=slot.parent.plan.ad)

    def _standing_ad(self, slot: StandingSlot) -> ClassAd:
        plan = slot.plan
        own: dict[str, Stored] = {
            "Name": plan.name,
            "State": "Unclaimed",
            "Activity": "Idle",
            "EnteredCurrentState": slot.unclaimed_at,
            "EnteredCurrentActivity": slot.unclaimed_at,
        }
        if plan.partitionable:
            own |= {"PartitionableSlot": True, "NumDynamicSlots": len(self._children(slot))}
        own |= _amounts(self._free(slot), plan.resources)
        return ClassAd(own | slot.attributes, parent=plan.ad)

    def _children(self, parent: StandingSlot) -> list[ClaimedSlot]:
        return [slot for slot in self.claimed.values() if slot.parent is parent]

    def _free(self, parent: StandingSlot) -> Resources:
        free = parent.plan.resources
        for slot in self._children(parent):
            free = minus(free, slot.resources)
        return free


def _amounts(free: Resources, total: Resources) -> dict[str, Stored]:
    amounts: dict[str, Stored] = {name: max(n, 0) for name, n in as_attributes(free).items()}
    return amounts | {f"TotalSlot{name}": n for name, n in as_attributes(total).items()}


def check_match(job: ClassAd, slot: ClassAd, now: float) -> None:
    if matches(job, slot, now=now):
        return
    name = slot.string("Name")
    if clause := explain_mismatch(slot, job, now=now):
        raise MisfitError(f"{name} does not accept the job: {clause}")
    raise MisfitError(f"the job does not accept {name}: {explain_mismatch(job, slot, now=now)}")
