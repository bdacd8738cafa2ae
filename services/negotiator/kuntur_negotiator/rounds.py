"""Where each user's tries stopped when their allowance ran out, so that they go on from there."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from kuntur_bus.clock import Now
from kuntur_classad.limits import OutOfTurn
from kuntur_negotiator.effort import Tab
from kuntur_negotiator.market import Market
from kuntur_negotiator.schedds import Shape

Found = TypeVar("Found")


class Rounds:
    """For one pass. A round tries each of a user's shapes once, and may take many passes."""

    def __init__(self, market: Market, now: Now) -> None:
        self.keeps_a_share = False
        """One who is about to go on was due a slot, so nobody gets more than their share."""
        self._market = market
        self._effort = market.effort
        self._now = now
        self._stopped: set[Tab] = set()
        self._put_off: set[Tab] = set()
        self._interrupted: list[Shape] = []
        self._changes = self._count_changes()

    def remaining(self, waiting: Sequence[Shape]) -> Sequence[Shape]:
        """Without those that have had their try, and costly ones that must rest."""
        effort, left_out = self._effort, set[Shape]()
        for tab in effort.tabs.values():
            tab.costly = set(filter(self._has_work, tab.costly))
            left_out |= tab.passed
            left_out.update(s for s in tab.costly if not effort.may_go_on(s, self._now))
        return [shape for shape in waiting if shape not in left_out] if left_out else waiting

    def attempt(self, shape: Shape, work: Callable[[Shape, Now], Found], now: Now) -> Found | None:
        effort, tab = self._effort, self._effort.of(shape)
        if tab in self._stopped or tab.spent >= effort.allowance:
            self._stop(tab)
            return None
        if shape in tab.costly and not effort.may_go_on(shape, now):
            return None
        if shape in tab.costly and effort.is_respite:
            self._stop(tab)
            return None
        try:
            if found := effort.attempt(shape, lambda: work(shape, now), now):
                return found
        except OutOfTurn:
            self._interrupted.append(shape)
            if tab.keeps_place:
                self._stop(tab)
                return None
            shape.contends = False
        tab.passed.add(shape)
        return None

    def skip(self, line: deque[Shape]) -> None:
        """Drops from the front the shapes of those who have been stopped."""
        while self._stopped and line and self._effort.of(line[0]) in self._stopped:
            line.popleft()

    def put_off(self, shapes: Iterable[Shape]) -> None:
        self._put_off.update(map(self._effort.of, shapes))

    def close(self, *, is_whole: bool) -> bool:
        """Returns whether another pass should follow at once."""
        effort = self._effort
        goes_on = any(effort.may_go_on(shape, self._now) for shape in self._interrupted)
        for tab in effort.tabs.values():
            if not tab.is_behind:
                tab.round_began = self._changes
            if tab in self._stopped or tab in self._put_off or (tab.is_behind and not is_whole):
                tab.is_behind = goes_on = True
                tab.lag += tab.spent
                continue
            # Those that were passed in an earlier step have yet to see what has changed since.
            goes_on |= tab.is_behind and (tab.round_began != self._changes or bool(tab.costly))
            tab.is_behind, tab.lag = False, 0
            tab.passed.clear()
        return goes_on

    def _has_work(self, shape: Shape) -> bool:
        return bool(shape.unserved and self._market.matchmaker_for(shape).table.keys)

    def _stop(self, tab: Tab) -> None:
        self._stopped.add(tab)
        self.keeps_a_share |= tab.keeps_place

    def _count_changes(self) -> int:
        return self._market.supply.free.last_change + self._market.sites.matchmaker.last_change
