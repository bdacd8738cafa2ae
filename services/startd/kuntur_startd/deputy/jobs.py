"""A deputy's jobs, from their start until the last of their processes is gone.

The deputy is a subreaper: whatever a job orphans becomes its child. The kernel gives orphans to the
main thread, while jobs are started by other threads. So one call to `wait` tells whether anything
has been left behind, and a job that leaves nothing costs no scan of /proc.
"""

import asyncio
import contextlib
import os
import signal
import time
from dataclasses import dataclass, field
from math import inf
from resource import struct_rusage

from msgspec.structs import replace

from kuntur_bus.clock import monotonic
from kuntur_pool.deputy import Notify, until_exit
from kuntur_pool.trees import tree_bytes
from kuntur_proto.jobs import Evicted, Exited, Failed, Outcome
from kuntur_startd.deputy.cache import InputCache
from kuntur_startd.deputy.calls import (
    SCRATCH_ROOT,
    Adopt,
    Answer,
    Call,
    Clear,
    Done,
    Execute,
    Finished,
    Keep,
    Lend,
    ListOutputs,
    Pack,
    Pause,
    Peek,
    Progress,
    Recall,
    Signal,
    Unpack,
)
from kuntur_startd.deputy.metering import CpuTime, DiskGauge, Meter, OwnPeak
from kuntur_startd.deputy.peeking import Peeker
from kuntur_startd.deputy.sampling import Sampler, Subject
from kuntur_startd.deputy.scratch import Scratch
from kuntur_startd.deputy.spawning import lend, spawn, unstarted
from kuntur_startd.deputy.tracking import Confined, Traced, Trackers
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

_FIRST_LOOK_S = 0.05
_PROMPT_END_S = 0.02

_THIS_THREAD_ONLY = 0x20000000
"""__WNOTHREAD, which Python has no name for."""


@dataclass(slots=True)
class _Run:
    scratch: Scratch
    mark: str
    meter: Meter
    tracker: Traced | Confined | None = None
    """Set while it may have processes."""
    began_at: float | None = None
    """Set from just before its process starts until that has ended."""
    pid: int | None = None
    """Set until it is reaped, so that the number cannot be another's."""
    signals: list[int] = field(default_factory=list)
    """Those that came before there was a process."""
    paused: bool = False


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
        self._trackers = Trackers()
        self._sampler = Sampler(self._root, notify)
        # uvloop's add_signal_handler refuses this signal.
        signal.signal(
            signal.SIGCHLD, lambda *_: self._loop.call_soon_threadsafe(self._reap_orphans)
        )

    async def answer(self, call: Call) -> Answer:
        match call:
            case Execute():
                return await self._execute(call, self._run(call.run))
            case Lend():
                return await self._lend(call, self._run(call.execute.run))
            case Adopt():
                return await self._adopt(call, self._runs[call.execute.run])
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
                if run.tracker:
                    await self._wind_up(run)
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
            self._runs[number] = _Run(scratch, f"{self._mark}{number}.", Meter(self._own_peak))
        return self._runs[number]

    async def _execute(self, call: Execute, run: _Run) -> Finished:
        run.began_at = monotonic()
        call.program.environment[MARK.encode()] = run.mark.encode()
        run.tracker = tracker = self._trackers.new(call.run, run.mark, call.program.limits)
        process = await asyncio.to_thread(
            lambda: run.scratch.prepare(call.program) or spawn(call.program, call.deadline, tracker)
        )
        if isinstance(process, Failed | Evicted):
            await self._wind_up(run)
            return await self._finish(call, run, process)
        if isinstance(tracker, Traced):
            tracker.add_session(process.pid)
        await self._follow(call, run, process.pid)
        _, status, used = os.wait4(process.pid, 0)  # noqa: ASYNC222  it has exited
        process.returncode = code = os.waitstatus_to_exitcode(status)
        _add_reaped(run, used)
        ran_out = isinstance(tracker, Confined) and tracker.ran_out_of_memory()
        ending = Exited(code) if code >= 0 else Exited(signal=-code)
        notice = Progress(call.run, run.meter.usage(), ending)
        if_slow = self._loop.call_later(_PROMPT_END_S, self._notify, notice)
        await self._wind_up(run)
        failure = await asyncio.to_thread(unstarted, call.program, code) if code > 126 else None
        finished = await self._finish(call, run, failure or ending)
        if_slow.cancel()
        return replace(finished, out_of_memory=ran_out)

    async def _lend(self, call: Lend, run: _Run) -> Done | Failed | Evicted:
        run.began_at = monotonic()
        run.tracker = Traced(run.mark, descends=False)
        return await asyncio.to_thread(
            lambda: run.scratch.prepare(call.execute.program) or lend(call, run.scratch.path)
        )

    async def _adopt(self, call: Adopt, run: _Run) -> Finished:
        await self._follow(call.execute, run, call.pid)
        await self._wind_up(run)
        return await self._finish(call.execute, run, Exited(0))

    async def _follow(self, call: Execute, run: _Run, pid: int | None) -> None:
        """Returns when the process has exited."""
        assert run.tracker
        run.pid = pid
        run.meter.start(run.began_at or monotonic())
        gauge = DiskGauge(call.program.limits.disk_kib)
        self._sampler.add(call.run, Subject(run.tracker, run.meter, run.scratch.path, gauge, pid))
        if pid:
            for number in run.signals:
                _signal(run, number)
            if run.paused:
                run.tracker.pause(True, pid)
            first_look = self._loop.call_later(_FIRST_LOOK_S, _look_at, run.meter, pid)
            with contextlib.suppress(ProcessLookupError):
                await until_exit(pid)
            first_look.cancel()
        run.pid = None
        run.meter.stop()
        self._sampler.discard(call.run)

    async def _wind_up(self, run: _Run) -> None:
        """Returns when none of its processes is left."""
        run.began_at = None
        has_orphans = self._reap_orphans()
        match run.tracker:
            case Confined() as confined:
                for pause_s in pauses():
                    if not (has_orphans and confined.group.kill()):
                        break
                    await asyncio.sleep(pause_s)
                run.meter.add_spent_cpu(confined.cpu_time())
                with contextlib.suppress(OSError):  # it goes with the deputy's
                    confined.group.remove()
            case Traced() as traced if has_orphans or not traced.descends:
                await self._sweep(traced)
        run.tracker = None

    async def _finish(self, call: Execute, run: _Run, outcome: Outcome) -> Finished:
        if call.keep_scratch:
            run.meter.add_disk(await asyncio.to_thread(tree_bytes, run.scratch.path))
        else:
            await self._clear(call.run)
        return Finished(outcome, run.meter.usage())

    async def _clear(self, number: int) -> None:
        run = self._runs.pop(number)
        remove = run.scratch.remove
        run.meter.add_disk(remove() if run.scratch.is_bare() else await asyncio.to_thread(remove))

    async def _sweep(self, traced: Traced) -> None:
        for pause_s in pauses():
            census = await asyncio.to_thread(Census)
            if not kill(traced.find(census, self._strays(census))):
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
                    if orphan and isinstance(run.tracker, Traced) and run.tracker.knows(orphan):
                        _add_reaped(run, used)
        except ChildProcessError:
            return False
        return True


def _add_reaped(run: _Run, used: struct_rusage) -> None:
    if isinstance(run.tracker, Traced):
        run.meter.add_spent_cpu(CpuTime(used.ru_utime, used.ru_stime))
    run.meter.add_reaped_memory(used.ru_maxrss)


def _signal(run: _Run, number: int) -> None:
    if run.pid is None:
        run.signals.append(number)
    else:
        with contextlib.suppress(ProcessLookupError):  # one that is not our child
            os.kill(run.pid, number)
            os.kill(run.pid, signal.SIGCONT)


def _pause(run: _Run, paused: bool) -> None:
    if run.pid and run.tracker and paused != run.paused:
        run.tracker.pause(paused, run.pid)
    run.paused = paused


def _look_at(meter: Meter, pid: int) -> None:
    """Gives a figure for the memory of a small job that ends before the first sample."""
    if process := read_process(pid):
        meter.add_memory(process.memory_kib)
