"""One run, step by step: fetch its inputs, execute it, stage its outputs, clear its scratch."""

import asyncio
import errno
import signal
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from msgspec.structs import replace

from kuntur_bus import clock
from kuntur_bus.service import Shell
from kuntur_pool import manifest
from kuntur_pool.deputy import Deputy, DeputyFaultError, DeputyLostError
from kuntur_pool.parcels import FileError
from kuntur_proto.claims import Ended, Started
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobStatus, Outcome, Usage
from kuntur_proto.reasons import clip
from kuntur_proto.wire import Message
from kuntur_startd.checkpoints import Checkpoints, checkpoint_exit, failure
from kuntur_startd.deferral import await_start
from kuntur_startd.deputy.calls import (
    Clear,
    Execute,
    Finished,
    ListOutputs,
    Pause,
    Program,
    Signal,
)
from kuntur_startd.executors.interface import Engine, Site
from kuntur_startd.halting import EndedError, Halting
from kuntur_startd.instructions import Launch
from kuntur_startd.memory import over_memory
from kuntur_startd.processes import MARK
from kuntur_startd.program import kill_signal, program_for
from kuntur_startd.streaming import Streamer
from kuntur_startd.tailing import Window
from kuntur_startd.transfer import Transfer

_DEPUTY_PATIENCE_S = 30
"""A deputy that takes longer than this to send a signal is stuck, and is killed."""


class Execution:
    def __init__(
        self,
        shell: Shell,
        launch: Launch,
        deputy: Deputy,
        number: int,
        scratch: bytes,
        deadline: Callable[[], float],
        on_exit: Callable[[], None],
    ) -> None:
        """`on_exit` says that the program has ended for good, and was not told to."""
        self.launch = launch
        self.window = Window(launch, deputy)
        self._shell = shell
        self._deputy = deputy
        self._number = number
        self._scratch = scratch
        self._deadline = deadline
        self._on_exit = on_exit
        self._mark = f"{deputy.variables[MARK]}{number}."
        self._executor: tuple[Engine, Callable[[], None]] | None = None
        self._suspended = False
        self._started = False
        self._result_stands = False
        """The program has ended by itself, and nobody has held or removed the job since."""
        self._cleared = False
        self._usage = Usage()
        self._kill_timer: asyncio.TimerHandle | None = None
        self._halting = Halting()
        self._files = Transfer(shell, launch, deputy, number, self._halting)

    def contain(self, executor: Engine, on_machine_fault: Callable[[], None]) -> None:
        self._executor = executor, on_machine_fault

    async def carry_out(self) -> Outcome:
        """Raises DeputyLostError, and then the run may have left processes and files."""
        outcome: Outcome
        try:
            outcome = await self._steps()
        except EndedError as ended:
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
        if self._halting.eviction is None:
            if self._result_stands and status is not JobStatus.IDLE:
                self._result_stands = self._halting.spared = False
            self._halting.eviction = Evicted(clip(reason))
            self._signal(kill_signal(self.launch.ad, status))
            if not self._halting.spared:
                self._halting.stop_waiting()
        if self._kill_timer is None or loop.time() + grace_s < self._kill_timer.when():
            if self._kill_timer:
                self._kill_timer.cancel()
            self._kill_timer = loop.call_later(max(grace_s, 0.001), self._kill)

    def suspend(self, suspended: bool) -> None:
        self._suspended = suspended
        if self._started and self._halting.eviction is None and not self._cleared:
            self._tell_deputy(Pause(self._number, suspended))

    def progress(self, usage: Usage) -> Started:
        is_first = not self._started
        self._started = self.window.opened = True
        if is_first and self._suspended:
            self.suspend(True)
        self._usage = usage
        return Started(self.launch.key.claim, self.launch.key.run, self._total_usage())

    def note_ending(self, ending: Exited) -> None:
        is_news = not (self._result_stands or self._halting.eviction)
        if is_news and ending != checkpoint_exit(self.launch.ad):
            self._result_stands = self._halting.spared = True
            self._on_exit()

    def ended(self, outcome: Outcome) -> Ended:
        if not self._result_stands or isinstance(outcome, Evicted):
            outcome = self._halting.eviction or outcome
        outputs = () if isinstance(outcome, Evicted) else tuple(map(quote, self._files.outputs))
        _, claim, run = self.launch.key
        return Ended(claim, run, outcome, self._started, self._total_usage(), outputs)

    async def _steps(self) -> Outcome:
        transfer = self.launch.transfer
        try:
            program = program_for(self.launch, self._scratch, self._deputy.account)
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
            await self._files.fetch_inputs()
        if urls:
            await self._files.download(urls, program, self._mark)
        if "DeferralTime" in self.launch.ad:
            await self._halting.unless_halted(partial(await_start, self.launch.ad))
        live = manifest.streamed(self.launch.ad) if streams else []
        streamer = Streamer(self._shell, self._deputy, self.launch.key, self._scratch, live)
        if checkpoints.exists and transfer:
            self._files.input_bytes += await checkpoints.restore(
                self._files.ask_deputy, self._files.ask_schedd
            )
        outcome = await self._execute(program, streamer, checkpoints)
        if transfer and isinstance(outcome, Exited):
            await self._files.return_outputs(streams, outcome)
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
                outcome: Outcome = finished.outcome
                if isinstance(outcome, Exited):
                    self.note_ending(outcome)
            self._usage = finished.usage
            self._cleared = not keep_scratch
            evicted = self._halting.is_halted() and not self._result_stands
            if not checkpoints.is_due(outcome, evicted=evicted):
                return outcome
            if unsaved := await self._save(checkpoints, outcome):
                found = await self._files.ask_deputy(
                    ListOutputs(self._number, checkpoints.streams, [])
                )
                await self._files.rescue(found.sources)
                return failure(unsaved)
            program = replace(program, resumed=True)

    async def _save(self, checkpoints: Checkpoints, ending: Outcome) -> Failed | None:
        """This goes on after a halt, until its grace is over."""
        self._halting.spared = True
        try:
            saved = await checkpoints.save(self._files.ask_deputy, self._files.ask_schedd, ending)
        except EndedError as ended:
            if isinstance(ended.outcome, Evicted):
                raise
            saved = ended.outcome
        finally:
            self._halting.spared = False
        if isinstance(saved, Failed):
            return saved
        self._files.output_bytes += saved
        return None

    async def _execute_once(self, call: Execute) -> Finished:
        job, slot = self.launch.ad, self.launch.slot
        if self._executor is None:
            finished: Finished = await self._files.ask_deputy(call)
        else:
            self._halting.check()
            executor, on_machine_fault = self._executor
            site = Site(
                job,
                slot,
                self._scratch,
                self._mark,
                self._deputy,
                self._deadline,
                self._halting.is_halted,
            )
            answer = await executor.execute(site, call)
            outcome = answer.outcome if isinstance(answer, Finished) else answer
            if isinstance(outcome, Evicted) and not self._halting.eviction:
                on_machine_fault()
            if not isinstance(answer, Finished):
                raise EndedError(answer)
            finished = answer
        if finished.out_of_memory:
            usage = replace(finished.usage, memory_kib=slot.integer("Memory") * 1024)
            return Finished(over_memory(job, slot, usage.memory_kib, clock.now().wall), usage)
        return finished

    def _kill(self) -> None:
        self._halting.killed = True
        self._signal(signal.SIGKILL)
        self._halting.stop_waiting()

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
        return replace(
            self._usage, input_bytes=self._files.input_bytes, output_bytes=self._files.output_bytes
        )
