"""A watch over things that change: asked again and again, and answered once something has.

It holds keys, never values, so a thing that changes often is told once, as it is by then. Make
the answer in `Core.take_step` and put it among the step's replies: then it shows only what is
committed. None of this is logged; whoever watches starts afresh with the next schedd.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

_PAGE_KEYS = 1000
_PAGE_BYTES = 4 << 20


class Page(NamedTuple):
    reply_to: str
    number: int
    caught_up: bool


class Watcher(Generic[K]):
    def __init__(self, keys: Iterable[K] = ()) -> None:
        self._changed: OrderedDict[K, None] = OrderedDict.fromkeys(keys)
        self._number = 0
        self._last_page: list[K] = []
        self._reply_to: str | None = None
        self._answer_by = 0.0

    def touch(self, key: K) -> None:
        self._changed[key] = None

    def ask(self, seen: int, reply_to: str, answer_by: float) -> None:
        """`seen` is the number of the last page that arrived. An earlier question is forgotten."""
        if seen != self._number:
            for key in reversed(self._last_page):
                self._changed[key] = None
                self._changed.move_to_end(key, last=False)
        self._last_page = []
        self._reply_to, self._answer_by = reply_to, answer_by

    def take(self, now: float, add: Callable[[K], int]) -> Page | None:
        """If an answer is due, calls `add` for each key in it, which returns the bytes it added.

        The first key is free, so that one huge ad does not leave those who share it a page each.
        """
        if self._reply_to is None or not (
            self._changed or self._number == 0 or now >= self._answer_by
        ):
            return None
        keys, size = self._last_page, 0
        while self._changed and len(keys) < _PAGE_KEYS and size < _PAGE_BYTES:
            key, _ = self._changed.popitem(last=False)
            added = add(key)
            size += added if keys else 0
            keys.append(key)
        self._number += 1
        page = Page(self._reply_to, self._number, caught_up=not self._changed)
        self._reply_to = None
        return page
