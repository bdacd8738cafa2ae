"""Stored values to and from the wire form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from .expr import Expr
from .limits import MAX_INTEGER, MIN_INTEGER

if TYPE_CHECKING:
    from .ad import Stored

Plain: TypeAlias = bool | int | float | str | tuple[str]

# Most strings of a pool ("LINUX", "Idle") are in every ad. The table is emptied when full.
_SHARED_STRINGS = 20_000
_LONGEST_SHARED = 400
_strings: dict[str, str] = {}


def plain_value(stored: Stored) -> Plain:
    """Bytes that are not UTF-8 travel as escapes in an expression, since the wire is UTF-8."""
    if isinstance(stored, Expr):
        return (stored.text if is_utf8(stored.text) else _escaped(stored),)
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
    names: Sequence[str], values: Iterable[object], *, gaps: bool = False
) -> list[Stored | None]:
    """Check values that came off the wire. None is allowed only with `gaps`."""
    if len(_strings) > _SHARED_STRINGS:
        _strings.clear()
    share = _strings.setdefault
    loaded: list[Stored | None] = []
    for value in values:
        if type(value) is int and MIN_INTEGER <= value <= MAX_INTEGER:
            loaded.append(value)
        elif type(value) is str:
            loaded.append(share(value, value) if len(value) <= _LONGEST_SHARED else value)
        elif type(value) is bool or type(value) is float or (value is None and gaps):
            loaded.append(value)
        elif isinstance(value, (list, tuple)) and len(value) == 1 and type(value[0]) is str:
            loaded.append(Expr(value[0]))
        else:
            raise ValueError(
                f"{names[len(loaded)][:80]!r} must be a boolean, a 64-bit integer, a real, "
                f"a string or [expression], not this {type(value).__name__}"
            )
    return loaded
