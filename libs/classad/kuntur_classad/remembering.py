"""Not working out again what an expression has just made of the same numbers.

A job's request for disk is such a formula, and one match asks for it several times.
"""

from operator import is_

from .expr import References
from .functions.registry import find_registered
from .scope import Compiled, Operand, Scope

_NUMBER_TYPES = frozenset({bool, int, float})


def remembering(compiled: Compiled, found: References) -> Compiled:
    """It gives the same values and is charged the same steps."""
    is_open = found.target or found.scopes or found.dynamic or found.volatile
    if is_open or not all(map(find_registered, found.functions)):
        return compiled
    names = tuple(found.my | found.unscoped)
    last: tuple[list[object], Operand, int] | None = None

    def remembered(scope: Scope) -> Operand:
        nonlocal last
        if scope.outer is not None:
            return compiled(scope)
        inputs: list[object] = list(map(scope.ad.lookup, names))
        run, known = scope.run, last
        # By identity, since 1, 1.0 and true are equal to Python.
        if known and known[2] <= run.steps and all(map(is_, inputs, known[0])):
            run.steps -= known[2]
            return known[1]
        before, value = run.steps, compiled(scope)
        if type(value) in _NUMBER_TYPES and _NUMBER_TYPES.issuperset(map(type, inputs)):
            last = inputs, value, before - run.steps
        return value

    return remembered
