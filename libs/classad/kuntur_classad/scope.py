"""Where names are looked up during one evaluation, and what that evaluation may spend."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from .limits import (
    CHARS_PER_STEP,
    MAX_REFERENCE_DEPTH,
    MAX_STEPS,
    OverBudgetError,
    current_budget,
    note_passed,
)
from .values import ERROR, UNDEFINED, AbsTime, RelTime, Special

if TYPE_CHECKING:
    from .ad import ClassAd, Stored, Value

# A value inside an evaluation. An ad is a Scope here, since it must know what encloses it.
Operand: TypeAlias = (
    "Special | bool | int | float | str | AbsTime | RelTime | list[Operand] | Scope"
)
Compiled: TypeAlias = Callable[["Scope"], Operand]

SCOPE_WORDS = frozenset({"my", "self", "parent", "root", "toplevel", "target", "other"})
_STEPS_PER_REFERENCE = 8
_TOO_LONG = f"an evaluation may take {MAX_STEPS:,} steps"
_TOO_DEEP = f"at most {MAX_REFERENCE_DEPTH} attributes may refer to one another in a row"


class Run:
    """One evaluation: its budget, its clock and the attributes it is in the middle of."""

    __slots__ = ("_now", "active", "steps")

    def __init__(self, now: float | None) -> None:
        self.steps = MAX_STEPS
        self.active: set[object] = set()
        self._now = now

    def now(self) -> int:
        if self._now is None:
            self._now = time.time()
        return int(self._now)

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OverBudgetError

    def spend_chars(self, count: int) -> None:
        self.spend(count // CHARS_PER_STEP)


class Scope:
    """An ad, the ads that it is nested in, and the ad on the other side of the match."""

    __slots__ = ("ad", "falls_back", "flipped", "other", "outer", "run")

    def __init__(
        self,
        ad: ClassAd,
        other: ClassAd | None,
        run: Run,
        flipped: bool = False,
        outer: Scope | None = None,
        falls_back: bool = True,
    ) -> None:
        self.ad = ad
        self.other = other
        self.run = run
        self.flipped = flipped
        self.outer = outer
        self.falls_back = falls_back  # whether a bare name may be found in the other ad

    def nest(self, ad: ClassAd) -> Scope:
        return Scope(ad, self.other, self.run, self.flipped, self, falls_back=False)

    def outermost(self) -> Scope:
        scope = self
        while scope.outer is not None:
            scope = scope.outer
        return scope

    def opposite(self) -> Scope | None:
        if self.other is None:
            return None
        return Scope(self.other, self.outermost().ad, self.run, not self.flipped)

    def find(self, key: str, *, bare: bool = False) -> tuple[Scope, Stored] | None:
        """The nearest attribute of this name, and the scope that holds it."""
        scope: Scope | None = self
        while scope is not None:
            stored = scope.ad.lookup(key)
            if stored is not None:
                return scope, stored
            scope = scope.outer
        if bare and self.falls_back and (opposite := self.opposite()):
            return opposite.find(key)
        return None

    def resolve(self, key: str, *, bare: bool = False) -> Operand:
        """The value of `scope.key`, or of a bare `key`."""
        if (key in SCOPE_WORDS or key == "currenttime") and self.ad.lookup(key) is None:
            return self._built_in(key)
        found = self.find(key, bare=bare)
        return UNDEFINED if found is None else found[0].value_of(key, found[1])

    def value_of(self, key: str, stored: Stored) -> Operand:
        """Evaluate an attribute of this ad. One that is reached from itself is undefined."""
        if isinstance(stored, (int, str, float)):
            return stored
        run = self.run
        mark = (key, id(self.ad), self.flipped)
        active = run.active
        if mark in active:
            return UNDEFINED
        compiled = stored.compiled or stored.compile()
        run.steps -= stored.cost + _STEPS_PER_REFERENCE
        if run.steps < 0 or len(active) >= MAX_REFERENCE_DEPTH:
            raise OverBudgetError
        active.add(mark)
        value = compiled(self)
        active.remove(mark)
        return value

    def _built_in(self, key: str) -> Operand:
        match key:
            case "currenttime":
                return self.run.now()
            case "my" | "self":
                return self
            case "parent":
                return self.outer or UNDEFINED
            case "root" | "toplevel":
                return self.outermost()
        return self.opposite() or UNDEFINED


def evaluate(
    compiled: Compiled, my: ClassAd, target: ClassAd | None, now: float | None, cost: int = 0
) -> Value:
    run = Run(now)
    if budget := current_budget.get():
        run.steps = granted = budget.grant(cost)
    try:
        value = compiled(Scope(my, target, run))
        if isinstance(value, (list, Scope)):
            return export(value, run)
    except (OverBudgetError, RecursionError):
        note_passed(_TOO_LONG if run.steps < 0 else _TOO_DEEP)
        return ERROR
    finally:
        if budget:
            budget.settle(granted, run.steps)
    return value


def export(operand: Operand, run: Run) -> Value:
    """An operand as callers get it, sharing nothing that a later evaluation relies on."""
    if isinstance(operand, list):
        return [export(item, run) for item in operand]
    if isinstance(operand, str):
        run.spend_chars(len(operand))
    if isinstance(operand, Scope):
        from .ad import NestedAd

        run.spend(len(operand.ad))
        return NestedAd(operand)
    return operand
