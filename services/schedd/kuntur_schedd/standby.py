"""A copy of the stored queue and history, kept up to date until it is time to take over."""

import asyncio
import contextlib
import logging
from functools import partial
from pathlib import Path
from typing import Self

from kuntur_bus.aside import aside
from kuntur_bus.connection import Bus
from kuntur_bus.errors import RESTORE, DamagedStoreError
from kuntur_bus.log import Log, Recovery
from kuntur_bus.seats import Seats
from kuntur_bus.shelf import Chunker
from kuntur_bus.streams import NatsStream
from kuntur_pool.reach import Reach
from kuntur_schedd.history import catch_up
from kuntur_schedd.index import Index
from kuntur_schedd.queue import Queue
from kuntur_schedd.snapshot import recover

log = logging.getLogger(__name__)

SEAT = "queue"
_FOLLOW_S = 1.0


class Standby:
    """Every schedd starts as one, if only for a moment."""

    def __init__(self, name: str, queue_log: Log, finished: NatsStream, index: Index) -> None:
        self.log = queue_log
        self.finished = finished
        self.index = index
        self.queue: Queue | None = None
        self._name = name

    @classmethod
    async def open(cls, bus: Bus, state: Path) -> Self:
        stream = partial(NatsStream.open_own, bus)
        records, snapshots = await stream("queue"), await stream("snapshots")
        finished = await stream("history")
        if (await finished.bounds()).last and not (await records.bounds()).last:
            raise DamagedStoreError(
                f"the log {records.name} is empty, though it has had jobs; {RESTORE}"
            )
        reach = Reach(state)
        records.expect(reach.number)
        queue_log = Log(records, snapshots, Chunker(bus.instance), witness=reach)
        index = Index(state / "history.db", finished.created)
        return cls(bus.principal.name, queue_log, finished, index)

    async def follow(self, seats: Seats) -> None:
        """Returns when this instance has the seat."""
        changed, trouble = asyncio.Event(), ""
        seats.on_change.append(changed.set)
        while not seats.holds(SEAT):
            changed.clear()
            try:
                recovery = await self.log.follow()
            except DamagedStoreError as error:
                if str(error) == trouble:  # Once may be a race with the writer's compaction.
                    raise
                trouble = str(error)
            else:
                self.queue, trouble = await self._replay(recovery), ""
            await catch_up(self.index, self.finished)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _FOLLOW_S)

    async def take_over(self) -> tuple[Queue, int]:
        """All that was ever committed, and this instance's epoch."""
        recovery = await self.log.take_over()
        queue, self.queue = await self._replay(recovery), None
        log.info(
            "took over with %d runs open, as epoch %d, after reading %d entries of the log",
            *(len(queue.runs), recovery.epoch, len(recovery.entries)),
        )
        await catch_up(self.index, self.finished)
        return queue, recovery.epoch

    async def _replay(self, recovery: Recovery) -> Queue:
        """In a thread, or a large queue would cost this instance its seat."""
        return await aside(partial(recover, self._name, recovery, self.queue))
