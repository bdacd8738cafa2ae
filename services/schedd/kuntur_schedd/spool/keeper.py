"""The spool's shell: answers users, and sweeps up what no job needs."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable

from kuntur_bus import clock
from kuntur_bus.bundles import Bundles
from kuntur_bus.service import TICK_S
from kuntur_proto.commands import Submit
from kuntur_proto.spool import Download, Fetched, ListSpool, Upload
from kuntur_proto.subjects import Principal
from kuntur_proto.wire import Message
from kuntur_schedd.core import Core
from kuntur_schedd.queue import Queue
from kuntur_schedd.records import SpoolSwept
from kuntur_schedd.spool import fetching
from kuntur_schedd.spool.books import Books
from kuntur_schedd.spool.ledger import parse_name, upload_name
from kuntur_schedd.spool.runs import RunSpool
from kuntur_schedd.spool.store import Store
from kuntur_schedd.spool.uploads import Uploads
from kuntur_schedd.work import Work

log = logging.getLogger(__name__)

_STOCKTAKING_S = 3600
"""A schedd that was replaced may have stored a part after this one first looked."""


class Spool:
    def __init__(
        self, core: Core, bundles: Bundles, epoch: int, committed: Callable[[], Awaitable[None]]
    ) -> None:
        self._core = core
        self._books = Books(core.queue, core.on_spool_change, committed)
        self.store = Store(bundles, core.queue.spool, lambda: core.settings.spool_bytes)
        self._upload_names = (upload_name(epoch, number) for number in itertools.count())
        self._all_uploads: list[Uploads] = []
        self._uploads = self.new_uploads(core.commands.is_reserved)
        self.runs = RunSpool(self._books, self.store)

    def new_uploads(self, is_reserved: Callable[[Principal, str, int], bool]) -> Uploads:
        """What they have under way is spared by the sweep."""
        self._all_uploads.append(Uploads(self.store, self._upload_names, is_reserved))
        return self._all_uploads[-1]

    async def answer(
        self, sender: Principal, request: Upload | ListSpool | Download | Fetched
    ) -> Message:
        match request:
            case Upload():
                return await self._uploads.take(sender, request, clock.monotonic())
            case ListSpool():
                page = fetching.list_spool(self._core.queue, sender.name, request)
                await self._books.committed()
                return page
            case Download():
                return await fetching.download(self._core.queue, self.store, sender.name, request)
            case Fetched():
                return await fetching.forget(self._books, sender.name, request)

    async def submit(self, sender: Principal, submit: Submit) -> Work[Message]:
        """What remains to be done once the inputs are stored."""
        spooled = await self._uploads.close(sender, submit)
        self._uploads.keep(sender, submit)
        if spooled is None:
            self._core.commands.cancel(sender, submit.key)
        return self._core.commands.obey(sender, submit, clock.now, spooled)

    async def keep_tidy(self) -> None:
        while True:
            await self.store.take_stock()
            until = clock.monotonic() + _STOCKTAKING_S
            while clock.monotonic() < until:
                await self._sweep(clock.now())
                await asyncio.sleep(TICK_S)

    async def _sweep(self, now: clock.Now) -> None:
        queue = self._core.queue
        expired = queue.spool.finished_before(now.wall - self._core.settings.spool_retention_s)
        for cluster in expired:
            log.info("cluster %d was not fetched within SPOOL_RETENTION", cluster)
        under_way = [uploads.under_way(now.mono) for uploads in self._all_uploads]
        unclaimed = self.store.unnamed().difference(*under_way)
        garbage = [name for name in unclaimed if not _is_being_written(queue, name)]
        if garbage or expired:
            self._books.record(SpoolSwept(now.wall, expired))
            await self.store.delete(garbage, first=self._books.committed)


def _is_being_written(queue: Queue, name: str) -> bool:
    number, checkpoint = parse_name(name)
    if (run := queue.runs.get(number)) is None:
        return False
    return checkpoint is None or queue.spool.is_newer(run.job.id, number, checkpoint)
