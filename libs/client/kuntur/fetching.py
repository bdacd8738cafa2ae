"""Bringing spooled outputs and user logs back. The spool forgets them only once they are here."""

import asyncio
import contextlib
import errno
import fcntl
import hashlib
import os
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote_to_bytes

from kuntur.errors import RefusedError
from kuntur.link import Link
from kuntur.waiting import Delivery
from kuntur_pool.appending import append_logs
from kuntur_pool.destinations import Destinations, destinations
from kuntur_pool.parcels import FileError, blaming
from kuntur_pool.staging import publish, stage
from kuntur_proto.commands import Selection
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.jobs import JobId
from kuntur_proto.spool import Download, Fetched, Gone, ListSpool, SpooledOutputs, SpoolPage
from kuntur_proto.subjects import Address
from kuntur_proto.wire import Message

_LOCK_POLL_S = 0.05


class Fetcher:
    def __init__(self, link: Link, schedd: Address, *, discard: bool) -> None:
        self._discard = discard
        self._link = link
        self._schedd = schedd
        self._delivery = Delivery()

    async def fetch(self, ids: Selection) -> Delivery:
        wanted: dict[int, tuple[int, ...] | None] = {}
        for cluster, proc in ids.jobs:
            wanted[cluster] = (*(wanted.get(cluster) or ()), proc)
        for cluster, procs in (wanted | dict.fromkeys(ids.clusters)).items():
            await self._fetch_cluster(cluster, procs)
        return self._delivery

    async def _fetch_cluster(self, cluster: int, procs: tuple[int, ...] | None) -> None:
        request = ListSpool(cluster, procs)
        stuck: set[JobId] = set()  # an earlier run's outputs must never land on a later one's
        while True:
            page: SpoolPage = await self._ask(request, SpoolPage)
            for outputs in page.outputs:
                request = ListSpool(cluster, procs, outputs.run)
                if outputs.job not in stuck and (problem := await self._try(outputs)):
                    stuck.add(outputs.job)
                    self._leave(f"job {outputs.job}: {problem}")
            if page.obstacle:
                self._delivery.problems.append(page.obstacle)
            if not page.outputs and (stuck or not await self._take_logs(request, page)):
                return

    async def _take_logs(self, request: ListSpool, page: SpoolPage) -> bool:
        """Returns whether to look for more."""
        if not page.log_mark or (self._discard and request.procs is not None):
            return False
        async with contextlib.AsyncExitStack() as held:
            if page.logs and not self._discard:
                with contextlib.suppress(FileError):  # appending says it better
                    await held.enter_async_context(_turn_at(os.path.dirname(min(page.logs))))
                page = await self._ask(request, SpoolPage)  # another fetch may have come first
                if problems := await asyncio.to_thread(append_logs, page.logs, reconcile=True):
                    self._leave(*(problem.text for problem in problems.values()))
                    return False
            await self._ask(Fetched(request.cluster, log_mark=page.log_mark), Stored)
        return True

    def _leave(self, *problems: str) -> None:
        self._delivery.problems += problems
        self._delivery.left_in_spool = True

    async def _try(self, outputs: SpooledOutputs) -> str | None:
        if self._discard:
            await self._forget(outputs)
            return None
        run = f"{self._schedd} {outputs.job} {outputs.run}"
        try:
            to = destinations(outputs.ad, hashlib.sha256(run.encode()).hexdigest()[:20].encode())
            async with _turn_at(to.iwd):
                await self._deliver(outputs, to)
        except FileError as error:
            return f"cannot write '{os.fsdecode(error.path)}': {error}"
        except RefusedError as error:
            return error.diagnostic.message
        return None

    async def _deliver(self, outputs: SpooledOutputs, to: Destinations) -> None:
        names = [unquote_to_bytes(name) for name in outputs.names]
        try:
            whole = await self._stage(outputs, to, set(names))
        except BaseException:
            publish(to, [])
            raise
        await asyncio.to_thread(publish, to, names if whole else [])
        if whole:
            await self._forget(outputs)

    async def _forget(self, outputs: SpooledOutputs) -> None:
        await self._ask(Fetched(outputs.job.cluster, (outputs.run,)), Stored)
        self._delivery.jobs.add(outputs.job)

    async def _stage(self, outputs: SpooledOutputs, to: Destinations, names: set[bytes]) -> bool:
        """False if someone else has fetched them."""
        unfinished = set(names)
        for part in range(outputs.parts):
            parcel = await self._ask(
                Download(outputs.job.cluster, outputs.run, part), Parcel | Gone
            )
            if isinstance(parcel, Gone):
                return False
            # The bundle may also hold the start of what the run failed to send.
            pieces = [piece for piece in parcel.pieces if piece.name.partition(b"/")[0] in names]
            await asyncio.to_thread(stage, to, pieces)
            for piece in pieces:
                mark = unfinished.discard if piece.last else unfinished.add
                mark(piece.name.partition(b"/")[0])
        if unfinished:
            raise FileError(min(unfinished), errno.ENODATA, "the spool has lost its end")
        return True

    async def _ask(self, request: Message, answers: object) -> Any:
        return await self._link.ask(self._schedd, request, answers)


@contextlib.asynccontextmanager
async def _turn_at(directory: bytes) -> AsyncIterator[None]:
    """A run's staging directory has one name, so that what a killed fetch leaves is taken over
    by the next. Two at once must therefore take turns."""
    with blaming(directory):
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        while not _lock(descriptor):  # noqa: ASYNC110  a thread that waited could not be cancelled
            await asyncio.sleep(_LOCK_POLL_S)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # some filesystems have no locks
    return True
