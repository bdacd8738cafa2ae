"""Ads by column. A column is made when an expression first asks for it."""

from collections.abc import Hashable, Set
from itertools import islice
from typing import Generic, TypeVar

from ..ad import ClassAd
from ..limits import current_turn
from .column import Attribute, Combinations

Key = TypeVar("Key", bound=Hashable)

_STEPS_PER_CELL = 4
_FEW_NAMES = 8


class Table(Generic[Key]):
    """Rows are dense, so a row's number may change when another is removed."""

    def __init__(self, kept: int = 64) -> None:
        """The first columns are what ordinary expressions read. So many cost nobody anything, and
        nobody displaces them. There are never more than four times as many."""
        self._kept = kept
        self.ads: list[ClassAd] = []
        self.keys: list[Key] = []
        self.rows: dict[Key, int] = {}
        self._columns: dict[str | tuple[str, ...], Attribute | Combinations] = {}

    def __len__(self) -> int:
        return len(self.ads)

    def put(self, key: Key, ad: ClassAd, only: Set[str] | None = None) -> int:
        """Call it again whenever the ad has changed, with the names that may have, if known.

        Returns the row.
        """
        row = self.rows.setdefault(key, len(self.ads))
        if row == len(self.ads):
            self.ads.append(ad)
            self.keys.append(key)
            only = None
        self.ads[row] = ad
        most, bloated = 2 * len(self.ads) + 1000, []
        for label, column in self._columns.items():
            if only is None or not only.isdisjoint(column.names):
                column.put(row, ad)
                if len(column.inputs) > most:
                    bloated.append(label)
        # Values that no row has any more are shed by starting afresh.
        for label in bloated:
            del self._columns[label]
        return row

    def remove(self, key: Key) -> None:
        row = self.rows.pop(key)
        last_key, last_ad = self.keys.pop(), self.ads.pop()
        if last_key != key:
            self.rows[last_key], self.keys[row] = row, last_key
            self.put(last_key, last_ad)

    def drop_columns(self) -> None:
        self._columns = {}

    def attribute(self, name: str) -> Attribute:
        column = self._columns.get(name)
        if not isinstance(column, Attribute):
            self._make_room(1)
            column = self._columns[name] = Attribute(name, self.ads)
        return column

    def combinations(self, names: tuple[str, ...]) -> Combinations:
        column = self._columns.get(names)
        if not isinstance(column, Combinations):
            self._make_room(len(names))
            column = self._columns[names] = Combinations(names, self.ads)
        return column

    def _make_room(self, names: int) -> None:
        # Jobs can name any attribute, and each column makes every update a little slower.
        if len(self._columns) >= 4 * self._kept:
            self._columns = dict(islice(self._columns.items(), self._kept))
        turn, steps = current_turn(), _STEPS_PER_CELL * names * len(self.ads)
        if names > _FEW_NAMES:
            turn.spend(steps)
        elif len(self._columns) >= self._kept:
            turn.spend()
            turn.add(steps)
