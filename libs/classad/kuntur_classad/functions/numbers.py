"""Rounding, powers and random numbers."""

import math
from collections.abc import Callable

from ..limits import MAX_INTEGER, MIN_INTEGER
from ..operators import quotient, wrap
from ..scope import Operand
from ..values import ERROR, Special
from .kinds import as_real
from .registry import function

_SMALLEST_QUANTUM = 1e-8


def _register_rounding(name: str, to_integer: Callable[[float], int]) -> None:
    @function(name, 1)
    def rounded(value: Operand) -> Operand:
        if type(value) is int:
            return value
        real = as_real(value)
        if isinstance(real, Special):
            return ERROR
        return to_integer(real) if MIN_INTEGER <= real <= MAX_INTEGER else MIN_INTEGER


_register_rounding("floor", math.floor)
_register_rounding("ceiling", math.ceil)
_register_rounding("ceil", math.ceil)
_register_rounding("round", round)


@function("pow", 2)
def power(base: Operand, exponent: Operand) -> Operand:
    x, y = as_real(base), as_real(exponent)
    if isinstance(x, Special) or isinstance(y, Special):
        return ERROR
    if type(base) is int and type(exponent) is int and exponent >= 0:
        exact = abs(base) < 2 or exponent < 64
        result: int = base**exponent if exact else MIN_INTEGER
        return result if MIN_INTEGER <= result <= MAX_INTEGER else MIN_INTEGER
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and y % 1:
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


@function("quantize", 2)
def quantize(value: Operand, quantum: Operand) -> Operand:
    """The next multiple of a number; of a list, its first item that is large enough."""
    real = as_real(value)
    if isinstance(real, Special):
        return ERROR
    step: float | Special = 0.0
    for item in quantum if isinstance(quantum, list) else [quantum]:
        step = as_real(item)
        if isinstance(step, Special):
            return ERROR
        if step >= real and isinstance(quantum, list):
            return item
    assert isinstance(step, float)
    if abs(step) <= _SMALLEST_QUANTUM:
        return value
    last = quantum[-1] if isinstance(quantum, list) else quantum
    if type(value) is int and type(last) is int:
        return wrap(quotient(wrap(value + last - 1), last) * last)
    multiples = real / step
    return (math.ceil(multiples) if math.isfinite(multiples) else multiples) * step


@function("random", 0, 1, random=True)
def random_below(limit: Operand = 1.0) -> Operand:
    import random

    if type(limit) is int and limit > 0:
        return random.randrange(limit)
    return random.random() * limit if isinstance(limit, float) and limit > 0 else ERROR
