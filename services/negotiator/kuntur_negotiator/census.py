"""How each slot stands, in columns, so that any part of the pool is summed up at once."""

from collections.abc import Mapping

import numpy as np

from kuntur_classad import ClassAd, Stored
from kuntur_classad.columns.column import Attribute
from kuntur_classad.columns.table import Table
from kuntur_classad.columns.vectors import Array
from kuntur_classad.layout import shared_layout
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.standing import NOTHING, Standing
from kuntur_proto.jobs import Resources
from kuntur_proto.scouting import Tally
from kuntur_proto.slots import total

_AMOUNTS = "cpus", "memory", "disk"
_FACTS = shared_layout(("state", "unclaimed", "in_use", "withheld", "custom", *_AMOUNTS))
_UNCOUNTED = ClassAd()


class Census:
    """Slots come and go here as in the table of empty slots, so both have the same rows."""

    def __init__(self, slots: Mapping[SlotKey, Standing]) -> None:
        self._table = Table[SlotKey]()
        self._slots = slots
        self._stale: dict[SlotKey, Standing] = {}

    def note(self, slot: Standing) -> None:
        """It is new, or has changed."""
        if slot.key not in self._table.rows:
            self._table.put(slot.key, _UNCOUNTED)
        self._stale[slot.key] = slot

    def remove(self, key: SlotKey) -> None:
        self._stale.pop(key, None)
        self._table.remove(key)

    def withheld(self, rows: Array) -> list[SlotKey]:
        return self._keys(rows, "withheld")

    def tally(self, rows: Array, earlier: Tally | None = None) -> Tally:
        start, state = earlier or Tally(), self._column("state")
        codes = np.flatnonzero(np.bincount(state.codes.take(rows))).tolist()
        unclaimed = rows[self._numbers("unclaimed", rows) != 0]
        cpus, memory, disk = (int(self._numbers(name, rows).sum()) for name in _AMOUNTS)
        custom = [
            Resources(custom=self._slots[key].free.custom) for key in self._keys(rows, "custom")
        ]
        return Tally(
            start.count + len(rows),
            start.unclaimed + len(unclaimed),
            start.example or (self._table.keys[unclaimed[0]] if len(unclaimed) else None),
            total([start.free, Resources(cpus, memory, disk), *custom]),
            start.in_use or bool(self._numbers("in_use", rows).any()),
            start.states | {str(state.inputs[code]) for code in codes},
        )

    def _keys(self, rows: Array, fact: str) -> list[SlotKey]:
        return [self._table.keys[row] for row in rows[self._numbers(fact, rows) != 0].tolist()]

    def _numbers(self, fact: str, rows: Array) -> Array:
        return self._column(fact).numbers.take(rows)

    def _column(self, fact: str) -> Attribute:
        while self._stale:
            self._table.put(*_facts(self._stale.popitem()[1]))
        return self._table.attribute(fact)


def _facts(slot: Standing) -> tuple[SlotKey, ClassAd]:
    free = slot.free if slot.is_open and not slot.withheld else NOTHING
    in_use = bool(slot.claims or slot.offered.cpus)
    flags = slot.state == "Unclaimed", in_use, slot.withheld, bool(free.custom)
    values: list[Stored | None] = [slot.state, *flags, free.cpus, free.memory_mib, free.disk_kib]
    return slot.key, ClassAd.from_layout(_FACTS, values)
