"""The loop that turns a service's core."""

import asyncio
from collections.abc import Awaitable, Callable


class Steps:
    """Turns a core, one step at a time. Whatever arrives during one shares the next."""

    def __init__(self) -> None:
        self._work = asyncio.Event()
        self._next_done = asyncio.Event()

    def wake(self) -> None:
        self._work.set()

    async def taken(self) -> None:
        """Returns after a step that began later than this call."""
        self._work.set()
        await self._next_done.wait()

    async def run(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            done, self._next_done = self._next_done, asyncio.Event()
            await step()
            done.set()
