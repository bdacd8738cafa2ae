"""The partitionable slot and the dynamic slots that are carved from it."""

import itertools
from dataclasses import dataclass

from kuntur_classad import ClassAd, Stored, explain_mismatch, matches
from kuntur_proto.jobs import JobId, Resources
from kuntur_proto.slots import RequestError, as_attributes, consumption, minus, shortage
from kuntur_startd.machine import Machine


class MisfitError(Exception):
    """The job and the slot do not match. The text says why."""


@dataclass(slots=True, eq=False)
class DynamicSlot:
    name: str
    resources: Resources
    user: str
    schedd: str
    claimed_at: int
    active_since: int
    job: JobId | None = None
    vacating: bool = False


class Slots:
    def __init__(self, machine: Machine, started_at: float) -> None:
        self.machine = machine
        self.name = f"slot1@{machine.name}"
        self.dynamic: dict[str, DynamicSlot] = {}
        self._started_at = int(started_at)

    def free(self) -> Resources:
        free = self.machine.total
        for slot in self.dynamic.values():
            free = minus(free, slot.resources)
        return free

    def carve(self, job: ClassAd, schedd: str, now: float) -> DynamicSlot:
        """Raises MisfitError unless the job matches both what is free and what it would get."""
        whole = self._partitionable_ad()
        check_match(job, whole, now)
        try:
            resources = consumption(job, whole, now)
        except RequestError as error:
            raise MisfitError(error) from None
        if lack := shortage(self.free(), resources):
            raise MisfitError(lack)
        names = (f"slot1_{number}@{self.machine.name}" for number in itertools.count(1))
        name = next(name for name in names if name not in self.dynamic)
        slot = DynamicSlot(name, resources, job.string("User"), schedd, int(now), int(now))
        check_match(job, self.dynamic_ad(slot), now)
        self.dynamic[name] = slot
        return slot

    def ad(self, name: str) -> ClassAd | None:
        if name == self.name:
            return self._partitionable_ad()
        return self.dynamic_ad(self.dynamic[name]) if name in self.dynamic else None

    def dynamic_ad(self, slot: DynamicSlot) -> ClassAd:
        activity = "Vacating" if slot.vacating else "Busy" if slot.job else "Idle"
        own: dict[str, Stored] = {
            "Name": slot.name,
            "SlotType": "Dynamic",
            "DynamicSlot": True,
            "State": "Claimed",
            "Activity": activity,
            "EnteredCurrentState": slot.claimed_at,
            "EnteredCurrentActivity": slot.active_since,
            "RemoteUser": slot.user,
            "RemoteOwner": slot.user,
            "RemoteScheddName": slot.schedd,
        }
        if slot.job:
            own["JobId"] = str(slot.job)
        return self._ad(own, slot.resources, slot.resources)

    def _partitionable_ad(self) -> ClassAd:
        own: dict[str, Stored] = {
            "Name": self.name,
            "SlotType": "Partitionable",
            "PartitionableSlot": True,
            "State": "Unclaimed",
            "Activity": "Idle",
            "EnteredCurrentState": self._started_at,
            "EnteredCurrentActivity": self._started_at,
            "NumDynamicSlots": len(self.dynamic),
        }
        return self._ad(own, self.free(), self.machine.total)

    def _ad(self, own: dict[str, Stored], free: Resources, total: Resources) -> ClassAd:
        own |= {name: max(amount, 0) for name, amount in as_attributes(free).items()}
        own |= {f"TotalSlot{name}": amount for name, amount in as_attributes(total).items()}
        return ClassAd(own, parent=self.machine.ad)


def check_match(job: ClassAd, slot: ClassAd, now: float) -> None:
    if matches(job, slot, now=now):
        return
    name = slot.string("Name")
    if clause := explain_mismatch(slot, job, now=now):
        raise MisfitError(f"{name} does not accept the job: {clause}")
    raise MisfitError(f"the job does not accept {name}: {explain_mismatch(job, slot, now=now)}")
