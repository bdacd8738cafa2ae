"""Serving stored events to readers, from a cursor on and without a gap.

Readers hold their own cursors, so the collector keeps nothing for them and a slow one slows no
other.
"""

import asyncio
import contextlib
import re
from typing import NamedTuple, Self

from kuntur_bus.errors import RefusedError
from kuntur_bus.events import EventBatch
from kuntur_bus.pages import bad_cursor
from kuntur_bus.shelf import Bounds, Stream
from kuntur_proto.events import Event, EventPage, ReadEvents, event_time
from kuntur_proto.wire import Refusal, decode

_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,9})\.([0-9]{1,18})")
_PAGE_BATCHES = 16
_MAX_WAIT_S = 60.0


class Cursor(NamedTuple):
    batch: int
    unread: int = 0
    """How many events at the end of that batch are still to come."""
    stamp: int = 0
    """When the batch was stored. A stream that was made anew or restored gives its numbers to
    other batches, and only this tells them apart."""

    def __str__(self) -> str:
        return ".".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := _CURSOR.fullmatch(text)):
            raise bad_cursor(text)
        return cls(*map(int, parts.groups()))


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
        if request.cursor is None:
            cursor = await self._before(request.since, bounds)
        else:
            cursor = await self._checked(Cursor.parse(request.cursor), bounds)
        first = cursor.batch if cursor.unread else cursor.batch + 1
        if first > bounds.last and request.wait_s:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stored.wait(), min(request.wait_s, _MAX_WAIT_S))
            bounds = await self._stream.bounds()

        earliest = event_time(request.since) if request.since and not request.cursor else ""
        may_skip = request.cursor is None and request.since is not None
        numbers = range(first, min(first + _PAGE_BATCHES, bounds.last + 1))
        events: list[tuple[str, Event]] = []
        for number, data in zip(numbers, await self._stream.read(numbers), strict=True):
            if data is None and may_skip:  # The oldest batches have expired just now.
                cursor, events = Cursor(number), []
                continue
            if data is None:
                raise _expired(cursor)
            batch = decode(data, EventBatch)
            unread = cursor.unread or len(batch.events)
            cursor = Cursor(number, 0, _stamp(batch))
            for read, event in enumerate(batch.events[-unread:], 1):
                if event.time >= earliest and request.filter.takes(event):
                    events.append((f"{number}.{unread - read}.{cursor.stamp}", event))
        return EventPage(events, str(cursor), caught_up=numbers.stop > bounds.last)

    async def _batch(self, number: int) -> EventBatch | None:
        (data,) = await self._stream.read(range(number, number + 1)) if number else (None,)
        return None if data is None else decode(data, EventBatch)

    async def _checked(self, cursor: Cursor, bounds: Bounds) -> Cursor:
        """A batch that was read to its end may have expired: nothing is missed by that."""
        if cursor.batch > bounds.last:
            raise _foreign(cursor)
        if (batch := await self._batch(cursor.batch)) is None:
            if cursor.unread or cursor.batch + 1 < bounds.first:
                raise _expired(cursor)
        elif _stamp(batch) != cursor.stamp or cursor.unread > len(batch.events):
            raise _foreign(cursor)
        return cursor

    async def _before(self, since: float | None, bounds: Bounds) -> Cursor:
        """The end of the last batch that was stored before then. None is now."""
        low, high = bounds.last + 1 if since is None else bounds.first, bounds.last + 1
        while since and low < high:
            middle = (low + high) // 2
            batch = await self._batch(middle)
            if batch is None or batch.stored_at < since:
                low = middle + 1
            else:
                high = middle
        batch = await self._batch(low - 1)
        return Cursor(low - 1, 0, _stamp(batch) if batch else 0)


def _stamp(batch: EventBatch) -> int:
    return int(batch.stored_at * 1e6)


def _expired(cursor: Cursor) -> RefusedError:
    reason = f"the events after cursor {cursor} are older than EVENT_RETENTION, and are gone"
    return RefusedError(Refusal(reason, "read from the start to get those that are left"))


def _foreign(cursor: Cursor) -> RefusedError:
    reason = (
        f"{cursor} is not a cursor of this pool's events: it is another pool's, or from before "
        "they were restored or made anew"
    )
    return RefusedError(Refusal(reason, "read from the start to get those that there are"))
