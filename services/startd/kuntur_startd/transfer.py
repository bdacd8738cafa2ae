"""A run's files on their way between the schedd and scratch."""

import asyncio
import contextlib
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from kuntur_bus.errors import BusError, NoAnswerError, RefusedError
from kuntur_bus.service import Shell
from kuntur_pool import manifest
from kuntur_pool.deputy import Deputy
from kuntur_pool.parcels import Source
from kuntur_proto.files import Bookmark, Bulk, FetchInputs, Parcel, StageOutputs, Stored
from kuntur_proto.jobs import Evicted, Exited, Failed
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message
from kuntur_startd.deputy.calls import (
    Keep,
    ListOutputs,
    Pack,
    Program,
    Recall,
    Unpack,
)
from kuntur_startd.halting import EndedError, Halting, unless_failed
from kuntur_startd.instructions import Launch
from kuntur_startd.urls.downloading import download

_FIRST_TIMEOUT_S = 5.0
_MAX_TIMEOUT_S = 120.0
_RETRY_S = 0.25

_turns: WeakValueDictionary[tuple[Deputy, str], asyncio.Lock] = WeakValueDictionary()
"""At fetching a version of an input into a deputy's cache."""


class Transfer:
    """Each step raises `EndedError` if it fails or is halted."""

    def __init__(
        self, shell: Shell, launch: Launch, deputy: Deputy, number: int, halting: Halting
    ) -> None:
        self.input_bytes = 0
        self.output_bytes = 0
        self.outputs: dict[bytes, None] = {}
        self._shell = shell
        self._launch = launch
        self._deputy = deputy
        self._number = number
        self._halting = halting
        self._parts = 0

    async def fetch_inputs(self) -> None:
        _, claim, run = self._launch.key
        start = None
        while True:
            parcel = await self._fetch(FetchInputs(claim, run, start))
            if parcel.bulk:
                await self._obtain(parcel.bulk)
            if (start := parcel.rest) is None:
                return

    async def _obtain(self, bulk: Bulk) -> None:
        """Of the runs that want the same input at once, one fetches it and the others wait."""
        recall = Recall(self._number, bulk.version)
        if (await self.ask_deputy(recall)).found:
            return
        turn = _turns.setdefault((self._deputy, bulk.version), asyncio.Lock())
        async with contextlib.AsyncExitStack() as held:
            await self._halting.unless_halted(partial(held.enter_async_context, turn))
            if not (await self.ask_deputy(recall)).found:
                await self._fetch_bulk(bulk)

    async def _fetch_bulk(self, bulk: Bulk) -> None:
        _, claim, run = self._launch.key
        names: list[bytes] = []
        start: Bookmark | None = Bookmark(bulk.source, b"")
        while start:
            parcel = await self._fetch(FetchInputs(claim, run, start, bulk=True))
            names += (piece.name for piece in parcel.pieces if piece.last)
            start = parcel.rest
        if parcel.bulk == bulk:
            most_bytes = self._launch.slot.integer("InputCacheMB") * 2**20
            await self.ask_deputy(Keep(self._number, bulk.version, names, most_bytes))

    async def _fetch(self, request: FetchInputs) -> Parcel:
        parcel: Parcel = await self.ask_schedd(request, Parcel)
        await self.ask_deputy(Unpack(self._number, parcel.pieces))
        self.input_bytes += sum(len(piece.data) for piece in parcel.pieces)
        return parcel

    async def download(self, urls: list[str], program: Program, mark: str) -> None:
        await self.ask_deputy(Unpack(self._number, ()))  # makes scratch
        work = partial(download, urls, program, self._launch.slot, self._deputy.account, mark)
        self.input_bytes += await self._halting.unless_halted(work)

    async def return_outputs(self, streams: list[bytes], ending: Exited) -> None:
        ad = self._launch.ad
        succeeded = ending == Exited(ad.integer("JobSuccessExitCode"))
        wanted = succeeded or ad.string("WhenToTransferOutput").upper() != "ON_SUCCESS"
        listed = manifest.listed_outputs(ad) if wanted else []
        outputs = await self.ask_deputy(ListOutputs(self._number, streams, listed))
        try:
            await self._stage(outputs.sources)
        except EndedError as ended:
            if isinstance(ended.outcome, Failed):
                await self.rescue([s for s in outputs.sources if s.name in streams])
            raise
        if outputs.missing:
            raise EndedError(outputs.missing)

    async def rescue(self, streams: list[Source]) -> None:
        """Whatever else has failed, stdout and stderr are what tells the user why."""
        for stream in streams:
            try:
                await self._stage([stream])
            except EndedError as ended:
                if isinstance(ended.outcome, Evicted):
                    raise

    async def _stage(self, sources: list[Source]) -> None:
        """The names count as outputs only once all of them are whole."""
        if not sources:
            return
        _, claim, run = self._launch.key
        names: dict[bytes, None] = {}
        size = 0
        call = Pack(self._number, sources)
        while True:
            parcel = await self.ask_deputy(call)
            await self.ask_schedd(StageOutputs(claim, run, parcel.pieces, self._parts), Stored)
            self._parts += 1
            for piece in parcel.pieces:
                names[piece.name.partition(b"/")[0]] = None
                size += len(piece.data)
            if parcel.rest is None:
                break
            call = Pack(self._number)
        self.outputs |= names
        self.output_bytes += size

    async def ask_deputy(self, call: Message) -> Any:
        self._halting.check()
        return unless_failed(await self._deputy.call(call))

    async def ask_schedd(self, request: Message, answer: type[Message]) -> Any:
        return await self._halting.unless_halted(partial(self._insist, request, answer | Failed))

    async def _insist(self, request: Message, answers: object) -> Any:
        """Waits out a restart of the schedd or the bus. The end of the lease halts the run."""
        schedd = Address(Role.SCHEDD, self._launch.key.schedd)
        timeout_s = _FIRST_TIMEOUT_S
        while True:
            try:
                return await self._shell.bus.request_any(schedd, request, answers, timeout_s)
            except RefusedError as error:
                reason = f"the schedd refused to transfer the job's files: {error}"
                raise EndedError(Evicted(clip(reason))) from None
            except NoAnswerError:
                timeout_s = min(2 * timeout_s, _MAX_TIMEOUT_S)
            except BusError:
                pass
            await asyncio.sleep(_RETRY_S)
