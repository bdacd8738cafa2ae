"""One job's expressions, or a slot's, evaluated for many slots."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kuntur_classad import UNDEFINED, ClassAd, Expr, InputError, Stored, Value, is_true
from kuntur_classad.limits import current_turn
from kuntur_classad.scope import SCOPE_WORDS
from kuntur_classad.syntax import Chain, Literal, Node, Unary, attribute_of, without_parens
from kuntur_negotiator.columns import vectors
from kuntur_negotiator.columns.inputs import Inputs, inputs_of
from kuntur_negotiator.columns.table import Results, Rows, Table
from kuntur_negotiator.columns.terms import terms_of
from kuntur_negotiator.columns.vectors import IS_OTHER, Array, NotNumericError, Vector

Plan = Callable[["Evaluation", bool, Rows], Vector]
"""Takes whether the expression is the slot's, and the rows to evaluate it for."""

_MAX_REFERENCES = 2000
_MAX_DEPTH = 40
_MAX_VARIANTS = 8
_MAX_RESULTS = 2000
_numeric_plans: WeakKeyDictionary[Expr, Plan | None] = WeakKeyDictionary()
"""None of them refers to its own expression, so each goes with the last ad that has it."""

# What this module's own work costs, in the evaluator's steps.
_STEPS_PER_OPERATION = 30
_ROWS_PER_STEP = 200
_STEPS_PER_LOOKUP = 150
_STEPS_PER_INPUT = 10
_STEPS_PER_PLAIN = 30


def as_rank(value: Value) -> float:
    return float(value) if isinstance(value, int | float) and not math.isnan(value) else 0.0


class Evaluation:
    """The table must not change while this is in use. Its methods may raise OutOfTurn."""

    def __init__(self, table: Table[Any], job: ClassAd, now: float) -> None:
        self._table = table
        self._job = job
        self._now = now
        self._inside: list[tuple[bool, str]] = []
        self._references = 0
        self._turn = current_turn()

    def holds(self, expression: Expr, rows: Rows, *, in_slot: bool = False) -> Array:
        return self._for_each(expression, in_slot, rows, lambda vector: vector.truth, is_true)

    def ranks(self, expression: Expr, rows: Rows, *, in_slot: bool = False) -> Array:
        return self._for_each(
            expression, in_slot, rows, lambda vector: vector.values + 0.0, as_rank
        )

    def pay_for_operations(self, count: int, rows: Rows) -> None:
        size = len(self._table.ads if rows is None else rows)
        self._turn.spend(count * (_STEPS_PER_OPERATION + size // _ROWS_PER_STEP))

    def _for_each(
        self,
        expression: Expr,
        in_slot: bool,
        rows: Rows,
        of_vector: Callable[[Vector], Any],
        of_value: Callable[[Value], object],
    ) -> Array:
        size = len(self._table) if rows is None else len(rows)
        self._references = 0
        if not size:
            return np.zeros(0, type(of_value(UNDEFINED)))
        try:
            found = of_vector(_plan(expression)(self, in_slot, rows))
        except NotNumericError:
            slots = self._slots(rows)
            return np.array([of_value(self._plain(expression, in_slot, slot)) for slot in slots])
        return found if isinstance(found, np.ndarray) and found.ndim else np.full(size, found)

    def attribute(self, name: str, in_slot: bool, or_other: bool, rows: Rows) -> Vector:
        """`or_other`: an ad that lacks the attribute takes the other ad's."""
        if not in_slot:
            stored = self._job.lookup(name)
            if stored is None and or_other:
                return self.attribute(name, True, False, rows)
            if isinstance(stored, Expr):
                return self._enter(name, stored, False, rows)
            return vectors.constant(UNDEFINED if stored is None else stored)

        column, selected = self._table.attribute(name), self._table.select(rows)
        if len(column.inputs) == 1:
            return self._variant(name, column.inputs[0][0], or_other, rows)
        if column.literals.all_numbers:
            return column.numbers(selected)
        codes = column.codes[selected]
        literals = column.literals.vector(codes)
        if literals.states is None:
            return literals
        if len(column.expressions) > _MAX_VARIANTS:
            raise NotNumericError
        special = list(column.expressions)
        if or_other and column.absent is not None:
            special.append(column.absent)
        parts, others = [(np.arange(len(codes)), literals)], literals.states == IS_OTHER
        for code in special:
            if len(positions := np.flatnonzero(codes == code)):
                some = positions if rows is None else rows[positions]
                parts.append((positions, self._variant(name, column.inputs[code][0], True, some)))
                others[positions] = False
        if others.any():
            raise NotNumericError
        return vectors.merge(len(codes), parts)

    def by_distinct_input(self, expression: Expr, in_slot: bool, rows: Rows) -> Vector:
        inputs = inputs_of(expression, in_slot, self._job, self._table)
        self._turn.spend(_STEPS_PER_LOOKUP + _STEPS_PER_INPUT * len(inputs.job | inputs.slot))
        # Out of its place, a part of a circular definition might not have the same value.
        if any(name in (inputs.slot if side else inputs.job) for side, name in self._inside):
            raise NotNumericError
        if inputs.unlisted:
            raise NotNumericError
        if not inputs.slot:
            return vectors.constant(self._plain(expression, in_slot, ClassAd()))
        column = self._table.column(tuple(sorted(inputs.slot)))
        results = self._results(column.results, expression, in_slot, inputs)
        codes = column.codes[self._table.select(rows)]
        if results.count < len(column.inputs):
            results.reserve(len(column.inputs))
            wanted = np.zeros(len(results.known), bool)
            wanted[codes] = True
            missing = np.flatnonzero(wanted & ~results.known).tolist()
            values = []
            try:
                for code in missing:
                    slot = _ad(column.names, column.inputs[code])
                    value = self._plain(expression, in_slot, slot)
                    values.append("" if isinstance(value, str | list) else value)  # may be huge
            finally:
                results.set(missing[: len(values)], values)
        vector = results.vector(codes)
        if vector.states is not None and np.any(vector.states == IS_OTHER):
            raise NotNumericError
        return vector

    def _results(
        self, kept: dict[Any, Results], expression: Expr, in_slot: bool, inputs: Inputs
    ) -> Results:
        second = inputs.reads_clock and int(self._now)
        # By text, since the expression would keep its tree and its plan alive.
        key = expression.text, in_slot, inputs.of_job(self._job), second
        if key not in kept:
            if len(kept) >= _MAX_RESULTS:
                kept.clear()
            kept[key] = Results()
        return kept[key]

    def _variant(self, name: str, stored: object, or_other: bool, rows: Rows) -> Vector:
        """For rows that all have this as their attribute."""
        if isinstance(stored, Expr):
            return self._enter(name, stored, True, rows)
        if stored is None and or_other:
            return self.attribute(name, False, False, rows)
        return vectors.constant(UNDEFINED if stored is None else stored)

    def _enter(self, name: str, expression: Expr, in_slot: bool, rows: Rows) -> Vector:
        self._references += 1
        self.pay_for_operations(1, rows)
        too_much = self._references > _MAX_REFERENCES or len(self._inside) > _MAX_DEPTH
        if too_much or (in_slot, name) in self._inside:
            raise NotNumericError
        self._inside.append((in_slot, name))
        try:
            return _plan(expression)(self, in_slot, rows)
        finally:
            self._inside.pop()

    def _plain(self, expression: Expr, in_slot: bool, slot: ClassAd) -> Value:
        self._turn.spend(_STEPS_PER_PLAIN)
        my, target = (slot, self._job) if in_slot else (self._job, slot)
        return expression.evaluate(my, target, now=self._now)

    def _slots(self, rows: Rows) -> list[ClassAd]:
        ads = self._table.ads
        return ads if rows is None else [ads[row] for row in rows.tolist()]


def _ad(names: tuple[str, ...], values: tuple[Stored | None, ...]) -> ClassAd:
    return ClassAd({n: value for n, value in zip(names, values, strict=True) if value is not None})


def _plan(expression: Expr) -> Plan:
    try:
        numeric = _numeric_plans[expression]
    except KeyError:
        numeric = _numeric_plans[expression] = _numeric_plan(expression)
    return _or_plain(numeric, expression)


def _numeric_plan(expression: Expr) -> Plan | None:
    if terms := terms_of(expression):
        return _chain(["&&"] * (len(terms) - 1), list(map(_plan, terms)))
    try:
        return _numeric(without_parens(expression.tree))
    except InputError:
        return None


def _compile(node: Node) -> Plan:
    node = without_parens(node)
    numeric = _numeric(node)
    return numeric if numeric and isinstance(node, Literal) else _or_plain(numeric, node)


def _or_plain(numeric: Plan | None, part: Expr | Node) -> Plan:
    def plan(evaluation: Evaluation, in_slot: bool, rows: Rows) -> Vector:
        nonlocal part
        if numeric:
            try:
                return numeric(evaluation, in_slot, rows)
            except NotNumericError:
                pass
        part = part if isinstance(part, Expr) else Expr.from_tree(part)
        return evaluation.by_distinct_input(part, in_slot, rows)

    return plan


def _numeric(node: Node) -> Plan | None:
    """How to evaluate the node with vectors, where there is a chance of that."""
    if (attribute := attribute_of(node)) is not None:
        scope, name = attribute
        if name in SCOPE_WORDS or name == "currenttime":
            return None
        flip, bare = scope == "target", not scope
        return lambda evaluation, in_slot, rows: evaluation.attribute(
            name, in_slot ^ flip, bare, rows
        )
    match node:
        case Literal(value):
            return lambda *_: vectors.constant(value)
        case Unary(symbol, operand):
            return _unary(symbol, _compile(operand))
        case Chain(symbols, operands) if vectors.OPERATORS.issuperset(symbols):
            if any(isinstance(part, Literal) and isinstance(part.value, str) for part in operands):
                return None
            return _chain(symbols, [_compile(operand) for operand in operands])
    return None


def _unary(symbol: str, inner: Plan) -> Plan:
    def unary(evaluation: Evaluation, in_slot: bool, rows: Rows) -> Vector:
        evaluation.pay_for_operations(1, rows)
        return vectors.negate(symbol, inner(evaluation, in_slot, rows))

    return unary


def _chain(symbols: Sequence[str], parts: list[Plan]) -> Plan:
    first, steps = parts[0], list(zip(symbols, parts[1:], strict=True))

    def chain(evaluation: Evaluation, in_slot: bool, rows: Rows) -> Vector:
        evaluation.pay_for_operations(len(parts), rows)
        vector = first(evaluation, in_slot, rows)
        for symbol, part in steps:
            vector = vectors.combine(symbol, vector, part(evaluation, in_slot, rows))
        return vector

    return chain
