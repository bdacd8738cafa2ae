"""Checks of what a program passes, so that a slip is an InputError that names the argument."""

import numbers
import reprlib
from collections.abc import Iterable

from kuntur_classad import Diagnostic, InputError

_MOST = 2**62


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong(name, value, "a string")
    return value


def texts(name: str, values: object) -> tuple[str, ...]:
    """A lone string is one, not its letters."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (text(name, values),)
    return tuple(text(f"one of {name}", value) for value in values)


def whole(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise wrong(name, value, f"a whole number, {least} or more")
    return min(int(value), _MOST)


def seconds(name: str, value: object) -> float:
    """Less than none is none, as when a deadline has passed."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise wrong(name, value, "a number of seconds")
    return max(0.0, float(value))


def wrong(name: str, value: object, wanted: str) -> InputError:
    return InputError(Diagnostic(f"{name} must be {wanted}, not {reprlib.repr(value)}"))
