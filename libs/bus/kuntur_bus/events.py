"""Publishing events: live to whoever listens, and in batches to the pool's event stream."""

import itertools
import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import msgspec
import orjson

from kuntur_bus.courier import Courier
from kuntur_bus.credentials import EVENT_STREAM, EVENTS_STORED
from kuntur_bus.streams import NatsStream
from kuntur_proto.events import Detail, Event, make_event
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import store_subject
from kuntur_proto.wire import Message, decode, encode

if TYPE_CHECKING:
    from kuntur_bus.service import Shell

log = logging.getLogger(__name__)

_BATCH_EVENTS = 500
_BATCH_BYTES = 256 * 1024
_MAX_BACKLOG_EVENTS = 100_000
_numbers = itertools.count(1)


class EventBatch(Message, frozen=True):
    stored_at: float
    mark: int
    """The writer's number for the last event."""
    events: list[Event]


def _retention(retention_s: int) -> dict[str, int]:
    # The server refuses an age below the window in which it looks for duplicates.
    return {"max_age": retention_s * 10**9, "duplicate_window": 10**9}


def _as_json(event: Event) -> bytes:
    return orjson.dumps(msgspec.structs.asdict(event))


def _shortened(value: object) -> object:
    """An event that the bus refused would stop its writer, again after every restart."""
    if isinstance(value, dict) and len(orjson.dumps(value)) > _BATCH_BYTES // 8:
        return {"...": f"{len(value)} entries, too large for an event"}
    return clip(value) if isinstance(value, str) else value


class EventPublisher:
    def __init__(
        self,
        shell: "Shell",
        stream: NatsStream,
        on_stored: Callable[[int], None] = lambda mark: None,
    ) -> None:
        self.stream = stream
        self._bus = shell.bus
        self._on_stored = on_stored
        self._courier = Courier(self._store, batch_items=_BATCH_EVENTS, rest_s=0.1)
        shell.spawn(self._courier.run())

    @classmethod
    async def open(
        cls, shell: "Shell", retention_s: int, on_stored: Callable[[int], None] = lambda mark: None
    ) -> Self:
        stream = await NatsStream.open(
            shell.bus,
            EVENT_STREAM,
            store_subject("events", shell.bus.principal),
            subjects=["kuntur.store.events.>"],
            **_retention(retention_s),
            republish={"src": "kuntur.store.events.>", "dest": EVENTS_STORED, "headers_only": True},
        )
        return cls(shell, stream, on_stored)

    async def set_retention(self, retention_s: int) -> None:
        await self.stream.configure(**_retention(retention_s))

    async def last_stored(self) -> str | None:
        """The id of this writer's last event in the stream."""
        _, last = await self.stream.read_last()
        return decode(last, EventBatch).events[-1].id if last else None

    async def publish(self, event: Event, mark: int) -> None:
        """For an event that its writer keeps until `on_stored` is called with its mark."""
        data = _as_json(event)
        if len(data) > _BATCH_BYTES:
            fields = {name: _shortened(value) for name, value in event.data.items()}
            event = msgspec.structs.replace(event, data=fields)
            data = _as_json(event)
        self._courier.add((event, mark, len(data)))
        await self._bus.publish(event.bus_subject, data)

    async def announce(self, subject: str, detail: Detail) -> None:
        """For an event about soft state, which is not worth running out of memory for."""
        if len(self._courier) >= _MAX_BACKLOG_EVENTS:
            log.warning("dropped an event about %s: the event stream is too far behind", subject)
            return
        number = next(_numbers)
        id = f"{self._bus.instance}.{number}"
        await self.publish(make_event(self._bus.principal, id, time.time(), subject, detail), 0)

    async def flush(self) -> None:
        await self._courier.flush()

    async def _store(self, items: list[tuple[Event, int, int]]) -> None:
        events: list[Event] = []
        batch_bytes = 0
        for count, (event, mark, size) in enumerate(items, 1):
            events.append(event)
            batch_bytes += size
            if batch_bytes >= _BATCH_BYTES or count == len(items):
                await self.stream.append(encode(EventBatch(time.time(), mark, events)))
                self._on_stored(mark)
                events, batch_bytes = [], 0
