"""Functions on lists."""

from collections.abc import Callable
from functools import reduce

from ..operators import BINARY, ORDERINGS, mismatch
from ..scope import Operand, Scope
from ..values import ERROR, UNDEFINED, to_bytes
from .registry import function

_COMPARISONS = {symbol: symbol for symbol in ORDERINGS} | {"is": "=?=", "isnt": "=!="}


@function("size", 1, takes="scope and values")
def size(scope: Scope, value: Operand) -> Operand:
    if isinstance(value, str):
        return len(to_bytes(value))
    if isinstance(value, Scope):
        count = len(value.ad)
        scope.run.spend(count)
        return count
    return len(value) if isinstance(value, list) else mismatch(value)


def _spend_comparing(scope: Scope, value: Operand, items: list[Operand]) -> None:
    if isinstance(value, str):
        scope.run.spend_chars(len(value) * len(items))


@function("identicalMember", 2, takes="scope and values")
def identical_member(
    scope: Scope, value: Operand, items: Operand, operator: str = "=?="
) -> Operand:
    if items is UNDEFINED:
        return UNDEFINED
    if not isinstance(items, list) or isinstance(value, (list, Scope)):
        return ERROR
    _spend_comparing(scope, value, items)
    compare = BINARY[operator]
    return any(compare(item, value) is True for item in items)


@function("member", 2, takes="scope and values")
def member(scope: Scope, value: Operand, items: Operand) -> Operand:
    if value is UNDEFINED or items is UNDEFINED:
        return UNDEFINED
    return ERROR if value is ERROR else identical_member(scope, value, items, "==")


def _register_summary(name: str, summary: Callable[[list[Operand]], Operand]) -> None:
    @function(name, 1)
    def summarise(items: Operand) -> Operand:
        if not isinstance(items, list):
            return mismatch(items)
        numbers: list[Operand] = [item for item in items if item is not UNDEFINED]
        return summary(numbers) if all(isinstance(n, (int, float)) for n in numbers) else ERROR


def _sum(numbers: list[Operand]) -> Operand:
    return reduce(BINARY["+"], numbers) if numbers else 0


def _average(numbers: list[Operand]) -> Operand:
    return BINARY["/"](_sum(numbers), float(len(numbers))) if numbers else 0


def _extreme(pick: Callable[[list[float]], float], numbers: list[Operand]) -> Operand:
    """The result is real if any number is."""
    if len(numbers) < 2:
        return numbers[0] if numbers else UNDEFINED
    kind = float if float in map(type, numbers) else int
    return pick([kind(number) for number in numbers if isinstance(number, (int, float))])


_register_summary("sum", _sum)
_register_summary("avg", _average)
_register_summary("min", lambda numbers: _extreme(min, numbers))
_register_summary("max", lambda numbers: _extreme(max, numbers))


def _register_quantifier(name: str, decisive: bool) -> None:
    @function(name, 3, takes="scope and values")
    def compare_each(scope: Scope, operator: Operand, items: Operand, value: Operand) -> Operand:
        if not isinstance(operator, str) or operator not in _COMPARISONS:
            return mismatch(operator)
        if not isinstance(items, list):
            return mismatch(items)
        _spend_comparing(scope, value, items)
        for item in items:
            result = BINARY[_COMPARISONS[operator]](item, value)
            if result is not (not decisive):
                return False if result is UNDEFINED else result
        return not decisive


_register_quantifier("anyCompare", decisive=True)
_register_quantifier("allCompare", decisive=False)
