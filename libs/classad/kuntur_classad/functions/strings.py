"""Functions on strings and version numbers. Offsets count bytes, and case is ASCII's."""

import re
from collections.abc import Callable
from itertools import zip_longest

from ..operators import ORDERINGS
from ..scope import Operand, Scope
from ..values import ERROR, UNDEFINED, Special, fold_case, from_bytes, to_bytes
from .kinds import as_string
from .registry import MANY, function


def _joined(scope: Scope, separator: str, parts: list[str]) -> str:
    scope.run.spend_chars(len(separator) * len(parts))
    text = separator.join(parts)
    return text if text.isascii() else from_bytes(to_bytes(text))  # halves of a character meet


@function("strcat", 0, MANY, takes="scope and values")
def strcat(scope: Scope, *values: Operand) -> Operand:
    parts = []
    for value in values:
        part = as_string(scope, value)
        if isinstance(part, Special):
            return part
        parts.append(part)
    return _joined(scope, "", parts)


@function("join", 0, MANY, takes="scope and values")
def join(scope: Scope, *values: Operand) -> Operand:
    """join(separator, item...), join(separator, list) or join(list); undefined items drop out."""
    if 1 <= len(values) <= 2 and isinstance(values[-1], list):
        values = (values[0] if len(values) == 2 else "", *values[-1])
    separator, *items = texts = [as_string(scope, value) for value in values or ("",)]
    if ERROR in texts:
        return ERROR
    parts = [item for item in items if isinstance(item, str)]
    if UNDEFINED in texts and not parts:
        return UNDEFINED
    # No separator is put before the first item that has any text.
    first = next((position for position, part in enumerate(parts) if part), len(parts))
    return _joined(scope, separator if isinstance(separator, str) else "", parts[first:])


@function("toLower", 1, takes="scope and values")
def to_lower(scope: Scope, value: Operand) -> Operand:
    text = as_string(scope, value)
    return fold_case(text) if isinstance(text, str) else text


@function("toUpper", 1, takes="scope and values")
def to_upper(scope: Scope, value: Operand) -> Operand:
    text = as_string(scope, value)
    return from_bytes(to_bytes(text).upper()) if isinstance(text, str) else text


@function("substr", 2, 3)
def substr(text: Operand, offset: Operand, length: Operand = MANY) -> Operand:
    """A negative offset counts from the end; a negative length leaves that many bytes off."""
    if UNDEFINED in (text, offset, length):
        return UNDEFINED
    if not isinstance(text, str) or type(offset) is not int or type(length) is not int:
        return ERROR
    return from_bytes(to_bytes(text)[offset:][:length])


def _register_order(name: str, order: Callable[[bytes, bytes], Operand]) -> None:
    @function(name, 2, takes="scope and values")
    def compare(scope: Scope, left: Operand, right: Operand) -> Operand:
        if UNDEFINED in (left, right):
            return UNDEFINED
        a, b = as_string(scope, left), as_string(scope, right)
        if isinstance(a, Special) or isinstance(b, Special):
            return ERROR
        return order(to_bytes(a), to_bytes(b))


def _sign(a: bytes, b: bytes) -> int:
    return (a > b) - (a < b)


def version_order(a: bytes, b: bytes) -> int:
    """Below, at or above zero. Digits compare as numbers, and as fractions after a leading 0."""
    if a == b:
        return 0
    same = next((i for i, (x, y) in enumerate(zip_longest(a, b)) if x != y), 0)
    by_byte = _signed_byte(a, same) - _signed_byte(b, same)
    start = len(a[:same].rstrip(b"0123456789"))
    x, y = (re.split(rb"\D", text[start:], maxsplit=1)[0] for text in (a, b))
    if not x or not y:
        return by_byte
    x_zeros, y_zeros = (len(digits) - max(1, len(digits.lstrip(b"0"))) for digits in (x, y))
    if x_zeros or y_zeros:
        return y_zeros - x_zeros or by_byte
    return len(x) - len(y) or by_byte


def _signed_byte(text: bytes, position: int) -> int:
    return int.from_bytes(text[position : position + 1], signed=True)


def _register_version_test(name: str, operator: str) -> None:
    _register_order(name, lambda a, b: ORDERINGS[operator](version_order(a, b), 0))


_register_order("strcmp", _sign)
_register_order("stricmp", lambda a, b: _sign(a.lower(), b.lower()))
_register_order("versioncmp", version_order)
_register_version_test("versionLT", "<")
_register_version_test("versionLE", "<=")
_register_version_test("versionEQ", "==")
_register_version_test("versionGE", ">=")
_register_version_test("versionGT", ">")


@function("version_in_range", 3, takes="scope and values")
def version_in_range(scope: Scope, *values: Operand) -> Operand:
    if UNDEFINED in values[1:]:
        return UNDEFINED
    texts = [to_bytes(text) for value in values if isinstance(text := as_string(scope, value), str)]
    if len(texts) < len(values):
        return ERROR
    version, lowest, highest = texts
    return version_order(lowest, version) <= 0 and version_order(version, highest) <= 0
