"""The slots that the configuration lays out, the claims on them, and the ad of each."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from kuntur_classad import ClassAd, Stored, explain_mismatch, matches, to_stored
from kuntur_proto.jobs import JobId, Resources
from kuntur_proto.slots import (
    RESOURCES,
    RequestError,
    as_attributes,
    consumption,
    resources_of,
    shortage,
)
from kuntur_startd.facts import Facts
from kuntur_startd.machine import Machine, SlotPlan

_ENTERED = ("EnteredCurrentState", "EnteredCurrentActivity")


class MisfitError(Exception):
    """The job and the slot do not match. The text says why."""


@dataclass(slots=True, eq=False)
class StandingSlot:
    """A partitionable or static slot. A static one shows as its `ClaimedSlot` while it has one."""

    plan: SlotPlan
    base: ClassAd
    """The plan's ad, with what scripts have reported for all slots."""
    unclaimed_at: int
    children: dict[str, "ClaimedSlot"] = field(default_factory=dict)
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
    devices: dict[str, list[str]] = field(default_factory=dict)
    holdings: dict[str, Stored] = field(default_factory=dict)
    """Its resources and devices, as attributes."""
    of_job: dict[str, Stored] = field(default_factory=dict)
    attributes: dict[str, Stored] = field(default_factory=dict)
    """For the core to fill. They override the rest of the ad."""


class Slots:
    def __init__(self, machine: Machine, started_at: float) -> None:
        self.machine = machine
        self.standing = {
            plan.name: StandingSlot(plan, plan.ad, int(started_at)) for plan in machine.plans
        }
        self.claimed: dict[str, ClaimedSlot] = {}
        self.claims_made = 0
        self._facts = Facts()
        self._started_at = int(started_at)
        self._rebase()

    def configure(self, machine: Machine) -> None:
        """Slots that are claimed keep what they have, even if the machine now offers less."""
        self.machine = machine
        self._rebase()

    def publish(self, source: str, sets: list[ClassAd]) -> None:
        """Puts what a script has reported into the ads, in place of what it reported before."""
        self._facts.replace(source, sets)
        self._rebase()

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
        if lack := shortage(resources_of(whole), resources):
            raise MisfitError(lack)
        if parent.plan.partitionable:
            self._check_rounding(job, whole, resources, now)
            names = (name.replace("@", f"_{number}@", 1) for number in itertools.count(1))
            name = next(unused for unused in names if unused not in self.claimed)
        slot = ClaimedSlot(name, parent, resources, job.string("User"), schedd)
        slot.attributes = parent.attributes | dict.fromkeys(_ENTERED, int(now))
        self._equip(slot, job, whole, now)
        check_match(job, self.claimed_ad(slot), now)
        self.claimed[name] = parent.children[name] = slot
        self.claims_made += 1
        return slot

    def release(self, slot: ClaimedSlot) -> None:
        del self.claimed[slot.name], slot.parent.children[slot.name]

    def check_devices(self, slot: ClaimedSlot) -> None:
        """Raises MisfitError if one has been taken offline since the slot was claimed."""
        for resource, devices in slot.devices.items():
            if offline := self.machine.device_sets[resource].offline.intersection(devices):
                names = ", ".join(sorted(offline))
                raise MisfitError(f"of the {resource} of {slot.name}, these are offline: {names}")

    def note_job(self, slot: ClaimedSlot, job: ClassAd, ad: ClassAd, now: float) -> None:
        """Takes STARTD_JOB_ATTRS from the job that is about to run. `ad` is the slot's."""
        names = (name for name in self.machine.job_attributes if name in job and name not in ad)
        slot.of_job = {name: to_stored(job.evaluate(name, ad, now=now)) for name in names}

    def environment(self, slot: ClaimedSlot) -> dict[str, str]:
        return {
            name: value
            for resource, devices in slot.devices.items()
            for name, value in self.machine.device_sets[resource].environment(devices).items()
        }

    def account(self, slot: ClaimedSlot) -> str | None:
        own, parent = (name.partition("@")[0] for name in (slot.name, slot.parent.plan.name))
        return self.machine.accounts.get(own) or self.machine.accounts.get(parent)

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
        if slot.job:
            own |= slot.of_job
            own["JobId"] = str(slot.job)
        ad = ClassAd(own | slot.holdings | slot.attributes, parent=slot.parent.base)
        for resource, devices in slot.devices.items():
            if not devices:
                ad.pop(f"Assigned{resource}", None)
        return self._facts.add_addressed(ad)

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
            own |= {"PartitionableSlot": True, "NumDynamicSlots": len(slot.children)}
        free = dict(plan.amounts)
        for child in slot.children.values():
            for resource, amount in as_attributes(child.resources).items():
                free[resource] = max(free[resource] - amount, 0)
        for resource in plan.devices:
            devices = self._free_devices(slot, resource)
            free[resource] = len(devices)
            device_set = self.machine.device_sets[resource]
            own |= device_set.available(devices)
            own |= {f"Total{n}": v for n, v in device_set.available(plan.devices[resource]).items()}
        own |= _amounts(free, plan.amounts)
        return self._facts.add_addressed(ClassAd(own | slot.attributes, parent=slot.base))

    def _rebase(self) -> None:
        """The ads that were sent are compared with later ones, so none is changed in place."""
        for plan in self.machine.plans:
            slot = self.standing[plan.name]
            slot.plan, slot.base = plan, plan.ad.copy()
            slot.base.update(self._facts.general, DaemonStartTime=self._started_at)

    def _equip(self, slot: ClaimedSlot, job: ClassAd, whole: ClassAd, now: float) -> None:
        plan = slot.parent.plan
        amounts = dict.fromkeys(plan.amounts, 0) | as_attributes(slot.resources)
        slot.holdings = _amounts(amounts, amounts)
        if plan.partitionable:
            slot.holdings |= {"SlotType": "Dynamic", "DynamicSlot": True}
        for resource in plan.devices:
            devices, wanted = self.machine.device_sets[resource], amounts[resource]
            free = self._free_devices(slot.parent, resource)
            if plan.partitionable and wanted:
                free = devices.suitable(free, job, whole, now)
            if len(free) < wanted:
                lack = f"{len(free)} of the free {resource} meet its Require{resource}"
                raise MisfitError(f"the job asks for {wanted}, and {lack}")
            slot.devices[resource] = free[:wanted]
            slot.holdings |= devices.assigned(free[:wanted])

    def _free_devices(self, slot: StandingSlot, resource: str) -> list[str]:
        taken = {device for child in slot.children.values() for device in child.devices[resource]}
        online = self.machine.device_sets[resource].online(slot.plan.devices[resource])
        return [device for device in online if device not in taken]

    def _check_rounding(self, job: ClassAd, whole: ClassAd, given: Resources, now: float) -> None:
        for resource, amount in zip(RESOURCES, as_attributes(given).values(), strict=False):
            asked = job.real(f"Request{resource}", target=whole, now=now)
            if amount < asked:
                raise MisfitError(
                    f"the slot would be smaller than the request: Request{resource} is "
                    f"{asked:.15g}, but the slot would get {amount} from "
                    f"{self.machine.rounding_knobs[resource]}"
                )


def _amounts(free: Mapping[str, int], total: Mapping[str, int]) -> dict[str, Stored]:
    return {**free, **{f"TotalSlot{name}": amount for name, amount in total.items()}}


def check_match(job: ClassAd, slot: ClassAd, now: float) -> None:
    if matches(job, slot, now=now):
        return
    name = slot.string("Name")
    if clause := explain_mismatch(slot, job, now=now):
        raise MisfitError(f"{name} does not accept the job: {clause}")
    raise MisfitError(f"the job does not accept {name}: {explain_mismatch(job, slot, now=now)}")
