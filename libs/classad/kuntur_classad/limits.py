"""The bounds that keep one expression from stalling a service."""

import sys
from contextvars import ContextVar
from typing import Self

MAX_NESTING = 200
MAX_REFERENCE_DEPTH = 500
MAX_STEPS = 1_000_000
CHARS_PER_STEP = 64
_STEPS_PER_EVALUATION = 10

MIN_INTEGER = -(2**63)
MAX_INTEGER = 2**63 - 1

# Trees are walked recursively, and one level of nesting can hold a dozen levels of operators.
# Python's default of 1,000 frames would give out before MAX_NESTING does.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))


class OverBudgetError(Exception):
    """An evaluation passed a limit. It ends at once, and its value is ERROR."""


def note_passed(limit: str) -> None:
    if meter := current_budget.get():
        meter.passed = limit


class OutOfTurn(BaseException):
    """The work of a `Turn` is broken off. Like a cancellation, it is no fault of that work."""


class Meter:
    """Counts the steps of all the evaluations inside a `with`."""

    passed = ""
    """The last limit that has made a value ERROR, in words."""

    def grant(self, cost: int) -> int:
        """The steps that an evaluation may take. `cost` is that of its outermost expression."""
        raise NotImplementedError

    def settle(self, granted: int, left: int) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._outer = current_budget.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current_budget.reset(self._outer)


class Budget(Meter):
    """Evaluations that go beyond its steps give ERROR."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    @property
    def spent(self) -> bool:
        return self.left < 0

    def grant(self, cost: int) -> int:
        granted = min(MAX_STEPS, self.left)
        self.left -= granted
        return granted

    def settle(self, granted: int, left: int) -> None:
        self.left += left


class Turn(Meter):
    """Work that goes beyond its steps raises OutOfTurn. It never changes a value.

    A `strict` turn breaks off an evaluation; any other ends only where its holder calls `spend`.
    The first `free` steps of each evaluation are not counted.
    """

    def __init__(self, steps: int, *, strict: bool = False, free: int = 0) -> None:
        self.steps = steps
        self.strict = strict
        self.spent = 0
        self._free = free

    def add(self, steps: int) -> None:
        """For work that has been done."""
        self.spent += steps

    def spend(self, steps: int = 0) -> None:
        """For work that is about to be done, if there is room for it."""
        if self.spent + steps > self.steps:
            self.spent = max(self.spent, self.steps + 1)
            raise OutOfTurn
        self.spent += steps

    def grant(self, cost: int) -> int:
        own = cost + _STEPS_PER_EVALUATION
        if not self.strict:
            self.spent += own
            return MAX_STEPS
        if own > self._free:
            self.spend(own - self._free)
        return min(MAX_STEPS, max(0, self.steps - self.spent) + self._free)

    def settle(self, granted: int, left: int) -> None:
        if granted - left > self._free:
            self.spent += min(granted - left, granted + 1) - self._free
        if left < 0 and granted < MAX_STEPS:
            raise OutOfTurn


current_budget: ContextVar[Meter | None] = ContextVar("current_budget", default=None)


def current_turn() -> Turn:
    """Outside of any, one without an end."""
    meter = current_budget.get()
    return meter if isinstance(meter, Turn) else Turn(sys.maxsize)
