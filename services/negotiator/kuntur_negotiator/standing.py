"""One slot as the negotiator sees it: its ad, its claims, and what is on offer."""

from dataclasses import dataclass, field

from kuntur_classad import ClassAd, Stored
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import as_attributes, minus, resource_names

NOTHING = Resources()


@dataclass(slots=True, eq=False)
class Standing:
    """A partitionable or static slot."""

    key: SlotKey
    ad: ClassAd
    state: str = ""
    is_partitionable: bool = False
    resources: Resources = NOTHING
    """As its ad has them."""
    weight: float = 0.0
    """When it is empty."""
    offered: Resources = NOTHING
    withheld: bool = False
    """It is kept for one shape, and offered to no other."""
    claims: dict[str, ClassAd] = field(default_factory=dict)
    """The ads of its claimed slots, by name. A static slot is its own."""

    def free_ad(self, freed: Resources = NOTHING) -> ClassAd:
        """With what is on offer taken off, and `freed` given back."""
        if self.offered == freed:
            return self.ad
        free = self.free if freed is NOTHING else minus(self.free, freed, -1)
        return with_resources(self.ad, free)

    @property
    def free(self) -> Resources:
        return self.resources if self.offered is NOTHING else minus(self.resources, self.offered)

    @property
    def is_open(self) -> bool:
        if self.state != "Unclaimed":
            return False
        if not self.is_partitionable:
            return self.offered == NOTHING
        return self.resources.cpus > self.offered.cpus


def with_resources(slot: ClassAd, resources: Resources) -> ClassAd:
    amounts = dict.fromkeys(resource_names(slot), 0) | as_attributes(resources)
    return ClassAd(amounts, parent=slot)


def as_if_empty(slot: ClassAd) -> ClassAd:
    whole: dict[str, Stored] = {}
    for name in resource_names(slot):
        whole[name] = slot.integer(f"TotalSlot{name}", slot.integer(name))
        if (devices := slot.get(f"TotalAvailable{name}")) is not None:
            whole[f"Available{name}"] = devices
    return ClassAd(whole, parent=slot)
