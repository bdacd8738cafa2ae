"""The startd's metrics: its slots, and how much of the machine is claimed."""

from collections import Counter
from collections.abc import Iterator

from kuntur_bus.vitals import Figure
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import from_attributes
from kuntur_startd.slots import Slots

_STATES = ("owner", "unclaimed", "claimed", "preempting", "drained")


def slot_figures(slots: Slots) -> Iterator[Figure]:
    states = Counter(dict.fromkeys(_STATES, 0))
    ads = (slots.ad(name) for name in slots.standing.keys() | slots.claimed.keys())
    states.update(ad.string("State").lower() for ad in ads if ad is not None)
    yield Figure("slots", "Slots, with the dynamic ones.", states, ("state",))
    offered = _summed([from_attributes(plan.amounts) for plan in slots.machine.plans])
    claimed = _summed([slot.resources for slot in slots.claimed.values()])
    yield Figure("offered", "What the machine offers.", offered, ("resource",))
    in_use = {name: claimed[name] for name in offered}
    yield Figure("claimed", "What claims hold of that.", in_use, ("resource",))
    running = sum(slot.job is not None for slot in slots.claimed.values())
    yield Figure("jobs", "Jobs on the machine.", running)


def _summed(parts: list[Resources]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(
            cpus=part.cpus, memory_bytes=part.memory_mib << 20, disk_bytes=part.disk_kib << 10
        )
        total.update({name.lower(): count for name, count in part.custom})
    return total
