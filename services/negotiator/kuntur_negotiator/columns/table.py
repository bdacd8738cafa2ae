"""Slot ads by column. A column is made when an expression first asks for it."""

import operator
from collections.abc import Hashable, Iterable, Set
from functools import reduce
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from kuntur_classad import UNDEFINED, ClassAd, Expr, References, Stored
from kuntur_classad.limits import current_turn
from kuntur_negotiator.columns.vectors import Array, Vector, classify

Key = TypeVar("Key", bound=Hashable)
Rows = Array | None
"""None is every row."""

_MAX_COLUMNS = 256
_KEPT_COLUMNS = 64
"""The first are what ordinary jobs read. They cost no job anything, and no job displaces them."""
_STEPS_PER_CELL = 4
_FEW_NAMES = 8


def grown(array: Array, size: int) -> Array:
    """The array, or a copy with room for `size` items."""
    if size <= len(array):
        return array
    return np.concatenate([array, np.zeros(max(size, len(array)), array.dtype)])


def is_random(expression: Expr) -> bool:
    return expression.references().random


def _union(a: References, b: References) -> References:
    return References(
        a.my | b.my,
        a.target | b.target,
        a.unscoped | b.unscoped,
        a.volatile or b.volatile,
        a.dynamic or b.dynamic,
    )


class Column:
    """The values of some attributes, as a code for each row. Equal rows have equal codes."""

    def __init__(self, names: tuple[str, ...], ads: list[ClassAd]) -> None:
        self.names = names
        self.results: dict[Hashable, Results] = {}
        """What was computed from these inputs, for whoever asks again."""
        values = [[ad.lookup(name) for ad in ads] for name in names]
        # 1, 1.0 and true are equal to Python, but not to =?=.
        keys = list(zip(*values, *(map(type, each) for each in values), strict=True))
        self._known = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        self.inputs: list[tuple[Stored | None, ...]] = [key[: len(names)] for key in self._known]
        """By code."""
        self.codes = np.fromiter(map(self._known.__getitem__, keys), np.intp, len(keys))

    def put(self, row: int, ad: ClassAd) -> None:
        values = tuple(map(ad.lookup, self.names))
        code = self._known.setdefault((*values, *map(type, values)), len(self.inputs))
        if code == len(self.inputs):
            self.inputs.append(values)
        self.codes = grown(self.codes, row + 1)
        self.codes[row] = code


class Results:
    """A value for each code of a column, filled in as far as it has been needed."""

    def __init__(self) -> None:
        self.known = np.zeros(0, bool)
        self.count = 0
        self.types = 0
        self.bound = 0.0
        self.all_numbers = True
        self.values = np.zeros(0)
        self.states = np.zeros(0, np.int8)

    def reserve(self, size: int) -> None:
        self.known, self.values = grown(self.known, size), grown(self.values, size)
        self.states = grown(self.states, size)

    def set(self, codes: list[int], values: Iterable[object]) -> None:
        if not codes:
            return
        states, numbers, types = zip(*map(classify, values), strict=True)
        self.known[codes], self.values[codes], self.states[codes] = True, numbers, states
        self.count += len(codes)
        self.types = reduce(operator.or_, types, self.types)
        self.bound = max(self.bound, *map(abs, numbers))
        self.all_numbers &= not any(states)

    def vector(self, codes: Array) -> Vector:
        """Its states may include IS_OTHER."""
        if self.count == 1:
            code = codes[0]
            return Vector(self.values[code], self.types, self.bound, self.states[code] or None)
        states = None if self.all_numbers else self.states.take(codes)
        if states is not None and not states.any():
            states = None
        return Vector(self.values.take(codes), self.types, self.bound, states)


class Attribute(Column):
    """The column of one attribute, which also keeps each row's number at hand."""

    def __init__(self, name: str, ads: list[ClassAd]) -> None:
        self.literals = Results()
        self.expressions: dict[int, Expr] = {}
        """By code."""
        self.reads = References()
        """All that any of the expressions refers to."""
        self.is_random = False
        self.absent: int | None = None
        """The code of the rows that lack the attribute."""
        super().__init__((name,), ads)
        self._note_new_codes()
        self._numbers = self.literals.values.take(self.codes)

    def put(self, row: int, ad: ClassAd) -> None:
        super().put(row, ad)
        if len(self.inputs) > self.literals.count:
            self._note_new_codes()
        self._numbers = grown(self._numbers, row + 1)
        self._numbers[row] = self.literals.values[self.codes[row]]

    def numbers(self, rows: Array | slice) -> Vector:
        """Only for a column whose literals are all numbers."""
        return Vector(self._numbers[rows], self.literals.types, self.literals.bound)

    def _note_new_codes(self) -> None:
        first = self.literals.count
        values = [value for (value,) in self.inputs[first:]]
        self.literals.reserve(len(self.inputs))
        codes = list(range(first, len(self.inputs)))
        self.literals.set(codes, (UNDEFINED if value is None else value for value in values))
        for code, value in enumerate(values, first):
            if value is None:
                self.absent = code
            elif isinstance(value, Expr):
                self.expressions[code] = value
                self.reads = _union(self.reads, value.references())
                self.is_random |= is_random(value)


class Table(Generic[Key]):
    """Rows are dense, so a row's number may change when another is removed."""

    def __init__(self) -> None:
        self.ads: list[ClassAd] = []
        self.keys: list[Key] = []
        self.rows: dict[Key, int] = {}
        self._columns: dict[tuple[str, ...], Column] = {}

    def __len__(self) -> int:
        return len(self.ads)

    def put(self, key: Key, ad: ClassAd, only: Set[str] | None = None) -> None:
        """Call it again whenever the ad has changed, with the names that may have, if known."""
        only = only if key in self.rows else None
        row = self.rows.setdefault(key, len(self.ads))
        self.ads[row : row + 1], self.keys[row : row + 1] = [ad], [key]
        for column in list(self._columns.values()):
            if only is not None and only.isdisjoint(column.names):
                continue
            column.put(row, ad)
            # Values that no row has any more are shed by starting afresh.
            if len(column.inputs) > 2 * len(self.ads) + 1000:
                del self._columns[column.names]

    def remove(self, key: Key) -> None:
        row = self.rows.pop(key)
        last_key, last_ad = self.keys.pop(), self.ads.pop()
        if last_key != key:
            self.rows[last_key] = row
            self.put(last_key, last_ad)

    def attribute(self, name: str) -> Attribute:
        column = self.column((name,))
        assert isinstance(column, Attribute)
        return column

    def column(self, names: tuple[str, ...]) -> Column:
        if names not in self._columns:
            # Jobs can name any attribute, and each column makes every update a little slower.
            if len(self._columns) >= _MAX_COLUMNS:
                self._columns = dict(islice(self._columns.items(), _KEPT_COLUMNS))
            turn, steps = current_turn(), _STEPS_PER_CELL * len(names) * len(self.ads)
            if len(names) > _FEW_NAMES:
                turn.spend(steps)
            elif len(self._columns) >= _KEPT_COLUMNS:
                turn.spend()
                turn.add(steps)
            alone = len(names) == 1
            self._columns[names] = (
                Attribute(names[0], self.ads) if alone else Column(names, self.ads)
            )
        return self._columns[names]

    def select(self, rows: Rows) -> Array | slice:
        return slice(len(self.ads)) if rows is None else rows
