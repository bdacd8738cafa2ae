"""Checking jobs against a few machines of a large pool.

One machine shows that a job can run, or that a name is in use. Only all of them show the opposite.
"""

from collections.abc import Iterable, Set
from dataclasses import fields, replace
from typing import Any

from kuntur_classad import ClassAd, Expr
from kuntur_classad.syntax import Chain, Elvis, Literal, Name, Node, Parens, attribute_of
from kuntur_classad.text import to_tree
from kuntur_classad.values import UNDEFINED

_DEEPEST = 20


class UnsettledError(Exception):
    """A machine for which `constraint` is true might settle what the sample does not."""

    def __init__(self, constraint: str) -> None:
        super().__init__(constraint)
        self.constraint = constraint


def having(name: str) -> str:
    return Expr.from_tree(Chain(("=!=",), (Name(name), Literal(UNDEFINED)))).text


def suiting(job: ClassAd, clauses: Iterable[Expr], resources: Set[str]) -> str:
    """A guess at the machines that meet the clauses when they are idle. A wrong one costs time."""
    trees = (Parens(_for_machines(clause.tree, job, resources)) for clause in clauses)
    return " && ".join(Expr.from_tree(tree).text for tree in trees) or "true"


def _for_machines(part: Any, job: ClassAd, resources: Set[str], depth: int = 0) -> Any:
    if isinstance(part, tuple):
        return tuple(_for_machines(each, job, resources, depth) for each in part)
    if not isinstance(part, Node) or isinstance(part, Literal) or depth > _DEEPEST:
        return part
    match attribute_of(part):
        case (scope, key) if scope == "my" or (not scope and key in job):
            return to_tree(job.evaluate(key))
        case (_, key) if key.removeprefix("available") in resources:
            return Parens(Elvis(Name(f"TotalSlot{key}"), Name(key)))
        case (_, key):
            return Name(key)
    names = [field.name for field in fields(part)]
    rebuilt = [_for_machines(getattr(part, name), job, resources, depth + 1) for name in names]
    return replace(part, **dict(zip(names, rebuilt, strict=True)))
