"""Finding the slots that a job waits for. Two negotiators can each take a part of them."""

from collections.abc import Iterable, Set
from typing import NamedTuple

import numpy as np

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_classad.columns.vectors import Array
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.supply import Supply
from kuntur_proto.scouting import Tally
from kuntur_proto.why import Explanation


class Survey(NamedTuple):
    """What another negotiator has found out about a waiting shape."""

    evidence: Tally | Explanation
    apart: Set[SlotKey]
    """The slots that a tally leaves out."""


def fitting(
    supply: Supply, job: ClassAd, now: Now, among: Iterable[SlotKey] | None = None
) -> Array:
    """The rows of the slots that the job would match if they were empty."""
    return supply.empty.matching(job, None if among is None else rows_of(supply, among), now.wall)


def rows_of(supply: Supply, keys: Iterable[SlotKey]) -> Array:
    rows = supply.empty.table.rows
    return np.array(sorted(rows[key] for key in keys if key in rows), np.intp)
