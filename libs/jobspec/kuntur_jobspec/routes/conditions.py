"""A route's expressions as conditions on the job alone, which can say why they fail."""

from collections.abc import Hashable, Iterable
from dataclasses import fields, replace
from typing import Any

from kuntur_classad import UNDEFINED, ClassAd, Expr, is_true, unparse
from kuntur_classad.syntax import (
    Literal,
    Name,
    Node,
    Parens,
    Record,
    Select,
    attribute_of,
    walk,
)
from kuntur_classad.text import to_tree
from kuntur_proto.privacy import HIDDEN, is_private
from kuntur_proto.reasons import clip

_MOST_VALUES = 8
_LONGEST_VALUE = 200


def about_job(expression: Expr, route: ClassAd | None = None) -> Expr:
    """Without MY and TARGET, and with the attributes of a route in brackets filled in."""
    return Expr.from_tree(_unscoped(expression.tree, route or ClassAd(), frozenset()))


def _unscoped(node: Node, route: ClassAd, inside: frozenset[str]) -> Node:
    if isinstance(node, Record):
        return node
    if attribute := attribute_of(node):
        scope, key = attribute
        if scope == "target" or key not in route:
            return Name(node.name) if isinstance(node, Select) else node
        if key in inside:
            return Literal(UNDEFINED)
        value = _unscoped(to_tree(route[key]), route, inside | {key})
        return value if isinstance(value, Literal) else Parens(value)

    def part(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(part, value))
        return _unscoped(value, route, inside) if isinstance(value, Node) else value

    return replace(node, **{f.name: part(getattr(node, f.name)) for f in fields(node)})


def failure(
    condition: Expr, job: ClassAd, now: float
) -> tuple[str, tuple[tuple[str, str], ...]] | None:
    """The first clause that is not true, and the values that it saw. None if all is true."""
    if is_true(condition.evaluate(job, now=now)):
        return None
    failing = (c for c in condition.clauses() if not is_true(c.evaluate(job, now=now)))
    clause = next(failing, condition)
    names = {node.name.lower(): node.name for node in walk(clause.tree) if isinstance(node, Name)}
    values = tuple((name, _shown(name, job, now)) for name in list(names.values())[:_MOST_VALUES])
    return clip(clause.text), values


def _shown(name: str, job: ClassAd, now: float) -> str:
    if is_private(name):
        return HIDDEN
    return clip(unparse(Expr.from_tree(Name(name)).evaluate(job, now=now)), _LONGEST_VALUE)


def look(job: ClassAd, keys: Iterable[str]) -> Hashable:
    """Equal for jobs that hold the same under these lower-case names; 1 and true differ."""
    values = tuple(map(job.lookup, keys))
    return values, tuple(map(type, values))
