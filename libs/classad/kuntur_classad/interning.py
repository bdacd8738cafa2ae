"""One object for each key, for as long as it is in use or was made lately."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Interned(Generic[K, V]):
    """Callers try `recent` themselves, since a call would cost more than the look-up."""

    def __init__(self, make: Callable[[K], V], size: Callable[[K], int], room: int) -> None:
        """`room` is for the sizes of those that nothing else holds."""
        self.recent: dict[K, V] = {}
        self._in_use: WeakValueDictionary[K, V] = WeakValueDictionary()
        self._make, self._size = make, size
        self._room = self._free = room

    def add(self, key: K) -> V:
        value = self._in_use.get(key)
        if value is None:
            value = self._make(key)
        # A large one must not push itself out.
        taken = min(self._size(key), self._room // 4)
        if taken > self._free:
            older, self.recent, self._free = self.recent, {}, self._room
            self._in_use.update(older.copy())  # Another thread may still be adding to it.
        self.recent[key] = value
        self._free -= taken
        return value
