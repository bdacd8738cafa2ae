"""The pool's slots as the negotiator sees them: their ads, less what it has on offer."""

from collections import Counter

from kuntur_bus.ads import Changed
from kuntur_classad import ClassAd, Expr
from kuntur_negotiator.matchmaker import Matchmaker, SlotKey
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import EVERY_NAME
from kuntur_proto.slots import RESOURCES, as_attributes, minus, resources_of, rounding_attribute


class Supply:
    def __init__(self, matchmaker: Matchmaker) -> None:
        self.reads: frozenset[str] = frozenset()
        """The job attributes that any machine has looked at."""
        self.cpus_in_use: Counter[str] = Counter()
        """By user: claimed or on offer."""
        self._matchmaker = matchmaker
        self._open: dict[SlotKey, ClassAd] = {}
        self._claimed: dict[SlotKey, tuple[str, int]] = {}
        self._offered: dict[SlotKey, Resources] = {}
        self._volatile: dict[SlotKey, None] = {}

    def on_change(self, change: Changed) -> bool:
        """Whether a job might now match that did not before."""
        key, ad = SlotKey(change.sender.name, change.name), change.ad
        user, cpus = self._claimed.pop(key, ("", 0))
        self.cpus_in_use[user] -= cpus
        if not change.gone and ad.string("State") == "Claimed":
            user, cpus = self._claimed[key] = ad.string("RemoteUser"), ad.integer("Cpus")
            self.cpus_in_use[user] += cpus
        is_open = not change.gone and ad.string("State") == "Unclaimed"
        self._volatile.pop(key, None)
        if is_open:
            self._open[key] = ad
            self._learn(key, ad)
        elif self._open.pop(key, None) is None:
            return False
        self._publish(key)
        return is_open

    def reserve(self, key: SlotKey, user: str, takes: Resources, count: int) -> None:
        """A negative count gives back."""
        self.cpus_in_use[user] += count * takes.cpus
        offered = minus(self._offered.pop(key, Resources()), takes, -count)
        if offered != Resources():
            self._offered[key] = offered
        self._publish(key)

    def on_time_passed(self) -> bool:
        for key in self._volatile:
            self._publish(key)
        return bool(self._volatile)

    def _publish(self, key: SlotKey) -> None:
        ad = self._open.get(key)
        if ad is not None and key in self._offered:
            ad = ClassAd(as_attributes(minus(resources_of(ad), self._offered[key])), parent=ad)
        self._matchmaker.set_slot(key, ad)

    def _learn(self, key: SlotKey, ad: ClassAd) -> None:
        # A job's own expressions can reach any attribute of the slot, and through it the job.
        rounding = [rounding_attribute(resource) for resource in RESOURCES]
        references = ad.references(name for name in ad if name not in rounding)
        reads, dynamic = references.target, references.dynamic
        for rule in map(ad.get, rounding):
            if isinstance(rule, Expr):
                reads |= rule.references().my | rule.references().unscoped
                dynamic |= rule.references().dynamic
        # A name that is computed cannot be listed, and one that is not UTF-8 cannot be sent.
        listed = {name for name in reads if name.isprintable()}
        self.reads |= listed | {EVERY_NAME} if dynamic or listed != reads else listed
        if references.volatile:
            self._volatile[key] = None
