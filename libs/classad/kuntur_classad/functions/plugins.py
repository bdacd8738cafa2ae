"""Functions that a site adds, by a call or as plugins."""

import logging
from collections.abc import Callable
from functools import cache

from ..ad import ClassAd, Value
from ..plugins import FAULTS, Group, Plugin, PluginError, by_name
from ..scope import Operand, Scope, export
from ..text import to_stored
from ..values import ERROR
from .registry import MANY, Function, find_registered, function, make_function

log = logging.getLogger(__name__)


def register_function(name: str, body: Callable[..., Value], *, volatile: bool = False) -> None:
    """Make `body` callable from expressions, with its arguments evaluated.

    `volatile` says that equal arguments may give different values. A call that raises is logged
    and gives ERROR. Raises ValueError if the name is taken.
    """
    if find_registered(name) is not None:
        raise ValueError(f"there is already a ClassAd function named {name!r}")

    def report(error: BaseException) -> None:
        log.error("the ClassAd function %s() failed", name, exc_info=error)

    function(name, 0, MANY, takes="scope and values", random=volatile)(_guarded(name, body, report))


def plugin_function(name: str) -> Function | None:
    plugin = by_name(Group.FUNCTIONS).get(name.lower())
    return _loaded(plugin) if plugin else None


def plugin_function_names() -> list[str]:
    return [plugin.name for plugin in by_name(Group.FUNCTIONS).values()]


@cache
def _loaded(plugin: Plugin) -> Function | None:
    try:
        body = plugin.load()
    except PluginError as error:
        log.warning("%s", error)
        return None
    call = _guarded(plugin.name, body, plugin.report)
    volatile = getattr(body, "volatile", False) is True
    return make_function(plugin.name, call, range(MANY + 1), "scope and values", random=volatile)


def _guarded(
    name: str, body: Callable[..., Value], report: Callable[[BaseException], object]
) -> Callable[..., Operand]:
    def call(scope: Scope, *operands: Operand) -> Operand:
        arguments = [export(operand, scope.run) for operand in operands]
        try:
            result = ClassAd({name: to_stored(body(*arguments))})[name]
        except FAULTS as error:
            report(error)
            return ERROR
        return scope.value_of(f"{name}()", result)

    return call
