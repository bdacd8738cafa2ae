"""How a halt or a failure cuts short whatever step a run is at."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from kuntur_proto.jobs import Evicted, Failed


class EndedError(Exception):
    def __init__(self, outcome: Failed | Evicted) -> None:
        self.outcome = outcome


class Halting:
    def __init__(self) -> None:
        self.eviction: Evicted | None = None
        self.killed = False
        """The grace is over."""
        self.spared = False
        """The work in hand goes on after a halt, until its grace is over."""
        self._waiting: asyncio.Timeout | None = None

    def is_halted(self) -> bool:
        return self.eviction is not None

    def check(self) -> None:
        if self.eviction and (self.killed or not self.spared):
            raise EndedError(self.eviction)

    async def unless_halted(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """For work that may take any time, and that a halt cuts short."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._waiting:
                return unless_failed(await work())
        except TimeoutError:
            self.check()
            raise
        finally:
            self._waiting = None

    def stop_waiting(self) -> None:
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(asyncio.get_running_loop().time())


def unless_failed(answer: Any) -> Any:
    if isinstance(answer, Failed):
        raise EndedError(answer)
    return answer
