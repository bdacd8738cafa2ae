"""The pool's slots as the negotiator sees them: as they are now, and as they would be if empty."""

from functools import lru_cache
from typing import NamedTuple

from kuntur_bus.ads import Changed
from kuntur_classad import ClassAd, Expr, References
from kuntur_classad.columns.evaluation import as_rank
from kuntur_classad.values import fold_case
from kuntur_negotiator.census import Census
from kuntur_negotiator.matchmaker import Criterion, Matchmaker, SlotKey
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.standing import NOTHING, Standing, as_if_empty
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
_ALWAYS_READ = "requirements", "state", "partitionableslot", "machineresources"
_MOST_WATCHED = 1000


class _Reading(NamedTuple):
    """What a slot's expressions read."""

    in_job: frozenset[str]
    bare: frozenset[str]
    """Also in the job, unless the slot has them."""
    in_slot: frozenset[str]
    """With all else there that decides whether a job may have the slot."""
    found: References


class Supply:
    def __init__(self, settings: Settings) -> None:
        self.slots: dict[SlotKey, Standing] = {}
        self.free = Matchmaker()
        """The slots that can be offered, with what is left of them."""
        self.empty = Matchmaker()
        """All slots, as they would be without any job."""
        self.census = Census(self.slots)
        self.spoken_for: set[SlotKey] = set()
        """Those with an offer out, or kept for a job. Only the leader knows of either."""
        self.capacity = 0.0
        self.ranking: dict[SlotKey, Standing] = {}
        """Those that prefer some jobs to others."""
        self.reads: frozenset[str] = frozenset()
        """The job attributes that any machine, or the negotiator's own rules, have looked at."""
        self._watched: set[str] = set()
        """The attributes of slots that jobs have read to no avail."""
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
            parent = SlotKey(key.startd, f"{name.rpartition('_')[0]}@{host}")
            claims = self._claims_of(parent)
            if change.gone:
                claims.pop(key.name, None)
            else:
                claims[key.name] = ad
            if slot := self.slots.get(parent):
                self.census.note(slot)
        elif change.gone:
            self._remove(key)
        else:
            self._put(key, ad, change.names)

    def watch(self, job: ClassAd) -> None:
        """No free slot suits it. A change of anything that it reads in one will be news."""
        for found in map(Expr.references, job.expressions().values()):
            self._watched |= found.target | found.unscoped
            if found.dynamic or len(self._watched) > _MOST_WATCHED:
                self._watched = {EVERY_NAME}

    def weight(self, slot: ClassAd, now: float | None = None) -> float:
        weight = as_rank(self._slot_weight.evaluate(slot, now=now))
        return min(weight, MAX_WEIGHT) if weight > 0 else 1.0

    def offer(self, key: SlotKey, takes: Resources, count: int) -> None:
        """A negative count gives back."""
        if slot := self.slots.get(key):
            # The slot may have gone and come again since the offer.
            offered = minus(slot.offered, takes, -count)
            slot.offered = offered if offered.cpus > 0 else NOTHING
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

    def _put(self, key: SlotKey, ad: ClassAd, changed: frozenset[str] | None) -> None:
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

        in_job, bare, in_slot, found = _read_by(tuple(ad.expressions().items()), resource_names(ad))
        is_news = changed is None or found.dynamic or EVERY_NAME in self._watched
        is_news = is_news or any(n in in_slot or n in self._watched for n in changed or ())
        self._publish(slot, is_news=is_news)
        self.learn(in_job.union([name for name in bare if ad.lookup(name) is None]), found)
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
            self.census.remove(key)

    def _weigh(self, slot: Standing, empty: ClassAd) -> None:
        weight = self.weight(empty) if empty.integer("Cpus") else 0.0
        self.capacity += weight - slot.weight
        slot.weight = weight

    def _publish(self, slot: Standing, only: set[str] | None = None, is_news: bool = True) -> None:
        self.census.note(slot)
        if slot.withheld or slot.offered.cpus:
            self.spoken_for.add(slot.key)
        else:
            self.spoken_for.discard(slot.key)
        on_offer = slot.is_open and not slot.withheld
        self.free.set_slot(slot.key, slot.free_ad() if on_offer else None, only, is_news)

    def learn(self, names: frozenset[str], found: References) -> None:
        if found.dynamic or not names <= self.reads:
            # A name that is computed cannot be listed, and one that is not UTF-8 cannot be sent.
            listed = {name for name in names if name.isprintable()}
            self.reads |= listed | {EVERY_NAME} if found.dynamic or listed != names else listed


@lru_cache(maxsize=32)
def _read_by(expressions: tuple[tuple[str, Expr], ...], resources: tuple[str, ...]) -> _Reading:
    """A job's own expressions can reach any attribute of the slot, and through it the job."""
    ad, rounding = ClassAd(dict(expressions)), set(map(rounding_attribute, resources))
    found = ad.references(name for name, _ in expressions if name not in rounding)
    names = {f"request{name.lower()}" for name in resources}
    own = {*_ALWAYS_READ, *map(fold_case, (*resources, *rounding)), *found.my, *found.scopes}
    for reached in map(ad.lookup, found.my):
        if isinstance(reached, Expr):
            names |= reached.references().target
    for rule in map(ad.get, rounding):
        if isinstance(rule, Expr):
            names |= rule.references().my | rule.references().unscoped
            own |= rule.references().target | rule.references().unscoped
            found |= References(dynamic=rule.references().dynamic)
    return _Reading(frozenset(names), found.target, frozenset(own), found)


def _mark(index: dict[SlotKey, Standing], slot: Standing, belongs: bool) -> None:
    if belongs:
        index[slot.key] = slot
    else:
        index.pop(slot.key, None)
