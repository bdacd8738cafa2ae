"""Summing up the slots that a job waits for. Two negotiators can each take a part of them."""

from collections.abc import Iterable, Set
from typing import NamedTuple

import numpy as np

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.supply import Standing, Supply
from kuntur_proto.scouting import Tally
from kuntur_proto.slots import total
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
    return list(map(supply.slots.__getitem__, map(table.keys.__getitem__, matching.tolist())))


def tally(slots: list[Standing], earlier: Tally | None = None) -> Tally:
    start = earlier or Tally()
    unclaimed = [slot for slot in slots if slot.state == "Unclaimed"]
    free = [slot.free for slot in unclaimed if slot.is_open and not slot.withheld]
    return Tally(
        start.count + len(slots),
        start.unclaimed + len(unclaimed),
        start.example or (unclaimed[0].key if unclaimed else None),
        total([start.free, *free]),
        start.in_use or any(slot.claims or slot.offered.cpus for slot in slots),
        start.states | {slot.state for slot in slots},
    )
