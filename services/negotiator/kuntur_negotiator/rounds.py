"""Where each user's tries stopped when their allowance ran out, so that they go on from there."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from kuntur_bus.clock import Now
from kuntur_classad.limits import OutOfTurn
from kuntur_negotiator.effort import Tab
from kuntur_negotiator.market import Market
from kuntur_negotiator.schedds import Shape

Found = TypeVar("Found")


class Rounds:
    """For one pass. A round tries each of a user's shapes once, and may take many passes."""

    def __init__(self, market: Market, horizon: int, now: Now) -> None:
        """Shapes that joined the waitlist after `horizon` are left for the next pass."""
        self.keeps_a_share = False
        """One who is about to go on was due a slot, so nobody gets more than their share."""
        self._market = market
        self._effort = market.effort
        self._now = now
        self._stopped: set[Tab] = set()
        self._put_off: set[Tab] = set()
        self._interrupted: list[Shape] = []
        self._changes = self._count_changes()
        self._horizon = horizon
        for tab in self._effort.tabs.values():
            tab.costly = set(filter(self._has_work, tab.costly))

    def is_due(self, shape: Shape) -> bool:
        """Not if it has had its try, or is costly and must rest."""
        tab = self._effort.of(shape)
        if tab in self._stopped or shape in tab.passed:
            return False
        if shape in tab.costly and not self._effort.may_go_on(shape, self._now):
            return False
        return self._market.waitlist.number(shape) <= self._horizon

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
            self._market.waitlist.note(shape)
        tab.passed.add(shape)
        return None

    def go_on_without(self, shape: Shape) -> None:
        """Another negotiator is at work on it, and takes long."""
        if (tab := self._effort.of(shape)).keeps_place:
            self._stop(tab)
        else:
            tab.passed.add(shape)

    def skip(self, line: deque[Shape]) -> None:
        """Drops from the front the shapes that are not due."""
        while line and not self.is_due(line[0]):
            line.popleft()

    def put_off(self, shapes: Iterable[Shape]) -> None:
        self._put_off.update(map(self._effort.of, filter(self.is_due, shapes)))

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
