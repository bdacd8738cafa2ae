"""Calls of functions that do not exist: they parse, and then only ever give error."""

from collections.abc import Iterator

from kuntur_classad import Diagnostic, Expr, Place
from kuntur_classad.functions.registry import find_function, function_names
from kuntur_config.spelling import did_you_mean


def unknown_functions(expression: Expr, place: Place | None) -> Iterator[Diagnostic]:
    for name in sorted(expression.references().functions):
        if find_function(name) is None:
            message = f"there is no function {name}(), so calling it gives error"
            yield Diagnostic(message, place, did_you_mean(name, function_names()), "warning")
