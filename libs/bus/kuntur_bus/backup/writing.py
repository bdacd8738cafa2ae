"""Writes a backup's parts to servers that no service but the startds is using.

The pool went on after the backup, and others remember how far it got. So each log is given
numbers above any that it can have reached: its writer's epoch and its fence rise, and never fall.
"""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kuntur_bus.backup.parts import LogBegins, LogPiece, Part, StreamBegins, StreamMessage
from kuntur_bus.backup.streams import ArchivedStream, log_writers, stream_names
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import EVENT_STREAM, LOGS, STORES, stream_name
from kuntur_bus.errors import NoAnswerError, NoListenerError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from kuntur_proto.admin import GetKnobs, KnobValues
from kuntur_proto.subjects import (
    ANY_INSTANCE,
    COLLECTOR,
    NEGOTIATOR,
    ROUTER,
    Address,
    Principal,
    store_subject,
)

_ANSWER_S = 3.0
_HEADROOM = 10**9
"""Between a log that is replaced and its successor, whatever the clock says."""


async def stored_writers(bus: Bus) -> list[Principal]:
    """Those whose logs the servers have now."""
    return log_writers(await stream_names(bus))


async def running_services(bus: Bus) -> list[Address]:
    """Of those that write to streams. Standbys count, and so does one that is frozen."""
    logged = (Address(*writer) for writer in await stored_writers(bus))
    running = []
    for service in dict.fromkeys((*logged, NEGOTIATOR, COLLECTOR, ROUTER)):
        try:
            await bus.request_any(service, GetKnobs(()), KnobValues, _ANSWER_S, ANY_INSTANCE)
        except NoListenerError:
            continue
        except NoAnswerError:
            pass
        running.append(service)
    return running


async def write_pool(bus: Bus, writers: Sequence[Principal], parts: Iterable[Part]) -> None:
    """Replaces all that is stored. `writers` are those whose logs are among the parts.

    A log is damaged from when it is made until it is whole, which is after all else. So if this is
    interrupted, no schedd starts on what it has left.
    """
    base = await _clear(bus)
    logs = {writer: await _empty_log(bus, writer, base) for writer in writers}
    streams: dict[str, _Filling] = {}
    unsealed: list[Log] = []
    pieces: list[bytes] = []
    for part in parts:
        match part:
            case StreamBegins():
                streams[part.name] = await _Filling.begin(bus, part)
            case StreamMessage():
                await streams[part.stream].add(part)
            case LogBegins():
                unsealed.append(log := logs[part.writer])
                is_snapshot = part.has_snapshot
            case LogPiece():
                pieces.append(part.data)
                if part.is_last:
                    await log.refill(b"".join(pieces), is_snapshot=is_snapshot)
                    pieces, is_snapshot = [], False
    for log in unsealed:
        await log.seal(base)


async def _clear(bus: Bus) -> int:
    """Returns the number after which the new logs begin: no log stores a message a microsecond."""
    names, base = await stream_names(bus), time.time_ns() // 1000
    for writer in log_writers(names):
        records = ArchivedStream(bus, stream_name(LOGS[writer.role][0], writer.name), "")
        base = max(base, (await records.bounds()).last + _HEADROOM)
    prefixes = tuple(stream_name(kind, "-")[:-1] for kinds in STORES.values() for kind in kinds)
    for name in names:
        if name == EVENT_STREAM or name.startswith(prefixes):
            await ArchivedStream(bus, name, "").delete()
    return base


async def _empty_log(bus: Bus, writer: Principal, base: int) -> Log:
    records, snapshots = [
        await ArchivedStream.open(bus, stream_name(kind, writer.name), store_subject(kind, writer))
        for kind in LOGS[writer.role]
    ]
    await records.begin_at(base + 1)
    log = Log(records, snapshots, Chunker(bus.instance))
    log.last = base
    return log


class _Filling:
    def __init__(self, stream: ArchivedStream, first: int | None) -> None:
        self._stream = stream
        self._keeps_numbers = first is not None
        self._last = (first or 1) - 1

    @classmethod
    async def begin(cls, bus: Bus, part: StreamBegins) -> "_Filling":
        stream = await ArchivedStream.open(bus, part.name, "", **part.settings)
        await stream.begin_at(part.first or 1)
        return cls(stream, part.first)

    async def add(self, message: StreamMessage) -> None:
        while self._keeps_numbers and self._last + 1 < message.number:
            await self._append(replace(message, data=b""))
            await self._stream.erase(self._last)
        await self._append(message)

    async def _append(self, message: StreamMessage) -> None:
        await self._stream.put(message, after=self._last)
        self._last += 1
