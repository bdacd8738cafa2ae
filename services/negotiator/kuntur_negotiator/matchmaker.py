"""Which slot suits a shape best.

A new shape is tried against all slots at once. After that it is tried only against the slots that
have changed, and keeps its best few in a heap. Another negotiator's shortlist can stand in for the
first try.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kuntur_classad import ClassAd, Expr, matches
from kuntur_negotiator.columns.evaluation import Evaluation, as_rank
from kuntur_negotiator.columns.table import Rows, Table, grown
from kuntur_negotiator.columns.vectors import Array
from kuntur_proto.jobs import Resources
from kuntur_proto.scouting import Shortlist
from kuntur_proto.slots import RequestError, consumption, resources_of, shortage

REQUIREMENTS = Expr("MY.Requirements")

_FEW_SLOTS = 12
"""For up to this many, numpy's cost for each call outweighs its speed."""


class SlotKey(NamedTuple):
    startd: str
    name: str


class ShapeKey(NamedTuple):
    schedd: str
    id: int


class Criterion(NamedTuple):
    expression: Expr
    in_slot: bool


class Placement(NamedTuple):
    slot: SlotKey
    takes: Resources


Fit = Callable[[ClassAd, ClassAd, float], Resources | str]

_Order = tuple[float, ...]
"""The negated ranks, then the slot's place in the order of arrival. The least is the best."""


@dataclass(slots=True)
class _Line:
    job: ClassAd
    seen: int = -1
    """The last change that the heap reflects. -1: it has yet to be filled."""
    heap: list[tuple[_Order, int, SlotKey]] = field(default_factory=list)
    """Each with the change that it was ranked after."""
    cut: _Order | None = None
    """Slots that are worse than this may be missing from the heap."""
    size: int = 1
    told: tuple[Shortlist, Set[SlotKey]] | None = None
    """A shortlist that has yet to be used, and the slots for which it does not count."""


class Matchmaker:
    def __init__(self, criteria: tuple[Criterion, ...] = (), fits: Fit | None = None) -> None:
        self._fit = fits or fit
        self.table = Table[SlotKey]()
        self.tried = 0
        """How many new shapes it has tried by itself."""
        self._criteria = criteria
        self._lines: dict[ShapeKey, _Line] = {}
        self._changes: dict[SlotKey, int] = {}
        """The number of each slot's last change, the latest last."""
        self._last_change = 0
        self._arrivals = np.zeros(0, np.int64)
        """By row."""

    def set_slot(self, key: SlotKey, ad: ClassAd | None, only: Set[str] | None = None) -> None:
        """`only`: the attributes that may have changed, in lower case."""
        table = self.table
        known = self._changes.pop(key, None) is not None
        if ad is not None:
            self._last_change += 1
            self._changes[key] = self._last_change
            table.put(key, ad, only)
            if not known:
                self._arrivals = grown(self._arrivals, len(table))
                self._arrivals[len(table) - 1] = self._last_change
        elif known:
            self._arrivals[table.rows[key]] = self._arrivals[len(table) - 1]
            table.remove(key)

    def forget(self, shape: ShapeKey) -> None:
        """Its next question is answered from scratch."""
        self._lines.pop(shape, None)

    def knows(self, shape: ShapeKey) -> bool:
        return shape in self._lines

    def shortlist(self, job: ClassAd, most: int, now: float) -> Shortlist:
        line = _Line(job, size=most)
        self._fill(line, now)
        slots = tuple((key, order[:-1]) for order, _, key in line.heap)
        return Shortlist(slots, line.cut is None)

    def adopt(self, shape: ShapeKey, job: ClassAd, told: Shortlist, doubted: Set[SlotKey]) -> None:
        """The shortlist holds for all slots as they now are, but for those that are `doubted`."""
        self._lines[shape] = _Line(job, self._last_change, told=(told, doubted))

    def set_criteria(self, criteria: tuple[Criterion, ...]) -> None:
        self._criteria = criteria
        self._lines.clear()

    def best(
        self, shape: ShapeKey, job: ClassAd, now: float, barred: Container[SlotKey] = ()
    ) -> Placement | None:
        """A slot that was barred is passed over until it changes or the shape is forgotten."""
        line = self._lines.get(shape) or self._lines.setdefault(shape, _Line(job))
        self.tried += line.seen < 0
        self._catch_up(line, now)
        while line.heap or line.cut:
            if not line.heap or (line.cut and line.heap[0][0] > line.cut):
                line.size *= 8
                self._fill(line, now)
                continue
            _, change, key = line.heap[0]
            if self._changes.get(key) == change and key not in barred:
                takes = self._fit(job, self.table.ads[self.table.rows[key]], now)
                if isinstance(takes, Resources):
                    return Placement(key, takes)
            heapq.heappop(line.heap)
        return None

    def matching(self, job: ClassAd, rows: Rows, now: float) -> Array:
        """The rows whose slots the job accepts, and that accept the job."""
        evaluation = Evaluation(self.table, job, now)
        passed = evaluation.holds(REQUIREMENTS, rows)
        if passed.any():
            passed = passed & evaluation.holds(REQUIREMENTS, rows, in_slot=True)
        return np.flatnonzero(passed) if rows is None else rows[passed]

    def _catch_up(self, line: _Line, now: float) -> None:
        if line.seen < 0 or len(line.heap) > 2 * len(self.table) + 100:
            self._fill(line, now)
            return
        latest = reversed(self._changes.items())
        changed = [key for key, _ in itertools.takewhile(lambda item: item[1] > line.seen, latest)]
        line.seen = self._last_change
        if line.told:
            (told, doubted), line.told = line.told, None
            self._take_up(line, told, {*doubted, *changed}, now)
            return
        if len(changed) <= _FEW_SLOTS:
            ranked = self._rank_each(line.job, changed, now)
        else:
            rows = np.array([self.table.rows[key] for key in changed])
            ranked = self._rank_best(line.job, self.matching(line.job, rows, now), len(rows), now)
        for order, key in ranked:
            heapq.heappush(line.heap, (order, self._changes[key], key))

    def _take_up(self, line: _Line, told: Shortlist, doubted: Set[SlotKey], now: float) -> None:
        rows = self.table.rows
        if own := [row for row in map(rows.get, doubted) if row is not None]:
            self._fill(line, now, own)
        for name, ranks in told.slots:
            if name not in doubted and (key := SlotKey(*name)) in rows:
                order = (*ranks, int(self._arrivals[rows[key]]))
                heapq.heappush(line.heap, (order, self._changes[key], key))
        if told.slots and not told.is_whole:
            # Whatever is missing is no better than the last, however long it has been here.
            cut = (*told.slots[-1][1], math.inf)
            line.cut = min(cut, line.cut or cut)

    def _fill(self, line: _Line, now: float, among: list[int] | None = None) -> None:
        line.seen, line.cut = self._last_change, None
        if len(self.table) <= _FEW_SLOTS:
            keys = self.table.keys if among is None else [self.table.keys[row] for row in among]
            ranked = sorted(self._rank_each(line.job, keys, now))
        else:
            rows = self.matching(line.job, None if among is None else np.array(among), now)
            ranked = list(self._rank_best(line.job, rows, line.size, now))
            if len(ranked) < len(rows):
                line.cut = ranked[-1][0]
        line.heap = [(order, self._changes[key], key) for order, key in ranked]

    def _rank_each(
        self, job: ClassAd, keys: list[SlotKey], now: float
    ) -> Iterator[tuple[_Order, SlotKey]]:
        for key in keys:
            row = self.table.rows[key]
            slot = self.table.ads[row]
            if matches(job, slot, now=now):
                values = (
                    expression.evaluate(*((slot, job) if in_slot else (job, slot)), now=now)
                    for expression, in_slot in self._criteria
                )
                yield (*(-as_rank(value) for value in values), int(self._arrivals[row])), key

    def _rank_best(
        self, job: ClassAd, rows: Array, most: int, now: float
    ) -> Iterator[tuple[_Order, SlotKey]]:
        """The best of the rows, in order. A criterion is evaluated only for those still in."""
        evaluation = Evaluation(self.table, job, now)
        keys: list[Array] = []
        tied = True
        for criterion in (*self._criteria, None):
            if criterion is None:
                key = self._arrivals[rows]
            else:
                key = -evaluation.ranks(criterion.expression, rows, in_slot=criterion.in_slot)
            keys.append(key)
            if tied and len(rows) > most:
                least = key.min()
                last = least if most == 1 else np.partition(key, most - 1)[most - 1]
                tied = last == least
                if len(kept := np.flatnonzero(key <= last)) < len(rows):
                    rows, keys = rows[kept], [earlier[kept] for earlier in keys]
        best = np.lexsort(keys[::-1])[:most]
        orders = zip(*(key[best].tolist() for key in keys), strict=True)
        return zip(orders, (self.table.keys[row] for row in rows[best].tolist()), strict=True)


def fit(job: ClassAd, slot: ClassAd, now: float) -> Resources | str:
    """What the job would take of a slot that it matches, or why it cannot have that."""
    try:
        takes = consumption(job, slot, now)
    except RequestError as error:
        return str(error)
    return shortage(resources_of(slot), takes) or takes
