"""The pool's slots as the negotiator sees them: as they are now, and as they would be if empty."""

from dataclasses import dataclass, field
from functools import lru_cache

from kuntur_bus.ads import Changed
from kuntur_classad import ClassAd, Expr, References, Stored
from kuntur_classad.columns.evaluation import as_rank
from kuntur_negotiator.matchmaker import Criterion, Matchmaker, SlotKey
from kuntur_negotiator.settings import Settings
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import EVERY_NAME, MAX_WEIGHT
from kuntur_proto.slots import (
    as_attributes,
    minus,
    resource_names,
    resources_of,
    rounding_attribute,
)

_CLAIMED = ("Claimed", "Preempting")
_NOTHING = Resources()


@dataclass(slots=True, eq=False)
class Standing:
    """A partitionable or static slot."""

    key: SlotKey
    ad: ClassAd
    state: str = ""
    is_partitionable: bool = False
    resources: Resources = _NOTHING
    """As its ad has them."""
    weight: float = 0.0
    """When it is empty."""
    offered: Resources = _NOTHING
    withheld: bool = False
    """It is kept for one shape, and offered to no other."""
    claims: dict[str, ClassAd] = field(default_factory=dict)
    """The ads of its claimed slots, by name. A static slot is its own."""

    def free_ad(self, freed: Resources = _NOTHING) -> ClassAd:
        """With what is on offer taken off, and `freed` given back."""
        if self.offered == freed:
            return self.ad
        free = self.free if freed is _NOTHING else minus(self.free, freed, -1)
        return with_resources(self.ad, free)

    @property
    def free(self) -> Resources:
        return self.resources if self.offered is _NOTHING else minus(self.resources, self.offered)

    @property
    def is_open(self) -> bool:
        if self.state != "Unclaimed":
            return False
        if not self.is_partitionable:
            return self.offered == _NOTHING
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


class Supply:
    def __init__(self, settings: Settings) -> None:
        self.slots: dict[SlotKey, Standing] = {}
        self.free = Matchmaker()
        """The slots that can be offered, with what is left of them."""
        self.empty = Matchmaker()
        """All slots, as they would be without any job."""
        self.spoken_for: set[SlotKey] = set()
        """Those with an offer out, or kept for a job. Only the leader knows of either."""
        self.capacity = 0.0
        self.ranking: dict[SlotKey, Standing] = {}
        """Those that prefer some jobs to others."""
        self.reads: frozenset[str] = frozenset()
        """The job attributes that any machine, or the negotiator's own rules, have looked at."""
        self._volatile: dict[SlotKey, Standing] = {}
        self._dynamic: dict[SlotKey, dict[str, ClassAd]] = {}
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._slot_weight = settings.slot_weight
        criteria = [Criterion(Expr("MY.Rank"), in_slot=False)]
        if settings.pre_job_rank:
            criteria.insert(0, Criterion(settings.pre_job_rank, in_slot=True))
        if settings.post_job_rank:
            criteria.append(Criterion(settings.post_job_rank, in_slot=True))
        self.criteria = tuple(criteria)
        self.free.set_criteria(self.criteria)
        rules = [expression.references() for expression in settings.slot_side_expressions()]
        self.rules_are_volatile = any(found.volatile for found in rules)
        for found in rules:
            self.learn(found.target | found.unscoped, found)
        for slot in self.slots.values():
            self._weigh(slot, as_if_empty(slot.ad))

    def on_change(self, change: Changed) -> None:
        key, ad = SlotKey(change.sender.name, change.name), change.ad
        if ad.boolean("DynamicSlot"):
            name, _, host = key.name.partition("@")
            claims = self._claims_of(SlotKey(key.startd, f"{name.rpartition('_')[0]}@{host}"))
            if change.gone:
                claims.pop(key.name, None)
            else:
                claims[key.name] = ad
        elif change.gone:
            self._remove(key)
        else:
            self._put(key, ad)

    def weight(self, slot: ClassAd, now: float | None = None) -> float:
        weight = as_rank(self._slot_weight.evaluate(slot, now=now))
        return min(weight, MAX_WEIGHT) if weight > 0 else 1.0

    def offer(self, key: SlotKey, takes: Resources, count: int) -> None:
        """A negative count gives back."""
        if slot := self.slots.get(key):
            # The slot may have gone and come again since the offer.
            offered = minus(slot.offered, takes, -count)
            slot.offered = offered if offered.cpus > 0 else _NOTHING
            self._publish(slot, {name.lower() for name in as_attributes(takes)})

    def withhold(self, slot: Standing, withheld: bool) -> None:
        slot.withheld = withheld
        if self.slots.get(slot.key) is slot:
            self._publish(slot)

    def on_time_passed(self) -> bool:
        for key in self._volatile:
            self.free.touch(key)
            self.empty.touch(key)
        return bool(self._volatile)

    def _claims_of(self, key: SlotKey) -> dict[str, ClassAd]:
        """A dynamic slot's ad may come before its parent's."""
        return self._dynamic.setdefault(key, {})

    def _put(self, key: SlotKey, ad: ClassAd) -> None:
        if (slot := self.slots.get(key)) is None:
            slot = self.slots[key] = Standing(key, ad, claims=self._claims_of(key))
        slot.ad, slot.state, slot.resources = ad, ad.string("State"), resources_of(ad)
        slot.is_partitionable = ad.boolean("PartitionableSlot")
        slot.claims.pop(key.name, None)
        if slot.state in _CLAIMED:
            slot.claims[key.name] = ad
        empty = as_if_empty(ad)
        self._weigh(slot, empty)
        self.empty.set_slot(key, empty)
        self._publish(slot)

        names, bare, found = _read_by(tuple(ad.expressions().items()), resource_names(ad))
        self.learn(names.union([name for name in bare if ad.lookup(name) is None]), found)
        _mark(self._volatile, slot, found.volatile)
        _mark(self.ranking, slot, isinstance(ad.get("Rank"), Expr))

    def _remove(self, key: SlotKey) -> None:
        if slot := self.slots.pop(key, None):
            self.capacity -= slot.weight
            for index in (self._volatile, self.ranking, self._dynamic):
                index.pop(key, None)
            self.spoken_for.discard(key)
            self.free.set_slot(key, None)
            self.empty.set_slot(key, None)

    def _weigh(self, slot: Standing, empty: ClassAd) -> None:
        weight = self.weight(empty) if empty.integer("Cpus") else 0.0
        self.capacity += weight - slot.weight
        slot.weight = weight

    def _publish(self, slot: Standing, only: set[str] | None = None) -> None:
        if slot.withheld or slot.offered.cpus:
            self.spoken_for.add(slot.key)
        else:
            self.spoken_for.discard(slot.key)
        on_offer = slot.is_open and not slot.withheld
        self.free.set_slot(slot.key, slot.free_ad() if on_offer else None, only)

    def learn(self, names: frozenset[str], found: References) -> None:
        if found.dynamic or not names <= self.reads:
            # A name that is computed cannot be listed, and one that is not UTF-8 cannot be sent.
            listed = {name for name in names if name.isprintable()}
            self.reads |= listed | {EVERY_NAME} if found.dynamic or listed != names else listed


@lru_cache(maxsize=32)
def _read_by(
    expressions: tuple[tuple[str, Expr], ...], resources: tuple[str, ...]
) -> tuple[frozenset[str], frozenset[str], References]:
    """What a slot with these expressions reads in a job, and what it reads there unless it has it.

    A job's own expressions can reach any attribute of the slot, and through it the job.
    """
    ad, rounding = ClassAd(dict(expressions)), set(map(rounding_attribute, resources))
    found = ad.references(name for name, _ in expressions if name not in rounding)
    names = {f"request{name.lower()}" for name in resources}
    for reached in map(ad.lookup, found.my):
        if isinstance(reached, Expr):
            names |= reached.references().target
    for rule in map(ad.get, rounding):
        if isinstance(rule, Expr):
            names |= rule.references().my | rule.references().unscoped
            found |= References(dynamic=rule.references().dynamic)
    return frozenset(names), found.target, found


def _mark(index: dict[SlotKey, Standing], slot: Standing, belongs: bool) -> None:
    if belongs:
        index[slot.key] = slot
    else:
        index.pop(slot.key, None)
