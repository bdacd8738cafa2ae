"""Syntax trees into closures, each of which gives a value for many slots."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..diagnostic import InputError
from ..expr import Expr
from ..scope import SCOPE_WORDS
from ..syntax import Call, Chain, Literal, Node, Unary, attribute_of, without_parens
from ..values import UNDEFINED
from . import vectors
from .column import Rows
from .terms import terms_of
from .vectors import NotNumericError, Vector

if TYPE_CHECKING:
    from .evaluation import Evaluation

Plan = Callable[["Evaluation", bool, Rows, bool], Vector]
"""Takes whether the expression is the slot's, the rows to evaluate it for, and whether it is a
test: then it may give false for undefined and error."""


def plan_of(expression: Expr) -> Plan:
    """It may raise NotNumericError. It does not refer to its expression, which keeps it."""
    if expression.plan is None:
        expression.plan = _whole(expression) or _never
    return expression.plan


def _whole(expression: Expr) -> Plan | None:
    if terms := terms_of(expression):
        return _logic("&&", [_or_plain(plan_of(term), term) for term in terms])
    try:
        return _numeric(without_parens(expression.tree))
    except InputError:
        return None


def _never(evaluation: Evaluation, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
    raise NotNumericError


def _compile(node: Node) -> Plan:
    node = without_parens(node)
    numeric = _numeric(node) or _never
    return numeric if isinstance(node, Literal) else _or_plain(numeric, node)


def _or_plain(numeric: Plan, part: Expr | Node) -> Plan:
    def plan(evaluation: Evaluation, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
        nonlocal part
        try:
            return numeric(evaluation, in_slot, rows, as_test)
        except NotNumericError:
            part = part if isinstance(part, Expr) else Expr.from_tree(part)
        return evaluation.by_distinct_input(part, in_slot, rows)

    return plan


def _numeric(node: Node) -> Plan | None:
    """How to evaluate the node with vectors, where there is a chance of that."""
    if reference := _reference(node):
        name, flip, bare = reference
        return lambda evaluation, in_slot, rows, as_test: evaluation.attribute(
            name, in_slot ^ flip, bare, rows, as_test
        )
    if isinstance(node, Literal):
        return _constant(node.value)
    if isinstance(node, Chain):
        return _chain(node.operators, node.operands)
    if isinstance(node, Unary):
        return _unary(node.operator, _compile(node.operand))
    if isinstance(node, Call) and node.name.lower() == "isundefined" and len(node.arguments) == 1:
        return _is_undefined(_compile(node.arguments[0]))
    return None


def _reference(node: Node) -> tuple[str, bool, bool] | None:
    """An attribute's name, whether it is the other ad's, and whether it may be either's."""
    scope, name = attribute_of(node) or ("", "")
    if not name or name in SCOPE_WORDS or name == "currenttime":
        return None
    return name, scope == "target", not scope


def _constant(value: object) -> Plan | None:
    try:
        vector = vectors.constant(value)
    except NotNumericError:
        return None
    return lambda evaluation, in_slot, rows, as_test: vector


def _chain(symbols: Sequence[str], operands: Sequence[Node]) -> Plan | None:
    symbol, (first, *_, last) = symbols[0], operands
    literal = last.value if isinstance(last, Literal) and len(symbols) == 1 else None
    test = None
    if symbol in ("==", "!=") and isinstance(literal, str) and (reference := _reference(first)):
        test = _is_text(*reference, literal)
    elif symbol in ("=?=", "=!=") and literal is UNDEFINED:
        test = _is_undefined(_compile(first))
    if test:
        return _unary("!", test) if "!" in symbol else test
    if not vectors.OPERATORS.issuperset(symbols):
        return None
    if any(isinstance(part, Literal) and isinstance(part.value, str) for part in operands):
        return None
    parts = list(map(_compile, operands))
    return _logic(symbol, parts) if symbol in ("&&", "||") else _calculation(symbols, parts)


def _is_text(name: str, flip: bool, bare: bool, text: str) -> Plan:
    return lambda evaluation, in_slot, rows, as_test: evaluation.equal_to(
        text, name, in_slot ^ flip, bare, rows
    )


def _is_undefined(inner: Plan) -> Plan:
    return lambda evaluation, in_slot, rows, as_test: vectors.is_undefined(
        inner(evaluation, in_slot, rows, False)
    )


def _unary(symbol: str, inner: Plan) -> Plan:
    def unary(evaluation: Evaluation, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
        evaluation.pay_for_operations(1, rows)
        return vectors.negate(symbol, inner(evaluation, in_slot, rows, False))

    return unary


def _logic(symbol: str, parts: list[Plan]) -> Plan:
    decisive = symbol == "||"

    def logic(evaluation: Evaluation, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
        evaluation.pay_for_operations(len(parts), rows)
        if as_test and not decisive:
            return vectors.all_true(part(evaluation, in_slot, rows, True) for part in parts)
        vector = vectors.TRUTHS[not decisive]
        for part in parts:
            vector = vectors.logic(vector, part(evaluation, in_slot, rows, False), decisive)
            if vector is vectors.TRUTHS[decisive]:
                break
        return vector

    return logic


def _calculation(symbols: Sequence[str], parts: list[Plan]) -> Plan:
    first, steps = parts[0], list(zip(symbols, parts[1:], strict=True))

    def calculation(evaluation: Evaluation, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
        evaluation.pay_for_operations(len(parts), rows)
        vector = first(evaluation, in_slot, rows, False)
        for symbol, part in steps:
            vector = vectors.combine(symbol, vector, part(evaluation, in_slot, rows, False))
        return vector

    return calculation
