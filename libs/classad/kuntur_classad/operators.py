"""What each operator gives for every pair of types."""

import math
import operator
from collections.abc import Callable
from typing import Any

from .limits import MAX_INTEGER, MIN_INTEGER
from .scope import Operand, Scope
from .values import ERROR, UNDEFINED, AbsTime, RelTime, Special, to_bytes

Binary = Callable[[Operand, Operand], Operand]

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def wrap(number: int) -> int:
    """Integers have 64 bits, and wrap round."""
    if MIN_INTEGER <= number <= MAX_INTEGER:
        return number
    return (number - MIN_INTEGER) % 2**64 + MIN_INTEGER


def truncate(real: float) -> int:
    """Towards zero. What does not fit becomes the least integer, as on x86-64."""
    return int(real) if MIN_INTEGER <= real <= MAX_INTEGER else MIN_INTEGER


def quotient(left: int, right: int) -> int:
    """Division that cuts towards zero."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def divide_reals(left: float, right: float) -> float:
    if right:
        return left / right
    return left * math.copysign(math.inf, right)


def truth(value: Operand) -> bool | Special:
    if isinstance(value, (int, float)):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def mismatch(*operands: Operand) -> Special:
    """The result for operands of the wrong types: error outranks undefined outranks the rest."""
    return UNDEFINED if UNDEFINED in operands and ERROR not in operands else ERROR


def _comparison(test: Callable[[Any, Any], bool]) -> Binary:
    def compare(left: Operand, right: Operand) -> Operand:
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            if type(left) is type(right):
                return test(left, right)
            return test(float(left), float(right))
        if isinstance(left, str) and isinstance(right, str):
            return test(to_bytes(left).lower(), to_bytes(right).lower())
        if isinstance(left, (AbsTime, RelTime)) and isinstance(right, type(left)):
            return test(left.seconds, right.seconds)
        return mismatch(left, right)

    return compare


def _identical(left: Operand, right: Operand) -> Operand:
    if type(left) is not type(right):
        return False
    return ERROR if isinstance(left, (list, Scope)) else left == right


def _not_identical(left: Operand, right: Operand) -> Operand:
    identical = _identical(left, right)
    return ERROR if identical is ERROR else not identical


def _arithmetic(
    symbol: str,
    on_integers: Callable[[int, int], int | Special],
    on_reals: Callable[[float, float], float] | None,
) -> Binary:
    def calculate(left: Operand, right: Operand) -> Operand:
        if isinstance(left, int) and isinstance(right, int):
            integer = on_integers(left, right)
            return integer if isinstance(integer, Special) else wrap(integer)
        if on_reals is None:
            return mismatch(left, right)
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            real = on_reals(float(left), float(right))
            return ERROR if real == math.inf else real  # HTCondor lets -INF and NaN through
        return _time_arithmetic(symbol, on_reals, left, right)

    return calculate


def _time_arithmetic(
    symbol: str, on_reals: Callable[[float, float], float], left: Operand, right: Operand
) -> Operand:
    match left, symbol, right:
        case RelTime(), "+" | "-", RelTime():
            return RelTime(on_reals(left.seconds, right.seconds))
        case AbsTime(), "-", AbsTime():
            return RelTime(float(left.seconds - right.seconds))
        case (AbsTime() as instant, "+" | "-", RelTime(span)) | (
            RelTime(span),
            "+",
            AbsTime() as instant,
        ):
            shift = truncate(span) if symbol == "+" else -truncate(span)
            return AbsTime(wrap(instant.seconds + shift), instant.offset)
        case (RelTime(span), "*" | "/", int(factor) | float(factor)) | (
            int(factor) | float(factor),
            "*",
            RelTime(span),
        ) if not isinstance(factor, bool):
            return RelTime(on_reals(span, factor))
    return mismatch(left, right)


def _divide(left: int, right: int) -> int | Special:
    return min(quotient(left, right), MAX_INTEGER) if right else ERROR


def _remainder(left: int, right: int) -> int | Special:
    return left - quotient(left, right) * right if right else ERROR


def _bitwise(on_integers: Callable[[int, int], int]) -> Binary:
    def calculate(left: Operand, right: Operand) -> Operand:
        if type(left) is int and type(right) is int:
            return wrap(on_integers(left, right))
        return mismatch(left, right)

    return calculate


def _shift_right(bits: int, count: int) -> int:
    return bits >> (count % 64 if bits >= 0 else max(0, min(count, 64)))


def _shift_right_unsigned(bits: int, count: int) -> int:
    return bits >> count % 64 if bits >= 0 else (bits % 2**64) >> ((count - 1) % 64 + 1)


BINARY: dict[str, Binary] = {
    **{symbol: _comparison(test) for symbol, test in ORDERINGS.items()},
    "=?=": _identical,
    "=!=": _not_identical,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", _divide, divide_reals),
    "%": _arithmetic("%", _remainder, None),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda bits, count: bits << count % 64),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}


def _not(value: Operand) -> Operand:
    value = truth(value)
    return value if isinstance(value, Special) else not value


def _minus(value: Operand) -> Operand:
    if type(value) is int:
        return wrap(-value)
    if isinstance(value, RelTime):
        return RelTime(-value.seconds)
    return -value if isinstance(value, float) else mismatch(value)


def _plus(value: Operand) -> Operand:
    return value if type(value) in (int, float, RelTime) else mismatch(value)


def _complement(value: Operand) -> Operand:
    return ~value if type(value) is int else mismatch(value)


UNARY: dict[str, Callable[[Operand], Operand]] = {
    "!": _not,
    "-": _minus,
    "+": _plus,
    "~": _complement,
}
