"""The syntax tree of an expression. `Expr.tree` gives one and `Expr.from_tree` takes one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .values import Special, fold_case

_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -")
PRECEDENCE = {
    operator: level
    for level, operators in enumerate((*_LOOSEST_FIRST, "* / %"), start=1)
    for operator in operators.split()
}


@dataclass(frozen=True, slots=True)
class Literal:
    value: Special | bool | int | float | str


@dataclass(frozen=True, slots=True)
class Name:
    """`name`, or `.name` (absolute: looked up in the outermost ad)."""

    name: str
    absolute: bool = False


@dataclass(frozen=True, slots=True)
class Select:
    """`base.name`, which includes `MY.name` and `TARGET.name`: see `attribute_of`."""

    base: Node
    name: str


@dataclass(frozen=True, slots=True)
class Subscript:
    base: Node
    index: Node


@dataclass(frozen=True, slots=True)
class Unary:
    operator: str
    operand: Node


@dataclass(frozen=True, slots=True)
class Chain:
    """Two or more operands joined from left to right by operators of one precedence.

    `a + b - c` is one node, so a long chain makes a wide tree and not a deep one.
    `is` and `isnt` are spelt `=?=` and `=!=` here.
    """

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Conditional:
    condition: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True, slots=True)
class Elvis:
    """`value ?: fallback`, which binds as tightly as a subscript."""

    value: Node
    fallback: Node


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class List:
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Record:
    """A nested ad."""

    attributes: tuple[tuple[str, Node], ...]


@dataclass(frozen=True, slots=True)
class Parens:
    """Parentheses as written, kept so that an expression prints as its author grouped it."""

    inner: Node


Node = (
    Literal
    | Name
    | Select
    | Subscript
    | Unary
    | Chain
    | Conditional
    | Elvis
    | Call
    | List
    | Record
    | Parens
)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Literal() | Name():
            return ()
        case Chain(_, nodes) | Call(_, nodes) | List(nodes):
            return nodes
        case Select(only) | Unary(_, only) | Parens(only):
            return (only,)
        case Subscript(left, right) | Elvis(left, right):
            return (left, right)
        case Conditional(condition, then, otherwise):
            return (condition, then, otherwise)
        case Record(attributes):
            return tuple(value for _, value in attributes)


def walk(node: Node) -> Iterator[Node]:
    """Every node of a tree, parents first, from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def without_parens(node: Node) -> Node:
    while isinstance(node, Parens):
        node = node.inner
    return node


def clauses(node: Node) -> list[Node]:
    """The terms of the top-level `&&`, however they are grouped."""
    node = without_parens(node)
    if isinstance(node, Chain) and node.operators[0] == "&&":
        return [clause for operand in node.operands for clause in clauses(operand)]
    return [node]


def attribute_of(node: Node) -> tuple[str, str] | None:
    """For `x`, `MY.x` and `TARGET.x`: the scope ("", "my" or "target") and x in lower case."""
    if isinstance(node, Name):
        return None if node.absolute else ("", fold_case(node.name))
    if isinstance(node, Select) and isinstance(base := node.base, Name) and not base.absolute:
        scope = base.name.lower()
        return (scope, fold_case(node.name)) if scope in ("my", "target") else None
    return None
