"""The bounds that keep one expression from stalling a service."""

import sys
from contextvars import ContextVar
from typing import Self

MAX_NESTING = 200
MAX_REFERENCE_DEPTH = 500
MAX_STEPS = 1_000_000
CHARS_PER_STEP = 64

MIN_INTEGER = -(2**63)
MAX_INTEGER = 2**63 - 1

# Trees are walked recursively, and one level of nesting can hold a dozen levels of operators.
# Python's default of 1,000 frames would give out before MAX_NESTING does.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))


class OverBudgetError(Exception):
    """An evaluation passed a limit. It ends at once, and its value is ERROR."""


class Budget:
    """Steps for all the evaluations inside a `with`. Those that go beyond them give ERROR."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    @property
    def spent(self) -> bool:
        return self.left < 0

    def __enter__(self) -> Self:
        self._outer = current_budget.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current_budget.reset(self._outer)


current_budget: ContextVar[Budget | None] = ContextVar("current_budget", default=None)
