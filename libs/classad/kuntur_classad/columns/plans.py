"""Syntax trees into closures, each of which gives a value for many slots."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ..diagnostic import InputError
from ..expr import Expr
from ..interning import Interned
from ..parser import parse_tree
from ..printer import NEW_SYNTAX
from ..scope import SCOPE_WORDS
from ..syntax import Call, Chain, Literal, Node, Unary, attribute_of, without_parens
from ..text import parse_stored
from ..values import UNDEFINED
from . import outlines, vectors
from .column import Rows
from .vectors import NotNumericError, Vector

if TYPE_CHECKING:
    from ..ad import Stored
    from .evaluation import Evaluation

Step = Callable[["Frame", bool], Vector]
"""For a part of an outline. It may raise NotNumericError. If it is told that it is a test, it may
give false for undefined and error."""


@dataclass(slots=True)
class Plan:
    """It does not refer to its expression, which keeps it."""

    run: Step
    literals: list[str]
    values: list[Stored]
    parts: dict[str, Expr] = field(default_factory=dict)
    """Those that have gone to the plain evaluator, by their outline."""


@dataclass(slots=True)
class Frame:
    """One expression under evaluation."""

    evaluation: Evaluation
    plan: Plan
    in_slot: bool
    rows: Rows


def plan_of(expression: Expr) -> Plan:
    outline, literals = outlines.take_apart(expression.text)
    try:
        values = list(map(parse_stored, literals))
        run = _outlines.recent.get(outline) or _outlines.add(outline)
    except InputError:
        run, values = _never, []
    expression.plan = Plan(run, literals, values)
    return expression.plan


def _never(frame: Frame, as_test: bool) -> Vector:
    raise NotNumericError


def _whole(outline: str) -> Step:
    """A new object, which can go when no plan has it."""
    return _numeric(without_parens(parse_tree(outline))) or partial(_never)


_outlines = Interned(_whole, lambda outline: len(outline) + 20, room=20_000)


def _compile(node: Node) -> Step:
    """What numpy cannot do goes to the plain evaluator."""
    node = without_parens(node)
    numeric, outline = _numeric(node) or _never, ""
    if isinstance(node, Literal):
        return numeric

    def step(frame: Frame, as_test: bool) -> Vector:
        nonlocal outline
        try:
            return numeric(frame, as_test)
        except NotNumericError:
            outline = outline or NEW_SYNTAX.text(node)
        parts = frame.plan.parts
        if outline not in parts:
            parts[outline] = Expr(outlines.put_together(outline, frame.plan.literals))
        return frame.evaluation.by_distinct_input(parts[outline], frame.in_slot, frame.rows)

    return step


def _numeric(node: Node) -> Step | None:
    """How to evaluate the node with vectors, where there is a chance of that."""
    if reference := _reference(node):
        name, flip, bare = reference
        return lambda frame, as_test: frame.evaluation.attribute(
            name, frame.in_slot ^ flip, bare, frame.rows, as_test
        )
    match node:
        case Literal(value):
            return _literal(value)
        case Chain(symbols, operands):
            return _chain(symbols, operands)
        case Unary(symbol, operand):
            return _unary(symbol, _compile(operand))
        case Call(name, (argument,)) if name.lower() == "isundefined":
            return _is_undefined(_compile(argument))
    return None


def _reference(node: Node) -> tuple[str, bool, bool] | None:
    """An attribute's name, whether it is the other ad's, and whether it may be either's."""
    scope, name = attribute_of(node) or ("", "")
    if not name or name in SCOPE_WORDS or name == "currenttime":
        return None
    return name, scope == "target", not scope


def _literal(value: object) -> Step | None:
    if isinstance(value, str):
        return None
    if type(value) is not int:
        keyword = vectors.constant(value)
        return lambda frame, as_test: keyword
    place = abs(value) - 1

    def number(frame: Frame, as_test: bool) -> Vector:
        vector = vectors.constant(frame.plan.values[place])
        return vector if value > 0 else vectors.negate("-", vector)

    return number


def _chain(symbols: Sequence[str], operands: Sequence[Node]) -> Step | None:
    symbol, (first, *_, last) = symbols[0], operands
    literal = last.value if isinstance(last, Literal) and len(symbols) == 1 else None
    test = None
    if symbol in ("==", "!=") and isinstance(literal, str) and (reference := _reference(first)):
        test = _is_text(*reference, int(literal) - 1)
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


def _is_text(name: str, flip: bool, bare: bool, place: int) -> Step:
    return lambda frame, as_test: frame.evaluation.equal_to(
        str(frame.plan.values[place]), name, frame.in_slot ^ flip, bare, frame.rows
    )


def _is_undefined(inner: Step) -> Step:
    return lambda frame, as_test: vectors.is_undefined(inner(frame, False))


def _unary(symbol: str, inner: Step) -> Step:
    def unary(frame: Frame, as_test: bool) -> Vector:
        frame.evaluation.pay_for_operations(1, frame.rows)
        return vectors.negate(symbol, inner(frame, False))

    return unary


def _logic(symbol: str, parts: list[Step]) -> Step:
    decisive = symbol == "||"

    def logic(frame: Frame, as_test: bool) -> Vector:
        frame.evaluation.pay_for_operations(len(parts), frame.rows)
        if as_test and not decisive:
            return vectors.all_true(part(frame, True) for part in parts)
        vector = vectors.TRUTHS[not decisive]
        for part in parts:
            vector = vectors.logic(vector, part(frame, False), decisive)
            if vector is vectors.TRUTHS[decisive]:
                break
        return vector

    return logic


def _calculation(symbols: Sequence[str], parts: list[Step]) -> Step:
    first, steps = parts[0], list(zip(symbols, parts[1:], strict=True))

    def calculation(frame: Frame, as_test: bool) -> Vector:
        frame.evaluation.pay_for_operations(len(parts), frame.rows)
        vector = first(frame, False)
        for symbol, part in steps:
            vector = vectors.combine(symbol, vector, part(frame, False))
        return vector

    return calculation
