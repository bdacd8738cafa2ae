"""Why an ad's Requirements refuse another ad, in words."""

from .ad import ClassAd, Value
from .diagnostic import InputError
from .expr import Expr
from .syntax import Node, attribute_of, children
from .text import unparse
from .values import is_true

_LONGEST_CLAUSE = 300
_LONGEST_VALUE = 80
_MOST_VALUES = 8


def explain_mismatch(my: ClassAd, target: ClassAd, *, now: float | None = None) -> str | None:
    """The first clause of my's Requirements that is not true, or None if they hold.

    For example: `START: TARGET.Owner == "ann" is false (TARGET.Owner is "bob")`.
    """
    if is_true(my.evaluate("Requirements", target, now=now)):
        return None
    name, seen = "Requirements", {"requirements"}
    while isinstance(expr := my.get(name), Expr):
        try:
            expr.check()
        except InputError as error:
            return f"{name} does not parse: {error.diagnostic.message}"
        values = ((clause, clause.evaluate(my, target, now=now)) for clause in expr.clauses())
        failed = next((pair for pair in values if not is_true(pair[1])), None)
        if failed is None:
            break
        clause, value = failed
        scope, key = attribute_of(clause.tree) or ("target", "")
        if scope == "target" or key in seen or not isinstance(my.get(key), Expr):
            prefix = "" if len(seen) == 1 else f"{name}: "
            return prefix + _describe(clause, value, my, target, now)
        name = key if "'" in clause.text else clause.text.rpartition(".")[2]
        seen.add(key)
    return _is(name, my.evaluate(name, target, now=now))


def _describe(clause: Expr, value: Value, my: ClassAd, target: ClassAd, now: float | None) -> str:
    verdict = _is(clause.text, value)
    if attribute_of(clause.tree):
        return verdict
    inputs = list(dict.fromkeys(_attributes(clause.tree)))[:_MOST_VALUES]
    saw = ", ".join(_is(expr.text, expr.evaluate(my, target, now=now)) for expr in inputs)
    return f"{verdict} ({saw})" if saw else verdict


def _attributes(node: Node) -> list[Expr]:
    if attribute_of(node):
        return [Expr.from_tree(node)]
    return [expr for child in children(node) for expr in _attributes(child)]


def _is(subject: str, value: Value) -> str:
    return f"{_shorten(subject, _LONGEST_CLAUSE)} is {_shorten(unparse(value), _LONGEST_VALUE)}"


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
