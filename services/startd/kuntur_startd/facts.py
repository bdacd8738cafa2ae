"""The attributes that scripts have reported, and the slots that each set is meant for."""

from collections.abc import Iterable

from kuntur_classad import ClassAd, Expr, is_true

SELECTORS = ("SlotMergeConstraint", "SlotName", "Name", "SlotTypeID", "SlotID")
"""The first of these that a set has says which slots it is for."""

_FIXED = """MyType TargetType Machine Requirements WithinResourceLimits MachineResources SlotType
    PartitionableSlot DynamicSlot JobId RemoteUser RemoteOwner RemoteScheddName
    OnlyOwnJobsWithoutRoot"""
_RESERVED = frozenset(name.lower() for name in (*SELECTORS, *_FIXED.split()))


class Facts:
    """The latest sets from each source. Those for certain slots override those for all."""

    def __init__(self) -> None:
        self.general = ClassAd()
        self._sources: dict[str, list[ClassAd]] = {}
        self._addressed: list[tuple[ClassAd, ClassAd]] = []

    def replace(self, source: str, sets: Iterable[ClassAd]) -> None:
        self._sources[source] = list(sets)
        self.general, self._addressed = ClassAd(), []
        for facts in (facts for name in sorted(self._sources) for facts in self._sources[name]):
            content = ClassAd({n: v for n, v in facts.items() if n.lower() not in _RESERVED})
            if any(name in facts for name in SELECTORS):
                self._addressed.append((facts, content))
            else:
                self.general.update(content)

    def add_addressed(self, slot: ClassAd) -> ClassAd:
        """`slot` is a slot's own attributes, which stand, over a parent that holds the rest."""
        if chosen := [content for facts, content in self._addressed if _selects(facts, slot)]:
            slot.parent = layer = ClassAd(parent=slot.parent)
            for content in chosen:
                layer.update(content)
        return slot


def _selects(facts: ClassAd, slot: ClassAd) -> bool:
    selector = next(name for name in SELECTORS if name in facts)
    if selector == "SlotMergeConstraint":
        test = facts[selector]
        return is_true(test.evaluate(facts, slot, now=0) if isinstance(test, Expr) else test)
    if selector.endswith("Name"):
        return slot.string("Name").lower().startswith(facts.string(selector, "\0").lower())
    return facts.evaluate(selector) == slot.evaluate(selector)
