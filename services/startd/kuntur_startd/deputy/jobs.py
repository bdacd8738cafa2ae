"""A deputy's jobs, from their start until the last of their processes is gone.

The deputy is a subreaper: whatever a job orphans becomes its child. The kernel gives orphans to the
main thread, while jobs are started by other threads. So one call to `wait` tells whether anything
has been left behind, and a job that leaves nothing costs no scan of /proc.
"""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass, field
from math import inf

from kuntur_bus.clock import monotonic
from kuntur_pool.deputy import Notify, until_exit
from kuntur_pool.trees import tree_bytes
from kuntur_proto.jobs import Evicted, Exited, Failed, Outcome
from kuntur_startd.deputy.cache import InputCache
from kuntur_startd.deputy.calls import (
    SCRATCH_ROOT,
    Answer,
    Call,
    Clear,
    Done,
    Execute,
    Finished,
    Keep,
    ListOutputs,
    Pack,
    Pause,
    Peek,
    Progress,
    Recall,
    Signal,
    Unpack,
)
from kuntur_startd.deputy.metering import Meter, OwnPeak
from kuntur_startd.deputy.peeking import Peeker
from kuntur_startd.deputy.scratch import Scratch
from kuntur_startd.deputy.spawning import spawn, unstarted_script
from kuntur_startd.processes import (
    MARK,
    TICK_S,
    Census,
    Family,
    Process,
    kill,
    pauses,
    read_process,
)

_SAMPLE_S = 2.0
_FIRST_LOOK_S = 0.05
_DISK_SHARE = 0.02
"""Of the time, at most this much goes to measuring one scratch directory."""

_THIS_THREAD_ONLY = 0x20000000
"""__WNOTHREAD, which Python has no name for."""


@dataclass(slots=True)
class _Run:
    scratch: Scratch
    family: Family
    meter: Meter
    began_at: float | None = None
    """Set from just before its process starts until that has ended."""
    pid: int | None = None
    """Set until it is reaped, so that the number cannot be another's."""
    signals: list[int] = field(default_factory=list)
    """Those that came before there was a process."""
    paused: bool = False
    disk_due_at: float = 0.0


class JobDuty:
    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._mark = os.environ[MARK]
        self._root = os.fsencode(os.environ[SCRATCH_ROOT])
        self._runs: dict[int, _Run] = {}
        self._cache = InputCache(self._root)
        self._peeker = Peeker()
        self._own_peak = OwnPeak()
        self._loop = asyncio.get_running_loop()
        self._sampler: asyncio.Task[None] | None = None
        # uvloop's add_signal_handler refuses this signal.
        signal.signal(
            signal.SIGCHLD, lambda *_: self._loop.call_soon_threadsafe(self._reap_orphans)
        )

    async def answer(self, call: Call) -> Answer:
        match call:
            case Execute():
                return await self._execute(call, self._run(call.run))
            case Unpack():
                return await asyncio.to_thread(
                    self._run(call.run).scratch.unpack, call.pieces, call.restored
                )
            case Recall():
                return await asyncio.to_thread(self._run(call.run).scratch.recall, call.version)
            case Keep():
                await asyncio.to_thread(self._runs[call.run].scratch.keep, call)
            case ListOutputs():
                scratch = self._runs[call.run].scratch
                return await asyncio.to_thread(scratch.list_outputs, call.streams, call.listed)
            case Pack():
                return await asyncio.to_thread(self._runs[call.run].scratch.pack, call.sources)
            case Peek():
                return await self._peeker.peek(call)
            case Signal() if run := self._runs.get(call.run):
                _signal(run, call.number)
                _pause(run, False)
            case Pause() if run := self._runs.get(call.run):
                _pause(run, call.paused)
            case Clear() if run := self._runs.get(call.run):
                if run.began_at is not None:
                    await self._sweep(run)
                await self._clear(call.run)
        return Done()

    def abandon(self) -> None:
        """The watchdog does the same, unless it has died along with the startd."""
        family = Family(self._mark)
        for pause_s in pauses():
            census = Census()
            if not kill(family.find(census, census.by_parent[os.getpid()])):
                return
            time.sleep(pause_s)

    def _run(self, number: int) -> _Run:
        if number not in self._runs:
            scratch = Scratch(b"%b/%d" % (self._root, number), self._cache)
            family = Family(f"{self._mark}{number}.")
            self._runs[number] = _Run(scratch, family, Meter(self._own_peak))
        return self._runs[number]

    async def _execute(self, call: Execute, run: _Run) -> Finished:
        run.began_at = monotonic()
        call.program.environment[MARK.encode()] = run.family.mark.encode()
        process = await asyncio.to_thread(_prepare_and_spawn, run.scratch, call)
        if isinstance(process, Failed | Evicted):
            run.began_at = None
            outcome: Outcome = process
        else:
            outcome = await self._follow(call, run, process)
        if call.keep_scratch:
            run.meter.add_disk(await asyncio.to_thread(tree_bytes, run.scratch.path))
        else:
            await self._clear(call.run)
        return Finished(outcome, run.meter.usage())

    async def _follow(self, call: Execute, run: _Run, process: subprocess.Popen[bytes]) -> Outcome:
        run.pid = process.pid
        run.family.add_session(process.pid)
        run.meter.start(run.began_at or monotonic())
        self._notify(Progress(call.run, run.meter.usage()))
        for number in run.signals:
            _signal(run, number)
        if self._sampler is None or self._sampler.done():
            self._sampler = asyncio.create_task(self._sample())
        first_look = self._loop.call_later(_FIRST_LOOK_S, _look_at, run.meter, process.pid)
        await until_exit(process.pid)
        first_look.cancel()
        _, status, used = os.wait4(process.pid, 0)  # noqa: ASYNC222  it has exited
        run.pid = run.began_at = None
        process.returncode = code = os.waitstatus_to_exitcode(status)
        run.meter.stop()
        run.meter.add_reaped(used)
        if self._reap_orphans():
            await self._sweep(run)
        if code == 127 and (failure := await asyncio.to_thread(unstarted_script, call.program)):
            return failure
        return Exited(code) if code >= 0 else Exited(signal=-code)

    async def _clear(self, number: int) -> None:
        run = self._runs.pop(number)
        run.meter.add_disk(await asyncio.to_thread(run.scratch.remove))

    async def _sweep(self, run: _Run) -> None:
        for pause_s in pauses():
            census = await asyncio.to_thread(Census)
            if not kill(run.family.find(census, self._strays(census))):
                break
            await asyncio.sleep(pause_s)
        self._reap_orphans()

    def _strays(self, census: Census) -> list[Process]:
        """Our children that no running job can have started.

        A daemon that has also cleared its environment, all between two samples, shows no sign of
        its job. It goes with the last of the jobs that were running when it was born.
        """
        since = min((run.began_at for run in self._runs.values() if run.began_at), default=inf)
        return [child for child in census.by_parent[os.getpid()] if child.born_s + TICK_S < since]

    def _reap_orphans(self) -> bool:
        """Returns whether any still live."""
        options = os.WEXITED | os.WNOHANG | os.WNOWAIT | _THIS_THREAD_ONLY
        try:
            while dead := os.waitid(os.P_ALL, 0, options):
                orphan = read_process(dead.si_pid)
                used = os.wait4(dead.si_pid, 0)[2]
                for run in self._runs.values():
                    if orphan and run.family.knows(orphan):
                        run.meter.add_reaped(used)
        except ChildProcessError:
            return False
        return True

    async def _sample(self) -> None:
        while True:
            await asyncio.sleep(_SAMPLE_S)
            running = {number: run for number, run in self._runs.items() if run.pid}
            if not running:
                return
            census = await asyncio.to_thread(Census)
            for run in running.values():
                if run.pid:
                    run.meter.add_sample(run.family.find(census))
            await asyncio.to_thread(_measure_disks, list(running.values()))
            for number, run in running.items():
                if run.pid:
                    self._notify(Progress(number, run.meter.usage()))


def _prepare_and_spawn(
    scratch: Scratch, call: Execute
) -> subprocess.Popen[bytes] | Failed | Evicted:
    return scratch.prepare(call.program) or spawn(call.program, call.deadline)


def _signal(run: _Run, number: int) -> None:
    if run.pid is None:
        run.signals.append(number)
    else:
        os.kill(run.pid, number)
        os.kill(run.pid, signal.SIGCONT)


def _pause(run: _Run, paused: bool) -> None:
    if run.pid and paused != run.paused:
        run.paused = paused
        for process in run.family.find(Census()):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, signal.SIGSTOP if paused else signal.SIGCONT)


def _look_at(meter: Meter, pid: int) -> None:
    """Gives a figure for the memory of a small job that ends before the first sample."""
    if process := read_process(pid):
        meter.add_sample([process])


def _measure_disks(runs: list[_Run]) -> None:
    for run in runs:
        if (began := monotonic()) >= run.disk_due_at:
            run.meter.add_disk(tree_bytes(run.scratch.path))
            run.disk_due_at = began + (monotonic() - began) / _DISK_SHARE
