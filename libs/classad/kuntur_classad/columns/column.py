"""What the ads of a table have under some names, kept up row by row."""

import operator
from collections.abc import Hashable, Iterable
from functools import reduce

import numpy as np

from ..ad import ClassAd, Stored
from ..expr import Expr, References
from ..plain import LONGEST_SHARED
from ..table import column_of
from ..values import fold_case
from .vectors import (
    BOOLEAN,
    EXACT,
    INTEGER,
    IS_NUMBER,
    IS_OTHER,
    IS_UNDEFINED,
    REAL,
    Array,
    NotNumericError,
    Vector,
    classify,
)

Rows = Array | None
"""None is every row."""

_KEPT_COMPARISONS = 8
_NUMBER_TYPES: dict[type, int] = {bool: BOOLEAN, int: INTEGER, float: REAL}


def grown(array: Array, size: int) -> Array:
    """The array, or a copy with room for `size` items."""
    if size <= len(array):
        return array
    return np.concatenate([array, np.zeros(max(size, len(array)), array.dtype)])


def selected(array: Array, rows: Rows, size: int) -> Array:
    """`size` is the table's."""
    return array[:size] if rows is None else array.take(rows)


def as_key(value: Stored | None) -> tuple[object, ...]:
    """It keeps no expression or long text alive. A text's hash has 64 bits and a secret key."""
    text = value.text if isinstance(value, Expr) else value
    is_long = isinstance(text, str) and len(text) > LONGEST_SHARED
    return type(value), is_long, hash(text) if is_long else text


class Combinations:
    """The values of some attributes, as a code for each row. Equal rows have equal codes."""

    def __init__(self, names: tuple[str, ...], ads: list[ClassAd]) -> None:
        self.names = names
        self.results: dict[Hashable, Results] = {}
        """What was computed from these inputs, for whoever asks again."""
        values = [column_of(ads, name) for name in names]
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
            value, state = self.values.item(codes[0]), self.states.item(codes[0])
            return Vector(value, self.types, self.bound, state or None)
        states = None if self.all_numbers else self.states.take(codes)
        if states is not None and not states.any():
            states = None
        return Vector(self.values.take(codes), self.types, self.bound, states)


def _state(other: Stored | None) -> int:
    return IS_UNDEFINED if other is None else IS_OTHER


class Attribute:
    """One attribute: each row's number, or a code for whatever else the row has there."""

    def __init__(self, name: str, ads: list[ClassAd]) -> None:
        self.names = (name,)
        self.inputs: list[Stored | None] = [0]
        """By code. The first stands for all numbers."""
        self.expressions: dict[int, Expr] = {}
        """By code."""
        self.reads = References()
        """All that any of the expressions refers to."""
        self.absent: int | None = None
        """The code of the rows that lack the attribute."""
        self._known: dict[Stored | None, int] = {}
        self._spellings: dict[str, list[int]] = {}
        """The codes of the strings, by their lower case."""
        self._has_only_strings = True
        self._comparisons: dict[Hashable, Vector] = {}
        """Of all rows with a string, since the last change."""

        values = column_of(ads, name)
        kinds = set(map(type, values))
        self.first = values[0] if values else None
        self.is_uniform = len(kinds) == 1 and values[-1] == self.first
        """Every row has `first`."""
        self.is_uniform = self.is_uniform and values.count(self.first) == len(values)
        self.types = sum(_NUMBER_TYPES.get(kind, 0) for kind in kinds)
        self.numbers, self.codes = self._encode(values)
        self.bound = float(np.abs(self.numbers).max(initial=0))
        by_code = [IS_NUMBER, *map(_state, self.inputs[1:])]
        self.states = np.array(by_code, np.int8).take(self.codes)

    def put(self, row: int, ad: ClassAd) -> None:
        value = ad.lookup(self.names[0])
        if self._comparisons:
            self._comparisons = {}
        if self.is_uniform and value is not self.first:
            self.is_uniform = type(value) is type(self.first) and value == self.first
        if row >= len(self.codes):
            self.numbers, self.codes = grown(self.numbers, row + 1), grown(self.codes, row + 1)
            self.states = grown(self.states, row + 1)
        if isinstance(value, (int, float)) and (size := abs(value)) < EXACT:
            self.numbers[row] = value
            if len(self.inputs) > 1:
                self.codes[row], self.states[row] = 0, IS_NUMBER
            self.types |= _NUMBER_TYPES[type(value)]
            if size > self.bound:
                self.bound = float(size)
        else:
            self.numbers[row], self.codes[row] = 0, self._code(value)
            self.states[row] = _state(value)

    def equal_to(self, text: str, rows: Rows, size: int) -> Vector:
        """As `==` has it, for a column of strings."""
        if self.types or not self._has_only_strings:
            raise NotNumericError
        if rows is not None:
            return self._compared(text, self.codes.take(rows))
        known = self._comparisons.get(key := as_key(text))
        if known is None or len(known.values) != size:
            if len(self._comparisons) >= _KEPT_COMPARISONS:
                self._comparisons = {}
            known = self._comparisons[key] = self._compared(text, self.codes[:size])
        return known

    def _compared(self, text: str, codes: Array) -> Vector:
        spellings = self._spellings.get(fold_case(text), [-1])
        equal = codes == spellings[0] if len(spellings) == 1 else np.isin(codes, spellings)
        if self.absent is None:
            return Vector(equal, BOOLEAN, 1.0)
        return Vector(equal, BOOLEAN, 1.0, (codes == self.absent) * np.int8(IS_UNDEFINED))

    def _encode(self, values: list[Stored | None]) -> tuple[Array, Array]:
        size = len(values)
        if self.is_uniform:
            code = self._code(self.first)
            return np.full(size, 0 if code else self.first, float), np.full(size, code, np.intp)
        codes, numbers, others = np.zeros(size, np.intp), np.zeros(size), np.ones(size, bool)
        if self.types:
            cells = np.fromiter(values, object, size)
            found = np.fromiter(map(_NUMBER_TYPES.__contains__, map(type, values)), bool, size)
            numbers[found] = cells[found]
            others = ~(found & (np.abs(numbers) < EXACT))
            numbers[others], values = 0, cells[others].tolist()
        by_value = {value: self._code(value) for value in dict.fromkeys(values)}
        codes[others] = np.fromiter(map(by_value.get, values), np.intp, len(values))
        return numbers, codes

    def _code(self, value: Stored | None) -> int:
        if isinstance(value, (int, float)) and abs(value) < EXACT:
            return 0
        code = self._known.setdefault(value, len(self.inputs))
        if code < len(self.inputs):
            return code
        self.inputs.append(value)
        if value is None:
            self.absent = code
        elif isinstance(value, str):
            self._spellings.setdefault(fold_case(value), []).append(code)
        else:
            self._has_only_strings = False
            if isinstance(value, Expr):
                self.expressions[code] = value
                self.reads |= value.references()
        return code
