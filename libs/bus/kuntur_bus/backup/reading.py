"""Reads a running pool's streams, so that each queue is as it was at one moment.

JetStream's own snapshots do not serve: it takes them of one stream at a time, whenever it is
asked. A queue's history would then hold jobs that its log has yet to finish, or lack some that the
log has handed over, and its spool could lack a bundle that the log names.
"""

import itertools
from collections.abc import AsyncIterator, Iterator

from kuntur_bus.backup.parts import LogBegins, LogPiece, Part, StreamBegins
from kuntur_bus.backup.streams import PATIENCE_S, ArchivedStream, log_writers, stream_names
from kuntur_bus.chunks import split
from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import EVENT_STREAM, LOGS, stream_name
from kuntur_bus.errors import BusError, DamagedStoreError
from kuntur_bus.log import Log, Recovery
from kuntur_bus.shelf import Chunker
from kuntur_proto.subjects import Principal, Role

_LOG_TRIES = 5


async def read_pool(bus: Bus) -> AsyncIterator[Part]:
    names = await stream_names(bus)
    ends: dict[str, int] = {}
    for writer in log_writers(names):
        async for part in _Reader(bus, writer, names).read(ends):
            yield part
    # After the logs, so that it has every event that they count as stored.
    if EVENT_STREAM in names:
        ends[EVENT_STREAM] = (await ArchivedStream(bus, EVENT_STREAM, "").bounds()).last
    for name, last in ends.items():
        stream = ArchivedStream(bus, name, "")
        first = min((await stream.bounds()).first, last + 1)
        yield StreamBegins(name, await stream.settings(), first)
        async for message in stream.scan(first, last):
            yield message


class _Reader:
    """Of one log, with the spool and the history that a schedd has beside it."""

    def __init__(self, bus: Bus, writer: Principal, names: list[str]) -> None:
        def stream(kind: str) -> ArchivedStream:
            return ArchivedStream(bus, stream_name(kind, writer.name), "")

        def beside(kind: str) -> ArchivedStream | None:
            is_there = writer.role is Role.SCHEDD and stream(kind).name in names
            return stream(kind) if is_there else None

        self._writer = writer
        self._records, self._snapshots = map(stream, LOGS[writer.role])
        self._history, self._spool = beside("history"), beside("spool")
        self._spooled_up_to = 0
        self._met_gap = False

    async def read(self, ends: dict[str, int]) -> AsyncIterator[Part]:
        """Adds to `ends` where the history is to end."""
        if self._spool:
            yield StreamBegins(self._spool.name, await self._spool.settings(), None)
            async for message in self._catch_up():
                yield message
        deadline, failures = None, 0
        while True:
            removed = await self._removed()
            moment, finished = await self._choose_moment()
            # What the log names by now was stored before, and is read here if it was not above.
            # A gap may be such a bundle, unless it was there before the moment.
            async for message in self._catch_up():
                yield message
            if not self._met_gap or removed == await self._removed():
                try:
                    recovery = await Log(self._records, self._snapshots, Chunker("")).read(moment)
                    break
                except DamagedStoreError:  # Its writer may just have compacted it.
                    if (failures := failures + 1) == _LOG_TRIES:
                        raise
            if monotonic() > (deadline := deadline or monotonic() + 5 * PATIENCE_S):
                raise self._too_busy()
        if self._history:
            ends[self._history.name] = finished
        if moment:
            yield LogBegins(self._writer, recovery.snapshot is not None)
            for piece in _pieces(recovery):
                yield piece

    async def _choose_moment(self) -> tuple[int, int]:
        """The last messages of the log and of the history, as they were at once."""
        deadline = monotonic() + PATIENCE_S
        while monotonic() < deadline:
            finished = await self._finished()
            moment = (await self._records.bounds()).last
            if finished == await self._finished():
                return moment, finished
        raise self._too_busy()

    async def _catch_up(self) -> AsyncIterator[Part]:
        if self._spool:
            last = (await self._spool.bounds()).last
            missing = last - self._spooled_up_to
            async for message in self._spool.scan(self._spooled_up_to + 1, last):
                missing -= 1
                yield message
            self._spooled_up_to, self._met_gap = last, missing > 0

    async def _finished(self) -> int:
        return (await self._history.bounds()).last if self._history else 0

    async def _removed(self) -> int:
        return await self._spool.removed() if self._spool else 0

    def _too_busy(self) -> BusError:
        return BusError(
            f"the state of the {self._writer} changes faster than it can be read; "
            "try again at a quieter time, or from a machine that is nearer to the servers"
        )


def _pieces(recovery: Recovery) -> Iterator[LogPiece]:
    snapshots = [] if recovery.snapshot is None else [recovery.snapshot]
    for value in itertools.chain(snapshots, recovery.entries):
        for chunk in split("", value):
            yield LogPiece(chunk.data, chunk.index + 1 == chunk.count)
