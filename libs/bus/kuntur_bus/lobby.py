"""Where outsiders' requests wait for their turn, while the pool's own traffic goes straight in."""

import asyncio
import logging
import time
import types
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any, NamedTuple, TypeVar, cast

from kuntur_bus.aside import aside
from kuntur_bus.clock import monotonic
from kuntur_bus.turns import Turns
from kuntur_proto.subjects import Principal, Role, is_guest

log = logging.getLogger(__name__)
T = TypeVar("T")

_MAX_ASIDE = 4
_STRETCH_S = 0.01
_REST_PER_STRETCH = 0.2
"""A commit takes several rounds of the event loop. In a rest, no request comes between them."""


def is_outsider(sender: Principal) -> bool:
    return sender.role in (Role.USER, Role.WEB) or is_guest(sender)


class Request(NamedTuple):
    serve: Callable[[], Awaitable[None]]
    turn_away: Callable[[], Awaitable[None]]


class Lobby:
    def __init__(self) -> None:
        self.turns = Turns[Request | asyncio.Event]()
        self._serving: asyncio.Task[None] | None = None
        self._unrested_s = 0.0
        self._threads: defaultdict[Principal, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._aside: Counter[Principal] = Counter()

    async def enter(self, sender: Principal, request: Request) -> None:
        if self.turns.offer(sender, request, monotonic()):
            self._open()
        else:
            await request.turn_away()

    async def next_turn(self, sender: Principal) -> None:
        """For long work, between its parts."""
        self.turns.resume(sender, called := asyncio.Event())
        self._open()
        await called.wait()

    async def on_account(self, sender: Principal, work: Coroutine[Any, Any, T]) -> T:
        """Charges the sender with the processor time that the work takes."""
        self.turns.count_open(sender, +1)
        try:
            return await _metered(work, lambda seconds: self._charge(sender, seconds))
        finally:
            self.turns.count_open(sender, -1)

    async def aside(self, sender: Principal, work: Callable[[], T]) -> T:
        """Each sender has one thread at a time."""
        self._aside[sender] += 1
        try:
            async with self._threads[sender]:
                return await aside(work)
        finally:
            self._aside[sender] -= 1

    def ignored(self) -> tuple[bytes, ...]:
        """How the subjects of their messages end."""
        senders = cast(list[Principal], self.turns.ignored(monotonic()))
        return tuple(f".{sender.signature}".encode() for sender in senders)

    def is_behind(self, sender: Principal) -> bool:
        return self._aside[sender] >= _MAX_ASIDE

    def close(self) -> None:
        if self._serving:
            self._serving.cancel()

    def _open(self) -> None:
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())

    def _charge(self, sender: object, seconds: float) -> None:
        self.turns.charge(sender, seconds)
        self._unrested_s += seconds

    async def _serve(self) -> None:
        while turn := self.turns.take():
            sender, item = turn
            try:
                await self._call(sender, item)
            except Exception:
                log.exception("failed to serve a request of %s", sender)
            await asyncio.sleep(0)  # What the handler has spawned begins, and is charged.
            if self._unrested_s > _STRETCH_S:
                worked_s, self._unrested_s = self._unrested_s, 0.0
                await asyncio.sleep(min(worked_s * _REST_PER_STRETCH, _STRETCH_S))

    async def _call(self, sender: object, item: Request | asyncio.Event) -> None:
        if isinstance(item, Request):
            await _metered(item.serve(), lambda seconds: self._charge(sender, seconds))
        else:
            item.set()
        for late in self.turns.overdue(monotonic()):
            assert isinstance(late, Request)
            await late.turn_away()


@types.coroutine
def _metered(work: Awaitable[T], charge: Callable[[float], None]) -> Generator[Any, Any, T]:
    """As `await work`, and tells how long it runs each time that it is resumed."""
    steps = work.__await__()
    thrown: BaseException | None = None
    while True:
        began = time.thread_time()
        try:
            awaited = steps.throw(thrown) if thrown else next(steps)
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            thrown = None
            charge(time.thread_time() - began)
        try:
            yield awaited
        except BaseException as error:
            thrown = error
