"""Which slots each shape matches, and which of them it likes best.

A new shape is tried against every slot, and a changed slot against every shape. Nothing else
is evaluated again.
"""

from collections.abc import Container
from typing import NamedTuple

from kuntur_classad import ClassAd, matches, rank
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import RequestError, consumption, resources_of, shortage


class SlotKey(NamedTuple):
    startd: str
    name: str


class ShapeKey(NamedTuple):
    schedd: str
    id: int


class Fit(NamedTuple):
    """Better fits sort higher."""

    job_rank: float
    slot_rank: float
    snugness: int
    """Filling the fullest machine first keeps room for large jobs."""
    takes: Resources


class Matchmaker:
    def __init__(self) -> None:
        self._slots: dict[SlotKey, ClassAd] = {}
        self._shapes: dict[ShapeKey, ClassAd] = {}
        self._fits: dict[ShapeKey, dict[SlotKey, Fit]] = {}
        self._stale: dict[ShapeKey, dict[SlotKey, None]] = {}
        """The pairs to evaluate before the shape's next question is answered."""

    @property
    def has_room(self) -> bool:
        return bool(self._slots)

    def set_slot(self, key: SlotKey, ad: ClassAd | None) -> None:
        if ad is not None and resources_of(ad).cpus > 0:
            self._slots[key] = ad
        elif self._slots.pop(key, None) is None:
            return
        for stale in self._stale.values():
            stale[key] = None

    def set_shape(self, key: ShapeKey, ad: ClassAd | None) -> None:
        if ad is None:
            del self._shapes[key], self._fits[key], self._stale[key]
        else:
            self._shapes[key], self._fits[key] = ad, {}
            self._stale[key] = dict.fromkeys(self._slots)

    def best(
        self, shape: ShapeKey, barred: Container[SlotKey], now: float
    ) -> tuple[SlotKey, Resources] | None:
        fits, stale = self._fits[shape], self._stale[shape]
        for key in stale:
            slot = self._slots.get(key)
            if slot is not None and (fit := _fit(self._shapes[shape], slot, now)):
                fits[key] = fit
            else:
                fits.pop(key, None)
        stale.clear()
        allowed = (key for key in fits if key not in barred)
        best = max(allowed, key=lambda key: fits[key][:3], default=None)
        return None if best is None else (best, fits[best].takes)


def _fit(job: ClassAd, slot: ClassAd, now: float) -> Fit | None:
    free = resources_of(slot)
    if not matches(job, slot, now=now):
        return None
    try:
        takes = consumption(job, slot, now)
    except RequestError:
        return None
    if shortage(free, takes):
        return None
    return Fit(rank(job, slot, now=now), rank(slot, job, now=now), -free.cpus, takes)
