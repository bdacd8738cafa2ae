"""Serving stored events to readers, from a cursor on and without a gap.

A cursor is `<batch>.<events of it already read>`. Readers hold their own, so the collector keeps
nothing for them and a slow one slows no other.
"""

import asyncio
import contextlib
import re

from kuntur_bus.errors import RefusedError
from kuntur_bus.events import EventBatch
from kuntur_bus.pages import bad_cursor
from kuntur_bus.shelf import Bounds, Stream
from kuntur_proto.events import Event, EventPage, ReadEvents, event_time
from kuntur_proto.wire import Refusal, decode

_CURSOR = re.compile(r"([1-9][0-9]{0,18})\.([0-9]{1,9})")
_PAGE_BATCHES = 16
_MAX_WAIT_S = 60.0


class EventReader:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._stored = asyncio.Event()

    def on_stored(self) -> None:
        self._stored.set()
        self._stored = asyncio.Event()

    async def read(self, request: ReadEvents) -> EventPage:
        stored = self._stored
        bounds = await self._stream.bounds()
        batch, skip = await self._start(request, bounds)
        if batch > bounds.last and request.wait_s:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stored.wait(), min(request.wait_s, _MAX_WAIT_S))
            bounds = await self._stream.bounds()

        earliest = event_time(request.since) if request.since and not request.cursor else ""
        numbers = range(batch, min(batch + _PAGE_BATCHES, bounds.last + 1))
        events: list[tuple[str, Event]] = []
        for number, data in zip(numbers, await self._stream.read(numbers), strict=True):
            if data is None:
                raise _expired(f"{number}.{skip}")
            for read, event in enumerate(decode(data, EventBatch).events[skip:], skip + 1):
                if event.time >= earliest and request.filter.takes(event):
                    events.append((f"{number}.{read}", event))
            skip = 0
        return EventPage(events, f"{numbers.stop}.0", caught_up=numbers.stop > bounds.last)

    async def _start(self, request: ReadEvents, bounds: Bounds) -> tuple[int, int]:
        if request.cursor is not None:
            cursor = _CURSOR.fullmatch(request.cursor)
            if not cursor or int(cursor[1]) > bounds.last + 1:
                raise bad_cursor(request.cursor)
            if int(cursor[1]) < bounds.first:
                raise _expired(request.cursor)
            return int(cursor[1]), int(cursor[2])
        if request.since is None:
            return bounds.last + 1, 0
        low, high = bounds.first, bounds.last + 1
        while request.since and low < high:
            middle = (low + high) // 2
            (data,) = await self._stream.read(range(middle, middle + 1))
            if data is None or decode(data, EventBatch).stored_at < request.since:
                low = middle + 1
            else:
                high = middle
        return low, 0


def _expired(cursor: str) -> RefusedError:
    reason = f"the events after cursor {cursor} are older than EVENT_RETENTION, and are gone"
    return RefusedError(Refusal(reason, "read from the start to get those that are left"))
