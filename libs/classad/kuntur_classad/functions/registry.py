"""Functions by name. A family of built-ins is imported when a name is first missed.

Plugins are looked for only when no family has it.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, TypeVar

Takes = Literal["values", "scope and values", "trees"]
Body = TypeVar("Body", bound=Callable[..., Any])

MANY = sys.maxsize - 1
ALWAYS = range(MANY)
NEVER = range(0)

# The most used come first.
_FAMILIES = (
    "control",
    "kinds",
    "numbers",
    "strings",
    "lists",
    "clock",
    "string_lists",
    "patterns",
    "command_lines",
    "users",
)


@dataclass(frozen=True, slots=True)
class Function:
    """A body that takes trees runs at compile time, and returns the compiled call."""

    name: str
    body: Callable[..., Any]
    arity: range
    takes: Takes
    volatile: range
    """The numbers of arguments with which equal calls may give different values."""
    random: bool
    """They may do so even at one moment."""


_functions: dict[str, Function] = {}
_unloaded = list(_FAMILIES)


def function(
    name: str,
    fewest: int,
    most: int | None = None,
    *,
    takes: Takes = "values",
    volatile: range = NEVER,
    random: bool = False,
) -> Callable[[Body], Body]:
    """Register a function. A call with too few or too many arguments is ERROR."""

    def register(body: Body) -> Body:
        arity = range(fewest, (fewest if most is None else most) + 1)
        _functions[name.lower()] = make_function(name, body, arity, takes, volatile, random=random)
        return body

    return register


def make_function(
    name: str,
    body: Callable[..., Any],
    arity: range,
    takes: Takes,
    volatile: range = NEVER,
    *,
    random: bool,
) -> Function:
    return Function(name, body, arity, takes, ALWAYS if random else volatile, random)


def find_function(name: str) -> Function | None:
    if found := find_registered(name):
        return found
    from .plugins import plugin_function

    return plugin_function(name)


def find_registered(name: str) -> Function | None:
    key = name.lower()
    for family in tuple(_unloaded):
        if key in _functions:
            break
        import_module(f".{family}", __package__)
        _unloaded[:] = [other for other in _unloaded if other != family]
    return _functions.get(key)


def function_names() -> list[str]:
    from .plugins import plugin_function_names

    find_registered("")
    names = {*(known.name for known in _functions.values()), *plugin_function_names()}
    return sorted(names, key=str.lower)
