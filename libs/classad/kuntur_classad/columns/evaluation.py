"""One job's expressions, or a slot's, evaluated for many slots."""

import math
from typing import Any

import numpy as np

from ..ad import ClassAd, Value
from ..expr import Expr
from ..layout import shared_layout
from ..limits import current_turn
from ..values import UNDEFINED, is_true
from . import vectors
from .column import Attribute, Combinations, Results, Rows, as_key, selected
from .inputs import Inputs, inputs_of, reads_only_literals
from .plans import Frame, plan_of
from .table import Table
from .vectors import IS_OTHER, Array, NotNumericError, Vector

_MAX_REFERENCES = 2000
_MAX_DEPTH = 40
_MAX_VARIANTS = 8
_MAX_RESULTS = 2000
_MAX_RESULT_CELLS = 5_000_000
_NOBODY = ClassAd()

# What this module's own work costs, in the evaluator's steps.
_STEPS_PER_OPERATION = 30
_ROWS_PER_STEP = 200
_STEPS_PER_LOOKUP = 150
_STEPS_PER_INPUT = 10
_STEPS_PER_PLAIN = 30


def as_rank(value: Value) -> float:
    return float(value) if isinstance(value, (int, float)) and not math.isnan(value) else 0.0


class Evaluation:
    """The table must not change while this is in use. Its methods may raise OutOfTurn."""

    def __init__(self, table: Table[Any], job: ClassAd, now: float) -> None:
        self._table = table
        self._size = len(table.ads)
        self._job = job
        self._now = now
        self._inside: list[tuple[bool, str]] = []
        self._references = 0
        self._turn = current_turn()

    def holds(self, expression: Expr, rows: Rows, *, in_slot: bool = False) -> Array:
        found = self._whole(expression, in_slot, rows, True)
        if isinstance(found, list):
            return np.array(list(map(is_true, found)), bool)
        if isinstance(truth := found.truth, np.ndarray):
            return truth
        return np.full(self._size if rows is None else len(rows), truth)

    def ranks(self, expression: Expr, rows: Rows, *, in_slot: bool = False) -> Array | float:
        """One number stands for all the rows. An array may be the table's own."""
        if rows is not None and len(rows) > max(1, self._size // 2):
            # Picking the rows once is less work than picking them from each column.
            everyones = self.ranks(expression, None, in_slot=in_slot)
            return everyones.take(rows) if isinstance(everyones, np.ndarray) else everyones
        found = self._whole(expression, in_slot, rows, False)
        if isinstance(found, list):
            return as_rank(found[0]) if len(found) == 1 else np.array(list(map(as_rank, found)))
        if isinstance(found.values, np.ndarray):
            return found.values.astype(float, copy=False)
        return float(found.values)

    def pay_for_operations(self, count: int, rows: Rows) -> None:
        size = self._size if rows is None else len(rows)
        self._turn.spend(count * (_STEPS_PER_OPERATION + size // _ROWS_PER_STEP))

    def attribute(
        self, name: str, in_slot: bool, or_other: bool, rows: Rows, as_test: bool
    ) -> Vector:
        """`or_other`: an ad that lacks the attribute takes the other ad's."""
        if not in_slot:
            return self._variant(name, self._job.lookup(name), False, or_other, rows, as_test)
        column = self._table.attribute(name)
        if column.is_uniform:
            return self._variant(name, column.first, True, or_other, rows, as_test)
        numbers = Vector(selected(column.numbers, rows, self._size), column.types, column.bound)
        if len(column.inputs) == 1:
            return numbers
        return self._mixed(column, numbers, or_other, rows, as_test)

    def equal_to(self, text: str, name: str, in_slot: bool, or_other: bool, rows: Rows) -> Vector:
        own = self._job.lookup(name) if or_other or not in_slot else None
        if not in_slot and (own is not None or not or_other):
            return vectors.equal_to(text, own)
        column = self._table.attribute(name)
        if own is not None and column.absent is not None:
            raise NotNumericError
        if column.is_uniform:
            return vectors.equal_to(text, column.first)
        self.pay_for_operations(1, rows)
        return column.equal_to(text, rows, self._size)

    def by_distinct_input(self, expression: Expr, in_slot: bool, rows: Rows) -> Vector:
        if not in_slot and reads_only_literals(expression, self._job):
            return vectors.constant(self._plain(expression, False, _NOBODY))
        inputs = inputs_of(expression, in_slot, self._job, self._table)
        self._turn.spend(_STEPS_PER_LOOKUP + _STEPS_PER_INPUT * len(inputs.job | inputs.slot))
        # Out of its place, a part of a circular definition might not have the same value.
        if any(name in (inputs.slot if side else inputs.job) for side, name in self._inside):
            raise NotNumericError
        if inputs.unlisted:
            raise NotNumericError
        if not inputs.slot:
            return vectors.constant(self._plain(expression, in_slot, _NOBODY))
        column = self._table.combinations(tuple(sorted(inputs.slot)))
        results = self._results(column, expression, in_slot, inputs)
        codes = selected(column.codes, rows, self._size)
        if results.count < len(column.inputs):
            results.reserve(len(column.inputs))
            wanted = np.zeros(len(results.known), bool)
            wanted[codes] = True
            missing = np.flatnonzero(wanted & ~results.known).tolist()
            layout, values = shared_layout(column.names), []
            try:
                for code in missing:
                    slot = ClassAd.from_layout(layout, list(column.inputs[code]))
                    value = self._plain(expression, in_slot, slot)
                    values.append("" if isinstance(value, (str, list)) else value)  # may be huge
            finally:
                results.set(missing[: len(values)], values)
        vector = results.vector(codes)
        if vector.states is not None and np.any(vector.states == IS_OTHER):
            raise NotNumericError
        return vector

    def _results(
        self, column: Combinations, expression: Expr, in_slot: bool, inputs: Inputs
    ) -> Results:
        kept, second = column.results, inputs.reads_clock and int(self._now)
        key = as_key(expression), in_slot, inputs.of_job(self._job), second
        if key not in kept:
            if len(kept) >= min(_MAX_RESULTS, _MAX_RESULT_CELLS // len(column.inputs)):
                kept.clear()
            kept[key] = Results()
        return kept[key]

    def _whole(
        self, expression: Expr, in_slot: bool, rows: Rows, as_test: bool
    ) -> Vector | list[Value]:
        self._references = 0
        ads = self._table.ads
        if (self._size if rows is None else len(rows)) > 1:
            try:
                return self._value(expression, in_slot, rows, as_test)
            except NotNumericError:
                pass
        slots = ads if rows is None else [ads[row] for row in rows.tolist()]
        return [self._plain(expression, in_slot, slot) for slot in slots]

    def _value(self, expression: Expr, in_slot: bool, rows: Rows, as_test: bool) -> Vector:
        plan = expression.plan or plan_of(expression)
        try:
            return plan.run(Frame(self, plan, in_slot, rows), as_test)
        except NotNumericError:
            pass
        return self.by_distinct_input(expression, in_slot, rows)

    def _mixed(
        self, column: Attribute, numbers: Vector, or_other: bool, rows: Rows, as_test: bool
    ) -> Vector:
        states = selected(column.states, rows, self._size)
        if not np.count_nonzero(states):
            return numbers
        vector = Vector(numbers.values, numbers.types, numbers.bound, states)
        if column.absent and len(column.inputs) == 2 and not or_other:
            return vector
        if len(column.expressions) > _MAX_VARIANTS:
            raise NotNumericError
        (name,), special = column.names, list(column.expressions)
        if or_other and column.absent is not None:
            special.append(column.absent)
        parts = []
        for code in special:
            if len(positions := (selected(column.codes, rows, self._size) == code).nonzero()[0]):
                some = positions if rows is None else rows.take(positions)
                variant = self._variant(name, column.inputs[code], True, True, some, as_test)
                parts.append((positions, variant))
        vector = vectors.patched(vector, parts) if parts else vector
        if vector.states is not None and np.count_nonzero(vector.states == IS_OTHER):
            raise NotNumericError
        return vector

    def _variant(
        self, name: str, stored: object, in_slot: bool, or_other: bool, rows: Rows, as_test: bool
    ) -> Vector:
        """For the job's attribute, or for rows that all have this as theirs."""
        if isinstance(stored, Expr):
            return self._enter(name, stored, in_slot, rows, as_test)
        if stored is None and or_other:
            return self.attribute(name, not in_slot, False, rows, as_test)
        return vectors.constant(UNDEFINED if stored is None else stored)

    def _enter(
        self, name: str, expression: Expr, in_slot: bool, rows: Rows, as_test: bool
    ) -> Vector:
        self._references += 1
        self.pay_for_operations(1, rows)
        too_much = self._references > _MAX_REFERENCES or len(self._inside) > _MAX_DEPTH
        if too_much or (in_slot, name) in self._inside:
            raise NotNumericError
        self._inside.append((in_slot, name))
        try:
            return self._value(expression, in_slot, rows, as_test)
        finally:
            self._inside.pop()

    def _plain(self, expression: Expr, in_slot: bool, slot: ClassAd) -> Value:
        self._turn.spend(_STEPS_PER_PLAIN)
        my, target = (slot, self._job) if in_slot else (self._job, slot)
        return expression.evaluate(my, target, now=self._now)
