"""How many hooks run at once, and whose is next."""

import asyncio
from collections import Counter, deque


class Turns:
    """An owner who has no hook running never waits, so others' hanging hooks hold nobody up."""

    def __init__(self) -> None:
        self._most = self._most_per_owner = 1
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    def limit(self, most: int, most_per_owner: int) -> None:
        self._most, self._most_per_owner = most, most_per_owner
        self._grant()

    async def take(self, owner: str) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner, deque()).append(turn)
        self._grant()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back(owner)
            raise

    def give_back(self, owner: str) -> None:
        self._running -= Counter([owner])
        self._grant()

    def _grant(self) -> None:
        """To whoever has fewest running, and among those to whoever was served longest ago."""
        while self._waiting:
            owner = min(self._waiting, key=self._running.__getitem__)
            own = self._running[owner]
            if own and (own >= self._most_per_owner or self._running.total() >= self._most):
                return
            line = self._waiting.pop(owner)
            if not (turn := line.popleft()).cancelled():
                self._running[owner] += 1
                turn.set_result(None)
            if line:
                self._waiting[owner] = line
