"""One run, step by step: fetch its inputs, execute it, stage its outputs, clear its scratch."""

import asyncio
import contextlib
import errno
import signal
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from msgspec.structs import replace

from kuntur_bus import clock
from kuntur_bus.errors import BusError, NoAnswerError, RefusedError
from kuntur_bus.service import Shell
from kuntur_pool import manifest
from kuntur_pool.deputy import Deputy, DeputyFaultError, DeputyLostError
from kuntur_pool.parcels import FileError, Source
from kuntur_proto.claims import Ended, Started
from kuntur_proto.files import Bookmark, Bulk, FetchInputs, Parcel, StageOutputs, Stored
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobStatus, Outcome, Usage
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message
from kuntur_startd.checkpoints import Checkpoints, failure
from kuntur_startd.deferral import await_start
from kuntur_startd.deputy.calls import (
    Clear,
    Execute,
    Finished,
    Keep,
    ListOutputs,
    Pack,
    Pause,
    Program,
    Recall,
    Signal,
    Unpack,
)
from kuntur_startd.executors.interface import Executor, Site
from kuntur_startd.instructions import Launch
from kuntur_startd.memory import over_memory
from kuntur_startd.processes import MARK
from kuntur_startd.program import kill_signal, program_for
from kuntur_startd.streaming import Streamer
from kuntur_startd.tailing import Window
from kuntur_startd.urls.downloading import download

_FIRST_TIMEOUT_S = 5.0
_MAX_TIMEOUT_S = 120.0
_RETRY_S = 0.25
_DEPUTY_PATIENCE_S = 30
"""A deputy that takes longer than this to send a signal is stuck, and is killed."""

_turns: WeakValueDictionary[tuple[Deputy, str], asyncio.Lock] = WeakValueDictionary()
"""At fetching a version of an input into a deputy's cache."""


class _EndedError(Exception):
    def __init__(self, outcome: Failed | Evicted) -> None:
        self.outcome = outcome


class Execution:
    def __init__(
        self,
        shell: Shell,
        launch: Launch,
        deputy: Deputy,
        number: int,
        scratch: bytes,
        deadline: Callable[[], float],
    ) -> None:
        self.launch = launch
        self.window = Window(launch, deputy)
        self._shell = shell
        self._deputy = deputy
        self._number = number
        self._scratch = scratch
        self._deadline = deadline
        self._mark = f"{deputy.variables[MARK]}{number}."
        self._executor: tuple[Executor, Callable[[], None]] | None = None
        self._suspended = False
        self._started = False
        self._cleared = False
        self._usage = Usage()
        self._input_bytes = 0
        self._output_bytes = 0
        self._parts = 0
        self._killed = False
        self._saving = False
        self._outputs: dict[bytes, None] = {}
        self._eviction: Evicted | None = None
        self._kill_timer: asyncio.TimerHandle | None = None
        self._waiting: asyncio.Timeout | None = None

    def contain(self, executor: Executor, on_machine_fault: Callable[[], None]) -> None:
        self._executor = executor, on_machine_fault

    async def carry_out(self) -> Outcome:
        """Raises DeputyLostError, and then the run may have left processes and files."""
        outcome: Outcome
        try:
            outcome = await self._steps()
        except _EndedError as ended:
            outcome = ended.outcome
        except DeputyFaultError as error:
            reason = f"the execute machine failed to run the job: {error}; see the startd's log"
            outcome = Failed(clip(reason), HoldCode.CANNOT_CREATE_PROCESS)
        finally:
            if self._kill_timer:
                self._kill_timer.cancel()
        await self.window.close()
        if not self._cleared:
            await self._deputy.call(Clear(self._number))
        return outcome

    def halt(self, reason: str, grace_s: float, status: JobStatus = JobStatus.IDLE) -> None:
        """The first reason stands, and so does the shortest grace."""
        loop = asyncio.get_running_loop()
        if self._eviction is None:
            self._eviction = Evicted(clip(reason))
            self._signal(kill_signal(self.launch.ad, status))
            if not self._saving:
                self._stop_waiting()
        if self._kill_timer is None or loop.time() + grace_s < self._kill_timer.when():
            if self._kill_timer:
                self._kill_timer.cancel()
            self._kill_timer = loop.call_later(max(grace_s, 0.001), self._kill)

    def suspend(self, suspended: bool) -> None:
        self._suspended = suspended
        if self._started and self._eviction is None and not self._cleared:
            self._tell_deputy(Pause(self._number, suspended))

    def progress(self, usage: Usage) -> Started:
        is_first = not self._started
        self._started = self.window.opened = True
        if is_first and self._suspended:
            self.suspend(True)
        self._usage = usage
        return Started(self.launch.key.claim, self.launch.key.run, self._total_usage())

    def ended(self, outcome: Outcome) -> Ended:
        outcome = self._eviction or outcome
        outputs = () if isinstance(outcome, Evicted) else tuple(map(quote, self._outputs))
        _, claim, run = self.launch.key
        return Ended(claim, run, outcome, self._started, self._total_usage(), outputs)

    async def _steps(self) -> Outcome:
        transfer = self.launch.transfer
        try:
            program = program_for(self.launch, self._scratch, self._deputy.account.home)
            has_inputs = transfer and bool(manifest.inputs(self.launch.ad))
            urls = manifest.url_inputs(self.launch.ad) if transfer else []
            streams = list(manifest.returned_streams(self.launch.ad)) if transfer else []
            checkpoints = Checkpoints(self.launch, self._number, streams)
        except ValueError as error:
            reason = f"the job's arguments or environment are malformed: {error}"
            return Failed(clip(reason), HoldCode.CANNOT_CREATE_PROCESS, errno.EINVAL)
        except FileError as error:
            return error.failure("transfer", "execute", HoldCode.TRANSFER_INPUT_ERROR)
        self.window.program = program
        if has_inputs:
            await self._fetch_inputs()
        if urls:
            await self._download(urls, program)
        if "DeferralTime" in self.launch.ad:
            await self._unless_halted(partial(await_start, self.launch.ad))
        live = manifest.streamed(self.launch.ad) if streams else []
        streamer = Streamer(self._shell, self._deputy, self.launch.key, self._scratch, live)
        if checkpoints.exists and transfer:
            self._input_bytes += await checkpoints.restore(self._ask_deputy, self._ask_schedd)
        outcome = await self._execute(program, streamer, checkpoints)
        if transfer and isinstance(outcome, Exited):
            await self._return_outputs(streams, outcome)
        return outcome

    async def _execute(
        self, program: Program, streamer: Streamer, checkpoints: Checkpoints
    ) -> Outcome:
        """Starts the program, and again after each checkpoint."""
        keep_scratch = self.launch.transfer or checkpoints.exit is not None
        if checkpoints.exists:
            program = replace(program, resumed=True)
        while True:
            async with streamer.at_work():
                finished = await self._execute_once(
                    Execute(self._number, program, self._deadline(), keep_scratch)
                )
            self._usage = finished.usage
            self._cleared = not keep_scratch
            outcome: Outcome = finished.outcome
            if not checkpoints.is_due(outcome, evicted=self._eviction is not None):
                return outcome
            if unsaved := await self._save(checkpoints, outcome):
                found = await self._ask_deputy(ListOutputs(self._number, checkpoints.streams, []))
                await self._rescue(found.sources)
                return failure(unsaved)
            program = replace(program, resumed=True)

    async def _save(self, checkpoints: Checkpoints, ending: Outcome) -> Failed | None:
        """Unlike other transfers, this goes on after a halt, until its grace is over."""
        self._saving = True
        try:
            saved = await checkpoints.save(self._ask_deputy, self._ask_schedd, ending)
        except _EndedError as ended:
            if isinstance(ended.outcome, Evicted):
                raise
            saved = ended.outcome
        finally:
            self._saving = False
        if isinstance(saved, Failed):
            return saved
        self._output_bytes += saved
        return None

    async def _execute_once(self, call: Execute) -> Finished:
        job, slot = self.launch.ad, self.launch.slot
        if self._executor is None:
            finished: Finished = await self._ask_deputy(call)
        else:
            self._check_halted()
            executor, on_machine_fault = self._executor
            site = Site(
                job, slot, self._scratch, self._mark, self._deputy, self._deadline, self._is_halted
            )
            answer = await executor.execute(site, call)
            outcome = answer.outcome if isinstance(answer, Finished) else answer
            if isinstance(outcome, Evicted) and not self._eviction:
                on_machine_fault()
            if not isinstance(answer, Finished):
                raise _EndedError(answer)
            finished = answer
        if finished.out_of_memory:
            usage = replace(finished.usage, memory_kib=slot.integer("Memory") * 1024)
            return Finished(over_memory(job, slot, usage.memory_kib, clock.now().wall), usage)
        return finished

    async def _fetch_inputs(self) -> None:
        _, claim, run = self.launch.key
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
        if (await self._ask_deputy(recall)).found:
            return
        turn = _turns.setdefault((self._deputy, bulk.version), asyncio.Lock())
        async with contextlib.AsyncExitStack() as held:
            await self._unless_halted(partial(held.enter_async_context, turn))
            if not (await self._ask_deputy(recall)).found:
                await self._fetch_bulk(bulk)

    async def _fetch_bulk(self, bulk: Bulk) -> None:
        _, claim, run = self.launch.key
        names: list[bytes] = []
        start: Bookmark | None = Bookmark(bulk.source, b"")
        while start:
            parcel = await self._fetch(FetchInputs(claim, run, start, bulk=True))
            names += (piece.name for piece in parcel.pieces if piece.last)
            start = parcel.rest
        if parcel.bulk == bulk:
            most_bytes = self.launch.slot.integer("InputCacheMB") * 2**20
            await self._ask_deputy(Keep(self._number, bulk.version, names, most_bytes))

    async def _fetch(self, request: FetchInputs) -> Parcel:
        parcel: Parcel = await self._ask_schedd(request, Parcel)
        await self._ask_deputy(Unpack(self._number, parcel.pieces))
        self._input_bytes += sum(len(piece.data) for piece in parcel.pieces)
        return parcel

    async def _download(self, urls: list[str], program: Program) -> None:
        await self._ask_deputy(Unpack(self._number, ()))  # makes scratch
        work = partial(download, urls, program, self.launch.slot, self._deputy.account, self._mark)
        self._input_bytes += await self._unless_halted(work)

    async def _return_outputs(self, streams: list[bytes], ending: Exited) -> None:
        ad = self.launch.ad
        succeeded = ending == Exited(ad.integer("JobSuccessExitCode"))
        wanted = succeeded or ad.string("WhenToTransferOutput").upper() != "ON_SUCCESS"
        listed = manifest.listed_outputs(ad) if wanted else []
        outputs = await self._ask_deputy(ListOutputs(self._number, streams, listed))
        try:
            await self._stage(outputs.sources)
        except _EndedError as ended:
            if isinstance(ended.outcome, Failed):
                await self._rescue([s for s in outputs.sources if s.name in streams])
            raise
        if outputs.missing:
            raise _EndedError(outputs.missing)

    async def _rescue(self, streams: list[Source]) -> None:
        """Whatever else has failed, stdout and stderr are what tells the user why."""
        for stream in streams:
            try:
                await self._stage([stream])
            except _EndedError as ended:
                if isinstance(ended.outcome, Evicted):
                    raise

    async def _stage(self, sources: list[Source]) -> None:
        """The names count as outputs only once all of them are whole."""
        if not sources:
            return
        _, claim, run = self.launch.key
        names: dict[bytes, None] = {}
        size = 0
        call = Pack(self._number, sources)
        while True:
            parcel = await self._ask_deputy(call)
            await self._ask_schedd(StageOutputs(claim, run, parcel.pieces, self._parts), Stored)
            self._parts += 1
            for piece in parcel.pieces:
                names[piece.name.partition(b"/")[0]] = None
                size += len(piece.data)
            if parcel.rest is None:
                break
            call = Pack(self._number)
        self._outputs |= names
        self._output_bytes += size

    async def _ask_deputy(self, call: Message) -> Any:
        self._check_halted()
        return _unless_failed(await self._deputy.call(call))

    async def _ask_schedd(self, request: Message, answer: type[Message]) -> Any:
        return await self._unless_halted(partial(self._insist, request, answer | Failed))

    async def _unless_halted(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """For work that may take any time, and that a halt cuts short."""
        self._check_halted()
        try:
            async with asyncio.timeout(None) as self._waiting:
                return _unless_failed(await work())
        except TimeoutError:
            self._check_halted()
            raise
        finally:
            self._waiting = None

    async def _insist(self, request: Message, answers: object) -> Any:
        """Waits out a restart of the schedd or the bus. The end of the lease halts the run."""
        schedd = Address(Role.SCHEDD, self.launch.key.schedd)
        timeout_s = _FIRST_TIMEOUT_S
        while True:
            try:
                return await self._shell.bus.request_any(schedd, request, answers, timeout_s)
            except RefusedError as error:
                reason = f"the schedd refused to transfer the job's files: {error}"
                raise _EndedError(Evicted(clip(reason))) from None
            except NoAnswerError:
                timeout_s = min(2 * timeout_s, _MAX_TIMEOUT_S)
            except BusError:
                pass
            await asyncio.sleep(_RETRY_S)

    def _is_halted(self) -> bool:
        return self._eviction is not None

    def _check_halted(self) -> None:
        if self._eviction and (self._killed or not self._saving):
            raise _EndedError(self._eviction)

    def _kill(self) -> None:
        self._killed = True
        self._signal(signal.SIGKILL)
        self._stop_waiting()

    def _stop_waiting(self) -> None:
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(asyncio.get_running_loop().time())

    def _signal(self, number: int) -> None:
        self._tell_deputy(Signal(self._number, number))

    def _tell_deputy(self, call: Message) -> None:
        async def send() -> None:
            try:
                async with asyncio.timeout(_DEPUTY_PATIENCE_S):
                    await self._deputy.call(call)
            except (TimeoutError, DeputyLostError, DeputyFaultError):
                self._deputy.dismiss()

        self._shell.spawn(send())

    def _total_usage(self) -> Usage:
        return replace(self._usage, input_bytes=self._input_bytes, output_bytes=self._output_bytes)


def _unless_failed(answer: Any) -> Any:
    if isinstance(answer, Failed):
        raise _EndedError(answer)
    return answer
