"""Functions that test a value's type, or convert it to another."""

import re

from ..compiler import WrittenList
from ..operators import mismatch, truncate
from ..printer import CONVERSION
from ..scope import Operand, Scope
from ..syntax import Call, List, Literal, Node
from ..text import to_tree
from ..times import format_abs_time, format_rel_time
from ..values import ERROR, UNDEFINED, AbsTime, RelTime, Special, fold_case
from .registry import function

# What C's strtod reads from the start of a string.
_LEADING_NUMBER = (
    r"(?ai)\s*+([-+]?(?:(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[-+]?\d+)?)"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan))"
)
_CHARS_PRINTED_PER_STEP = 8


def _register_test(name: str, *types: type) -> None:
    function(name, 1)(lambda value: type(value) in types)


function("isUndefined", 1)(lambda value: value is UNDEFINED)
function("isError", 1)(lambda value: value is ERROR)
_register_test("isBoolean", bool)
_register_test("isInteger", int)
_register_test("isReal", float)
_register_test("isString", str)
_register_test("isList", list, WrittenList)
_register_test("isClassAd", Scope)
_register_test("isAbsTime", AbsTime)
_register_test("isRelTime", RelTime)


@function("real", 1)
def as_real(value: Operand) -> float | Special:
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, (AbsTime, RelTime)):
        return float(truncate(value.seconds))
    if isinstance(value, str) and (found := re.match(_LEADING_NUMBER, value)):
        try:
            return float.fromhex(found[1]) if found[2] else float(found[1])
        except OverflowError:
            return float("-inf" if found[1][0] == "-" else "inf")
    return mismatch(value)


@function("int", 1)
def as_integer(value: Operand) -> int | Special:
    if isinstance(value, int):
        return int(value)
    real = as_real(value)
    return real if isinstance(real, Special) else truncate(real)


@function("bool", 1)
def as_boolean(value: Operand) -> Operand:
    if isinstance(value, (int, float)):
        return value != 0
    if isinstance(value, RelTime):
        return truncate(value.seconds) != 0
    if isinstance(value, str):
        return {"true": True, "false": False}.get(fold_case(value), UNDEFINED)
    return mismatch(value)


@function("string", 1, takes="scope and values")
def as_string(scope: Scope, value: Operand) -> str | Special:
    if isinstance(value, (str, Special)):
        return value
    if isinstance(value, AbsTime):
        return format_abs_time(value)
    if isinstance(value, RelTime):
        return format_rel_time(value)
    if isinstance(value, (int, float)):
        return CONVERSION.literal(value)
    text = CONVERSION.text(_as_written(scope, value))
    scope.run.spend(len(text) // _CHARS_PRINTED_PER_STEP)
    return text


def _as_written(scope: Scope, value: Operand) -> Node:
    if isinstance(value, WrittenList):
        return value.node
    if isinstance(value, list):
        return List(tuple([_as_written(scope, item) for item in value]))
    if isinstance(value, str):
        scope.run.spend_chars(len(value))
    if isinstance(value, RelTime):
        return Call("relTime", (Literal(format_rel_time(value)),))
    return to_tree(value.ad if isinstance(value, Scope) else value)
