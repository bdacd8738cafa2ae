"""Many ads as one shared ad and a compact row for each."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, overload

from .ad import ClassAd, Stored
from .expr import Expr
from .layout import shared_layout
from .limits import MAX_INTEGER, MIN_INTEGER
from .plain import load_values, plain_value
from .values import fold_case

_LONG_COLUMN = 100


class AdTable:
    """None in a row: that ad lacks the attribute. On the wire, no column is also in `shared`."""

    # Not a dataclass, which a serialiser would take apart instead of asking for `to_plain`.
    __slots__ = ("columns", "rows", "shared")

    def __init__(
        self, shared: ClassAd, columns: tuple[str, ...], rows: list[tuple[Stored | None, ...]]
    ) -> None:
        self.shared = shared
        self.columns = columns
        self.rows = rows

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, AdTable):
            return NotImplemented
        return (self.shared, self.columns, self.rows) == (other.shared, other.columns, other.rows)

    def __repr__(self) -> str:
        return f"AdTable({self.shared!r}, {self.columns!r}, {self.rows!r})"

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[ClassAd]:
        layout = shared_layout(self.columns)
        return (ClassAd.from_layout(layout, list(row), self.shared) for row in self.rows)

    def ad(self, index: int) -> ClassAd:
        """A new child of `shared`. Writing to it leaves the table as it is."""
        return ClassAd.from_layout(shared_layout(self.columns), list(self.rows[index]), self.shared)

    def to_plain(self) -> dict[str, object]:
        rows: Sequence[object] = self.rows
        if not all(map(_is_plain, _transposed(self.rows, len(self.columns)))):
            rows = [[v if v is None else plain_value(v) for v in row] for row in self.rows]
        return {"shared": self.shared.to_plain(), "columns": list(self.columns), "rows": rows}

    @staticmethod
    def from_plain(obj: object) -> AdTable:
        """The table that `to_plain` gave. Raises ValueError for anything else."""
        if not isinstance(obj, dict):
            raise ValueError(f"a table of ads must be a map, not {type(obj).__name__}")
        shared = ClassAd.from_plain(obj.get("shared"))
        columns, rows = obj.get("columns"), obj.get("rows")
        if not isinstance(columns, (list, tuple)) or not all(isinstance(c, str) for c in columns):
            raise ValueError("a table's columns must be a list of names")
        columns = tuple(columns)
        if not shared_layout(columns).distinct or any(name in shared for name in columns):
            raise ValueError("a table has a column twice, or one that is also in its shared ad")
        if not (
            isinstance(rows, (list, tuple))
            and {list, tuple}.issuperset(map(type, rows))
            and {len(columns)}.issuperset(map(len, rows))
        ):
            raise ValueError(f"a table's rows must be lists of {len(columns)} values")
        loaded = map(_loaded, columns, _transposed(rows, len(columns)))
        return AdTable(shared, columns, list(zip(*loaded, strict=True)) or [()] * len(rows))


class AdChain(Sequence[ClassAd]):
    """Tables and lists of ads, end to end and only to be read. A column makes no ads."""

    def __init__(self, parts: Iterable[AdTable | Sequence[ClassAd]]) -> None:
        self.parts = list(parts)
        self._starts = list(accumulate(map(len, self.parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[ClassAd]:
        return iter(self._ads)

    @overload
    def __getitem__(self, index: int) -> ClassAd: ...
    @overload
    def __getitem__(self, index: slice) -> list[ClassAd]: ...
    def __getitem__(self, index: int | slice) -> ClassAd | list[ClassAd]:
        if isinstance(index, slice) or "_ads" in vars(self) or not 0 <= index < len(self):
            return self._ads[index]
        number = bisect(self._starts, index) - 1
        part, index = self.parts[number], index - self._starts[number]
        return part.ad(index) if isinstance(part, AdTable) else part[index]

    @cached_property
    def _ads(self) -> list[ClassAd]:
        return list(chain.from_iterable(self.parts))


def column_of(ads: Iterable[ClassAd], name: str) -> list[Stored | None]:
    """The attribute of each ad. Neighbours from one table have it in the same place."""
    key = fold_case(name)
    values: list[Stored | None] = []
    if isinstance(ads, AdChain):
        for part in ads.parts:
            values += column_of(part, name)
        return values
    if isinstance(ads, AdTable):
        if (position := shared_layout(ads.columns).positions.get(key)) is None:
            return [ads.shared.lookup(key)] * len(ads)
        return list(map(itemgetter(position), ads.rows))
    layout = parent = position = inherited = None
    for ad in ads:
        if ad._layout is not layout or ad.parent is not parent:
            layout, parent = ad._layout, ad.parent
            position = layout.positions.get(key)
            inherited = None if parent is None else parent.lookup(key)
        values.append(inherited if position is None else ad._values[position])
    return values


def varies(values: Sequence[object]) -> bool:
    """1, 1.0 and true are equal to Python, but not to a ClassAd."""
    first = values[0]
    if first != values[-1] or values.count(first) < len(values):
        return True
    return isinstance(first, int | float) and len(set(map(type, values))) > 1


def _transposed(rows: Sequence[Sequence[Any]], width: int) -> Iterator[list[Any]]:
    cells = list(chain.from_iterable(rows))
    return (cells[index::width] for index in range(width))


def _is_plain(column: list[Any]) -> bool:
    kinds = set(map(type, column))
    if kinds == {str}:
        return all(map(str.isascii, column))
    return Expr not in kinds and (
        str not in kinds or all(value.isascii() for value in column if type(value) is str)
    )


def _loaded(name: str, column: list[Any]) -> Sequence[Stored | None]:
    """Equal strings become one. Those of a long column are not worth sharing with other ads."""
    kinds = set(map(type, column)) if len(column) > _LONG_COLUMN else None
    if kinds == {int} and min(column) >= MIN_INTEGER and max(column) <= MAX_INTEGER:
        return column
    if kinds == {str}:
        shared: dict[str, str] = {}
        return list(map(shared.setdefault, column, column))
    return load_values([name] * len(column), column, gaps=True)
