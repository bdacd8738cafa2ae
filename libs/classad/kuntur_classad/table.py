"""Many ads as one shared ad and a compact row for each."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from .ad import ClassAd, Stored
from .expr import Expr
from .layout import shared_layout
from .plain import load_values, plain_value


class AdTable:
    """None in a row: that ad lacks the attribute. No column is also in `shared`."""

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
        if not all(map(_is_plain, itertools.chain.from_iterable(self.rows))):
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
        if not isinstance(rows, (list, tuple)) or not all(
            isinstance(row, (list, tuple)) and len(row) == len(columns) for row in rows
        ):
            raise ValueError(f"a table's rows must be lists of {len(columns)} values")
        return AdTable(shared, columns, [tuple(load_values(columns, r, gaps=True)) for r in rows])


def _is_plain(value: Stored | None) -> bool:
    return value.isascii() if type(value) is str else type(value) is not Expr
