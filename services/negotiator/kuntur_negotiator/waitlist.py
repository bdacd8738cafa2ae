"""The shapes that have jobs without an offer, kept so that a step need not go through them all."""

import bisect
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kuntur_negotiator.matchmaker import ShapeKey
from kuntur_negotiator.schedds import Shape
from kuntur_proto.jobs import JobId

Lines = dict[str, deque[Shape]]
"""Each submitter's shapes: the highest priority first, and then the oldest."""

_PARTS = 2**40
"""Weights are summed in whole parts, since floats that come and go would leave a residue."""


class _Entry(NamedTuple):
    place: tuple[int, JobId, ShapeKey]
    asks: int
    number: int


def _place(shape: Shape) -> tuple[int, JobId, ShapeKey]:
    return -shape.priority, shape.first, shape.key


def in_order(shapes: Iterable[Shape]) -> Lines:
    lines: Lines = {}
    for shape in sorted(shapes, key=_place):
        lines.setdefault(shape.submitter, deque()).append(shape)
    return lines


def asks_of(shapes: Iterable[Shape]) -> dict[str, float]:
    """The weight that each submitter would have more if all these jobs ran."""
    asks: dict[str, float] = {}
    for shape in shapes:
        asks[shape.submitter] = asks.get(shape.submitter, 0.0) + shape.unserved * shape.weight
    return asks


class Waitlist:
    def __init__(self) -> None:
        self.lines: dict[str, list[Shape]] = {}
        """Like `Lines`, of those that wait for slots."""
        self.for_sites: dict[Shape, None] = {}
        self.untried: dict[Shape, None] = {}
        """Those that a free slot may suit although no slot has changed."""
        self.unexplained: OrderedDict[Shape, None] = OrderedDict()
        self.joined = 0
        """How many shapes have joined so far."""
        self._entries: dict[Shape, _Entry] = {}
        self._stuck: OrderedDict[Shape, int] = OrderedDict()
        """Each with the change of the free slots after which none suited it, the earliest first."""
        self._explained: OrderedDict[Shape, None] = OrderedDict()
        self._asks: Counter[tuple[str, bool]] = Counter()
        self._counts: Counter[tuple[str, bool]] = Counter()
        """Both by submitter, and by whether it is for sites."""

    def __len__(self) -> int:
        return len(self._entries)

    def note(self, shape: Shape) -> None:
        """After any change of its jobs, offers, weight or diagnosis."""
        before, whose = self._entries.get(shape), (shape.submitter, shape.for_site)
        unserved = shape.unserved if shape.schedd.is_heard else 0
        place = _place(shape) if unserved else None
        moves = not shape.for_site and place != (before and before.place)
        if before:
            self._asks[whose] -= before.asks
            if moves:
                del self.lines[shape.submitter][self._position(shape, before)]
        if place is None:
            if before:
                self._leave(shape)
            return
        if before is None:
            self.joined += 1
            self._counts[whose] += 1
            (self.for_sites if shape.for_site else self.untried)[shape] = None
        asks = round(unserved * shape.weight * _PARTS) if shape.contends else 0
        entry = self._entries[shape] = _Entry(place, asks, before.number if before else self.joined)
        self._asks[whose] += asks
        if moves:
            line = self.lines.setdefault(shape.submitter, [])
            line.insert(self._position(shape, entry), shape)
        if shape.diagnosed_at is None:
            self._explained.pop(shape, None)
            self.unexplained[shape] = None
        else:
            self.unexplained.pop(shape, None)
            self._explained[shape] = None

    def set_diagnosed(self, shape: Shape, at: float | None) -> None:
        """None: its reason is wanted soon."""
        shape.diagnosed_at = at
        self._explained.pop(shape, None)
        self.note(shape)

    def explained_before(self, time: float) -> Iterator[Shape]:
        for shape in self._explained:
            if (shape.diagnosed_at or 0.0) >= time:
                return
            yield shape

    def asks(self, *, with_sites: bool = True) -> dict[str, float]:
        """Like `asks_of`, where the shapes that do not contend ask for nothing."""
        asks: dict[str, float] = {}
        for (name, for_site), parts in self._asks.items():
            if with_sites or not for_site:
                asks[name] = asks.get(name, 0.0) + parts / _PARTS
        return asks

    def rivals(self) -> set[str]:
        """The submitters who have a shape that contends."""
        return {name for (name, _), parts in self._asks.items() if parts}

    def number(self, shape: Shape) -> int:
        """What `joined` became when it joined."""
        return self._entries[shape].number

    def set_stuck(self, shape: Shape, change: int) -> None:
        """No free slot suits it, as they are after this change."""
        if shape in self.untried:
            del self.untried[shape]
            self._stuck[shape] = change

    def set_untried(self, shape: Shape) -> None:
        if self._stuck.pop(shape, None) is not None:
            self.untried[shape] = None

    def are_all_due(self, newest: int) -> bool:
        """Whether to go through `lines`, and not just `untried`. `newest` is the latest news of
        any slot that is still free."""
        stuck = self._stuck
        return len(self.untried) > len(stuck) or next(iter(stuck.values()), newest) < newest

    def _position(self, shape: Shape, entry: _Entry) -> int:
        line, entries = self.lines[shape.submitter], self._entries
        # Shapes mostly leave at the front, and join at the end.
        if not line or line[0] is shape:
            return 0
        if entries[line[-1]].place < entry.place:
            return len(line)
        return bisect.bisect_left(line, entry.place, key=lambda other: entries[other].place)

    def _leave(self, shape: Shape) -> None:
        whose = shape.submitter, shape.for_site
        del self._entries[shape]
        for index in (self.for_sites, self.untried, self._stuck, self.unexplained, self._explained):
            index.pop(shape, None)
        self._counts[whose] -= 1
        if not self._counts[whose]:
            del self._counts[whose], self._asks[whose]
            if not shape.for_site:
                del self.lines[shape.submitter]
