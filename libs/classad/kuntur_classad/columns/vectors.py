"""ClassAd arithmetic, comparison and logic on a value for each slot."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..values import ERROR, UNDEFINED, fold_case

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
}
OPERATORS = frozenset({*_COMPARISONS, *_ARITHMETIC, "*", "/", "&&", "||"})


class NotNumericError(Exception):
    """Floats would not give what the plain evaluator does."""


@dataclass(slots=True)
class Vector:
    """Each array may also be a scalar, which stands for every slot. None is ever written to."""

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
        values = self.values
        return values if type(values) is np.ndarray and values.dtype is _BOOLEANS else values != 0


TRUTHS = Vector(False, BOOLEAN, 1.0), Vector(True, BOOLEAN, 1.0)
_UNDEFINED = Vector(0.0, 0, 0.0, IS_UNDEFINED)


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
    if type(value) is bool:
        return TRUTHS[value]
    if type(value) is int and -EXACT < value < EXACT:
        return Vector(float(value), INTEGER, float(abs(value)))
    state, number, kind = classify(value)
    if state == IS_OTHER:
        raise NotNumericError
    return Vector(number, kind, abs(number), state or None)


def equal_to(text: str, stored: object) -> Vector:
    if stored is None:
        return _UNDEFINED
    if not isinstance(stored, str):
        raise NotNumericError
    return TRUTHS[len(stored) <= 4 * len(text) and fold_case(stored) == fold_case(text)]


def is_undefined(operand: Vector) -> Vector:
    return Vector(operand.states == IS_UNDEFINED, BOOLEAN, 1.0)


def combine(symbol: str, left: Vector, right: Vector) -> Vector:
    # An error outranks undefined, as their numbers do.
    states = right.states if left.states is None else left.states
    if left.states is not None and right.states is not None:
        states = np.maximum(left.states, right.states)
    if compare := _COMPARISONS.get(symbol):
        return _masked(compare(left.values, right.values), BOOLEAN, 1.0, states)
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
    if symbol == "*":
        return Vector(a * b, types, bound, states)  # A factor is 0 where it is no number.
    if symbol != "/":
        return _masked(_ARITHMETIC[symbol](a, b), types, bound, states)
    return _masked((a - np.fmod(a, b)) / b if whole else a / b, types, bound, states)


def negate(symbol: str, operand: Vector) -> Vector:
    if symbol == "!":
        return _masked(np.logical_not(operand.values), BOOLEAN, 1.0, operand.states)
    if symbol != "-" or operand.types & BOOLEAN:
        raise NotNumericError
    return Vector(-_floats(operand.values), operand.types, operand.bound, operand.states)


def patched(whole: Vector, parts: list[tuple[Array, Vector]]) -> Vector:
    """With other values in some places: each part comes with the positions that it is for."""
    values, states = whole.values.copy(), whole.states.copy()
    types, bound = whole.types, whole.bound
    for positions, part in parts:
        values[positions] = part.values
        states[positions] = IS_NUMBER if part.states is None else part.states
        types, bound = types | part.types, max(bound, part.bound)
    return Vector(values, types, bound, states if np.count_nonzero(states) else None)


def all_true(parts: Iterable[Vector]) -> Vector:
    """Where `&&` would give true. Elsewhere this is false."""
    passed = None
    for part in parts:
        if type(truth := part.truth) is np.ndarray:
            passed = truth if passed is None else passed & truth
        elif not truth:
            return TRUTHS[False]
    return TRUTHS[True] if passed is None else Vector(passed, BOOLEAN, 1.0)


def logic(left: Vector, right: Vector, decisive: bool) -> Vector:
    """`||` if true is decisive. Where no slot differs and all is defined, it gives of `TRUTHS`."""
    a, b = left.truth, right.truth
    if left.states is None and right.states is None:
        # numpy is many times slower with a scalar boolean than with two arrays.
        if type(a) is not np.ndarray:
            a, b = b, a
        if type(b) is np.ndarray:
            return Vector(a | b if decisive else a & b, BOOLEAN, 1.0)
        if b == decisive:
            return TRUTHS[decisive]
        return Vector(a, BOOLEAN, 1.0) if type(a) is np.ndarray else TRUTHS[bool(a)]
    first, second = (IS_NUMBER if side.states is None else side.states for side in (left, right))
    left_decides = (first == IS_NUMBER) & (a == decisive)
    right_decides = (second == IS_NUMBER) & (b == decisive) & (first != IS_ERROR)
    states = np.maximum(first, second) * np.logical_not(left_decides | right_decides)
    values = a | b if decisive else a & b
    return _masked(values, BOOLEAN, 1.0, states if states.any() else None)


def _masked(values: Any, types: int, bound: float, states: Any) -> Vector:
    if states is not None:
        values = values * np.logical_not(states)
    return Vector(values, types, bound, states)


def _floats(values: Any) -> Any:
    return values.astype(float, copy=False) if type(values) is np.ndarray else float(values)
