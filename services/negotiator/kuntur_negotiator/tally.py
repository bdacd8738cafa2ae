"""Summing up the slots that a job waits for. Two negotiators can each take a part of them."""

from collections.abc import Iterable, Set
from typing import NamedTuple

import numpy as np

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.supply import Standing, Supply
from kuntur_proto.scouting import Tally
from kuntur_proto.slots import minus, resources_of
from kuntur_proto.why import Explanation


class Survey(NamedTuple):
    """What another negotiator has found out about a waiting shape."""

    evidence: Tally | Explanation
    apart: Set[SlotKey]
    """The slots that a tally leaves out."""


def fitting(
    supply: Supply, job: ClassAd, now: Now, among: Iterable[SlotKey] | None = None
) -> list[Standing]:
    """The slots that the job would match if they were empty."""
    table, rows = supply.empty.table, None
    if among is not None:
        rows = np.array(sorted(table.rows[key] for key in among if key in table.rows), np.intp)
    matching = supply.empty.matching(job, rows, now.wall)
    return [supply.slots[table.keys[row]] for row in matching.tolist()]


def tally(slots: Iterable[Standing], earlier: Tally | None = None) -> Tally:
    start = earlier or Tally()
    count, unclaimed, example = start.count, start.unclaimed, start.example
    free, in_use, states = start.free, start.in_use, set(start.states)
    for slot in slots:
        count += 1
        in_use = in_use or bool(slot.claims or slot.offered.cpus)
        states.add(state := slot.ad.string("State"))
        if state == "Unclaimed":
            unclaimed, example = unclaimed + 1, example or slot.key
            if slot.is_open and not slot.withheld:
                free = minus(free, resources_of(slot.free_ad()), -1)
    return Tally(count, unclaimed, example, free, in_use, frozenset(states))
