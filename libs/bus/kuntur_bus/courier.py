"""Handing items to something slow, in order and in batches, without holding up their source."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Courier(Generic[T]):
    """An item that finds the courier resting goes at once. Under load, batches form."""

    def __init__(
        self, deliver: Callable[[list[T]], Awaitable[None]], *, batch_items: int, rest_s: float
    ) -> None:
        self._deliver = deliver
        self._batch_items = batch_items
        self._rest_s = rest_s
        self._items: deque[T] = deque()
        self._added = 0
        self._delivered = 0
        self._work = asyncio.Event()
        self._hurry = asyncio.Event()
        self._progress = asyncio.Condition()

    def __len__(self) -> int:
        return self._added - self._delivered

    def add(self, item: T) -> None:
        self._items.append(item)
        self._added += 1
        self._work.set()

    async def flush(self) -> None:
        """Returns when all that was added before has been delivered."""
        if len(self):
            wanted = self._added
            self._hurry.set()
            async with self._progress:
                await self._progress.wait_for(lambda: self._delivered >= wanted)

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            self._hurry.clear()
            size = min(len(self._items), self._batch_items)
            await self._deliver([self._items.popleft() for _ in range(size)])
            self._delivered += size
            async with self._progress:
                self._progress.notify_all()
            if len(self._items) < self._batch_items:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._rest_s):
                        await self._hurry.wait()
            if self._items:
                self._work.set()
