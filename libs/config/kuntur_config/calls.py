"""Calls of functions and user maps that do not exist: they parse, and then never work."""

from collections.abc import Collection, Iterator

from kuntur_classad import Diagnostic, Expr, Place
from kuntur_classad.functions.registry import find_function, function_names
from kuntur_classad.syntax import Call, Literal, children
from kuntur_config.spelling import did_you_mean


def unknown_functions(expression: Expr, place: Place | None) -> Iterator[Diagnostic]:
    for name in sorted(expression.references().functions):
        if find_function(name) is None:
            message = f"there is no function {name}(), so calling it gives error"
            yield Diagnostic(message, place, did_you_mean(name, function_names()), "warning")


def unknown_maps(
    expression: Expr, maps: Collection[str], place: Place | None
) -> Iterator[Diagnostic]:
    """Only names that are written out. What follows a dot in one picks lines of the map."""
    known = {name.lower() for name in maps}
    pending = [expression.tree] if "usermap" in expression.references().functions else []
    while pending:
        match node := pending.pop():
            case Call(function, (Literal(str(name)), *_)) if function.lower() == "usermap":
                if known.isdisjoint((name.lower(), name.lower().partition(".")[0])):
                    hint = did_you_mean(name, maps) or f"set CLASSAD_USER_MAPFILE_{name}"
                    message = f"there is no map '{name}', so userMap() finds nothing in it"
                    yield Diagnostic(message, place, hint, "warning")
        pending += children(node)
