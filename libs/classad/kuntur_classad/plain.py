"""Stored values to and from the wire form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .expr import Expr
from .limits import MAX_INTEGER, MIN_INTEGER

if TYPE_CHECKING:
    from .ad import Stored

Plain: TypeAlias = bool | int | float | str | tuple[str]

# Most strings and integers of a pool ("LINUX", 1300) are in every ad. It is emptied when full.
_SHARED_VALUES = 20_000
LONGEST_SHARED = 400
_shared: dict[str | int, str | int] = {}


def plain_value(stored: Stored) -> Plain:
    """Bytes that are not UTF-8 travel as escapes in an expression, since the wire is UTF-8."""
    if isinstance(stored, Expr):
        text = stored.text
        return (text if text.isascii() or is_utf8(text) else _escaped(stored),)
    if isinstance(stored, str) and not is_utf8(stored):
        return (_escaped(stored),)
    return stored


def is_utf8(text: str) -> bool:
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _escaped(stored: str | Expr) -> str:
    from .diagnostic import InputError
    from .printer import NEW_SYNTAX

    try:
        return (
            NEW_SYNTAX.string(stored) if isinstance(stored, str) else NEW_SYNTAX.text(stored.tree)
        )
    except InputError:
        return "error"


def load_values(
    names: Sequence[str], values: Iterable[Any], *, gaps: bool = False
) -> list[Stored | None]:
    """Check values that came off the wire. None is allowed only with `gaps`."""
    if len(_shared) > _SHARED_VALUES:
        _shared.clear()
    share, loaded = _shared.setdefault, list(values)
    for at, value in enumerate(loaded):
        kind = type(value)
        if kind is bool or kind is float or (kind is int and 0 <= value <= 256):
            continue
        if kind is str:
            if len(value) <= LONGEST_SHARED:
                loaded[at] = share(value, value)
        elif kind is int and MIN_INTEGER <= value <= MAX_INTEGER:
            loaded[at] = share(value, value)
        elif (kind is list or kind is tuple) and len(value) == 1 and type(value[0]) is str:
            loaded[at] = Expr(value[0])
        elif not (value is None and gaps):
            raise ValueError(
                f"{names[at][:80]!r} must be a boolean, a 64-bit integer, a real, "
                f"a string or [expression], not this {kind.__name__}"
            )
    return loaded
