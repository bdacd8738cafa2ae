"""Which slot suits a shape best.

A new shape is tried against all slots at once. After that it is tried only against the slots that
have changed, and keeps its best few in a heap. Another negotiator's shortlist can stand in for the
first try. A try that runs out of its turn becomes a sweep, which goes on a few slots at a time.
"""

import contextlib
import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kuntur_classad import ClassAd, Expr, matches
from kuntur_classad.columns.column import Rows, grown
from kuntur_classad.columns.evaluation import Evaluation, as_rank
from kuntur_classad.columns.table import Table
from kuntur_classad.columns.vectors import Array
from kuntur_classad.limits import OutOfTurn, Turn, current_turn
from kuntur_classad.values import is_true
from kuntur_proto.jobs import Resources
from kuntur_proto.scouting import Shortlist
from kuntur_proto.slots import RequestError, consumption, resources_of, shortage

REQUIREMENTS = Expr("MY.Requirements")

_FEW_SLOTS = 12
"""For up to this many, numpy's cost for each call outweighs its speed."""
_SWEEP_KEEPS = 64
_STEPS_PER_FIT = 100
_PREPARING_STEPS = 200_000
PATIENCE_STEPS = 5_000_000
"""A sweep that has taken this many settles for the best slot so far."""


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
class _Sweep:
    """Through the slots that changed after `since`, and were here by the line's `seen`."""

    since: int
    stride: int
    """How many it tries at once."""
    reached: int = 0
    """In the order of arrival, which no change of a slot upsets."""
    tried: int = 0
    steps: int = 0
    again: bool = False
    """The shape was to be reconsidered meanwhile."""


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
    sweep: _Sweep | None = None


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
        self._news: dict[SlotKey, int] = {}
        """Likewise, but of the changes that may make a slot suit a job that it did not."""
        self._last_change = 0
        self._is_prepared = False
        self._arrivals = np.zeros(0, np.int64)
        self._changed = np.zeros(0, np.int64)
        """Both by row. This has what `_changes` has."""

    def set_slot(
        self, key: SlotKey, ad: ClassAd | None, only: Set[str] | None = None, is_news: bool = True
    ) -> None:
        """`only`: the attributes that may have changed, in lower case."""
        table = self.table
        known = self._changes.pop(key, None) is not None
        if is_news or ad is None:
            self._news.pop(key, None)
        if ad is not None:
            self._last_change += 1
            if is_news or not known:
                self._news[key] = self._last_change
            self._changes[key] = self._last_change
            row = table.put(key, ad, only)
            if not known:
                self._arrivals = grown(self._arrivals, len(table))
                self._changed = grown(self._changed, len(table))
                self._arrivals[row] = self._last_change
            self._changed[row] = self._last_change
        elif known:
            for numbers in (self._arrivals, self._changed):
                numbers[table.rows[key]] = numbers[len(table) - 1]
            table.remove(key)

    def touch(self, key: SlotKey) -> None:
        """The slot's ad is the same, but its expressions may have other values."""
        if (row := self.table.rows.get(key)) is not None:
            self.set_slot(key, self.table.ads[row], frozenset())

    def forget(self, shape: ShapeKey) -> None:
        self._lines.pop(shape, None)

    def reconsider(self, shape: ShapeKey) -> None:
        """Its next question is answered from scratch, once any sweep has come to its end."""
        if (line := self._lines.get(shape)) and line.sweep:
            line.sweep.again = True
        else:
            self.forget(shape)

    def progress(self, shape: ShapeKey) -> int:
        """How many slots its sweep has tried."""
        line = self._lines.get(shape)
        return line.sweep.tried if line and line.sweep else 0

    @property
    def last_change(self) -> int:
        return self._last_change

    @property
    def newest(self) -> int:
        """The last news of any slot that is still here."""
        return next(reversed(self._news.values()), 0)

    def knows(self, shape: ShapeKey) -> bool:
        return shape in self._lines

    def shortlist(self, job: ClassAd, most: int, now: float) -> Shortlist:
        line = _Line(job, size=most)
        self._fill(line, now)
        slots = tuple((key, order[:-1]) for order, _, key in line.heap)
        return Shortlist(slots, line.cut is None)

    def prepare(self, job: ClassAd, now: float) -> None:
        """Makes the columns that such a job reads, which are kept up from then on."""
        if len(self.table) > _FEW_SLOTS and not self._is_prepared:
            self._is_prepared = True
            with contextlib.suppress(OutOfTurn), Turn(_PREPARING_STEPS, strict=True):
                self.shortlist(job, 2, now)

    def adopt(self, shape: ShapeKey, job: ClassAd, told: Shortlist, doubted: Set[SlotKey]) -> None:
        """The shortlist holds for all slots as they now are, but for those that are `doubted`."""
        if not ((line := self._lines.get(shape)) and line.sweep):
            self._lines[shape] = _Line(job, self._last_change, told=(told, doubted))

    def set_criteria(self, criteria: tuple[Criterion, ...]) -> None:
        self._criteria = criteria
        self._lines.clear()

    def best(
        self, shape: ShapeKey, job: ClassAd, now: float, barred: Container[SlotKey] = ()
    ) -> Placement | None:
        """A slot that was barred is passed over until it changes or the shape is reconsidered.

        Raises OutOfTurn, and goes on from there when it is asked again.
        """
        line = self._lines.get(shape) or self._lines.setdefault(shape, _Line(job))
        self.tried += line.seen < 0
        if line.sweep and (found := self._sweep(line, line.sweep, now, barred)):
            return found
        if line.seen != self._last_change or line.told:
            self._or_sweep(line, self._catch_up, now)
        while not (found := self._first(line, now, barred, line.cut)) and line.cut:
            line.size, line.seen = line.size * 8, -1
            self._or_sweep(line, self._fill, now)
        return found

    def matching(self, job: ClassAd, rows: Rows, now: float) -> Array:
        """The rows whose slots the job accepts, and that accept the job."""
        evaluation = Evaluation(self.table, job, now)
        return _mutual(evaluation, evaluation.holds(REQUIREMENTS, rows), rows)

    def _first(
        self, line: _Line, now: float, barred: Container[SlotKey], cut: _Order | None
    ) -> Placement | None:
        """The best of the heap that has room for the job, unless that is worse than `cut`."""
        while line.heap and not (cut and line.heap[0][0] > cut):
            _, change, key = line.heap[0]
            if self._changes.get(key) != change or key in barred:
                heapq.heappop(line.heap)
                continue
            takes = self._fit(line.job, self.table.ads[self.table.rows[key]], now)
            if isinstance(takes, Resources):
                return Placement(key, takes)
            heapq.heappop(line.heap)
            current_turn().spend(_STEPS_PER_FIT)
        return None

    def _or_sweep(self, line: _Line, work: Callable[[_Line, float], None], now: float) -> None:
        since = -1 if line.told or self._is_bloated(line) else line.seen
        try:
            work(line, now)
        except OutOfTurn:
            if since < 0:
                line.heap, line.cut = [], None
            line.seen, line.sweep = self._last_change, _Sweep(since, len(self.table) // 4)
            raise

    def _sweep(
        self, line: _Line, sweep: _Sweep, now: float, barred: Container[SlotKey]
    ) -> Placement | None:
        """Slots may change faster than they are tried, so what it finds need not be the best."""
        turn, size = current_turn(), len(self.table)
        arrivals = self._arrivals[:size]
        is_due = (arrivals > sweep.reached) & (arrivals <= line.seen)
        rows = np.flatnonzero(is_due & (self._changed[:size] > sweep.since))
        rows, before = rows[np.argsort(arrivals[rows])], turn.spent
        try:
            while True:
                settles = not len(rows) or sweep.steps + turn.spent - before > PATIENCE_STEPS
                found = self._first(line, now, barred, None) if settles else None
                if found or not len(rows):
                    break
                turn.spend()
                rows = rows[self._stride(line, sweep, rows, now) :]
        finally:
            sweep.steps += turn.spent - before
        if not len(rows):
            line.sweep, line.seen = None, -1 if sweep.again else line.seen
        return found

    def _stride(self, line: _Line, sweep: _Sweep, rows: Array, now: float) -> int:
        """Tries the first few of the rows, and returns how many."""
        keeps = max(line.size, _SWEEP_KEEPS)
        if sweep.stride <= _FEW_SLOTS:
            rows = rows[:1]
            ranked = list(self._rank_each(line.job, [self.table.keys[rows[0]]], now))
            sweep.stride += 1
        else:
            # The shorter stride stands if the turn ends here.
            rows, sweep.stride = rows[: sweep.stride], sweep.stride // 4
            matching = self.matching(line.job, rows, now)
            ranked = self._rank_best(Evaluation(self.table, line.job, now), matching, keeps + 1)
            sweep.stride = 2 * len(rows)
        line.heap += [(order, self._changes[key], key) for order, key in ranked]
        line.heap.sort()
        if len(line.heap) > keeps:
            del line.heap[keeps:]
            line.cut = min(line.heap[-1][0], line.cut or line.heap[-1][0])
        sweep.reached, sweep.tried = int(self._arrivals[rows[-1]]), sweep.tried + len(rows)
        return len(rows)

    def _is_bloated(self, line: _Line) -> bool:
        return len(line.heap) > 2 * len(self.table) + 100

    def _catch_up(self, line: _Line, now: float) -> None:
        if line.seen < 0 or self._is_bloated(line):
            self._fill(line, now)
            return
        since, line.seen = line.seen, self._last_change
        if line.told:
            (told, doubted), line.told = line.told, None
            changed = map(self.table.keys.__getitem__, self._rows_changed(since).tolist())
            self._take_up(line, told, {*doubted, *changed}, now)
            return
        latest = itertools.islice(reversed(self._changes.items()), _FEW_SLOTS + 1)
        few = [key for key, change in latest if change > since]
        if len(few) <= _FEW_SLOTS:
            ranked = list(self._rank_each(line.job, few, now))
        else:
            rows = self.matching(line.job, self._rows_changed(since), now)
            evaluation = Evaluation(self.table, line.job, now)
            ranked = self._rank_best(evaluation, rows, max(line.size, _FEW_SLOTS))
            if len(ranked) < len(rows):
                line.cut = min(ranked[-1][0], line.cut or ranked[-1][0])
        for order, key in ranked:
            heapq.heappush(line.heap, (order, self._changes[key], key))

    def _rows_changed(self, since: int) -> Array:
        return np.flatnonzero(self._changed[: len(self.table)] > since)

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
            ranked, line.cut = self._rank_all(line, None if among is None else np.array(among), now)
        line.heap = [(order, self._changes[key], key) for order, key in ranked]

    def _rank_all(
        self, line: _Line, among: Rows, now: float
    ) -> tuple[list[tuple[_Order, SlotKey]], _Order | None]:
        """The best few, and their cut. The job's favourite is usually willing, and then the other
        slots need not be asked."""
        evaluation = Evaluation(self.table, line.job, now)
        accepted = evaluation.holds(REQUIREMENTS, among)
        rows, ranked = _chosen(accepted, among), []
        if line.size == 1:
            ranked = self._rank_best(evaluation, rows, 1)
        favourite = self.table.ads[self.table.rows[ranked[0][1]]] if ranked else None
        if favourite is None or not is_true(REQUIREMENTS.evaluate(favourite, line.job, now=now)):
            rows = _mutual(evaluation, accepted, among)
            ranked = self._rank_best(evaluation, rows, line.size)
        return ranked, ranked[-1][0] if len(ranked) < len(rows) else None

    def _rank_each(
        self, job: ClassAd, keys: list[SlotKey], now: float
    ) -> Iterator[tuple[_Order, SlotKey]]:
        turn = current_turn()
        for number, key in enumerate(keys):
            if number:
                turn.spend()
            row = self.table.rows[key]
            slot = self.table.ads[row]
            if matches(job, slot, now=now):
                values = (
                    expression.evaluate(*((slot, job) if in_slot else (job, slot)), now=now)
                    for expression, in_slot in self._criteria
                )
                yield (*(-as_rank(value) for value in values), int(self._arrivals[row])), key

    def _rank_best(
        self, evaluation: Evaluation, rows: Array, most: int
    ) -> list[tuple[_Order, SlotKey]]:
        """The best of the rows, in order. A criterion is evaluated only for those still in."""
        if not len(rows):
            return []
        scores: list[Array | float] = []
        tied = True
        for criterion in (*self._criteria, None):
            score: Array | float
            if criterion is not None:
                score = evaluation.ranks(criterion.expression, rows, in_slot=criterion.in_slot)
            elif len(rows) == 1:
                score = -self._arrivals.item(rows.item())
            else:
                score = -self._arrivals.take(rows)
            scores.append(score)
            if tied and len(rows) > most and isinstance(score, np.ndarray):
                best = score.item(score.argmax())
                last = best if most == 1 else np.partition(score, -most)[-most]
                tied = last == best
                if len(kept := (score >= last).nonzero()[0]) < len(rows):
                    rows, scores = rows[kept], _of_rows(scores, kept)
        if len(rows) > most:
            kept = np.lexsort([s for s in reversed(scores) if isinstance(s, np.ndarray)])[-most:]
            rows, scores = rows[kept], _of_rows(scores, kept)
        columns = [(-s).tolist() if isinstance(s, np.ndarray) else [-s] * len(rows) for s in scores]
        keys = map(self.table.keys.__getitem__, rows.tolist())
        return sorted(zip(zip(*columns, strict=True), keys, strict=True))


def _chosen(passed: Array, rows: Rows) -> Array:
    return passed.nonzero()[0] if rows is None else rows[passed]


def _mutual(evaluation: Evaluation, accepted: Array, rows: Rows) -> Array:
    """Of the rows that the job accepts, those that accept the job."""
    if np.count_nonzero(accepted):
        accepted = accepted & evaluation.holds(REQUIREMENTS, rows, in_slot=True)
    return _chosen(accepted, rows)


def _of_rows(scores: list[Array | float], kept: Array) -> list[Array | float]:
    """The scores of one row become plain numbers, which are quicker to handle."""
    if len(kept) == 1:
        return [s.item(kept.item()) if isinstance(s, np.ndarray) else s for s in scores]
    return [score[kept] if isinstance(score, np.ndarray) else score for score in scores]


def fit(job: ClassAd, slot: ClassAd, now: float) -> Resources | str:
    """What the job would take of a slot that it matches, or why it cannot have that."""
    try:
        takes = consumption(job, slot, now)
    except RequestError as error:
        return str(error)
    return shortage(resources_of(slot), takes) or takes
