"""Functions that a site adds."""

import logging
from collections.abc import Callable

from ..ad import ClassAd, Value
from ..scope import Operand, Scope, export
from ..text import to_stored
from ..values import ERROR
from .registry import MANY, find_function, function


def register_function(name: str, body: Callable[..., Value], *, volatile: bool = False) -> None:
    """Make `body` callable from expressions, with its arguments evaluated.

    `volatile` says that equal arguments may give different values. A call that raises is logged
    and gives ERROR. Raises ValueError if the name is taken.
    """
    if find_function(name) is not None:
        raise ValueError(f"there is already a ClassAd function named {name!r}")

    @function(name, 0, MANY, takes="scope and values", random=volatile)
    def call(scope: Scope, *operands: Operand) -> Operand:
        arguments = [export(operand, scope.run) for operand in operands]
        try:
            result = ClassAd({name: to_stored(body(*arguments))})[name]
        except Exception:
            logging.getLogger(__name__).exception("the ClassAd function %s() failed", name)
            return ERROR
        return scope.value_of(f"{name}()", result)
