"""ClassAd arithmetic, comparison and logic on a value for each slot."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kuntur_classad import ERROR, UNDEFINED

Array = NDArray[Any]

BOOLEAN, INTEGER, REAL = 1, 2, 4
IS_NUMBER, IS_UNDEFINED, IS_ERROR, IS_OTHER = range(4)

EXACT = 2.0**53
"""Integers below this are the same as floats."""

_BOOLEANS = np.dtype(bool)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
OPERATORS = frozenset({*_COMPARISONS, *_ARITHMETIC, "/", "&&", "||"})


class NotNumericError(Exception):
    """Floats would not give what the plain evaluator does."""


class Vector(NamedTuple):
    """Each array may also be a scalar, which stands for every slot."""

    values: Any
    """0 where the state is not IS_NUMBER."""
    types: int
    """Which of BOOLEAN, INTEGER and REAL may occur."""
    bound: float
    """No value is further from 0."""
    states: Any = None
    """None: all are numbers."""

    @property
    def truth(self) -> Any:
        return self.values if _is_boolean(self.values) else self.values != 0


def classify(value: object) -> tuple[int, float, int]:
    """The state, the number and the type of one value."""
    if isinstance(value, bool):
        return IS_NUMBER, float(value), BOOLEAN
    if isinstance(value, int) and abs(value) < EXACT:
        return IS_NUMBER, float(value), INTEGER
    if isinstance(value, float) and math.isfinite(value):
        return IS_NUMBER, value, REAL
    return (
        (IS_UNDEFINED if value is UNDEFINED else IS_ERROR if value is ERROR else IS_OTHER),
        0.0,
        0,
    )


def constant(value: object) -> Vector:
    state, number, kind = classify(value)
    if state == IS_OTHER:
        raise NotNumericError
    return Vector(number, kind, abs(number), state or None)


def combine(symbol: str, left: Vector, right: Vector) -> Vector:
    if symbol in ("&&", "||"):
        return _logic(left, right, decisive=symbol == "||")
    # An error outranks undefined, as their numbers do.
    states = right.states if left.states is None else left.states
    if left.states is not None and right.states is not None:
        states = np.maximum(left.states, right.states)
    if symbol in _COMPARISONS:
        return _masked(_COMPARISONS[symbol](left.values, right.values), BOOLEAN, 1.0, states)
    whole = INTEGER if left.types & ~REAL and right.types & ~REAL else 0
    types = whole | (left.types | right.types) & REAL
    a, b = _floats(left.values), _floats(right.values)
    if symbol == "/":
        if types == INTEGER | REAL or not np.all(b):
            raise NotNumericError
        bound = left.bound / float(np.min(np.abs(b)))
    else:
        bound = left.bound * right.bound if symbol == "*" else left.bound + right.bound
    if not bound < (EXACT if whole else 1e300):
        raise NotNumericError
    if symbol != "/":
        return _masked(_ARITHMETIC[symbol](a, b), types, bound, states)
    return _masked((a - np.fmod(a, b)) / b if whole else a / b, types, bound, states)


def negate(symbol: str, operand: Vector) -> Vector:
    if symbol == "!":
        return _masked(operand.values == 0, BOOLEAN, 1.0, operand.states)
    if symbol != "-" or operand.types & BOOLEAN:
        raise NotNumericError
    return operand._replace(values=-_floats(operand.values))


def merge(size: int, parts: list[tuple[Array, Vector]]) -> Vector:
    """One vector from several, each with the positions that it is for."""
    values, states = np.zeros(size), np.zeros(size, np.int8)
    types, bound = 0, 0.0
    for positions, part in parts:
        values[positions] = part.values
        states[positions] = IS_NUMBER if part.states is None else part.states
        types, bound = types | part.types, max(bound, part.bound)
    return Vector(values, types, bound, states if states.any() else None)


def _logic(left: Vector, right: Vector, *, decisive: bool) -> Vector:
    a, b = left.truth, right.truth
    if left.states is None and right.states is None:
        # numpy is many times slower with a scalar boolean than with two arrays.
        if not isinstance(a, np.ndarray):
            return Vector(decisive if a == decisive else b, BOOLEAN, 1.0)
        if not isinstance(b, np.ndarray):
            return Vector(decisive if b == decisive else a, BOOLEAN, 1.0)
        return Vector(a | b if decisive else a & b, BOOLEAN, 1.0)
    first, second = (IS_NUMBER if side.states is None else side.states for side in (left, right))
    left_decides = (first == IS_NUMBER) & (a == decisive)
    right_decides = (second == IS_NUMBER) & (b == decisive) & (first != IS_ERROR)
    states = np.where(left_decides | right_decides, IS_NUMBER, np.maximum(first, second))
    return _masked(a | b if decisive else a & b, BOOLEAN, 1.0, states if states.any() else None)


def _masked(values: Any, types: int, bound: float, states: Any) -> Vector:
    if states is not None:
        values = values * (states == IS_NUMBER)
    return Vector(values, types, bound, states)


def _is_boolean(values: Any) -> bool:
    return getattr(values, "dtype", None) is _BOOLEANS


def _floats(values: Any) -> Any:
    return values.astype(float) if _is_boolean(values) else values
